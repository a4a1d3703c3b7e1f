"""Rows whose identifier is nobody's, or is not that of the patient whom they describe."""

import attrs
import numpy as np

from waitlist.application.ingest.screening import Screen
from waitlist.domain.errors import BadInput
from waitlist.domain.fields import recorded
from waitlist.domain.problems import described
from waitlist.domain.questions import Choice, Question
from waitlist.domain.result import Status
from waitlist.domain.table import TEXT, Bools, Table, is_missing, positions
from waitlist.record.demographics import TRAITS, is_doubtful, mismatched
from waitlist.record.identity import OWNERS, Register, identifiers_of, with_any_zeros
from waitlist.record.revision import MOST_LOOKED_UP, Arrival, Stored
from waitlist.record.statements import Statements, content_of

_ANOTHER = (
    "is stored for another person, whose birth date, sex or record number differ; import another "
    "centre's under its own --source, or mend the store with waitlist correct"
)
_DOUBTFUL = (
    "is stored with another record number and another listing date; import another centre's "
    "under its own --source"
)
_SHARED = "is also another person's, whose birth date and sex differ; correct either"
_CORRECTED = Choice("this source has corrected both, and the row is right", {})


def without_other_people(
    arrival: Arrival, people: Table, screen: Screen, *, lenient: bool, retried: bool
) -> Statements:
    """A delivery's statements, less the new ones of an identifier that describes somebody else.

    That patient's labs would be misfiled, so their rows cannot just be skipped. A night holds them
    together, and any other import is refused. So is a night in which most rows are of other people.
    """
    said, stored = arrival.said, arrival.stored
    for column, given, problem in lost_zeros(said.listings, stored, screen):
        said = _without(said, said, Table({column: np.array([given], TEXT)}), problem, screen)
    rows = Table.concat([arrival.new.listings, people, _as_retired(people, arrival)])
    other, doubtful = _compared(rows, stored)
    is_another_centres = (other | doubtful).sum() > max(1, (len(said.listings) + len(people)) / 2)
    if is_another_centres and not retried:
        raise BadInput(_problems(rows.take(other | doubtful), _ANOTHER))

    for problem in _problems(rows.take(doubtful), _DOUBTFUL):
        if screen.accept or not screen.hold:
            screen.ask(Question(problem, (_CORRECTED,), _CORRECTED))
    faults = {
        _ANOTHER: rows.take(other),
        _DOUBTFUL: rows.take(doubtful & screen.hold & (not screen.accept)),
        _SHARED: Table() if lenient else _sharing_a_number(said.listings),
    }
    faults = {fault: rows for fault, rows in faults.items() if len(rows)}
    if faults and not screen.hold:
        raise BadInput([text for fault, rows in faults.items() for text in _problems(rows, fault)])

    for fault, strangers in faults.items():
        for row, problem in enumerate(_problems(strangers, fault)):
            name = identifiers_of(strangers)[row]
            question = Question(problem, about=(name,))
            if fault == _DOUBTFUL:
                question = attrs.evolve(question, choices=(_CORRECTED,), proposal=_CORRECTED)
            screen.ask(question, postpone=True)
            who = strangers.select(["listing_id", *TRAITS]).take(identifiers_of(strangers) == name)
            said = _without(said, arrival.new, who, problem, screen)
    return said


def _as_retired(people: Table, arrival: Arrival) -> Table:
    """The person of a number that is on no list must be the one who is merged into it."""
    merges, register = arrival.new.merges, arrival.stored.register
    if not len(merges) or "patient_id" not in people:
        return Table()
    unlisted = register.place_of(Table({"patient_id": merges["into"]})) < 0
    place = positions(merges["into"], people["patient_id"])
    wanted = unlisted & (place >= 0) & (merges["status"] != Status.CANCELLED.value)
    return people.take(place[wanted]).assign(patient_id=merges["patient_id"][wanted])


