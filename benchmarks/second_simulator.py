"""A second simulated list, built unlike the product's own, so that no model is tuned to just one.

There is no hidden disease here. Each lab's true value drifts and wanders on its own, and some
candidates are listed in an acute illness that passes within weeks. The hazard of death is
log-linear in the true labs, with weights that are not MELD's. The hazard of transplant is
log-linear in the last reported score, with a level and a slope for each centre.
"""

from collections.abc import Sequence
from datetime import date

import attrs
import numpy as np
from numpy.random import Generator

from waitlist.domain.fields import LABS
from waitlist.domain.history import History
from waitlist.domain.scores import meld3
from waitlist.domain.table import DATE, TEXT, Table

STEP_DAYS, YEARS = 4, 8
OUTCOMES = np.array(["death", "transplant", "other"], TEXT)

#: Each lab is a median times exp(spread × z), where a higher z is worse.
_MEDIAN = np.array([2.6, 1.45, 1.0, 136.0, 3.1])
_SPREAD = np.array([0.8, 0.22, 0.36, -0.028, -0.17])
_LOG_HAZARD_PER_Z = np.array([0.5, 0.3, 0.45, 0.25, 0.25])
_BLOOD_TYPES = {"O": (0.45, 0.8), "A": (0.38, 1.0), "B": (0.12, 1.5), "AB": (0.05, 2.6)}


