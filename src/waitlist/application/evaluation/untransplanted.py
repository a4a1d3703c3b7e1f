"""Test rows as they would have fared had no organ come.

Day by day, the weight of each row that is transplanted passes to rows that still wait with the
same status and about the same MELD 3.0. This is Efron's redistribution to the right, within
time-dependent strata. It is inverse probability of censoring weighting in which the weights keep
their sum, so no part of the list goes missing and none needs a cap.
"""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from waitlist.domain.landmarks import Landmarks, landmark_rows
from waitlist.domain.outcomes import Cause
from waitlist.domain.scores import MELD_FAMILY
from waitlist.domain.state import state_on
from waitlist.domain.table import Bools, Floats, Ints
from waitlist.survival.metrics.follow_up import FollowUp

#: A match has the same status, and a score that is at most this many points away.
MATCH_POINTS = 3
#: The risk is not estimated when a larger share of the list was transplanted with no match left.
MOST_UNMATCHED = 0.1

_HIGHEST_SCORE = 60
#: When weight is shared out, another status counts as this many points of distance.
_OTHER_STATUS_POINTS = 8
#: The days of the calendar that one listing takes up in a key that sorts by listing and day.
_SPAN = 1 << 23


@attrs.frozen(eq=False)
class Untransplanted:
    """What followed each row within `day` days, with the transplanted weighing nothing."""

    day: int
    follow_up: FollowUp
    #: The share of all weight that was transplanted with no match left waiting. The estimate
    #: relies on there being one (positivity).
    unmatched: float

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size: the number of equal rows that would say as much."""
        weight = self.follow_up.weight
        return float(weight.sum() ** 2 / (weight @ weight))


def untransplanted(rows: Landmarks, days: Sequence[int]) -> Iterator[Untransplanted]:
    """Reweight `rows`, which count any donor alike, up to each of the rising `days`."""
    listings, listing = np.unique(rows.listing, return_inverse=True)
    spells = landmark_rows(rows.history.take(listings))
    spell_starts = spells.listing * _SPAN + spells.on.astype(np.int64)
    row_starts = listing * _SPAN + rows.on.astype(np.int64)
    stratum_of_spell, distance, has_score = _strata(spells)
    likeness, matches = np.exp(-2 * distance), (distance <= MATCH_POINTS) & has_score

    weight, unmatched = rows.weight.astype(float), 0.0
    for day in range(days[-1] + 1):
        present = np.flatnonzero(rows.days >= day)
        ending = (rows.days[present] == day) * rows.cause[present]
        if (transplanted := ending == Cause.TRANSPLANT).any():
            # The transplant was decided on what was known the day before.
            moment = row_starts[present] + max(day - 1, 0)
            stratum = stratum_of_spell[np.searchsorted(spell_starts, moment, side="right") - 1]
            # Someone who died or was removed today was at risk for half of it, on average.
            at_risk = np.select([transplanted, ending > 0], [0, 0.5], 1)
            leaving = np.bincount(stratum, weight[present] * transplanted, len(distance))
            staying = np.bincount(stratum, weight[present] * at_risk, len(distance))
            unmatched += leaving[matches @ staying == 0].sum()
            if staying.any():
                growth = likeness @ (leaving / (likeness @ staying))
                weight[present] *= (1 + at_risk * growth[stratum]) * ~transplanted
        if day in days:
            ended = (rows.days <= day) & (rows.cause != Cause.TRANSPLANT)
            seen = FollowUp(np.minimum(rows.days, day + 1.0), rows.cause * ended, weight.copy())
            yield Untransplanted(day, seen, float(unmatched / rows.weight.sum()))


def _strata(spells: Landmarks) -> tuple[Ints, Floats, Bools]:
    """Each spell's stratum, the distances between strata, and which of them have a score.

    A stratum is a status and a score. The score is MELD 3.0 without its cap, or else MELD.
    """
    state = state_on(spells.history, spells.listing, spells.on)
    meld3, meld = (MELD_FAMILY[name](state, capped=False) for name in ("meld3", "meld"))
    score = np.minimum(np.where(np.isnan(meld3), meld, meld3), _HIGHEST_SCORE)
    flags = [state["active"] == 0, state["status_1"] == 1, state["exception"] == 1, np.isnan(score)]
    coded = np.packbits(flags, axis=0)[0] * (_HIGHEST_SCORE + 1.0) + np.nan_to_num(score)
    strata, stratum = np.unique(coded, return_inverse=True)
    status, points = np.divmod(strata[:, None], _HIGHEST_SCORE + 1)
    distance = np.abs(points - points.T) + _OTHER_STATUS_POINTS * (status != status.T)
    return stratum, distance, points[:, 0] > 0
