"""Who is in the study, and which of its three sets each candidate falls in."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import attrs
import numpy as np

from waitlist.domain.cohorts import Cohort
from waitlist.domain.errors import BeyondFollowUp, InvalidValue, TooFewEvents
from waitlist.domain.fields import FIELDS, kept
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause
from waitlist.domain.race import is_race
from waitlist.domain.scores import child_pugh
from waitlist.domain.state import state_on
from waitlist.domain.table import NUMBER, Bools, Dates, Table
from waitlist.research.meld3.form import Sample
from waitlist.survival.folds import held_out

DAYS = 90
DEVELOPMENT, VALIDATION, LATER = "Development", "Validation", "Later period"
VALIDATION_SHARE = 0.3
#: Unless a date is given, the later period is this share of the listings.
LATER_SHARE = 0.15
FEWEST_DEATHS_PER_VARIABLE = 5

_MELD_NA_LABS = ("bilirubin", "inr", "creatinine", "sodium")


@attrs.frozen(eq=False)
class Population:
    """The candidates with every input on the day of listing. `sample.state` has `patient`."""

    sample: Sample
    #: The cohort's flow table, continued down to `sample`.
    flow: Table
    #: Masks over `sample`. The later period is absent if nobody is in it.
    sets: Mapping[str, Bools]
    later_from: date

    def __getitem__(self, name: str) -> Sample:
        return self.sample.take(self.sets[name])


def enrol(
    history: History, cohort: Cohort, variables: Sequence[str], later_from: date | None, seed: int
) -> Population:
    """Cut the cohort, set the later period aside, and split the rest 70/30 by patient."""
    days = min(cohort.follow_up_days or DAYS, DAYS)
    within = attrs.evolve(cohort, follow_up_days=days, only_from_listing=True)
    selection = within.select(history)
    if not len(selection.history):
        raise TooFewEvents(
            f"none of the {len(history):,} stored listings is in the cohort {cohort.name!r}"
        )
    members = _on_listing_day(selection.history, variables)
    sample = _complete(members, variables)
    flow = _continued(selection.flow, "A lab or variable missing on the day of listing", sample)

    later_from = later_from or _start_of_later_period(sample.state["listed_on"])
    later, patient = sample.state["listed_on"] >= np.datetime64(later_from), sample.state["patient"]
    unseen = ~(later & np.isin(patient, patient[~later]))
    sample, later = sample.take(unseen), later[unseen]
    flow = _continued(flow, "In the later period, but also listed before it", sample)

    earlier, validation = sample.take(~later), np.zeros(len(sample), dtype=bool)
    validation[~later] = held_out(
        earlier.died.astype(np.int64), VALIDATION_SHARE, patient=earlier.state["patient"], seed=seed
    )
    sets = {DEVELOPMENT: ~later & ~validation, VALIDATION: validation}
    population = Population(
        sample, flow, sets | ({LATER: later} if later.any() else {}), later_from
    )
    _check_enough(population, len(variables))
    return population


def _on_listing_day(history: History, variables: Sequence[str]) -> Sample:
    state = state_on(history, np.arange(len(history)), history.listings["listed_on"])
    own = kept([*history.listings.names, *history.updates.names])
    own = [name for name in own if not is_race(name)]
    usable = [n for n in ("female", *FIELDS, *own) if n in state and state[n].dtype == NUMBER]
    for name in variables:
        if name in history.overwritten:
            raise InvalidValue(
                f"{name!r} cannot be a variable: its source keeps only the latest value, "
                "which would give the outcome away"
            )
        if name not in usable:
            raise InvalidValue(
                f"{name!r} cannot be a variable of a score. Race never is; otherwise choose from "
                f"the numbers and yes/no facts: {', '.join(dict.fromkeys(usable))}."
            )
    state = state.assign(patient=history.patient, child_pugh=child_pugh(state))
    return Sample(state, history.days, history.cause == Cause.DEATH)


def _complete(members: Sample, variables: Sequence[str]) -> Sample:
    """Those whom every score can rank, so that all are compared on the same candidates."""
    state = members.state
    needed = list(dict.fromkeys([*variables, *_MELD_NA_LABS]))
    for_meld3 = [name for name in ("female", "albumin") if not np.isnan(state[name]).all()]
    sample = members.having(*needed, *for_meld3, "meld_na")
    if not len(sample):
        missing = {name: np.isnan(state[name]).sum() for name in [*needed, *for_meld3]}
        counts = ", ".join(f"{name} for {count:,}" for name, count in missing.items() if count)
        raise InvalidValue(
            f"none of the cohort's {len(members):,} candidates can be scored on the day of listing"
            + (f"; missing are {counts}" if counts else "")
            + ". Import the labs of that day, or leave out a variable that is not recorded."
        )
    return sample


def _continued(flow: Table, step: str, remaining: Sample) -> Table:
    removed = flow["remaining"][-1] - len(remaining)
    row = {"step": step, "removed": removed, "remaining": len(remaining), "undecided": 0}
    return Table.concat([flow, Table.of_records([row])])


def _start_of_later_period(listed_on: Dates) -> date:
    last_earlier = np.sort(listed_on)[int((1 - LATER_SHARE) * len(listed_on))]
    return last_earlier.item() + timedelta(days=1)


def _check_enough(population: Population, variables: int) -> None:
    development = population[DEVELOPMENT]
    needed = FEWEST_DEATHS_PER_VARIABLE * max(variables, 4)
    if development.deaths < needed:
        raise TooFewEvents(
            f"too few deaths to derive a score: the development set has {development.deaths} "
            f"within {DAYS} days among {len(development):,} candidates listed before "
            f"{population.later_from}, and {variables} variables need at least {needed}. "
            "Use more listings, a wider cohort or fewer variables."
        )
    if (longest := development.days.max()) < DAYS:
        raise BeyondFollowUp(
            f"the study needs {DAYS} days of follow-up, and the longest is {longest} days"
        )
