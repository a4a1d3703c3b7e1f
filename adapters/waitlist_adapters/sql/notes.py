"""What a batch notes about listings, such as a reason. Notes are hashed and erased like facts."""

import sqlalchemy as sa

from waitlist.domain.table import TEXT, Ints, Table, copies
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.packing import pack_extra, unpack_extra, with_lines
from waitlist_adapters.sql.tables import notes

_ON_TOPIC = (
    sa.select(notes).where(notes.c.topic == sa.bindparam("topic")).order_by(*notes.primary_key)
)


def encode_reasons(rows: Table) -> Table:
    """From the `key` and the `reason` of each."""
    return with_lines(pack_extra(rows, ["key"]).assign(topic=copies("reason", len(rows))))


def read_notes(connection: sa.Connection, topic: str, keys: Ints | None = None) -> Table:
    """The rows on a topic, with `key` and `batch`, by key and then in the order stored."""
    rows = bulk.joined(bulk.about(connection, _ON_TOPIC, keys, topic=topic))
    return unpack_extra(rows.drop("topic", "line")).completed({topic: TEXT})
