"""The rows and questions that a nightly import went on without, until somebody answers."""

import json
from collections.abc import Iterator, Sequence
from datetime import date
from functools import reduce
from hashlib import sha256
from typing import Any

import attrs
import numpy as np

from waitlist.application.ingest.screening import Screen
from waitlist.application.ingest.second_look import settled_merges
from waitlist.application.rows import Rows
from waitlist.domain.extract import Extract
from waitlist.domain.fields import recorded
from waitlist.domain.ports.store import Store
from waitlist.domain.questions import DISCARDED, Question, combined
from waitlist.domain.table import DATE, TEXT, Bools, Ints, Table
from waitlist.record.deliveries import Deliveries
from waitlist.record.fingerprints import fingerprints, first_of_each, shares
from waitlist.record.identity import OWNERS, Register, identifiers_of
from waitlist.record.ports import Facts
from waitlist.record.revision import Arrival, Revision, Stored
from waitlist.record.statements import KINDS, Statements

#: The `form` of a row that a reader is to read again, and of a question. Any other is the kind of
#: a statement that the record could not take.
CELLS, QUESTION = "cells", "question"

_COLUMNS = {
    **dict.fromkeys([*OWNERS, "table", "problem", "form", "content", "question"], TEXT),
    **dict.fromkeys(["date", "extracted_on"], DATE),
}
_SAME = [*OWNERS, "date", "table", "form", "content"]


def held_rows(extract: Extract, screen: Screen, extracted_on: date) -> Table:
    """What an import has held, in the columns of `Store.held`."""
    rows = [row | {"extracted_on": extracted_on} for row in _rows(extract, screen)]
    return Table({n: np.array([row.get(n) for row in rows], kind) for n, kind in _COLUMNS.items()})


def _rows(extract: Extract, screen: Screen) -> Iterator[dict[str, Any]]:
    for unread in extract.held:
        content, question = json.dumps(unread.cells), unread.question and unread.question.as_json()
        stored = {"form": CELLS, "content": content, "question": question}
        yield attrs.asdict(unread, recurse=False) | stored
    for kind, statement, problem, people in screen.withheld:
        statement = statement.drop("file", "line", "key", "serial", "batch")
        content = _as_json(statement=statement, people=people)
        yield next(statement.records()) | {"form": kind, "problem": problem, "content": content}
    # A question is held once for each listing that it is about, so that each is flagged.
    for question in (*extract.notes.postponed, *screen.postponed):
        content = _as_json(
            text=question.text,
            lasting=question.text in screen.lasting,
            merges=screen.lasting.get(question.text, Table()),
        )
        asked = {"form": QUESTION, "problem": str(question), "content": content}
        asked["question"] = question.as_json()
        yield from (asked | {"listing_id": name} for name in question.about or [None])


def _as_json(**content: Any) -> str:
    def plain(value: object) -> object:
        if not isinstance(value, Table):
            return str(value)
        rows = list(value.records())
        return {name: [value[name].dtype.str, [row[name] for row in rows]] for name in value.names}

    return json.dumps(content, default=plain)


def _parts(rows: Table, name: str) -> list[Any]:
    return [json.loads(content).get(name) for content in dict.fromkeys(rows["content"])]


def _table(rows: Table, name: str) -> Table:
    """One of the tables that `_as_json` wrote, from all of some held rows."""
    return Table.concat(
        [
            Table({column: np.array(values, dtype) for column, (dtype, values) in part.items()})
            for part in _parts(rows, name)
        ]
    )


def proposed(questions: Table) -> tuple[dict[str, Any], Table]:
    """The part of a mapping that some held questions propose, and the merges."""
    proposals = (Question.of_json(one, "").proposal for one in dict.fromkeys(questions["question"]))
    mappings = (proposal.mapping for proposal in proposals if proposal)
    return reduce(combined, mappings, dict[str, Any]()), _table(questions, "merges")


def last_for_a_patient(rows: Table) -> Bools:
    """Which held rows are lasting questions about a patient, which no mapping answers."""
    return _are_lasting(rows) & rows.filled(["listing_id"])


def _are_lasting(rows: Table) -> Bools:
    pairs = zip(rows["form"], rows["content"], strict=True)
    return np.array([f == QUESTION and json.loads(c).get("lasting") for f, c in pairs], bool)


def as_discarded(rows: Table) -> Table:
    """A row that a person has dropped is remembered, as a dump may go on sending it."""
    rows = rows.take(rows["form"] != QUESTION).drop("id", "source")
    return rows.assign(problem=np.full(len(rows), DISCARDED, TEXT))


def statements_held(rows: Table) -> tuple[Statements, Table]:
    """Those among some held rows as they were, and the people whom they were said to be about."""
    tables = {kind: _table(rows.take(rows["form"] == kind), "statement") for kind in KINDS}
    return Statements(**tables), _table(rows.take(np.isin(rows["form"], KINDS)), "people")


def newly_held(now: Table, stored: Table) -> Table:
    now = now.take(first_of_each(fingerprints(now, _SAME)))
    return now.take(~_is_in(now, stored))


