"""What a person types about a stored patient: an update, a correction, a withdrawal or a merge.

Each is checked against the `Patient` as they stand, and then stored like any other statement.
"""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import attrs
import numpy as np

from waitlist.application.ingest.storing import Import
from waitlist.application.ingest.summary import ImportSummary
from waitlist.domain.candidate import Event, Listing, Patient, Update
from waitlist.domain.candidate_tables import event_row, patient_of, table_of
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.events import EVENT_KINDS
from waitlist.domain.extract import TYPED, Extract
from waitlist.domain.fields import (
    EXCEPTION_UNTIL,
    LABS,
    LISTING_FIELDS,
    NOTES,
    PERSONAL_FIELDS,
    UPDATE_FIELDS,
    recorded,
)
from waitlist.domain.history import History
from waitlist.domain.moments import UNTIMED
from waitlist.domain.outcomes import WAITING, Outcome
from waitlist.domain.result import Status
from waitlist.domain.table import TEXT, Table, is_blank
from waitlist.domain.typed_values import as_date, read_values, second_of
from waitlist.domain.vocabulary import Unreadable, is_unknown, meaning
from waitlist.record.corrections import TYPED_COLUMNS
from waitlist.record.demographics import mismatched
from waitlist.record.identity import Register
from waitlist.record.intake import EVENT_COLUMNS
from waitlist.record.ports import Facts, RecordStore
from waitlist.record.revision import Stored
from waitlist.record.statements import Statements, is_carried

Row = dict[str, Any]

_STATUSES = {
    "active": {"active": True},
    "inactive": {"active": False},
    "status_1": {"active": True, "status_1": True},
}
_DEATH = ("removed_on", "died_on")
_EVENTS = EVENT_KINDS.keys() - UPDATE_FIELDS.keys()


def patient(store: RecordStore, identifier: str, source: str | None) -> Patient:
    """The person whom an identifier of a patient, or of one of their listings, means."""
    listing = store.find([identifier], source)
    known_as = Register(store.history(keys=listing["key"]).listings).patient[0]
    keys = store.find_patient(known_as, listing["source"][0])
    return patient_of(store.history(keys=keys), store.events(keys))


def correctable_results(store: RecordStore, key: int) -> list[tuple[str, Update]]:
    """Each lab of a listing that its moment picks out, with its update; the latest first.

    Of two results that share a moment, a correction or a withdrawal is about the later.
    """
    keys = np.array([key])
    (listing,) = patient_of(store.history(keys=keys), store.events(keys)).listings
    found, met = [], set()
    for update in reversed(listing.updates):
        for lab in (lab for lab in LABS if getattr(update, lab) is not None):
            if (lab, update.date) not in met:
                found.append((lab, update))
            met |= {(lab, update.date), (lab, as_date(update.date))}
    return found


