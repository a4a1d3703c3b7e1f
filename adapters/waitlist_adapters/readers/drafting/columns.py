"""Questions about the columns of a table whose kind is known."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import permutations

import numpy as np
import polars as pl

from waitlist.domain.contract import UNDECIDED, TableKind
from waitlist.domain.fields import LABS
from waitlist.domain.outcomes import Outcome
from waitlist.domain.problems import Problems
from waitlist.domain.questions import Choice, Question
from waitlist.domain.vocabulary import DIVISORS, OTHER_TEST, key, tidy, unit_key
from waitlist.domain.vocabulary.phrases import OPEN_STATUSES
from waitlist_adapters.readers.cells import CellColumn, shown
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.headers import known_roles, role_of, unit_in, words_of
from waitlist_adapters.readers.centre.kinds import ANY_LAB, END_DATES, OWNERS, declines, has_results
from waitlist_adapters.readers.centre.names import QUALIFIERS
from waitlist_adapters.readers.centre.samples import Sample, with_values
from waitlist_adapters.readers.centre.statuses import ENDED
from waitlist_adapters.readers.drafting import clues
from waitlist_adapters.readers.drafting.clues import CLUES, Clue, is_of_something_else, is_plain
from waitlist_adapters.readers.terminology import is_other_test, resembles_lab

#: A header of up to this many letters may be anybody's abbreviation for a lab.
_ABBREVIATION = 4
#: Where the median of a lab lies on a waiting list, in stored units.
_USUAL = {"bilirubin": (0.5, 12), "inr": (1, 2.5), "creatinine": (0.6, 2.5)}
_USUAL |= {"sodium": (127, 143), "albumin": (2, 4.2)}
_MOST_OFFERED = 8
#: Roles that values cannot tell apart, so that a question offers them together.
_ALIKE = (END_DATES, ("hours", "minutes"))
_UNDOING = ("stands", "cancelled", "decision")


def about(binding: Binding, sample: Sample, roles: Sequence[str], is_so: bool | None) -> Question:
    """Whether a column has one of some roles. `is_so` is the answer to propose for the first."""
    header, rows = sample.header, f"{sample.cells.count():,} of {len(binding.table):,} rows"
    effects = {role: clues.EFFECTS.get(role, "forecasts read") for role in roles}
    choices = [
        binding.choice(f"read it as {role}, which {effect} ({rows})", columns={role: header})
        for role, effect in effects.items()
    ]
    choices.append(binding.choice("do not read it, which changes nothing", ignore=[header]))
    text = f"{binding.table.name}, {header}: has values such as {sample.examples}."
    text += f" Is it {' or '.join(roles)}?"
    if is_so is None:
        unless = f'{roles[0]} = ""' if len(roles) == 1 else f'ignore = ["{header}"]'
        text += f' To read it, put {roles[0]} = "{header}"; if not, {unless}.'
    return Question(text, tuple(choices), None if is_so is None else choices[0 if is_so else -1])


def about_lacking(binding: Binding) -> Iterator[Question]:
    """A question for each role that the table cannot be read without."""
    for role in binding.lacking:
        offered, likely = with_values(binding.unread), []
        if clue := next((clue for clue in CLUES if clue.role == role), None):
            offered = [s for s in offered if s.shape in clue.shapes or clue.like(s)]
            sure = [sample for sample in offered if not is_of_something_else(sample)]
            likely = [sample for sample in sure if _is_named_for(clue, sample)]
            likely = likely if likely or role == "listed_on" else sure
        if len(likely) == 1 and not declines(binding.rules, role):
            yield about(binding, likely[0], [role], is_so=True)
            return
        choices = tuple(
            binding.choice(f"{sample.header!r} ({sample.examples})", columns={role: sample.header})
            for sample in offered[:_MOST_OFFERED]
        )
        named = "listing_id column, nor patient_id" if role == "patient_id" else f"{role} column"
        text = f"{binding.table.name}: is a table of {binding.kind}, and has no {named}."
        blank = binding.saying(columns={role: UNDECIDED})
        yield Question(f"{text} Which is it?", choices, blank=blank)


def about_lost(binding: Binding) -> Iterator[Question]:
    """Columns that the contract reads and a delivery lacks, if they mattered or may be renamed."""
    new = binding.new_headers
    for role, header in binding.entry.columns.items() if binding.entry else ():
        gone = header and role not in binding and not binding.table.column(header)
        if gone and (new or role in binding.rules.required) and not declines(binding.rules, role):
            labels = {h: f"read {h!r} in its place" for h in new[:_MOST_OFFERED]}
            labels[""] = "it is gone"
            yield Question(
                f"{binding.table.name}: no longer has the column {header!r} ({role}) that this "
                f'source sent before. Restore it, name another, or put {role} = "" if it is gone.',
                tuple(binding.choice(label, columns={role: h}) for h, label in labels.items()),
            )


def about_columns(binding: Binding, day: date) -> Iterator[Question]:
    """A question about each column that may matter, and is not read or may be misread."""
    yield from _about_a_status(binding)
    open_clues = [clue for clue in CLUES if _is_open(binding, clue)]
    suspects: dict[Sample, Clue] = {}
    for sample in with_values(binding.unread):
        if clues.is_of_somebody_else(sample.header) and not clues.is_an_act(binding):
            continue
        suiting = (clue for clue in open_clues if _suits(binding, clue, sample))
        if question := _about_a_twin(binding, sample) or _about_a_lab(binding, sample):
            yield question
        elif clue := next(suiting, None):
            suspects[sample] = clue
        elif roles := _by_shape(binding, sample, day):
            unlikely = _is_unlikely(binding, sample, roles[0])
            yield about(binding, sample, roles, False if unlikely else None)

    likely = {s: clue for s, clue in suspects.items() if _is_likely(binding, clue, s)}
    for sample, clue in suspects.items():
        if [other for other, own in likely.items() if own.role == clue.role] == [sample]:
            yield about(binding, sample, [clue.role], is_so=True)
        elif _is_unlikely(binding, sample, clue.role, clue.words):
            yield about(binding, sample, [clue.role], is_so=False)
        else:
            alike = _open_among(binding, next((own for own in _ALIKE if clue.role in own), ()))
            yield about(binding, sample, [*dict.fromkeys([clue.role, *alike])], None)


def _is_open(binding: Binding, clue: Clue) -> bool:
    """Whether a table could have a role, can do without it, and has nothing in its place."""
    kinds, role = {binding.kind}, clue.role
    if binding.kind is TableKind.LISTINGS and ("date" in binding or "listed_on" not in binding):
        kinds.add(TableKind.RESULTS if has_results(binding.roles) else TableKind.UPDATES)
    if kinds.isdisjoint(clue.kinds) or declines(binding.rules, role) or role in binding.lacking:
        return False
    if binding.kind is TableKind.PATIENTS and role in _UNDOING and not clues.is_an_act(binding):
        return False
    if role in QUALIFIERS and TableKind.UPDATES in kinds and not binding.has_any(*ANY_LAB):
        return False
    if role == "inactive" and (status := binding.columns.get("status")):
        told = status.most_mean("status").union(binding.rules.yes_only, binding.roles)
        return role not in told
    if role == "date":  # a header such as "Date" or "Result date" gives way to the draw's
        own = binding.columns.get(role) if not kinds.isdisjoint(clues.OF_LABS) else None
        return bool(own and not binding.rules.header(role) and not own.says(clues.DRAW))
    # A name such as dialysis.csv does not show that every row is a treatment.
    present = binding.columns.keys() if role == "modality" else binding.roles
    return present.isdisjoint([role, *clue.unless])


def _open_among(binding: Binding, roles: Sequence[str]) -> list[str]:
    return [role for role in roles if role not in binding and not declines(binding.rules, role)]


def _suits(binding: Binding, clue: Clue, sample: Sample) -> bool:
    if clue.role == "date":
        return sample.shape == "dates" and sample.says(clues.DRAW)
    fits = sample.shape in clue.shapes
    named = fits and (sample.says(clue.words) or _is_borne_out(binding, clue.role, sample))
    return bool(named or clue.like(sample))


def _by_shape(binding: Binding, sample: Sample, day: date) -> Sequence[str]:
    """The roles by which a column could undo or end what its row says, whatever its header."""
    read, filled, roles = binding.columns, sample.filled, list[str]()
    if clues.is_an_act(binding):
        later = "date" in read and sample.follows(read["date"])
        ticked = len(sample.counts) == 1 and min(sample.counts).isalpha()  # as by X
        roles += ["stands"] if sample.shape == "flags" else ["ends_on"] if later else []
        marks_some = (ticked or sample.shape == "dates") and not filled.all()
        roles += ["cancelled"] if sample.shape == "flags" or marks_some else []
    elif binding.kind is TableKind.LISTINGS and "listed_on" in read:
        ended = [read[role].filled for role in END_DATES if role in read]
        ended += [read[role].means(ENDED) for role in ("status", "outcome") if role in read]
        marked = filled & ~sample.means([0], "yes_no") & ~np.any(ended, axis=0)
        is_mark = sample.shape == "flags" or len(words_of(sample.header)) == 1
        if marked.any() and is_mark and sample.says(clues.ENDING) and sample.shape != "dates":
            return [] if declines(binding.rules, "outcome") else ["outcome"]
        if marked.any() and not filled.all() and sample.follows(read["listed_on"], day):
            roles += END_DATES
    return _open_among(binding, roles)


def _is_named_for(clue: Clue, sample: Sample) -> bool:
    """Whether a header has only plain words and the clue's, and is not known for another role."""
    if clue.role == "listed_on" and not sample.says(clue.words):
        return False
    known = clue.role == "date" and role_of(sample.header) not in (None, "date")
    return is_plain(sample.header, also=clue.words) and not known