@attrs.frozen(eq=False)
class SecondList:
    """The record, the rows of it that still wait, and the true state of those candidates."""

    history: History
    waiting: np.ndarray
    state: Table
    _scheduled: bool
    #: The true state in which each of the others left.
    at_removal: Table

    def incidence_at_end(
        self, days: Sequence[int], *, paths: int, transplants: bool = True
    ) -> np.ndarray:
        """The true cumulative incidence of those waiting, as (rows, `OUTCOMES`, days)."""
        rng, count = np.random.default_rng(0), len(self.waiting)
        state = self.state.take(np.arange(count).repeat(paths))
        still_waiting, curves = np.ones(len(state)), [np.zeros((count, len(OUTCOMES)))]
        for _ in range(max(days) // STEP_DAYS + 1):
            rates = daily_rates(state) * np.c_[[1, transplants, 1]]
            leaving = still_waiting * -np.expm1(-STEP_DAYS * rates.sum(axis=0))
            by_cause = (leaving * rates / rates.sum(axis=0)).reshape(-1, count, paths)
            curves.append(curves[-1] + by_cause.mean(axis=2).T)
            still_waiting -= leaving
            state = advanced(state, self._scheduled, rng)[0]
        step, rest = np.divmod(days, STEP_DAYS)
        curve = np.stack(curves, axis=2)
        return curve[..., step] + np.diff(curve)[..., step] * rest / STEP_DAYS


def simulate(
    listings: int,
    *,
    seed: int,
    until: date,
    centres: int = 1,
    scheduled: bool = True,
    death_spread: float = 0,
) -> SecondList:
    """Without `scheduled`, labs are drawn on the day of listing and never again.

    `death_spread` is the standard deviation, between centres, of the log hazard of death.
    """
    rng, last_day = np.random.default_rng(seed), np.datetime64(until, "D").astype(int)
    people = _people(listings, centres, last_day, rng)
    by_centre = np.linspace(-1, 1, centres) * np.sqrt(3) * death_spread
    people = people.assign(frailty=people["frailty"] + by_centre[people["listing"] % centres])
    state, first = _with_labs(people, np.ones(listings, bool), rng)
    updates, waiting, removed = [first], [], []
    removed_on, outcome = np.full(listings, "NaT", DATE), np.full(listings, None, TEXT)
    while len(state):
        followed = state["day"] < last_day
        waiting.append(state.take(~followed))
        state = state.take(followed)
        times = rng.exponential(1 / daily_rates(state))
        leaves = times.min(axis=0) < STEP_DAYS
        removed.append(state.take(leaves))
        gone = state["listing"][leaves]
        removed_on[gone] = (state["day"] + np.ceil(times.min(axis=0)))[leaves].astype(DATE)
        outcome[gone] = OUTCOMES[times.argmin(axis=0)[leaves]]
        state, drawn = advanced(state.take(~leaves), scheduled, rng)
        updates.append(drawn)

    facts = people.select(["age", "sex", "blood_type", "height_cm", "diabetes", "centre"]).assign(
        source=np.full(listings, "simulated", TEXT),
        listing_id=np.array([f"L{number}" for number in range(listings)], TEXT),
        listed_on=people["day"].astype(DATE),
        followed_until=np.full(listings, until, DATE),
        removed_on=removed_on,
        outcome=outcome,
    )
    labs, at_end = Table.concat(updates), Table.concat(waiting)
    labs = labs.take(np.lexsort((labs["date"], labs["listing"])))
    at_end = at_end.take(at_end["listing"].argsort())
    return SecondList(
        History(facts, labs, simulated=True),
        at_end["listing"],
        at_end,
        scheduled,
        Table.concat(removed),
    )


def _people(count: int, centres: int, last_day: int, rng: Generator) -> Table:
    level, slope = rng.normal(0, 0.5, centres), rng.normal(0.16, 0.02, centres)
    centre = np.arange(count) % centres
    shares, access = np.array(list(_BLOOD_TYPES.values())).T
    blood = rng.choice(len(shares), count, p=shares)
    female, diabetes = rng.random((2, count)) < np.c_[[0.4, 0.3]]
    age, height = rng.normal(55, 10, count).clip(18, 78), rng.normal(176 - 13 * female, 7)
    return Table(
        {
            "listing": np.arange(count),
            "day": last_day - STEP_DAYS * rng.integers(0, 365 * YEARS // STEP_DAYS, count),
            "centre": np.array([f"C{number + 1}" for number in centre], TEXT),
            "age": age.round(),
            "sex": np.where(female, "F", "M").astype(TEXT),
            "female": 1.0 * female,
            "blood_type": np.array(list(_BLOOD_TYPES), TEXT)[blood],
            "height_cm": height.round(),
            "diabetes": 1.0 * diabetes,
            "setpoint": 0.55 * rng.normal(size=(count, 1)) + 0.55 * rng.normal(size=(count, 5)),
            "drift": rng.gamma(1.2, 0.3, count) / 365,
            "wander": 0.4 * rng.normal(size=(count, 5)),
            "acute": (rng.random(count) < 0.3) * rng.gamma(3, 0.45, count),
            "frailty": 0.035 * (age - 55) + 0.3 * diabetes + rng.normal(0, 0.45, count),
            "access": level[centre] + np.log(access[blood]) + 0.012 * (height - 170),
            "slope": slope[centre],
            "score": np.zeros(count),
            "due": np.zeros(count),
        }
    )


def true_z(state: Table) -> np.ndarray:
    return 3.5 * np.tanh((state["setpoint"] + state["wander"] + state["acute"][:, None]) / 3.5)


def daily_rates(state: Table) -> np.ndarray:
    illness = true_z(state) @ _LOG_HAZARD_PER_Z
    death = 2.6e-4 * np.exp(illness + state["frailty"] + 0.5 * state["acute"])
    transplant = 1.3e-3 * np.exp(state["access"] + state["slope"] * (state["score"] - 18))
    return np.stack([death, transplant, 2.5e-4 * np.exp(-0.2 * illness)])


def advanced(state: Table, scheduled: bool, rng: Generator) -> tuple[Table, Table]:
    """The state one step later, and the labs that were then due."""
    count, memory = len(state), np.exp(-STEP_DAYS / 90)
    shock = 0.7 * rng.normal(size=(count, 1)) + 0.7 * rng.normal(size=(count, 5))
    state = state.assign(
        day=state["day"] + STEP_DAYS,
        setpoint=state["setpoint"] + STEP_DAYS * state["drift"][:, None],
        wander=memory * state["wander"] + 0.45 * np.sqrt(1 - memory**2) * shock,
        acute=state["acute"] * np.exp(-STEP_DAYS / 25),
    )
    return _with_labs(state, (state["day"] >= state["due"]) & scheduled, rng)


def _with_labs(state: Table, drawn: np.ndarray, rng: Generator) -> tuple[Table, Table]:
    seen = state.take(np.flatnonzero(drawn))
    z = true_z(seen) + 0.2 * rng.normal(size=(len(seen), 5))
    labs = Table(dict(zip(LABS, (_MEDIAN * np.exp(_SPREAD * z)).round(2).T, strict=True)))
    score, due = state["score"].copy(), state["due"].copy()
    adults = {"age_at_listing": seen["age"], "dialysis": np.zeros(len(seen))}
    score[drawn] = meld3(seen.assign(**labs.columns, **adults))
    usual_gap = np.array([180, 90, 30, 10])[np.digitize(score[drawn], [11, 19, 25])]
    due[drawn] = seen["day"] + usual_gap * rng.lognormal(0, 0.4, len(seen))
    updates = labs.assign(listing=seen["listing"], date=seen["day"].astype(DATE))
    return state.assign(score=score, due=due), updates
