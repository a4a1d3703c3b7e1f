"""Questions about the columns of a table whose kind is known."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

import numpy as np
import polars as pl

from waitlist.domain.contract import UNDECIDED, TableKind
from waitlist.domain.fields import LABS
from waitlist.domain.outcomes import Outcome
from waitlist.domain.problems import Problems
from waitlist.domain.questions import Choice, Question
from waitlist.domain.vocabulary import OTHER_TEST, key
from waitlist.domain.vocabulary.phrases import OPEN_STATUSES, REMOVED
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.cells import CellColumn, shown
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.headers import known_roles, role_of, unit_in
from waitlist_adapters.readers.centre.kinds import (
    ANY_LAB,
    ENDINGS,
    OWNERS,
    QUALIFIERS,
    declines,
    has_results,
    is_plain,
)
from waitlist_adapters.readers.centre.statuses import OUTCOMES
from waitlist_adapters.readers.drafting import clues
from waitlist_adapters.readers.drafting.clues import BY_SHAPE, CLUES, DRAW, OTHER_SUBJECTS, Clue
from waitlist_adapters.readers.drafting.samples import Sample, is_usual

Samples = Mapping[CellColumn, Sample]

_ENDED = (*OUTCOMES, REMOVED)
_END_DATES = ("removed_on", "transplant_date", "death_date")
_OF_EVENTS = (TableKind.STATUSES, TableKind.EXCEPTIONS, TableKind.DIALYSIS, TableKind.EVENTS)
#: A header of up to this many letters may be anybody's abbreviation for a lab.
_ABBREVIATION = 4


def about_columns(binding: Binding, samples: Samples, day: date) -> Iterator[tuple[str, Question]]:
    """A question about each unread column that may matter, with its header."""
    unread = [samples[column] for column in binding.unread if samples[column].counts]
    unread = [sample for sample in unread if not clues.is_of_somebody_else(sample.header)]
    for sample in unread:
        if question := _about_a_twin(binding, sample) or _about_a_lab(binding, sample):
            unread = [other for other in unread if other is not sample]
            yield sample.header, question
    yield from _about_a_status(binding, samples)
    for clue in (clue for clue in CLUES if _is_open(binding, clue, samples)):
        suspects = [sample for sample in unread if _suits(binding, clue, sample, samples)]
        likely = [sample for sample in suspects if _is_likely(binding, clue, sample, samples)]
        if clue.role in binding.lacking and not likely and clue.role != "listed_on":
            likely = [s for s in suspects if clue.sure(s) and not s.says(OTHER_SUBJECTS)]
        if clue.role in binding.lacking and len(likely) != 1:
            continue
        for sample in likely if len(likely) == 1 else suspects:
            unread.remove(sample)
            unlikely = _is_unlikely(binding, clue.role, sample, samples, clue.words)
            is_so = True if likely == [sample] else False if unlikely else None
            alike = _open_among(binding, _END_DATES) if clue.role in _END_DATES else {}
            roles = {clue.role: clue.meaning} | (alike if is_so is None else {})
            yield sample.header, _question(binding, sample, roles, is_so)
    for sample in unread:
        if roles := _open_among(binding, _by_shape(binding, sample, samples, day)):
            # No header makes a mark harmless: "Appointment kept" names another subject too.
            unlikely = sample.has_dates and _is_unlikely(
                binding, next(iter(roles)), sample, samples
            )
            yield sample.header, _question(binding, sample, roles, False if unlikely else None)


def _by_shape(binding: Binding, sample: Sample, samples: Samples, day: date) -> Sequence[str]:
    """The roles by which a column could undo or end what its row says, whatever its header."""
    read = {role: samples[column] for role, column in binding.columns.items()}
    filled = sample.column.filled
    if binding.kind in _OF_EVENTS and "date" in read:
        if sample.has_flags:
            return "stands", "cancelled"
        if not filled.all() and len(sample.counts) == 1 and min(sample.counts).isalpha():
            return ("cancelled",)  # a tick, such as X
        if sample.follows(read["date"]):
            return ("ends_on",) if filled.all() else ("ends_on", "cancelled")
    if binding.kind is TableKind.LISTINGS and "listed_on" in read and not filled.all():
        ended = np.any(
            [filled & False, *(read[r].column.filled for r in _END_DATES if r in read)], 0
        )
        if "status" in read:
            ended |= read["status"].means("status", _ENDED)
        if (filled & ~ended).any() and sample.follows(read["listed_on"], until=day):
            return _END_DATES
    return ()


def _open_among(binding: Binding, roles: Sequence[str]) -> dict[str, str]:
    return {r: BY_SHAPE[r] for r in roles if r not in binding and not declines(binding.rules, r)}


def _question(
    binding: Binding, sample: Sample, roles: Mapping[str, str], is_so: bool | None
) -> Question:
    """Whether a column has one of some roles, each given with its meaning.

    `is_so` is the answer to propose for the first, if one is nearly sure.
    """
    header, rows = sample.header, f"{sample.column.cells.count():,} of {len(binding.table):,} rows"
    read = [
        Choice(f"read it as {meaning} (filled in {rows})", binding.saying(columns={role: header}))
        for role, meaning in roles.items()
    ]
    unread = Choice("do not read it, which changes nothing", binding.saying(ignore=[header]))
    text = f"{binding.table.name}, {header}: has values such as {sample.examples}."
    text += f" Is it {' or '.join(roles)}?"
    if is_so is not None:
        return Question(text, (*read, unread), read[0] if is_so else unread)
    role = next(iter(roles))
    unless = f'{role} = ""' if len(roles) == 1 else f'ignore = ["{header}"]'
    return Question(
        f'{text} To read it, put {role} = "{header}"; if not, {unless}.', (*read, unread)
    )


def _is_open(binding: Binding, clue: Clue, samples: Samples) -> bool:
    """Whether a table could have a role, and has nothing in its place."""
    kinds = {binding.kind}
    if binding.kind is TableKind.LISTINGS and ("date" in binding or "listed_on" not in binding):
        kinds.add(TableKind.RESULTS if has_results(binding.roles) else TableKind.UPDATES)
    if kinds.isdisjoint(clue.kinds) or declines(binding.rules, clue.role):
        return False
    if clue.role in QUALIFIERS and TableKind.UPDATES in kinds and not binding.has_any(*ANY_LAB):
        return False
    if clue.role == "inactive" and (status := binding.columns.get("status")):
        told = "inactive" in samples[status].meanings("status")
        return not (told or "inactive" in binding.rules.yes_only or "inactive" in binding)
    if clue.role == "date" and "date" not in binding.lacking:
        # A header such as "Date" or "Result date" gives way to one that names the draw.
        own = binding.columns.get("date")
        vague = own and not binding.rules.header("date") and not samples[own].says(DRAW)
        return bool(vague) and clue.words == DRAW
    return not binding.has_any(clue.role, *clue.unless)


def _suits(binding: Binding, clue: Clue, sample: Sample, samples: Samples) -> bool:
    told = sample.says(clue.words) or clue.role in binding.lacking or clue.tell(sample)
    return bool(clue.fit(sample) and (told or _is_borne_out(binding, clue, sample, samples)))


def _is_likely(binding: Binding, clue: Clue, sample: Sample, samples: Samples) -> bool:
    """Whether the values leave little doubt, and the header or another column bears them out."""
    if not clue.sure(sample) or sample.says(OTHER_SUBJECTS):
        return False
    plain, borne_out = (
        is_plain(sample.header, also=clue.words),
        _is_borne_out(binding, clue, sample, samples),
    )
    match clue.role:
        case "removed_on" | "death_date":
            return borne_out
        case "listed_on":
            return plain and sample.says(clue.words)
        case "date":
            return plain and role_of(sample.header) in (None, "date")
    return plain or borne_out


def _is_unlikely(
    binding: Binding, role: str, sample: Sample, samples: Samples, words: str = ""
) -> bool:
    """Whether the header names another subject, or the column would end listings that are open.

    That shows only beside a status that ends some, and whose endings the column does not favour.
    """
    status = binding.columns.get("status")
    if status and role in ENDINGS and not is_plain(sample.header, also=words):
        filled = sample.column.filled
        waiting, ended = (
            filled[samples[status].means("status", m)] for m in (OPEN_STATUSES, _ENDED)
        )
        if waiting.any() and len(ended) and 2 * waiting.mean() >= ended.mean():
            return True
    return sample.says(OTHER_SUBJECTS)


def _is_borne_out(binding: Binding, clue: Clue, sample: Sample, samples: Samples) -> bool:
    """Whether a column and another agree on exactly which listings have ended, or died."""
    read = {role: samples[column] for role, column in binding.columns.items()}
    if clue.role in ("status", "outcome"):
        return "removed_on" in read and _agree(read["removed_on"], sample, _ENDED)
    meant = {"death_date": [Outcome.DEATH], "removed_on": _ENDED}.get(clue.role)
    worded = (read[role] for role in ("status", "outcome") if role in read)
    return meant is not None and any(_agree(sample, other, meant) for other in worded)


def _agree(dated: Sample, worded: Sample, meant: Sequence[str]) -> bool:
    """Whether just those rows have a date whose status has one of some meanings."""
    said = worded.means("status", meant)
    return bool(said.any() and not said.all() and (said == dated.column.filled).all())


def _about_a_status(binding: Binding, samples: Samples) -> Iterator[tuple[str, Question]]:
    """Beside labs, a column headed "Status" may be the listing's or the results'."""
    if binding.kind not in (TableKind.LISTINGS, TableKind.UPDATES) or not binding.has_any(*ANY_LAB):
        return
    tests = {"status": clues.statuses, "result_status": clues.result_statuses}
    for role, other in (("status", "result_status"), ("result_status", "status")):
        column = binding.columns.get(role)
        if column and key(column.header) == "status" and not binding.rules.header(role):
            sample = samples[column]
            if tests[other](sample) and not tests[role](sample) and other not in binding:
                meaning = next(clue.meaning for clue in CLUES if clue.role == other)
                yield column.header, _question(binding, sample, {other: meaning}, is_so=True)


def _about_a_twin(binding: Binding, sample: Sample) -> Question | None:
    """A known header whose role another column has, with as good a claim and other values."""
    kind, cells = binding.kind or TableKind.SKIP, sample.column.cells.cast(pl.String)
    for known in known_roles(sample.header, kind):
        read = binding.columns.get(known.role)
        if read is None or known.role in OWNERS or binding.rules.header(known.role):
            continue
        ties = any(own.rank == known.rank for own in known_roles(read.header, kind))
        adds = known.role in ANY_LAB and (sample.column.filled & ~read.filled).any()
        if (ties or adds) and not cells.equals(read.cells.cast(pl.String)):
            both = (read.header, sample.header)
            return Question(
                f"{binding.table.name}: the columns {both[0]!r} and {both[1]!r} both look like "
                f"{known.role}. Which is to be read?",
                tuple(Choice(f"read {h!r}", binding.saying(columns={known.role: h})) for h in both),
            )
    return None


def _about_a_lab(binding: Binding, sample: Sample) -> Question | None:
    """Numbers under a header like a lab's, or that could be the one lab that is missing."""
    if binding.kind not in (TableKind.LISTINGS, TableKind.UPDATES) or not sample.has_numbers:
        return None
    absent = [lab for lab in LABS if not any(role.endswith(lab) for role in binding.roles)]
    lab = terminology.resembles_lab(sample.header)
    if lab is None and len(absent) == 1 and len(key(sample.header)) <= _ABBREVIATION:
        measured = absent == ["sodium"] or sample.share(lambda text: "." in text or "," in text)
        lab = absent[0] if measured and sample.could_be(absent[0], unit_in(sample.header)) else None
    if lab not in absent or declines(binding.rules, lab) or _is_another_test(sample.header):
        return None
    meaning = f"the {lab} of a blood test, which the scores read"
    return _question(
        binding, sample, {lab: meaning}, False if sample.says(OTHER_SUBJECTS) else None
    )