def _is_likely(binding: Binding, clue: Clue, sample: Sample) -> bool:
    """Whether the values leave little doubt, and the header or another column bears them out."""
    if is_of_something_else(sample):
        return False
    named = clue.sure and _is_named_for(clue, sample)
    return named or _is_borne_out(binding, clue.role, sample)


def _is_unlikely(binding: Binding, sample: Sample, role: str, words: str = "") -> bool:
    """Whether the header names another subject, or the column would end listings that are open.

    That shows only beside a status, if the column does not favour those whom it has ended.
    """
    if clues.is_an_act(binding) and role in (*_UNDOING, "modality", "organ"):
        return False  # "Appointment kept" names another subject too
    status = binding.columns.get("status")
    if status and role in END_DATES and not is_plain(sample.header, also=words):
        waiting, ended = (sample.filled[status.means(s)] for s in (OPEN_STATUSES, ENDED))
        favoured = len(ended) and 2 * waiting.sum() < ended.mean() * len(waiting)
        if waiting.sum() > (not len(ended)) and not favoured:  # one status may merely lag
            return True
    return is_of_something_else(sample) and not _is_borne_out(binding, role, sample)


def _is_borne_out(binding: Binding, role: str, sample: Sample) -> bool:
    """Whether a column and another agree on exactly which listings have ended, or died."""
    read = binding.columns
    if role in ("status", "outcome"):
        pairs = [(read["removed_on"], sample)] if "removed_on" in read else []
    else:
        worded = [read[own] for own in ("status", "outcome") if own in read]
        pairs = [(sample, words) for words in worded if role in ("removed_on", "death_date")]
    for dates, words in pairs:
        ended = words.means([Outcome.DEATH] if role == "death_date" else ENDED)
        if ended.any() and not ended.all() and (ended == dates.filled).all():
            return True
    return False