def settled(
    stored: Table, now: Table, arrival: Arrival, retried: Sequence[int], *, is_nightly: bool
) -> Ints:
    """The `id` of each stored row that an import settles, given the rows that it holds `now`.

    A row is settled when it is `retried` with success, or when the source sends its listing or its
    day's results again without it. A question is settled by a night that does not ask it again,
    unless it is a lasting one.
    """
    if not len(stored):
        return np.empty(0, np.int64)
    found = _are_of_a_list(stored) & _among(stored, arrival.said.listings, [])
    for kind, rows in arrival.said:
        if "table" in rows:
            again = np.isin(stored["table"], recorded(getattr(arrival.repeated, kind), "table"))
            found |= again & _among(stored, rows, ["table", "date"])
        elif kind == "deaths":
            found |= (stored["form"] == kind) & _among(stored, rows, [])
    found |= (stored["form"] == QUESTION) & ~_are_lasting(stored) & is_nightly
    found = np.isin(stored["id"], retried) if retried else found
    return stored["id"][found & ~_is_in(stored, now)].astype(np.int64)


def lapsed(stored: Table, revision: Revision, deliveries: Deliveries, *, amended: bool) -> Ints:
    """The `id` of each lasting question that a change has made pointless.

    One about a listing lapses when that ends or is merged, one about a refused merge when that is
    undone or takes effect, and one about the contract when that is `amended`.
    """
    questions = stored.take(_are_lasting(stored))
    if not len(questions):
        return np.empty(0, np.int64)
    changes = revision.changes
    gone = Table.concat([changes.ended, changes.duplicates])["listing_id"]
    over = np.isin(questions["listing_id"], gone) | (amended & ~questions.filled(["listing_id"]))
    if len(revision.new.merges) or len(changes.listings):
        settled = settled_merges(revision, deliveries)
        over |= [json.loads(content)["text"] in settled for content in questions["content"]]
    over = np.isin(questions["content"], questions["content"][over])
    return questions["id"][over].astype(np.int64)


def _is_in(rows: Table, others: Table) -> Bools:
    return shares(rows, others, _SAME)


def _are_of_a_list(rows: Table) -> Bools:
    return np.isin(rows["form"], [CELLS, "listings"]) & np.isnat(rows["date"])


def _among(held: Table, statements: Table, names: list[str]) -> np.ndarray:
    """Which held rows share an owner, and the named columns, with some statement."""
    found = np.zeros(len(held), dtype=bool)
    for owner in statements.select(OWNERS).names:
        found |= shares(held, statements, [owner, *names]) & held.filled([owner])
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
    return now.take(~_is_in(now, stored.take(stored["problem"] == DISCARDED)))


def problems_of(rows: Table) -> tuple[str, ...]:
    """What is wrong with some held rows, with each question once."""
    return tuple(dict.fromkeys(rows["problem"].tolist()))


def listings_held(extract: Extract, screen: Screen) -> Table:
    """The owners of the rows of a list that an import has held."""
    rows = held_rows(extract, screen, date.min)
    return rows.select(OWNERS).take(_are_of_a_list(rows))


def listing_keys(owners: Table, stored: Stored) -> Ints:
    """The keys of those that are stored. Their list still holds them."""
    place = stored.register.place_of(owners)
    return stored.register.listings["key"][place[place >= 0]].astype(np.int64)


def list_held(store: Store) -> Rows:
    store.require()
    shown = ["id", "source", *OWNERS, "extracted_on", "problem"]
    return Rows(store.held().select(shown).columns, whole=frozenset(["id"]))


@attrs.frozen
class Matter:
    """Something held that one answer settles: a question, or the rows that raise the same one."""

    source: str
    question: Question
    #: The rows of `Store.held` that wait for it.
    rows: Table

    @property
    def name(self) -> str:
        """It tells this matter from any other, even one that later takes over its rows' ids."""
        return sha256(repr((self.source, self.question.text)).encode()).hexdigest()[:12]

    @property
    def owners(self) -> list[str]:
        """The identifiers of those whom it concerns."""
        return list(dict.fromkeys(filter(None, identifiers_of(self.rows).tolist())))

    @property
    def is_question(self) -> bool:
        """Whether it holds no row of a file, so that dropping it loses nothing."""
        return bool((self.rows["form"] == QUESTION).all())


def matters_held(store: Store) -> list[Matter]:
    """What is held, oldest first, with each question once."""
    held = store.held()
    places: dict[tuple[str, str], list[int]] = {}
    questions: dict[tuple[str, str], Question] = {}
    for place, row in enumerate(held.records()):
        is_question = row["form"] == QUESTION
        text = json.loads(row["content"])["text"] if is_question else row["problem"]
        question = Question.of_json(row["question"], text) if row["question"] else Question(text)
        is_shared = not is_question and (question.choices or question.blank)
        name = row["source"], row["question"] if is_shared else text
        places.setdefault(name, []).append(place)
        if is_question or name not in questions:
            questions[name] = question
    return [Matter(n[0], questions[n], held.take(np.array(rows))) for n, rows in places.items()]
