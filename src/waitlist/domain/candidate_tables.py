"""Candidates from objects to columns, and back."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from waitlist.domain.candidate import Event, Listing, Patient, Update
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.fields import ANNOUNCES_OUTCOME, BOOKKEEPING, LAB_NOTES, SCORE_UNDATED
from waitlist.domain.history import History
from waitlist.domain.moments import UNTIMED
from waitlist.domain.table import NUMBER, TEXT, Table, as_text, is_missing
from waitlist.domain.typed_values import as_date, second_of

_OF_THE_PERSON = ("sex", "birth_date", "blood_type", "race")
_NOT_SHOWN = (
    SCORE_UNDATED,
    *BOOKKEEPING,
    ANNOUNCES_OUTCOME,
    *(delay for _, delay in LAB_NOTES.values()),
)


def extract_of(candidates: Iterable[Patient | Listing]) -> Extract:
    """Patients, and listings that have no patient, as columns."""
    listings: list[tuple[Listing, dict[str, Any]]] = []
    for candidate in candidates:
        if isinstance(candidate, Patient):
            listings += [(listing, candidate.facts()) for listing in candidate.listings]
        else:
            listings.append((candidate, {}))
    if len({listing.listing_id for listing, _ in listings}) < len(listings):
        raise InvalidValue("two listings share a listing_id; give each its own")
    owners = [(listing, {"listing_id": listing.listing_id}) for listing, _ in listings]
    return Extract(
        listings=table_of([{"listing_id": a.listing_id} | b | a.facts() for a, b in listings]),
        updates=table_of([own | update_row(u) for one, own in owners for u in one.updates]),
        events=table_of([own | event_row(e) for one, own in owners for e in one.events]),
        format="objects",
        simulated=False,
    )


def update_row(update: Update) -> dict[str, Any]:
    return {"date": as_date(update.date), "second": second_of(update.date), **update.facts()}


def event_row(event: Event) -> dict[str, Any]:
    row: dict[str, Any] = {"kind": event.kind, "value": event.value, "text": event.text}
    row |= {"date": as_date(event.date), "second": second_of(event.date)}
    ends = event.ends_on
    return row | ({"ends_on": as_date(ends), "ends_second": second_of(ends)} if ends else {})


def table_of(rows: Sequence[Mapping[str, Any]]) -> Table:
    """Checked values as columns of numbers, dates or plain text. Blank columns are left out."""
    columns = {}
    for name, column in Table.of_records(rows).columns.items():
        if column.dtype == TEXT and not is_missing(column).all():
            texts = as_text(column)
            columns[name] = np.array([text and str(text) for text in texts], TEXT)
        elif column.dtype != TEXT:
            columns[name] = column.astype(NUMBER) if column.dtype.kind in "biu" else column
    return Table(columns)


def patient_of(history: History, events: Table) -> Patient:
    """The one person whose listings a history holds. Their newest listing describes them."""
    person: dict[str, Any] = {}
    listings = []
    rows = list(enumerate(history.listings.records()))
    for number, row in sorted(rows, key=lambda numbered: numbered[1]["listed_on"]):
        facts = _shown(row)
        person = {"patient_id": row["listing_id"]} | person
        person |= {n: facts.pop(n) for n in ("patient_id", *_OF_THE_PERSON) if n in facts}
        updates = history.updates.take(slice(*history.first_update[number : number + 2]))
        own_events = events.take(events["key"] == row["key"]).records() if len(events) else ()
        listings.append(
            Listing.of(
                row["listing_id"],
                facts,
                updates=[
                    Update.of(_moment(u, "date", "second"), _shown(u)) for u in updates.records()
                ],
                events=[_event(event) for event in own_events],
            )
        )
    return Patient(**person, listings=listings)


def _shown(row: Mapping[str, Any]) -> dict[str, Any]:
    return {n: value for n, value in row.items() if value is not None and n not in _NOT_SHOWN}


def _event(row: Mapping[str, Any]) -> Event:
    ends_on = row["ends_on"] and _moment(row, "ends_on", "ends_second")
    return Event(row["kind"], _moment(row, "date", "second"), ends_on, row["value"], row["text"])


def _moment(row: Mapping[str, Any], day: str, second: str) -> dt.date:
    if row[second] in (None, UNTIMED):
        return row[day]
    return dt.datetime.combine(row[day], dt.time()) + dt.timedelta(seconds=row[second])
