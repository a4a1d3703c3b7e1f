"""Statements that cannot be stored. Each is refused, skipped or held, as the import was asked."""

from collections.abc import Iterator
from datetime import date

import attrs
import numpy as np

from waitlist.domain import listing_rules
from waitlist.domain.errors import BadInput
from waitlist.domain.fields import recorded
from waitlist.domain.moments import EARLIEST_DATE
from waitlist.domain.outcomes import WAITING
from waitlist.domain.problems import Problems
from waitlist.domain.table import TEXT, Bools, Table, is_missing, positions
from waitlist.record.demographics import TRAITS, mismatched
from waitlist.record.identity import OWNERS, Register, identifiers_of, with_any_zeros
from waitlist.record.intake import as_deletions
from waitlist.record.ports import Facts
from waitlist.record.revision import MOST_LOOKED_UP, Stored
from waitlist.record.statements import DATES, Statements


@attrs.define(kw_only=True)
class Screen(Problems):
    """Problems that may also be held, so that one row does not stop a night."""

    hold: bool = False
    #: The kind of each statement that is held, the statement, and what is wrong with it.
    withheld: list[tuple[str, Table, str]] = attrs.field(factory=list)

    def reject(
        self, kind: str, rows: Table, faulty: Bools, column: str, fault: str, fix: str
    ) -> Table:
        """Note the `faulty` statements, whose `column` has the `fault`, and give the rest."""
        if not faulty.any():
            return rows
        if not self.hold or self.skip_bad:
            return self.without(rows, faulty, column, fault, fix)
        for at in np.flatnonzero(faulty):
            row, told = rows.take(slice(at, at + 1)), Problems()
            told.without(row, np.ones(1, dtype=bool), column, fault, fix)
            self.withheld.append((kind, row, told.refusals[0]))
        return rows.take(~faulty)


def with_possible_dates(said: Statements, today: date, screen: Screen) -> Statements:
    """Without the statements that are dated in the future or before 1900."""
    tables = {}
    for kind, rows in said:
        for column in rows.select(DATES.get(kind, ())).names:
            future = rows[column] > np.datetime64(today)
            rows = screen.reject(kind, rows, future, column, "is in the future", "correct it")
            ancient = rows[column] < EARLIEST_DATE
            rows = screen.reject(kind, rows, ancient, column, "is before 1900", "correct it")
        tables[kind] = rows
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
    gone = said.listings.take(are_erased(said.listings) | _named(said.listings, numbers))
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


def _named(rows: Table, numbers: np.ndarray) -> Bools:
    if not len(numbers):
        return np.zeros(len(rows), dtype=bool)
    return positions(recorded(rows, "patient_id"), numbers) >= 0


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


def possible_listings(rows: Table, stored: Stored, screen: Screen, *, lenient: bool) -> Table:
    """Without the rows that contradict each other. One about another person refuses the import."""
    if not len(rows):
        return rows
    refuse_lost_zeros(rows, stored)
    if "birth_date" in rows and not lenient:
        patients = Register(rows.assign(listing_id=identifiers_of(rows))).patient
        who = rows.select(["birth_date", "sex"])
        faulty = mismatched(who, who.take(positions(patients, patients)))
        fault = "is also another person's, whose birth date and sex differ"
        _stop(rows.assign(patient_id=patients), faulty, "patient_id", fault, "correct either")
    named, fix = _identifier(rows), "give the earlier one its removal, or each its own listing_id"
    return screen.reject(
        "listings", rows, _open_at_once(rows), named, "has two listings open at once", fix
    )


def refuse_other_people(rows: Table, stored: Stored) -> None:
    """Stop at a row that describes no version of the person who has its identifier."""
    if not len(stored.register.listings) or not len(rows):
        return
    stored = stored.around(Statements(rows)) if stored.is_whole else stored
    register = stored.register
    place = register.place_of(rows)
    if "patient_id" in rows and (unknown := place < 0).any():
        place[unknown] = register.place_of(rows.select(["patient_id"]).take(unknown))
    who = rows.select(TRAITS)
    if register.successors and "patient_id" in who:
        present = [register.successors.get(name, name) for name in who["patient_id"].tolist()]
        who = who.assign(patient_id=np.array(present, TEXT))
    faulty = mismatched(who, register.listings.select(TRAITS).pick(place))
    told = stored.statements.listings if faulty.any() else Table()
    for row in np.flatnonzero(faulty) if len(told) else ():
        past = told.take(told["key"] == register.listings["key"][place[row]])
        past = past.take(past.filled(past.select(["birth_date", "age", "sex"]).names))
        faulty[row] = mismatched(who.take(np.full(len(past), row)), past).all()
    fault = "is stored for another person, whose birth date, sex or record number differ"
    fix = "import another centre's under its own --source, or mend the store with waitlist correct"
    _stop(rows, faulty, _identifier(rows), fault, fix)


