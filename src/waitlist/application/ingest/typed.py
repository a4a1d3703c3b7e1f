"""What a person types about one stored listing: an update, a correction or a withdrawal."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from difflib import get_close_matches
from typing import Any

import numpy as np

from waitlist.domain.candidate import moments_of, table_of
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import TYPED, Extract
from waitlist.domain.fields import LISTING_FIELDS, UPDATE_FIELDS, kept
from waitlist.domain.ports.store import Store
from waitlist.domain.table import TEXT, Table, is_blank


def typed_update(store: Store, listing: Table, moment: date, values: Mapping[str, Any]) -> Extract:
    """`listing` is one row of `Store.find`."""
    _refuse_unknown(store, listing, values, UPDATE_FIELDS)
    updates = table_of([values], UPDATE_FIELDS).assign(
        listing_id=listing["listing_id"], **moments_of([moment])
    )
    return Extract(updates=updates, source=listing["source"][0], format=TYPED)


def typed_correction(store: Store, listing: Table, values: Mapping[str, Any]) -> Extract:
    _refuse_unknown(store, listing, values, LISTING_FIELDS)
    if is_blank(values.get("outcome")) != is_blank(values.get("removed_on")):
        raise InvalidValue("give outcome and removed_on together")
    listings = table_of([values], LISTING_FIELDS).assign(listing_id=listing["listing_id"])
    return Extract(listings=listings, source=listing["source"][0], format=TYPED)


def typed_withdrawal(
    store: Store, listing: Table, moment: date | None, fields: Sequence[str]
) -> Extract:
    """Take back values of the update at `moment`, or with no moment, of the listing itself."""
    if moment is None:
        fields = ["outcome" if field == "removed_on" else field for field in fields]
        if dated := set(fields) & (UPDATE_FIELDS.keys() - LISTING_FIELDS.keys()):
            raise InvalidValue(f"give the date of the {min(dated)} to withdraw")
    allowed = UPDATE_FIELDS.keys() if moment else LISTING_FIELDS.keys() - {"listed_on"}
    _refuse_unknown(store, listing, dict.fromkeys(fields, True), allowed)
    withdrawals = Table(
        {
            "listing_id": listing["listing_id"].repeat(len(fields)),
            "field": np.array(fields, dtype=TEXT),
            **(moments_of([moment] * len(fields)) if moment else {}),
        }
    )
    return Extract(withdrawals=withdrawals, source=listing["source"][0], format=TYPED)


def _refuse_unknown(
    store: Store, listing: Table, values: Mapping[str, Any], fields: Collection[str]
) -> None:
    """A misspelt lab must not be stored as a new column, so only those already kept are taken."""
    if all(is_blank(value) for value in values.values()):
        raise InvalidValue("nothing was given; name a field, as in creatinine=2.4")
    if others := [name for name in values if name not in fields]:
        own = [name for table in store.versions(listing["key"][0]) for name in kept(table.names)]
        for name in (name for name in others if name not in own):
            choices = get_close_matches(name, [*fields, *own], n=1) or sorted([*fields, *own])
            raise InvalidValue(f"{name} cannot be given here; use {', '.join(choices)}")
