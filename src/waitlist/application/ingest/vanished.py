"""Results, statuses and events that a later dump of the same period no longer holds."""

from datetime import date, timedelta

import attrs
import numpy as np

from waitlist.application.ingest.resent import without_unconfirmed
from waitlist.application.ingest.screening import Screen
from waitlist.application.ingest.second_look import some_of
from waitlist.domain.contract import Contract, TableContract, TableKind
from waitlist.domain.fields import LABS, UPDATE_FIELDS, recorded
from waitlist.domain.questions import Choice, Question
from waitlist.domain.result import Status
from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Bools,
    Dates,
    Ints,
    Table,
    addresses,
    distinct,
    is_missing,
    positions,
    run_starts,
)
from waitlist.record.deliveries import rank
from waitlist.record.fingerprints import shares
from waitlist.record.identity import OWNERS, Register
from waitlist.record.intake import EVENT_COLUMNS, RESULT_COLUMNS
from waitlist.record.lab_values import ABOUT, stand_in, stated_values, values_in
from waitlist.record.manifest import KeySet, Manifest
from waitlist.record.placing import placed
from waitlist.record.revision import Arrival
from waitlist.record.statements import Statements

_SAME_PLACE = ["key", "date", "second", "test", "kind"]
_NUMBERS = [name for name, field in UPDATE_FIELDS.items() if field.dtype == NUMBER]


def vanished(
    arrival: Arrival, manifest: Manifest, contract: Contract, held: Table, screen: Screen
) -> tuple[Statements, Manifest]:
    """Withdraw what is gone from a table that is declared complete, and ask about any other.

    This gives the withdrawals, and the manifest with the periods for which it is complete. A row
    that is `held` has not vanished, so its patient's rows are left as they are.
    """
    register = arrival.stored.register
    spared = register.listings["key"][register.pairs(held.select(OWNERS))[1]]
    found, periods = _absent_from_newer_dumps(arrival, manifest, contract), {}
    keys = np.empty(0, np.int64)
    last_day = manifest.extracted_on if manifest.dated else arrival.said.latest_date or date.min
    is_fresh = len(arrival.new) or len(arrival.confirms(manifest))
    for table, first_day in _first_days(arrival.said).items():
        complete = contract.files.get(table, TableContract()).complete
        is_dump = complete or (is_fresh and len(_of_table(arrival.repeated, table)))
        if complete is False or not is_dump:
            continue
        if not isinstance(complete, bool | None):
            first_day = last_day - timedelta(complete - 1)
        period = first_day, last_day
        gone = _gone(_lacked(arrival, manifest, table, period, contract), arrival)
        if not complete and not len(gone):
            continue
        covered = np.setdiff1d(_covered(arrival, table), spared)
        gone = gone.take(np.isin(recorded(gone, "key"), covered))
        if complete:
            periods[table], keys = period, distinct(keys, covered)
            found += _as_withdrawals(gone)
        elif len(gone):
            screen.ask(_is_it_complete(table, gone, register), postpone=screen.hold)
    return found, attrs.evolve(manifest, complete=periods, measured=KeySet.of(keys))


def _first_days(said: Statements) -> dict[str, date]:
    """The day of the earliest draw in each table."""
    days: dict[str, date] = {}
    for rows in (rows for rows in (said.panels, said.results, said.events) if "table" in rows):
        starts = np.flatnonzero(run_starts(addresses(rows["table"])))
        firsts = np.fmin.reduceat(rows["date"], starts).tolist() if len(rows) else []
        for table, day in zip(rows["table"][starts], firsts, strict=True):
            if table and day:
                days[table] = min(day, days.get(table, day))
    return days


def _of_table(statements: Statements, table: str) -> Statements:
    return statements.where(lambda rows: recorded(rows, "table") == table)


def _rows_of(
    statements: Statements, table: str, period: tuple[date, date], contract: Contract
) -> Table:
    """Each value and each event that a table gave for a period. An event's `test` is its kind.

    A table of listings gives only the status of today, so one that it lacks has not vanished.
    """
    said = _of_table(statements, table).where(lambda rows: _within(rows, period))
    is_list = contract.files.get(table, TableContract()).kind is TableKind.LISTINGS
    events = said.events.select([*ABOUT, "kind", "status"])
    if len(events):
        events = events.assign(test=events["kind"]).take(events["status"] != Status.CANCELLED.value)
    values = stated_values(said, LABS if is_list else _NUMBERS)
    return Table.concat([values, Table() if is_list else events]).completed({"kind": TEXT})


def _covered(arrival: Arrival, table: str) -> Ints:
    """The listings of the patients who have a row in a table, or who are listed and waiting."""
    register, listings = arrival.stored.register, arrival.said.listings
    waiting = Statements(listings.take(np.isnat(recorded(listings, "removed_on"))))
    named = np.zeros(len(register.listings), dtype=bool)
    for _, rows in _of_table(arrival.said, table) + waiting if len(named) else ():
        named[register.pairs(rows)[1]] = True
    return register.listings["key"][named]


