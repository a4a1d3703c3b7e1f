"""Why a forecast is what it is, and why it moved, found by asking the model about other values.

A dated value is changed in the candidate's history, and the features are made afresh. So the model
is only asked about records that could exist, however it reads them. What it answers are
associations that it has learned. None is the effect of a treatment.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import attrs
import numpy as np

from waitlist.domain.fields import EXCEPTION_UNTIL, LAB_NOTES, LABS, bound_of, recorded
from waitlist.domain.history import History
from waitlist.domain.review.inputs import COURSE, Input
from waitlist.domain.table import TEXT, Column, Floats, Ints, Table, is_missing

#: The names of what is not one input: the latest labs, those before them, and time alone.
LATEST_LABS, EARLIER_LABS, TIME = "latest_labs", "earlier_labs", "time"

_OF_MELD = (*LABS, "dialysis")
_CLOCKS = ("days_waited", "age", "era", "lab_age")
_ROWS_AT_ONCE = 1024
_Part = TypeVar("_Part", History, Table)


@attrs.frozen
class Explainer:
    """A model on one day. Its tables have a `row`, an `input`, and an effect on each outcome."""

    inputs: Sequence[Input]
    outcomes: Sequence[str]
    features: Callable[[History], Table]
    #: Each row's chance of each of `outcomes`.
    chances: Callable[[Table], Floats]

    def drivers(self, history: History, now: Table, usual: Table) -> Table:
        """How far each `value` moves the chances from what the `typical` one in `usual` gives.

        One input is exchanged at a time, so the effects need not add up. An input at its typical
        value has no row. A lab is exchanged for a typical level with the same course. The earlier
        labs are compared with labs that had always stood where they stand now, and the latest
        with the record without them, whose MELD 3.0 is `before`.
        """
        usual = usual.take(np.zeros(len(now), dtype=np.int64))
        asked: list[tuple[Input, Ints]] = []
        supposed: list[History | Table] = [_steady(history, now), _without_latest_labs(history)]
        for one in (one for one in self.inputs if one.name not in (*COURSE, "era")):
            rows = np.flatnonzero(one.differs(now, usual) & ~is_missing(usual[one.name]))
            own, typical = now.take(rows), usual.take(rows)
            asked.append((one, rows))
            if one.name in history.updates:
                supposed.append(_moved(history.take(rows), one.name, own, typical))
            else:
                supposed.append(one.shown.exchanged(own, typical))
        features = self.features_of_each(supposed)
        actual, steady, earlier, *exchanged = self.chances_of_each([now, *features])

        parts = []
        for (one, rows), chances in zip(asked, exchanged, strict=True):
            values = _shown(now, one.name, "value") | {"typical": usual[one.name]}
            values = {name: column[rows] for name, column in values.items()}
            parts.append(self.effects(rows, one.name, actual[rows] - chances, **values))
        every, before = np.arange(len(now)), features[1]
        scores = {"value": now["meld3"], "before": before["meld3"]}
        latest = self.effects(every, LATEST_LABS, actual - earlier, **scores)
        latest = latest.take(~np.isnan(before["lab_age"]))
        return Table.concat([*parts, self.effects(every, EARLIER_LABS, actual - steady), latest])

    def moves(self, old: History, before: Table, new: History, now: Table) -> Table:
        """Share out each change of forecast among the inputs that differ, `before` and `now`.

        They are updated one after another, in both orders, and the two results averaged. What is
        left is `TIME`: older labs, and results that were only repeated. So the shares add up.
        """
        own = [one for one in self.inputs if one.name not in (*COURSE, *_CLOCKS)]
        differs = {one: one.differs(before, now) for one in own}
        steps = [one for one in own if differs[one].any()]
        changed = np.flatnonzero(np.any([np.zeros(len(now), bool), *differs.values()], axis=0))
        shares = self._shares(steps, old.take(changed), new.take(changed), now.take(changed))
        left, parts = np.subtract(*self.chances_of_each([now, before])), []
        for one, share in zip(steps, shares, strict=True):
            rows, share = np.flatnonzero(differs[one]), share[differs[one][changed]]
            left[rows] -= share
            values = _shown(before, one.name, "before") | _shown(now, one.name, "now")
            values = {name: column[rows] for name, column in values.items()}
            parts.append(self.effects(rows, one.name, share, **values))
        waited = {"before": before["days_waited"], "now": now["days_waited"]}
        return Table.concat([*parts, self.effects(np.arange(len(now)), TIME, left, **waited)])

    def effects(self, rows: Ints, name: str, effect: Floats, **values: Column) -> Table:
        """One input's rows. Its `values` are kept as objects, since inputs are of many kinds."""
        named = {"row": rows, "input": np.full(len(rows), name, dtype=TEXT)}
        shown = {n: np.where(is_missing(v), np.array(None), v) for n, v in values.items()}
        return Table(named | shown | dict(zip(self.outcomes, effect.T, strict=True)))

    def features_of_each(self, cases: Sequence[History | Table]) -> list[Table]:
        """The features of each history. A table is features already."""
        found: list[Table] = []
        for group, rows in _in_groups([one for one in cases if isinstance(one, History)]):
            features = self.features(History.concat(group))
            found += map(features.take, rows)
        made = iter(found)
        return [next(made) if isinstance(one, History) else one for one in cases]

    def chances_of_each(self, features: Sequence[Table]) -> list[Floats]:
        found = []
        for group, rows in _in_groups(features):
            chances = self.chances(Table.concat(group))
            found += [chances[own] for own in rows]
        return found

    def _shares(self, steps: Sequence[Input], old: History, new: History, now: Table) -> Floats:
        """The change that each step makes, as one input after another is taken from `new`."""
        if not steps:
            return np.empty(0)
        count = len(steps)
        taken = [steps[:n] for n in range(count + 1)] + [steps[n:] for n in range(1, count)]
        dated = ([one.name for one in some if one.name in new.updates] for some in taken)
        features = self.features_of_each([_spliced(old, new, names) for names in dated])
        columns = (Input(tuple(n for one in some for n in one.shown.columns)) for some in taken)
        cases = [own.exchanged(case, now) for own, case in zip(columns, features, strict=True)]
        reached = self.chances_of_each(cases)
        forward, backward = reached[: count + 1], [*reached[count:], reached[0]]
        return (np.diff(forward, axis=0) - np.diff(backward, axis=0)) / 2


