"""Forecasts against what then happened, and the verdict on whether a model still holds."""

import enum

import attrs
import numpy as np

from waitlist.domain.errors import BeyondFollowUp, TooFewEvents
from waitlist.domain.outcomes import Cause, from_any_donor
from waitlist.domain.table import Bools, Dates, Floats, Ints, Table
from waitlist.survival.metrics import ranking
from waitlist.survival.metrics.follow_up import FollowUp, Horizon
from waitlist.survival.metrics.intervals import paired, poisson_ratio
from waitlist.survival.verdict import Verdict, verdict

#: A model is off when events run beyond this multiple of those expected, or below its inverse,
#: and the whole interval at `CONFIDENCE` lies beyond `OWN_ERROR`. Both are needed: on a long list
#: a harmless error is significant, and on a short one a large error can be chance.
TOLERANCE = 1.25
CONFIDENCE = 0.995
#: A model trained on one centre's events can be out by this factor though nothing has changed.
OWN_ERROR = 1.1
#: With fewer events than this, a quiet result says nothing and neither does an AUC.
FEWEST_EVENTS = 10


class Advice(enum.StrEnum):
    """What to do about a model."""

    HOLDS = "holds"
    RECALIBRATE = "recalibrate"
    TOO_EARLY = "too early"


@attrs.frozen
class Tally:
    """Events seen and expected. `low` and `high` bound their ratio at `CONFIDENCE`."""

    observed: float = np.nan
    expected: float = np.nan
    ratio: float = np.nan
    low: float = np.nan
    high: float = np.nan

    @property
    def off(self) -> bool:
        too_many = self.ratio > TOLERANCE and self.low > OWN_ERROR
        return too_many or (self.ratio < 1 / TOLERANCE and self.high < 1 / OWN_ERROR)


@attrs.frozen
class Ranking:
    """The AUC for death of the forecast and of MELD 3.0, with a 95% interval for the gain."""

    forecast: float = np.nan
    meld3: float = np.nan
    gain_low: float = np.nan
    gain_high: float = np.nan

    @property
    def verdict(self) -> Verdict:
        return verdict(self.forecast - self.meld3, self.gain_low, self.gain_high)


@attrs.frozen
class Comparison:
    """How one group of forecasts turned out."""

    forecasts: int = 0
    people: int = 0
    death: Tally = Tally()
    transplant: Tally = Tally()
    auc: Ranking = Ranking()

    @property
    def tallies(self) -> dict[str, Tally]:
        return {"death": self.death, "transplant": self.transplant}

    @property
    def verdict(self) -> Advice:
        tallies = self.tallies.values()
        if any(tally.off for tally in tallies):
            return Advice.RECALIBRATE
        enough = any(tally.expected >= FEWEST_EVENTS for tally in tallies)
        return Advice.HOLDS if enough else Advice.TOO_EARLY


def spaced(patient: Ints, on: Dates, day: int) -> Ints:
    """The rows of each patient's first forecast, and then of the first after each has run out.

    No event then falls within two forecasts, and the choice never depends on what came later.
    """
    days = on.astype(np.int64)
    order = np.argsort(days, kind="stable")
    free_from = np.full(patient.max(initial=0) + 1, np.iinfo(np.int64).min)
    chosen = []
    for rows in np.split(order, np.flatnonzero(np.diff(days[order])) + 1):
        rows = rows[days[rows] >= free_from[patient[rows]]]
        rows = rows[np.unique(patient[rows], return_index=True)[1]]
        free_from[patient[rows]] = days[rows] + day
        chosen.append(rows)
    return np.concatenate(chosen)


def compare(followed: Table, day: int) -> Comparison:
    """Compare `spaced` forecasts of `death` and `transplant` by `day` with what happened.

    `followed` also has `patient`, `meld3`, and the `days` to each row's `cause`.
    """
    if not len(followed):
        return Comparison()
    cause = np.where(followed["days"] > day, Cause.CENSORED, from_any_donor(followed["cause"]))
    follow_up = FollowUp.of(np.minimum(followed["days"], day), cause)
    return Comparison(
        len(followed),
        len(np.unique(followed["patient"])),
        _tally(Horizon(follow_up, Cause.DEATH, day), followed["death"]),
        _tally(Horizon(follow_up, Cause.TRANSPLANT, day), followed["transplant"]),
        _ranking(follow_up, followed, ~np.isnan(followed["meld3"]), day),
    )


def _tally(horizon: Horizon, chances: Floats) -> Tally:
    """Count the events, with censoring weights to make up for those lost to follow-up.

    The interval is Poisson's exact one, rescaled to the variance that the forecasts imply.
    """
    expected = float(chances.sum())
    try:
        weight = horizon.weights.weight
    except BeyondFollowUp:
        return Tally(expected=expected)
    observed = float(weight[horizon.cases].sum())
    variance = float((chances * (1 - chances)).sum() * (weight**2).mean())
    if not variance > 0:
        return Tally(observed, expected)
    dispersion = variance / expected
    limits = poisson_ratio(observed / dispersion, expected / dispersion, CONFIDENCE)
    return Tally(observed, expected, observed / expected, limits.low, limits.high)


def _ranking(follow_up: FollowUp, followed: Table, scored: Bools, day: int) -> Ranking:
    """Both are judged on the rows that have a MELD 3.0, with the variance summed by patient."""
    horizon, rows = Horizon(follow_up.take(scored), Cause.DEATH, day), followed.take(scored)
    if horizon.cases.sum() < FEWEST_EVENTS:
        return Ranking()
    try:
        ours, meld3 = (ranking.auc(horizon, rows[name]) for name in ("death", "meld3"))
    except (TooFewEvents, BeyondFollowUp):
        return Ranking()
    gain = paired(ours - meld3, rows["patient"])
    return Ranking(*map(float, (ours.value, meld3.value, gain.low, gain.high)))
