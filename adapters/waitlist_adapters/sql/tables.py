"""The tables. Their names are prefixed because the database may be a host's.

Each header table (`batches`, `models`, ...) has one row per ledger entry of its kind. The other
tables hold rows about one listing, found by its `key`, so that erasing those rows leaves nothing
about the person. Three of them are stored in a more compact form than the one that is hashed.
"""

from datetime import date
from functools import lru_cache
from typing import Any

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import DATE, NUMBER, TEXT, Column, days_between

#: The migration that these definitions describe.
FORMAT = "0002"
VERSION_TABLE = "waitlist_version"

metadata = sa.MetaData()


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


class Day(sa.TypeDecorator[date]):
    """A date stored as days since 1970, which loads in bulk with no parsing."""

    impl = sa.Integer
    cache_ok = True

    def process_bind_param(self, value: date | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else day_number(value)


def dtype_of(column: sa.ColumnElement[Any]) -> np.dtype[Any]:
    """The array type in which a column travels."""
    if isinstance(column.type, Day):
        return DATE
    if isinstance(column.type, sa.Integer):
        return NUMBER if getattr(column, "nullable", False) else np.dtype(np.int64)
    return NUMBER if isinstance(column.type, sa.Double) else TEXT


@lru_cache(maxsize=64)
def dtypes_of(query: sa.Select[Any]) -> dict[str, np.dtype[Any]]:
    return {str(column.name): dtype_of(column) for column in query.selected_columns}


def as_stored(column: Column) -> Column:
    """Dates as day numbers; all else as it is."""
    return days_between(np.datetime64(0, "D"), column) if column.dtype == DATE else column


def is_ours(name: str | None, kind: str, parents: object) -> bool:
    """Keeps alembic away from a host's tables."""
    return kind != "table" or str(name).startswith("waitlist_")


def _table(name: str, *columns: sa.schema.SchemaItem) -> sa.Table:
    return sa.Table(f"waitlist_{name}", metadata, *columns)


def _primary(name: str, kind: Any = sa.Integer) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _hashed(stored: sa.Table, *columns: sa.Column[Any]) -> sa.Table:
    """The rows that a compact table stands for. Format 0001 stored them just so."""
    return sa.Table(stored.name, sa.MetaData(), *columns)


def _packed() -> list[sa.Column[Any]]:
    return [*_required(sa.LargeBinary, "codes", "numbers"), *_optional(sa.Text, "texts")]


def _forecast() -> list[sa.Column[Any]]:
    return [
        *map(_primary, ("run", "key")),
        *_optional(sa.Double, *_LABS, "dialysis", "active", "lab_age"),
        *_optional(sa.Double, "meld", "meld_na", "meld3", "meld3_no_albumin"),
        *_optional(sa.Text, "flags", "input_texts"),
        *_optional(sa.LargeBinary, "input_numbers"),
    ]


_LABS = ("bilirubin", "inr", "creatinine", "sodium", "albumin")
#: A forecast's own row has a slot for each of its first four days. Later days go to `chances`.
SLOTS = ("a", "b", "c", "d")
#: What a slot holds. The chance of still waiting is what these leave over.
SLOTTED = ("death", "transplant", "deceased_donor", "other", "death_without_transplant")

ledger = _table(
    "ledger",
    _primary("position"),
    *_required(sa.Text, "kind"),
    *_required(sa.Integer, "number"),
    *_required(sa.Text, "made_by", "made_at", "version", "digest", "hash"),
    sa.Index("waitlist_ledger_unique", "kind", "number", unique=True),
)
batches = _table(
    "batches",
    _primary("id"),
    *_required(sa.Text, "source", "format"),
    *_required(sa.Date, "extracted_on"),
    *_required(sa.Boolean, "simulated", "typed", "is_full"),
    *_optional(sa.Text, "kept"),  # the kinds of the kept columns that it introduced
    *_optional(sa.LargeBinary, "listed", "updated"),  # sets of keys
    *_optional(sa.Date, "first_update", "last_update"),
    *_optional(sa.Text, "details"),  # a JSON object, which must name no patient
    sa.Index("waitlist_batches_extracts", "typed", "extracted_on"),
    sa.Index("waitlist_batches_listed", "source", "extracted_on", "id"),  # where it lists any
    sa.Index("waitlist_batches_kept", "id"),  # where it has `kept`
)
models = _table(
    "models", _primary("id"), *_required(sa.Text, "card"), *_required(sa.LargeBinary, "weights")
)
activations = _table("activations", _primary("id"), *_required(sa.Integer, "model"))
runs = _table(
    "runs",
    _primary("id"),
    *_required(sa.Date, "on_date"),
    *_required(sa.Integer, "batch", "listings"),
    *_optional(sa.Integer, "model"),
    *_required(sa.Boolean, "in_sample", "whole_list"),
    *_required(sa.Text, "days", "input_names"),
    *_optional(sa.Boolean, "look_back"),
    *_optional(sa.Integer, *(f"day_{slot}" for slot in SLOTS)),
    sa.Index("waitlist_runs_whole", "whole_list", "id"),
)
erasures = _table(
    "erasures",
    _primary("id"),
    *_required(sa.Integer, "listings"),
    *_optional(sa.Text, "secret", "barred"),  # the key, and the digests made with it
    *_optional(sa.Integer, "lifts"),  # an earlier erasure, whose patient may come back
)
#: Columns that headers gained after format 0001. They are hashed only where they hold a value.
ADDED = frozenset(
    ["details", "look_back", "secret", "barred", "lifts", *(f"day_{s}" for s in SLOTS)]
)

listings = _table(
    "listings",
    _primary("key"),
    *_required(sa.Integer, "batch"),
    *_required(sa.Text, "source", "listing_id", "salt"),
    sa.Index("waitlist_listings_unique", "listing_id", "source", unique=True),
)
listing_facts = _table(
    "listing_facts",
    *map(_primary, ("key", "batch")),
    *_optional(sa.Text, "patient_id"),
    *_optional(Day, "listed_on", "removed_on"),
    *_optional(sa.Text, "extra"),
    *_packed(),
    sa.Index("waitlist_listing_facts_patient", "patient_id"),
)
#: One row holds all the updates that a batch gave a listing.
updates = _table("updates", *map(_primary, ("key", "batch")), *_packed())
_listing_facts = _hashed(
    listing_facts,
    _primary("key"),
    _primary("batch"),
    *_optional(sa.Text, "patient_id"),
    *_optional(Day, "listed_on"),
    *_optional(sa.Double, "age"),
    *_optional(Day, "birth_date"),
    *_optional(sa.Text, "sex", "race", "blood_type"),
    *_optional(sa.Double, "height_cm", "weight_kg", "bmi"),
    *_optional(sa.Text, "diagnosis", "secondary_diagnosis"),
    *_optional(sa.Text, "diagnosis_code", "secondary_diagnosis_code"),
    *_optional(sa.Double, "diabetes", "hypertension", "bacterial_peritonitis", "variceal_bleed"),
    *_optional(sa.Double, "hbv", "hcv", "hcc", "previous_transplant"),
    *_optional(sa.Text, "multi_organ", "medical_condition"),
    *_optional(sa.Double, "karnofsky"),
    *_optional(sa.Text, "centre", "region"),
    *_optional(Day, "removed_on"),
    *_optional(sa.Text, "outcome", "removal_code", "extra"),
)
_updates = _hashed(
    updates,
    _primary("key"),
    _primary("date", Day),
    *map(_primary, ("second", "draw", "batch")),
    *_optional(sa.Double, *_LABS, "dialysis", "ascites", "encephalopathy", "karnofsky", "active"),
    *_optional(sa.Double, "exception", "status_1", "allocation_score"),
    *_optional(sa.Text, "extra"),
)
#: Whatever else a batch says about a listing, such as the reason for a change.
notes = _table(
    "notes",
    *map(_primary, ("key", "batch", "line")),
    *_required(sa.Text, "topic"),
    *_optional(sa.Text, "extra"),
)
#: Versions of results that have an identifier or an unusual status, and dialysis treatments.
results = _table(
    "results",
    *map(_primary, ("key", "batch", "row")),
    *_required(sa.Text, "test", "status"),
    *_optional(Day, "date", "stated_on"),
    *_optional(sa.Double, "second", "value", "bound", "version", "changed", "issued"),
    *_required(sa.Integer, "turn"),
    *_optional(sa.Text, "specimen", "reference"),
    sa.Index("waitlist_results_reference", "reference"),  # where there is one
)
forecasts = _table(
    "forecasts",
    *_forecast(),
    *_optional(sa.Integer, "base"),  # an earlier run, whose row holds this one's unchanged values
    *_optional(sa.LargeBinary, "changes"),
    *_optional(sa.Double, *(f"{outcome}_{slot}" for slot in SLOTS for outcome in SLOTTED)),
    sa.Index("waitlist_forecasts_key", "key", "run"),
    sa.Index("waitlist_forecasts_bases", "key", "run"),  # where `base` is empty
)
chances = _table(
    "chances",
    *map(_primary, ("run", "key", "day")),
    *_optional(sa.Double, "death", "transplant", "deceased_donor", "other", "waiting"),
    *_optional(sa.Double, "death_without_transplant"),
)
#: The digest of each erased listing's rows in one entry and part, which stands in for them.
erased = _table(
    "erased",
    *map(_primary, ("key", "part", "entry")),
    *_required(sa.Integer, "erasure"),
    *_required(sa.Text, "digest"),
)

_HASHED = {
    listing_facts: _listing_facts,
    updates: _updates,
    forecasts: _hashed(forecasts, *_forecast()),
}


def hashed(table: sa.Table) -> sa.Table:
    """The columns in which a table's rows are given, read back and hashed."""
    return _HASHED.get(table, table)


@attrs.frozen(eq=False)
class EntryKind:
    """A kind of ledger entry. Rows of its `parts` give the entry's number in the column `name`."""

    name: str
    header: sa.Table
    parts: tuple[sa.Table, ...] = ()


BATCH = EntryKind("batch", batches, (listings, listing_facts, updates, notes, results))
MODEL = EntryKind("model", models)
ACTIVATION = EntryKind("activation", activations)
RUN = EntryKind("run", runs, (forecasts, chances))
ERASURE = EntryKind("erasure", erasures, (erased,))
ENTRY_KINDS = (BATCH, MODEL, ACTIVATION, RUN, ERASURE)

#: The tables that erasure empties, by the number under which `erased.part` refers to each.
ERASABLE = {
    1: listings,
    2: listing_facts,
    3: updates,
    4: forecasts,
    5: chances,
    6: notes,
    7: results,
}
