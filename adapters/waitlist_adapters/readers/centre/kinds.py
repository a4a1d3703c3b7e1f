"""The role of each column of a table, and the table's kind, by known headers and the contract."""

import re
from collections.abc import Collection, Mapping

from waitlist.domain.contract import TableContract, TableKind
from waitlist.domain.fields import (
    EVENT_FIELDS,
    EXCEPTION_UNTIL,
    LABS,
    LISTING_FIELDS,
    PERSONAL_FIELDS,
    UPDATE_FIELDS,
)
from waitlist.domain.vocabulary import OTHER_TEST, key
from waitlist.domain.vocabulary.phrases import meaning_of
from waitlist_adapters.readers.cells import CellColumn
from waitlist_adapters.readers.centre import names
from waitlist_adapters.readers.centre.headers import (
    Known,
    is_among,
    known_roles,
    words_of,
    written_words,
)
from waitlist_adapters.readers.centre.loading import MONTHS, InputTable
from waitlist_adapters.readers.terminology import test_named

Columns = Mapping[str, CellColumn]

OWNERS = ("listing_id", "patient_id")
ENDINGS = ("removed_on", "outcome", "death_date", "transplant_date")
ANY_LAB = (*LABS, *(f"{when}_{lab}" for when in ("listing", "current") for lab in LABS))
#: What says whether a result counts, and which of its versions it is.
QUALIFIERS = (
    *("specimen", "order", "result_status", "order_status", "cancelled", "corrected"),
    *("superseded", "stands", "valid_until", "result_id", "order_id", "version"),
)
#: Marks the role of a user's own column, whose name could be that of another, such as "value".
KEPT = "kept "

_OF_RESULTS = ("test", "code", "value", "number", "unit_code", "issued")
_OF_EVENTS = ("kind", "ends_on", "value", "text")
_FINDINGS = (*UPDATE_FIELDS.keys() - {"active"}, "cvvhd")
#: The last place in the list of `listing_id`. Such a header may as well number rows or studies.
VAGUE_ID = 2


def columns_of(
    table: InputTable, kind: TableKind, rules: TableContract, keep: Collection[str] = ()
) -> dict[str, CellColumn]:
    """The column of each role: the one that the contract names, or else the best known one."""
    roles = [role for role in names.HEADERS[kind] if role not in PERSONAL_FIELDS or role in keep]
    named = {role: column for role in roles if (column := table.column(rules.header(role)))}
    if "ends_on" in roles and (until := table.column(rules.header(EXCEPTION_UNTIL))):
        named["ends_on"] = until
    ignored = {*map(key, rules.ignore), *(key(column.header) for column in named.values())}
    offers: dict[str, list[tuple[Known, CellColumn]]] = {}
    for column in table.columns:
        for known in known_roles(column.header, kind):
            if key(column.header) not in ignored or known.role in PERSONAL_FIELDS:
                offers.setdefault(known.role, []).append((known, column))

    found = dict(named)
    for role in (role for role in roles if role in offers and role not in named):
        free = [offer for offer in offers[role] if offer[1] not in found.values()]
        if free and not declines(rules, role) and not _is_idle(role, found, offers, table, kind):
            known, column = min(free, key=lambda offer: offer[0].rank)
            if role != "listing_id" or known.rank[0] < VAGUE_ID or "patient_id" not in found:
                found[role] = column
    if "date" in found and "time" not in named and not declines(rules, "time"):
        found |= _time_beside(found["date"], table, ignored)
    for name in (name for name in keep if name not in (*LISTING_FIELDS, *PERSONAL_FIELDS)):
        if name not in UPDATE_FIELDS and (own := table.column(rules.header(name) or name)):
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
    named = (kind for kind, own in names.KIND_BY_NAME.items() if is_among(table.title, own))
    implied = (k for k in (TableKind.DIALYSIS, TableKind.STATUSES) if implied_by_name(table, k))
    test = test_named(table.title)
    of_lab = TableKind.RESULTS if test and test.name != OTHER_TEST else None
    return next(named, None) or next(implied, of_lab)


