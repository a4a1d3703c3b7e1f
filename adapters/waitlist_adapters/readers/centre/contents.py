"""A table as it was delivered, with a sample of each column by which to tell what it holds."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist.domain.fields import LABS
from waitlist.domain.table import Bools
from waitlist.domain.vocabulary import (
    DIVISORS,
    Unreadable,
    is_unknown,
    key,
    meaning,
    tidy,
    unit_key,
    word_key,
)
from waitlist_adapters.readers.cells import distinct
from waitlist_adapters.readers.centre.headers import CODEBOOK, field_of, match_header
from waitlist_adapters.readers.centre.synonyms import says
from waitlist_adapters.readers.dates import looks_like_date
from waitlist_adapters.readers.problems import Faults
from waitlist_adapters.readers.reading import Reading, translated
from waitlist_adapters.readers.sources import Frame, Source
from waitlist_adapters.readers.terminology import test_named

#: What `ColumnSample.meanings` counts for a word that it does not know.
UNKNOWN = "?"

_ROWS_SAMPLED, _VALUES_SAMPLED = 5_000, 100
#: Where the median of a lab lies on a waiting list, in stored units.
_USUAL = {"bilirubin": (0.5, 12), "inr": (1, 2.5), "creatinine": (0.6, 2.5)}
_USUAL |= {"sodium": (127, 143), "albumin": (2, 4.2)}
_NUMBER = re.compile(r"[<>=≤≥ ]*[-+]?[\d.,]*\d( ?[^\W\d].{0,12})?")


@attrs.frozen(eq=False)
class ColumnSample:
    """One column, judged by its commonest values."""

    header: str
    cells: pl.Series

    @cached_property
    def counts(self) -> dict[str, int]:
        """The commonest values, other than codes for "not known", with how often each was seen."""
        filled = self.cells.drop_nulls()
        if (step := len(filled) // _ROWS_SAMPLED) > 1:
            filled = filled.gather(
                np.random.default_rng(0).integers(len(filled), size=len(filled) // step)
            )
        seen = Counter(filled.cast(pl.String).to_list())
        common = sorted(seen, key=lambda text: (-seen[text], text))[:_VALUES_SAMPLED]
        texts = {text: tidy(text[:200]) for text in common}
        return {
            tidied: seen[t] for t, tidied in texts.items() if t == "Na" or not is_unknown(tidied)
        }

    def says(self, clue: str) -> bool:
        return says(self.header, clue)

    def share(self, test: Callable[[str], object]) -> float:
        """The share of the filled cells that pass a test; 0 if there are none."""
        passed = sum(count for text, count in self.counts.items() if test(text))
        return passed / max(sum(self.counts.values()), 1)

    @property
    def share_filled(self) -> float:
        codes, texts = distinct(self.cells)
        return float(np.array([*(not is_unknown(t) for t in texts), False])[codes].mean())

    def meanings(self, field: str | Callable[[str], Any]) -> Counter[Any]:
        """How many cells have each meaning for a field, or by a function of the vocabulary."""
        found = Counter[Any]()
        for text, count in self.counts.items():
            try:
                meant = meaning(field, text) if isinstance(field, str) else field(text)
            except Unreadable:
                meant = None
            found[UNKNOWN if meant is None else meant] += count
        return found

    def mostly(self, field: str | Callable[[str], Any]) -> set[Any]:
        """The meanings that occur, if more than half of the cells have one."""
        found = self.meanings(field)
        return set(found) - {UNKNOWN} if 2 * found[UNKNOWN] < found.total() else set()

    def repeats(self, other: "ColumnSample") -> bool:
        return self.cells.cast(pl.String).equals(other.cells.cast(pl.String))

    def mentions(self, pattern: str) -> bool:
        """Whether any cell at all, sampled or not, matches a pattern in any case."""
        if self.cells.dtype.is_numeric() or not self.has_words:
            return False
        return bool(self.cells.unique().cast(pl.String).str.contains(f"(?i){pattern}").any())

    @cached_property
    def has_words(self) -> bool:
        return any(re.search(r"[^\W\d]{2}", text) for text in self.counts) and not self.has_dates

    @cached_property
    def has_dates(self) -> bool:
        """Bare numbers are dates only under a header that says so."""
        if self.cells.dtype in (pl.Date, pl.Datetime):
            return True
        if not self.counts or self.has_numbers:
            counted = all(
                re.fullmatch(r"\d{5}([.,]\d+)?|\d{8}(\.0|\d{4}|\d{6})?", t) for t in self.counts
            )
            return counted and self.says("date" if self.counts else "date|time")
        return self.share(looks_like_date) > 0.5

    @cached_property
    def year(self) -> int:
        """The middle year of dates that give it in full, or else 0."""
        dates = self.counts if self.has_dates else ()
        years = sorted(
            int(y) for text in dates for y in re.findall(r"(?<!\d)\d{4}(?!\d)", text)[:1]
        )
        return years[len(years) // 2] if years else 0

    @cached_property
    def has_numbers(self) -> bool:
        return self.share(lambda text: _NUMBER.fullmatch(text) and not looks_like_date(text)) > 0.5

    def could_be(self, lab: str, unit: str | None = None) -> bool:
        """Whether the numbers are like those that a waiting list has of a lab."""
        median = self.cells.cast(pl.String).cast(pl.Float64, strict=False).median()
        divisor = DIVISORS[lab].get(unit_key(unit)) if unit else 1
        least, most = _USUAL[lab]
        return (
            isinstance(median, float) and divisor is not None and least <= median / divisor <= most
        )

    @cached_property
    def has_times(self) -> bool:
        timed = self.share(lambda text: re.search(r"\d:\d\d", text) and " 00:00:00" not in text)
        return timed > 0

    @cached_property
    def labs_named(self) -> set[str]:
        if self.has_numbers or self.has_dates:
            return set()
        return {test.name for test in map(test_named, self.counts) if test} & set(LABS)


@attrs.frozen(eq=False)
class Contents:
    """Every column of a table."""

    name: str
    columns: Sequence[ColumnSample]
    faults: Faults

    @classmethod
    def load(cls, source: Source, reading: Reading) -> Self:
        try:
            cells, faults = reading.cells(source, range(len(source.headers)))
        except BadInput:  # a frame may hold lists or images, under headers that mean nothing
            wanted = [at for at in range(len(source.headers)) if _is_wanted(source, at, reading)]
            cells, faults = reading.cells(source, wanted or [0])
        columns = [ColumnSample(source.headers[at], column) for at, column in sorted(cells.items())]
        return cls(source.name, [c for c in columns if c.header or c.counts], faults)

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    @property
    def is_codebook(self) -> bool:
        """Whether it is the data dictionary of a REDCap project."""
        return set(CODEBOOK) <= set(map(key, self.headers))

    def labelled_by(self, codebook: "Contents") -> Self:
        """The table with words for its codes, and a field's label where that says more."""
        parts = {key(column.header): column.cells.cast(pl.String) for column in codebook.columns}
        entries = {
            name: rest for name, *rest in zip(*map(parts.__getitem__, CODEBOOK), strict=True)
        }

        def labelled(column: ColumnSample) -> ColumnSample:
            label, choices = entries.get(column.header, (None, None))
            pairs = (choice.partition(",") for choice in (choices or "").split("|"))
            words = {word_key(code.strip()): word.strip() for code, _, word in pairs if word}
            own, told = match_header(column.header), match_header(label or "")
            header = label if label and told and (not own or told.unit) else column.header
            return ColumnSample(header, translated(column.cells, words))

        return attrs.evolve(self, columns=list(map(labelled, self.columns)))

    def forms(self) -> Iterator[Self]:
        """The table, or a table for each of the repeating forms that REDCap exports in one."""
        names = ("redcaprepeatinstrument", "repeatinstrument")
        named = next((c for c in self.columns if key(c.header) in names), None)
        if named is None or not named.counts:
            yield self
            return
        codes, forms = distinct(named.cells)
        for code, form in sorted(enumerate(forms), key=lambda pair: pair[1]):
            yield self._filled(codes == code, f"{self.name}, {form}")
        if (codes < 0).any():
            yield self._filled(codes < 0, self.name)

    def with_titled_test(self) -> Self:
        """The table with a column of tests, if it is one test's file, such as inr.csv."""
        title = re.sub(r"\.\w+$|(?<![^\W_])\d+", " ", re.split(", |/", self.name)[-1])
        fields = {match.field for match in map(match_header, self.headers) if match}
        if not (test_named(title) and fields & {"value", "number"}):
            return self
        if fields & {"test", "code", *LABS} or any(c.labs_named for c in self.columns):
            return self
        named = ColumnSample(
            "test", pl.repeat(title.strip(" _-"), len(self.faults.lines), eager=True)
        )
        return attrs.evolve(self, columns=[*self.columns, named])

    def explained_by(self, dictionary: "Contents") -> Self | None:
        """The table with the columns of a dictionary of its tests, if it has the codes."""
        for codes in dictionary.columns:
            wanted = {key(codes.header), key(f"measurement {codes.header}")}
            own = next((c for c in self.columns if key(c.header) in wanted), None)
            if own and not codes.labs_named and codes.cells.is_unique().all():
                at, texts = distinct(own.cells)
                row_of = {text: row for row, text in enumerate(codes.cells.cast(pl.String))}
                rows = pl.Series([*map(row_of.get, texts), None], dtype=pl.UInt32).gather(at)
                taken = set(map(key, [*self.headers, codes.header]))
                more = [
                    ColumnSample(c.header, c.cells.gather(rows))
                    for c in dictionary.columns
                    if key(c.header) not in taken and not c.has_dates
                ]
                return attrs.evolve(self, columns=[*self.columns, *more])
        return None

    def _filled(self, rows: Bools, name: str) -> Self:
        columns = [
            ColumnSample(column.header, column.cells.filter(rows)) for column in self.columns
        ]
        filled = [c for c in columns if c.counts and not c.says("repeat instrument|instance")]
        return attrs.evolve(
            self, name=name, columns=filled, faults=attrs.evolve(self.faults.take(rows), file=name)
        )


def _is_wanted(source: Source, at: int, reading: Reading) -> bool:
    """Whether a column can be loaded, or is one whose failure to load must be told."""
    if not isinstance(source, Frame) or field_of(source.headers[at], reading):
        return True
    try:
        source.load([at])
    except BadInput:
        return key(source.headers[at]) in map(key, reading.options.keep)
    return True
