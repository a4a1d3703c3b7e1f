"""Discrimination: how often the row that had the event was given the higher risk.

Pairs of rows are summed in O(n log n) time and O(n) memory, with no pair matrix.
"""

import attrs
import numpy as np

from waitlist.domain.errors import TooFewEvents
from waitlist.domain.table import Bools, Floats, Ints
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import FollowUp, Horizon


@attrs.frozen(eq=False)
class Pairs:
    """The weight of the pairs that a risk ranks rightly, and of all that can be compared."""

    concordant: Estimate
    comparable: Estimate

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.concordant + other.concordant, self.comparable + other.comparable)

    def share(self) -> Estimate:
        if self.comparable.value <= 0:
            raise TooFewEvents("nobody can be compared with those who had the event")
        share = self.concordant / self.comparable
        return attrs.evolve(share, value=min(max(share.value, 0.0), 1.0))


def auc(horizon: Horizon, risk: Floats) -> Estimate:
    """Cases against everyone else whose state is known, those with a competing event included."""
    horizon.check_has_cases()
    weights, cases = horizon.weights, horizon.cases
    sides = _Sides(risk, cases, weights.weight, ~cases & (weights.weight > 0), weights.weight)
    concordant, comparable = (
        Estimate(terms[0].sum(), weights.influence(terms[0] + terms[1])) for terms in sides.all()
    )
    return Pairs(concordant, comparable).share()


def harrell_c(horizon: Horizon, risk: Floats) -> Estimate:
    """Every comparable pair counts alike."""
    horizon.check_has_cases()
    return count_pairs(horizon.follow_up, horizon.cases, risk, weighted=False).share()


def uno_c(horizon: Horizon, risk: Floats) -> Estimate:
    """Each pair is weighted by the inverse chance that censoring left it comparable."""
    horizon.follow_up.check_reaches(horizon.day)
    horizon.check_has_cases()
    return count_pairs(horizon.follow_up, horizon.cases, risk, weighted=True).share()


def time_dependent_c(horizon: Horizon, curves: Floats, grid: Floats) -> Estimate:
    """Antolini's C: a pair is ranked by its two curves on the first grid day from the event on."""
    horizon.check_has_cases()
    follow_up, cases = horizon.follow_up, horizon.cases
    column = np.searchsorted(grid, follow_up.days)
    counts = (
        count_pairs(follow_up, cases & (column == at), curves[:, at], weighted=False)
        for at in np.unique(column[cases])
    )
    return sum(counts, next(counts)).share()


def count_pairs(follow_up: FollowUp, cases: Bools, risk: Floats, *, weighted: bool) -> Pairs:
    """Compare `cases`, all of one cause, with whoever outlasted them or had another cause first."""
    cause, own = follow_up.cause, follow_up.weight
    same = cause == cause[cases][0]
    # On one day a case comes before anyone who ended otherwise, and ties with the other cases.
    turn = 2.0 * follow_up.event_weights.step + ~same
    first, last = turn[cases].min(), turn[cases].max()
    inverse = follow_up.event_weights.inverse if weighted else 1.0
    once, twice = own * inverse, own * inverse**2

    outlasting = _Sides(risk, cases, twice, turn > last, own).all()
    between = _Sides(risk, cases, twice, (turn > first) & (turn <= last), own).earlier(-turn)
    competing = (cause > 0) & ~same & (turn < last)
    preempted = _Sides(risk, cases, once, competing, once).earlier(turn)

    def estimate(later: Floats, sooner: Floats) -> Estimate:
        influence = later.sum(axis=0) + sooner.sum(axis=0)
        if weighted:
            terms = 2 * later[0] + sooner.sum(axis=0)
            influence += follow_up.through_censoring(terms, follow_up.event_weights.step)
        return Estimate(float(later[0].sum() + sooner[0].sum()), influence)

    return Pairs(*map(estimate, outlasting + between, preempted))


