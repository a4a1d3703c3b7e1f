"""A table in any container, of which only the wanted columns are loaded."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol

import attrs
import polars as pl

from waitlist.domain.table import Ints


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
class JsonText:
    """A JSON or NDJSON file, which is no table."""

    name: str
    text: bytes = attrs.field(repr=False)

    @property
    def one_per_line(self) -> bool:
        return bool(re.match(rb"[^{\[]{0,99}\{[^\n]*\}\s*\n\s*\{", self.text))

    @property
    def is_fhir(self) -> bool:
        return b'"resourceType"' in self.text
