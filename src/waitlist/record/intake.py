"""Turning what a reader gives into statements."""

from collections import Counter

import attrs
import numpy as np

from waitlist.domain.extract import Extract
from waitlist.domain.fields import EVENT_FIELDS, recorded, value_names
from waitlist.domain.moments import MOST_DRAWS, UNTIMED, whole_seconds
from waitlist.domain.outcomes import WAITING
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Bools,
    Ints,
    Table,
    is_missing,
    rank_in_run,
    run_starts,
)
from waitlist.domain.vocabulary import OTHER_TEST
from waitlist.record.fingerprints import fingerprints, first_of_each, is_repeated
from waitlist.record.identity import OWNERS
from waitlist.record.statements import Statements, content_of

_VERSIONED = {"date": DATE, "value": NUMBER, "status": TEXT, "reference": TEXT, "version": NUMBER}

#: The columns that every statement of a result, and of an event, has.
RESULT_COLUMNS = {
    **_VERSIONED,
    **dict.fromkeys(["test", "specimen"], TEXT),
    **dict.fromkeys(["second", "bound", "changed", "issued", "admitted"], NUMBER),
}
EVENT_COLUMNS = {
    **_VERSIONED,
    **dict.fromkeys(["kind", "text"], TEXT),
    **dict.fromkeys(["second", "ends_second"], NUMBER),
    "ends_on": DATE,
}


def statements_in(extract: Extract) -> tuple[Statements, Counter[str]]:
    """What an extract says, and how many of its rows count for nothing, by reason."""
    results, left_out = _results(extract.results, admitted=extract.preliminary)
    as_events = extract.updates.select(EVENT_FIELDS).names
    events = [extract.events, *(_events_in(extract.updates, name) for name in as_events)]
    snapshots = [
        rows.assign(draw=np.full(len(rows), draw)).take(rows.filled(value_names(rows)))
        for draw, rows in enumerate([extract.at_listing, extract.snapshot])
    ]
    statements = Statements(
        listings=with_blanks_as_waiting(extract.listings),
        panels=_panels(extract.updates.drop(*as_events)),
        snapshots=_with_one_owner(Table.concat(snapshots)),
        results=results,
        events=_versions(Table.concat(events), EVENT_COLUMNS, "kind"),
        deaths=_with_one_owner(extract.deaths),
        merges=extract.merges.completed({"status": TEXT}),
    )
    once = _versions(results, RESULT_COLUMNS, "test")
    if repeats := len(results) - len(once) + sum(map(len, events)) - len(statements.events):
        left_out["exact repeat of another row"] = repeats
    return attrs.evolve(statements, results=once), left_out


def with_blanks_as_waiting(listings: Table) -> Table:
    """A list that gives some listings' removals says that the others are waiting."""
    outcome, ended = recorded(listings, "outcome"), ~np.isnat(recorded(listings, "removed_on"))
    if not ended.any():
        return listings
    waiting = ~ended & is_missing(outcome) & np.isnat(recorded(listings, "died_on"))
    return listings.assign(outcome=np.where(waiting, WAITING, outcome))


def _with_one_owner(rows: Table) -> Table:
    """A row that names its listing needs no patient's identifier."""
    if "listing_id" not in rows or "patient_id" not in rows:
        return rows
    named = ~is_missing(rows["listing_id"])
    return rows.drop("patient_id") if named.all() else rows.blanked(["patient_id"], named)


def _panels(updates: Table) -> Table:
    updates = _with_one_owner(updates.take(updates.filled(value_names(updates))))
    if not len(updates):
        return Table()
    updates = updates.assign(second=whole_seconds(recorded(updates, "second")))
    return updates.assign(draw=_draws(updates, fingerprints(updates, [*OWNERS, "date", "second"])))


def _events_in(updates: Table, kind: str) -> Table:
    rows = updates.take(~is_missing(updates[kind]))
    placed = rows.select([*OWNERS, "date", "second", "table", "file", "line"])
    return placed.assign(kind=np.full(len(rows), kind, TEXT), text=rows[kind])