@attrs.frozen
class Amendment:
    """A person's change to the listing that an identifier means, with their reason for it."""

    store: RecordStore
    identifier: str
    source: str | None
    now: dt.datetime
    reason: str | None

    @contextmanager
    def _opened(self, moment: dt.date | None = None) -> Iterator["_Subject"]:
        """With a `moment`, the subject has the updates of its day and no facts of the listing."""
        with self.store.together(create=False), self.store.facts() as facts:
            (found,) = self.store.find([self.identifier], self.source).records()
            key, source = found["key"], found["source"]
            stored = Stored.of(facts, source, Statements(), np.array([key]))
            own, updates = stored.register.listings, stored.record.updates
            own, day = own.take(own["key"] == key), np.datetime64(moment and as_date(moment), "D")
            updates = updates.take((updates["key"] == key) & (updates["date"] == day))
            updates = updates.drop("key", "draw").assign(listing=np.zeros(len(updates), np.int64))
            shown = own.select(["key", "listing_id", "listed_on"]) if moment else own
            person = patient_of(History(shown, updates), stored.record.events)
            yield _Subject(self, facts, source, key, person, Register(own).successors, stored)

    def update(self, moment: dt.date, values: Mapping[str, Any]) -> ImportSummary:
        with self._opened(moment) as subject:
            contract = subject.facts.contract(subject.source)
            given = contract.translated(_given(values))
            if not is_blank(given.get(EXCEPTION_UNTIL)):
                given = {"exception": True, **given}
            if "status" in given and "status" not in subject.facts.kept_kinds():
                given = _of_status(str(given.pop("status"))) | given
            events = _events_in(given, moment)
            units = {lab: unit for lab in LABS if (unit := contract.unit(lab))}
            update = Update.of(moment, read_values(given, UPDATE_FIELDS, units))
            converted = tuple(
                lab
                for lab, unit in units.items()
                if unit != UPDATE_FIELDS[lab].unit
                and not any(map(str.isalpha, str(given.get(lab))))
            )
            said = Statements(
                typed_values=subject.rows(
                    self._typed_values(subject.listing, update), TYPED_COLUMNS
                ),
                events=subject.events([event_row(event) for event in events], Status.FINAL),
            )
            return subject.save(said, presumed_units=converted)

    def _typed_values(self, listing: Listing, update: Update) -> list[Row]:
        values, moment = update.facts(), update.date
        notes = {note for notes in NOTES.values() for note in notes}
        typed_at = second_of(self.now) if as_date(moment) == self.now.date() else None
        typed_values = []
        for name in (name for name in values if name not in notes):
            earlier = listing.updates_at(moment, name)
            # It stays with the draw that it replaces, even if the source then changes that draw.
            latest = _about(name, earlier[-1].date)["second"] if earlier else typed_at
            typed_values.append(
                _about(name, moment)
                | _held_as("value", "text", values[name])
                | _held_as(
                    "replaces", "replaces_text", earlier[-1].facts()[name] if earlier else None
                )
                | {"bound": values.get(f"{name}_bound"), "changed": latest}
                | {"ends_on": values.get(EXCEPTION_UNTIL) if name == "exception" else None}
            )
        return typed_values

    def correct(self, values: Mapping[str, Any]) -> ImportSummary:
        with self._opened() as subject:
            given = subject.facts.contract(subject.source).translated(_given(values))
            facts = read_values(given, LISTING_FIELDS | PERSONAL_FIELDS)
            restores = "outcome" not in facts and not is_unknown(str(given.get("outcome") or ""))
            if facts.get("outcome") == Outcome.DEATH:
                facts = dict.fromkeys(_DEATH, facts.get("died_on", facts.get("removed_on"))) | facts
            if ("outcome" in facts) != (facts.get("removed_on") is not None):
                raise InvalidValue("give outcome and removed_on together")
            if "age" in facts and subject.patient.birth_date:
                raise InvalidValue(
                    "age follows from this listing's birth_date; correct that instead"
                )
            subject.listing.corrected(facts | ({"outcome": None} if restores else {}))
            lives = "outcome" in facts and "died_on" not in facts
            undoes = restores or (lives and subject.listing.outcome == Outcome.DEATH)
            row = (subject.taking_back("outcome") if undoes else {}) | facts
            return subject.save(Statements(listings=subject.rows([row])))

    def withdraw(self, moment: dt.date | None, fields: Sequence[str]) -> ImportSummary:
        """Take back values of the update at `moment`, or with no moment, of the listing itself."""
        if not fields or "listed_on" in fields:
            raise InvalidValue("name the fields to withdraw; listed_on can only be corrected")
        with self._opened(moment) as subject:
            said = subject.withdrawals(moment, fields) if moment else subject.retractions(fields)
            if not len(said):
                raise NotFound(
                    f"Listing {self.identifier!r} has no {' or '.join(fields)}"
                    f"{f' on {moment}' if moment else ''} to withdraw."
                )
            return subject.save(said)

    def merge(self, into: str) -> ImportSummary:
        """`into` may be a number that the store has not met."""
        if not (into := into.strip()):
            raise InvalidValue("name the patient to merge into")
        with self._opened() as subject:
            own, theirs = self._register(subject.key), None
            with suppress(NotFound):
                theirs = self._register(self.store.find([into], subject.source)["key"][0])
                into = theirs.patient[0]
            if own.patient[0] == into:
                raise InvalidValue(f"these are one patient already, known as {into!r}")
            if theirs and mismatched(own.listings.drop("patient_id"), theirs.listings)[0]:
                raise InvalidValue(
                    f"{own.patient[0]!r} and {into!r} differ in birth date and in other facts, so "
                    "they are not merged. If they are one person, correct those facts first."
                )
            row = {"patient_id": own.patient[0], "into": into}
            return subject.save(Statements(merges=subject.rows([row], {"status": TEXT})))

    def unmerge(self) -> ImportSummary:
        """Undo the merge that retired this identifier."""
        with self._opened() as subject:
            merges = subject.stored.statements.merges
            if self.identifier in recorded(merges, "patient_id")[is_carried(merges)]:
                raise InvalidValue(
                    f"{self.identifier!r} was merged before the database was upgraded, when a "
                    "merge still joined the two records for good, so it cannot be undone."
                )
            rows = [
                {"patient_id": self.identifier, "into": merge["into"], "status": Status.CANCELLED}
                for merge in merges.records()
                if merge["patient_id"] == self.identifier and merge["status"] != Status.CANCELLED
            ]
            summary = subject.save(Statements(merges=subject.rows(rows))) if rows else None
            if summary is None or summary.batch is None:
                raise NotFound(
                    f"No merge that can be undone has retired {self.identifier!r}. Name the "
                    "identifier that was merged into another."
                )
            return summary

    def _register(self, key: int) -> Register:
        return Register(self.store.history(keys=np.array([key])).listings)


