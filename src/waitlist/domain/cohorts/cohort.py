"""A cohort, and the listings and flow table that it picks from a history."""

from collections.abc import Iterator
from datetime import date
from itertools import product

import attrs
import numpy as np

from waitlist.domain.cohorts.rules import Rule, facts_at_listing
from waitlist.domain.fields import recorded
from waitlist.domain.history import History
from waitlist.domain.outcomes import (
    DATES_MAY_DIFFER_BY,
    DEFAULT_GROUPING,
    Grouping,
    Outcome,
    is_transplant,
)
from waitlist.domain.table import (
    DATE,
    TEXT,
    Bools,
    Dates,
    Ints,
    Table,
    Texts,
    days_between,
    is_missing,
    run_starts,
)


@attrs.frozen(eq=False)
class Selection:
    """A cohort's listings, and how they were arrived at.

    `flow` has a row per step: `step`, `removed`, `remaining`, `undecided` (listings for which a
    missing value could have changed the answer) and a `note` where the data cannot support it.
    """

    history: History
    flow: Table


@attrs.frozen(eq=False)
class _Step:
    name: str
    stays: Bools
    undecided: Bools | bool = False
    note: str | None = None


@attrs.frozen(kw_only=True)
class Cohort:
    """Who is in, how their removals are grouped into causes, and when follow-up stops."""

    name: str
    rules: tuple[Rule, ...] = ()
    listed_from: date | None = None
    listed_until: date | None = None
    #: Follow-up is censored on this date, this long after listing, and at the first exception.
    followed_until: date | None = None
    follow_up_days: int | None = None
    censor_at_exception: bool = False
    #: A patient listed at two centres at once keeps the first listing, which a transplant at
    #: either centre ends.
    once_per_patient: bool = False
    #: A removal that is followed by death within this many days counts as one for being too sick.
    death_after_removal_days: int | None = None
    #: Leave out those already waiting when their source's records begin. They are there because
    #: they survived, which biases any analysis from the day of listing.
    only_from_listing: bool = False
    grouping: Grouping = DEFAULT_GROUPING

    def members(self, history: History) -> Bools:
        """Which listings are in the cohort."""
        return _staying(self._steps(history))

    def flow(self, history: History) -> Table:
        """See `Selection.flow`."""
        return _flow(self._steps(history))

    def select(self, history: History) -> Selection:
        """The members, with follow-up censored and removals grouped as the cohort says."""
        steps = self._steps(history)
        listings = history.listings.assign(outcome=self._outcomes(history))
        members = attrs.evolve(history, listings=listings, grouping=self.grouping)
        members = members.take(_staying(steps))
        return Selection(members.followed_to(self._last_days(members)), _flow(steps))

    def _steps(self, history: History) -> list[_Step]:
        steps = list(self._rule_steps(history))
        if self.once_per_patient:
            eligible = _staying(steps)
            steps.append(_Step("Already listed elsewhere", ~_already_waiting(history, eligible)))
        return steps

    def _rule_steps(self, history: History) -> Iterator[_Step]:
        yield _Step("All listings", np.ones(len(history), dtype=bool))
        listed_on = history.listings["listed_on"]
        if first := self.listed_from:
            yield _Step(f"Listed before {first}", listed_on >= np.datetime64(first))
        if last := min(filter(None, [self.listed_until, self.followed_until]), default=None):
            yield _Step(f"Listed after {last}", listed_on <= np.datetime64(last))
        if self.only_from_listing and (late := history.entry > listed_on).any():
            yield _Step("Listed before the records begin", ~late)
        facts = facts_at_listing(history)
        for rule in self.rules:
            stays, undecided = rule.judge(facts)
            absent = [name for name in rule.fields if is_missing(facts[name]).all()]
            if absent and absent != rule.fields and not rule.keep:
                # The fields that are recorded decide, or every listing would count as undecided.
                usable = tuple(each for each in rule.alternatives if not each.keys() & absent)
                undecided = attrs.evolve(rule, alternatives=usable).judge(facts)[1] | (not usable)
            yield _Step(rule.name, stays, undecided, _unsupported(rule, absent))

    def _outcomes(self, history: History) -> Texts:
        """How each listing ended, once what the patient's other records show is allowed for."""
        outcome = recorded(history.listings, "outcome").copy()
        if self.once_per_patient:
            for row, there in _transplanted_elsewhere(history):
                outcome[row] = outcome[there]
        if self.death_after_removal_days is not None:
            survived = days_between(history.end, recorded(history.listings, "died_on"))
            unexplained = (outcome == Outcome.OTHER) | (outcome == Outcome.IMPROVED)
            outcome[unexplained & (survived <= self.death_after_removal_days)] = "too_sick"
        return outcome

    def _last_days(self, history: History) -> Dates:
        """The last day of each listing's follow-up; NaT where the cohort sets none."""
        last = np.full(len(history), self.followed_until, dtype=DATE)
        if self.follow_up_days is not None:
            limit = history.listings["listed_on"] + np.timedelta64(self.follow_up_days, "D")
            last = np.fmin(last, limit)
        if self.censor_at_exception:
            granted = history.updates.take(recorded(history.updates, "exception") == 1)
            np.fmin.at(last, granted["listing"], granted["date"])
        return np.maximum(last, history.listings["listed_on"])


