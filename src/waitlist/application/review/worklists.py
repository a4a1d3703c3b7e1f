"""The list as the team reviews it, and the worklists that are cut from it."""

from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.application.review.scored_list import ScoredList, Since, list_to_compare, list_to_show
from waitlist.application.rows import Rows
from waitlist.application.score import features_of
from waitlist.application.workspace import Workspace
from waitlist.domain.errors import NotFound
from waitlist.domain.events import REFERRAL
from waitlist.domain.fields import LABS, recorded
from waitlist.domain.flags import as_flags
from waitlist.domain.forecast import PUBLISHED_DAYS, chance_column
from waitlist.domain.history import History
from waitlist.domain.ports.store import Store
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.scores import Shown, scores_of, scores_shown
from waitlist.domain.state import last_recorded
from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Column,
    Ints,
    Table,
    is_missing,
    pick,
    positions,
    run_ends,
)

UNTREATED = "death_without_transplant"

_WHO = ("patient_id", "name", "coordinator")
_WHOLE = Rows().whole | {"meld3_at_decision", "raised_score"}
_DECIDED = {"decision": TEXT, "decided_on": DATE, "meld3": NUMBER, "death": NUMBER}
#: Which way each input moves when a candidate gets worse, or loses access to an organ.
_WORSE = {"bilirubin": 1, "inr": 1, "creatinine": 1, "sodium": -1, "albumin": -1, "dialysis": 1}
_WORSE |= {"active": -1, "exception": -1, "status_1": -1}


@attrs.frozen(eq=False)
class ListReview:
    """Those waiting `now`, compared with the list `before` and with the team's decisions."""

    now: ScoredList
    before: ScoredList | None
    rules: ReviewRules
    #: The team's latest decisions, as `decisions` gives them.
    decided: Table = attrs.field(factory=Table)

    @classmethod
    def of(
        cls,
        work: Workspace,
        run: int | None,
        on: date | None,
        since: Since | None,
        rules: ReviewRules,
        keys: Ints | None = None,
    ) -> Self:
        """Review a stored `run`, or the list `on` a day. See `list_to_show`."""
        now = list_to_show(work, run, on, rules.day, keys)
        before = list_to_compare(work, now, since, rules.day, keys)
        return cls(now, before, rules, decisions(work.store, now, rules.day))

    @cached_property
    def table(self) -> Table:
        """A row for each candidate of `now`, in that order."""
        now, state = self.now, self.now.features
        meld3 = now.forecasts["meld3"]
        return Table(
            {
                **now.forecasts.select(["listing_id", "meld3"]).columns,
                "meld3_change": meld3 - self._earlier("meld3"),
                **self._chances(),
                **person(state).columns,
                **self.rules.lab_schedule(state, now.history).columns,
                "flags": now.forecasts["flags"],
                **scores_of(state).drop("meld3").columns,
                **now.forecasts.select(["run_id", "on", "source", "key"]).columns,
            }
        )

    def column(self, outcome: str) -> str:
        """The name of an outcome's chance by the day of the rules."""
        return chance_column(outcome, self.rules.day)

    @property
    def risk(self) -> str:
        """The column that ranks the list. With no model it is MELD 3.0's published risk."""
        if self.now.loaded:
            return self.column("death")
        return chance_column(UNTREATED, PUBLISHED_DAYS[-1])

    def waiting(self) -> Rows:
        """Everyone, highest risk of death first."""
        return ordered(self.table, -self.table[self.risk])

    def worklist(self) -> Rows:
        """Those to consider for a living donor: first whoever needs a decision, then by risk."""
        if self.now.loaded is None:
            raise NotFound("The living-donor worklist needs a model; train one, or import one.")
        listed = self.table.take(self.table["referral"] != "")
        return ordered(listed, -listed[self.risk], ~listed["needs_decision"])

    def rising(self) -> Rows:
        """Those whose risk or MELD 3.0 has risen, largest rise first, with what got `worse`."""
        assert self.before is not None
        change = f"{self.risk}_change"  # which only a model gives
        death, meld3 = self.table.completed({change: NUMBER})[change], self.table["meld3_change"]
        risen, now = self.rules.has_risen(death, meld3), self.now.features
        then = features_of(self.before.history, self.before.on).pick(self._place_before)
        inputs: dict[str, Column] = {}
        for name in (*_WORSE, *(f"{lab}_bound" for lab in LABS)):
            inputs |= {f"{name}_before": recorded(then, name), name: recorded(now, name)}
        worse = {name: way * (now[name] - then[name]) > 0 for name, way in _WORSE.items()}
        table = self.table.assign(worse=as_flags(worse), **inputs)
        return ordered(table.take(risen), -meld3[risen], -death[risen])

    def changes(self, store: Store) -> Rows:
        """Who is new, removed, inactivated or reactivated since `before`, and on which day.

        Someone who came and went between the two lists is both new and removed.
        """
        assert self.before is not None
        now, before = self.now, self.before
        came = store.listed_after(before.on, now.history.batch)
        same = now.keys[now.forecasts["active"] == self._earlier("active")]
        keys = np.setdiff1d(np.r_[now.keys, before.keys, came] if now.is_whole else now.keys, same)
        history = store.history(keys=keys, batch=now.history.batch)
        history = history.take(is_missing(recorded(history.listings, "merged_into"))).until(now.on)
        keys, removed_on = history.listings["key"], recorded(history.listings, "removed_on")
        state = _scored(features_of(history, now.on))

        was_active = pick(before.forecasts["active"], positions(keys, before.keys))
        gone = ~np.isnat(removed_on)
        kinds = {
            "new": np.isnan(was_active) & (np.isin(keys, came) | before.is_whole),
            "removed": gone,
            "inactivated": ~gone & (was_active == 1) & (state["active"] == 0),
            "reactivated": ~gone & (was_active == 0) & (state["active"] == 1),
        }
        status_on = pick(history.updates["date"], _last_with(history, state, "active"))
        table = state.select(["listing_id", *scores_shown(Shown.EVERYWHERE)]).assign(
            change=as_flags(kinds),
            changed_on=np.select([gone, kinds["new"]], [removed_on, state["listed_on"]], status_on),
            outcome=recorded(history.listings, "outcome"),
            **self.table.select([self.risk, "flags"]).pick(positions(keys, now.keys)).columns,
            **person(state).columns,
            source=state["source"],
            key=keys,
        )
        kind = np.argmax(list(kinds.values()), axis=0)
        changed = table["change"] != ""
        return ordered(table.take(changed), table["changed_on"][changed], kind[changed])

    def _earlier(self, name: str) -> Column:
        """A column of the earlier forecasts, missing for those who were not among them."""
        if self.before is None:
            return np.full(len(self.now), np.nan)
        return pick(self.before.forecasts.completed({name: NUMBER})[name], self._place_before)

    @cached_property
    def _place_before(self) -> Ints:
        return positions(self.now.keys, self.before.keys if self.before else self.now.keys[:0])

    def _chances(self) -> dict[str, Column]:
        now, day = self.now, self.rules.day
        decided = _aligned(self.decided, now.keys).completed(_DECIDED)
        decision = decided.select(["decision", "decided_on"]).columns
        if now.loaded is None:
            return {self.risk: now.chance(UNTREATED, PUBLISHED_DAYS[-1]), **decision}
        chances = {name: now.chance(name, day) for name in ("death", UNTREATED, "transplant")}
        # A model lacks the cause only if its training data had no living donor.
        chances["deceased_donor"] = np.fmin(
            now.chance("deceased_donor", day), chances["transplant"]
        )
        death, meld3, before = chances["death"], now.forecasts["meld3"], self._earlier(self.risk)
        risen = self.rules.has_risen(death - decided["death"], meld3 - decided["meld3"])
        reasons = self.rules.referral_reasons(
            now.forecasts.select(["meld3", "lab_age"]).assign(**chances, risen=risen)
        )
        return {
            self.risk: death,
            f"{self.risk}_before": before,
            f"{self.risk}_change": death - before,
            **{self.column(name): values for name, values in chances.items()},
            self.column("meld3_risk"): self.rules.meld3_risk(meld3),
            "referral": reasons,
            **decision,
            f"{self.risk}_at_decision": decided["death"],
            "meld3_at_decision": decided["meld3"],
            "needs_decision": (reasons != "") & (is_missing(decision["decision"]) | risen),
        }


