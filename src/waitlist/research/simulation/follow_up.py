"""Follow listings to their outcome or to the last day, and keep what a centre would record."""

import attrs
import numpy as np
from numpy.random import Generator

from waitlist.domain.outcomes import Cause, Outcome
from waitlist.domain.simulation import SimulationSettings
from waitlist.domain.table import NUMBER, TEXT, Floats, Table, Texts, blank
from waitlist.research.simulation import course, disease, hazards

_STATUS = ("active", "status_1", "exception_points")


@attrs.frozen(eq=False)
class Followed:
    """Listings with `ended` and `outcome`, their updates, and the hidden states behind them."""

    listings: Table
    updates: Table
    at_listing: Table
    #: The state on the last day of those still waiting.
    at_end: Table


def follow(people: Table, last_day: int, settings: SimulationSettings, rng: Generator) -> Followed:
    """Play out every listing. `people` are numbered consecutively in `row`."""
    start, labs = course.begin(people, settings, rng)
    updates = [_update(start, labs.assign(**disease.assess(start, rng).columns))]
    ended, outcome = blank(len(people), NUMBER), blank(len(people), TEXT)
    state, waiting = start, [start.take(slice(0))]
    while len(state):
        rates = hazards.daily_rates(state, settings)
        event = state["day"] + np.floor(rng.exponential(1 / rates.sum(axis=0))) + 1
        leaves = event <= np.minimum(state["turn"], last_day)
        gone = state["row"][leaves] - people["row"][0]
        ended[gone] = event[leaves]
        outcome[gone] = _outcomes(state.take(np.flatnonzero(leaves)), rates[:, leaves], rng)
        outlasts = state["turn"] > last_day
        waiting.append(state.take(np.flatnonzero(~leaves & outlasts)))
        before = state.take(np.flatnonzero(~leaves & ~outlasts))
        state, reporting, labs = course.take_turn(before, settings, rng)
        seen = state.take(np.flatnonzero(reporting))
        updates.append(_update(seen, labs.assign(**disease.assess(seen, rng).columns)))
        changed = np.any([state[name] != before[name] for name in _STATUS], axis=0)
        updates.append(_update(state.take(np.flatnonzero(changed & ~reporting)), Table()))
    at_end = Table.concat(waiting)
    return Followed(
        people.assign(ended=ended, outcome=outcome, **_bedside(start, updates[0], rng).columns),
        Table.concat(updates),
        start,
        at_end.assign(day=np.full(len(at_end), float(last_day))),
    )


def _update(state: Table, findings: Table) -> Table:
    excepted = state["exception_points"] > 0
    on_record = np.maximum(state["exception_points"], state["score"])
    return state.select(["row", "day"]).assign(
        **findings.columns,
        active=state["active"],
        exception=excepted.astype(float),
        status_1=state["status_1"],
        allocation_score=np.where(excepted, on_record, np.nan),
    )


def _outcomes(state: Table, rates: Floats, rng: Generator) -> Texts:
    """Draw a cause in proportion to its rate, then the detail that a centre records."""
    reach = rates.cumsum(axis=0)
    cause = 1 + (reach < rng.random(len(state)) * reach[-1]).sum(axis=0)
    chance = rng.random(len(state))
    endings = [
        ((cause == Cause.DEATH) & (chance < 0.55), Outcome.DEATH),
        (cause == Cause.DEATH, Outcome.TOO_SICK),
        (cause == Cause.TRANSPLANT, Outcome.TRANSPLANT),
        (cause == Cause.LIVING_DONOR, Outcome.LIVING_DONOR),
        (chance < disease.logistic(-1.5 * disease.severity(state) - 1.5), Outcome.IMPROVED),
    ]
    when, names = zip(*endings, strict=True)
    return np.select(when, [name.value for name in names], Outcome.OTHER.value).astype(TEXT)


def _bedside(state: Table, first_update: Table, rng: Generator) -> Table:
    """The listing fields that depend on the disease."""
    chance = rng.random((2, len(state)))
    pressure = disease.logistic(state["portal"] + state["liver"] - 2)
    acuity = np.digitize(state["flare"] + 0.4 * state["liver"] + 0.5 * chance[0], [1.4, 2.4])
    return Table(
        {
            "karnofsky": first_update["karnofsky"],
            "medical_condition": np.array(["home", "hospital", "icu"], dtype=TEXT)[acuity],
            "bacterial_peritonitis": (chance[0] > 1 - 0.5 * pressure).astype(float),
            "variceal_bleed": (chance[1] < 0.4 * pressure).astype(float),
        }
    )
