"""Asking all of a delivery's questions at once, including those that the answers would raise."""

from collections.abc import Collection, Iterator, Sequence

from waitlist.domain.contract import TableKind
from waitlist.domain.questions import Question
from waitlist_adapters.readers.cells import CellColumn
from waitlist_adapters.readers.centre.binding import Binding, bind
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.loading import InputTable
from waitlist_adapters.readers.drafting import columns, tables
from waitlist_adapters.readers.drafting.samples import Sample
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.sources import Source


class _Samples(dict[CellColumn, Sample]):
    def __missing__(self, column: CellColumn) -> Sample:
        return self.setdefault(column, Sample(column))


def settle(
    delivered: Sequence[InputTable],
    reading: Reading,
    *,
    needed: Collection[Source] = (),
    alone: bool = False,
) -> list[Binding]:
    """The tables that can be read, after every question has been put to `reading`.

    Each proposal is supposed true, to find the questions that follow from it. Unless proposals are
    accepted, that only fills the refusal. A table that is `needed` was given by name.
    """
    samples, supposed, waiting = _Samples(), list[Question](), set[InputTable]()
    while True:
        bindings = bind([t for t in delivered if t not in waiting], reading, alone=alone)
        asked = [
            (binding, header, question)
            for binding in bindings
            for header, question in _questions(binding, bindings, samples, reading, needed, alone)
            if question not in supposed
        ]
        proposed = [each for each in asked if each[2].proposal]
        for binding, header, question in proposed or asked:
            supposed.append(question)
            can_wait = _can_wait(binding, bindings, header, question, reading)
            answer = reading.problems.ask(question, postpone=can_wait)
            if question.proposal and (answer or not can_wait):
                reading.take(question.proposal)
            elif not header or (can_wait and not binding.entry):
                waiting.add(binding.table)
        if not proposed:
            return [binding for binding in bindings if binding.table not in waiting]


def _can_wait(
    binding: Binding, others: Sequence[Binding], header: str, question: Question, reading: Reading
) -> bool:
    """A nightly import goes on without a new table, or a new column that is not surely needed."""
    if not reading.options.hold or not any(entry.kind for entry in reading.stored.files.values()):
        return False
    if binding.entry is None or not (header or binding.is_declared):
        lists = [other for other in others if other.kind is TableKind.LISTINGS]
        return binding not in lists or any(other.entry for other in lists if other is not binding)
    return bool(header) and question.proposal is not question.choices[0]


def _questions(
    binding: Binding,
    others: Sequence[Binding],
    samples: _Samples,
    reading: Reading,
    needed: Collection[Source],
    alone: bool,
) -> Iterator[tuple[str, Question]]:
    """Each question with the header that it is about, or "" if the table cannot do without it."""
    has_header = any(role_of(column.header) for column in binding.table.columns)
    is_empty = not len(binding.table) and not binding.table.cells.broken
    is_quiet = is_empty and (binding.kind or has_header)  # a night with no news
    if binding.kind in (TableKind.SKIP, TableKind.DICTIONARY) or is_quiet:
        return
    kinds = [other.kind for other in others if other is not binding]
    lone = not any(kinds)
    kinds += [entry.kind for entry in reading.stored.files.values() if entry is not binding.entry]
    if not alone:
        is_needed = binding.table.source in needed and not binding.table.part
        by_hand = is_needed and len(others) == 1 and not reading.options.hold
        given = tables.Given(needed=is_needed, lone=lone, by_hand=by_hand)
        whole = tables.about_kind(binding, samples, kinds=kinds, given=given)
        whole = whole or tables.about_listings(binding, samples, listed=TableKind.LISTINGS in kinds)
        if not whole and binding.kind and "patient_id" in binding.lacking:
            whole = tables.about_owner(binding, others, samples)
        if whole or not binding.kind:
            yield from (("", question) for question in filter(None, [whole]))
            return
    yield from columns.about_columns(binding, samples, reading.day)
    if not alone:
        yield from (("", question) for question in columns.about_lacking(binding, samples))
        yield from (("", question) for question in columns.about_lost(binding))
    yield from (
        ("test", question) for question in columns.about_tests(binding, samples, reading.problems)
    )
