"""Survival with a treatment now, and with waiting for one that may come later.

After the treatment, the hazard is constant between `edges`. docs/methods/benefit.md works a case.
"""

import numpy as np

from waitlist.domain.table import Column, Floats

_STEPS = 24


def steps_until(day: int) -> Floats:
    """Whole days from 0 to `day`, closest at first, where a sick candidate's fate is settled."""
    return np.unique(np.ceil(day * np.linspace(0, 1, _STEPS + 1) ** 2))


def middles(steps: Floats) -> Floats:
    """The day on which a treatment is taken to come, if it comes within each step."""
    return (steps[:-1] + steps[1:]) / 2


def time_in_intervals(edges: Column, days: Column) -> Floats:
    """How much of each interval has passed by each of `days`, along a further last axis."""
    return np.clip(np.asarray(days)[..., None] - edges[:-1], 0, np.diff(edges)).astype(float)


def mean_days(rates: Floats, lengths: Floats) -> Floats:
    """The restricted mean survival time through intervals of these daily rates and lengths."""
    hazards = rates * lengths
    return np.sum(np.exp(hazards - hazards.cumsum(axis=-1)) * -np.expm1(-hazards) / rates, axis=-1)


class Waiting:
    """Waiting until death or the treatment, whichever comes first.

    `death` and `treatment` are the hazards accumulated in each step, as (rows, steps). `later`
    holds the daily rates of death after a treatment in each step, as (rows, steps, states,
    intervals), for states at treatment that are equally likely.
    """

    def __init__(
        self, steps: Floats, death: Floats, treatment: Floats, edges: Column, later: Floats
    ) -> None:
        self._steps, self._edges, self._later = steps, edges, later
        self._total = death + treatment
        self._waits = np.exp(-self._total.cumsum(axis=-1))
        self._treated = -np.diff(self._waits, prepend=1) * treatment / self._total

    def alive(self, ends: slice = slice(None)) -> Floats:
        """The chance of being alive at the end of each step, or of those in `ends`."""
        since = self._steps[1:][ends, None] - middles(self._steps)
        passed = time_in_intervals(self._edges, since).transpose(1, 2, 0)
        survives = np.exp(-self._later @ passed).mean(axis=2) * (since.T > 0)
        return self._waits[:, ends] + np.einsum("rs,rse->re", self._treated, survives)

    def mean_days(self) -> Floats:
        """The mean days alive until the last step ends: first on the list, and then treated."""
        lengths = np.diff(self._steps)
        left = time_in_intervals(self._edges, self._steps[-1] - middles(self._steps))
        treated = mean_days(self._later, left[:, None]).mean(axis=2)
        return mean_days(self._total / lengths, lengths) + (self._treated * treated).sum(axis=1)
