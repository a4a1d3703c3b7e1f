"""Sums over pairs of rows in O(n log n) time and O(n) memory, with no pair matrix."""

import numpy as np

from waitlist.domain.table import Floats, Ints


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
