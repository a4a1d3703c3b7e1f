"""Tables as CSV, xlsx or Parquet, with no cell or header that a spreadsheet would run."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from io import BytesIO
from pathlib import Path
from typing import IO

import polars as pl

from waitlist.application.rows import Rows
from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Table
from waitlist_adapters.private_file import claim, private_file

MOST_XLSX_ROWS = 1_048_575
_ROWS_AT_A_TIME, _PARTS_AT_ONCE = 40_000, 2

#: Where a formula could begin. A spreadsheet set up for semicolons starts a cell after each one.
_FORMULA = r"(^|;)([\t\r]|\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
#: A quicker test, which all text that holds a formula meets.
_SUSPECT = r"[^0-9A-Za-z_]"
_PLAIN_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def write_export(files: Mapping[Path, Table], kind: str = "export") -> None:
    """Write tables that belong together. A file in the way, or too long a table, stops them all."""
    claim(files, kind, lambda: all(_is_earlier(path, table) for path, table in files.items()))
    for path in sorted(files, key=lambda path: -len(files[path])):
        write_table(files[path], path, kind, claimed=True)


def write_table(table: Table, path: Path, kind: str = "", *, claimed: bool = False) -> None:
    """Write in the format that the suffix names, whole or not at all, for the owner's eyes only."""
    write = _WRITERS.get(path.suffix.lower())
    if write is None:
        raise InvalidValue(f"{path}: the name must end in one of {', '.join(_WRITERS)}")
    with private_file(path, kind, claimed=claimed) as file:
        write(table, file)


def _is_earlier(path: Path, table: Table) -> bool:
    """Whether a file is an earlier form of this table, with no column of facts that it lacks."""
    import fastexcel

    try:
        with path.open("rb") as file:
            if path.suffix == ".xlsx":
                sheet = fastexcel.read_excel(file.read()).load_sheet(0, n_rows=0)
                names = {column.name for column in sheet.selected_columns}
            elif path.suffix == ".parquet":
                names = set(pl.read_parquet_schema(file))
            else:
                names = set(pl.read_csv(file.readline()).columns)
    except (pl.exceptions.PolarsError, fastexcel.FastExcelError):
        return False
    # The other columns of a forecast depend on its model and its days.
    if "run_id" in table:
        return {"run_id", "on"} <= names
    return "source" in names and names <= set(table.names)


def write_csv(table: Table, stream: IO[bytes]) -> None:
    """Write CSV in UTF-8. Text that could run as a formula gets an apostrophe in front."""

    def lines(start: int) -> memoryview:
        written = BytesIO()  # polars would write around the stream, and word its errors itself
        part = table.take(slice(start, start + _ROWS_AT_A_TIME))
        _inert(part).write_csv(written, include_header=not start)
        return written.getbuffer()

    # One part is converted or written while polars lays out another.
    with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
        pending: deque[Future[memoryview]] = deque()
        for start in range(0, max(len(table), 1), _ROWS_AT_A_TIME):
            pending.append(pool.submit(lines, start))
            if len(pending) > _PARTS_AT_ONCE:
                stream.write(pending.popleft().result())
        stream.writelines(part.result() for part in pending)


def frame_of(table: Table) -> pl.DataFrame:
    return Rows.of(table).to_polars()


def _inert(table: Table) -> pl.DataFrame:
    frame = frame_of(table)
    texts = frame.select(pl.col(pl.String)).get_columns()
    risky = [column for column in texts if column.str.contains(_SUSPECT).any()]
    frame = frame.with_columns(_as_text(pl.nth(frame.columns.index(c.name))) for c in risky)
    headers = pl.DataFrame({"name": frame.columns}, schema={"name": pl.String})
    frame.columns = headers.select(_as_text(pl.col("name"))).to_series().to_list()
    return frame


def _as_text(cells: pl.Expr) -> pl.Expr:
    marked = cells.str.replace_all(_FORMULA, "${1}'${2}")
    return pl.when(cells.str.contains(_PLAIN_NUMBER)).then(cells).otherwise(marked)


def _write_xlsx(table: Table, file: IO[bytes]) -> None:
    """Each cell is written under its own type, so text is never taken for a formula or a link."""
    import xlsxwriter

    if len(table) > MOST_XLSX_ROWS:
        raise InvalidValue(
            f"A sheet holds {MOST_XLSX_ROWS:,} rows and this table has {len(table):,}. "
            "Write CSV or Parquet instead."
        )
    # Unless it works in memory, the library spools the cells through the temporary folder.
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(file, options) as workbook:
        sheet, bold = workbook.add_worksheet(), workbook.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(table.names):
            sheet.set_column(column, column, max(len(name) + 2, 12))
            sheet.write_string(0, column, name, bold)
        for row, cells in enumerate(frame_of(table).iter_rows(), start=1):
            for column, cell in enumerate(cells):
                if isinstance(cell, date):
                    sheet.write_datetime(row, column, cell)
                elif isinstance(cell, int | float) and math.isfinite(cell):
                    sheet.write(row, column, cell)
                elif cell is not None:
                    sheet.write_string(row, column, str(cell))


_WRITERS: dict[str, Callable[[Table, IO[bytes]], object]] = {
    ".csv": write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": lambda table, file: frame_of(table).write_parquet(file),
}