@attrs.frozen(eq=False)
class _Sides:
    """Cases and their rivals. A pair weighs the product of its two rows' weights.

    Each method gives the weight of the pairs that every row is in, in the shape
    (concordant or comparable, as the case or as the rival, rows).
    """

    risk: Floats
    cases: Bools
    case_weight: Floats
    rivals: Bools
    rival_weight: Floats

    def all(self) -> Floats:
        """Pair every case with every rival."""
        case_risk, rival_risk = self.risk[self.cases], self.risk[self.rivals]
        cases, rivals = self.case_weight[self.cases], self.rival_weight[self.rivals]
        return self._spread(
            (weight_below(rival_risk, rivals, case_risk), np.full(len(cases), rivals.sum())),
            (weight_below(-case_risk, cases, -rival_risk), np.full(len(rivals), cases.sum())),
        )

    def earlier(self, time: Floats) -> Floats:
        """Pair every case with the rivals whose `time` is less than its own."""
        if not self.rivals.any():
            return np.zeros((2, 2, len(time)))
        case_risk, rival_risk = self.risk[self.cases], self.risk[self.rivals]
        case_time, rival_time = time[self.cases], time[self.rivals]
        cases, rivals = self.case_weight[self.cases], self.rival_weight[self.rivals]
        return self._spread(
            earlier_weight_below(rival_time, rival_risk, rivals, case_time, case_risk),
            earlier_weight_below(-case_time, -case_risk, cases, -rival_time, -rival_risk),
        )

    def _spread(self, of_cases: tuple[Floats, Floats], of_rivals: tuple[Floats, Floats]) -> Floats:
        weights = np.zeros((2, 2, len(self.risk)))
        cases, rivals = np.flatnonzero(self.cases), np.flatnonzero(self.rivals)
        for kind in range(2):
            weights[kind, 0, cases] = of_cases[kind] * self.case_weight[cases]
            weights[kind, 1, rivals] = of_rivals[kind] * self.rival_weight[rivals]
        return weights


def weight_below(risk: Floats, weight: Floats, bounds: Floats) -> Floats:
    """For each bound, the weight of the rows with a lower risk. A tie counts half."""
    order = np.argsort(risk)
    ranked, running = risk[order], _running(weight[order])
    lower, not_higher = (np.searchsorted(ranked, bounds, side) for side in ("left", "right"))
    return (running[lower] + running[not_higher]) / 2


def earlier_weight_below(
    time: Floats, risk: Floats, weight: Floats, times: Floats, bounds: Floats
) -> tuple[Floats, Floats]:
    """As `weight_below`, among rows strictly earlier than each of `times`; and all their weight.

    This is a wavelet matrix. The rows earlier than a query form one range. Each pass moves the
    rows with a 0 in one bit of their rank to the front, which keeps the rows that still agree
    with the query's rank in one range, and adds up those that have just fallen below it.
    """
    order = np.argsort(time)
    rank, wanted = _joint_ranks(risk[order], bounds)
    weight = weight[order]
    start, stop = np.zeros(len(times), np.int64), np.searchsorted(time[order], times)
    earlier, below = _running(weight)[stop], np.zeros(len(times))
    for bit in reversed(range(int(max(rank.max(initial=0), wanted.max(initial=0))).bit_length())):
        low, high_query = (rank >> bit) & 1 == 0, (wanted >> bit) & 1 == 1
        lows = np.concatenate([[0], np.cumsum(low)])
        low_weight = _running(weight * low)
        below += high_query * (low_weight[stop] - low_weight[start])
        start, stop = (
            lows[end] + high_query * (lows[-1] + end - 2 * lows[end]) for end in (start, stop)
        )
        order = np.argsort(~low, kind="stable")
        rank, weight = rank[order], weight[order]
    tied = _running(weight)
    return below + (tied[stop] - tied[start]) / 2, earlier


def _joint_ranks(first: Floats, second: Floats) -> tuple[Ints, Ints]:
    ranks = np.unique(np.concatenate([first, second]), return_inverse=True)[1]
    return ranks[: len(first)], ranks[len(first) :]


def _running(values: Floats) -> Floats:
    return np.concatenate([[0.0], np.cumsum(values)])
