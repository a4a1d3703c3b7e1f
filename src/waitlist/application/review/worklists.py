"""The list as the team reviews it, and the worklists that are cut from it."""

from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.application.review.baselines import (
    UNTREATED,
    Baseline,
    baselines,
    explainer_of,
    moves,
)
from waitlist.application.review.conversation import gains_of
from waitlist.application.review.decisions import AT_DECISION, DECISION, latest_decisions
from waitlist.application.review.scored_list import (
    ScoredList,
    Since,
    list_to_compare,
    list_to_show,
    meeting_before,
)
from waitlist.application.rows import Rows
from waitlist.application.workspace import Workspace
from waitlist.domain.errors import NotFound
from waitlist.domain.extract import TYPED
from waitlist.domain.fields import LABS, recorded
from waitlist.domain.flags import as_flags, joined
from waitlist.domain.forecast import PUBLISHED_DAYS, chance_column
from waitlist.domain.history import History
from waitlist.domain.ledger import Meeting
from waitlist.domain.ports.store import Store
from waitlist.domain.review.explanation import TIME
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.scores import scores_of
from waitlist.domain.state import last_recorded
from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Bools,
    Column,
    Floats,
    Ints,
    Table,
    is_missing,
    pick,
    positions,
)

UNCONFIRMED = "status was typed in, and no export has confirmed it"

_WHO = ("patient_id", "name", "coordinator")
_WHOLE = Rows().whole | {"meld3_at_decision", "raised_score"}
#: The rows of `rising` give each of these before and now, whatever the causes were.
_COMPARED = (*LABS, "dialysis", "active", "exception", "status_1", *(f"{x}_bound" for x in LABS))
#: A cause of a rise in the chance of death is named if its share is this part of the largest.
_SMALLEST_CAUSE = 0.1


