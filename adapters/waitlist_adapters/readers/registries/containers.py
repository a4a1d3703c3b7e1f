"""The containers that registries deliver in: SAS, Stata, and STAR's headerless text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.delimited import Delimited
from waitlist_adapters.readers.frames import Frame
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.sources import Cells, Source
from waitlist_adapters.readers.text import as_text, read_settings

_BLOCK_BYTES = 16 * limits.MIB
_ROWS_PER_READ = 500_000

#: SAS and Stata both count from 1960. By format, how many microseconds one unit is.
_MICROSECONDS = {
    r"DATETIME|DATEAMPM|[EBI]S?8601DT": 10**6,
    r"%-?T?D|DATE|MMDDYY|DDMMYY|YYMMDD|[EBI]S?8601DA": 86_400 * 10**6,
    r"%-?TC": 10**3,
}
_ORIGIN_MICROSECONDS = int(np.datetime64("1960-01-01", "us").astype(np.int64))


def open_registry_file(path: Path, reading: Reading) -> Source | None:
    """The table in a registry's container, of which nothing is loaded yet; None for other files."""
    suffix, encoding = path.suffix.lower(), reading.options.encoding
    if suffix in (".sas7bdat", ".dta"):
        return _DataSet(path, encoding)
    if suffix in (".htm", ".html") and any(path.with_suffix(s).is_file() for s in (".DAT", ".dat")):
        # Named beside its table, as by `ingest star/*`: it has the columns and adds no rows.
        return Frame(path.name, _column_list(path), lambda _: pl.Series(dtype=pl.String))
    if suffix != ".dat":
        return None
    for ending in (".htm", ".html", ".HTM", ".HTML"):
        if path.with_suffix(ending).is_file():
            return _Headerless(path, _column_list(path.with_suffix(ending)), encoding)
    if path.name.upper().startswith("LIVER_") and not _starts_with_a_name(path):
        missing = path.with_suffix(".htm").name
        raise BadInput([f"{path.name}: has no header. Put its column list, {missing}, beside it."])
    return None


def _starts_with_a_name(path: Path) -> bool:
    with path.open("rb") as file:
        return re.match(rb"\W*[A-Za-z]{2,}_", file.read(100)) is not None


@attrs.frozen(eq=False)
class _DataSet:
    """A SAS or Stata file. Numbers stay numbers, unless they only stand for their labels."""

    path: Path
    encoding: str | None

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def headers(self) -> Sequence[str]:
        return self._metadata.column_names

    @cached_property
    def _metadata(self) -> Any:
        metadata = self._read(metadataonly=True)[1]
        if (metadata.number_rows or 0) > limits.ROWS:
            raise BadInput([limits.too_large(self.name, f"{limits.ROWS:,} rows", "Split it.")])
        return metadata

    def load(self, positions: Sequence[int]) -> Cells:
        """Reads in parts, as the library holds every cell that it reads as a Python object."""
        names = [self.headers[at] for at in positions]
        parts: list[pl.DataFrame] = []
        while not parts or len(parts[-1]) == _ROWS_PER_READ:
            offset = len(parts) * _ROWS_PER_READ
            cells, _ = self._read(usecols=names, row_offset=offset, row_limit=_ROWS_PER_READ)
            parts.append(pl.DataFrame([self._series(name, cells[name]) for name in names]))
        return Cells(self.name, dict(zip(positions, pl.concat(parts), strict=True)))

    def _series(self, name: str, cells: Sequence[object]) -> pl.Series:
        if self._metadata.readstat_variable_types[name] == "string":
            return pl.Series(name, cells, dtype=pl.String).replace("", None)
        numbers = pl.Series(name, cells, dtype=pl.Float64, strict=False).fill_nan(None)
        if _stand_for(labels := self._metadata.variable_value_labels.get(name, {})):
            texts = {float(number): label for number, label in labels.items()}
            return numbers.replace_strict(texts, default=numbers.cast(pl.String))
        if self._metadata.readstat_variable_types[name] == "float":
            numbers = numbers.cast(pl.Float32).cast(pl.String).cast(pl.Float64)  # 1.2, not 1.20..5
        shown_as = (self._metadata.original_variable_types[name] or "").upper()
        for formats, unit in _MICROSECONDS.items():
            if re.match(formats, shown_as):
                moments = (numbers * unit + _ORIGIN_MICROSECONDS).clip(-1e18, 1e18)
                return moments.cast(pl.Int64).cast(pl.Datetime("us"))
        if re.match("TIME|TOD|HHMM", shown_as):
            return (numbers * 1e9).cast(pl.Int64, strict=False).cast(pl.Time, strict=False)
        return numbers

    def _read(self, **options: object) -> Any:
        import pyreadstat

        stata = self.path.suffix.lower() == ".dta"
        read: Any = pyreadstat.read_dta if stata else pyreadstat.read_sas7bdat
        try:
            return read(
                self.path,
                encoding=self.encoding,
                disable_datetime_conversion=True,
                output_format="dict",
                **options,
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            fault = f"cannot be read as a {'Stata' if stata else 'SAS'} file ({error})"
            fix = "Copy it again or, if its text is at fault, pass --encoding latin1"
            raise BadInput([f"{self.name}: {fault}. {fix}."]) from None


def _stand_for(labels: Mapping[object, str]) -> bool:
    """Whether labels hold the codes, as "8: Died" does, or were numbered in alphabetical order.

    Stata's `encode` and the factors of R and pandas give such numbers, which are nobody's codes.
    """
    numbers = sorted(number for number in labels if isinstance(number, int | float))
    texts = [labels[number] for number in numbers]
    if not texts or len(texts) < len(labels):
        return False
    counted = numbers in (list(range(len(texts))), list(range(1, len(texts) + 1)))
    in_order = texts in (sorted(texts), sorted(texts, key=str.lower))
    return (counted and in_order) or all(re.match(r"\s*\d+\s*:", text) for text in texts)


@attrs.frozen(eq=False)
class _Headerless:
    """Tab-separated text without quoting. It is read in blocks, as it can run to gigabytes."""

    path: Path
    headers: Sequence[str]
    encoding: str | None

    @property
    def name(self) -> str:
        return self.path.name

    def load(self, positions: Sequence[int]) -> Cells:
        parts = [block.load(positions) for block in self._blocks()]
        lines = np.concatenate([part.lines for part in parts])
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
        with self.path.open("rb") as file:
            while True:
                block = file.read(_BLOCK_BYTES) + file.readline(limits.LINE_BYTES + 1)
                # A copy saved by another program may have quotes, which no wanted cell holds.
                text = as_text(block, self.encoding, self.name).replace(b'"', b"")
                yield Delimited(self.name, text, self.headers, "\t", first_line=line)
                line += text.count(b"\n")
                if line > limits.ROWS + 1:
                    raise BadInput([limits.too_large(self.name, f"{limits.ROWS:,} rows")])
                if not file.peek(1):
                    return


def _column_list(path: Path) -> list[str]:
    parser = _FirstCells()
    parser.feed(read_settings(path))
    names = [name.strip() for name in parser.cells]
    if not any(names):
        raise BadInput([f"{path.name}: holds no table of column names."])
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