def kind_of(table: InputTable, rules: TableContract, keep: Collection[str]) -> TableKind | None:
    """The kind that a table's known headers or name show, if they show one."""

    def has(kind: TableKind, *roles: str) -> bool:
        return any(role in columns_of(table, kind, rules, keep) for role in roles)

    def is_all_known(kind: TableKind) -> bool:
        read = columns_of(table, kind, rules, keep).values()
        ignored = set(map(key, rules.ignore))
        return all(column in read or key(column.header) in ignored for column in table.columns)

    if table.column("run_id") and table.column("on"):
        return TableKind.SKIP  # our own runs and forecasts, which an export puts beside the facts
    named = kind_by_name(table)
    of_events = named in (TableKind.DIALYSIS, TableKind.EXCEPTIONS)
    if has(TableKind.LISTINGS, "listed_on") and not of_events:
        return TableKind.LISTINGS
    if has_results({*columns_of(table, TableKind.RESULTS, rules)}):
        return TableKind.RESULTS
    kept = [] if named else [KEPT + name for name in keep]
    if has(TableKind.UPDATES, *ANY_LAB, *(() if of_events else _FINDINGS), "dialysis", "exception"):
        return TableKind.UPDATES
    if key(table.title) == TableKind.UPDATES and has(TableKind.UPDATES, *EVENT_FIELDS):
        return TableKind.UPDATES
    if has(TableKind.MERGES, "new_patient_id") and has(TableKind.MERGES, "old_patient_id"):
        return TableKind.MERGES
    if not has(TableKind.UPDATES, *OWNERS):
        return TableKind.DICTIONARY if _explains_codes(table, rules) else None
    ends = has(TableKind.PATIENTS, "removed_on", "death_date", "transplant_date") and not of_events
    if ends and (named or has_plain_name(table) or is_all_known(TableKind.PATIENTS)):
        return TableKind.PATIENTS
    if named:
        return named
    for kind, headers in names.KIND_BY_HEADER.items():
        if any(is_among(column.header, headers) for column in table.columns):
            return kind
    # Tables of insurance or of drugs have a status too, and those of relatives a sex.
    marks = {
        TableKind.UPDATES: ("active", *EVENT_FIELDS),
        TableKind.STATUSES: ("status",),
        TableKind.DIALYSIS: ("modality",) if table.column("modality") else (),
        TableKind.EVENTS: ("event",) if any(map(table.column, _OF_EVENTS)) else (),
        TableKind.PATIENTS: ("birth_date", "birth_year", "sex", "blood_type"),
    }
    for kind, roles in marks.items():
        dated = kind is TableKind.PATIENTS or has(kind, "date")
        plain = has(kind, *roles) and is_all_known(kind) and has_plain_name(table)
        if dated and (
            plain or (kind in (TableKind.UPDATES, TableKind.PATIENTS) and has(kind, *kept))
        ):
            return kind
    return None


def is_plain(text: str, also: str = "") -> bool:
    """Whether a header has only plain words, letters such as "x2", or words of `also`."""
    own = set(words_of(text)).difference(names.PLAIN_WORDS.split())
    return all(re.fullmatch(rf"[a-z]?\d*|{also}", word) for word in own)


def has_plain_name(table: InputTable) -> bool:
    """Whether a name has only plain words, months and lone letters. "labs2" has, and "Y90" not."""
    words = written_words(table.title)  # "tx" may as well be a treatment as a transplant
    plain = "|".join([*names.PLAIN_NAME_WORDS.split(), MONTHS])
    return all(re.fullmatch(rf"[a-z]|v?\d+|({plain})\d*", word) for word in words)


def _explains_codes(table: InputTable, rules: TableContract) -> bool:
    return {"code", "test"} <= columns_of(table, TableKind.DICTIONARY, rules).keys()


def _is_idle(
    role: str, found: Columns, offered: Collection[str], table: InputTable, kind: TableKind
) -> bool:
    """Whether a table lacks what a role describes, as with a specimen but no labs."""
    roles = {*found, *offered}
    has_rows = kind is TableKind.RESULTS or has_results(roles)
    labs = sum(lab in roles for lab in ANY_LAB)
    if kind not in (TableKind.LISTINGS, TableKind.UPDATES):
        return role == "listed_on"
    if role in ("source", "followed_until"):  # `export` adds both to listings
        return not {"source", "followed_until"} <= roles
    if role == "result_status" and kind is TableKind.LISTINGS and not has_rows:
        return not table.column("result_status")
    if role in ("unit", "bound"):
        return not (has_rows or labs == 1)
    if role == "status" and (has_rows or (labs and kind is TableKind.UPDATES)):
        return table.column("status") is not None and not table.column("result_status")
    if role in ("date", "time") and kind is TableKind.LISTINGS:
        return not (has_rows or labs or table.column("date"))
    return not has_rows if role in _OF_RESULTS else role in QUALIFIERS and not (has_rows or labs)


def _time_beside(date: CellColumn, table: InputTable, ignored: Collection[str]) -> Columns:
    """The twin of a date column that has its time of day, as in OMOP's measurements."""
    words = set(words_of(date.header))
    for word in ("datetime", "time"):
        for column in (c for c in table.columns if c is not date and key(c.header) not in ignored):
            if set(words_of(column.header)) == words - {"date"} | {word} and column.cells.count():
                return {"time": column}
    return {}