def _results(given: Table, *, admitted: bool) -> tuple[Table, Counter[str]]:
    """The results that count, or that could take another back."""
    if not len(given):
        return Table(), Counter()
    rows = given.completed({**RESULT_COLUMNS, "set_aside": TEXT})
    status, valueless = rows["status"], np.isnan(rows["value"])
    preliminary = status == Status.PRELIMINARY.value
    other_test, undated = rows["test"] == OTHER_TEST, np.isnat(rows["date"])
    reasons = {
        "cancelled results": status == Status.CANCELLED.value,
        "other tests": other_test,
        "results that are not of blood": rows["specimen"] == OTHER_SPECIMEN,
        "results since corrected": status == Status.SUPERSEDED.value,
        "results with no value": valueless & (status != Status.CONFIRMED.value),
        "preliminary results (see --preliminary)": preliminary & (not admitted),
        "results with no day of collection": undated,
    }
    counted = ~is_missing(rows["set_aside"])
    left_out = Counter[str](rows["set_aside"][counted].tolist())
    for reason, marked in reasons.items():
        left_out[reason] += int((marked & ~counted).sum())
        counted |= marked

    revision, identified = is_revision(rows), ~is_missing(rows["reference"])
    placed = ~other_test & ~undated & ~is_missing(rows["test"])
    wanted = np.where(placed, ~valueless | revision | identified, revision & identified)
    rows = rows.drop("set_aside").assign(admitted=np.where(preliminary & admitted, 1, np.nan))
    return rows.take(wanted), +left_out


def is_revision(results: Table) -> Bools:
    """Which versions say that they follow another."""
    revising = (Status.CORRECTED, Status.CANCELLED, Status.CONFIRMED)
    marks = [results["status"] == status.value for status in revising]
    return np.asarray(np.logical_or.reduce([*marks, results["version"] > 1]))


def as_deletions(results: Table) -> Table:
    """A result that was moved to an erased patient must still leave the wrong one.

    So each revision of theirs counts as a deletion, which gives nothing but its identifier.
    """
    if not len(results):
        return Table()
    rows = results.take(is_revision(results) & ~is_missing(results["reference"]))
    count = len(rows)
    return (
        rows.select(["reference", "version"])
        .completed(RESULT_COLUMNS)
        .assign(
            status=np.full(count, Status.CANCELLED.value, TEXT),
            second=np.full(count, UNTIMED),
            draw=np.zeros(count, np.int64),
        )
    )


def _versions(given: Table, columns: dict[str, np.dtype], subject: str) -> Table:
    """Results or events, each once, numbered among those of their moment and `subject`."""
    if not len(given):
        return Table()
    rows = _with_one_owner(given.completed(columns))
    rows = rows.assign(
        second=whole_seconds(rows["second"]),
        status=np.where(is_missing(rows["status"]), Status.FINAL.value, rows["status"]),
    )
    rows = rows.take(first_of_each(content_of(rows)))
    moment = fingerprints(rows, [*OWNERS, "date", "second", subject, "status", "specimen"])
    return rows.assign(draw=_draws(rows, moment))


def _draws(rows: Table, moment: Ints) -> Ints:
    """Number the rows of each moment in the order of their issue, or else as in the file."""
    draws = np.zeros(len(rows), np.int64)
    several = np.flatnonzero(is_repeated(moment) & ~np.isnat(rows["date"]))
    if not len(several):
        return draws
    issued = rows["issued"][several] if "issued" in rows else np.zeros(len(several))
    several = several[np.lexsort((issued, moment[several]))]
    draws[several] = rank_in_run(run_starts(moment[several]))
    return draws


def are_too_many(statements: Table) -> Bools:
    """Which of some statements are draws beyond the most that one moment can have."""
    return np.asarray(recorded(statements, "draw") >= MOST_DRAWS)


#: The column at fault in those, the fault and its fix.
TOO_MANY = (
    "date",
    f"has more than {MOST_DRAWS} updates of one listing that no time of day tells apart",
    "give each its own time",
)
