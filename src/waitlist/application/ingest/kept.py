"""The user's own columns. Each is a number or text throughout a store, as it first arrived."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache

import attrs
import numpy as np

from waitlist.application.ingest.screening import Screen
from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.features import features_on
from waitlist.domain.fields import LISTING_FIELDS, PERSONAL_FIELDS, UPDATE_FIELDS, Kind, kept
from waitlist.domain.history import History
from waitlist.domain.table import DATE, TEXT, Table, as_text, factorize, is_missing
from waitlist.domain.typed_values import number_in
from waitlist.domain.vocabulary import OTHER_TEST
from waitlist.record.corrections import TYPED_ONLY
from waitlist.record.ports import Facts
from waitlist.record.statements import Statements

#: Columns of results and of the store, beside which a kept column is shown or stored.
_TAKEN = re.compile(
    r"extra|flags|run_id|model_id|in_sample|made_by|made_at|version|view|.*_trend"
    r"|withdrawn|rejects|through|alive_until|fingerprint|into"
    r"|(death|transplant|deceased_donor|other|waiting)_\d+"
)

#: The kinds of statement that have a column for each field.
_WIDE = ("listings", "panels", "snapshots")


def with_settled_kinds(
    said: Statements, facts: Facts, screen: Screen, *, typed: bool
) -> tuple[Statements, dict[str, Kind]]:
    """The statements with each kept column in its stored kind, and the kinds of the new columns."""
    if personal := said.listings.select(PERSONAL_FIELDS).columns:
        listings = said.listings.assign(**{name: as_text(c) for name, c in personal.items()})
        said = attrs.evolve(said, listings=listings)
    bookkeeping = TYPED_ONLY if typed else ()
    tables = {kind: rows.drop(*bookkeeping) for kind, rows in said if kind in _WIDE}
    tests = {
        test for rows in (said.results, said.typed_values) if len(rows) for test in rows["test"]
    }
    measured = Table({name: np.zeros(1) for name in sorted(tests - {OTHER_TEST, None})})
    given = [*tables.values(), measured]
    if not (names := kept([name for rows in given for name in rows.names])):
        return said, {}
    stored = facts.kept_kinds()
    new: dict[str, Kind] = {}
    for name in (name for name in names if name not in stored):
        if typed:  # a misspelt lab must not be stored as a new column
            known = [*(UPDATE_FIELDS if len(said.typed_values) else LISTING_FIELDS), *stored]
            choices = get_close_matches(name, known, n=1) or known
            raise InvalidValue(f"{name} is not a field; use {', '.join(choices)}")
        if _TAKEN.fullmatch(name) or name in _derived():
            raise BadInput([f"{name!r} is the name of a computed column; rename yours to keep it."])
        columns = [rows[name] for rows in given if name in rows]
        if filled := [column for column in columns if not is_missing(column).all()]:
            new[name] = Kind.TEXT if any(c.dtype == TEXT for c in filled) else Kind.NUMBER
    kinds = {name: {**stored, **new}.get(name) for name in names}
    converted = {kind: _converted(kind, getattr(said, kind), kinds, screen) for kind in tables}
    return attrs.evolve(
        said, **converted, typed_values=_converted_typed_values(said.typed_values, kinds)
    ), new


def _converted(kind: str, rows: Table, kinds: Mapping[str, Kind | None], screen: Screen) -> Table:
    for name in rows.select(kinds).names:
        if kinds[name] is None:
            rows = rows.drop(name)
        elif kinds[name] is Kind.TEXT and rows[name].dtype != TEXT:
            rows = rows.assign(**{name: as_text(rows[name])})
        elif kinds[name] is Kind.NUMBER and rows[name].dtype == TEXT:
            codes, texts = factorize(rows[name])
            numbers = np.array([number_in(text) for text in texts])[codes]
            wrong = np.isnan(numbers) & ~is_missing(rows[name])
            fix = "this column holds numbers in the store, so correct it or leave it empty"
            rows = screen.reject(kind, rows, wrong, name, "is not a number", fix)
            rows = rows.assign(**{name: numbers[~wrong]})
    return rows


def _converted_typed_values(typed_values: Table, kinds: Mapping[str, Kind | None]) -> Table:
    """A typed value of a kept column moves to `value` or to `text`, as its kind requires."""
    if not len(typed_values):
        return typed_values
    values, texts = typed_values["value"].copy(), typed_values["text"].copy()
    for row, name in enumerate(typed_values["test"]):
        if kinds.get(name) is Kind.TEXT and not np.isnan(values[row]):
            values[row], texts[row] = np.nan, as_text(values[[row]])[0]
        elif kinds.get(name) is Kind.NUMBER and texts[row] is not None:
            if np.isnan(number := number_in(texts[row])):
                raise InvalidValue(f"{name}: {texts[row]!r} is not a number, as this column holds")
            values[row], texts[row] = number, None
    return typed_values.assign(value=values, text=texts)


@cache
def _derived() -> list[str]:
    no_days, no_rows = np.empty(0, DATE), np.empty(0, np.int64)
    nobody = History(Table({"listed_on": no_days}), Table({"listing": no_rows, "date": no_days}))
    return features_on(nobody, no_rows, no_days).names
