"""For each listing that was cut short, similar candidates who kept waiting.

The sickest are transplanted first, so those who kept waiting are the healthier. Three things allow
for that. A stand-in is matched on the state at the moment of transplant, not at listing. Stand-ins
are weighted until they are on average as sick as the recipient. And they are chosen with no regard
to what came next: one who is transplanted in turn hands over to stand-ins of their own.
"""

from typing import Self

import attrs
import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import LABS
from waitlist.domain.table import Bools, Floats, Ints, rank_in_run, run_starts
from waitlist.research.allocation.spells import Spells

_NEIGHBOURS = 80
#: The search may settle for a stand-in this much further off, which makes it several times faster.
_NEAR_ENOUGH = 0.7
#: Days into a spell at which its candidate, if still waiting, can stand in for another.
_MOMENTS = np.array([0, 1, 2, 3, 4, 5, 7, 10, 14, 21, 30, 45, 65, 90, 130, 180, 270, 365, 550, 730])
#: Common states are thinned to this many moments for each point of severity.
_MOST_PER_POINT = 20_000
#: The steepest weighting, per point of severity, which keeps it from resting on one stand-in.
_MOST_TILT = 1.5
#: A stand-in this many points healthier than the recipient is a poor match.
POOR_MATCH_POINTS = 2

#: The difference in each respect that counts as much as one point of severity.
_AS_ONE_POINT = {
    "severity": 1.0,
    "rise": 3.0,
    "log_lab_age": 0.35,
    "log_waited": 1.2,
    "age": 15.0,
    "female": 0.2,
    "exception": 0.1,
    "status_1": 0.1,
    "active": 0.05,
}


@attrs.frozen(eq=False)
class StandIns:
    """Arrays have a row per listing of the spells, which is filled for those cut short."""

    #: Each stand-in's spell, the day on which they were matched, and the running sum of weights.
    spell: Ints
    day: Ints
    reach: Floats
    #: Points of severity by which the weighted stand-ins are healthier than the listing.
    shortfall: Floats

    @classmethod
    def find(cls, spells: Spells, since: int, rng: Generator) -> Self:
        """Match among the days waited from `since`, which `spells` must hold for everybody."""
        spell, day = _moments(spells, since, rng)
        if not len(spell):
            raise InvalidValue("No candidate has waited a day yet, so there is nothing to replay.")
        cut = np.flatnonzero(spells.cut_short)
        pool = _describe(spells, spell, day, rng)
        wanted = _describe(spells, spells.last[cut], spells.end[cut], rng)
        count = min(_NEIGHBOURS, len(spell))
        tree = KDTree(pool, leafsize=32, balanced_tree=False)
        near = np.zeros((len(spells.end), count), dtype=np.int64)
        near[cut] = tree.query(wanted, k=range(1, count + 1), eps=_NEAR_ENOUGH)[1]
        gap = np.zeros(near.shape)
        gap[cut] = pool[near[cut], 0] - wanted[:, :1]
        # A listing's own past is known to hold no death, so it stands in only if nothing else can.
        own = spells.listing[spell[near]] == np.arange(len(near))[:, None]
        weight = _balancing_weights(gap, allowed=~own | own.all(axis=1, keepdims=True))
        return cls(spell[near], day[near], weight.cumsum(axis=1), -(weight * gap).sum(axis=1))

    def choose(self, listings: Ints, rng: Generator) -> tuple[Ints, Ints]:
        """A stand-in for each listing: the spell, and the day from which it takes over."""
        choice = (self.reach[listings, :-1] < rng.random((len(listings), 1))).sum(axis=1)
        return self.spell[listings, choice], self.day[listings, choice]


def _moments(spells: Spells, since: int, rng: Generator) -> tuple[Ints, Ints]:
    """Spells and days at whose close a candidate was waiting, and was followed further."""
    spell = np.repeat(np.arange(len(spells)), np.searchsorted(_MOMENTS, spells.length))
    day = spells.day[spell] + _MOMENTS[rank_in_run(run_starts(spell))]
    at_risk = day >= np.maximum(since, spells.history.entry.astype(np.int64)[spells.listing[spell]])
    spell, day = spell[at_risk], day[at_risk]
    band = spells.state["severity"].astype(np.int64)[spell]
    kept = rng.random(len(spell)) * np.bincount(band)[band] < _MOST_PER_POINT
    return spell[kept], day[kept]


def _describe(spells: Spells, spell: Ints, day: Ints, rng: Generator) -> Floats:
    """Coordinates in which near means similar, with severity first. A little noise breaks ties."""
    state, elapsed = spells.state, day - spells.day[spell]
    newest_lab = np.fmin.reduce([state["days_waited"], *(state[f"{lab}_age"] for lab in LABS)])
    derived = {
        "rise": (state["severity"] - state["severity_smoothed"])[spell],
        "log_lab_age": np.log(2 + newest_lab[spell] + elapsed),
        "log_waited": np.log(7 + state["days_waited"][spell] + elapsed),
        "age": np.nan_to_num(state["age"][spell], nan=55),
    }
    columns = [
        (derived[name] if name in derived else np.nan_to_num(state[name][spell])) / unit
        for name, unit in _AS_ONE_POINT.items()
    ]
    return np.column_stack(columns) + rng.normal(0, 0.01, (len(spell), len(columns)))


def _balancing_weights(gap: Floats, allowed: Bools) -> Floats:
    """Weights in proportion to exp(tilt × gap), with the tilt that brings each mean gap to 0."""
    tilt, step = np.zeros((len(gap), 1)), _MOST_TILT / 2
    for _ in range(10):  # bisection
        tilt -= step * np.sign((allowed * np.exp(tilt * gap) * gap).sum(axis=1, keepdims=True))
        step /= 2
    weight = allowed * np.exp(tilt * gap)
    return weight / weight.sum(axis=1, keepdims=True)