def _about_a_status(binding: Binding) -> Iterator[Question]:
    """Beside labs, a column headed "Status" may be the listing's or the results'."""
    like = {"status": clues.statuses, "result_status": clues.result_statuses}
    if not (sample := binding.table.column("status")) or not binding.has_any(*ANY_LAB):
        return
    for role, other in permutations(like):
        presumed = binding.columns.get(role) is sample and not binding.rules.header(role)
        if presumed and other not in binding and like[other](sample) and not like[role](sample):
            yield about(binding, sample, [other], is_so=True)


def _about_a_twin(binding: Binding, own: Sample) -> Question | None:
    """A known header whose role another column has, with as good a claim and other values."""
    kind = binding.kind or TableKind.SKIP
    for known in known_roles(own.header, kind):
        role, read = known.role, binding.columns.get(known.role)
        if read is None or role in OWNERS or binding.rules.header(role):
            continue
        ties = any(theirs.rank == known.rank for theirs in known_roles(read.header, kind))
        adds = role in ANY_LAB and (own.filled & ~read.filled).any()
        if (ties or adds) and not own.cells.cast(pl.String).equals(read.cells.cast(pl.String)):
            both = (read.header, own.header)
            return Question(
                f"{binding.table.name}: the columns {both[0]!r} and {both[1]!r} both look like "
                f"{role}. Which is to be read?",
                tuple(binding.choice(f"read {h!r}", columns={role: h}) for h in both),
            )
    return None