def _is_another_test(name: str) -> bool:
    test = terminology.test_named(name)
    if test or terminology.resembles_lab(name):
        return test is not None and test.name == OTHER_TEST
    return terminology.is_other_test(name)


def about_tests(binding: Binding, samples: Samples, problems: Problems) -> Iterator[Question]:
    """Name the unknown tests whose values could be a lab's, and ask if a new table lacks that."""
    tests, values, units = (binding.columns.get(role) for role in ("test", "value", "unit"))
    if not tests or not values or "code" in binding:
        return
    words = binding.rules.words("test")
    has = {*samples[tests].labs_named, *words.values()}
    for (name, unit), (median, count) in samples[values].medians(tests, units).items():
        if key(name) in words or terminology.resembles_lab(name) or _is_another_test(name):
            continue
        if labs := [lab for lab in LABS if is_usual(median, lab, unit)]:
            problems.unknown_codes[f"test {shown(name)} that could be {' or '.join(labs)}"] = count
        if (absent := [lab for lab in labs if lab not in has]) and unit and not binding.entry:
            text = (
                f"{binding.table.name}, {tests.header}: {shown(name)} has values near {median:g} "
                f"{unit}, and could be {' or '.join(absent)}, which the table lacks."
            )
            answers = {f"read it as {lab}": lab for lab in absent} | {"another test": OTHER_TEST}
            choices = (Choice(a, {"values": {"test": {name: to}}}) for a, to in answers.items())
            yield Question(text, tuple(choices))


