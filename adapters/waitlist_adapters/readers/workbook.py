"""Excel workbooks. Each visible sheet is a source of text cells."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence

import attrs
import fastexcel
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.layout import Vocabulary, find_layout, is_footer
from waitlist_adapters.readers.sources import Cells

_AS_CSV = "Save the table as CSV."
_SHEET_PART = re.compile(r"worksheets/[^/]+xml$")
_ERROR_TYPE = re.compile(rb' t="e"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


@attrs.frozen(eq=False)
class Worksheet:
    name: str
    headers: Sequence[str]
    rows: pl.DataFrame
    first_line: int

    def load(self, positions: Sequence[int]) -> Cells:
        has_text = pl.all().str.contains(r"\S").fill_null(False)
        filled = np.flatnonzero(self.rows.select(pl.any_horizontal(has_text)).to_series())
        while len(filled) and is_footer([cell or "" for cell in self.rows.row(filled[-1])]):
            filled = filled[:-1]
        columns = {at: self.rows.to_series(at).gather(filled) for at in positions}
        return Cells(self.name, columns, filled + self.first_line)


def open_workbook(
    data: bytes, name: str, only: str | None, field_of: Vocabulary
) -> list[Worksheet]:
    """The sheet named `only`, or else every visible sheet that has anything on it."""
    try:
        book = fastexcel.read_excel(_prepared(data, name))
        if only is not None and only not in book.sheet_names:
            sheets = ", ".join(book.sheet_names)
            raise BadInput([f"{name}: has no sheet {only!r}. Its sheets are {sheets}."])
        loaded = [
            book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            for title in ([only] if only else book.sheet_names)
        ]
        frames = {s.name: s.to_polars() for s in loaded if only or s.visible == "visible"}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise BadInput([f"{name}: is damaged. {_AS_CSV}"]) from None
    return [
        _worksheet(f"{name}, sheet {title}" if len(loaded) > 1 else name, frame, field_of)
        for title, frame in frames.items()
        if not frame.is_empty()
    ]


def _worksheet(name: str, frame: pl.DataFrame, field_of: Vocabulary) -> Worksheet:
    layout = find_layout(frame.head(limits.HEADER_LINES).fill_null("").rows(), field_of)
    return Worksheet(name, layout.headers, frame.slice(layout.skip), layout.skip + 1)


def _prepared(data: bytes, name: str) -> bytes:
    """A zipped workbook within the limits, its errors such as #REF! retyped as text.

    The library would give an error as an empty cell, and loads each sheet as a full grid, so that
    one stray cell far away could exhaust memory.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
            size = f"{limits.WORKBOOK_BYTES // limits.MIB} MiB once unpacked"
            raise BadInput([limits.too_large(name, size, _AS_CSV)])
        parts = archive.namelist()
        if "xl/workbook.xml" not in parts:  # only in xlsx can the cells be counted first
            raise BadInput([f"{name}: is not an xlsx workbook. Unpack it, or save it as xlsx."])
        sheets = {part: archive.read(part) for part in parts if _SHEET_PART.search(part)}
        if sum(map(_grid_size, sheets.values())) > limits.WORKBOOK_CELLS:
            fix = "Delete any stray cells far from the table, or save it as CSV."
            raise BadInput([limits.too_large(name, f"{limits.WORKBOOK_CELLS:,} cells", fix)])
        if not any(map(_ERROR_TYPE.search, sheets.values())):
            return data
        with zipfile.ZipFile(retyped := io.BytesIO(), "w") as copy:
            for part in parts:
                content = sheets.get(part)
                copy.writestr(
                    part, _ERROR_TYPE.sub(b' t="str"', content) if content else archive.read(part)
                )
        return retyped.getvalue()


def _grid_size(sheet: bytes) -> int:
    columns, last_row = set(), b"0"
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[1])
        last_row = cell[2]
    widths = (sum((c - 64) * 26**at for at, c in enumerate(column[::-1])) for column in columns)
    return max(widths, default=0) * int(last_row)
