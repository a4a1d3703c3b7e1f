"""Databases written by earlier releases. Never regenerate one; add a file for each new format.

Each holds simulated listings, a kept column, a correction, a withdrawal and an erasure, then one
run without a model and one by each backend.
"""

import gzip
from pathlib import Path

import pytest

import waitlist

#: The head of each database's chain when it was written.
HEADS = {"0001": "cef90c2d5ce63a945f37a6baa79d77980744f3d83ae08558dd3136bd55e6a622"}


@pytest.mark.parametrize("version", HEADS)
def test_a_released_database_upgrades_verifies_and_replays(version, tmp_path):
    stored = Path(__file__).parent / "released" / f"{version}.db.gz"
    (tmp_path / "centre.db").write_bytes(gzip.decompress(stored.read_bytes()))

    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.upgrade()
        assert centre.verify(HEADS[version])
        assert centre.models()["model"].tolist() == ["default", "cox", "rsf", "deephit"]
        assert [centre.replay(run["run_id"]).ok for run in centre.runs()] == [True] * 5
        assert len(centre.score()) == len(centre.run(5)) > 0
