import csv
import io
from datetime import date, datetime

import numpy as np
import openpyxl
import polars as pl
import pytest

from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import DATE, TEXT, Table
from waitlist_adapters.exports.tables import write_csv, write_table

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\N{FULLWIDTH EQUALS SIGN}1"]

MIXED = Table(
    {
        "id": np.array(["007", None], TEXT),
        "change": np.array([-1.5, np.nan]),
        "on": np.array(["2021-03-02", "NaT"], DATE),
    }
)


def csv_rows(table):
    stream = io.BytesIO()
    write_csv(table, stream)
    return list(csv.reader(io.StringIO(stream.getvalue().decode())))


@pytest.mark.parametrize("text", FORMULAS)
def test_csv_marks_a_cell_or_header_that_would_run_as_text(text):
    assert csv_rows(Table({text: np.array([text], TEXT)})) == [["'" + text]] * 2


def test_csv_marks_a_formula_after_a_semicolon_and_leaves_plain_text_alone():
    cells = np.array(["a;=1", "-5", "a-b; c"], TEXT)
    assert csv_rows(Table({"x": cells}))[1:] == [["a;'=1"], ["-5"], ["a-b; c"]]


def test_csv_keeps_negative_numbers_and_leaves_missing_values_empty():
    assert csv_rows(MIXED)[1:] == [["007", "-1.5", "2021-03-02"], ["", "", ""]]


def test_xlsx_holds_text_as_text_and_never_as_a_formula_or_link(tmp_path):
    texts = [*FORMULAS, "{=1+1}", "http://example.org"]
    write_table(Table({"=header": np.array(texts, TEXT)}), tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(c.value, c.data_type, c.hyperlink) for c in cells] == [
        (text, "s", None) for text in ["=header", *texts]
    ]


def test_xlsx_and_parquet_keep_the_types(tmp_path):
    write_table(MIXED, tmp_path / "t.xlsx")
    write_table(MIXED, tmp_path / "t.parquet")
    rows = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)
    assert rows[1] == ("007", -1.5, datetime(2021, 3, 2))
    rows = pl.read_parquet(tmp_path / "t.parquet").rows()
    assert rows == [("007", -1.5, date(2021, 3, 2)), (None, None, None)]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_only_the_owner_can_read_a_written_table(tmp_path, name):
    (tmp_path / name).touch(0o644)
    write_table(MIXED, tmp_path / name)
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


def test_a_table_too_long_for_a_sheet_is_refused_and_leaves_no_file(tmp_path):
    with pytest.raises(InvalidValue, match="Write CSV or Parquet"):
        write_table(Table({"x": np.zeros(2**20)}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())
