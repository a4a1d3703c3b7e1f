"""The files of SAS, Stata and SPSS, with the labels that they give their values."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.files import File
from waitlist_adapters.readers.sources import Cells, Source, plain

_ROWS_PER_READ = 500_000
_CODE_IN_LABEL = re.compile(r"^\s*-?\d+\s*(?:[:=)]|[.,-] )\s*(?=\S)")

#: By the ending of its files, each program's name, its reader in pyreadstat, and how they begin.
_PROGRAMS = {
    ".sas7bdat": ("SAS", "read_sas7bdat", rb"\0{12}\xc2\xea\x81`"),
    ".xpt": ("SAS transport", "read_xport", rb"HEADER RECORD\*{7}LIB"),
    ".dta": ("Stata", "read_dta", rb"<stata_dta>|[n-s][\x01\x02]\x01\x00"),
    ".sav": ("SPSS", "read_sav", rb"\$FL[23]"),
}
#: The display formats of times, as the library knows only some of their widths and variants.
_FORMATS = {
    "extra_datetime_formats": r"DATETIME|DATEAMPM|[EBI]S?8601DT|YMDHMS|%-?TC",
    "extra_date_formats": r"[AEJS]?DATE(?!TIME|AMPM)|MMDDYY|DDMMYY|YYMMDD|[EBI]S?8601DA|%-?T?D",
    "extra_time_formats": r"TIME|TOD|HHMM",
}


def open_data_set(file: File, encoding: str | None) -> Source | None:
    """The table in such a file, with each labelled value as its label; None for any other file."""
    head = file.head()
    for suffix, (program, reader, signature) in _PROGRAMS.items():
        if re.match(signature, head) or file.suffix == suffix:
            if suffix == ".xpt" and len(file.read()) % 80:  # it has no count of rows
                raise EOFError
            read = partial(_read, file, program, reader, encoding=encoding)
            about = read(metadataonly=True)[1]
            limits.check_shape(file.name, rows=about.number_rows or 0)
            load = partial(_load, file.name, read, about)
            return Source(file.name, about.column_names, load, partial(load, codes=True))
    return None


def _read(file: File, program: str, reader: str, **options: object) -> Any:
    import pyreadstat

    faults = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, pl.exceptions.PolarsError
    try:
        content = file.path or io.BytesIO(file.read())
        return getattr(pyreadstat, reader)(content, output_format="polars", **options)
    except (*faults, UnicodeError, OverflowError) as error:
        fault = f"cannot be read as a {program} file ({str(error).splitlines()[0]})"
        fix = "Copy it again or, if its text is at fault, pass --encoding latin1"
        raise BadInput([f"{file.name}: {fault}. {fix}."]) from None


def _load(
    name: str, read: Callable[..., Any], about: Any, positions: Sequence[int], codes: bool = False
) -> Cells:
    """Reads in parts, as the library holds every cell that it reads as a Python object."""
    names = [about.column_names[at] for at in positions]
    shown = set(filter(None, about.original_variable_types.values()))
    formats = {kind: [f for f in shown if re.match(of, f.upper())] for kind, of in _FORMATS.items()}
    parts: list[pl.DataFrame] = []
    while not parts or len(parts[-1]) == _ROWS_PER_READ:
        offset = len(parts) * _ROWS_PER_READ
        parts.append(read(usecols=names, row_offset=offset, row_limit=_ROWS_PER_READ, **formats)[0])
    frame = pl.concat(parts, how="vertical_relaxed").select(names)
    columns = (_labelled(cells, about, codes=codes) for cells in frame)
    return Cells(name, dict(zip(positions, columns, strict=True)))


def _labelled(cells: pl.Series, about: Any, *, codes: bool) -> pl.Series:
    """With `codes`, labelled numbers are kept unless they only stand for their labels."""
    labels = about.variable_value_labels.get(cells.name, {})
    if not codes:
        labels = {code: _CODE_IN_LABEL.sub("", label) for code, label in labels.items()}
    elif not _stand_for(labels):
        labels = {}
    if cells.dtype == pl.String:
        return cells.replace({"": None} | labels)
    is_short = about.readstat_variable_types[cells.name] == "float" and cells.dtype.is_float()
    cells = plain(cells.cast(pl.Float32) if is_short else cells)
    texts = {float(code): label for code, label in labels.items() if not isinstance(code, str)}
    if not texts or not cells.dtype.is_numeric():
        return cells
    unlabelled = cells.cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.Float64).replace_strict(texts, default=unlabelled)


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
