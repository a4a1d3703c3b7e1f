"""Text with separators: CSV, TSV and their kin.

Polars reads a file in which every line is one well-formed row. The standard library's slower
parser takes the rest, as it knows on which line each row starts and how many cells it has.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.cells import coded_text
from waitlist_adapters.readers.layout import Vocabulary, find_layout, is_footer
from waitlist_adapters.readers.sources import Cells, Source

_SEPARATORS = ",;\t|"
_ROWS_PER_BATCH = 50_000
_MISQUOTED = "has a quotation mark that does not close its cell, or a very long cell. Mend it."
_QUOTE_THEM = "Put cells that contain the separator in quotes, and keep empty ones."


@attrs.frozen(eq=False)
class Delimited:
    """Rows of UTF-8 text with plain line ends, and no header among them."""

    name: str
    data: bytes = attrs.field(repr=False)
    headers: Sequence[str]
    separator: str
    #: The line of the file at which `data` starts.
    first_line: int = 1
    #: Give each column as `coded_text`, which saves memory but cannot be stacked on another.
    coded: bool = False

    def load(self, positions: Sequence[int]) -> Cells:
        limits.check_lines(self.data, self.name, self.first_line)
        return self._load_regular(positions) or self._load_irregular(positions)

    def _load_regular(self, positions: Sequence[int]) -> Cells | None:
        if not self.data:
            return None
        regular, filled = self._shape_of_lines()
        if not regular[0] or not (regular | ~filled).all():
            return None
        ordered = sorted(positions)
        frame = pl.read_csv(
            self.data,
            has_header=False,
            columns=ordered,
            infer_schema=False,
            schema_overrides=[coded_text() for _ in self.headers] if self.coded else None,
            separator=self.separator,
            truncate_ragged_lines=True,  # only blank lines can be ragged here
        )
        if len(frame) != len(filled):
            return None
        frame = frame if filled.all() else frame.filter(filled)
        lines = np.flatnonzero(filled.to_numpy()) + self.first_line
        return Cells(self.name, dict(zip(ordered, frame, strict=True)), lines)

    def _shape_of_lines(self) -> pl.DataFrame:
        """For each line, whether it is one row as wide as the header, and whether it is filled."""
        gap, gaps, line = f"\\x{ord(self.separator):02x}", len(self.headers) - 1, pl.col("line")
        if b'"' in self.data:
            cell = rf'(?:(?:"[^"]*")+|[^"{gap}]*)'
            regular = line.str.contains(rf"^{cell}(?:{gap}{cell}){{{gaps}}}$")
        else:
            regular = line.str.count_matches(self.separator, literal=True) == gaps
        filled = ~line.str.contains(rf'^(?:\s|{gap}|"")*$')
        lines = pl.scan_lines(self.data, name="line")
        return lines.select(regular=regular, filled=filled).collect(engine="streaming")

    def _load_irregular(self, positions: Sequence[int]) -> Cells:
        """A row with more or fewer cells than its fellows may have slipped sideways."""
        schema = {"line": pl.Int64, "width": pl.Int64, **{str(at): pl.String for at in positions}}
        batches, rows = [pl.DataFrame(schema=schema)], self._measured_rows(positions)
        while batch := list(islice(rows, _ROWS_PER_BATCH)):
            batches.append(pl.DataFrame(batch, schema=schema, orient="row"))
            if len(batch) == _ROWS_PER_BATCH and not batches[-1]["width"].max():
                raise BadInput([f"{self.name}, from line {batch[0][0]}: no row fits the header."])
        frame, width = pl.concat(batches), len(self.headers)
        widths = frame["width"].filter(frame["width"] > 0)
        if widths.n_unique() == 1 and (len(widths) > 1 or widths[0] < width):
            width = widths[0]  # some programs end every row, or the header alone, with a separator

        lines = set(frame["line"].filter(frame["width"] != width))
        again = _rows(self.data, self.separator, self.first_line) if lines else ()
        broken = {n: (self._fault(n, row, sound), row) for n, row, sound in again if n in lines}
        frame = frame.filter(width=width)
        columns = {at: frame[str(at)] for at in positions}
        return Cells(self.name, columns, frame["line"].to_numpy(), broken)

    def _fault(self, line: int, row: list[str], sound: bool) -> str:
        ragged = f"has {len(row)} cells where the header has {len(self.headers)}. {_QUOTE_THEM}"
        return f"{self.name}, line {line}: {ragged if sound else _MISQUOTED}"

    def _measured_rows(self, positions: Sequence[int]) -> Iterator[list[object]]:
        """Each row's line, its width or 0 if it does not fit under the headers, and its cells."""
        named = max((at for at, header in enumerate(self.headers) if header), default=0) + 1
        for line, row, sound in _rows(self.data, self.separator, self.first_line):
            if "".join(row).strip():
                fits = sound and len(row) >= named and not "".join(row[len(self.headers) :]).strip()
                cells = row + [""] * len(self.headers)
                yield [line, len(row) * fits, *(cells[at] or None for at in positions)]


def open_delimited(text: bytes, name: str, field_of: Vocabulary) -> Source:
    """Find the separator and the header of a table."""
    head = text[: limits.LINE_BYTES + 1].split(b"\n", limits.HEADER_LINES)[: limits.HEADER_LINES]
    start = b"\n".join(head).decode(errors="ignore").encode()  # it may end within a character
    gaps = [gap for gap in _SEPARATORS if gap == "," or gap.encode() in start]
    heads = {gap: list(_rows(start, gap, 1, strict=False)) for gap in gaps}
    widths = (len(row) for rows in heads.values() for _, row, _ in rows)
    limits.check_shape(name, columns=max(widths, default=0))
    layouts = {gap: find_layout([row for _, row, _ in heads[gap]], field_of) for gap in gaps}
    gap = max(gaps, key=lambda gap: (layouts[gap].fit[1] > 1, layouts[gap].fit))
    layout, starts = layouts[gap], [line for line, _, _ in heads[gap]] + [len(head) + 1]
    offset = sum(len(line) + 1 for line in head[: starts[layout.skip] - 1])
    data = text[offset : _end_of_table(text, gap) if layout.fit[1] > 1 else None]
    table = Delimited(name, data, layout.headers, gap, starts[layout.skip], coded=True)
    return Source(name, layout.headers, table.load)


def _end_of_table(text: bytes, separator: str) -> int:
    end = len(text)
    last_content = re.compile(rb"[^\s,;|\"\x1a]")
    while end > 0:
        start = text.rfind(b"\n", 0, end) + 1
        line = text[start:end]
        cells = line.decode().replace('"', "").split(separator)
        closes_a_cell = line.count(b'"') % 2
        if last_content.search(line) and (closes_a_cell or not (any(cells) and is_footer(cells))):
            break
        end = start - 1
    return max(end, 0)


def _rows(
    data: bytes, separator: str, line: int, *, strict: bool = True
) -> Iterator[tuple[int, list[str], bool]]:
    """Each row with the line it starts on, and whether it could be parsed.

    An open quotation mark would swallow the lines after it, so parsing goes on from the next.
    """
    stream = io.BytesIO(data)
    lines = map(bytes.decode, stream)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    while (start := stream.tell()) < len(data):
        try:
            row, sound = next(reader), True
        except csv.Error:
            stream.seek(start)
            row, sound = next(lines).split(separator), False
        yield line, row, sound
        line += data.count(b"\n", start, stream.tell())
