"""The same list gives the same facts however it was saved."""

import csv
import io
import re
import zipfile
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from tests.adapters.readers.support import SAMPLES, column, facts
from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Table
from waitlist.domain.vocabulary import tidy

FILES = [SAMPLES / "listings.csv", SAMPLES / "updates.csv"]
ISO = r"(\d{4})-(\d\d)-(\d\d)"


def rewritten(text, change=list, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(map(change, csv.reader(io.StringIO(text))))
    return out.getvalue()


RESAVED = {
    "German Excel": lambda t: re.sub(ISO, r"\3.\2.\1", t.replace(",", ";").replace(".", ",")),
    "American Excel": lambda t: re.sub(ISO, r"\2/\3/\1 0:00", t).replace("\n", "\r\n"),
    "quoted decimal commas": lambda t: rewritten(t, lambda r: [c.replace(".", ",") for c in r]),
    "Unicode text": lambda t: t.replace(",", "\t").encode("utf-16"),
    "byte-order mark": lambda t: t.encode("utf-8-sig"),
    "old Mac line ends": lambda t: t.replace("\n", "\r"),
    "bars": lambda t: t.replace(",", "|"),
    "all quoted": lambda t: rewritten(t, quoting=csv.QUOTE_ALL),
    "spaced and quoted": lambda t: rewritten(t, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "reversed columns": lambda t: rewritten(t, reversed),
    "title rows": lambda t: "sep=,\nLiver list; March\nExported,2021-03-02\n\n" + t,
    "a row of no units": lambda t: t.replace("\n", "\n,,[-],(-)\n", 1),
    "empty rows": lambda t: t.replace("\n", "\n\n , ,\n", 3) + ",,,\n\n",
    "totals": lambda t: t + "Total,,412\n",
    "trailing commas": lambda t: t.replace("\n", ",\n").replace(",\n", "\n", 1),
    "two-line notes": lambda t: rewritten(t, lambda row: [*row, 'a "note",\non two lines']),
    "inch marks": lambda t: t.replace("\n", ",5'11\"\n"),
    "headers in words": lambda t: t[:60].upper().replace("_", " ") + t[60:],
}


@pytest.fixture
def is_the_sample(read):
    clean = read(*FILES)

    def check(extract):
        assert facts(extract.listings) == facts(clean.listings)
        assert facts(extract.updates) == facts(clean.updates)
        return True

    return check


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return path


def test_the_sample_folder_gives_what_its_files_say(read):
    extract = read(SAMPLES)

    assert (len(extract.listings), len(extract.updates)) == (16, 202)
    assert facts(extract.listings)[0] == {
        "listing_id": "1001", "listed_on": date(2011, 4, 12), "age": 66, "sex": "M",
        "blood_type": "A", "height_cm": 174, "bmi": 29.6, "diagnosis": "HCC", "diabetes": 1,
        "karnofsky": 80, "centre": "C57", "removed_on": date(2014, 10, 9), "outcome": "transplant",
    }  # fmt: skip
    assert next(extract.updates.records()) == {
        "listing_id": "1001", "date": date(2011, 4, 12), "bilirubin": 1.2, "inr": 1.6,
        "creatinine": 0.78, "sodium": 138, "albumin": 3.1, "dialysis": 0, "active": 1,
        "file": "updates.csv", "line": 2, "table": "updates.csv",
    }  # fmt: skip


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_resaved_files_give_the_same_facts(resave, read, is_the_sample):
    listings, updates = (resave(file.read_text()) for file in FILES)

    assert is_the_sample(read(updates, listings))
    assert facts(read(updates, method="lab_rows")) == facts(read(FILES[1], method="lab_rows"))


@pytest.mark.parametrize(
    "frame_of",
    [
        pd.read_csv,
        lambda file: pd.read_csv(file, parse_dates=[1]).convert_dtypes(),
        lambda file: pd.read_csv(file, dtype="category").set_index("listing_id"),
        lambda file: pd.read_csv(file, dtype={"listing_id": float, "inr": "float32"}),
        lambda file: pl.read_csv(file, try_parse_dates=True),
        pl.scan_csv,
    ],
)
def test_frames_give_the_same_facts(frame_of, read, is_the_sample):
    assert is_the_sample(read(*map(frame_of, FILES)))


def test_the_tables_of_an_extract_can_be_read_again(read, is_the_sample):
    extract = read(SAMPLES)

    assert is_the_sample(read(extract.listings, extract.updates))


def test_parquet_is_known_by_its_content(read, tmp_path, is_the_sample):
    pl.read_csv(FILES[1], try_parse_dates=True).write_parquet(tmp_path / "labs")

    assert is_the_sample(read(FILES[0], tmp_path / "labs"))


def test_a_workbook_gives_its_visible_tables(read, refusal, tmp_path, is_the_sample):
    listings, updates = (pl.read_csv(file, try_parse_dates=True) for file in FILES)
    path = workbook(
        tmp_path / "list.xlsx",
        notes=[["Kept by the coordinators"]],
        labs=[[], ["Labs"], updates.columns, *updates.rows(), [], ["Total", None, 400]],
        people=[listings.columns, *listings.rows()],
        hidden=[updates.columns, ["1001", date(2012, 1, 1), 9]],
    )

    extract = read(path)

    assert is_the_sample(extract)
    assert extract.notes.ignored_columns == (
        "all of list.xlsx, hidden sheet hidden",
        "all of list.xlsx, sheet notes",
    )
    assert extract.updates["line"][0] == 4
    assert len(read(path, sheet="people").updates) == 0
    assert "Its sheets are notes, labs" in refusal(path, sheet="lab")


def test_a_workbook_keeps_text_identifiers_times_and_mixed_cells(read, tmp_path):
    rows = [
        ["listing_id", "date", "time", "bilirubin", "dialysis"],
        ["007", datetime(2021, 3, 2, 8, 30), None, "<0.2", True],
        [123456789012345, "2021-03-03", datetime(2021, 1, 1, 14, 0).time(), 1.25, "no"],
    ]

    updates = read(workbook(tmp_path / "a.xlsx", labs=rows)).updates

    assert column(updates, "listing_id") == ["007", "123456789012345"]
    assert column(updates, "second") == [30_600, 50_400]
    assert column(updates, "bilirubin") == [0.2, 1.25]
    assert column(updates, "dialysis") == [1, 0]


def test_an_error_in_a_workbook_is_a_bad_value_where_it_is_read(refusal, tmp_path):
    path = workbook(tmp_path / "a.xlsx", labs=[["inr", "dialysis", "x"], [1, "#REF!", "#DIV/0!"]])

    assert refusal(path, method="lab_rows").startswith(
        "a.xlsx, line 2, dialysis: '#REF!' is not yes"
    )


def test_scoring_needs_one_sheet_of_labs(refusal, tmp_path):
    path = workbook(tmp_path / "a.xlsx", march=[["inr"], [1]], april=[["inr"], [2]])

    assert "--sheet" in refusal(path, method="lab_rows")


def test_every_spelling_of_missing_in_a_frame_is_missing(read):
    frame = pd.DataFrame({"inr": 1.0, "albumin": [None, np.nan, pd.NA, "", 3.1]})

    assert column(read(frame, method="lab_rows"), "albumin") == [None] * 4 + [3.1]


def test_bytes_and_a_nearly_zero_flag_read_as_meant(read):
    frame = pd.DataFrame({"sex": [b"F"], "inr": [1.0], "dialysis": [5e-79]})

    assert facts(read(frame, method="lab_rows")) == [{"sex": "F", "inr": 1, "dialysis": 0}]


def test_a_zoned_timestamp_keeps_its_local_day(read):
    late = pd.Timestamp("2021-03-02 23:30", tz="America/New_York")
    updates = read(pd.DataFrame({"listing_id": ["L1"], "date": [late], "inr": [1.0]})).updates

    assert (column(updates, "date"), column(updates, "second")) == (["2021-03-02"], [84_600])


def test_windows_text_is_read_and_other_encodings_can_be_named(read, refusal):
    text = "listing_id,listed_on,centre\nL1,2021-03-02,{}\n"

    assert read(text.format("Hôpital").encode("latin-1")).listings["centre"] == ["Hôpital"]
    polish = text.format("Łódź").encode("cp1250")
    assert read(polish, encoding="windows-1250").listings["centre"] == ["Łódź"]
    assert "is not utf-8 text" in refusal(polish, encoding="utf-8")


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("L2,2021-03-02,1,5,", "line 3: has 5 cells where the header has 4"),
        ("L2,2021-03-02,1.5", "line 3: has 3 cells where the header has 4"),
        ('L2,2021-03-02,"1.5,\nL3,2021-03-02,1.5,1', "line 3: has a quotation mark"),
    ],
)
def test_a_row_that_may_have_slipped_is_refused(row, fault, refusal):
    assert fault in refusal(f"listing_id,date,inr,creatinine\nL1,2021-03-02,1,1\n{row}\n")


