"""A forecast as users read it: four chances that sum to 1, by day."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.outcomes import Cause
from waitlist.domain.scores import meld3_mortality
from waitlist.domain.table import NUMBER, Floats, Table

DEFAULT_DAYS = (30, 91, 183, 365)
#: The days of MELD 3.0's published mortality that stand in for a forecast where there is no model.
PUBLISHED_DAYS = (30, 90)

#: The cumulative incidence of each outcome, as an array of shape (rows, days).
IncidenceByOutcome = Mapping[str, Floats]


def as_days(days: int | Iterable[int]) -> tuple[int, ...]:
    """The days asked for, in order and once each."""
    given = list(days) if isinstance(days, Iterable) else [days]
    if not given or not all(isinstance(d, Real) and d >= 1 and d % 1 == 0 for d in given):
        raise InvalidValue("days must be whole numbers from 1 up, such as 30,91")
    return tuple(sorted({int(day) for day in given}))


def main_day(days: Iterable[int]) -> int:
    """The day that is nearest to the three months for which MELD was made."""
    return min(days, key=lambda day: abs(day - 91))


def chances_of(incidence: Floats, unseen: Collection[int] = ()) -> IncidenceByOutcome:
    """Group a model's (rows, causes, days). `transplant` includes living donors.

    An outcome whose every cause is `unseen` in training is left out, as nothing is known of it.
    """
    by_cause = dict(enumerate(incidence.swapaxes(0, 1), start=1))
    donors = (Cause.TRANSPLANT, Cause.LIVING_DONOR)
    outcomes: dict[str, Sequence[int]] = {
        "death": [Cause.DEATH],
        "transplant": donors,
        "deceased_donor": [Cause.TRANSPLANT] if Cause.LIVING_DONOR in by_cause else [],
        "other": [Cause.OTHER, *range(len(Cause), len(by_cause) + 1)],
    }
    nothing = np.zeros_like(incidence[:, 0])
    chances = {
        name: sum((by_cause.get(cause, nothing) for cause in causes), nothing)
        for name, causes in outcomes.items()
        if any(cause in by_cause and cause not in unseen for cause in causes)
    }
    death, transplant, other = (chances.get(n, nothing) for n in ("death", "transplant", "other"))
    return chances | {"waiting": np.maximum(1 - death - transplant - other, 0)}


def published_chances(meld3: Floats) -> IncidenceByOutcome:
    """MELD 3.0's own mortality by `PUBLISHED_DAYS`, which supposes that nobody is transplanted."""
    by_day = [meld3_mortality(meld3, day) for day in PUBLISHED_DAYS]
    return {"death_without_transplant": np.column_stack(by_day)}


def chance_column(outcome: str, day: int) -> str:
    return f"{outcome}_{day}"


def chance_names(forecasts: Table) -> list[str]:
    """The columns of some forecasts that hold a chance, such as `death_30`."""
    return [name for name in forecasts.names if name.rpartition("_")[2].isdigit()]


def chance_in(forecasts: Table, outcome: str, day: int) -> Floats:
    """A column of some forecasts, which is blank if they lack that outcome or that day."""
    name = chance_column(outcome, day)
    return forecasts.completed({name: NUMBER})[name]


def chance_columns(chances: IncidenceByOutcome, days: Sequence[int]) -> dict[str, Floats]:
    """`death_30`, `transplant_30` and the rest, day by day."""
    return {
        chance_column(outcome, day): values[:, place]
        for place, day in enumerate(days)
        for outcome, values in chances.items()
    }
