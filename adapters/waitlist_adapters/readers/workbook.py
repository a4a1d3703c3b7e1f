"""Excel workbooks. Each visible sheet is a source of text cells."""

import io
import re
import zipfile
from collections.abc import Sequence
from functools import partial
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.layout import Vocabulary, find_layout, is_footer
from waitlist_adapters.readers.sources import Cells, Source

_AS_CSV = "Save the table as CSV."
_SHEET_PART = re.compile(r"worksheets/[^/]+xml$")
#: A range of merged cells: its name, its first line and its last.
_Range = tuple[bytes, bytes, bytes]
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+(\d+):[A-Z]+(\d+))"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


def open_workbook(
    data: bytes, name: str, only: str | None, field_of: Vocabulary
) -> tuple[list[Source], list[str]]:
    """The sheet named `only`, or else every visible one that is filled; and the hidden ones."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            book = fastexcel.read_excel(_prepared(archive, name) or data)
            merged = _merged_cells(archive)
        if only is not None and only not in book.sheet_names:
            sheets = ", ".join(book.sheet_names)
            raise BadInput([f"{name}: has no sheet {only!r}. Its sheets are {sheets}."])
        titles = [only] if only else book.sheet_names
        loaded = [book.load_sheet(t, header_row=None, skip_rows=0, dtypes="string") for t in titles]
        frames = {s.name: s.to_polars() for s in loaded if only or s.visible == "visible"}
    except (fastexcel.FastExcelError, RuntimeError, KeyError, ElementTree.ParseError):
        raise BadInput([f"{name}: is damaged. {_AS_CSV}"]) from None
    sources = []
    for title, frame in frames.items():
        if not frame.is_empty():
            layout = find_layout(frame.head(limits.HEADER_LINES).fill_null("").rows(), field_of)
            own = f"{name}, sheet {title}" if len(loaded) > 1 else name
            load = partial(_load, own, frame, layout.skip, merged.get(title, []))
            sources.append(Source(own, layout.headers, load))
    return sources, [title for title in titles if title not in frames]


def _load(
    name: str, sheet: pl.DataFrame, skip: int, merged: list[_Range], positions: Sequence[int]
) -> Cells:
    has_text = pl.all().str.contains(r"\S").fill_null(False)
    filled = skip + np.flatnonzero(
        sheet.slice(skip).select(pl.any_horizontal(has_text)).to_series()
    )
    while len(filled) and is_footer([cell or "" for cell in sheet.row(filled[-1])]):
        filled = filled[:-1]
    for cells, top, bottom in merged:
        if int(bottom) >= skip and int(top) <= filled.max(initial=skip - 1) + 1:
            fault = f"has merged cells ({cells.decode()}), of which only the first holds the value"
            raise BadInput([f"{name}: {fault}. Unmerge them, and fill in each."])
    return Cells(name, {at: sheet.to_series(at).gather(filled) for at in positions}, filled + 1)


def _merged_cells(archive: zipfile.ZipFile) -> dict[str, list[_Range]]:
    """By sheet. The library does not tell of them."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    part_of, merged = {link.get("Id"): link.get("Target", "") for link in links}, {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet"):
        link = next((id for key, id in sheet.items() if key.endswith("}id")), None)
        content = archive.read("xl/" + part_of[link].removeprefix("/").removeprefix("xl/"))
        merged[sheet.attrib["name"]] = _MERGED.findall(content, content.rfind(b"sheetData>"))
    return merged


def _prepared(archive: zipfile.ZipFile, name: str) -> bytes | None:
    """Check a workbook's limits. If it has errors such as #REF!, give it with those as text.

    The library would give an error as an empty cell, and loads each sheet as a full grid, so that
    one stray cell far away could exhaust memory.
    """
    if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
        size = f"{limits.WORKBOOK_BYTES // limits.MIB} MiB once unpacked"
        raise limits.exceeded(name, size, _AS_CSV)
    parts = archive.namelist()
    if "xl/workbook.xml" not in parts:  # only in xlsx can the cells be counted first
        raise BadInput([f"{name}: is not an xlsx workbook. Unpack it, or save it as xlsx."])
    sheets = {part: archive.read(part) for part in parts if _SHEET_PART.search(part)}
    if sum(map(_grid_size, sheets.values())) > limits.WORKBOOK_CELLS:
        fix = "Delete any stray cells far from the table, or save it as CSV."
        raise limits.exceeded(name, f"{limits.WORKBOOK_CELLS:,} cells", fix)
    if not any(b' t="e"' in sheet for sheet in sheets.values()):
        return None
    with zipfile.ZipFile(retyped := io.BytesIO(), "w") as copy:
        for part in parts:
            sheet = sheets.get(part, b"").replace(b' t="e"', b' t="str"')
            copy.writestr(part, sheet or archive.read(part))
    return retyped.getvalue()


def _grid_size(sheet: bytes) -> int:
    columns, last_row = set(), b"0"
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[1])
        last_row = cell[2]
    widths = (sum((c - 64) * 26**at for at, c in enumerate(column[::-1])) for column in columns)
    return max(widths, default=0) * int(last_row)
