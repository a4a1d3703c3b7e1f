"""Test rows as they would have fared had no organ come.

Those who are transplanted drop out, and those who are not stand for them: a row weighs one over
its chance of having stayed untransplanted so long (Keogh and van Geloven, arXiv 2304.10005). That
chance follows each update, so it holds if the record shows what decides a transplant.
"""

import attrs
import numpy as np

from waitlist.domain.landmarks import Landmarks, landmark_rows
from waitlist.domain.outcomes import Cause
from waitlist.domain.state import state_on
from waitlist.domain.table import Bools, Column, Floats, Ints, days_between, factorize, run_starts
from waitlist.survival.metrics.follow_up import FollowUp

#: No row stands for more than this many. A few such rows would otherwise decide every figure.
HEAVIEST = 50.0

_NUMBERS = ("active", "status_1", "exception", "height_cm", "days_waited")
_CATEGORIES = ("blood_type", "centre")
_MOST_LEVELS = 250
_MOST_LEARNED_FROM = 30_000
#: The days of the calendar that one listing takes up in a key that sorts by listing and day.
_SPAN = 1 << 23


@attrs.frozen(eq=False)
class Untransplanted:
    """The rate of transplant in each spell behind `rows`, which count any donor alike."""

    rows: Landmarks
    _listing: Ints
    _starts: Ints
    _rate: Floats
    #: The hazard that all earlier spells have accumulated.
    _before: Floats

    @classmethod
    def of(cls, rows: Landmarks, seed: int) -> "Untransplanted":
        """Rates are learned from listings drawn at random: those with a test row waited longer."""
        drawn = np.random.default_rng(seed).permutation(len(rows.history))[:_MOST_LEARNED_FROM]
        needed = np.union1d(drawn, rows.listing)
        spells = landmark_rows(rows.history.take(needed))
        last = np.roll(run_starts(spells.listing), -1)
        length = np.where(last, spells.days, days_between(spells.on, np.roll(spells.on, -1)))
        ended = last & (spells.cause == Cause.TRANSPLANT)
        length = np.maximum(length - 0.5 * ended, 0.5)
        teaches = np.isin(needed, drawn)[spells.listing]
        rate = _rates(_deciding(spells), ended, length, spells.patient, teaches, seed)
        starts = spells.listing * _SPAN + spells.on.astype(np.int64)
        listing = np.searchsorted(needed, rows.listing)
        return cls(rows, listing, starts, rate, np.cumsum(rate * length) - rate * length)

    def follow_up(self, day: int) -> FollowUp:
        """What followed each row within `day` days, with the transplanted weighing nothing."""
        rows = self.rows
        start = self._listing * _SPAN + rows.on.astype(np.int64)
        ended = (rows.days <= day) & (rows.cause != Cause.CENSORED)
        at_risk = np.maximum(np.minimum(rows.days, day) - 0.5 * ended, 0)
        hazard = np.subtract(*map(self._accumulated, (start + at_risk, start)))
        transplanted = ended & (rows.cause == Cause.TRANSPLANT)
        weight = np.exp(np.minimum(hazard, np.log(HEAVIEST))) * ~transplanted
        cause = np.where(ended & ~transplanted, rows.cause, Cause.CENSORED)
        return FollowUp(np.minimum(rows.days, day + 1).astype(float), cause, rows.weight * weight)

    def _accumulated(self, moment: Column) -> Floats:
        spell = np.searchsorted(self._starts, moment, side="right") - 1
        return self._before[spell] + self._rate[spell] * (moment - self._starts[spell])


def _deciding(spells: Landmarks) -> Floats:
    """What decides an offer: the score on record first, and categories last."""
    state = state_on(spells.history, spells.listing, spells.on)
    by_labs = np.where(np.isnan(state["meld3"]), state["meld"], state["meld3"])
    numbers = [
        np.fmax(by_labs, np.where(state["exception"] == 1, state["allocation_score"], np.nan)),
        *state.select(_NUMBERS).columns.values(),
        spells.on.astype(np.int64),
    ]
    codes = [np.minimum(factorize(state[name])[0], _MOST_LEVELS) for name in _CATEGORIES]
    return np.nan_to_num(np.column_stack([*numbers, *codes]), nan=-1)


def _rates(
    x: Floats, ended: Bools, length: Floats, patient: Ints, teaches: Bools, seed: int
) -> Floats:
    """Each half of the patients gets its rates from boosted trees fitted to the other half."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    half = np.random.default_rng(seed).permutation(patient.max() + 1)[patient] % 2 == 0
    rate, columns = np.zeros(len(x)), x.shape[1]
    for own in (half, ~half):
        other = ~own & teaches
        if own.any() and ended[other].any():
            trees = HistGradientBoostingRegressor(
                loss="poisson",
                max_depth=3,
                max_iter=80,
                l2_regularization=10,
                early_stopping=False,
                monotonic_cst=[1] + [0] * (columns - 1),
                categorical_features=list(range(columns - len(_CATEGORIES), columns)),
                random_state=seed,
            )
            trees.fit(x[other], (ended / length)[other], sample_weight=length[other])
            rate[own] = trees.predict(x[own])
    return rate
