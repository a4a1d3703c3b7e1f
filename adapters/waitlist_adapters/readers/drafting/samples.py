"""What a column's commonest values look like."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np
import polars as pl

from waitlist.domain.fields import LABS
from waitlist.domain.problems import Problems
from waitlist.domain.table import Bools, Dates
from waitlist.domain.vocabulary import DIVISORS, Unreadable, is_unknown, meaning, tidy, unit_key
from waitlist_adapters.readers.cells import CellColumn, shown
from waitlist_adapters.readers.centre.headers import words_of
from waitlist_adapters.readers.dates import ORDERS, looks_like_date, read_moments
from waitlist_adapters.readers.source_rows import SourceRows
from waitlist_adapters.readers.terminology import test_named

_ROWS_SAMPLED, _VALUES_SAMPLED, _VALUES_SHOWN = 5_000, 100, 3
_NUMBER = re.compile(r"[<>=≤≥ ]*[-+]?[\d.,]*\d( ?[^\W\d].{0,12})?")
#: Where the median of a lab lies on a waiting list, in stored units.
_USUAL = {"bilirubin": (0.5, 12), "inr": (1, 2.5), "creatinine": (0.6, 2.5)}
_USUAL |= {"sodium": (127, 143), "albumin": (2, 4.2)}


@attrs.frozen(eq=False)
class Sample:
    column: CellColumn

    @property
    def header(self) -> str:
        return self.column.header

    @cached_property
    def counts(self) -> dict[str, int]:
        """The commonest values, other than codes for "not known", with how often each was seen."""
        filled = self.column.cells.drop_nulls()
        if len(filled) > _ROWS_SAMPLED:
            filled = filled.gather(
                np.random.default_rng(0).integers(len(filled), size=_ROWS_SAMPLED)
            )
        seen = Counter(tidy(text[:200]) for text in filled.cast(pl.String).to_list())
        common = seen.most_common(_VALUES_SAMPLED)
        return {text: count for text, count in common if text == "Na" or not is_unknown(text)}

    @property
    def examples(self) -> str:
        return ", ".join(map(shown, [*self.counts][:_VALUES_SHOWN]))

    def says(self, clue: str) -> bool:
        """Whether a word of the header matches a pattern."""
        return has_word(self.header, clue)

    def share(self, test: Callable[[str], object]) -> float:
        """The share of the filled cells that pass a test; 0 if there are none."""
        passed = sum(count for text, count in self.counts.items() if test(text))
        return passed / max(sum(self.counts.values()), 1)

    def meanings(self, field: str | Callable[[str], Any]) -> set[Any]:
        """What the cells mean for a field or by a function, if more than half mean something."""
        function = partial(meaning, field) if isinstance(field, str) else field
        meant = {text: _or_none(function, text) for text in self.counts}
        return (
            {*meant.values()} - {None}
            if self.share(lambda t: meant[t] is not None) > 0.5
            else set()
        )

    @staticmethod
    def meaning_of(field: str, text: str) -> Any:
        return _or_none(partial(meaning, field), text)

    def means(self, field: str, meant: Sequence[str]) -> Bools:
        """The rows whose word has one of some meanings."""
        words = [text for text in self.counts if self.meaning_of(field, text) in meant]
        return self.column.cells.cast(pl.String).is_in(words).fill_null(False).to_numpy()

    def mentions(self, pattern: str) -> bool:
        """Whether any cell at all, sampled or not, matches a pattern in any case."""
        return self.has_words and bool(self.column.matches(f"(?i){pattern}").any())

    @cached_property
    def has_words(self) -> bool:
        return any(re.search(r"[^\W\d]{2}", text) for text in self.counts) and not self.has_dates

    @cached_property
    def has_dates(self) -> bool:
        """Bare numbers are dates only under a header that says so."""
        counted = self.share(re.compile(r"\d{5}([.,]\d+)?|\d{8}(\.0|\d{4}|\d{6})?").fullmatch)
        return self.share(looks_like_date) > 0.5 or (counted == 1 and self.says("date(time)?"))

    @cached_property
    def has_numbers(self) -> bool:
        return self.share(_NUMBER.fullmatch) > 0.5 and not self.has_dates

    @cached_property
    def has_flags(self) -> bool:
        return self.share(lambda text: self.meaning_of("yes_no", text) is not None) == 1

    @cached_property
    def labs_named(self) -> set[str]:
        tests = map(test_named, self.counts)
        return {test.name for test in tests if test and test.name in LABS}

    def could_be(self, lab: str, unit: str | None = None) -> bool:
        """Whether the numbers are like those that a waiting list has of a lab."""
        return is_usual(self._numbers().median(), lab, unit)

    def medians(
        self, tests: CellColumn, units: CellColumn | None
    ) -> dict[tuple[str, str | None], tuple[float, int]]:
        """The median and the count of its numbers, for each test and unit."""
        rows = pl.DataFrame({"test": tests.cells, "value": self._numbers()}).with_columns(
            unit=units.cells if units else None
        )
        groups = rows.drop_nulls(["test", "value"]).group_by("test", "unit", maintain_order=True)
        return {
            (tidy(str(test)[:200]), unit and tidy(str(unit)[:200])): (median, count)
            for test, unit, median, count in groups.agg(pl.median("value"), pl.len()).rows()
        }

    def _numbers(self) -> pl.Series:
        return self.column.cells.cast(pl.String).cast(pl.Float64, strict=False)

    def days(self, order: str) -> Dates:
        """Each cell as a day, if it can be one with day and month in that order."""
        unheard = SourceRows(Problems(), "", self.column.rows.lines, lenient=True)
        column = attrs.evolve(self.column, rows=unheard)
        return read_moments(column, today=date.max, order=order)[0]

    def follows(self, start: "Sample", until: date = date.max) -> bool:
        """Whether most of its dates lie from those of `start` to `until`, and some are later."""

        def in_order(order: str) -> bool:
            own, theirs = self.days(order), start.days(order)
            between = (own >= theirs) & (own <= np.datetime64(until))
            return bool((between & (own > theirs)).any() and between.sum() >= (own < theirs).sum())

        return self.has_dates and any(map(in_order, ORDERS))

    def is_among(self, other: "Sample") -> bool:
        """Whether most of its values are identifiers that another column has."""
        theirs = set(other.column.cells.cast(pl.String).to_list())
        return not self.has_dates and self.share(theirs.__contains__) > 0.5


def is_usual(median: object, lab: str, unit: str | None) -> bool:
    """Whether a median is like that which a waiting list has of a lab."""
    divisor = DIVISORS[lab].get(unit_key(unit)) if unit else 1
    least, most = _USUAL[lab]
    return isinstance(median, float) and bool(divisor and least <= median / divisor <= most)


def has_word(text: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words_of(text))


def _or_none(function: Callable[[str], Any], text: str) -> Any:
    try:
        return function(text)
    except Unreadable:
        return None
