"""What an input holds: tables, of which only the wanted columns are loaded, and messages."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist.domain.table import Ints
from waitlist_adapters.readers import limits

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
    #: What is wrong with each line that could not be split into these columns.
    broken: Mapping[int, str] = attrs.field(factory=dict)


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
        return bool(re.match(rb"(\xef\xbb\xbf)?\s*(MSH|[FB]HS)([^\w\s])[^\w\s]{3,5}\3", self.text))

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