def test_a_first_row_that_slipped_is_the_one_refused(refusal):
    text = "listing_id,date,inr,creatinine\nL1,2021-03-02,1,5,\nL2,2021-03-02,1,1\n"

    assert refusal(text).startswith("a.csv, line 2: has 5 cells")


def test_lines_are_counted_through_titles_gaps_and_line_breaks(refusal):
    text = 'Labs\n\nlisting_id,date,inr,note\nL1,2021-03-02,1,"a\nb"\n\nL2,2021-03-02,x,\n'

    assert refusal(text).startswith("a.csv, line 7, inr: 'x' is not a number")


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"", "is empty"),
        (b"L1,2021-03-02,1.2\n", "has no listed_on column"),
        (b"PK\x03\x04 cut short", "is damaged"),
        (b"PAR1 cut short", "is damaged or cut short"),
        (b"\x1f\x8b\x08", "is damaged"),
        (b'[{"listing": {"id": "L1"}}]', "JSON but not FHIR"),
        (bytes(range(256)), "a.csv: "),
    ],
)
def test_a_file_that_is_no_table_is_refused_by_name(content, fault, refusal):
    assert fault in refusal(content)


def test_a_missing_file_and_an_empty_folder_are_refused_together(refusal, tmp_path):
    problems = refusal(tmp_path / "gone.csv", tmp_path)

    assert "gone.csv: No such file" in problems
    assert "holds no file" in problems