@attrs.frozen(eq=False)
class ListReview:
    """Those waiting `now`, compared with the list `before` and with the team's decisions."""

    now: ScoredList
    before: ScoredList | None
    rules: ReviewRules
    #: The team's latest decisions, as `latest_decisions` gives them.
    decided: Table = attrs.field(factory=Table)
    #: The meeting that saw `before`, if one did.
    last_meeting: Meeting | None = None
    #: The keys of those whose status was typed in, and is not that of the exports since.
    unconfirmed: Ints = attrs.field(factory=lambda: np.empty(0, np.int64))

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
        meeting = meeting_before(work.store, run, now.on) if since is None else None
        before = list_to_compare(work, now, meeting or since, rules.day, keys)
        decided = latest_decisions(work.store, now, rules.day)
        return cls(now, before, rules, decided, meeting, _unconfirmed(work.store, now))

    @cached_property
    def baselines(self) -> list[Baseline]:
        return baselines(self.now, self.before) if self.before is not None else []

    @cached_property
    def table(self) -> Table:
        """A row for each candidate of `now`, in that order."""
        now, state = self.now, self.now.features
        meld3, is_unconfirmed = now.forecasts["meld3"], np.isin(now.keys, self.unconfirmed)
        return Table(
            {
                **now.forecasts.select(["listing_id", "meld3"]).columns,
                "meld3_change": meld3 - self._earlier["meld3"],
                "compared_with": self._earlier["on"],
                **self._chances(),
                **person(state, now.history).columns,
                **self.rules.lab_schedule(state, now.history).columns,
                "flags": joined(as_flags({UNCONFIRMED: is_unconfirmed}), now.forecasts["flags"]),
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
        referred = self.table["referral"] != ""
        listed = self.table.take(referred).assign(**gains_of(self.now, referred).columns)
        return ordered(listed, -listed[self.risk], ~listed["needs_decision"])

    def decisions(self) -> Rows:
        """Those waiting about whom the team has decided, the newest decision first."""
        decided = self.table.take(~is_missing(self.table["decision"]))
        return ordered(decided, -decided[self.risk], -decided["decided_on"].astype(np.int64))

    def rising(self) -> Rows:
        """Those whose risk or MELD 3.0 has risen, largest rise first, with what got `worse`."""
        risen = self.table.take(self._has_risen)
        now = self.now.features.take(self._has_risen)
        parts = [one.features.assign(key=one.keys) for one in self._baselines_of_risen]
        then = _aligned(Table.concat([Table(), *parts]), risen["key"])
        causes = self.causes.take(~np.isin(self.causes["input"], [TIME, "model"]))
        worse = ["; ".join(causes["input"][causes["key"] == key]) for key in risen["key"]]
        risen = risen.assign(worse=np.array(worse, TEXT))
        for name in _COMPARED:
            risen = risen.assign(
                **{f"{name}_before": recorded(then, name), name: recorded(now, name)}
            )
        return ordered(risen, -risen["meld3_change"], -self._death_change[self._has_risen])

    @cached_property
    def causes(self) -> Table:
        """What raised the risk of each `key` in `rising`, the largest share first.

        Each row has an `input`, its value `before` and `now`, and its share of the change in the
        chance of `death` and in `meld3`.
        """
        day, explainer = self.rules.day, explainer_of(self.now, self.rules.day, ("meld3",))
        parts = [moves(explainer, self.now, one, day) for one in self._baselines_of_risen]
        found = Table.concat([Table({"row": np.empty(0, np.int64)}), *parts])
        found = found.completed({"input": TEXT, "death": NUMBER, "meld3": NUMBER})
        found = found.take(np.lexsort((-found["meld3"], -found["death"], found["row"])))
        largest = found["death"][np.searchsorted(found["row"], found["row"])]
        named = (found["death"] > 0) & (found["death"] >= _SMALLEST_CAUSE * largest)
        found = found.take(named | ((found["meld3"] > 0) & (found["input"] != TIME)))
        return found.assign(key=self.now.keys[found["row"]]).drop("row")

    @property
    def _death_change(self) -> Floats:
        change = f"{self.risk}_change"  # which only a model gives
        return self.table.completed({change: NUMBER})[change]

    @cached_property
    def _has_risen(self) -> Bools:
        return self.rules.has_risen(self._death_change, self.table["meld3_change"])

    @cached_property
    def _baselines_of_risen(self) -> list[Baseline]:
        risen = self.now.keys[self._has_risen]
        found = (one.take(np.isin(one.keys, risen)) for one in self.baselines)
        return [one for one in found if len(one.history)]

    @cached_property
    def _earlier(self) -> Table:
        """What each candidate is compared with. It is blank for anyone who has no baseline."""
        wanted = {"key": NUMBER, "on": DATE, "meld3": NUMBER, self.risk: NUMBER}
        parts = [one.forecasts(self.rules.day).select(wanted) for one in self.baselines]
        return _aligned(Table.concat([Table(), *parts]).completed(wanted), self.now.keys)

    def _chances(self) -> dict[str, Column]:
        now, day = self.now, self.rules.day
        decided = _aligned(self.decided, now.keys).completed(DECISION | AT_DECISION)
        decision = decided.select(DECISION).columns
        if now.loaded is None:
            risk = now.chance(UNTREATED, PUBLISHED_DAYS[-1])
            return {self.risk: risk, **decision, "meld3_at_decision": decided["meld3"]}
        chances = {name: now.chance(name, day) for name in ("death", UNTREATED, "transplant")}
        # A model lacks the cause only if its training data had no living donor.
        chances["deceased_donor"] = np.fmin(
            now.chance("deceased_donor", day), chances["transplant"]
        )
        death, meld3, before = chances["death"], now.forecasts["meld3"], self._earlier[self.risk]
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


def _unconfirmed(store: Store, now: ScoredList) -> Ints:
    """A typed status stands until an export changes its own, which it may never do."""
    history, rows = now.history, np.arange(len(now))
    updates, last = history.updates, history.last_update(*history.each_on(now.on))
    row = last_recorded(updates, "active", history.first_update[rows], last)
    earlier = last_recorded(updates, "active", history.first_update[rows], row - 1)
    active = recorded(updates, "active")
    changed = (row >= 0) & (pick(active, row) != np.nan_to_num(pick(active, earlier), nan=1))
    outlived = changed & (pick(updates["date"], row) < history.listings["followed_until"])
    batches = recorded(updates, "batch")[row[outlived]].astype(np.int64)
    typed = [one.id for one in store.batches(np.unique(batches).tolist()) if one.format == TYPED]
    return now.keys[outlived][np.isin(batches, typed)]


def is_absent(state: Table, history: History) -> Bools:
    """Whom the source's latest whole list lacks, though no removal has come."""
    return recorded(history.listings, "dropped_on") <= state["on"]


def person(state: Table, history: History) -> Table:
    """Who each candidate is, and where they stand in allocation."""
    priority = {"status 1": state["status_1"] == 1, "exception": state["exception"] == 1}
    return Table({name: recorded(state, name) for name in _WHO}).assign(
        **state.select(["sex", "blood_type", "diagnosis", "centre", "days_waited"]).columns,
        age=np.floor(state["age"]),
        status=np.where(state["active"] == 0, "inactive", "active").astype(TEXT),
        absent=is_absent(state, history),
        priority=as_flags(priority),
        **state.select(["status_1", "exception", "allocation_score"]).columns,
        above_meld3=state["allocation_score"] - state["meld3"],
    )


def _aligned(table: Table, keys: Ints) -> Table:
    return table.pick(positions(keys, recorded(table, "key"))).assign(key=keys)


def ordered(table: Table, *keys: Column) -> Rows:
    """Sort by the last of `keys` first, with missing values at the end."""
    return Rows(table.take(np.lexsort(keys)).columns, whole=_WHOLE)