def _about_a_lab(binding: Binding, sample: Sample) -> Question | None:
    """Numbers under a header like a lab's, or that could be the one lab that is missing."""
    wide = binding.kind in (TableKind.LISTINGS, TableKind.UPDATES)
    if not wide or sample.shape != "numbers" or is_other_test(sample.header):
        return None
    absent = [lab for lab in LABS if not any(role.endswith(lab) for role in binding.roles)]
    lab = resembles_lab(sample.header)
    if lab is None and len(absent) == 1 and len(key(sample.header)) <= _ABBREVIATION:
        measured = absent == ["sodium"] or sample.share(lambda text: "." in text or "," in text)
        usual = _usual_for(_numbers(sample).median(), unit_in(sample.header))
        lab = absent[0] if measured and absent[0] in usual else None
    if lab not in absent or declines(binding.rules, lab):
        return None
    return about(binding, sample, [lab], False if is_of_something_else(sample) else None)


def about_tests(binding: Binding, problems: Problems) -> Iterator[Question]:
    """Name the unknown tests whose values could be a lab's, and ask if a new table lacks that."""
    tests, values, units = (binding.columns.get(role) for role in ("test", "value", "unit"))
    if not tests or not values or "code" in binding:
        return
    words = binding.rules.words("test")
    rows = pl.DataFrame({"test": tests.cells, "value": _numbers(values)})
    rows = rows.with_columns(unit=units.cells if units else None).drop_nulls(["test", "value"])
    groups = rows.group_by("test", "unit", maintain_order=True).agg(pl.median("value"))
    for test, unit, median in groups.rows():
        name, labs = tidy(str(test)[:200]), _usual_for(median, unit and str(unit)[:200])
        if not labs or key(name) in words or resembles_lab(name) or is_other_test(name):
            continue
        problems.ignored_columns.append(f"test {shown(name)} that could be {' or '.join(labs)}")
        absent = [lab for lab in labs if lab not in (*tests.labs_named, *words.values())]
        if absent and unit and binding.is_new:
            answers = {f"read it as {lab}": lab for lab in absent} | {"another test": OTHER_TEST}
            yield Question(
                f"{binding.table.name}, {tests.header}: {shown(name)} has values near {median:g} "
                f"{unit}, and could be {' or '.join(absent)}, which the table lacks.",
                tuple(Choice(a, {"values": {"test": {name: to}}}) for a, to in answers.items()),
            )


def _numbers(column: CellColumn) -> pl.Series:
    return column.cells.cast(pl.String).cast(pl.Float64, strict=False)


def _usual_for(median: object, unit: str | None) -> list[str]:
    """The labs of which a waiting list has such a median."""
    divisors = {lab: DIVISORS[lab].get(unit_key(unit)) if unit else 1 for lab in LABS}
    stored = {lab: median / by for lab, by in divisors.items() if by and isinstance(median, float)}
    return [lab for lab, value in stored.items() if _USUAL[lab][0] <= value <= _USUAL[lab][1]]
