"""STAR's tables, whose columns are named in a web page beside them."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.delimited import Delimited
from waitlist_adapters.readers.files import File, as_text, refusing
from waitlist_adapters.readers.sources import Cells, Source, open_frame

_BLOCK_BYTES = 16 * limits.MIB
_CELL = re.compile(r"(?is)<td\b[^<>]*>(.*?)(?=</?t[dhr]\b|</table|$)")
PAGES = (".htm", ".html")


def neighbours(file: File) -> dict[str, File]:
    """By name in lower case, the files beside one that may be a table or its column list."""
    paths = file.path.parent.iterdir() if file.path and file.suffix in (".dat", *PAGES) else ()
    return {path.name.lower(): File.on_disk(path) for path in paths}


def open_headerless(file: File, beside: Mapping[str, File], encoding: str | None) -> Source | None:
    """The table in a `.DAT` file, of which nothing is loaded yet; None for any other file."""
    if file.suffix in PAGES and any(name.startswith(f"{file.stem}.dat") for name in beside):
        # Named beside its table, as by `ingest star/*`: it has the columns and adds no rows.
        return open_frame(pl.DataFrame(schema=_column_list(file)), file.name)
    if file.suffix != ".dat":
        return None
    for page in filter(None, (beside.get(file.stem + ending) for ending in PAGES)):
        headers = _column_list(page)
        return Source(file.name, headers, partial(_load, file, headers, encoding))
    stem = PurePosixPath(file.stem).name.upper()
    if stem.startswith("LIVER_") and not re.match(rb"\W*[A-Za-z]{2,}_", file.head()):
        raise BadInput([f"{file.name}: has no header. Put its column list, {stem}.htm, beside it."])
    return None


def _load(file: File, headers: list[str], encoding: str | None, positions: Sequence[int]) -> Cells:
    parts = [block.load(positions) for block in _blocks(file, headers, encoding)]
    lines = np.concatenate([np.empty(0, np.int64), *(part.lines for part in parts)])
    broken = {line: cells for part in parts for line, cells in part.broken.items()}
    if not broken and not len(lines):
        raise BadInput([f"{file.name}: is empty. Copy it again."])
    if len(broken) > len(lines):
        fault = f"{len(broken):,} lines do not have the {len(headers)} tab-separated cells"
        fix = "Use the .htm file of the same delivery."
        raise BadInput([f"{file.name}: {fault} that its column list names. {fix}"])
    columns = {at: pl.concat([part.columns[at] for part in parts]) for at in positions}
    return Cells(file.name, columns, lines, broken)


def _blocks(file: File, headers: list[str], encoding: str | None) -> Iterator[Delimited]:
    """Tab-separated text without quoting. It is read in blocks, as it can run to gigabytes."""
    line = 1
    with refusing(file.name), file.open() as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline(limits.LINE_BYTES + 1):
            # A copy saved by another program may have quotes, which no wanted cell holds.
            text = as_text(block, encoding, file.name).replace(b'"', b"")
            yield Delimited(file.name, text, headers, "\t", first_line=line)
            line += text.count(b"\n")


def _column_list(file: File) -> list[str]:
    """The text of the first `td` in each row of the page."""
    page = as_text(file.read(limits.SETTINGS_BYTES), None, file.name).decode()
    cells = filter(None, map(_CELL.search, re.split(r"(?i)<tr\b", page)[1:]))
    names = [html.unescape(re.sub("<[^<>]*>", "", cell[1])).strip() for cell in cells]
    if not any(names):
        raise BadInput([f"{file.name}: holds no table of column names."])
    return names
