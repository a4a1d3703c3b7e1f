"""What a person types about a stored patient: an update, a correction, a withdrawal or a merge."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import attrs
import numpy as np

from waitlist.application.ingest.storing import ingest, profile_of, store_update
from waitlist.application.ingest.summary import ImportSummary
from waitlist.domain.candidate import moments_of, table_of
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.extract import TYPED, Extract
from waitlist.domain.fields import (
    EXCEPTION_UNTIL,
    LABS,
    LISTING_FIELDS,
    PERSONAL_FIELDS,
    UPDATE_FIELDS,
    Field,
    Kind,
)
from waitlist.domain.identity import Register
from waitlist.domain.outcomes import WAITING, Outcome
from waitlist.domain.ports.store import Store
from waitlist.domain.table import TEXT, Table, is_blank
from waitlist.domain.vocabulary import Unreadable, is_unknown, meaning

_UPDATED = UPDATE_FIELDS | {EXCEPTION_UNTIL: Field(EXCEPTION_UNTIL, Kind.DATE)}
_STATUSES = {"active": {"active": True}, "inactive": {"active": False}}
_STATUSES["status_1"] = {"active": True, "status_1": True}
_DEATH = ("outcome", "died_on")
_CORRECTED = LISTING_FIELDS | {name: Field(name, Kind.TEXT) for name in PERSONAL_FIELDS}


@attrs.frozen
class Amendment:
    """A person's change to the listing that an identifier means, with their reason for it."""

    store: Store
    identifier: str
    source: str | None
    today: date
    reason: str | None

    def update(self, moment: date, values: Mapping[str, Any]) -> ImportSummary:
        if not is_blank(values.get(EXCEPTION_UNTIL)):
            values = {"exception": True, **values}
        with self.store.together(create=False), self.store.facts() as facts:
            listing = self._listing()
            profile = facts.profile(listing["source"][0])
            given = profile.translated(_given(values))
            if "status" in given and "status" not in facts.kept_kinds():
                given = _of_status(str(given.pop("status"))) | given
            update = table_of([given], _UPDATED, profile.units)
            update = _of(listing, update.assign(**moments_of([moment])))
            converted = tuple(
                lab
                for lab in update.select(LABS).names
                if profile.units.get(lab) not in (None, UPDATE_FIELDS[lab].unit)
                and not any(map(str.isalpha, str(given[lab])))
            )
            extract = self._extract(listing, updates=update, presumed_units=converted)
            return store_update(facts, extract, self.today)

    def correct(self, values: Mapping[str, Any]) -> ImportSummary:
        listing = self._listing()
        values = profile_of(self.store, listing["source"][0]).translated(_given(values))
        facts = table_of([values], _CORRECTED)
        outcome, dated = facts.get("outcome", TEXT)[0], not is_blank(values.get("removed_on"))
        if outcome is None and not is_unknown(str(values.get("outcome") or "")):
            facts = facts.assign(outcome=np.array([WAITING], TEXT))
        dated_by_death = outcome == Outcome.DEATH and not is_blank(values.get("died_on"))
        if dated != (outcome is not None) and not dated_by_death:
            raise InvalidValue("give outcome and removed_on together")
        if "age" in values and not np.isnat(self._facts(listing)["birth_date"][0]):
            raise InvalidValue("age follows from this listing's birth_date; correct that instead")
        return self._store(listing, listings=_of(listing, facts))

    def withdraw(self, moment: date | None, fields: Sequence[str]) -> ImportSummary:
        """Take back values of the update at `moment`, or with no moment, of the listing itself."""
        listing, named = self._listing(), list(fields)
        if moment is None:
            if dated := set(fields) & (UPDATE_FIELDS.keys() - LISTING_FIELDS.keys()):
                raise InvalidValue(f"give the date of the {min(dated)} to withdraw")
            named = ["outcome" if field == "removed_on" else field for field in fields]
            died_waiting = self._facts(listing).get("outcome", TEXT)[0] == Outcome.DEATH
            if died_waiting and set(named).intersection(_DEATH):
                named += _DEATH
        if not fields or "listed_on" in fields:
            raise InvalidValue("name the fields to withdraw; listed_on can only be corrected")
        when = moments_of([moment] * len(named)) if moment else {}
        withdrawals = _of(listing, Table({"field": np.array(named, dtype=TEXT), **when}))
        summary = self._store(listing, withdrawals=withdrawals)
        if not summary.withdrawn:
            raise NotFound(
                f"Listing {self.identifier!r} has no {' or '.join(fields)}"
                f"{f' on {moment}' if moment else ''} to withdraw."
            )
        return summary

    def merge(self, into: str) -> ImportSummary:
        """`into` may be a number that the store has not met."""
        listing = self._listing()
        retired, into = self._patient(listing), into.strip()
        try:
            into = self._patient(self.store.find([into], listing["source"][0]))
        except NotFound:
            if not into:
                raise InvalidValue("name the patient to merge into") from None
        if retired == into:
            raise InvalidValue(f"these are one patient already, known as {into!r}")
        merges = Table({"patient_id": np.array([retired], TEXT), "into": np.array([into], TEXT)})
        return self._store(listing, merges=merges)

    def _listing(self) -> Table:
        return self.store.find([self.identifier], self.source)

    def _facts(self, listing: Table) -> Table:
        return self.store.history(keys=listing["key"]).listings

    def _patient(self, listing: Table) -> str:
        return str(Register(self._facts(listing)).patient[0])

    def _extract(self, listing: Table, **told: Any) -> Extract:
        return Extract(source=listing["source"][0], format=TYPED, reason=self.reason, **told)

    def _store(self, listing: Table, **told: Any) -> ImportSummary:
        return ingest(self.store, self._extract(listing, **told), today=self.today)


def _of(listing: Table, rows: Table) -> Table:
    """`rows`, each naming the one `listing`."""
    return rows.assign(
        **listing.select(["key", "listing_id"]).take(np.zeros(len(rows), int)).columns
    )


def _of_status(word: str) -> dict[str, Any]:
    with suppress(Unreadable):
        if values := _STATUSES.get(meaning("status", word)):
            return values
    raise InvalidValue("status is active, inactive or status 1; record a removal with correct")


def _given(values: Mapping[str, Any]) -> Mapping[str, Any]:
    if all(is_blank(value) for value in values.values()):
        raise InvalidValue("nothing was given; name a field, as in creatinine=2.4")
    return values