@attrs.frozen
class _Subject:
    """The listing that is being changed, with its patient."""

    amendment: Amendment
    facts: Facts
    source: str
    key: int
    patient: Patient
    #: The patient's earlier record numbers.
    retired: Collection[str]
    stored: Stored

    @property
    def listing(self) -> Listing:
        return self.patient.listings[0]

    def rows(self, rows: Sequence[Row], columns: Mapping[str, Any] | None = None) -> Table:
        """Some statements of one kind, as this person's about this listing."""
        if not rows:
            return Table()
        table = table_of([row | {"typed": 1, "said_on": self.amendment.now.date()} for row in rows])
        whole = {
            name: table[name].astype(np.int64) for name in table.select(["second", "draw"]).names
        }
        named = self.amendment.identifier
        if "date" in table and named in self.retired:
            # It is then theirs again if the merge is undone.
            table = table.assign(patient_id=np.full(len(rows), named, TEXT))
        return table.completed(columns or {}).assign(key=np.full(len(rows), self.key), **whole)

    def events(self, rows: Sequence[Row], status: Status) -> Table:
        placed = [
            row | {"second": UNTIMED if row["second"] is None else row["second"]} for row in rows
        ]
        return self.rows([row | {"draw": 0, "status": status} for row in placed], EVENT_COLUMNS)

    def withdrawals(self, moment: dt.date, fields: Sequence[str]) -> Statements:
        typed_values = [
            _about(name, moment) | _held_as("replaces", "replaces_text", found[-1].facts()[name])
            for name in fields
            if (found := self.listing.updates_at(moment, name))
        ]
        events = [
            event_row(Event(kind, moment))
            for kind in fields
            if self.listing.events_at(moment, kind)
        ]
        return Statements(
            typed_values=self.rows(typed_values, TYPED_COLUMNS),
            events=self.events(events, Status.CANCELLED),
        )

    def retractions(self, fields: Sequence[str]) -> Statements:
        if dated := set(fields) & ((UPDATE_FIELDS.keys() | _EVENTS) - LISTING_FIELDS.keys()):
            raise InvalidValue(f"give the date of the {min(dated)} to withdraw")
        facts = self.patient.facts() | self.listing.facts()
        named = dict.fromkeys("outcome" if name == "removed_on" else name for name in fields)
        return Statements(listings=self.rows([self.taking_back(n) for n in named if n in facts]))

    def taking_back(self, field: str) -> Row:
        """An outcome is taken back for every day that the source has reported on so far.

        A death on the list and its date are taken back together.
        """
        outcome, died_on = self.listing.outcome, self.listing.facts().get("died_on")
        days = [self.listing.removed_on, died_on, self.facts.latest_date(self.source)]
        through = max(filter(None, days), default=None)
        if field == "outcome" or (field == "died_on" and outcome == Outcome.DEATH):
            return {"outcome": WAITING, "rejects": outcome, "through": through}
        if field == "died_on":
            return {"rejects": Outcome.DEATH, "through": through}
        return {"withdrawn": field}

    def save(self, said: Statements, presumed_units: tuple[str, ...] = ()) -> ImportSummary:
        extract = Extract(
            source=self.source,
            format=TYPED,
            reason=self.amendment.reason,
            presumed_units=presumed_units,
        )
        known = None if said.names else self.stored
        return Import(self.facts, extract, said, self.amendment.now.date(), known=known).run()


def _about(name: str, moment: dt.date) -> Row:
    second = second_of(moment)
    return {"test": name, "date": as_date(moment), "second": UNTIMED if second is None else second}


def _held_as(number: str, text: str, value: Any) -> Row:
    """A value under the one of two columns that suits its type."""
    return {text: value} if isinstance(value, str) else {number: value}


def _events_in(given: Row, moment: dt.date) -> list[Event]:
    """Take out each value that is named after a kind of event. `until` gives the event's end."""
    kinds = [name for name in given if name in _EVENTS and not is_blank(given[name])]
    until = given.pop("until", None) if kinds else None
    return [Event(kind, moment, until, text=str(given.pop(kind))) for kind in kinds]


def _of_status(word: str) -> Row:
    with suppress(Unreadable):
        if values := _STATUSES.get(meaning("status", word)):
            return values
    raise InvalidValue("status is active, inactive or status 1; record a removal with correct")


def _given(values: Mapping[str, Any]) -> Mapping[str, Any]:
    if all(is_blank(value) for value in values.values()):
        raise InvalidValue("nothing was given; name a field, as in creatinine=2.4")
    return values
