"""No file of another's is replaced, and no half-written one is left."""

import os
import stat
import subprocess
import sys

import pytest

import waitlist
from waitlist_adapters.private_file import private_file


def write(path, content, kind=""):
    with private_file(path, kind) as file:
        file.write(content)


@pytest.mark.parametrize("nameless_drafts", [True, False])
def test_our_own_file_is_replaced_and_stays_private(tmp_path, monkeypatch, nameless_drafts):
    if not nameless_drafts:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    path = tmp_path / "new" / "list.csv"
    write(path, b"first")
    write(path, b"second")
    assert path.read_bytes() == b"second"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(path.parent.iterdir()) == [path]


def test_a_users_file_an_edited_one_and_one_of_another_kind_are_kept(tmp_path):
    theirs, edited, other, link = (tmp_path / name for name in "abcd")
    theirs.write_bytes(b"kept")
    write(edited, b"ours")
    edited.write_bytes(b"kept")
    write(other, b"kept", kind="report")
    link.symlink_to(theirs)
    for path in (theirs, edited, other, link):
        with pytest.raises(waitlist.InvalidValue, match="did not write it"):
            write(path, b"lost")
        assert path.read_bytes() == b"kept"


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has nameless files")
def test_a_kill_while_writing_leaves_nothing(tmp_path):
    program = (
        "import os, pathlib\nfrom waitlist_adapters.private_file import private_file\n"
        "with private_file(pathlib.Path('list.csv')) as file:\n"
        "    file.write(b'patient'); file.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -9
    assert list(tmp_path.iterdir()) == []
