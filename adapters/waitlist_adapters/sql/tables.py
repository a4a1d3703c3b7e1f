"""The tables. Their names are prefixed because the database may be a host's.

Each header table (`batches`, `models`, ...) has one row per ledger entry of its kind. The other
tables hold rows about one listing, found by its `key`, so that erasing those rows leaves nothing
about the person. Columns called `numbers`, `texts` and `extra` hold JSON: see `encoding`.
"""

from datetime import date
from functools import lru_cache
from typing import Any

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import DATE, NUMBER, TEXT, Column, days_between

#: The migration that these definitions describe.
FORMAT = "0003"
VERSION_TABLE = "waitlist_version"

#: A value of the parameter `batch` that hides no batch.
LATEST = 2**31 - 1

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


@lru_cache(maxsize=128)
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
    *_optional(sa.Text, "details"),  # what format 0002 noted of an extract, as JSON
    *_optional(sa.Integer, "last_serial"),  # empty in a batch of an earlier format
    *_optional(sa.Text, "layout"),  # the columns of its statements
    *_optional(sa.Text, "contract", "redates"),
    # The rest of its manifest.
    *_optional(sa.Boolean, "dated"),
    *_optional(sa.Date, "until", "snapshot_on", "latest_lab"),
    *_optional(sa.Text, "list_kind", "fields", "complete"),
    *_optional(sa.LargeBinary, "repeats", "measured"),
    sa.Index("waitlist_batches_listed", "source", "extracted_on", "id"),  # where it lists any
    sa.Index("waitlist_batches_kept", "id"),  # where it has `kept`
    sa.Index("waitlist_batches_dates", "source", "extracted_on"),
    sa.Index("waitlist_batches_latest_lab", "latest_lab"),
    sa.Index("waitlist_batches_contracts", "source", "id"),  # where it has a `contract`
    sa.Index("waitlist_batches_redates", "id"),  # where it has `redates`
    sa.Index("waitlist_batches_manifests", "source", "id"),  # where it bears on other batches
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
#: `run` holds the list that the team saw, and `rules` the thresholds of its worklists, as JSON.
meetings = _table(
    "meetings", _primary("id"), *_required(sa.Integer, "run"), *_required(sa.Text, "rules")
)
erasures = _table(
    "erasures",
    _primary("id"),
    *_required(sa.Integer, "listings"),
    *_optional(sa.Text, "secret", "barred"),  # the key, and the digests made with it
    *_optional(sa.Integer, "lifts"),  # an earlier erasure, whose patient may come back
    *_optional(sa.Integer, "extends"),  # an earlier erasure, whose patient has further numbers
    *_optional(sa.Boolean, "exact"),  # format 0002 made its digests without leading zeros
)

listings = _table(
    "listings",
    _primary("key"),
    *_required(sa.Integer, "batch"),
    *_required(sa.Text, "source", "listing_id", "salt"),
    sa.Index("waitlist_listings_unique", "listing_id", "source", unique=True),
    sa.Index("waitlist_listings_numbered", "source", "listing_id"),  # where it has a "~"
)
#: One row holds all the statements of a `kind` that a batch made about a listing's patient.
statements = _table(
    "statements",
    *map(_primary, ("key", "batch", "kind")),
    *_required(sa.LargeBinary, "numbers"),
    *_optional(sa.Text, "texts"),
)
#: Digests of the identifiers that those statements mention.
links = _table(
    "links",
    *map(_primary, ("key", "batch", "line")),
    *_required(sa.Text, "link"),
    sa.Index("waitlist_links_link", "link"),
    sa.Index("waitlist_links_shared", "key"),  # where it is not a result's
)
#: The next three hold what stands. A batch adds a version of whatever it changes.
listing_facts = _table(
    "listing_facts",
    *map(_primary, ("key", "batch")),
    *_optional(sa.Text, "patient_id"),
    *_optional(Day, "listed_on", "removed_on"),
    *_optional(sa.Text, "extra"),
    *_required(sa.Text, "numbers"),
    *_optional(sa.Text, "texts"),
    sa.Index("waitlist_listing_facts_patient", "patient_id"),
)
#: One row holds all the draws of a listing that a batch changed.
updates = _table(
    "updates",
    *map(_primary, ("key", "batch")),
    *_required(sa.Text, "numbers"),
    *_optional(sa.Text, "extra"),
)
events = _table(
    "events",
    *map(_primary, ("key", "batch", "line")),
    *_required(sa.Text, "kind"),
    *_optional(Day, "date"),
    *_required(sa.Integer, "second"),
    *_optional(Day, "ends_on"),
    *_optional(sa.Double, "ends_second", "value"),
    *_optional(sa.Text, "text"),
    *_required(sa.Integer, "said_in", "stands"),
)
#: Whatever else a batch says about a listing, such as the reason for a change.
notes = _table(
    "notes",
    *map(_primary, ("key", "batch", "line")),
    *_required(sa.Text, "topic"),
    *_optional(sa.Text, "extra"),
)
#: Versions of results, and dialysis treatments, as format 0002 kept them. None is added now.
results = _table(
    "results",
    *map(_primary, ("key", "batch", "row")),
    *_required(sa.Text, "test", "status"),
    *_optional(Day, "date", "stated_on"),
    *_optional(sa.Double, "second", "value", "bound", "version", "changed", "issued"),
    *_required(sa.Integer, "turn"),
    *_optional(sa.Text, "specimen", "reference"),
)
forecasts = _table(
    "forecasts",
    *map(_primary, ("run", "key")),
    *_optional(sa.Double, *_LABS, "dialysis", "active", "lab_age"),
    *_optional(sa.Double, "meld", "meld_na", "meld3", "meld3_no_albumin"),
    *_optional(sa.Text, "flags", "input_texts"),
    *_optional(sa.LargeBinary, "input_numbers"),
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
#: The same for the rows of another listing that an erasure changed.
redacted = _table(
    "redacted",
    *map(_primary, ("key", "part", "entry", "erasure")),
    *_optional(sa.Text, "digest", "remainder"),  # of its rows before and after, if it had any
)
#: Rows and questions that wait for an answer. They are no part of the record, and may be deleted.
held = _table(
    "held",
    _primary("id"),
    *_required(sa.Text, "source"),
    *_optional(sa.Text, "listing_id", "patient_id"),
    *_optional(Day, "date", "extracted_on"),
    *_optional(sa.Text, "table", "problem", "form", "content", "question"),
)


@attrs.frozen(eq=False)
class EntryKind:
    """A kind of ledger entry. Rows of its `parts` give the entry's number in the column `name`."""

    name: str
    header: sa.Table
    parts: tuple[sa.Table, ...] = ()


BATCH = EntryKind(
    "batch", batches, (listings, listing_facts, updates, notes, results, statements, links, events)
)
MODEL = EntryKind("model", models)
ACTIVATION = EntryKind("activation", activations)
RUN = EntryKind("run", runs, (forecasts, chances))
ERASURE = EntryKind("erasure", erasures, (erased, redacted))
MEETING = EntryKind("meeting", meetings)
ENTRY_KINDS = (BATCH, MODEL, ACTIVATION, RUN, ERASURE, MEETING)

#: The tables that erasure empties, by the number under which `erased.part` refers to each.
ERASABLE = {
    1: listings,
    2: listing_facts,
    3: updates,
    4: forecasts,
    5: chances,
    6: notes,
    7: results,
    8: statements,
    9: links,
    10: events,
}


def entry_of(table: sa.Table) -> EntryKind:
    """The kind of entry of which a table is a part."""
    return next(kind for kind in ENTRY_KINDS if table in kind.parts)
