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
from waitlist_adapters.readers.layout import Vocabulary, find_layout, is_footer
from waitlist_adapters.readers.sources import Cells

_SEPARATORS = ",;\t|"
_ROWS_PER_BATCH = 50_000


@attrs.frozen(eq=False)
class Delimited:
    """Rows of UTF-8 text with plain line ends, and no header among them."""

    name: str
    data: bytes = attrs.field(repr=False)
    headers: Sequence[str]
    separator: str
    quoted: bool = True
    #: The line of the file at which `data` starts.
    first_line: int = 1

    def load(self, positions: Sequence[int]) -> Cells:
        _check_size(self.data, self.name, self.first_line)
        return self._load_regular(positions) or self._load_irregular(positions)

    def _load_regular(self, positions: Sequence[int]) -> Cells | None:
        gap, line = f"\\x{ord(self.separator):02x}", pl.col("line")
        if self.quoted and b'"' in self.data:
            line = line.str.replace_all(rf'(^|{gap})"(?:[^"]|"")*"', '${1}""')
            sound = line.str.contains(rf'^(?:""|[^"{gap}]*)(?:{gap}(?:""|[^"{gap}]*))*$')
        else:
            sound = pl.lit(True)
        gaps = line.str.count_matches(self.separator, literal=True)
        shape = pl.scan_lines(self.data, name="line").select(
            regular=sound & (gaps == len(self.headers) - 1),
            filled=pl.col("line").str.contains(rf'[^\s"{gap}]'),
        )
        regular, filled = shape.collect(engine="streaming") if self.data else (None, None)
        if regular is None or filled is None or not regular.all():
            return None
        ordered = sorted(positions)
        frame = pl.read_csv(
            self.data,
            has_header=False,
            columns=ordered,
            infer_schema=False,
            separator=self.separator,
            quote_char='"' if self.quoted else None,
        )
        if len(frame) != len(filled):
            return None
        frame = frame if filled.all() else frame.filter(filled)
        lines = np.flatnonzero(filled.to_numpy()) + self.first_line
        return Cells(self.name, dict(zip(ordered, frame, strict=True)), lines)

    def _load_irregular(self, positions: Sequence[int]) -> Cells:
        schema = dict.fromkeys(map(str, positions), pl.String)
        batches, lines = [pl.DataFrame(schema=schema)], []
        broken: dict[int, str] = {}
        rows = self._whole_rows(broken)
        while batch := [
            (line, [row[at] or None for at in positions])
            for line, row in islice(rows, _ROWS_PER_BATCH)
        ]:
            lines += [line for line, _ in batch]
            batches.append(pl.DataFrame([row for _, row in batch], schema=schema, orient="row"))
        columns = dict(zip(positions, pl.concat(batches), strict=True))
        return Cells(self.name, columns, np.array(lines, dtype=np.int64), broken)

    def _whole_rows(self, broken: dict[int, str]) -> Iterator[tuple[int, list[str]]]:
        """Rows with a cell for each header. A row of another width may have slipped sideways."""
        named = max(at for at, header in enumerate(self.headers) if header) + 1
        width = None
        for line, row in _rows(self.data, self.separator, self.quoted, self.name, self.first_line):
            if not "".join(row).strip():
                continue
            fits = len(row) >= named and not "".join(row[len(self.headers) :]).strip()
            if width is None and fits:
                width = len(row)  # some programs end every row, or the header alone, with a gap
            if fits and len(row) in (width, len(self.headers)):
                yield line, row
            else:
                broken[line] = (
                    f"has {len(row)} cells where the header has {len(self.headers)}. Put cells "
                    f"that contain {self.separator!r} in quotes, and keep empty ones."
                )


def open_delimited(text: bytes, name: str, field_of: Vocabulary) -> Delimited:
    """Find the separator and the header of a table."""
    head = text[: limits.LINE_BYTES + 1].split(b"\n", limits.HEADER_LINES)[: limits.HEADER_LINES]
    _check_size(head[0], name, 1)
    start = b"\n".join(head)
    heads = {gap: list(_rows(start, gap, True, name, 1, whole=False)) for gap in _SEPARATORS}
    heads = {gap: rows for gap, rows in heads.items() if gap == "," or gap.encode() in start}
    if max(len(row) for rows in heads.values() for _, row in [*rows, (0, [])]) > limits.COLUMNS:
        raise BadInput([limits.too_large(name, f"{limits.COLUMNS:,} columns")])
    layouts = {gap: find_layout([row for _, row in rows], field_of) for gap, rows in heads.items()}
    gap = max(layouts, key=lambda gap: (layouts[gap].fit[1] > 1, layouts[gap].fit))
    layout, starts = layouts[gap], [line for line, _ in heads[gap]] + [len(head) + 1]
    first_line = starts[layout.skip]
    offset = sum(len(line) + 1 for line in head[: first_line - 1])
    data = text[offset : _end_of_table(text, gap)]
    return Delimited(name, data, layout.headers, gap, first_line=first_line)


def _end_of_table(text: bytes, separator: str) -> int:
    end = len(text)
    last_content = re.compile(rb"[^\s,;|\"\x1a]")
    while end > 0:
        start = text.rfind(b"\n", 0, end) + 1
        line = text[start:end]
        cells = line[:200].decode(errors="ignore").replace('"', "").split(separator)
        if last_content.search(line) and not (any(cells) and is_footer(cells)):
            break
        end = start - 1
    return max(end, 0)


def _rows(
    data: bytes, separator: str, quoted: bool, name: str, first_line: int, *, whole: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line it starts on. Unless `whole`, the text may stop anywhere."""
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="ignore", newline="\n"),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=whole,
    )
    line = first_line
    try:
        for row in reader:
            yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        if whole:
            fault = (
                f"has a cell over the limit of {csv.field_size_limit():,} characters"
                if "limit" in str(error)
                else "has a quotation mark that does not close its cell"
            )
            raise BadInput([f"{name}, line {line}: {fault}. Correct the line."]) from None


def _check_size(data: bytes, name: str, first_line: int) -> None:
    start = 0
    while start + limits.LINE_BYTES < len(data):
        end = data.rfind(b"\n", start, start + limits.LINE_BYTES + 1)
        if end < 0:
            line = first_line + data.count(b"\n", 0, start)
            raise BadInput(
                [limits.too_large(f"{name}, line {line}", "1 MiB a line", "Shorten it.")]
            )
        start = end + 1
    if len(data) > limits.ROWS and data.count(b"\n") > limits.ROWS:
        raise BadInput([limits.too_large(name, f"{limits.ROWS:,} rows", "Split it.")])
