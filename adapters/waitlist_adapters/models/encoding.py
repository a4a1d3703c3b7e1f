"""Columns of any kind as a matrix of numbers, by rules fixed on the training rows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import compress
from typing import Literal, Self

import attrs
import numpy as np
from numpy.typing import DTypeLike

from waitlist.domain.errors import InvalidValue
from waitlist.domain.features import FOR_DEFAULT_MODEL, FROM_DRAWS
from waitlist.domain.model_card import FEWEST_PATIENTS
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Bools,
    Column,
    Floats,
    Ints,
    Table,
    Texts,
    as_numbers,
    factorize,
    is_blank,
    is_missing,
)

#: The commonest levels are kept, so that a column of free text cannot swell the matrix.
MOST_LEVELS = 300
#: Forecasts are made after training ends, so a date is flagged only this long after.
GRACE_DAYS = 365

_MISSING, _UNSEEN = -1, -2
#: A range reaches this many times as far beyond the fifth most extreme patient as that patient
#: lies beyond the fifteenth. Under an exponential tail that is a little beyond the most extreme.
_TAIL_MARGIN = 2
#: A known range lies within this many units of the mean, where a model may hold its terms.
_MOST_SPREADS = 4
_LONGEST_SHOWN = 40
_ROWS_AT_ONCE = 8192

Range = tuple[float, float]


@attrs.frozen
class Term:
    """One column of the matrix. Divide a coefficient by `scale` for the feature's own unit.

    The levels of a category are collinear: an unpenalised model drops the `reference`.
    """

    feature: str
    kind: Literal["number", "missing", "reference", "level"]
    level: str | None = None
    scale: float = 1.0
    #: What was taken from a number before it was scaled.
    mean: float = 0.0

    @property
    def name(self) -> str:
        if self.kind == "missing":
            return f"{self.feature} missing"
        return self.feature if self.level is None else f"{self.feature}={self.level}"


@attrs.frozen
class Number:
    """A number or a date: imputed by its median, held within its range, and standardised."""

    name: str
    is_date: bool
    median: float
    low: float
    high: float
    mean: float
    #: 0 for a constant, which gives no term.
    scale: float
    #: 0 where too few patients lack the value for that to be a term.
    share_missing: float

    @classmethod
    def fit(cls, name: str, column: Column, patient: Ints, known_range: Range | None) -> Self:
        """None of the rules is one patient's value, so none outlives that patient's erasure."""
        values = _as_floats(column, name)
        missing = np.isnan(values)
        median, low, high = _median_and_range(values[~missing], patient[~missing])
        filled = np.where(missing, median, values.clip(low, high))
        mean, scale = float(filled.mean()), float(filled.std()) if np.ptp(filled) else 0.0
        if known_range:
            low, high = min(low, known_range[0]), max(high, known_range[1])
            scale = max(scale, *(abs(end - mean) / _MOST_SPREADS for end in known_range))
        return cls(
            name,
            column.dtype.kind == "M",
            median,
            low,
            high,
            mean=mean,
            scale=scale,
            share_missing=float(missing.mean()) if _enough(patient[missing]) else 0.0,
        )


@attrs.frozen
class Category:
    """Text as one centred indicator per level. Any other value stands at the average."""

    name: str
    levels: tuple[str, ...]
    shares: tuple[float, ...]

    @classmethod
    def fit(cls, name: str, column: Column, patient: Ints, known_levels: Sequence[str]) -> Self:
        codes, values = _labelled(column)
        holders = np.unique(patient * len(values) + codes) % len(values)
        patients, rows = np.bincount(holders), np.bincount(codes)
        common = [i for i, v in enumerate(values) if patients[i] >= FEWEST_PATIENTS and v]
        common = sorted(common, key=lambda i: (-patients[i], values[i]))[:MOST_LEVELS]
        shares = rows[common] / rows[common].sum()
        share_of = dict(zip((values[i] for i in common), shares.tolist(), strict=True))
        levels = tuple(dict.fromkeys([*share_of, *known_levels]))[:MOST_LEVELS] if common else ()
        return cls(name, levels, tuple(share_of.get(level, 0.0) for level in levels))

    def codes(self, column: Column) -> Ints:
        """Each value's place among the levels, or else that it is missing or unseen."""
        codes, values = _labelled(column)
        places = [self._places.get(value, _UNSEEN) if value else _MISSING for value in values]
        return np.array(places, dtype=np.int64)[codes]

    @cached_property
    def indicators(self) -> Floats:
        """The terms of each code; the two last rows serve the negative codes."""
        count = len(self.levels)
        centred = np.vstack([np.eye(count) - self.shares, np.zeros((2, count))])
        return centred if count > 1 else centred[:, :0]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}


