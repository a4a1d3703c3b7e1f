"""The role of each column of a table, and the table's kind, by known headers and the contract."""

import re
from collections.abc import Collection, Mapping
from functools import cache

from waitlist.domain import fields
from waitlist.domain.contract import TableContract, TableKind
from waitlist.domain.fields import EVENT_FIELDS, LABS, PERSONAL_FIELDS
from waitlist.domain.vocabulary import OTHER_TEST, key
from waitlist.domain.vocabulary.phrases import meaning_of
from waitlist_adapters.readers.centre import names
from waitlist_adapters.readers.centre.headers import is_among, known_roles, words_of, written_words
from waitlist_adapters.readers.centre.loading import InputTable
from waitlist_adapters.readers.centre.samples import Sample
from waitlist_adapters.readers.terminology import test_named

OWNERS = ("listing_id", "patient_id")
END_DATES = ("removed_on", "transplant_date", "death_date")
ANY_LAB = (*LABS, *names.TIMED_LABS)
#: Marks the role of a user's own column, whose name could be that of another, such as "value".
KEPT = "kept "

_OF_RESULTS = ("test", "code", "value", "number", "unit_code", "issued")
_FINDINGS = (*fields.UPDATE_FIELDS.keys() - {"active"}, "cvvhd")
#: The last place in the list of `listing_id`. Such a header may as well number rows or studies.
_VAGUE_ID = 2


def columns_of(
    table: InputTable, kind: TableKind, rules: TableContract, keep: Collection[str] = ()
) -> dict[str, Sample]:
    """The column of each role: the one that the contract names, or else the best known one."""
    roles = [role for role in names.HEADERS[kind] if role not in PERSONAL_FIELDS or role in keep]
    declared = {key(role): header for role, header in rules.columns.items()}
    declared.setdefault("endson", rules.header(fields.EXCEPTION_UNTIL) or "")
    found = {role: column for role in roles if (column := table.column(declared.get(key(role))))}
    ignored = {*map(key, rules.ignore), *(key(column.header) for column in found.values())}
    offers: dict[str, dict[Sample, tuple[int, int]]] = {}
    for column in table.columns:
        for known in known_roles(column.header, kind):
            if key(column.header) not in ignored or known.role in PERSONAL_FIELDS:
                offers.setdefault(known.role, {})[column] = known.rank

    for role in [role for role in roles if role in offers and role not in found]:
        ranks = {c: rank for c, rank in offers[role].items() if c not in found.values()}
        if role == "listing_id" and "patient_id" in found:
            ranks = {column: rank for column, rank in ranks.items() if rank[0] < _VAGUE_ID}
        if ranks and not (declines(rules, role) or _is_idle(role, {*found, *offers}, table, kind)):
            found[role] = min(ranks, key=ranks.__getitem__)
    if "date" in found and not (table.column(rules.header("time")) or declines(rules, "time")):
        found |= _time_beside(found["date"], table, ignored)
    for name in (name for name in keep if name not in (*fields.FIELDS, *PERSONAL_FIELDS)):
        if own := table.column(rules.header(name) or name):
            found[KEPT + name] = own
    return found


def declines(rules: TableContract, role: str) -> bool:
    """Whether the contract says that no column has a role. `outcome = ""` covers a status too."""
    if role == "status" and rules.header(role) is None:
        return rules.header("outcome") == ""
    return rules.header(role) == ""


def has_results(roles: Collection[str]) -> bool:
    """Whether a table has one row for each result."""
    return ("test" in roles or "code" in roles) and ("value" in roles or "number" in roles)


def implied_by_name(table: InputTable, kind: TableKind | None) -> dict[str, str]:
    """What the name of a table such as inr.csv or holds.csv says of each of its rows, by role."""
    title = table.title
    if kind is TableKind.RESULTS and (test_named(title) or table.part):
        return {"test": title}
    if kind is TableKind.DIALYSIS and meaning_of("modality", title) not in (None, "none"):
        return {"modality": title}
    statuses = [said for said, own in names.STATUS_BY_NAME.items() if is_among(title, own)]
    statuses += [title] if table.part and meaning_of("status", title) else []
    return {"status": statuses[0]} if kind is TableKind.STATUSES and statuses else {}


def kind_by_name(table: InputTable) -> TableKind | None:
    """The kind that the whole name of a table is known for."""
    kinds = [kind for kind, own in names.KIND_BY_NAME.items() if is_among(table.title, own)]
    kinds += [k for k in (TableKind.DIALYSIS, TableKind.STATUSES) if implied_by_name(table, k)]
    test = test_named(table.title)
    return next(iter(kinds), TableKind.RESULTS if test and test.name != OTHER_TEST else None)