def _stop(rows: Table, faulty: Bools, column: str, fault: str, fix: str) -> None:
    """A mistaken identity refuses the whole import, as that patient's labs would be misfiled."""
    if faulty.any():
        strict = Problems()
        strict.without(rows, faulty, column, fault, fix)
        strict.raise_any()


def _identifier(rows: Table) -> str:
    return rows.select(OWNERS).names[0]


def _open_at_once(rows: Table) -> Bools:
    """One identifier may come twice only for listings that follow one another."""
    names = identifiers_of(rows)
    if len(set(names.tolist())) == len(rows):
        return np.zeros(len(rows), dtype=bool)
    code, begun = positions(names, names), rows["listed_on"]
    order = np.lexsort((begun, code))
    ended = recorded(rows, "removed_on")[order[:-1]] <= begun[order[1:]]
    clash = (np.diff(code[order]) == 0) & (~ended | (np.diff(begun[order]) == 0))
    return np.isin(code, code[order[1:]][clash])


def broken_rules(listings: Table) -> Iterator[tuple[listing_rules.ListingRule, Bools]]:
    """Each rule of a listing that some of these break, and which do."""
    outcome = recorded(listings, "outcome")
    facts = {name: recorded(listings, name) for name in listing_rules.DATES}
    facts["has_outcome"] = ~is_missing(outcome) & (outcome != WAITING)
    return (
        (rule, broken) for rule in listing_rules.RULES if (broken := rule.is_broken(facts)).any()
    )


def refuse_lost_zeros(rows: Table, stored: Stored) -> None:
    """Stop at identifiers that are stored ones with their leading zeros lost, or gained."""
    register = stored.register
    if not stored.is_whole:
        names = [name for name in Statements(rows).names if name.isdigit()]
        if not names:
            return
        alike = [like for name in names[:MOST_LOOKED_UP] for like in with_any_zeros(name)]
        register = Register(stored.facts.related(stored.source, alike, [], stored.keys[:0])[0])
    for column in rows.select(OWNERS).names if len(register.listings) else ():
        if found := list(register.lost_zeros(column, rows[column])):
            (given, known), more = found[0], len(found) - 1
            file = recorded(rows, "file")[rows[column] == given][0]
            problem = (
                f"{f'{file}, ' if file else ''}{column}: {given!r} differs from {known!r} only by "
                f"leading zeros{f', as do {more:,} more' if more else ''}. A spreadsheet drops "
                "them: export the column as text. If these are other people, use another --source."
            )
            raise BadInput([problem])


def report_unmatched(
    unmatched: Statements, stored: Stored, awaited: Table, screen: Screen
) -> set[str]:
    """Refuse statements of an unknown listing, and give the patients who have none.

    A hospital's feed holds many patients who are on no list, so theirs are only counted. But
    those of a patient whose listing is held, and so `awaited`, are held with it.
    """
    patients: set[str] = set()
    for kind, rows in unmatched:
        rows = rows.take(rows.filled(rows.select(OWNERS).names))
        if kind == "merges" or not len(rows):
            continue
        refuse_lost_zeros(rows, stored)
        rows = screen.reject(
            kind,
            rows,
            ~is_missing(recorded(rows, "listing_id")),
            "listing_id",
            f"is not a listing of source {stored.source}",
            "import its listing too, or name the right source with --source",
        )
        if "patient_id" in rows and len(awaited):
            waits = positions(rows["patient_id"], awaited["patient_id"]) >= 0
            rows = screen.reject(kind, rows, waits, "patient_id", "has a held listing", "mend that")
        patients.update(recorded(rows, "patient_id").tolist())
        screen.leave_out(rows, np.ones(len(rows), dtype=bool), "results that match no patient")
    return patients
