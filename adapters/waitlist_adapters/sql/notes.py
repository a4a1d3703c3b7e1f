"""Rows of any shape that a batch holds about listings. They are hashed and erased like facts."""

from collections.abc import Mapping

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import TEXT, Ints, Table
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.packing import pack_extra, unpack_extra, with_lines
from waitlist_adapters.sql.tables import notes

_ON_TOPIC = (
    sa.select(notes).where(notes.c.topic == sa.bindparam("topic")).order_by(*notes.primary_key)
)
_OF_KEYS = _ON_TOPIC.where(bulk.among(notes.c.key, "keys"))


def pack_notes(by_topic: Mapping[str, Table]) -> Table:
    """Tables that each have a `key`, as the part of a batch that `chain.append` stores."""
    packed = [
        pack_extra(rows, ["key"]).assign(topic=np.full(len(rows), topic, TEXT))
        for topic, rows in by_topic.items()
        if len(rows)
    ]
    return with_lines(Table.concat(packed)) if packed else Table()


def read_notes(connection: sa.Connection, topic: str, keys: Ints | None = None) -> Table:
    """The rows on a topic, with `key` and `batch`, by key and then in the order stored."""
    rows = bulk.read(connection, _ON_TOPIC if keys is None else _OF_KEYS, topic=topic, keys=keys)
    return unpack_extra(rows.drop("topic", "line")).completed({topic: TEXT})
