"""Rows and questions that wait for an answer. They join the record only once they have it."""

import numpy as np
import sqlalchemy as sa

from waitlist.domain.questions import DISCARDED
from waitlist.domain.table import Ints, Table, copies
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.inserting import insert
from waitlist_adapters.sql.tables import held

_ALL = sa.select(held).order_by(held.c.id)
_OPEN = _ALL.where(held.c.problem != DISCARDED)
_OF_SOURCE = _ALL.where(held.c.source == sa.bindparam("source"))
_LAST = sa.select(sa.func.max(held.c.id))
_RELEASE = held.delete().where(held.c.source == sa.bindparam("of"), bulk.among(held.c.id, "ids"))


def read_held(connection: sa.Connection, source: str | None = None) -> Table:
    """What waits for an answer; or all that is held of one source, discarded rows too."""
    return bulk.read(connection, _OPEN if source is None else _OF_SOURCE, source=source)


def hold(connection: sa.Connection, source: str, rows: Table, settled: Ints) -> None:
    """Add some rows, and take away the ones whose `id` is `settled`."""
    if len(rows):
        numbers = (connection.scalar(_LAST) or 0) + 1 + np.arange(len(rows))
        rows = rows.assign(id=numbers, source=copies(source, len(rows)))
        insert(connection, held, rows.select(held.c.keys()))
    if len(settled):
        connection.execute(_RELEASE, {"of": source, "ids": settled.tolist()})
