"""Life after a transplant, and the true days that a graft today would gain.

Death is the sum of an early hazard, which fades within months, and a lasting one. Both depend on
the hidden state at the operation and on the donor, in a form that no model here has.
"""

import numpy as np
from numpy.random import Generator

from waitlist.domain.outcomes import Cause, Outcome
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import DATE, Bools, Floats, Table
from waitlist.research.simulation import course, hazards
from waitlist.research.simulation.disease import logistic, renal_failure, severity
from waitlist.research.simulation.settings import SimulationSettings

#: The early hazard falls by a factor of e in this many days.
_EARLY_DAYS = 55
_DAYS_BETWEEN_VISITS, _DAYS_UNTIL_LOST = 90, 40 * DAYS_PER_YEAR
#: A future is dropped once the chance of still waiting in it is below this.
_NEGLIGIBLE = 1e-4


def draw_donors(living: Bools, rng: Generator) -> Table:
    """Living donors are younger. About one deceased donor in nine gave after circulatory death."""
    count = len(living)
    age = np.where(living, rng.normal(37, 10, count), rng.normal(43, 15, count))
    return Table(
        {
            "living_donor": living,
            "donor_age": np.round(age.clip(18, np.where(living, 62, 82))),
            "dcd": (~living & (rng.random(count) < 0.11)).astype(float),
        }
    )


def death_rates(state: Table, donors: Table) -> tuple[Floats, Floats]:
    """The whole of the early hazard, and the lasting hazard a day, for an operation on `day`."""
    age = state["age_at_listing"] + (state["day"] - state["listed"]) / DAYS_PER_YEAR - 57
    donor_age, frailty = donors["donor_age"] - 42, state["frailty"]
    sick = 0.5 + 2.6 * logistic(1.3 * (severity(state) - 2.4))
    sick += 0.9 * logistic(4 * (renal_failure(state) - 0.9))
    graft = 0.008 * donor_age + 0.3 * donors["dcd"] + 0.1 * donors["living_donor"]
    early = 0.034 * sick * np.exp(0.3 * frailty + 0.02 * age + graft)
    lasting = 0.03 * age + 0.15 * frailty + 0.5 * state["kidney"].clip(max=1) + 0.007 * donor_age
    return early, 7e-5 * np.exp(lasting) + 4e-5 * state["tumour"]


def days_alive(state: Table, donors: Table, days: Floats) -> Floats:
    """The mean days alive within `days` of the operation."""
    early, lasting = death_rates(state, donors)
    # Expanding exp(early * exp(-t / _EARLY_DAYS)) as a series leaves only exponentials.
    total, term = np.zeros(len(state)), np.exp(-early)
    for power in range(6):
        rate = lasting + power / _EARLY_DAYS
        total += term * -np.expm1(-rate * days) / rate
        term = term * early / (power + 1)
    return total


def follow_up(
    listings: Table, at_removal: Table, last_day: int, settings: SimulationSettings, rng: Generator
) -> Table:
    """The columns that a centre records after each listing's transplant, blank for the others.

    Until a recipient is lost to follow-up, a death is known at once and a visit every three months.
    Someone who is listed again is known to be alive until then, and goes on in that listing.
    """
    living = listings["outcome"] == Outcome.LIVING_DONOR
    rows = np.flatnonzero(living | (listings["outcome"] == Outcome.TRANSPLANT))
    operated, count = listings["ended"][rows], len(rows)
    state = at_removal.take(np.searchsorted(at_removal["row"], rows))
    donors = draw_donors(living[rows], rng)
    if settings.sham_transplants:
        died = _death_if_waiting(state, operated, last_day, settings, rng)
    else:
        early, lasting = death_rates(state.assign(day=operated), donors)
        spared = np.maximum(1 - rng.exponential(size=count) / early, 1e-300)
        lived = np.minimum(-_EARLY_DAYS * np.log(spared), rng.exponential(1 / lasting))
        died = operated + np.ceil(lived)

    latest_listing = np.zeros(listings["patient"].max() + 1)
    np.maximum.at(latest_listing, listings["patient"], listings["listed"])
    relisted = latest_listing[listings["patient"][rows]]
    again = relisted > operated
    lost = operated + rng.exponential(_DAYS_UNTIL_LOST, count)
    dead = (died <= np.minimum(lost, last_day)) & ~again
    visit = np.minimum(lost, last_day - _DAYS_BETWEEN_VISITS * rng.random(count))
    seen = np.where(again, relisted, np.where(dead, died, np.ceil(np.maximum(visit, operated))))
    known = donors.drop("living_donor").assign(
        died_on=np.where(dead, died, np.nan).astype(DATE),
        last_seen_on=seen.astype(DATE),
        graft_failed_on=np.where(again, relisted, np.nan).astype(DATE),
    )
    place = np.full(len(listings), -1)
    place[rows] = np.arange(count)
    return known.pick(place)


def _death_if_waiting(
    state: Table, operated: Floats, last_day: int, settings: SimulationSettings, rng: Generator
) -> Floats:
    """The day of death where the operation changes nothing, and the disease goes on."""
    died = np.full(len(state), np.inf)
    state = state.assign(path=np.arange(len(state)), since=operated)
    while len(state):
        rate = hazards.daily_rates(state, settings)[Cause.DEATH - 1]
        day = np.maximum(state["day"], state["since"]) + np.floor(rng.exponential(1 / rate)) + 1
        dies = day <= state["turn"]
        died[state["path"][dies]] = day[dies]
        state = state.take(np.flatnonzero(~dies & (state["turn"] < last_day)))
        state = course.take_turn(state, settings, rng)[0]
    return died


def days_alive_waiting(
    state: Table, days: int, settings: SimulationSettings, rng: Generator
) -> Floats:
    """The mean days alive along one future of each row, in which any later graft counts.

    Nobody leaves for another reason. As in `true_incidence`, no future draws an outcome.
    """
    total = np.zeros(len(state))
    state = state.assign(
        path=np.arange(len(state)), last=state["day"] + days, waiting=np.ones(len(state))
    )
    while len(state):
        death, deceased, _, living = hazards.daily_rates(state, settings)
        rate = death + deceased + living
        length = np.minimum(state["turn"], state["last"]) - state["day"]
        waited = state["waiting"] * -np.expm1(-rate * length) / rate
        donors = draw_donors(rng.random(len(state)) * (deceased + living) < living, rng)
        after = days_alive(state, donors, state["last"] - state["day"] - length / 2)
        total[state["path"]] += waited * (1 + (deceased + living) * after)
        state = state.assign(waiting=state["waiting"] * np.exp(-rate * length))
        going_on = (state["turn"] < state["last"]) & (state["waiting"] > _NEGLIGIBLE)
        state = course.take_turn(state.take(np.flatnonzero(going_on)), settings, rng)[0]
    return total
