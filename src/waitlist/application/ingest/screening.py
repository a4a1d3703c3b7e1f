"""Statements that cannot be stored. Each is refused, skipped or held, as the import was asked."""

from collections.abc import Iterator
from datetime import date

import attrs
import numpy as np

from waitlist.domain import listing_rules
from waitlist.domain.contract import Contract
from waitlist.domain.fields import LABS, recorded
from waitlist.domain.moments import EARLIEST_DATE, HAPPENED_ON
from waitlist.domain.outcomes import WAITING
from waitlist.domain.problems import Problems, described
from waitlist.domain.table import TEXT, Bools, Table, find_sorted, is_missing, pick, positions
from waitlist.record.changes import Changes
from waitlist.record.identity import OWNERS, Register, identifiers_of
from waitlist.record.intake import TOO_MANY, are_too_many, as_deletions
from waitlist.record.ports import Facts
from waitlist.record.statements import Statements


@attrs.define(kw_only=True)
class Screen(Problems):
    """Problems that may also be held, so that one row does not stop a night."""

    hold: bool = False
    #: Each statement that is held: its kind, itself, what is wrong with it, and the description of
    #: its patient if that is what is wrong.
    withheld: list[tuple[str, Table, str, Table]] = attrs.field(factory=list)
    #: By their text, the questions that no later night would ask again, each with the merges that
    #: its proposal makes.
    lasting: dict[str, Table] = attrs.field(factory=dict)

    def amended(self, contract: Contract) -> Contract:
        """The contract with every answer that has been given so far."""
        for question in self.accepted:
            contract = contract.amended(question.drafted)
        return contract

    def reject(
        self, kind: str, rows: Table, faulty: Bools, column: str, fault: str, fix: str
    ) -> Table:
        """Note the `faulty` statements, whose `column` has the `fault`, and give the rest."""
        if not faulty.any():
            return rows
        if not self.hold or self.skip_bad:
            return self.without(rows, faulty, column, fault, fix)
        for at, row in zip(np.flatnonzero(faulty), rows.take(faulty).records(), strict=True):
            problem = described(row, column, f"{fault}; {fix}")
            self.withheld.append((kind, rows.take(slice(at, at + 1)), problem, Table()))
        return rows.take(~faulty)


def with_possible_dates(said: Statements, today: date, screen: Screen) -> Statements:
    """Without the statements that are dated in the future or before 1900, or are too many."""
    tables = {}
    for kind, rows in said:
        for column in rows.select([*HAPPENED_ON, "last_seen_on", "graft_failed_on"]).names:
            future = rows[column] > np.datetime64(today)
            rows = screen.reject(kind, rows, future, column, "is in the future", "correct it")
            ancient = rows[column] < EARLIEST_DATE
            rows = screen.reject(kind, rows, ancient, column, "is before 1900", "correct it")
        tables[kind] = screen.reject(kind, rows, are_too_many(rows), *TOO_MANY)
    return Statements(**tables)


def without_erased(
    said: Statements, facts: Facts, source: str, screen: Screen
) -> tuple[Statements, dict[str, str]]:
    """Without all that is said of erased patients, under any of their listings or numbers.

    The mapping gives each number that a merge shows to be an erased patient's, with the known one.
    """

    def are_erased(rows: Table) -> Bools:
        found = [facts.erased(source, name, rows[name]) for name in rows.select(OWNERS).names]
        return np.asarray(np.logical_or.reduce([np.zeros(len(rows), dtype=bool), *found]))

    further = _further_numbers(said.merges, facts, source)
    numbers = np.array([*further, *further.values()], TEXT)
    renumbered = np.isin(recorded(said.listings, "patient_id"), numbers)
    gone = said.listings.take(are_erased(said.listings) | renumbered)
    theirs = {owner: np.append(numbers, recorded(gone, owner)) for owner in OWNERS}
    tables = {}
    for kind, rows in said:
        unwanted = are_erased(rows)
        if kind == "merges":
            unwanted |= facts.erased(source, "patient_id", rows["into"])
        for owner in rows.select(OWNERS).names if len(gone) or further else ():
            unwanted |= (positions(rows[owner], theirs[owner]) >= 0) & ~is_missing(rows[owner])
        reason = f"{'listings' if kind == 'listings' else 'rows'} of erased patients"
        tables[kind] = screen.leave_out(rows, unwanted, reason)
        if kind == "results" and unwanted.any():
            tables[kind] = Table.concat([tables[kind], as_deletions(rows.take(unwanted))])
    return Statements(**tables), further


