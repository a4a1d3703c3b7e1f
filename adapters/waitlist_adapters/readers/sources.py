"""What an input holds: tables, of which only the wanted columns are loaded, and messages."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist.domain.table import DATE, Column, Ints, Table
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.files import refusing

_HL7_START = re.compile(rb"(\xef\xbb\xbf)?\s*(MSH|[FB]HS)([^\w\s])[^\w\s]{3,5}(\3|[\r\n])")
#: The types that polars cannot make text of.
_ONLY_AS_OBJECTS = (pl.Object, pl.Binary, pl.List, pl.Array, pl.Struct, pl.Duration)
_JSON = json.JSONDecoder(parse_int=str, parse_float=str)


@attrs.frozen(eq=False)
class Cells:
    """Some columns of a source, by position. Empty cells are null.

    A column holds numbers, dates, datetimes, or text as `pl.String` or `cells.coded_text()`.
    """

    name: str
    columns: Mapping[int, pl.Series]
    #: The line of the file on which each row starts. Without it, rows are counted from 1.
    lines: Ints | None = None
    #: For each line that does not fit under the header, its fault with its place, and its cells.
    broken: Mapping[int, tuple[str, Sequence[str]]] = attrs.field(factory=dict)


@attrs.frozen(eq=False)
class Source:
    """A table of which no row need have been read yet."""

    name: str
    headers: Sequence[str]
    #: Gives the columns at some positions, of which there is at least one.
    load: Callable[[Sequence[int]], Cells]
    #: Likewise with codes in place of their labels, if it has any.
    load_codes: Callable[[Sequence[int]], Cells] | None = None


@attrs.frozen
class Message:
    """FHIR as JSON or NDJSON, or HL7 version 2. It is no table."""

    name: str
    text: bytes = attrs.field(repr=False)

    @property
    def is_hl7(self) -> bool:
        return bool(_HL7_START.match(self.text))

    @property
    def is_fhir(self) -> bool:
        return b'"resourceType"' in self.text

    @property
    def one_per_line(self) -> bool:
        return bool(re.match(rb"[^{\[]{0,99}\{[^\n]*\}\s*\n\s*\{", self.text))

    def documents(
        self, bad_line: Callable[[int, str], None] | None = None
    ) -> Iterator[tuple[int, Any]]:
        """Each JSON document, with its numbers as written, and the line on which it starts.

        One that cannot be parsed is refused, unless it is one of many and `bad_line` is told of it.
        """
        by_line = self.one_per_line
        for number, text in enumerate(io.BytesIO(self.text) if by_line else [self.text], start=1):
            try:
                yield from [(number, _JSON.decode(text.decode()))] if text.strip() else ()
            except RecursionError:
                raise BadInput([f"{self.name}: is nested too deeply to be FHIR."]) from None
            except json.JSONDecodeError as error:
                why = f"is not valid JSON ({error.msg}). Export it again."
                if not (by_line and bad_line):
                    line = number + min(error.lineno - 1, text.rstrip().count(b"\n"))
                    raise BadInput([f"{self.name}, line {line}: {why}"]) from None
                bad_line(number, why)


def open_frame(given: Any, name: str) -> Source | None:
    """`given` as a source, if it is a frame or a `Table`."""
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        lazy = given.lazy()
        headers = lazy.collect_schema().names()
        return _frame(name, headers, lambda at: lazy.select(pl.nth(at)).collect().to_series())
    if isinstance(given, Table):
        return _frame(name, given.names, lambda at: given[given.names[at]])
    pandas = sys.modules.get("pandas")  # whoever holds one of its frames has imported it
    if pandas and isinstance(given, pandas.DataFrame):
        named = [level for level in given.index.names if level and level not in given.columns]
        frame = given.reset_index(named) if named else given
        return _frame(name, [*map(str, frame.columns)], lambda at: _from_pandas(frame.iloc[:, at]))
    return None


def open_records(documents: list[Any], name: str) -> Source:
    """JSON objects, each a row of plain values."""
    rows = documents[0] if len(documents) == 1 and isinstance(documents[0], list) else documents
    if not all(isinstance(row, dict) for row in rows) or any(
        isinstance(cell, dict | list) for row in rows for cell in row.values()
    ):
        fault = "is JSON but not FHIR, nor a list of rows of plain values. Save it as CSV."
        raise BadInput([f"{name}: {fault}"])
    headers = list(dict.fromkeys(header for row in rows for header in row))
    limits.check_shape(name, columns=len(headers))
    return _frame(name, headers, lambda at: np.array([r.get(headers[at]) for r in rows], object))


def open_parquet(data: bytes, name: str) -> Source | None:
    frame = pl.scan_parquet(data)
    limits.check_shape(name, rows=frame.select(pl.len()).collect().item())
    return open_frame(frame, name)


def _frame(
    name: str, headers: Sequence[str], column: Callable[[int], pl.Series | Column]
) -> Source:
    def load(positions: Sequence[int]) -> Cells:
        with refusing(name):
            return Cells(name, {at: plain(column(at)) for at in positions})

    return Source(name, headers, load)


def plain(values: pl.Series | Column) -> pl.Series:
    """A column as text, float64, integers, dates or datetimes."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "Mfiub":
        timed = values.dtype.kind == "M" and values.dtype != DATE
        values = pl.Series(values.astype("datetime64[us]") if timed else values)
    if isinstance(values, np.ndarray) or values.dtype in _ONLY_AS_OBJECTS:
        cells = values.tolist() if isinstance(values, np.ndarray) else values.to_list()
        cells = [c.decode(errors="backslashreplace") if isinstance(c, bytes) else c for c in cells]
        return pl.Series([cell if cell is None else str(cell) for cell in cells], dtype=pl.String)
    if values.dtype.is_float():
        if values.dtype != pl.Float64:
            values = values.cast(pl.String).cast(pl.Float64)  # 1.2, not 1.2000000477
        return values.fill_nan(None)
    is_typed = values.dtype.is_integer() or values.dtype in (pl.Date, pl.Datetime)
    return values if is_typed else values.cast(pl.String)


def _from_pandas(series: Any) -> Column:
    """Through numpy, as polars' own conversion needs pyarrow."""
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_localize(None)
    if not isinstance(series.dtype, np.dtype) or series.dtype.kind not in "Mfiub":
        series = series.astype(object).where(series.notna(), None)
    return series.to_numpy()