def decisions(store: Store, now: ScoredList, day: int) -> Table:
    """The latest `decision` about each `key` that has one, with `meld3` and `death` at the time.

    Those come from the facts known when it was entered, and from the model of `now`, so that
    neither a later result nor another model can hide or feign a rise.
    """
    said = store.events(now.keys, kind=REFERRAL.name, batch=now.history.batch)
    if not len(said):
        return Table()
    said = said.take(said["date"] <= np.datetime64(now.on))
    latest = said.take(run_ends(said["key"]))
    made = Table({"key": latest["key"], "decision": latest["text"], "decided_on": latest["date"]})
    together: dict[tuple[date, int], list[int]] = {}
    for one in latest.records():
        together.setdefault((one["date"], int(one["said_in"])), []).append(one["key"])
    risks = [Table()]
    for (on, batch), keys in together.items():
        history = store.history(keys=np.array(keys), batch=batch)
        then = ScoredList.unstored(history, now.loaded, on, [day])
        risks.append(
            then.forecasts.select(["key", "meld3"]).assign(death=then.chance("death", day))
        )
    return made.assign(**_aligned(Table.concat(risks), made["key"]).drop("key").columns)


def _scored(state: Table) -> Table:
    return state.assign(**scores_of(state).columns)


def person(state: Table) -> Table:
    """Who each candidate is, and where they stand in allocation."""
    priority = {"status 1": state["status_1"] == 1, "exception": state["exception"] == 1}
    return Table({name: recorded(state, name) for name in _WHO}).assign(
        **state.select(["sex", "blood_type", "diagnosis", "centre", "days_waited"]).columns,
        age=np.floor(state["age"]),
        status=np.where(state["active"] == 0, "inactive", "active").astype(TEXT),
        priority=as_flags(priority),
        **state.select(["status_1", "exception", "allocation_score"]).columns,
        above_meld3=state["allocation_score"] - state["meld3"],
    )


def _last_with(history: History, state: Table, name: str) -> Ints:
    """The row of each listing's latest update that has a `name`, or -1."""
    rows = np.arange(len(history))
    span = history.first_update[rows], history.last_update(rows, state["on"])
    return last_recorded(history.updates, name, *span)


def _aligned(table: Table, keys: Ints) -> Table:
    return table.pick(positions(keys, recorded(table, "key"))).assign(key=keys)


def ordered(table: Table, *keys: Column) -> Rows:
    """Sort by the last of `keys` first, with missing values at the end."""
    return Rows(table.take(np.lexsort(keys)).columns, whole=_WHOLE)
