"""A listing's course, in turns of a few days each.

A row's state holds from its `day` until its `turn`. Then the disease moves, the candidate may
become inactive or active, and labs are reported if they are due or a flare brings them in.
"""

import attrs
import numpy as np
from numpy.random import Generator

from waitlist.domain import scores
from waitlist.domain.outcomes import Cause, Outcome
from waitlist.domain.recertification import Recertification
from waitlist.domain.table import NUMBER, TEXT, Bools, Floats, Table, Texts, blank
from waitlist.research.simulation import disease, hazards
from waitlist.research.simulation.settings import SimulationSettings

_EXCEPTION_RENEWAL_DAYS = 90
_STATUS_1_DAYS = 14
_EXAMINED = (
    *("liver", "flare", "portal", "kidney", "injury", "cholestasis", "clotting", "nutrition"),
    *("female", "age_at_listing", "active", "status_1", "exception_points", "day"),
)

_STATUS = ("active", "status_1", "exception_points")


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


@attrs.frozen(eq=False)
class Followed:
    """Listings with `ended` and `outcome`, their updates, and the hidden states behind them."""

    listings: Table
    updates: Table
    at_listing: Table
    #: The state on the last day of those still waiting.
    at_end: Table
    #: The state in which each of the others left.
    at_removal: Table


def follow(people: Table, last_day: int, settings: SimulationSettings, rng: Generator) -> Followed:
    """Play out every listing. `people` are numbered consecutively in `row`."""
    start, labs = begin(people, settings, rng)
    updates = [_update(start, labs.assign(**disease.assess(start, rng).columns))]
    ended, outcome = blank(len(people), NUMBER), blank(len(people), TEXT)
    state, waiting, removed = start, [start.take(slice(0))], [start.take(slice(0))]
    while len(state):
        rates = hazards.daily_rates(state, settings)
        event = state["day"] + np.floor(rng.exponential(1 / rates.sum(axis=0))) + 1
        leaves = event <= np.minimum(state["turn"], last_day)
        gone = state["row"][leaves] - people["row"][0]
        ended[gone] = event[leaves]
        removed.append(state.take(np.flatnonzero(leaves)))
        outcome[gone] = _outcomes(removed[-1], rates[:, leaves], rng)
        outlasts = state["turn"] > last_day
        waiting.append(state.take(np.flatnonzero(~leaves & outlasts)))
        before = state.take(np.flatnonzero(~leaves & ~outlasts))
        state, reporting, labs = take_turn(before, settings, rng)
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
        Table.concat(removed),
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
