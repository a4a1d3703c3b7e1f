"""Why a forecast is what it is, and why it moved, found by asking the model about other values.

These are associations that the model has learned. None is the effect of a treatment.
"""

from collections.abc import Callable, Sequence

import numpy as np

from waitlist.domain.review.inputs import Input, label, typical
from waitlist.domain.table import TEXT, Floats, Ints, Table, Texts

#: Each row's chances of death and of transplant, in the shape (rows, 2).
Chances = Callable[[Table], Floats]

#: Inputs that change with the calendar alone.
_CLOCKS = ("days_waited", "age", "era")


def drivers(chances: Chances, inputs: Sequence[Input], features: Table, peers: Table) -> Table:
    """How far each input moves each row's chances from what a value typical of `peers` gives.

    One input is exchanged at a time, so the effects need not add up. Columns: `row`, `input`,
    `value`, `typical`, `death`, `transplant`. An input at its typical value has no row.
    """
    actual, parts = chances(features), []
    for one in inputs:
        usual = typical(peers, one.columns).take(np.zeros(len(features), dtype=np.int64))
        rows = np.flatnonzero(one.differs(features, usual))
        own, usual = features.take(rows), usual.take(rows)
        effect = actual[rows] - chances(one.exchanged(own, usual))
        parts.append(
            effects(rows, label(one.name), effect, value=one.shown(own), typical=one.shown(usual))
        )
    return Table.concat(parts)


def moves(chances: Chances, inputs: Sequence[Input], before: Table, now: Table) -> Table:
    """Share out each row's change of forecast among the inputs that changed.

    The inputs are updated one after another, in both orders, and the two results averaged, so the
    shares add up to the whole change. Columns: `row`, `input`, `before`, `now`, `death`,
    `transplant`.
    """
    time = Input(_CLOCKS)
    steps = [*(one for one in inputs if one.name not in _CLOCKS), time]
    forward = _stepwise(chances, steps, before, now)
    backward = _stepwise(chances, steps[::-1], before, now)[::-1]
    parts = []
    for one, share in zip(steps, (forward + backward) / 2, strict=True):
        rows = np.flatnonzero(one.differs(before, now))
        name = "Time waited" if one is time else label(one.name)
        was, has = one.shown(before.take(rows)), one.shown(now.take(rows))
        parts.append(effects(rows, name, share[rows], before=was, now=has))
    return Table.concat(parts)


def effects(rows: Ints, name: str, effect: Floats, **words: Texts) -> Table:
    """One input's effect on the chances of some rows."""
    named = {"row": rows, "input": np.full(len(rows), name, dtype=TEXT)}
    return Table(named | words | {"death": effect[:, 0], "transplant": effect[:, 1]})


def _stepwise(chances: Chances, steps: Sequence[Input], start: Table, end: Table) -> Floats:
    """The change that each step makes, in the shape (steps, rows, 2)."""
    changes = np.zeros((len(steps), len(start), 2))
    features, reached = start, chances(start)
    for change, one in zip(changes, steps, strict=True):
        rows = one.differs(features, end)
        if rows.any():
            features = one.exchanged(features, end)
            change[rows] = chances(features.take(rows)) - reached[rows]
            reached = reached + change
    return changes
