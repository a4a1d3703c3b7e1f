"""What an input holds: tables, of which only the wanted columns are loaded, and messages."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist.domain.table import Column, Ints, Table
from waitlist_adapters.readers import limits

_HL7_START = re.compile(rb"(\xef\xbb\xbf)?\s*(MSH|[FB]HS)([^\w\s])[^\w\s]{3,5}(\3|[\r\n])")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


@attrs.frozen(eq=False)
class Cells:
    """Some columns of a source, by position. Empty cells are null.

    A column holds numbers, dates, datetimes, or text as `pl.String` or `cells.coded_text()`.
    """

    name: str
    columns: Mapping[int, pl.Series]
    #: The line of the file on which each row starts. Without it, rows are counted from 1.
    lines: Ints | None = None
    #: The cells of each line that has more or fewer than the header.
    broken: Mapping[int, Sequence[str]] = attrs.field(factory=dict)

    def faults(self, width: int) -> dict[int, str]:
        """What is wrong with each of those lines."""
        return {
            line: f"{self.name}, line {line}: has {len(row)} cells where the header has {width}. "
            "Put cells that contain the separator in quotes, and keep empty ones."
            for line, row in self.broken.items()
        }


class Source(Protocol):
    @property
    def name(self) -> str:
        """What messages call it."""

    @property
    def headers(self) -> Sequence[str]: ...

    def load(self, positions: Sequence[int]) -> Cells:
        """The columns at these positions, of which there is at least one."""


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

    def documents(self) -> Iterator[tuple[int, Any]]:
        """Each JSON document, with its numbers as written, and the line on which it starts."""
        lines = io.BytesIO(self.text) if self.one_per_line else [self.text]
        for number, line in enumerate(lines, start=1):
            if line.strip():
                yield number, _parsed(line, self.name, number)


def _parsed(text: bytes, name: str, first_line: int) -> Any:
    if _too_deep(text):
        depth = f"{limits.JSON_DEPTH} levels of nesting"
        raise BadInput([limits.too_large(name, depth, "Check that it is FHIR.")])
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno - 1, text.rstrip().count(b"\n"))
        raise BadInput(
            [f"{name}, line {line}: is not valid JSON ({error.msg}). Export it again."]
        ) from None


def _too_deep(text: bytes) -> bool:
    if text.count(b"{") + text.count(b"[") <= limits.JSON_DEPTH:
        return False
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), dtype=np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    steps = opens.astype(np.int8) * 2 - 1
    return bool(np.cumsum(steps, dtype=np.int8).max(initial=0) > limits.JSON_DEPTH)


@attrs.frozen(eq=False)
class Frame:
    name: str
    headers: Sequence[str]
    column: Callable[[int], pl.Series]

    def load(self, positions: Sequence[int]) -> Cells:
        return Cells(self.name, {at: self._plain(at) for at in positions})

    def _plain(self, position: int) -> pl.Series:
        """A column as text, float64, integers, dates or datetimes."""
        place = f"{self.name}, {self.headers[position]}"
        try:
            series = self.column(position)
            if series.dtype == pl.Object:
                return _from_objects(series.to_list())
            if series.dtype.is_float() and series.dtype != pl.Float64:
                series = series.cast(pl.String).cast(pl.Float64)  # 1.2, not 1.2000000477
            if series.dtype.is_float():
                return series.fill_nan(None)
            if series.dtype.is_integer() or series.dtype in (pl.Date, pl.Datetime):
                return series
            if series.dtype == pl.Binary:
                return _from_objects(series.to_list())
            return series.cast(pl.String)
        except UnicodeError:
            raise BadInput(
                [f"{place}: holds bytes that are not UTF-8. Decode them first."]
            ) from None
        except pl.exceptions.PolarsError:
            raise BadInput([f"{place}: cannot be read as text, numbers or dates."]) from None


def open_frame(given: Any, name: str) -> Frame | None:
    """`given` as a source, if it is a frame or a `Table`."""
    if isinstance(given, pl.LazyFrame):
        return _lazy(given, name)
    if isinstance(given, pl.DataFrame):
        return Frame(name, given.columns, given.to_series)
    if isinstance(given, Table):
        return Frame(name, given.names, lambda at: _from_array(given[given.names[at]]))
    pandas = sys.modules.get("pandas")  # whoever holds one of its frames has imported it
    if pandas and isinstance(given, pandas.DataFrame):
        named = [level for level in given.index.names if level and level not in given.columns]
        frame = given.reset_index(named) if named else given
        return Frame(
            name, list(map(str, frame.columns)), lambda at: _from_pandas(frame.iloc[:, at])
        )
    return None


def open_records(documents: list[Any], name: str) -> Frame:
    """JSON objects, each a row of plain values."""
    rows = documents[0] if len(documents) == 1 and isinstance(documents[0], list) else documents
    if not all(isinstance(row, dict) for row in rows) or any(
        isinstance(cell, dict | list) for row in rows for cell in row.values()
    ):
        raise BadInput(
            [f"{name}: is JSON but not FHIR, nor a list of rows of plain values. Save it as CSV."]
        )
    headers = list(dict.fromkeys(header for row in rows for header in row))
    if len(headers) > limits.COLUMNS:
        raise BadInput([limits.too_large(name, f"{limits.COLUMNS:,} columns")])
    return Frame(name, headers, lambda at: _from_objects([row.get(headers[at]) for row in rows]))


def open_parquet(data: bytes, name: str) -> Frame:
    try:
        frame = pl.scan_parquet(data)
        if frame.select(pl.len()).collect().item() > limits.ROWS:
            raise BadInput([limits.too_large(name, f"{limits.ROWS:,} rows", "Split it.")])
        return _lazy(frame, name)
    except pl.exceptions.PolarsError:
        raise BadInput([f"{name}: is a damaged Parquet file. Export it again."]) from None


def _lazy(frame: pl.LazyFrame, name: str) -> Frame:
    headers = frame.collect_schema().names()
    return Frame(name, headers, lambda at: frame.select(pl.nth(at)).collect().to_series())


def _from_pandas(series: Any) -> pl.Series:
    """Through numpy, as polars' own conversion needs pyarrow."""
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_localize(None)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return _from_array(series.to_numpy())
    return _from_objects(series.astype(object).where(series.notna(), None).tolist())


def _from_array(values: Column) -> pl.Series:
    if values.dtype.kind == "M" and values.dtype != "datetime64[D]":
        return pl.Series(values.astype("datetime64[us]"))
    return pl.Series(values) if values.dtype.kind in "Mfiub" else _from_objects(values.tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    texts = [
        value
        if value is None or type(value) is str
        else value.decode()
        if isinstance(value, bytes)
        else str(value)
        for value in values
    ]
    return pl.Series(texts, dtype=pl.String)
