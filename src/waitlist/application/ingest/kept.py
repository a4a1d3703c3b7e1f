"""The user's own columns. Each is a number or text throughout a store, as it first arrived."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache

import attrs
import numpy as np

from waitlist.domain.candidate import number_in
from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.features import features_on
from waitlist.domain.fields import LISTING_FIELDS, PERSONAL_FIELDS, UPDATE_FIELDS, Kind, kept
from waitlist.domain.history import History
from waitlist.domain.ports.facts import Facts
from waitlist.domain.problems import Problems
from waitlist.domain.table import DATE, TEXT, Table, as_text, factorize, is_missing
from waitlist.domain.vocabulary import OTHER_TEST

#: Columns of results and of the store, beside which a kept column is shown or stored.
_TAKEN = re.compile(
    r"extra|flags|run_id|model_id|in_sample|made_by|made_at|version|view|.*_trend"
    r"|(death|transplant|deceased_donor|other|waiting)_\d+"
)


def with_settled_kinds(
    extract: Extract, facts: Facts, screen: Problems
) -> tuple[Extract, dict[str, Kind]]:
    """The extract with each kept column in its stored kind, and the kinds of those that are new."""
    if personal := extract.listings.select(PERSONAL_FIELDS).columns:
        listings = extract.listings.assign(**{name: as_text(c) for name, c in personal.items()})
        extract = attrs.evolve(extract, listings=listings)
    tests = set(extract.results.get("test", TEXT).tolist()) - {OTHER_TEST, None}
    measured = Table({name: np.zeros(1) for name in kept(sorted(tests))})
    names = kept([*extract.listings.names, *extract.updates.names, *measured.names])
    if not names:
        return extract, {}
    stored = facts.kept_kinds()
    new: dict[str, Kind] = {}
    for name in (name for name in names if name not in stored):
        _refuse_unfit(name, extract, stored)
        given = [table.get(name) for table in (extract.listings, extract.updates, measured)]
        if filled := [column for column in given if not is_missing(column).all()]:
            new[name] = Kind.TEXT if any(c.dtype == TEXT for c in filled) else Kind.NUMBER
    listings, updates = (
        _converted(table, {**stored, **new}, screen)
        for table in (extract.listings, extract.updates)
    )
    return attrs.evolve(extract, listings=listings, updates=updates), new


def _converted(table: Table, kinds: Mapping[str, Kind], screen: Problems) -> Table:
    for name in kept(table.names):
        if name not in kinds:
            table = table.drop(name)
        elif kinds[name] is Kind.TEXT and table[name].dtype != TEXT:
            table = table.assign(**{name: as_text(table[name])})
        elif kinds[name] is Kind.NUMBER and table[name].dtype == TEXT:
            codes, texts = factorize(table[name])
            numbers = np.array([number_in(text) for text in texts])[codes]
            wrong = np.isnan(numbers) & ~is_missing(table[name])
            fix = "this column holds numbers in the store, so correct it or leave it empty"
            table = screen.without(table, wrong, name, "is not a number", fix)
            table = table.assign(**{name: numbers[~wrong]})
    return table


def _refuse_unfit(name: str, extract: Extract, stored: Mapping[str, Kind]) -> None:
    if extract.typed:  # a misspelt lab must not be stored as a new column
        known = [*(UPDATE_FIELDS if len(extract.updates) else LISTING_FIELDS), *stored]
        choices = get_close_matches(name, known, n=1) or known
        raise InvalidValue(f"{name} is not a field; use {', '.join(choices)}")
    if _TAKEN.fullmatch(name) or name in _derived():
        raise BadInput([f"{name!r} is the name of a computed column; rename yours to keep it."])


@cache
def _derived() -> list[str]:
    nobody = History.of(Extract(Table({"listed_on": np.empty(0, DATE)})))
    return features_on(nobody, np.empty(0, np.int64), np.empty(0, DATE)).names
