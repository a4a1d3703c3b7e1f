"""Excel workbooks. Each visible sheet is a source of text cells."""

import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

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
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+(\d+):[A-Z]+(\d+))"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


@attrs.frozen(eq=False)
class Worksheet:
    name: str
    headers: Sequence[str]
    rows: pl.DataFrame
    first_line: int
    #: The first and last line of each range of merged cells, by its name.
    merged: Mapping[str, tuple[int, int]]

    def load(self, positions: Sequence[int]) -> Cells:
        has_text = pl.all().str.contains(r"\S").fill_null(False)
        filled = np.flatnonzero(self.rows.select(pl.any_horizontal(has_text)).to_series())
        while len(filled) and is_footer([cell or "" for cell in self.rows.row(filled[-1])]):
            filled = filled[:-1]
        last_line = self.first_line + (filled[-1] if len(filled) else -1)
        for cells, (top, bottom) in self.merged.items():
            if bottom >= self.first_line - 1 and top <= last_line:
                raise BadInput(
                    [
                        f"{self.name}: has merged cells ({cells}), of which only the first holds "
                        "the value. Unmerge them, and fill in each."
                    ]
                )
        columns = {at: self.rows.to_series(at).gather(filled) for at in positions}
        return Cells(self.name, columns, filled + self.first_line)


def open_workbook(
    data: bytes, name: str, only: str | None, field_of: Vocabulary
) -> tuple[list[Worksheet], list[str]]:
    """The sheet named `only`, or else every visible one that is filled; and the hidden ones."""
    try:
        book = fastexcel.read_excel(_prepared(data, name))
        merged = _merged_cells(data)
        if only is not None and only not in book.sheet_names:
            sheets = ", ".join(book.sheet_names)
            raise BadInput([f"{name}: has no sheet {only!r}. Its sheets are {sheets}."])
        loaded = [
            book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            for title in ([only] if only else book.sheet_names)
        ]
        frames = {s.name: s.to_polars() for s in loaded if only or s.visible == "visible"}
    except (fastexcel.FastExcelError, RuntimeError, KeyError, ElementTree.ParseError):
        raise BadInput([f"{name}: is damaged. {_AS_CSV}"]) from None
    filled = []
    for title, frame in frames.items():
        if not frame.is_empty():
            layout = find_layout(frame.head(limits.HEADER_LINES).fill_null("").rows(), field_of)
            own_name = f"{name}, sheet {title}" if len(loaded) > 1 else name
            rows, ranges = frame.slice(layout.skip), merged.get(title, {})
            filled.append(Worksheet(own_name, layout.headers, rows, layout.skip + 1, ranges))
    return filled, [sheet.name for sheet in loaded if sheet.name not in frames]


def _merged_cells(data: bytes) -> dict[str, dict[str, tuple[int, int]]]:
    """By sheet, as `Worksheet.merged`. The library does not tell of them."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        part_of = {link.get("Id"): link.get("Target", "") for link in links}
        merged = {}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet"):
            link = next((id for key, id in sheet.items() if key.endswith("}id")), None)
            content = archive.read("xl/" + part_of[link].removeprefix("/").removeprefix("xl/"))
            ranges = _MERGED.findall(content, max(content.rfind(b"sheetData>"), 0))
            merged[sheet.attrib["name"]] = {
                cells.decode(): (int(top), int(bottom)) for cells, top, bottom in ranges
            }
    return merged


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
