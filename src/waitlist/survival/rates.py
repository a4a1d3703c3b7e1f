"""Events over time at risk, and against those expected: shrunken ratios and CUSUM charts."""

import numpy as np
from scipy.special import gammaincinv, gammaln

from waitlist.domain.table import Bools, Floats, Ints, Table
from waitlist.survival.metrics.intervals import Z_95

#: The shape and the rate of the gamma prior on a ratio, which has mean 1 and deviation 0.71.
_PRIOR = 2
#: The one-sided CUSUM looks for a doubled hazard, so an event raises it by log 2.
_JUMP = float(np.log(2))
FALSE_SIGNALS = 0.05
#: The chain that sets the CUSUM's limit has this many states for each jump.
_CELLS = 10


def by_day(start: Ints, stop: Ints, daily: Floats | float, days: int) -> Floats:
    """The total on each day from 0 to `days - 1`, where row i adds `daily[i]` to each of its days.

    Those are the days after `start[i]`, up to and including `stop[i]`.
    """
    first = np.clip(start + 1, 0, days)
    after = np.clip(stop + 1, first, days)
    weights = np.where(after > first, daily, 0.0)
    steps = np.bincount(first, weights, days + 1) - np.bincount(after, weights, days + 1)
    at_risk = np.bincount(first, minlength=days + 1) - np.bincount(after, minlength=days + 1)
    return np.where(at_risk.cumsum() > 0, steps.cumsum(), 0.0)[:days]


def shrunken_ratio(observed: float, expected: float) -> tuple[float, float, float]:
    """The posterior mean of observed over expected, and its 95% credible interval."""
    shape, rate = observed + _PRIOR, expected + _PRIOR
    low, high = gammaincinv(shape, [0.025, 0.975]) / rate
    return shape / rate, float(low), float(high)


def cusum(observed: Floats, expected: Floats) -> Floats:
    """The one-sided chart: each day it rises by log 2 an event and falls by those expected."""
    total = np.cumsum(_JUMP * observed - expected)
    return total - np.minimum(np.minimum.accumulate(total), 0)


def cusum_limit(expected: float) -> float:
    """The lowest limit that at most `FALSE_SIGNALS` of charts reach, if events are as expected.

    On a clock of expected events they come as a Poisson process, so only the total matters. The
    chart is then a Markov chain on a fine grid (Brook and Evans), and nothing need be simulated.
    """
    cell = _JUMP / _CELLS
    steps = max(int(np.ceil(expected / cell)), 1)

    def chance_of_a_signal(states: int) -> float:
        state = np.arange(states)
        events, rest = np.divmod(state - np.maximum(state - 1, 0)[:, None], _CELLS)
        poisson = np.exp(events * np.log(cell) - cell - gammaln(np.maximum(events, 0) + 1))
        moves = np.where((events >= 0) & (rest == 0), poisson, 0)
        return float(1 - np.linalg.matrix_power(moves, steps)[0].sum())

    # Each fresh start signals with a chance of at most exp(-limit), which bounds the search.
    low, high = _CELLS, int(np.log((expected + 2) / FALSE_SIGNALS) / cell) + _CELLS
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if chance_of_a_signal(middle) > FALSE_SIGNALS else (low, middle)
    return high * cell


def kaplan_meier(days: Ints, event: Bools, at: Ints) -> Table:
    """The `survival` at the close of each day of `at`, with those `at_risk` and `events` by then.

    `low` and `high` are Greenwood's 95% limits on the log-log scale. Before the first event, the
    lower one is the exact binomial limit for those still at risk. Past the longest follow-up there
    is no estimate, unless everyone has had the event.
    """
    length = max(days.max(initial=0), at.max(initial=0)) + 1
    events = np.bincount(days, event, length)
    at_risk = np.bincount(days, minlength=length)[::-1].cumsum()[::-1]
    survival = np.cumprod(1 - events / np.maximum(at_risk, 1))
    variance = np.cumsum(events / np.maximum(at_risk * (at_risk - events), 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        power = np.exp(Z_95 * np.sqrt(variance) / -np.log(survival))
        low = np.where(survival == 1, 0.025 ** (1 / at_risk), survival**power)
    estimates = {"survival": survival, "low": low, "high": survival ** (1 / power)}
    found = Table(estimates).blanked(estimates, (at_risk == 0) & (survival > 0))
    found = found.blanked(["low", "high"], survival == 0)
    return found.assign(at_risk=at_risk, events=events.cumsum().astype(np.int64)).take(at)
