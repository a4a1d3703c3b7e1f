"""Asking all of a delivery's questions at once, including those that the answers would raise."""

from collections.abc import Collection, Iterator, Sequence

import attrs

from waitlist.domain.contract import TableKind
from waitlist.domain.questions import Question
from waitlist_adapters.readers.centre.binding import Binding, bind, check_mapping
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.loading import InputTable
from waitlist_adapters.readers.centre.unread import hold_whole
from waitlist_adapters.readers.drafting import columns, tables
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.sources import Source

_NOT_STORED = " None of this file was stored, so import it again once you have answered."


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
    check_mapping(reading)
    is_later_night = reading.options.hold and any(e.kind for e in reading.stored.files.values())
    supposed, waiting = list[Question](), set[InputTable]()
    while True:
        bindings = bind([t for t in delivered if t not in waiting], reading, alone=alone)
        asked = [
            (binding, question, is_vital)
            for binding in bindings
            for question, is_vital in _questions(binding, bindings, reading, needed, alone)
            if question not in supposed
        ]
        proposed = [each for each in asked if each[1].proposal]
        for binding, question, is_vital in proposed or asked:
            supposed.append(question)
            can_wait = is_later_night and _can_wait(binding, bindings, question, is_vital)
            if question.proposal and (reading.options.accept or not can_wait):
                reading.take(question.proposal)
            elif is_vital or (can_wait and binding.is_new):
                waiting.add(binding.table)
                unwanted = is_vital and question.proposal in question.choices[-1:]
                if can_wait and (unwanted or not hold_whole(binding, reading)):
                    question = attrs.evolve(question, text=question.text + _NOT_STORED)
            reading.problems.ask(question, postpone=can_wait)
        if not proposed:
            return [binding for binding in bindings if binding.table not in waiting]


def _can_wait(binding: Binding, others: list[Binding], question: Question, is_vital: bool) -> bool:
    """A nightly import goes on without a new table, or a new column that is not surely needed."""
    if binding.is_new or (is_vital and not binding.is_declared):
        lists = [other for other in others if other.kind is TableKind.LISTINGS]
        return binding not in lists or any(other.entry for other in lists if other is not binding)
    return not is_vital and question.proposal is not question.choices[0]


def _questions(
    binding: Binding,
    delivered: list[Binding],
    reading: Reading,
    needed: Collection[Source],
    alone: bool,
) -> Iterator[tuple[Question, bool]]:
    """Each question about a table, and whether the table cannot be read without its answer."""
    table, others = binding.table, [other for other in delivered if other is not binding]
    has_header = binding.kind or any(role_of(column.header) for column in table.columns)
    is_quiet = has_header and not len(table) and not table.cells.broken  # a night with no news
    if binding.kind in (TableKind.SKIP, TableKind.DICTIONARY) or is_quiet:
        return
    lacking = [*columns.about_lacking(binding)]
    if not alone:
        named = table.source in needed and not table.part
        first = tables.about_kind(binding, others, reading, named)
        if not first and "patient_id" in binding.lacking:
            first = tables.about_owner(binding, others)
        lacking = [first] if first else [*lacking, *columns.about_lost(binding)]
        if first or not binding.kind:
            yield from ((question, True) for question in lacking)
            return
    yield from ((question, True) for question in lacking if question.proposal or not alone)
    if not any(question.proposal for question in lacking):
        yield from ((q, False) for q in columns.about_columns(binding, reading.day))
        yield from ((q, False) for q in columns.about_tests(binding, reading.problems))