def about_lacking(binding: Binding, samples: Samples) -> Iterator[Question]:
    """A question for each role that the table cannot be read without."""
    for role in binding.lacking:
        fits = next((clue.fit for clue in CLUES if clue.role == role), lambda sample: True)
        offered: Sequence[Sample] = [samples[c] for c in binding.unread if fits(samples[c])]
        choices = [
            Choice(f"{s.header!r} ({s.examples})", binding.saying(columns={role: s.header}))
            for s in offered[:8]
        ]
        named = "listing_id column, nor patient_id" if role == "patient_id" else f"{role} column"
        text = (
            f"{binding.table.name}: is a table of {binding.kind}, and has no {named}. Which is it?"
        )
        yield Question(text, tuple(choices), blank=binding.saying(columns={role: UNDECIDED}))


def about_lost(binding: Binding) -> Iterator[Question]:
    """Columns that the contract reads and a delivery lacks, if they mattered or may be renamed."""
    known = set(map(key, binding.entry.passed_over if binding.entry else ()))
    new = [column.header for column in binding.unread if key(column.header) not in known]
    for role, header in binding.entry.columns.items() if binding.entry else ():
        gone = role not in binding and not binding.table.column(header) and header
        if gone and (new or role in binding.rules.required) and not declines(binding.rules, role):
            choices = [
                Choice(f"read {h!r} in its place", binding.saying(columns={role: h})) for h in new
            ]
            yield Question(
                f"{binding.table.name}: no longer has the column {header!r} ({role}) that this "
                f'source sent before. Restore it, name another, or put {role} = "" if it is gone.',
                (*choices[:8], Choice("it is gone for good", binding.saying(columns={role: ""}))),
            )
