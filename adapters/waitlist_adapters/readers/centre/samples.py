"""A delivered column, and what its header and commonest values look like to the drafter."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import date
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np
import polars as pl

from waitlist.domain.fields import LABS
from waitlist.domain.table import Bools
from waitlist.domain.vocabulary import Unreadable, is_unknown, meaning, tidy
from waitlist_adapters.readers.cells import CellColumn, shown
from waitlist_adapters.readers.centre.headers import words_of
from waitlist_adapters.readers.dates import ORDERS, looks_like_date, read_moments
from waitlist_adapters.readers.terminology import test_named

_ROWS_SAMPLED, _VALUES_SAMPLED, _VALUES_SHOWN = 5_000, 100, 3
_NUMBER = re.compile(r"[<>=≤≥ ]*[-+]?[\d.,]*\d( ?[^\W\d].{0,12})?")
_COUNTED_DATE = re.compile(r"\d{5}([.,]\d+)?|\d{8}(\.0|\d{4}|\d{6})?")

#: A field of the vocabulary, or a function that gives the meaning of a word.
Vocabulary = str | Callable[[str], Any]


@attrs.frozen(eq=False)
class Sample(CellColumn):
    @cached_property
    def counts(self) -> dict[str, int]:
        """The commonest values, other than codes for "not known", with how often each was seen."""
        filled = self.cells.drop_nulls()
        filled = filled.sample(min(len(filled), _ROWS_SAMPLED), seed=0).cast(pl.String)
        common = Counter(tidy(text[:200]) for text in filled).most_common(_VALUES_SAMPLED)
        return {text: count for text, count in common if text == "Na" or not is_unknown(text)}

    @property
    def examples(self) -> str:
        return ", ".join(map(shown, [*self.counts][:_VALUES_SHOWN]))

    @cached_property
    def shape(self) -> str:
        """One of dates, flags, numbers, words and letters. A bare number is a date only by name."""
        counted = self.says("date(time)?") and self.share(_COUNTED_DATE.fullmatch) == 1
        if counted or self.share(looks_like_date) > 0.5:
            return "dates"
        if self.share(lambda text: _meant("yes_no", text) is not None) == 1:
            return "flags"
        if self.share(_NUMBER.fullmatch) > 0.5:
            return "numbers"
        return "words" if self.share(re.compile(r"[^\W\d]{2}").search) else "letters"

    def says(self, pattern: str) -> bool:
        return has_word(self.header, pattern)

    def share(self, test: Callable[[str], object]) -> float:
        """The share of the filled cells that pass a test; 0 if there are none."""
        passed = sum(count for text, count in self.counts.items() if test(text))
        return passed / max(sum(self.counts.values()), 1)

    def most_mean(self, vocabulary: Vocabulary) -> set[Any]:
        """What the cells mean, if more than half of them mean something."""
        meant = {t: own for t in self.counts if (own := _meant(vocabulary, t)) is not None}
        return set(meant.values()) if self.share(meant.__contains__) > 0.5 else set()

    def means(self, meanings: Collection[object], field: str = "status") -> Bools:
        """The rows whose word has one of some meanings."""
        words = [text for text in self.counts if _meant(field, text) in meanings]
        return self.cells.cast(pl.String).is_in(words).fill_null(False).to_numpy()

    def mentions(self, pattern: str) -> bool:
        """Whether any cell at all, sampled or not, matches a pattern in any case."""
        return self.shape == "words" and bool(self.matches(f"(?i){pattern}").any())

    @cached_property
    def labs_named(self) -> set[str]:
        return {test.name for test in map(test_named, self.counts) if test and test.name in LABS}

    def follows(self, start: "Sample", until: date = date.max) -> bool:
        """Whether most of its dates lie from those of `start` to `until`, and some are later."""
        columns = self.quietly(), start.quietly()
        for order in ORDERS if self.shape == "dates" else ():
            own, theirs = (read_moments(c, today=date.max, order=order)[0] for c in columns)
            between = (own >= theirs) & (own <= np.datetime64(until))
            if (between & (own > theirs)).any() and between.sum() >= (own < theirs).sum():
                return True
        return False

    def is_among(self, column: CellColumn) -> bool:
        """Whether most of its values are identifiers that another column has."""
        theirs = set(column.cells.unique().cast(pl.String))
        return self.shape != "dates" and self.share(theirs.__contains__) > 0.5


def with_values(columns: Iterable[Sample]) -> list[Sample]:
    return [column for column in columns if column.counts]


def has_word(text: str, pattern: str) -> bool:
    """Whether a word of a header or a name matches a pattern."""
    return any(re.fullmatch(pattern, word) for word in words_of(text))


def _meant(vocabulary: Vocabulary, text: str) -> Any:
    with suppress(Unreadable):
        return (partial(meaning, vocabulary) if isinstance(vocabulary, str) else vocabulary)(text)
    return None
