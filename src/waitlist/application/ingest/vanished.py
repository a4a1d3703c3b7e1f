"""Results that a later dump of the same period no longer holds."""

from datetime import date, timedelta

import attrs
import numpy as np

from waitlist.application.ingest.screening import Screen
from waitlist.domain.contract import Contract, TableContract
from waitlist.domain.fields import recorded
from waitlist.domain.questions import Choice, Question
from waitlist.domain.result import Status
from waitlist.domain.table import (
    DATE,
    TEXT,
    Bools,
    Dates,
    Ints,
    Table,
    distinct,
    factorize,
    is_missing,
    positions,
)
from waitlist.record.deliveries import rank
from waitlist.record.fingerprints import among, fingerprints
from waitlist.record.identity import OWNERS
from waitlist.record.intake import RESULT_COLUMNS
from waitlist.record.lab_values import lab_values, placed, stand_in, stated_values
from waitlist.record.manifest import KeySet, Manifest
from waitlist.record.revision import Arrival
from waitlist.record.statements import Statements, is_carried


@attrs.frozen(eq=False)
class Vanished:
    """The statements that withdraw such results, with the manifest and the contract to store."""

    withdrawals: Table
    manifest: Manifest
    contract: Contract


def vanished(
    arrival: Arrival, manifest: Manifest, contract: Contract, held: Table, screen: Screen
) -> Vanished:
    """Withdraw what is gone from a table that is declared complete, and ask about any other.

    A row that is `held` has not vanished, so its patient's results are left as they are.
    """
    register = arrival.stored.register
    spared = register.listings["key"][register.pairs(held.select(OWNERS))[1]]
    found, periods = [_absent_from_a_newer_dump(arrival, manifest)], {}
    keys = np.empty(0, np.int64)
    last_day = manifest.extracted_on if manifest.dated else arrival.said.latest_date or date.min
    is_fresh = len(arrival.new) or len(arrival.confirms(manifest))
    for table, first_day in _first_days(arrival.said).items():
        complete = contract.files.get(table, TableContract()).complete
        if complete is False or not (complete or (is_fresh and _repeats_a_period(arrival, table))):
            continue
        if not isinstance(complete, bool | None):
            first_day = last_day - timedelta(complete - 1)
        period = first_day, last_day
        gone = _gone(arrival, manifest, table, period)
        # What an upgrade carried over may have vanished years ago, which is no reason to stop now.
        gone = gone if complete else gone.take(~is_carried(gone))
        if not complete and not len(gone):
            continue
        covered = np.setdiff1d(_covered(arrival, table), spared)
        gone = gone.take(np.isin(gone["key"], covered)) if len(gone) else gone
        if complete:
            periods[table], keys = period, distinct(keys, covered)
            found.append(_as_withdrawals(gone))
        elif len(gone):
            answer = screen.ask(_is_it_complete(table, gone), postpone=screen.hold)
            contract = contract.amended(answer.mapping) if answer else contract
    manifest = attrs.evolve(manifest, complete=periods, measured=KeySet.of(keys))
    return Vanished(Table.concat(found), manifest, contract)


def _first_days(said: Statements) -> dict[str, date]:
    """The day of the earliest draw in each table."""
    days: dict[str, date] = {}
    for rows in (rows for rows in (said.panels, said.results) if "table" in rows):
        codes, tables = factorize(rows["table"])
        for code, table in enumerate(tables):
            if table and (day := np.fmin.reduce(rows["date"][codes == code]).item()):
                days[table] = min(day, days.get(table, day))
    return days


def _of_table(statements: Statements, table: str) -> Statements:
    dated = Statements(panels=statements.panels, results=statements.results)
    return dated.where(lambda rows: recorded(rows, "table") == table)


def _repeats_a_period(arrival: Arrival, table: str) -> bool:
    return len(_of_table(arrival.repeated, table)) > 0


def _covered(arrival: Arrival, table: str) -> Ints:
    """The listings of the patients who have a row in a table, or who are listed and waiting."""
    register, listings = arrival.stored.register, arrival.said.listings
    waiting = Statements(listings.take(np.isnat(recorded(listings, "removed_on"))))
    named = np.zeros(len(register.listings), dtype=bool)
    for _, rows in _of_table(arrival.said, table) + waiting if len(named) else ():
        named[register.pairs(rows)[1]] = True
    return register.listings["key"][named]