def _lacked(
    arrival: Arrival, manifest: Manifest, table: str, period: tuple[date, date], contract: Contract
) -> Table:
    """What the table gave for this period in earlier deliveries, and does not repeat."""
    stored, own = arrival.stored, rank(manifest)
    outline = arrival.unrepeated.where(lambda rows: _within(rows, period))
    outline = without_unconfirmed(outline, _of_table(arrival.repeated, table), stored)
    outline = outline.where(lambda rows: stored.deliveries.last_ranks(rows, own) < own)
    lacked, serials = stored.facts.statements(outline.numbers("key")), outline.numbers("serial")
    lacked = lacked.where(lambda rows: np.isin(rows["serial"], serials))
    return placed(_rows_of(lacked, table, period, contract), stored.register)


def _gone(rows: Table, arrival: Arrival) -> Table:
    """Those of the `_lacked` rows that stand, and that the delivery gives in no other form."""
    if len(rows):
        rows = rows.take(~_has_a_new_version(rows, arrival))
    if len(rows):
        facts, keys = arrival.stored.facts, distinct(rows["key"])
        stands = shares(rows, facts.events(keys), ["key", "date", "second", "kind"])
        is_value = is_missing(rows["kind"])
        stands[is_value] = stand_in(rows.take(is_value), facts.updates(keys))
        rows = rows.take(stands)
    if len(rows):  # This comes last, as a dump repeats far more than it adds.
        register = arrival.stored.register
        theirs = arrival.said.where(lambda said: _may_concern(said, rows["key"], register))
        given = placed(_given_on(rows["date"], theirs), register)
        rows = rows.take(~shares(rows, given, _SAME_PLACE))
    return rows


def _may_concern(rows: Table, keys: Ints, register: Register) -> Bools:
    row, listing = register.pairs(rows)
    return np.bincount(row, np.isin(register.listings["key"], keys)[listing], len(rows)) > 0


def _has_a_new_version(rows: Table, arrival: Arrival) -> Bools:
    """Which rows the delivery gives in another form. The usual rule then judges between them."""
    register, new = arrival.stored.register, arrival.new
    given = _given_on(rows["date"], new)
    found = shares(rows, placed(given, register), _SAME_PLACE)
    for versions in (new.results, new.events) if "reference" in rows else ():
        found |= shares(rows, versions, ["reference"]) & ~is_missing(rows["reference"])
    if "patient_id" in given and (newcomers := Statements(new.listings, merges=new.merges).names):
        # A patient whose number changes in this delivery has their results under the new one.
        renumbered = positions(given["patient_id"], np.array(list(newcomers), TEXT)) >= 0
        renumbered &= register.place_of(given) < 0
        found |= shares(rows, given.take(renumbered), ["date", "second", "test", "value"])
    return found


def _given_on(days: Dates, statements: Statements) -> Table:
    told = statements.where(lambda rows: np.isin(recorded(rows, "date"), days))
    events = told.events.select([*ABOUT, "kind"])
    events = events.assign(test=events["kind"]) if len(events) else events
    return Table.concat([values_in(told.panels, _NUMBERS), told.results, events]).drop("key")


def _within(rows: Table, period: tuple[date, date]) -> Bools:
    first, last = np.array(period, DATE)
    return np.asarray((recorded(rows, "date") >= first) & (recorded(rows, "date") <= last))


def _absent_from_newer_dumps(
    arrival: Arrival, manifest: Manifest, contract: Contract
) -> Statements:
    """Withdrawals of the new rows that a later complete dump, which came first, did not hold."""
    stored, found = arrival.stored, Statements()
    for later in stored.deliveries.extracts if manifest.dated else ():
        for table, period in later.complete.items() if rank(later) > rank(manifest) else ():
            if len(rows := placed(_rows_of(arrival.new, table, period, contract), stored.register)):
                gone = _as_withdrawals(rows.take(later.measured.holds(rows["key"])))
                for kind, some in gone:
                    said_on = np.full(len(some), later.extracted_on, DATE)
                    found += Statements(**{kind: some.assign(said_on=said_on)})
    return found


def _as_withdrawals(rows: Table) -> Statements:
    if not len(rows):
        return Statements()
    is_event = ~is_missing(rows["kind"])
    rows = rows.select([*OWNERS, "date", "second", "test", "kind", "value"]).assign(
        status=np.full(len(rows), Status.SUPERSEDED.value, TEXT), draw=np.zeros(len(rows), np.int64)
    )
    return Statements(
        results=rows.drop("kind").take(~is_event).completed(RESULT_COLUMNS),
        events=rows.drop("test").take(is_event).completed(EVENT_COLUMNS),
    )


def _is_it_complete(table: str, gone: Table, register: Register) -> Question:
    first = next(gone.records())
    names = register.listings["listing_id"][register.rows_of(distinct(gone["key"]))].tolist()
    value = f" of {first['value']:g}" if first["test"] in LABS else ""
    text = (
        f"{table} repeats a period, but no longer holds {len(gone):,} of the rows that it gave "
        f"for it, of {some_of(names)}. One is the "
        f"{'status' if first['test'] == 'active' else first['test']}{value} on {first['date']}. "
        "Does each delivery hold all of its patients' rows from its first day on?"
    )
    no = Choice("no: those rows stand", {"files": {table: {"complete": False}}})
    yes = Choice(
        "yes (complete = true): a row that it lacks is withdrawn",
        {"files": {table: {"complete": True}}},
    )
    return Question(text, (no, yes), no, about=tuple(names))
