"""STAR's tables, whose columns are named in a web page beside them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from html.parser import HTMLParser
from pathlib import PurePosixPath

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.delimited import Delimited
from waitlist_adapters.readers.files import UNREADABLE, File, as_text, unreadable
from waitlist_adapters.readers.sources import Cells, Frame, Source

_BLOCK_BYTES = 16 * limits.MIB
_PAGES = (".htm", ".html")


def open_headerless(file: File, beside: Mapping[str, File], encoding: str | None) -> Source | None:
    """The table in a `.DAT` file, of which nothing is loaded yet; None for any other file."""
    if file.suffix in _PAGES and any(name.startswith(f"{file.stem}.dat") for name in beside):
        # Named beside its table, as by `ingest star/*`: it has the columns and adds no rows.
        return Frame(file.name, _column_list(file), lambda _: pl.Series(dtype=pl.String))
    if file.suffix != ".dat":
        return None
    for ending in _PAGES:
        if page := beside.get(file.stem + ending):
            return _Headerless(file, _column_list(page), encoding)
    stem = PurePosixPath(file.stem).name.upper()
    if stem.startswith("LIVER_") and not re.match(rb"\W*[A-Za-z]{2,}_", file.head()):
        raise BadInput([f"{file.name}: has no header. Put its column list, {stem}.htm, beside it."])
    return None


@attrs.frozen(eq=False)
class _Headerless:
    """Tab-separated text without quoting. It is read in blocks, as it can run to gigabytes."""

    file: File
    headers: Sequence[str]
    encoding: str | None

    @property
    def name(self) -> str:
        return self.file.name

    def load(self, positions: Sequence[int]) -> Cells:
        parts = [block.load(positions) for block in self._blocks()]
        lines = np.concatenate([np.empty(0, np.int64), *(part.lines for part in parts)])
        broken = {line: fault for part in parts for line, fault in part.broken.items()}
        if not broken and not len(lines):
            raise BadInput([f"{self.name}: is empty. Copy it again."])
        if len(broken) > len(lines):
            raise BadInput(
                [
                    f"{self.name}: {len(broken):,} lines do not have the {len(self.headers)} "
                    "tab-separated cells that its column list names. Use the .htm file of the "
                    "same delivery."
                ]
            )
        columns = {at: pl.concat([part.columns[at] for part in parts]) for at in positions}
        return Cells(self.name, columns, lines, broken)

    def _blocks(self) -> Iterator[Delimited]:
        line = 1
        try:
            with self.file.open() as stream:
                while block := stream.read(_BLOCK_BYTES) + stream.readline(limits.LINE_BYTES + 1):
                    # A copy saved by another program may have quotes, which no wanted cell holds.
                    text = as_text(block, self.encoding, self.name).replace(b'"', b"")
                    yield Delimited(self.name, text, self.headers, "\t", first_line=line)
                    line += text.count(b"\n")
                    if line > limits.ROWS + 1:
                        raise BadInput([limits.too_large(self.name, f"{limits.ROWS:,} rows")])
        except UNREADABLE as error:
            raise BadInput([unreadable(self.name, error)]) from None


def _column_list(file: File) -> list[str]:
    parser = _FirstCells()
    parser.feed(as_text(file.read(limits.SETTINGS_BYTES), None, file.name).decode())
    names = [name.strip() for name in parser.cells]
    if not any(names):
        raise BadInput([f"{file.name}: holds no table of column names."])
    return names


class _FirstCells(HTMLParser):
    """Gathers the text of the first `td` of each row."""

    def __init__(self) -> None:
        super().__init__()
        self.cells: list[str] = []
        self._awaited = self._inside = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("tr", "th", "td"):
            self._inside = tag == "td" and self._awaited
            self._awaited = tag == "tr" or (tag == "th" and self._awaited)
            self.cells += [""] * self._inside

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "tr", "table"):
            self._inside = False

    def handle_data(self, data: str) -> None:
        if self._inside:
            self.cells[-1] += data