def _in_groups(parts: Sequence[_Part]) -> Iterator[tuple[list[_Part], list[slice]]]:
    """Small parts together, as a call costs more than a few rows do; and where each then lies."""
    group: list[_Part] = []
    rows: list[slice] = []
    for part in parts:
        if rows and rows[-1].stop + len(part) > _ROWS_AT_ONCE:
            yield group, rows
            group, rows = [], []
        start = rows[-1].stop if rows else 0
        group.append(part)
        rows.append(slice(start, start + len(part)))
    if group:
        yield group, rows


def with_update(history: History, on: np.datetime64, values: Table) -> History:
    """Give each listing its row of `values` on the last day of `history`.

    As with a real update, a value takes the place of one from the same day.
    """
    updates = history.updates
    for name, column in values.columns.items():
        replaced = (updates["date"] == on) & ~is_missing(column)[updates["listing"]]
        updates = updates.blanked([name, *LAB_NOTES.get(name, ())], replaced)
    added = values.assign(listing=np.arange(len(history)), date=np.full(len(history), on))
    return _with_updates(history, updates, added)


def _shown(features: Table, name: str, column: str) -> dict[str, Column]:
    """An input's values with their bounds, which are -1 for "<" and 1 for ">"."""
    return {column: features[name], f"{column}_bound": bound_of(features, name)}


def _moved(history: History, name: str, own: Table, typical: Table) -> History:
    """Every recorded value of `name` at the typical one, or for a lab scaled so as to end there."""
    values, listing = history.updates[name], history.updates["listing"]
    if name in LABS:
        moved = values * (typical[name] / own[name])[listing]
    else:
        moved = np.where(is_missing(values), values, typical[name][listing])
    listings = history.listings
    if name in listings:
        listings = listings.assign(**{name: typical[name]})
    return attrs.evolve(history, listings=listings, updates=history.updates.assign(**{name: moved}))


def _steady(history: History, now: Table) -> History:
    updates = history.updates
    steady = {
        name: np.where(np.isnan(updates[name]), np.nan, now[name][updates["listing"]])
        for name in _OF_MELD
        if name in updates
    }
    return attrs.evolve(history, updates=updates.assign(**steady))


def _without_latest_labs(history: History) -> History:
    """The history as it was before the day of each listing's latest labs."""
    updates, last = history.updates, np.full(len(history), np.datetime64(0, "D"))
    drawn = ~np.isnan([recorded(updates, lab) for lab in LABS]).all(axis=0)
    np.maximum.at(last, updates["listing"][drawn], updates["date"][drawn])
    latest = updates["date"] >= last[updates["listing"]]
    return attrs.evolve(history, updates=updates.blanked(_OF_MELD, latest))


def _spliced(old: History, new: History, names: Sequence[str]) -> History:
    """`old`, with all the values of `names` taken from `new`."""
    names = [*names, *(("allocation_score", EXCEPTION_UNTIL) if "exception" in names else ())]
    given = new.updates.filled(new.updates.select(names).names)
    taken = new.updates.select(["listing", "date", *names]).take(np.flatnonzero(given))
    return _with_updates(old, old.updates.drop(*names), taken)


def _with_updates(history: History, *parts: Table) -> History:
    updates = Table.concat(parts)
    return attrs.evolve(
        history, updates=updates.take(np.lexsort((updates["date"], updates["listing"])))
    )
