"""A cohort, and the listings and flow table that it picks from a history."""

from collections.abc import Iterator
from datetime import date

import attrs
import numpy as np

from waitlist.domain.cohorts.rules import Rule, facts_at_listing
from waitlist.domain.history import History
from waitlist.domain.outcomes import DEFAULT_GROUPING, Grouping
from waitlist.domain.table import DATE, TEXT, Bools, Dates, Table, is_missing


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
    grouping: Grouping = DEFAULT_GROUPING

    def members(self, history: History) -> Bools:
        """Which listings are in the cohort."""
        return np.all([step.stays for step in self._steps(history)], axis=0)

    def select(self, history: History) -> Selection:
        """The members, with follow-up censored and removals grouped as the cohort says."""
        steps = list(self._steps(history))
        after = np.logical_and.accumulate([step.stays for step in steps])
        before = [after[0], *after[:-1]]
        remaining = after.sum(axis=1)
        undecided = [(step.undecided & met).sum() for step, met in zip(steps, before, strict=True)]
        flow = {
            "step": np.array([step.name for step in steps], dtype=TEXT),
            "removed": np.sum(before, axis=1) - remaining,
            "remaining": remaining,
            "undecided": np.array(undecided, dtype=np.int64),
            "note": np.array([step.note for step in steps], dtype=TEXT),
        }
        members = attrs.evolve(history.take(after[-1]), grouping=self.grouping)
        return Selection(members.followed_to(self._last_days(members)), Table(flow))

    def _steps(self, history: History) -> Iterator[_Step]:
        yield _Step("All listings", np.ones(len(history), dtype=bool))
        listed_on = history.listings["listed_on"]
        if first := self.listed_from:
            yield _Step(f"Listed before {first}", listed_on >= np.datetime64(first))
        if last := min(filter(None, [self.listed_until, self.followed_until]), default=None):
            yield _Step(f"Listed after {last}", listed_on <= np.datetime64(last))
        facts = facts_at_listing(history)
        for rule in self.rules:
            stays, undecided = rule.judge(facts)
            absent = [name for name in rule.fields if is_missing(facts[name]).all()]
            if absent and absent != rule.fields and not rule.keep:
                # The fields that are recorded decide, or every listing would count as undecided.
                usable = tuple(each for each in rule.alternatives if not each.keys() & absent)
                undecided = attrs.evolve(rule, alternatives=usable).judge(facts)[1] | (not usable)
            yield _Step(rule.name, stays, undecided, _unsupported(rule, absent))

    def _last_days(self, history: History) -> Dates:
        """The last day of each listing's follow-up; NaT where the cohort sets none."""
        last = np.full(len(history), self.followed_until, dtype=DATE)
        if self.follow_up_days is not None:
            limit = history.listings["listed_on"] + np.timedelta64(self.follow_up_days, "D")
            last = np.fmin(last, limit)
        if self.censor_at_exception:
            granted = history.updates.take(history.updates.get("exception") == 1)
            np.fmin.at(last, granted["listing"], granted["date"])
        return np.maximum(last, history.listings["listed_on"])


def _unsupported(rule: Rule, absent: list[str]) -> str | None:
    if not absent:
        return None
    extent = "Cannot be applied" if absent == rule.fields else "Applied in part"
    return f"{extent}: the data has no {' or '.join(absent)}"
