"""Files that are packed, labelled, damaged or not files at all, and what a folder may hold."""

import bz2
import gzip
import io
import lzma
import random
import shutil
import sys
import tarfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import zstandard

from tests.adapters.readers.support import SAMPLES, column, facts
from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.ports.reader import ReadOptions
from waitlist_adapters.readers import FileReader, limits

LABS = b"listing_id,date,inr\n" + b"".join(b"L%d,2021-03-02,1.5\n" % n for n in range(50))
PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress]


def given(*inputs):
    return FileReader().read(inputs, ReadOptions())


@pytest.mark.parametrize("pack", PACKERS)
def test_a_compressed_file_is_read_whole_or_refused(pack, read, refusal):
    assert facts(read(pack(LABS)).updates) == facts(read(LABS).updates)
    assert len(read(pack(LABS[:100]) + pack(LABS[100:])).updates) == 50
    assert "a.csv: is damaged or cut short" in refusal(pack(LABS)[:-9])


@pytest.mark.parametrize("pack", PACKERS)
def test_a_file_that_unpacks_too_large_is_refused(pack, refusal, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", limits.MIB)

    assert "over the limit of 1 MiB" in refusal(pack(LABS + b"\n" * 2 * limits.MIB))


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("layout", ["centre", "star"])
def test_an_archive_is_read_like_its_folder(kind, layout, tmp_path):
    packed = shutil.make_archive(tmp_path / "delivery", kind, SAMPLES.parent, layout)

    assert facts(given(packed).updates) == facts(given(SAMPLES.parent / layout).updates)


def test_the_files_of_an_archive_share_one_limit(refusal, save, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", limits.MIB)
    (tmp_path / "in").mkdir()
    for name in "abc":
        save(gzip.compress(LABS + b"\n" * (limits.MIB // 2)), f"in/{name}.csv.gz")
    packed = shutil.make_archive(tmp_path / "delivery", "zip", tmp_path / "in")

    assert "delivery.zip: is over the limit of 1 MiB" in refusal(Path(packed))


def test_text_is_not_taken_for_content():
    with pytest.raises(InvalidValue, match="taken for a path"):
        given(LABS.decode())


def test_packing_within_packing_has_a_limit(refusal):
    assert "layers of packing" in refusal(
        gzip.compress(gzip.compress(gzip.compress(gzip.compress(LABS))))
    )


def test_bytes_streams_rows_and_standard_input_are_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(LABS)))
    rows = pl.read_csv(LABS).to_dicts()
    forms = [LABS, io.BytesIO(gzip.compress(LABS)), io.StringIO(LABS.decode()), rows, "-"]

    assert [column(given(form).updates, "inr") for form in forms] == [[1.5] * 50] * 5


def test_every_file_of_a_folder_is_read_refused_or_named(save, read, refusal, tmp_path):
    save(LABS, "labs.2021-03-02")
    save("Sent nightly", "README.md")
    extract = read(tmp_path)
    assert (len(extract.updates), extract.notes.ignored_columns) == (50, ("all of README.md",))

    save(b"7z\xbc\xaf", "more.7z")
    (tmp_path / "later").mkdir()
    save(LABS, "later/labs.csv")
    assert "more.7z: is a 7-Zip archive" in refusal(tmp_path)
    assert "later: is a folder of files" in refusal(tmp_path)
    assert "later" not in refusal(tmp_path, tmp_path / "later")


def test_a_long_first_row_loses_no_rows(read):
    text = LABS.replace(b"\n", b",note\n").replace(b"1.5,note", b"1.5," + b"x" * 140_000, 1)

    assert len(read(text).updates) == 50


CODED = pd.DataFrame(
    {
        "listing_id": ["L1", "L2"],
        "date": [date(2021, 3, 2)] * 2,
        "inr": [1.2, 99],
        "dialysis": [1, 2],
    }
)
LABELS = {"dialysis": {1: "1. No", 2: "2. Yes"}, "inr": {99: "Not done"}}


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_labelled_values_mean_their_labels(write, pack, read, tmp_path):
    write(CODED, tmp_path / "labs", variable_value_labels=LABELS)

    assert facts(read(pack((tmp_path / "labs").read_bytes())).updates) == [
        {"listing_id": "L1", "date": date(2021, 3, 2), "inr": 1.2, "dialysis": 0},
        {"listing_id": "L2", "date": date(2021, 3, 2), "dialysis": 1},
    ]


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_xport])
def test_spss_and_sas_transport_keep_their_times(write, read, tmp_path):
    drawn = CODED[:1].assign(date=datetime(2021, 3, 2, 8, 30))
    write(drawn, tmp_path / "labs")

    updates = read(tmp_path / "labs").updates

    assert (column(updates, "date"), column(updates, "second")) == (["2021-03-02"], [30_600])


def saved_with_merges(path, *ranges):
    book = openpyxl.Workbook()
    rows = [["Labs"], ["listing_id", "date", "inr", "dialysis"], ["L1", "2021-03-02", 1.5, "yes"]]
    for row in [*rows, ["L1", "2021-03-03", 1.6], [], ["Printed by the laboratory"]]:
        book.active.append(row)
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_merged_cells_are_refused_only_within_the_table(read, refusal, tmp_path):
    assert len(read(saved_with_merges(tmp_path / "a.xlsx", "A1:D1", "A6:D6")).updates) == 2
    assert "has merged cells (D3:D4)" in refusal(saved_with_merges(tmp_path / "a.xlsx", "D3:D4"))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_may_hold_lists_and_bytes_of_any_kind(frame, read):
    cells = {"listing_id": [b"L1"], "listed_on": ["2021-03-02"], "photo": [b"\xff"], "tags": [[1]]}

    assert column(read(frame(cells)).listings, "listing_id") == ["L1"]


@pytest.fixture
def containers(tmp_path):
    frame = pd.read_csv(io.BytesIO(LABS))
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    pl.read_csv(LABS).write_parquet(tmp_path / "a.parquet")
    for suffix, write in {"dta": "dta", "sav": "sav", "xpt": "xport"}.items():
        getattr(pyreadstat, f"write_{write}")(frame, tmp_path / f"a.{suffix}")
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        archive.add(tmp_path / "a.dta", "a.dta")
    return {path.name: path.read_bytes() for path in sorted(tmp_path.iterdir())}


def test_a_container_that_was_cut_short_never_gives_part_of_its_rows(containers):
    chance = random.Random(0)
    for name, whole in containers.items():
        for end in chance.sample(range(600, len(whole)), 8):
            try:
                assert len(given(whole[:end]).updates) == 50, (name, end)
            except BadInput as refused:
                assert refused.problems[0].startswith("input"), (name, end)


@pytest.mark.parametrize("shown", ["%td", "%tdDD/NN/CCYY"])
def test_a_stata_date_is_known_by_any_of_its_formats_and_may_be_empty(shown, read, tmp_path):
    cells = {"listing_id": ["L1"], "listed_on": [22341.0], "removed_on": [float("nan")]}
    formats = dict.fromkeys(["listed_on", "removed_on"], shown)  # 22,341 days after 1 January 1960
    pyreadstat.write_dta(pd.DataFrame(cells), tmp_path / "list", variable_format=formats)

    assert column(read(tmp_path / "list").listings, "listed_on") == ["2021-03-02"]