def has_plain_name(table: InputTable) -> bool:
    """Whether a name has only plain words, months and lone letters. "labs2" has, and "Y90" not."""
    words = written_words(table.title)  # "tx" may as well be a treatment as a transplant
    plain = "|".join([*names.PLAIN_NAME_WORDS.split(), names.MONTHS])
    return all(re.fullmatch(rf"[a-z]|v?\d+|({plain})\d*", word) for word in words)


def kind_of(table: InputTable, rules: TableContract, keep: Collection[str]) -> TableKind | None:
    """The kind that a table's known headers or name show, if they show one."""
    columns = cache(lambda kind: columns_of(table, kind, rules, keep))

    def has(kind: TableKind, *roles: str) -> bool:
        return not columns(kind).keys().isdisjoint(roles)

    def is_all_known(kind: TableKind) -> bool:
        read = (column.header for column in columns(kind).values())
        return table.headers <= set(map(key, [*read, *rules.ignore]))

    if {"runid", "on"} <= table.headers:
        return TableKind.SKIP  # our own runs and forecasts, which an export puts beside the facts
    named, plain = kind_by_name(table), has_plain_name(table)
    of_events = named in (TableKind.DIALYSIS, TableKind.EXCEPTIONS)
    if has(TableKind.LISTINGS, "listed_on") and not of_events:
        return TableKind.LISTINGS
    if has_results(columns(TableKind.RESULTS)):
        return TableKind.RESULTS
    findings = ("dialysis", "exception") if of_events else _FINDINGS
    decisions = EVENT_FIELDS if key(table.title) == TableKind.UPDATES else ()
    if has(TableKind.UPDATES, *ANY_LAB, *findings, *decisions):
        return TableKind.UPDATES
    if len(columns(TableKind.MERGES).keys() & {"old_patient_id", "new_patient_id"}) == 2:
        return TableKind.MERGES
    if not has(TableKind.UPDATES, *OWNERS):
        explains = {"code", "test"} <= columns(TableKind.DICTIONARY).keys()
        return TableKind.DICTIONARY if explains else None
    ends = has(TableKind.PATIENTS, *END_DATES) and not of_events
    if ends and (named or plain or is_all_known(TableKind.PATIENTS)):
        return TableKind.PATIENTS
    for kind, headers in names.KIND_BY_HEADER.items():
        if named or any(is_among(column.header, headers) for column in table.columns):
            return named or kind
    # Tables of insurance or of drugs have a status too, and those of relatives a sex.
    marks = {
        TableKind.UPDATES: ("active", *EVENT_FIELDS),
        TableKind.STATUSES: ("status",),
        TableKind.DIALYSIS: ("modality",) if "modality" in table.headers else (),
        TableKind.EVENTS: ("event",) if table.headers & {"kind", "endson", "value", "text"} else (),
        TableKind.PATIENTS: ("birth_date", "birth_year", "sex", "blood_type"),
    }
    for kind, roles in marks.items():
        kept = kind in (TableKind.UPDATES, TableKind.PATIENTS) and (KEPT + name for name in keep)
        marked = (plain and has(kind, *roles) and is_all_known(kind)) or has(kind, *kept or ())
        if marked and (kind is TableKind.PATIENTS or has(kind, "date")):
            return kind
    return None


def _is_idle(role: str, roles: set[str], table: InputTable, kind: TableKind) -> bool:
    """Whether a table lacks what a role describes, as with a specimen but no labs."""
    if kind not in (TableKind.LISTINGS, TableKind.UPDATES):
        return role == "listed_on"
    by_row, labs = has_results(roles), len(roles.intersection(ANY_LAB))
    match role:
        case "source" | "followed_until":  # `export` adds both to listings
            return not {"source", "followed_until"} <= roles
        case "result_status" if kind is TableKind.LISTINGS and not by_row:
            return "resultstatus" not in table.headers
        case "unit" | "bound":
            return not (by_row or labs == 1)
        case "status" if by_row or (labs and kind is TableKind.UPDATES):
            return "status" in table.headers and "resultstatus" not in table.headers
        case "date" | "time" if kind is TableKind.LISTINGS:
            return not (by_row or labs or "date" in table.headers)
    return not by_row if role in _OF_RESULTS else role in names.QUALIFIERS and not (by_row or labs)


def _time_beside(date: Sample, table: InputTable, ignored: Collection[str]) -> Mapping[str, Sample]:
    """The twin of a date column that has its time of day, as in OMOP's measurements."""
    words = set(words_of(date.header))
    for word in ("datetime", "time"):
        for column in (c for c in table.columns if c is not date and key(c.header) not in ignored):
            if set(words_of(column.header)) == words - {"date"} | {word} and column.cells.count():
                return {"time": column}
    return {}