def _gone(arrival: Arrival, manifest: Manifest, table: str, period: tuple[date, date]) -> Table:
    """The values that stand, that the table gave for this period before, and that it now lacks."""
    stored = arrival.stored
    outline = Statements(panels=arrival.unrepeated.panels, results=arrival.unrepeated.results)
    outline = outline.where(lambda rows: _within(rows, period))
    own = rank(manifest)
    outline = outline.where(lambda rows: stored.deliveries.last_ranks(rows, own) < own)
    lacked, serials = stored.facts.statements(outline.numbers("key")), outline.numbers("serial")
    lacked = _of_table(lacked, table).where(lambda rows: np.isin(rows["serial"], serials))
    values = placed(stated_values(lacked), stored.register)
    if len(values):
        values = values.take(~_has_a_new_version(values, arrival))
    if len(values):
        values = values.take(stand_in(values, stored.facts.updates(distinct(values["key"]))))
    if not len(values):
        return values
    # This comes last, as a dump repeats far more than it adds.
    given = placed(_given_on(values["date"], arrival.said), stored.register)
    values = values.take(~_share(values, given, _SAME_PLACE))
    names = stored.register.listings["listing_id"][stored.register.rows_of(values["key"])]
    return values.assign(name=names)


def _has_a_new_version(values: Table, arrival: Arrival) -> Bools:
    """Which values the delivery gives in another form. The usual rule then judges between them."""
    register, new = arrival.stored.register, arrival.new
    given = _given_on(values["date"], new)
    found = _share(values, placed(given, register), _SAME_PLACE)
    if "reference" in values:
        found |= _share(values, new.results, ["reference"]) & ~is_missing(values["reference"])
    if "patient_id" in given and (newcomers := Statements(new.listings, merges=new.merges).names):
        # A patient whose number changes in this delivery has their results under the new one.
        renumbered = positions(given["patient_id"], np.array(list(newcomers), TEXT)) >= 0
        renumbered &= register.place_of(given) < 0
        found |= _share(values, given.take(renumbered), ["date", "second", "test", "value"])
    return found


def _share(values: Table, others: Table, names: list[str]) -> Bools:
    return among(fingerprints(values, names), fingerprints(others, names))


_SAME_PLACE = ["key", "date", "second", "test"]


def _given_on(days: Dates, statements: Statements) -> Table:
    told = statements.where(lambda rows: np.isin(recorded(rows, "date"), days))
    return Table.concat([lab_values(told.panels), told.results]).drop("key")


def _within(rows: Table, period: tuple[date, date]) -> Bools:
    first, last = np.array(period, DATE)
    return np.asarray((recorded(rows, "date") >= first) & (recorded(rows, "date") <= last))


def _absent_from_a_newer_dump(arrival: Arrival, manifest: Manifest) -> Table:
    """Withdrawals of the new results that a later complete dump, which came first, did not hold."""
    stored, found = arrival.stored, []
    for later in stored.deliveries.extracts if manifest.dated else ():
        for table, period in later.complete.items() if rank(later) > rank(manifest) else ():
            values = stated_values(_of_table(arrival.new, table))
            values = placed(
                values.take(_within(values, period)) if len(values) else values, stored.register
            )
            if len(values):
                values = values.take(later.measured.holds(values["key"]))
                said_on = np.full(len(values), later.extracted_on, DATE)
                found.append(_as_withdrawals(values).assign(said_on=said_on))
    return Table.concat(found)


def _as_withdrawals(values: Table) -> Table:
    if not len(values):
        return Table()
    rows = values.select([*OWNERS, "date", "second", "test", "value"]).completed(RESULT_COLUMNS)
    status = np.full(len(rows), Status.SUPERSEDED.value, TEXT)
    return rows.assign(status=status, draw=np.zeros(len(rows), np.int64))


def _is_it_complete(table: str, gone: Table) -> Question:
    first = next(gone.records())
    names = list(dict.fromkeys(gone["name"].tolist()))
    text = (
        f"{table} repeats a period, but no longer holds {len(gone):,} of the results that it gave "
        f"for it, of {', '.join(names[:5])}{' and others' if names[5:] else ''}. One is the "
        f"{first['test']} of {first['value']:g} on {first['date']}. Does each delivery hold all of "
        "its patients' results from its first draw on?"
    )
    no = Choice("no: those results stand", {"files": {table: {"complete": False}}})
    yes = Choice(
        "yes (complete = true): a result that it lacks is withdrawn",
        {"files": {table: {"complete": True}}},
    )
    return Question(text, (no, yes), no, about=tuple(names))