def _further_numbers(merges: Table, facts: Facts, source: str) -> dict[str, str]:
    """A stored patient keeps their record, even if it is merged with an erased one."""
    if not len(merges):
        return {}
    one = np.append(merges["patient_id"], merges["into"])
    other = np.append(merges["into"], merges["patient_id"])
    erased = {name: name for name in one[facts.erased(source, "patient_id", one)].tolist()}
    if not erased:
        return {}
    stored = Register(facts.related(source, other.tolist(), [], np.empty(0, np.int64))[0])
    free = stored.place_of(Table({"patient_id": other})) < 0
    pairs = list(zip(one[free].tolist(), other[free].tolist(), strict=True))
    while more := {b: erased[a] for a, b in pairs if a in erased and b not in erased}:
        erased |= more
    return {number: known for number, known in erased.items() if number != known}


def with_possible_listings(said: Statements, screen: Screen) -> Statements:
    """One identifier may come twice only for listings that follow one another."""
    rows, names = said.listings, identifiers_of(said.listings)
    if len(set(names.tolist())) == len(rows):
        return said
    code, begun = positions(names, names), rows["listed_on"]
    order = np.lexsort((begun, code))
    ended = recorded(rows, "removed_on")[order[:-1]] <= begun[order[1:]]
    clash = (np.diff(code[order]) == 0) & (~ended | (np.diff(begun[order]) == 0))
    faulty, column = np.isin(code, code[order[1:]][clash]), rows.select(OWNERS).names[0]
    fix = "give the earlier one its removal, or each its own listing_id"
    rows = screen.reject("listings", rows, faulty, column, "has two listings open at once", fix)
    return attrs.evolve(said, listings=rows)


def within_a_lifetime(said: Statements, changes: Changes, screen: Screen) -> Statements:
    """Without values from before a patient's birth, and deaths from before a stored blood draw.

    Either has the wrong date or the wrong patient.
    """
    register, tables = changes.after.register, dict(said)
    born = recorded(register.listings, "birth_date")
    new = changes.updates
    if len(new) and (new["date"] < born[register.rows_of(new["key"])]).any():
        fault, fix = "is before the patient's birth date", "correct either"
        for kind in tables.keys() & {"panels", "results", "typed_values"}:
            early = tables[kind]["date"] < pick(born, register.place_of(tables[kind]))
            tables[kind] = screen.reject(kind, tables[kind], early, "date", fault, fix)
    if len(said.deaths) and len(changes.listings) and len(ended := changes.ended):
        drawn = changes.before.updates
        drawn = drawn.take(drawn.filled(drawn.select(LABS).names))
        died_on = pick(ended["died_on"], find_sorted(drawn["key"], ended["key"]))
        alive = register.rows_of(drawn["key"][drawn["date"] > died_on])
        fault, fix = "is before a stored blood draw of that patient", "correct or withdraw either"
        place = register.place_of(said.deaths)
        early = np.isin(place, alive) & (
            recorded(said.deaths, "died_on") == pick(register.listings["died_on"], place)
        )
        tables["deaths"] = screen.reject("deaths", said.deaths, early, "died_on", fault, fix)
    return Statements(**tables)


def broken_rules(listings: Table) -> Iterator[tuple[listing_rules.ListingRule, Bools]]:
    """Each rule of a listing that some of these break, and which do."""
    outcome = recorded(listings, "outcome")
    facts = {name: recorded(listings, name) for name in listing_rules.DATES}
    facts["has_outcome"] = ~is_missing(outcome) & (outcome != WAITING)
    return (
        (rule, broken) for rule in listing_rules.RULES if (broken := rule.is_broken(facts)).any()
    )