def _staying(steps: list[_Step]) -> Bools:
    return np.all([step.stays for step in steps], axis=0)


def _flow(steps: list[_Step]) -> Table:
    after = np.logical_and.accumulate([step.stays for step in steps])
    before = [after[0], *after[:-1]]
    remaining = after.sum(axis=1)
    undecided = [(step.undecided & met).sum() for step, met in zip(steps, before, strict=True)]
    return Table(
        {
            "step": np.array([step.name for step in steps], dtype=TEXT),
            "removed": np.sum(before, axis=1) - remaining,
            "remaining": remaining,
            "undecided": np.array(undecided, dtype=np.int64),
            "note": np.array([step.note for step in steps], dtype=TEXT),
        }
    )


def _listings_by_patient(history: History) -> Iterator[Ints]:
    """The rows of each patient who has several, earliest first."""
    patient = history.patient
    order = np.lexsort((history.listings["listed_on"], patient))
    order = order[np.bincount(patient)[patient[order]] > 1]
    return iter(np.split(order, np.flatnonzero(run_starts(patient[order]))[1:]))


def _already_waiting(history: History, eligible: Bools) -> Bools:
    """The listings made while an earlier one of the patient was open and in the cohort."""
    repeats = np.zeros(len(history), dtype=bool)
    for rows in _listings_by_patient(history):
        open_until = np.datetime64("NaT", "D")
        for row in rows[eligible[rows]]:
            listed_on = history.listings["listed_on"][row]
            repeats[row] = listed_on < open_until
            open_until = open_until if repeats[row] else history.end[row]
    return repeats


def _transplanted_elsewhere(history: History) -> Iterator[tuple[int, int]]:
    """Each listing closed as an other removal because of a transplant, and that transplant's."""
    outcome, listed_on = recorded(history.listings, "outcome"), history.listings["listed_on"]
    transplanted, end = is_transplant(outcome), history.end
    for rows in _listings_by_patient(history):
        for row, there in product(rows[outcome[rows] == Outcome.OTHER], rows[transplanted[rows]]):
            together = listed_on[there] <= end[row] and listed_on[row] < end[there]
            if together and end[there] <= end[row] + DATES_MAY_DIFFER_BY:
                yield row, there


def _unsupported(rule: Rule, absent: list[str]) -> str | None:
    if not absent:
        return None
    extent = "Cannot be applied" if absent == rule.fields else "Applied in part"
    return f"{extent}: the data has no {' or '.join(absent)}"
