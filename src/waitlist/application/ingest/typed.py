"""What a person types about a stored patient: an update, a correction, a withdrawal or a merge."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import attrs
import numpy as np

from waitlist.application.ingest.storing import ingest, profile_of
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

_UPDATED = UPDATE_FIELDS | {EXCEPTION_UNTIL: Field(EXCEPTION_UNTIL, Kind.DATE)}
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
        listing = self._listing()
        if not is_blank(values.get(EXCEPTION_UNTIL)):
            values = {"exception": True, **values}
        profile = profile_of(self.store, listing["source"][0])
        updates = table_of([profile.translated(_given(values))], _UPDATED, profile.units).assign(
            **moments_of([moment])
        )
        bare = tuple(
            lab for lab in LABS if lab in values and not any(map(str.isalpha, str(values[lab])))
        )
        return self._store(listing, updates=_of(listing, updates), presumed_units=bare)

    def correct(self, values: Mapping[str, Any]) -> ImportSummary:
        listing = self._listing()
        values = profile_of(self.store, listing["source"][0]).translated(values)
        waits = str(values.get("outcome")).strip().casefold() == WAITING
        facts = table_of(
            [{n: v for n, v in _given(values).items() if not (waits and n == "outcome")}],
            _CORRECTED,
        )
        if waits:
            facts = facts.assign(outcome=np.array([WAITING], TEXT))
        dated = not is_blank(values.get("removed_on"))
        died = (
            not is_blank(values.get("died_on")) and facts.get("outcome", TEXT)[0] == Outcome.DEATH
        )
        if dated != (not waits and not is_blank(values.get("outcome"))) and not died:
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
            known = self._facts(listing)
            if known["removed_on"][0] == known.get("died_on", known["removed_on"].dtype)[0] and {
                "outcome",
                "died_on",
            } & set(named):
                named += ["outcome", "died_on"]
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

    def _store(self, listing: Table, **facts: Any) -> ImportSummary:
        extract = Extract(source=listing["source"][0], format=TYPED, reason=self.reason, **facts)
        return ingest(self.store, extract, today=self.today)


def _of(listing: Table, rows: Table) -> Table:
    """`rows`, each naming the one `listing`."""
    return rows.assign(
        **listing.select(["key", "listing_id"]).take(np.zeros(len(rows), int)).columns
    )


def _given(values: Mapping[str, Any]) -> Mapping[str, Any]:
    if all(is_blank(value) for value in values.values()):
        raise InvalidValue("nothing was given; name a field, as in creatinine=2.4")
    return values
