"""The events that stand. A batch adds a row for each that begins or ceases to stand."""

import numpy as np
import sqlalchemy as sa

from waitlist.domain.extract import CARRIED_OVER
from waitlist.domain.moments import moment_of
from waitlist.domain.table import Ints, Table
from waitlist.record.events import CONTENT
from waitlist.record.fingerprints import fingerprints
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.packing import with_lines
from waitlist_adapters.sql.tables import LATEST, batches, events

_batch = sa.bindparam("batch", type_=sa.Integer)
#: An event that an upgrade carried over has been known since the batch that it was said in.
_IS_CARRIED = sa.exists().where(batches.c.id == events.c.batch, batches.c.format == CARRIED_OVER)
_VERSIONS = (
    sa.select(*events.c["key", *CONTENT, "said_in", "batch", "stands"])
    .where(bulk.among(events.c.key, "keys"))
    .where((events.c.batch <= _batch) | ((events.c.said_in <= _batch) & _IS_CARRIED))
    .order_by(*events.primary_key)
)
_OF_KIND = _VERSIONS.where(events.c.kind == sa.bindparam("kind"))


def encode(rows: Table) -> Table:
    return with_lines(rows.select(["key", *CONTENT, "said_in", "stands"]))


def versions(
    connection: sa.Connection, keys: Ints, kind: str | None = None, batch: int | None = None
) -> Table:
    """By key and then in the order stored. `stands` is 0 where a batch took an event back."""
    query, last = _OF_KIND if kind else _VERSIONS, LATEST if batch is None else batch
    return bulk.read(connection, query, keys=keys, kind=kind, batch=last)


def standing(
    connection: sa.Connection, keys: Ints, kind: str | None = None, batch: int | None = None
) -> Table:
    """By key and then by time."""
    rows = versions(connection, keys, kind, batch)
    if not rows["stands"].all():
        event = fingerprints(rows, ["key", *CONTENT, "said_in"])
        event, last_batch = np.unique(event, return_inverse=True)[1], np.zeros(len(rows), np.int64)
        np.maximum.at(last_batch, event, rows["batch"])
        rows = rows.take((rows["stands"] == 1) & (rows["batch"] == last_batch[event]))
    return rows.drop("stands").take(np.lexsort((rows["said_in"], moment_of(rows))))
