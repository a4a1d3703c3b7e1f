"""The rows and questions that a nightly import went on without, until somebody answers."""

import json
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np

from waitlist.application.ingest.screening import Screen
from waitlist.application.rows import Rows
from waitlist.domain.extract import Extract
from waitlist.domain.fields import recorded
from waitlist.domain.ports.store import Store
from waitlist.domain.questions import DISCARDED
from waitlist.domain.table import DATE, TEXT, Ints, Table
from waitlist.record.fingerprints import among, fingerprints, first_of_each
from waitlist.record.identity import OWNERS, Register
from waitlist.record.ports import Facts
from waitlist.record.revision import Arrival, Stored
from waitlist.record.statements import KINDS, Statements

#: The `form` of a row that a reader is to read again, and of a question. Any other is the kind of
#: a statement that the record could not take.
CELLS, QUESTION = "cells", "question"

_COLUMNS = {
    **dict.fromkeys([*OWNERS, "table", "problem", "form", "content"], TEXT),
    **dict.fromkeys(["date", "extracted_on"], DATE),
}
_SAME = [*OWNERS, "date", "table", "form", "content"]


def held_rows(extract: Extract, screen: Screen, extracted_on: date) -> Table:
    """What an import has held, in the columns of `Store.held`."""
    rows = [*_of_reader(extract), *_of_record(screen), *_of_questions(extract, screen)]
    rows = [row | {"extracted_on": extracted_on} for row in rows]
    return Table({n: np.array([row.get(n) for row in rows], kind) for n, kind in _COLUMNS.items()})


def _of_reader(extract: Extract) -> Iterator[dict[str, Any]]:
    for row in extract.held:
        about = {name: getattr(row, name) for name in (*OWNERS, "date", "table", "problem")}
        yield about | {"form": CELLS, "content": json.dumps(row.cells)}


def _of_record(screen: Screen) -> Iterator[dict[str, Any]]:
    for kind, statement, problem in screen.withheld:
        statement = statement.drop("file", "line", "key", "serial", "batch")
        (row,) = statement.records()
        content = {name: [statement[name].dtype.str, value] for name, value in row.items()}
        about = {name: row.get(name) for name in (*OWNERS, "date", "table")}
        yield about | {
            "form": kind,
            "problem": problem,
            "content": json.dumps(content, default=str),
        }


def _of_questions(extract: Extract, screen: Screen) -> Iterator[dict[str, Any]]:
    """A question is held once for each listing that it is about, so that each is flagged."""
    for question in (*extract.notes.postponed, *screen.postponed):
        proposal = question.proposal.mapping if question.proposal else {}
        content = json.dumps({"text": question.text, "proposal": proposal}, default=str)
        for name in question.about or [None]:
            yield {
                "listing_id": name,
                "form": QUESTION,
                "problem": str(question),
                "content": content,
            }


def proposals_held(rows: Table) -> Iterator[dict[str, Any]]:
    """The part of a mapping that each of some held questions proposes."""
    return (json.loads(content)["proposal"] for content in rows["content"])


def as_discarded(rows: Table) -> Table:
    """A row that a person has dropped is remembered, as a dump may go on sending it."""
    rows = rows.take(rows["form"] != QUESTION).drop("id", "source")
    return rows.assign(problem=np.full(len(rows), DISCARDED, TEXT))


def statements_held(rows: Table) -> Statements:
    """Those among some held rows, as they were."""
    found = Statements()
    for row in rows.records():
        if row["form"] in KINDS:
            content = json.loads(row["content"]).items()
            columns = {name: np.array([value], dtype) for name, (dtype, value) in content}
            found += Statements(**{row["form"]: Table(columns)})
    return found


def changes_to(
    stored: Table, now: Table, arrival: Arrival, retried: Sequence[int], *, is_nightly: bool
) -> tuple[Table, Ints]:
    """Which rows that are held `now` are new, and the `id` of each stored one that is settled.

    A row is settled when it is `retried` with success, or when the source sends its listing or its
    day's results again without it. A question is settled by a night that does not ask it.
    """
    now = now.take(first_of_each(fingerprints(now, _SAME)))
    if not len(stored):
        return now, np.empty(0, np.int64)
    old, new = (fingerprints(rows, _SAME) for rows in (stored, now))
    is_question = stored["form"] == QUESTION
    of_listing = np.isnat(stored["date"]) & _among(stored, arrival.said.listings, [])
    of_day = np.zeros(len(stored), dtype=bool)
    for kind, rows in arrival.said:
        if "table" in rows:
            sent_again = np.isin(
                stored["table"], recorded(getattr(arrival.repeated, kind), "table")
            )
            of_day |= sent_again & _among(stored, rows, ["table", "date"])
    settled = np.where(is_question, is_nightly, of_listing | of_day)
    settled = (np.isin(stored["id"], retried) if retried else settled) & ~among(old, new)
    return now.take(~among(new, old)), stored["id"][settled].astype(np.int64)


def _among(held: Table, statements: Table, names: list[str]) -> np.ndarray:
    """Which held rows share an owner, and the named columns, with some statement."""
    found = np.zeros(len(held), dtype=bool)
    for owner in statements.select(OWNERS).names:
        ours, theirs = (fingerprints(rows, [owner, *names]) for rows in (held, statements))
        found |= among(ours, theirs) & held.filled([owner])
    return found


def worth_holding(rows: Table, facts: Facts, source: str, after: Register) -> Table:
    """Without the rows of the erased, and the dated rows of patients who are on no list.

    Those would not be stored even if they could be read, unless their listing is held too.
    """
    if not len(rows):
        return rows
    erased = [facts.erased(source, owner, rows[owner]) for owner in OWNERS]
    by_number = rows.filled(["patient_id"]) & ~rows.filled(["listing_id"]) & rows.filled(["date"])
    numbers = rows.select(["patient_id"])
    found, _ = facts.related(source, numbers["patient_id"][by_number], [], np.empty(0, np.int64))
    is_known = (Register(found).place_of(numbers) >= 0) | (after.place_of(numbers) >= 0)
    is_known |= _among(numbers, numbers.take(~rows.filled(["date"])), [])
    return rows.take(~np.logical_or(*erased) & (is_known | ~by_number))


def not_discarded(now: Table, stored: Table) -> Table:
    """Those of the rows that are held `now` which nobody has dropped before."""
    dropped = stored.take(stored["problem"] == DISCARDED)
    return now.take(~among(*(fingerprints(rows, _SAME) for rows in (now, dropped))))


def problems_of(rows: Table) -> tuple[str, ...]:
    """What is wrong with some held rows, with each question once."""
    return tuple(dict.fromkeys(rows["problem"].tolist()))


def listings_held(extract: Extract, screen: Screen) -> Table:
    """The owners of the rows of a list that an import has held."""
    rows = held_rows(extract, screen, date.min)
    return rows.select(OWNERS).take(np.isnat(rows["date"]) & (rows["form"] != QUESTION))


def listing_keys(owners: Table, stored: Stored) -> Ints:
    """The keys of those that are stored. Their list still holds them."""
    place = stored.register.place_of(owners)
    return stored.register.listings["key"][place[place >= 0]].astype(np.int64)


def list_held(store: Store) -> Rows:
    store.require()
    shown = ["id", "source", *OWNERS, "extracted_on", "problem"]
    return Rows(store.held().select(shown).columns, whole=frozenset(["id"]))
