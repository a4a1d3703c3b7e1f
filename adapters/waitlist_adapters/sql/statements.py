"""Statements as they are stored: one row for each key, batch and kind.

The batch's `layout` names the columns of each kind, so statements may have any columns at all.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import DATE, NUMBER, TEXT, Ints, Table, distinct, factorize, is_missing
from waitlist.record.statements import Statements
from waitlist_adapters.sql import arrays, bulk
from waitlist_adapters.sql.encoding import unaltered
from waitlist_adapters.sql.packing import with_lines
from waitlist_adapters.sql.tables import as_stored, batches, statements

_DTYPES = {
    "number": NUMBER,
    "integer": np.dtype(np.int64),
    "boolean": np.dtype(bool),
    "date": DATE,
    "text": TEXT,
}
_TYPE_OF_KIND = {dtype.kind: name for name, dtype in _DTYPES.items()} | {"U": "text"}

_OF_KEYS = (
    sa.select(statements)
    .where(bulk.among(statements.c.key, "keys"))
    .order_by(*statements.primary_key)
)
_LAYOUTS = sa.select(batches.c.id, batches.c.layout).where(bulk.among(batches.c.id, "ids"))


@attrs.frozen
class Layout:
    """The columns of one kind of statement in one batch, each as its name and its type."""

    numbers: tuple[tuple[str, str], ...]
    texts: tuple[tuple[str, str], ...]
    #: These hold nothing, and so are not stored.
    blank: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, rows: Table) -> "Layout":
        found = defaultdict(list)
        for name, column in rows.drop("key", "batch", "file", "line").columns.items():
            kind = _TYPE_OF_KIND[column.dtype.kind]
            is_blank = is_missing(column[:1]).all() and is_missing(column).all()
            place = "blank" if is_blank else "texts" if kind == "text" else "numbers"
            found[place].append((name, kind))
        return cls(tuple(found["numbers"]), tuple(found["texts"]), tuple(found["blank"]))

    def encode(self, rows: Table) -> Table:
        """Give `key`, `numbers` and `texts`."""
        rows = rows.sorted_by(rows["key"])
        edges = arrays.edges_of(rows["key"])
        return Table(
            {
                "key": rows["key"][edges[:-1]],
                "numbers": arrays.write_numbers(
                    [as_stored(rows[n]) for n, _ in self.numbers], edges
                ),
                "texts": arrays.write_texts([rows[name] for name, _ in self.texts], edges),
            }
        )

    def decode(self, stored: Table) -> Table:
        """Without the `blank` columns."""
        with unaltered():
            cells, counts = arrays.read_numbers(stored["numbers"], len(self.numbers))
            texts = arrays.read_texts(stored["texts"], counts, len(self.texts))
        numbers = zip(self.numbers, cells.T, strict=True)
        return Table(
            {name: stored[name].repeat(counts) for name in ("key", "batch")}
            | {name: column.astype(_DTYPES[kind]) for (name, kind), column in numbers}
            | {name: column for (name, _), column in zip(self.texts, texts, strict=True)}
        )


def encode(new: Statements) -> tuple[str | None, Table]:
    """A batch's `layout`, and its rows."""
    if not len(new):
        return None, Table()
    layouts = {kind: Layout.of(rows) for kind, rows in new}
    document = {
        kind: {place: dict(columns) for place, columns in attrs.asdict(layout).items()}
        for kind, layout in layouts.items()
    }
    return json.dumps(document, separators=(",", ":")), _encoded(new, layouts)


def encode_again(connection: sa.Connection, stored: Statements) -> Table:
    """The rows of some stored statements, each in the layout of its own batch."""
    parts = []
    for number, document in _documents(connection, stored.numbers("batch")).items():
        own = Statements(**{kind: rows.take(rows["batch"] == number) for kind, rows in stored})
        rows = _encoded(own, {kind: _layout_in(document, kind) for kind, _ in own})
        parts.append(rows.assign(batch=np.full(len(rows), number)))
    return Table.concat(parts)


def _encoded(of_one_batch: Statements, layouts: Mapping[str, Layout]) -> Table:
    parts = []
    for kind, rows in of_one_batch:
        stored = layouts[kind].encode(rows)
        parts.append(stored.assign(kind=np.array([kind], TEXT).repeat(len(stored))))
    return with_lines(Table.concat(parts))


def read_statements(connection: sa.Connection, keys: Ints) -> Statements:
    """Those that are filed under some keys, each kind in order of `serial`."""
    # Most listings have a row of two kinds or more.
    stacks: dict[str, bulk.Stack] = defaultdict(lambda: bulk.Stack(2 * len(keys)))
    blanks: dict[str, dict[str, np.dtype[Any]]] = defaultdict(dict)
    for stored in bulk.chunks(connection, _OF_KEYS, keys=keys):
        for kind, layout, rows in _by_layout(connection, stored):
            stacks[kind].add(layout.decode(rows))
            blanks[kind] |= {name: _DTYPES[type_name] for name, type_name in layout.blank}
    found = {}
    for kind in list(stacks):
        rows = stacks.pop(kind).table
        found[kind] = rows.sorted_by(rows["serial"]).completed(blanks[kind])
    return Statements(**found)


def _by_layout(connection: sa.Connection, stored: Table) -> Iterator[tuple[str, Layout, Table]]:
    """Some stored rows, in groups that have one kind and one layout."""
    if not len(stored):
        return
    documents = _documents(connection, distinct(stored["batch"]))
    codes, kinds = factorize(stored["kind"])
    for text in dict.fromkeys(documents.values()):
        alike = np.isin(stored["batch"], [n for n in documents if documents[n] == text])
        for code in distinct(codes[alike]).tolist():
            yield kinds[code], _layout_in(text, kinds[code]), stored.take(alike & (codes == code))


def _documents(connection: sa.Connection, numbers: Ints) -> dict[int, str]:
    headers = bulk.read(connection, _LAYOUTS, ids=numbers)
    return dict(zip(headers["id"].tolist(), headers["layout"], strict=True))


@lru_cache(maxsize=256)
def _layout_in(document: str, kind: str) -> Layout:
    with unaltered():
        places = json.loads(document)[kind]
        return Layout(**{place: tuple(columns.items()) for place, columns in places.items()})
