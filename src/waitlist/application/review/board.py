"""The list as the team reviews it, and the worklists that are cut from it."""

from datetime import date
from typing import Self

import attrs
import numpy as np

from waitlist.application.changes import changes
from waitlist.application.review.snapshot import Snapshot, features_of
from waitlist.application.rows import Rows
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.forecast import PUBLISHED_DAYS, chance_column
from waitlist.domain.ledger import RunEntry
from waitlist.domain.ports.store import Store
from waitlist.domain.review.inputs import in_words
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.table import Column, Table

#: Stands in for the forecast where there is no model.
PUBLISHED_RISK = chance_column("death_without_transplant", PUBLISHED_DAYS[-1])


@attrs.frozen(eq=False)
class Board:
    """A row of `table` for each candidate of `snapshot`, compared with the run `since`."""

    snapshot: Snapshot
    since: RunEntry | None
    rules: ReviewRules
    table: Table

    @classmethod
    def of(cls, store: Store, now: Snapshot, since: RunEntry | None, rules: ReviewRules) -> Self:
        moved = Table({"key": now.keys})
        if since:
            moved = changes(store, since.id, now.run.id)
            moved = moved.take(moved["status"] != "dropped")
        columns = {
            **now.forecasts.select(["listing_id", "meld3"]).columns,
            "meld3_change": moved.get("meld3_change"),
            **_chances(now, moved, rules),
            **_person(now.features).columns,
            **rules.lab_schedule(now.features).columns,
            **now.forecasts.select(["flags", "meld_na", "meld", "run_id", "on", "source"]).columns,
            "key": now.keys,
        }
        return cls(now, since, rules, Table(columns))

    def column(self, outcome: str) -> str:
        """The name of an outcome's chance by the day of the rules."""
        return chance_column(outcome, self.rules.day)

    def waiting(self) -> Rows:
        """Everyone, highest risk of death first."""
        risk = self.column("death") if self.snapshot.served else PUBLISHED_RISK
        return _ordered(self.table, -self.table.get(risk))

    def worklist(self) -> Rows:
        """Those to consider for a living donor, highest risk of death first."""
        if self.snapshot.served is None:
            raise NotFound("The living-donor worklist needs a model; train one, or import one.")
        everyone = self.waiting()
        return everyone.take(everyone["referral"] != "")

    def rising(self) -> Rows:
        """Those whose risk or MELD 3.0 has risen, largest rise first."""
        death, meld3 = self.table.get(f"{self.column('death')}_change"), self.table["meld3_change"]
        risen = (death >= self.rules.rise) | (meld3 >= self.rules.meld3_rise)
        return _ordered(self.table.take(risen), -meld3[risen], -death[risen])

    def labs_due(self) -> Rows:
        return _due(self.table)


def labs_due(store: Store, on: date, rules: ReviewRules) -> Rows:
    """Those waiting on a day whose labs are overdue, incomplete or soon due. Needs no run."""
    state = features_of(store.history(waiting_on=on).until(on), on)
    listed = state.select(["listing_id", "meld3"]).assign(
        **rules.lab_schedule(state).columns, **_person(state).columns, source=state["source"]
    )
    return _due(listed)


def _due(table: Table) -> Rows:
    due = table.take(table["labs"] != "")
    return _ordered(due, np.nan_to_num(due["days_left"], nan=-np.inf))


def _chances(now: Snapshot, moved: Table, rules: ReviewRules) -> dict[str, Column]:
    stored = now.forecasts
    if now.served is None:
        return {PUBLISHED_RISK: stored.get(PUBLISHED_RISK)}
    if rules.day not in now.run.days:
        days = ", ".join(map(str, now.run.days))
        raise InvalidValue(f"Run {now.run.id} has no day {rules.day}; choose one of {days}.")
    death, transplant, deceased_donor, published = (
        chance_column(name, rules.day)
        for name in ("death", "transplant", "deceased_donor", "meld3_risk")
    )
    # A model lacks the cause only if its training data had no living donor.
    access = stored.get(deceased_donor if deceased_donor in stored else transplant)
    return {
        death: stored.get(death),
        f"{death}_before": moved.get(f"{death}_before"),
        f"{death}_change": moved.get(f"{death}_change"),
        transplant: stored.get(transplant),
        deceased_donor: access,
        published: rules.meld3_risk(stored["meld3"]),
        "referral": rules.referral_reasons(stored.get(death), access, stored["meld3"]),
    }


def _person(state: Table) -> Table:
    return state.select(["sex", "blood_type", "diagnosis", "centre", "days_waited"]).assign(
        age=np.floor(state["age"]), status=in_words("active", state["active"])
    )


def _ordered(table: Table, *keys: Column) -> Rows:
    """Sorted by the last of `keys` first, with missing values at the end."""
    return Rows(table.take(np.lexsort(keys)).columns)