def _without(
    said: Statements, new: Statements, who: Table, problem: str, screen: Screen
) -> Statements:
    """Hold the new statements of some identifiers, each with `who` it was said to be about."""
    tables = dict(said)
    for kind, rows in said:
        theirs = np.zeros(len(rows), dtype=bool)
        for owner in rows.select(who.select(OWNERS).names).names:
            theirs |= np.isin(rows[owner], who[owner][~is_missing(who[owner])])
        theirs[theirs] = np.isin(content_of(rows.take(theirs)), content_of(getattr(new, kind)))
        screen.withheld += [
            (kind, rows.take(slice(at, at + 1)), problem, who) for at in np.flatnonzero(theirs)
        ]
        tables[kind] = rows.take(~theirs)
    return Statements(**tables)


def _problems(rows: Table, fault: str) -> list[str]:
    owners = OWNERS[::-1] if fault is _SHARED else OWNERS
    return [
        described(row, next(filter(row.get, owners)), fault)
        for row in rows.select(["file", "line", *OWNERS]).records()
    ]


def _sharing_a_number(rows: Table) -> Table:
    """The rows of a list that give one record number to two people."""
    if "birth_date" not in rows or not len(rows):
        return Table()
    patients = Register(rows.assign(listing_id=identifiers_of(rows))).patient
    who, first = rows.select(["birth_date", "sex"]), positions(patients, patients)
    return rows.take(np.isin(first, first[mismatched(who, who.take(first))]))


def _compared(rows: Table, stored: Stored) -> tuple[Bools, Bools]:
    """Which rows describe no version of the stored patient, and which others may not."""
    nobody = np.zeros(len(rows), dtype=bool)
    if not len(stored.register.listings) or not len(rows):
        return nobody, nobody
    stored = stored.around(Statements(rows)) if stored.is_whole else stored
    register, who = stored.register, rows.select(TRAITS)
    place = register.place_of(rows)
    if "patient_id" in rows:
        place[place < 0] = register.place_of(rows.select(["patient_id"]).take(place < 0))
        present = [register.successors.get(name, name) for name in rows["patient_id"].tolist()]
        who = who.assign(patient_id=np.array(present, TEXT))
    standing = register.listings.select(TRAITS).pick(place)
    other, doubtful = mismatched(who, standing), is_doubtful(who, standing)
    for row in np.flatnonzero(other):
        past = stored.statements.listings
        past = past.take(past["key"] == register.listings["key"][place[row]])
        past = past.take(past.filled(past.select(["birth_date", "age", "sex"]).names))
        other[row] = mismatched(who.take(np.full(len(past), row)), past).all()
    return other, doubtful & ~other


def lost_zeros(rows: Table, stored: Stored, screen: Screen) -> list[tuple[str, str, str]]:
    """Stop at identifiers that are stored ones with their leading zeros lost, or gained.

    A lone one may be another patient's, so a night goes on. This gives its column and its problem.
    """
    register, lone = stored.register, []
    if not stored.is_whole:
        if not (names := [name for name in Statements(rows).names if name.isdigit()]):
            return []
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
            if more or not screen.hold:
                raise BadInput([problem])
            screen.ask(Question(problem, about=(known,)), postpone=True)
            lone.append((column, given, problem))
    return lone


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
        lost_zeros(rows, stored, screen)
        fault = f"is not a listing of source {stored.source}"
        fix = "import its listing too, or name the right source with --source"
        named = ~is_missing(recorded(rows, "listing_id"))
        rows = screen.reject(kind, rows, named, "listing_id", fault, fix)
        if "patient_id" in rows and len(awaited):
            waits = positions(rows["patient_id"], awaited["patient_id"]) >= 0
            rows = screen.reject(kind, rows, waits, "patient_id", "has a held listing", "mend that")
        patients.update(recorded(rows, "patient_id").tolist())
        reason = f"{'deaths' if kind == 'deaths' else 'results'} that match no patient"
        screen.leave_out(rows, np.ones(len(rows), dtype=bool), reason)
    return patients
