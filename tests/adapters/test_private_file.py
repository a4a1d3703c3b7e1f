"""No file of another's is replaced, and no half-written one is left."""

import os
import stat
from contextlib import suppress

import pytest

import waitlist
from waitlist_adapters.private_file import private_file


def write(path, content, kind=""):
    with private_file(path, kind) as file:
        file.write(content)


def test_our_own_file_is_replaced_and_stays_private(tmp_path):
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


def test_an_interrupted_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    write(path := tmp_path / "list.csv", b"first")
    with pytest.raises(KeyboardInterrupt), private_file(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"first")


def lose_marks(*paths):
    """As copying does, or a disk that keeps whole seconds."""
    for path in paths:
        os.utime(path, (1_600_000_000, 1_600_000_000))


@pytest.fixture
def centre():
    with waitlist.connect(":memory:") as centre:
        centre.ingest(
            b"listing_id,listed_on,age,sex,inr\nA,2021-01-04,50,F,1.5\nB,2021-01-04,60,M,2"
        )
        centre.score()
        yield centre


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_copy_of_an_export_is_replaced_but_not_one_with_an_edited_file(centre, tmp_path, suffix):
    files = centre.export(tmp_path, format=suffix)
    lose_marks(*files)
    centre.score(days=[30])
    centre.export(tmp_path, format=suffix)
    assert all(path.stat().st_mtime > 1_600_000_000 for path in files)

    lose_marks(files[0])
    with pytest.raises(waitlist.InvalidValue, match="changed since"):
        centre.export(tmp_path, format=suffix)


@pytest.mark.parametrize(
    "theirs", [b"source,listing_id,telephone\ncentre,A,1\n", b"listing_id,age\nA,50\n", b"\xff\x00"]
)
def test_a_users_table_in_a_copy_of_an_export_is_kept(centre, tmp_path, theirs):
    files = centre.export(tmp_path)
    files[0].write_bytes(theirs)
    lose_marks(*files)
    with pytest.raises(waitlist.InvalidValue, match="did not write it"):
        centre.export(tmp_path)
    assert files[0].read_bytes() == theirs


def test_a_copied_page_is_replaced_only_by_a_page_about_the_same(centre, tmp_path):
    centre.record("A", out=tmp_path)
    lose_marks(*tmp_path.iterdir())
    with pytest.raises(waitlist.InvalidValue, match="did not write it"):
        centre.record("B", out=tmp_path)
    centre.update("A", sodium=127)
    centre.record("A", out=tmp_path)
    assert "127" in (tmp_path / "results.json").read_text()


@pytest.mark.parametrize(
    ("listing", "footer", "replaced"),
    [("A", "Made by waitlist, which", True), ("B", "Made by waitlist,", False), ("A", "Me", False)],
)
def test_a_page_of_the_first_release_is_known_by_its_title(
    centre, tmp_path, listing, footer, replaced
):
    old = f"<title>Audit extract of listing {listing}</title>\n<footer>{footer}</footer>"
    (tmp_path / "index.html").write_text(old)
    (tmp_path / "results.json").write_text("{}")
    with suppress(waitlist.InvalidValue):
        centre.record("A", out=tmp_path)
    assert ((tmp_path / "index.html").read_text() != old) == replaced


def test_a_copied_model_file_is_replaced(tmp_path):
    path, days = tmp_path / "model.safetensors", range(1, 61)
    model = waitlist.fit({"x": [day % 7 for day in days]}, days, [1, 2] * 30, model="cox")
    model.save(path)
    lose_marks(path)
    model.save(path)
    assert path.stat().st_mtime > 1_600_000_000
