"""A listing's course, in turns of a few days each.

A row's state holds from its `day` until its `turn`. Then the disease moves, the candidate may
become inactive or active, and labs are reported if they are due or a flare brings them in.
"""

import numpy as np
from numpy.random import Generator

from waitlist.domain import scores
from waitlist.domain.recertification import Recertification
from waitlist.domain.simulation import SimulationSettings
from waitlist.domain.table import Bools, Floats, Table
from waitlist.research.simulation import disease, hazards

_EXCEPTION_RENEWAL_DAYS = 90
_STATUS_1_DAYS = 14
_EXAMINED = (
    *("liver", "flare", "portal", "kidney", "injury", "cholestasis", "clotting", "nutrition"),
    *("female", "age_at_listing", "active", "status_1", "exception_points", "day"),
)


def begin(people: Table, settings: SimulationSettings, rng: Generator) -> tuple[Table, Table]:
    """The state of each person on the day of listing, and that day's labs."""
    count = len(people)
    state = disease.at_listing(people, settings, rng)
    urgent = np.isin(people["diagnosis"], ["acute_liver_failure", "graft_failure"])
    state = state.assign(
        **people.select(["row", "listed", "phase", "boldness", "living_programme"]).columns,
        day=people["listed"],
        threshold=hazards.offer_threshold(people, settings),
        active=(rng.random(count) > 0.02).astype(float),
        status_1=(urgent & (state["flare"] > 1.9)).astype(float),
        exception_from=people["listed"] + _wait_for_exception(state, settings, rng),
    )
    state = state.assign(exception_points=_exception_points(state))
    labs, score, due = _report(state, settings, rng)
    points = scores.meld3_points(state.assign(**labs.columns))
    state = state.assign(score=score, due=due, first_points=points)
    return _schedule(state, settings, rng), labs


def take_turn(
    state: Table, settings: SimulationSettings, rng: Generator
) -> tuple[Table, Bools, Table]:
    """Move every row to its turn. Gives the new state, who reported labs, and those labs."""
    days = state["turn"] - state["day"]
    state, flared = disease.progress(state.assign(day=state["turn"]), days, settings, rng)
    chance = rng.random((2, len(state)))
    switching = np.where(state["active"] == 1, 0.0006 + 0.004 * state["flare"], 0.008)
    state = state.assign(
        active=np.where(chance[0] < switching * days, 1 - state["active"], state["active"]),
        status_1=state["status_1"] * (state["day"] - state["listed"] < _STATUS_1_DAYS),
        exception_points=_exception_points(state),
    )
    reporting = (state["day"] >= state["due"]) | (flared & (chance[1] < 0.6))
    rows = np.flatnonzero(reporting)
    score, due = state["score"].copy(), state["due"].copy()
    labs, score[rows], due[rows] = _report(state.select(_EXAMINED).take(rows), settings, rng)
    return _schedule(state.assign(score=score, due=due), settings, rng), reporting, labs


def _report(
    state: Table, settings: SimulationSettings, rng: Generator
) -> tuple[Table, Floats, Floats]:
    """Labs, their score and the day of the next report: mostly a little early, sometimes late."""
    labs = disease.examine(state, settings, rng)
    known = state.assign(**labs.columns)
    score = scores.meld3(known)
    valid = Recertification().interval(known.assign(meld3=score))
    valid = np.where(state["exception_points"] > 0, np.fmin(valid, _EXCEPTION_RENEWAL_DAYS), valid)
    late = rng.random(len(state)) < np.where(state["active"] == 1, 0.06, 0.7)
    wait = valid * np.where(late, rng.uniform(1, 3, len(state)), rng.uniform(0.6, 1, len(state)))
    return labs, score, state["day"] + np.round(wait)


def _schedule(state: Table, settings: SimulationSettings, rng: Generator) -> Table:
    """Set the next turn, which comes sooner for the sick."""
    usual = np.clip(16 - 7 * disease.severity(state), 4, 28)
    turn = np.minimum(state["day"] + np.ceil(usual * (0.5 + rng.random(len(state)))), state["due"])
    shift = hazards.shift_day(settings)
    return state.assign(turn=np.where(state["day"] < shift, np.minimum(turn, shift), turn))


def _wait_for_exception(state: Table, settings: SimulationSettings, rng: Generator) -> Floats:
    count = len(state)
    share = np.where(state["tumour"] == 1, 0.8, 0 if settings.mash_only else 0.04)
    wait = np.where(rng.random(count) < 0.3, 0, rng.uniform(150, 210, count))
    return np.where(rng.random(count) < share, wait, np.inf)


def _exception_points(state: Table) -> Floats:
    """A few points under the score that usually gets an offer, once an exception is granted."""
    points = np.clip(np.round(state["threshold"] - 4), 15, 34)
    return np.where(state["day"] >= state["exception_from"], points, 0)
