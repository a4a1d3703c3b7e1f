"""The audit extract: all that was ever stored about one listing, in the order it was stored."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import attrs
import numpy as np

from waitlist.application.audit import stored_forecasts, with_duplicates
from waitlist.application.rows import Rows
from waitlist.application.units import units_of
from waitlist.domain.extract import CARRIED_OVER
from waitlist.domain.fields import (
    ANNOUNCES_OUTCOME,
    EXCEPTION_UNTIL,
    FIELDS,
    PERSONAL_FIELDS,
    UPDATE_FIELDS,
    kept,
)
from waitlist.domain.ledger import Batch
from waitlist.domain.moments import clock_of
from waitlist.domain.ports.store import Store
from waitlist.domain.state import state_on
from waitlist.domain.table import DATE, NUMBER, TEXT, Table, distinct, pick, positions
from waitlist.record.ports import RecordStore

_FACTS = {*FIELDS, *PERSONAL_FIELDS, EXCEPTION_UNTIL, ANNOUNCES_OUTCOME}
_KINDS: dict[str, Any] = {"date": DATE, "batch": np.int64, "bound": NUMBER, "was_bound": NUMBER}


@attrs.frozen(eq=False, kw_only=True)
class AuditExtract:
    """One listing's whole record. Labs are in US units."""

    listing_id: str
    simulated: bool
    #: The unit in which the centre reports each lab.
    units: Mapping[str, str]
    #: Each `value` that was `recorded`, `corrected` or `withdrawn`, with what it `was`, its
    #: `batch`, `stored_at`, `stored_by` and `reason`. Facts of the listing have no clinical `date`.
    facts: Rows
    #: Every forecast given, with its inputs.
    forecasts: Rows
    #: For each of `forecasts`, every fact as that run knew it.
    known: Rows
    batches: Mapping[int, Batch]


def audit_extract(store: RecordStore, key: int) -> AuditExtract:
    keys = np.array([key])
    listing, updates, events = store.versions(key)
    batches = {batch.id: batch for batch in store.batches(_batches_of(listing, updates, events))}
    draws = groupby(updates.records(), lambda row: (row["date"], row["second"], row["draw"]))
    edits = [
        *_edits(list(listing.records())),
        *(e for _, rows in draws for e in _edits(list(rows))),
        *_edits_of_events(events, batches),
    ]
    edits.sort(key=lambda edit: edit["batch"])
    facts = Rows({n: np.array([e[n] for e in edits], _KINDS.get(n, TEXT)) for n in edits[0]})
    stamps = [batches[number].stamp for number in facts["batch"].tolist()]
    reasons = store.notes("reason", keys).completed({"reason": TEXT, "batch": NUMBER})
    theirs = with_duplicates(store, key)
    history = store.history(keys=keys)
    return AuditExtract(
        listing_id=history.listings["listing_id"][0],
        simulated=history.simulated,
        units=units_of(store, history),
        facts=facts.assign(
            stored_at=np.array([stamp.at.isoformat() for stamp in stamps], TEXT),
            stored_by=np.array([stamp.by for stamp in stamps], TEXT),
            reason=pick(reasons["reason"], positions(facts["batch"], reasons["batch"])),
        ),
        forecasts=stored_forecasts(store, keys=theirs),
        known=Rows(_known(store, store.forecasts(keys=theirs)).columns),
        batches=batches,
    )


def _edits(versions: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """How each version of one row differs from the one before. A bound is part of its value."""
    for before, after in zip([{}, *versions], versions, strict=False):
        for name in (name for name in after if name in _FACTS or kept([name])):
            old, new = ((row.get(name), row.get(f"{name}_bound")) for row in (before, after))
            if old == new:
                continue
            change = "withdrawn" if new[0] is None else "corrected"
            yield {
                "date": after.get("date"),
                "time": clock_of(after.get("second")),
                "field": str(name),
                "value": new[0],
                "bound": new[1],
                "change": "recorded" if old[0] is None else change,
                "was": old[0],
                "was_bound": old[1],
                "batch": after["batch"],
            }


def _edits_of_events(events: Table, batches: Mapping[int, Batch]) -> Iterator[dict[str, Any]]:
    """Each event that was recorded or withdrawn. A corrected one is both."""
    for event in events.records():
        carried_over = batches[event["batch"]].format == CARRIED_OVER
        words = _event_in_words(event)
        yield {
            "date": event["date"],
            "time": clock_of(event["second"]),
            # Dialysis and exceptions are fields too, which hold the state that follows from these.
            "field": f"{event['kind']} event" if event["kind"] in UPDATE_FIELDS else event["kind"],
            "value": words if event["stands"] else None,
            "bound": None,
            "change": "recorded" if event["stands"] else "withdrawn",
            "was": None if event["stands"] else words,
            "was_bound": None,
            "batch": event["said_in"] if carried_over else event["batch"],
        }


def _event_in_words(event: Mapping[str, Any]) -> str:
    """For example "referred", "28 until 2026-06-30" or, where it has only a date, "yes"."""
    parts = [
        event["text"],
        None if event["value"] is None else f"{event['value']:g}",
        event["ends_on"] and f"until {event['ends_on']}",
        event["ends_on"] and clock_of(event["ends_second"]),
    ]
    return " ".join(filter(None, parts)) or "yes"


def _batches_of(*versions: Table) -> list[int]:
    named = [rows.select(["batch", "said_in"]).columns.values() for rows in versions]
    return distinct(*(column.astype(np.int64) for columns in named for column in columns)).tolist()


def _known(store: Store, forecasts: Table) -> Table:
    states = [Table()]
    for (key, batch), runs in groupby(forecasts.records(), lambda run: (run["key"], run["batch"])):
        history = store.history(keys=np.array([key]), batch=batch)
        for on in (run["on"] for run in runs):
            states.append(state_on(history.until(on), *history.each_on(on)))
    return Table.concat(states)
