"""Input past a stated limit is refused before it is parsed."""

import gzip
import tracemalloc
import zipfile

import openpyxl
import pytest

from waitlist_adapters.readers import limits

HEADER = "listing_id,date,inr\n"


def test_a_huge_file_is_refused_unread(refusal, save):
    path = save(HEADER)
    with path.open("r+b") as file:
        file.truncate(limits.TEXT_BYTES + 1)

    assert "over the limit of 1,024 MiB" in refusal(path)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (HEADER + "L1,2021-03-02,1\nL2,2021-03-02," + "1" * 2**21 + "\n", "line 3: is over"),
        (HEADER + "L1,2021-03-02," + "1" * 100_000 + "x", "longer than 200 characters"),
        ("x" * 2**21, "1 MiB a line"),
        ("listing_id,date,inr" + ",x" * 2_000, "2,000 columns"),
        ('{"resourceType": "Bundle", "entry": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=["long row", "long cell", "no line end", "wide", "deep"],
)
def test_text_past_a_limit_is_refused(text, limit, refusal):
    assert limit in refusal(text)


def test_a_file_that_unpacks_past_the_limit_is_never_held(refusal, read, save, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 32 * limits.MIB)
    row = "L1,2021-03-02,1\n"
    small, large = (
        save(gzip.compress((HEADER + row * n).encode(), 1), f"{n}.gz") for n in (2, 2**21)
    )

    tracemalloc.start()
    refused, peak = refusal(large), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert "over the limit of 32 MiB" in refused
    assert peak < 8 * limits.MIB
    assert len(read(small).updates) == 1


def test_too_many_rows_are_refused(refusal, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 2)

    assert "limit of 2 rows" in refusal(HEADER + "L1,2021-03-02,1\n" * 4)


def test_a_workbook_with_a_cell_in_its_far_corner_is_refused(refusal, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "inr", 1
    book.save(tmp_path / "a.xlsx")

    assert "20,000,000 cells" in refusal(tmp_path / "a.xlsx")


def test_a_workbook_that_unpacks_too_large_is_refused(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", limits.MIB)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2**21)

    assert "1 MiB once unpacked" in refusal(tmp_path / "a.xlsx")


def test_a_deeply_nested_mapping_is_refused(refusal, save):
    assert "mapping.toml: " in refusal(HEADER, mapping=save("a = " + "[" * 9999, "mapping.toml"))
