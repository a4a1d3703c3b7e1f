"""What a person types about one stored listing: an update, a correction or a withdrawal."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from waitlist.domain.candidate import moments_of, table_of
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import TYPED, Extract
from waitlist.domain.fields import LISTING_FIELDS, UPDATE_FIELDS
from waitlist.domain.ports.store import Store
from waitlist.domain.table import TEXT, Table, is_blank


def typed_update(listing: Table, moment: date, values: Mapping[str, Any]) -> Extract:
    """`listing` is one row of `Store.find`."""
    updates = table_of([_given(values)], UPDATE_FIELDS).assign(
        listing_id=listing["listing_id"], **moments_of([moment])
    )
    return Extract(updates=updates, source=listing["source"][0], format=TYPED)


def typed_correction(store: Store, listing: Table, values: Mapping[str, Any]) -> Extract:
    if is_blank(values.get("outcome")) != is_blank(values.get("removed_on")):
        raise InvalidValue("give outcome and removed_on together")
    if "age" in values and not np.isnat(store.history(keys=listing["key"]).listings["birth_date"]):
        raise InvalidValue("age follows from this listing's birth_date; correct that instead")
    listings = table_of([_given(values)], LISTING_FIELDS).assign(listing_id=listing["listing_id"])
    return Extract(listings=listings, source=listing["source"][0], format=TYPED)


def typed_withdrawal(listing: Table, moment: date | None, fields: Sequence[str]) -> Extract:
    """Take back values of the update at `moment`, or with no moment, of the listing itself."""
    if moment is None:
        fields = ["outcome" if field == "removed_on" else field for field in fields]
        if dated := set(fields) & (UPDATE_FIELDS.keys() - LISTING_FIELDS.keys()):
            raise InvalidValue(f"give the date of the {min(dated)} to withdraw")
    if not fields or "listed_on" in fields:
        raise InvalidValue("name the fields to withdraw; listed_on can only be corrected")
    withdrawals = Table(
        {
            "listing_id": listing["listing_id"].repeat(len(fields)),
            "field": np.array(fields, dtype=TEXT),
            **(moments_of([moment] * len(fields)) if moment else {}),
        }
    )
    return Extract(withdrawals=withdrawals, source=listing["source"][0], format=TYPED)


def _given(values: Mapping[str, Any]) -> Mapping[str, Any]:
    if all(is_blank(value) for value in values.values()):
        raise InvalidValue("nothing was given; name a field, as in creatinine=2.4")
    return values