def test_other_objects_are_refused(read):
    with pytest.raises(InvalidValue, match="not a int"):
        read(3)
    assert len(read(Table({"inr": np.array([1.0])}), method="lab_rows")) == 1


def test_workbooks_whose_cells_cannot_be_counted_first_are_refused(refusal):
    with zipfile.ZipFile(ods := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", "<document/>")

    assert "is not an xlsx workbook" in refusal(ods.getvalue())
    assert "Save it as xlsx" in refusal(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")


def test_a_failed_export_in_a_folder_is_not_passed_over(save, refusal, tmp_path):
    save("listing_id,listed_on\nL1,2021-03-02", "listings.csv")
    save("", "updates.csv")

    assert refusal(tmp_path).startswith("updates.csv: is empty")


@pytest.mark.parametrize("faulty", ['L2,2021-03-02,"1.6', "L2,01/02/2021,1.6"])
def test_a_night_holds_one_faulty_line_and_reads_those_around_it(faulty, read):
    text = f'listing_id,date,inr\nL1,2021-03-02,1.5\n{faulty}\nL3,2021-03-02,"1.7"\n'

    night = read(text, hold=True)

    assert column(night.updates, "inr") == [1.5, 1.7]
    assert [(row.listing_id, "line 3" in row.problem) for row in night.held] == [("L2", True)]


def test_a_night_goes_on_without_an_empty_file_and_tells_of_it(read):
    night = read("listing_id,date,inr\nL1,2021-03-02,1.5", "", hold=True)

    assert (len(night.updates), night.notes.postponed[0].text[:15]) == (1, "b.csv: is empty")


@pytest.mark.parametrize("name", ["Ü", "µ±§¶ ½", "Ã", "–—’"])
def test_utf_8_is_never_taken_for_another_encoding(name, read):
    text = "listing_id,listed_on,centre\n" + f"L1,2021-03-02,{name}\n"

    assert read(text).listings["centre"] == [tidy(name)]
