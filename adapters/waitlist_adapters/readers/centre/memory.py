"""Knowing a table again at a later import, and noting what this import settled."""

from collections import Counter
from collections.abc import Iterable, Sequence

import attrs

from waitlist.domain.fields import SI_PER_US_UNIT
from waitlist.domain.source import SourceProfile, TableProfile
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre.contents import Contents
from waitlist_adapters.readers.centre.recognition import recognise
from waitlist_adapters.readers.centre.survey import Survey, TableKind
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.mapping import ColumnMapping
from waitlist_adapters.readers.problems import Problems
from waitlist_adapters.readers.reading import Reading

#: The share of their headers that two deliveries of one table have in common, at the least.
_ALIKE = 0.6
_MOST_TABLES = 50


def still_keeping(reading: Reading) -> Reading:
    """An import keeps the columns that earlier ones of its source kept."""
    options = reading.options
    keep = dict.fromkeys([*options.keep, *(() if reading.candidates else options.profile.keep)])
    return attrs.evolve(reading, options=attrs.evolve(options, keep=tuple(keep)))


def survey_of(contents: Contents, reading: Reading, *, alone: bool) -> Survey:
    """Survey a table by the user's mapping, and by what is remembered of it."""
    profile, headers = reading.options.profile, _keys(contents.headers)
    given = reading.mapping.for_file(contents.name.partition(", ")[0]).for_file(contents.name)
    worded = {  # a code such as 1 means something only in its own table
        field: {word: to for word, to in words.items() if not word.isdigit()}
        for field, words in profile.mapping.get("values", {}).items()
    }
    shared = ColumnMapping(values=worded)

    def surveyed(before: TableProfile | None) -> Survey:
        earlier = ColumnMapping.of(before.mapping, "") if before else ColumnMapping()
        mapping = given.over(earlier).over(shared)
        same = before if before and _keys_of(before) == headers else None
        if not same:
            mapping = attrs.evolve(mapping, kind=given.kind)
        return recognise(Survey(contents, mapping, same), keep=reading.options.keep, alone=alone)

    def likeness(table: TableProfile) -> float:
        return len(headers & _keys_of(table)) / len(headers | _keys_of(table))

    before = max(reversed(profile.tables), key=likeness, default=None)
    if before is None or likeness(before) < _ALIKE:
        return surveyed(None)
    survey = surveyed(before)
    if survey.kind not in (before.kind, None) and not given.kind:
        return surveyed(None)
    survey.before = before
    return survey


def refuse_if_changed(survey: Survey, profile: SourceProfile, problems: Problems) -> None:
    """Stop at a table that has lost a column on which earlier deliveries depended."""
    before, name = survey.before, survey.contents.name
    if before:
        new = [c.header for c in survey.unread if key(c.header) not in _keys_of(before)]
        for role, header in before.columns.items():
            gone = role not in survey and key(header) not in _keys(survey.contents.headers)
            if gone and (new or role in before.relied_on) and not survey.declines(role):
                instead = f" It has {', '.join(map(repr, new[:3]))} instead." if new else ""
                problems.refusals.append(
                    f"{name}: no longer has the column {header!r} ({role}) that this source sent "
                    f'before.{instead} Restore it, name it in a --mapping file, or put {role} = "" '
                    "there if it is gone for good."
                )
                problems.drafts[name].lacking.append(role)
    if survey.kind is TableKind.LISTINGS or "listing_id" in survey or "patient_id" not in survey:
        return
    header = survey["patient_id"].header
    listings = [
        t for t in profile.tables if t.kind == TableKind.LISTINGS and "patient_id" in t.columns
    ]
    stored_by = {key(table.columns["patient_id"]) for table in listings}
    vouched = survey.translates or key(header) in stored_by or "patientid" in survey.mapping.columns
    if not vouched and any(key(header) in _keys(table.ignored) for table in listings):
        problems.refusals.append(
            f"{name}: names patients by {header!r}, but they are stored by "
            f"{listings[0].columns['patient_id']!r}. Add that column, or give the listings too."
        )


def learned(
    tables: Sequence[CentreTable], skipped: Sequence[Survey], reading: Reading
) -> SourceProfile:
    """The source's profile with these tables in place of their earlier deliveries."""
    options, profile = reading.options, reading.options.profile
    new = [_profile(table.survey, table) for table in tables]
    new += [_profile(survey, None) for survey in skipped if survey.kind is TableKind.SKIP]
    kept = {frozenset(_keys_of(table)): table for table in (*profile.tables, *new)}

    units = dict(profile.units)
    for lab in SI_PER_US_UNIT:
        seen = Counter[str]()
        for table in (table for table in tables if lab in table.settled.units):
            unit, count = table.settled.units[lab]
            was = table.survey.before.units.get(lab) if table.survey.before else None
            if lab not in profile.units or options.units or was == profile.units[lab]:
                seen[unit] += count
        if seen:
            units[lab] = seen.most_common(1)[0][0]
    orders = {table.date_order for table in new} - {None}
    order = options.date_order or profile.date_order or (orders.pop() if len(orders) == 1 else None)
    words = ColumnMapping(values=profile.mapping.get("values", {}))
    for table in tables:
        words = ColumnMapping(values=table.survey.mapping.values).over(words)
    return SourceProfile(
        tuple(kept.values())[-_MOST_TABLES:],
        units,
        order,
        options.decimal or profile.decimal,
        words.as_document(),
        profile.zone,
        options.keep,
    )


def _profile(survey: Survey, table: CentreTable | None) -> TableProfile:
    before = survey.before or TableProfile("", {})
    read = {role: f.column.header for role, f in survey.found.items() if table and " " not in role}
    units = {lab: unit for lab, (unit, _) in table.settled.units.items()} if table else {}
    relied_on = {*before.relied_on, *(table.settled.relied_on if table else ())}
    return TableProfile(
        kind=str(survey.kind),
        columns=dict(sorted(read.items())),
        ignored=tuple(sorted(set(survey.contents.headers) - set(read.values()))),
        units={**before.units, **units},
        date_order=(table and table.date_order) or before.date_order,
        relied_on=tuple(sorted(role for role in relied_on if not survey.declines(role))),
        mapping=survey.mapping.as_document(),
    )


def _keys(headers: Iterable[str]) -> set[str]:
    return set(map(key, headers))


def _keys_of(table: TableProfile) -> set[str]:
    return _keys([*table.columns.values(), *table.ignored])