@attrs.frozen
class Encoding:
    """The rules for each feature. A row's terms never depend on the other rows."""

    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]

    @classmethod
    def fit(
        cls,
        rows: Table,
        patient: Ints,
        known_ranges: Mapping[str, Range] | None = None,
        known_levels: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """Learn from the training rows. A column that too few patients have is left out.

        Where a model knows an effect from elsewhere, the `known_ranges` of numbers and the
        `known_levels` of text are encoded too, whether or not the rows reach them.
        """
        numbers, texts = [], []
        for name, column in rows.columns.items():
            if column.dtype == TEXT:
                texts += [Category.fit(name, column, patient, (known_levels or {}).get(name, ()))]
            elif _enough(patient[~is_missing(column)]):
                numbers += [Number.fit(name, column, patient, (known_ranges or {}).get(name))]
        return cls(tuple(numbers), tuple(text for text in texts if text.levels))

    @cached_property
    def features(self) -> tuple[str, ...]:
        return (*(n.name for n in self.numbers), *(c.name for c in self.categories))

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """What each column of `apply` stands for."""
        return (
            *(Term(n.name, "number", None, n.scale, n.mean) for n in self.numbers if n.scale),
            *(Term(n.name, "missing") for n in self.numbers if n.share_missing),
            *(
                Term(category.name, "level" if place else "reference", level)
                for category in self.categories
                for place, level in enumerate(category.levels)
                if len(category.levels) > 1
            ),
        )

    def apply(self, rows: Table, dtype: DTypeLike = NUMBER, *, clipped: bool = True) -> Floats:
        """The matrix of shape (rows, terms), with each number `clipped` to its range."""
        x = np.empty((len(rows), len(self.terms)), dtype)
        median, low, high, mean, scale, share_missing, _ = self._rules
        for start in range(0, len(rows) or 1, _ROWS_AT_ONCE):
            part = (
                rows.take(slice(start, start + _ROWS_AT_ONCE)) if len(x) > _ROWS_AT_ONCE else rows
            )
            values = self._values(part)
            missing = np.isnan(values)
            values = values.clip(low, high) if clipped else values
            centred = np.where(missing, median, values) - mean
            terms = [
                centred[:, scale > 0] / scale[scale > 0],
                (missing - share_missing)[:, share_missing > 0],
                *(c.indicators[c.codes(part[c.name])] for c in self.categories),
            ]
            np.concatenate(terms, axis=1, out=x[start : start + _ROWS_AT_ONCE])
        return x

    def flags(self, rows: Table) -> Texts:
        """What was imputed, unseen or outside the training range in each row."""
        require_columns(rows, self.features)
        return self._flagged._flags(rows)

    @cached_property
    def _flagged(self) -> "Encoding":
        """Without the features whose flags would only repeat those of the latest results."""
        repeats = {*FROM_DRAWS, *FOR_DEFAULT_MODEL}
        return Encoding(tuple(n for n in self.numbers if n.name not in repeats), self.categories)

    def _flags(self, rows: Table) -> Texts:
        values = self._values(rows)
        _, low, high, mean, *_, grace = self._rules
        # A known range may be wider than a number that never varied, such as status 1.
        constant = (mean == low) | (mean == high)
        low, high = np.where(constant, mean, [low, high])
        codes = np.array([c.codes(rows[c.name]) for c in self.categories])
        codes = codes.reshape(len(self.categories), len(rows)).T
        outside = (values < low) | (values > high + grace)
        raised = np.hstack([np.isnan(values), codes == _MISSING, outside])
        unseen: list[tuple[str, ...]] = [()] * len(rows)
        shown = cache(_shown)  # a whole centre may be unseen
        for row, place in np.argwhere(codes == _UNSEEN).tolist():
            name = self.categories[place].name
            unseen[row] += (f"{name} ({shown(rows[name][row])})",)
        pattern, patterns = factorize(zip(map(bytes, raised), unseen, strict=True))
        texts = ["; ".join(self._reasons(np.frombuffer(p, bool), new)) for p, new in patterns]
        return np.array(texts, dtype=TEXT)[pattern]

    def _reasons(self, raised: Bools, unseen: Sequence[str]) -> Iterator[str]:
        imputed, outside = np.split(raised, [len(self.features)])
        for reason, names in [
            ("imputed", list(compress(self.features, imputed))),
            ("unseen category", unseen),
            ("outside the training range", list(compress(self.features, outside))),
        ]:
            if names:
                yield f"{reason}: {', '.join(names)}"

    def _values(self, rows: Table) -> Floats:
        require_columns(rows, self.features)
        values = np.empty((len(self.numbers), len(rows)))
        for place, number in enumerate(self.numbers):
            values[place] = _as_floats(rows[number.name], number.name)
        return values.T

    @cached_property
    def _rules(self) -> Floats:
        rules = [
            (n.median, n.low, n.high, n.mean, n.scale, n.share_missing, n.is_date * GRACE_DAYS)
            for n in self.numbers
        ]
        return np.array(rules, dtype=NUMBER).reshape(-1, 7).T


def require_columns(rows: Table, names: Sequence[str]) -> None:
    """Refuse rows that lack a column which a model reads."""
    if absent := [name for name in names if name not in rows]:
        raise InvalidValue(
            f"the model needs {', '.join(absent)}, which these rows lack; "
            "add each such column, leaving values empty where they are not known"
        )


def _labelled(column: Column) -> tuple[Ints, list[str]]:
    """Codes and their labels. Every spelling of missing is "", and 7, 7.0 and "7" are one."""
    codes, values = factorize(column)
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values)
    merged, labels = factorize("" if is_blank(value) else str(value) for value in whole)
    return merged[codes], labels


