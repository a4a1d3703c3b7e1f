"""How a candidate's last result stands against their earlier ones."""

from collections.abc import Sequence

import numpy as np

from waitlist.domain.fields import LABS
from waitlist.domain.table import Floats, Ints, Table

#: A smoothed value is a weighted mean of this many of the latest results.
RESULTS_SMOOTHED = 12


def trends(updates: Table, name: str, first: Ints, last: Ints, half_lives: Sequence[int]) -> Floats:
    """The last result of `name` less its smoothed value, in the shape (half-lives, rows).

    Row i reads `updates` from `first[i]` to `last[i]`. A result's weight halves with every
    half-life, in days, by which it precedes the last. Labs are on a log scale; other numbers,
    which may be 0 or below, on the inverse hyperbolic sine's. With no earlier result it is 0.
    """
    recorded = np.flatnonzero(~np.isnan(updates[name])) if name in updates else ()
    if not len(recorded):
        return np.zeros((len(half_lives), len(last)))
    values = (np.log if name in LABS else np.arcsinh)(updates[name][recorded])
    days = updates["date"][recorded].astype(np.int64)

    latest = np.searchsorted(recorded, last, side="right")[:, None] - 1
    window = latest - np.arange(RESULTS_SMOOTHED)
    own = window >= np.searchsorted(recorded, first)[:, None]
    window = np.where(own, window, latest)
    rise, age = values[latest] - values[window], days[latest] - days[window]
    weights = (own * np.exp2(-age / half_life) for half_life in half_lives)
    return np.array([(w * rise).sum(axis=1) / np.maximum(w.sum(axis=1), 1) for w in weights])
