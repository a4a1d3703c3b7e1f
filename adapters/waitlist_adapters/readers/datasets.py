"""The files of SAS, Stata and SPSS, with the labels that they give their values."""

import io
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.files import File
from waitlist_adapters.readers.sources import Cells, Source

_ROWS_PER_READ = 500_000
_SECOND, _DAY = 10**6, 86_400 * 10**6
_CODE_IN_LABEL = re.compile(r"^\s*-?\d+\s*(?:[:=)]|[.,-] )\s*(?=\S)")


@attrs.frozen
class _Program:
    name: str
    #: The function of pyreadstat that reads its files.
    reader: str
    signature: bytes
    suffix: str
    #: The day from which it counts, and by display format how many microseconds one unit is.
    origin: str
    units: Mapping[str, int]


_SAS_UNITS = {
    r"DATETIME|DATEAMPM|[EBI]S?8601DT": _SECOND,
    r"DATE|MMDDYY|DDMMYY|YYMMDD|[EBI]S?8601DA": _DAY,
}
_PROGRAMS = (
    _Program(
        "SAS", "read_sas7bdat", rb"\0{12}\xc2\xea\x81`", ".sas7bdat", "1960-01-01", _SAS_UNITS
    ),
    _Program(
        "SAS transport", "read_xport", rb"HEADER RECORD\*{7}LIB", ".xpt", "1960-01-01", _SAS_UNITS
    ),
    _Program(
        "Stata",
        "read_dta",
        rb"<stata_dta>|[n-s][\x01\x02]\x01\x00",
        ".dta",
        "1960-01-01",
        {r"%-?T?D": _DAY, r"%-?TC": _SECOND // 1000},
    ),
    _Program(
        "SPSS", "read_sav", rb"\$FL[23]", ".sav", "1582-10-14", {r"[AEJS]?DATE|YMDHMS": _SECOND}
    ),
)


def open_data_set(file: File, encoding: str | None) -> Source | None:
    """The table in such a file, of which no row is loaded yet; None for any other file."""
    head = file.head()
    for program in _PROGRAMS:
        if re.match(program.signature, head) or file.suffix == program.suffix:
            if program.suffix == ".xpt" and len(file.read()) % 80:  # it has no count of rows
                raise EOFError
            data_set = _DataSet(file, program, encoding)
            if (data_set.metadata.number_rows or 0) > limits.ROWS:
                raise BadInput([limits.too_large(file.name, f"{limits.ROWS:,} rows", "Split it.")])
            return data_set
    return None


def as_codes(source: Source) -> Source:
    """The source with its codes in place of their labels, for a format that knows the codes."""
    return attrs.evolve(source, codes=True) if isinstance(source, _DataSet) else source


@attrs.frozen(eq=False)
class _DataSet:
    """A labelled value is given as its label."""

    file: File
    program: _Program
    encoding: str | None
    #: Keep labelled numbers, unless they only stand for their labels.
    codes: bool = False

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def headers(self) -> Sequence[str]:
        return list(self.metadata.column_names)

    @cached_property
    def metadata(self) -> Any:
        return self._read(metadataonly=True)[1]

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
        kind = self.metadata.readstat_variable_types[name]
        labels = self.metadata.variable_value_labels.get(name, {})
        if not self.codes:
            labels = {code: _CODE_IN_LABEL.sub("", label) for code, label in labels.items()}
        elif not _stand_for(labels):
            labels = {}
        if kind == "string":
            return pl.Series(name, cells, dtype=pl.String).replace({"": None} | labels)
        numbers = pl.Series(name, cells, dtype=pl.Float64, strict=False).fill_nan(None)
        if kind == "float":
            numbers = numbers.cast(pl.Float32).cast(pl.String).cast(pl.Float64)  # 1.2, not 1.20..5
        shown_as = (self.metadata.original_variable_types[name] or "").upper()
        origin = int(np.datetime64(self.program.origin, "us").astype(np.int64))
        for formats, unit in self.program.units.items():
            if re.match(formats, shown_as):
                moments = (numbers * unit + origin).clip(-1e18, 1e18)
                return moments.cast(pl.Int64).cast(pl.Datetime("us"))
        if re.match("TIME|TOD|HHMM", shown_as):
            return (numbers * 1e9).cast(pl.Int64, strict=False).cast(pl.Time, strict=False)
        texts = {float(code): label for code, label in labels.items() if not isinstance(code, str)}
        if not texts:
            return numbers
        return numbers.replace_strict(texts, default=numbers.cast(pl.String).str.strip_suffix(".0"))

    def _read(self, **options: object) -> Any:
        import pyreadstat

        try:
            return getattr(pyreadstat, self.program.reader)(
                self.file.path or io.BytesIO(self.file.read()),
                encoding=self.encoding,
                disable_datetime_conversion=True,
                output_format="dict",
                **options,
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            fault = f"cannot be read as a {self.program.name} file ({error})"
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