def _shown(value: object) -> str:
    """A value short enough for a flag, and without the marks that separate flags."""
    label = _labelled(np.array([value], dtype=TEXT))[1][0]
    return " ".join(label.replace(";", " ").replace(",", " ").split())[:_LONGEST_SHOWN]


def _as_floats(column: Column, name: str) -> Floats:
    if column.dtype.kind == "M":
        return (column - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return as_numbers(column, name)


def _enough(patient: Ints) -> bool:
    return bool(np.count_nonzero(np.bincount(patient)) >= FEWEST_PATIENTS)


def _median_and_range(values: Floats, patient: Ints) -> tuple[float, float, float]:
    """The mean of the five middle patients, and limits that the most extreme four do not move."""
    rows = np.bincount(patient)
    means = np.sort(np.bincount(patient, values)[rows > 0] / rows[rows > 0])
    middle = means[(len(means) - FEWEST_PATIENTS) // 2 :][:FEWEST_PATIENTS]
    median = float(middle[0] + np.mean(middle - middle[0]))

    def limit(signed: Floats) -> float:
        highest = np.full(len(rows), -np.inf)
        np.maximum.at(highest, patient, signed)
        ranked = np.sort(highest[rows > 0])[::-1][: 3 * FEWEST_PATIENTS]
        if len(ranked) < 2 * FEWEST_PATIENTS:  # the two tails would overlap
            return float(signed.mean() + 3 * signed.std())
        fifth = ranked[FEWEST_PATIENTS - 1]
        return float(fifth + _TAIL_MARGIN * (fifth - ranked[-1]))

    low, high = -limit(-values), limit(values)
    if low >= high:
        return high, high, high
    step = 10 ** np.floor(np.log10((high - low) / 10))
    low, high = min(low, np.floor(low / step) * step), max(high, np.ceil(high / step) * step)
    return float(np.clip(median, low, high)), float(low), float(high)
