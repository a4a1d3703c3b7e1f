"""The model of death after a transplant, as it is stored and served."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from waitlist.domain.errors import BeyondFollowUp
from waitlist.domain.flags import as_flags
from waitlist.domain.table import Bools, Floats, Ints, Table, Texts
from waitlist.survival.two_courses import time_in_intervals
from waitlist_adapters.models.after_transplant import terms
from waitlist_adapters.models.backend import Arrays

PREFIX = "waitlist.after_transplant."

#: The values that are compared with the range of the recipients', and each in words.
RANGED = {"age": "an age", "urgency_points": "a MELD 3.0", "donor_age": "a donor's age"}
#: The traits of which enough recipients must have been seen.
TRAITS = {
    "living_donor": "a living donor",
    "dcd": "a DCD donor",
    "dialysis": "dialysis",
    "status_1": "status 1",
    "previous_transplant": "a previous transplant",
}


@attrs.frozen(eq=False, kw_only=True)
class PiecewiseModel:
    """The `AfterTransplantModel` port, as a piecewise exponential regression."""

    horizon: int = attrs.field(converter=int)
    #: Each interval's log rate where every term is 0.
    baseline: Floats
    #: Shape (1 + samples, 2, terms): the fit, and then samples of its posterior.
    coefficients: Floats
    #: From `with_wait` to the change in each term by a later transplant, and in each interval the
    #: standard deviation of the log rate around what that foretells.
    progression: Floats
    spread: Floats
    #: By kind of donor, deceased first: the usual age, and the limits of each of `RANGED`.
    donor_ages: Floats
    limits: Floats
    #: Which of `TRAITS` enough recipients had.
    seen: Bools
    #: The summary of this centre's own recipients, for another centre to pool.
    score: Floats
    information: Floats
    recipients: int = attrs.field(converter=int)

    @classmethod
    def among(cls, arrays: Arrays) -> Self | None:
        own = {n.removeprefix(PREFIX): a for n, a in arrays.items() if n.startswith(PREFIX)}
        return cls(**own) if own else None

    def arrays(self) -> Arrays:
        return {PREFIX + name: np.asarray(value) for name, value in attrs.asdict(self).items()}

    @property
    def edges(self) -> Ints:
        return terms.EDGES[: len(self.baseline) + 1]

    @property
    def samples(self) -> int:
        return len(self.coefficients) - 1

    def usual_donor_age(self, living: bool) -> float:
        return float(self.donor_ages[int(living)])

    def cumulative_hazard(self, rows: Table, days: Sequence[int]) -> Floats:
        if max(days) > self.horizon:
            raise BeyondFollowUp(
                f"day {max(days)} is beyond the {self.horizon} days for which recipients were "
                "followed; ask for an earlier day"
            )
        now = self._log_rates(terms.terms_of(rows), self.coefficients[0])
        return np.exp(now) @ time_in_intervals(self.edges, np.array(days)).T

    def rates(self, rows: Table, waits: Floats, sample: int = 0) -> tuple[Floats, Floats]:
        own, coefficients = terms.terms_of(rows), self.coefficients[sample]
        today = own * ~terms.OF_THE_DONOR
        # The foretold change is linear in today's terms, so it is worked out once for each wait.
        each_term = terms.with_wait(np.eye(len(terms.TERMS)), waits[:, None])
        effects = (np.eye(len(terms.TERMS)) + each_term @ self.progression) @ coefficients.T
        later = (today @ effects).swapaxes(0, 1) @ self._shapes + self.baseline
        states = np.array([-self.spread, self.spread])
        return np.exp(self._log_rates(own, coefficients)), np.exp(later[:, :, None] + states)

    def flags(self, rows: Table) -> Texts:
        limits = self.limits[rows["living_donor"].astype(int)]
        reasons = {}
        for (name, words), (low, high) in zip(
            RANGED.items(), limits.transpose(1, 2, 0), strict=True
        ):
            reasons[f"unlike the recipients: few had so low {words}"] = rows[name] < low
            reasons[f"unlike the recipients: few had so high {words}"] = rows[name] > high
        for (name, words), seen in zip(TRAITS.items(), self.seen, strict=True):
            reasons[f"unlike the recipients: few or none had {words}"] = (rows[name] == 1) & ~seen
        return as_flags(reasons)

    @property
    def _shapes(self) -> Floats:
        return terms.SHAPES[:, : len(self.baseline)]

    def _log_rates(self, own: Floats, coefficients: Floats) -> Floats:
        return own @ coefficients.T @ self._shapes + self.baseline
