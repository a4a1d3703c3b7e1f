"""Statements as they are stored: one row for each key, batch and kind.

No view opens them, so their numbers are binary records, which are small and need no parsing. The
batch's `layout` names the columns of each kind, so statements may have any columns at all.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Column,
    Ints,
    Table,
    distinct,
    factorize,
    is_missing,
)
from waitlist.record.statements import KINDS, OUTLINE, Statements, fingerprinted
from waitlist_adapters.sql import arrays, bulk
from waitlist_adapters.sql.encoding import unaltered
from waitlist_adapters.sql.packing import lengths, split
from waitlist_adapters.sql.tables import as_stored, batches, statements

_DTYPES: dict[str, np.dtype[Any]] = {"number": NUMBER, "date": DATE, "text": TEXT}
_DTYPES |= {"integer": np.dtype(np.int64), "boolean": np.dtype(bool)}
_TYPES = {dtype.kind: name for name, dtype in _DTYPES.items()} | {"U": "text"}
#: Fewer statements than this are not narrowed. Small batches then share a layout and are read
#: together, and a layout, which erasure leaves, says nothing of any one patient's values.
_FEWEST_NARROWED = 1_000
_ROWS_IN_CACHE = 32_768
#: In each narrow form, the lowest integer stands for a missing value.
_MISSING = {code: np.iinfo(code).min for code in ("i1", "<i2", "<i4")}

_IN_FULL = sa.select(statements).order_by(*statements.primary_key)
_NUMBERS = _IN_FULL.with_only_columns(*statements.c["key", "batch", "kind", "numbers"])
_WITH_EVENTS = sa.select(batches.c.id).where(
    batches.c.source == sa.bindparam("source"), batches.c.layout.contains('"events":{')
)
_BESIDE_EVENTS = sa.select(statements).where(statements.c.batch.in_(_WITH_EVENTS))
_LAYOUTS = (
    sa.select(*batches.c["id", "layout"]).where(bulk.among(batches.c.id, "ids")).order_by("id")
)


class ColumnFormat(NamedTuple):
    """A column's type, and how it is stored: as numpy's `code` after multiplying by `scale`.

    A column with no `code` holds nothing, and is not stored.
    """

    type: str
    code: str | None = None
    scale: int = 1

    @classmethod
    def of(cls, column: Column) -> "ColumnFormat":
        """The narrowest that loses nothing."""
        name = _TYPES[column.dtype.kind]
        if is_missing(column[:1]).all() and is_missing(column).all():
            return cls(name)
        if name == "text":
            return cls(name, "json")
        parts = [column[at : at + _ROWS_IN_CACHE] for at in range(0, len(column), _ROWS_IN_CACHE)]
        narrow = [cls(name, "i1"), cls(name, "<i2"), cls(name, "<i2", 100), cls(name, "<i4")]
        for form in narrow if len(column) >= _FEWEST_NARROWED else ():
            if all(np.array_equal(form.unpacked(form.packed(p)), p, equal_nan=True) for p in parts):
                return form
        return cls(name, "<i8" if name == "integer" else "<f8")

    def packed(self, column: Column) -> Column:
        if self.code not in _MISSING:
            return as_stored(column)
        scaled = np.rint(as_stored(column) * float(self.scale))
        with np.errstate(invalid="ignore"):  # what does not fit comes back as another value
            return np.fmax(scaled, _MISSING[self.code]).astype(self.code)

    def unpacked(self, cells: Column) -> Column:
        if self.code in _MISSING and self.type in ("number", "date"):
            missing, cells = cells == _MISSING[self.code], cells / self.scale
            cells[missing] = np.nan
        return cells.astype(_DTYPES[self.type], copy=False)


@attrs.frozen(eq=False, slots=False)
class StatementLayout:
    """The columns of one kind of statement in one batch."""

    kind: str
    forms: Mapping[str, ColumnFormat]

    @cached_property
    def record(self) -> np.dtype[Any]:
        return np.dtype([(n, f.code) for n, f in self.forms.items() if f.code and f.type != "text"])

    @cached_property
    def texts(self) -> list[str]:
        return [name for name, form in self.forms.items() if form.code == "json"]

    @cached_property
    def blanks(self) -> dict[str, np.dtype[Any]]:
        return {name: _DTYPES[form.type] for name, form in self.forms.items() if not form.code}

    def encode(self, rows: Table) -> Table:
        """Give `key`, `numbers` and `texts`."""
        rows = rows.sorted_by(rows["key"])
        edges, records = arrays.edges_of(rows["key"]), np.empty(len(rows), self.record)
        for start in range(0, len(rows), _ROWS_IN_CACHE):
            part = slice(start, start + _ROWS_IN_CACHE)
            for name in self.record.names or ():
                records[name][part] = self.forms[name].packed(rows[name][part])
        return Table({"key": rows["key"][edges[:-1]]}).assign(
            numbers=split(records.tobytes(), edges * self.record.itemsize),
            texts=arrays.write_texts([rows[name] for name in self.texts], edges),
        )

    def decode(self, stored: Table, wanted: Collection[str] = ()) -> Table:
        """The `wanted` numbers, or else all that the statements say."""
        shown = wanted or self.forms.keys() - {"fingerprint"}
        with unaltered():
            names = [name for name in self.record.names or () if name in shown]
            records = np.frombuffer(b"".join(stored["numbers"].tolist()), self.record)
            counts = lengths(stored["numbers"]) // self.record.itemsize
            texts = [] if wanted else arrays.read_texts(stored["texts"], counts, len(self.texts))
        return Table(
            {name: stored[name].repeat(counts) for name in ("key", "batch")}
            | {name: self.forms[name].unpacked(records[name]) for name in names}
            | dict(zip(self.texts, texts, strict=False))
        ).completed({} if wanted else self.blanks)


def encode(new: Statements) -> tuple[str | None, Table]:
    """A batch's `layout`, and its rows."""
    if not len(new):
        return None, Table()
    new, unstored = new.map(fingerprinted), ("key", "batch", "file", "line")
    forms = {
        kind: {
            name: ColumnFormat.of(column) for name, column in rows.drop(*unstored).columns.items()
        }
        for kind, rows in new
    }
    document = json.dumps(forms, separators=(",", ":"))
    return document, _encoded(new, document)


def encode_again(connection: sa.Connection, stored: Statements) -> Table:
    """The rows of some stored statements, each in the layout of its own batch."""
    parts, stored = [], stored.map(fingerprinted)
    for number, document in bulk.execute(connection, _LAYOUTS, ids=stored.numbers("batch")):
        own = Statements(**{kind: rows.take(rows["batch"] == number) for kind, rows in stored})
        rows = _encoded(own, document)
        parts.append(rows.assign(batch=np.full(len(rows), number)))
    return Table.concat(parts)


def _encoded(of_one_batch: Statements, document: str) -> Table:
    parts = []
    for place, layout in enumerate(_layouts_in(document)):
        if len(rows := getattr(of_one_batch, layout.kind)):
            stored = layout.encode(rows)
            parts.append(stored.assign(kind=np.full(len(stored), place)))
    rows = Table.concat(parts)
    return rows.sorted_by(rows["key"])


def read_statements(connection: sa.Connection, keys: Ints) -> Statements:
    """Those that are filed under some keys, each kind in order of `serial`."""
    found = _decoded(connection, bulk.about(connection, _IN_FULL, keys))
    return found.map(lambda rows: rows.sorted_by(rows["serial"]))


def read_outline(connection: sa.Connection, keys: Ints) -> Statements:
    return _decoded(connection, bulk.about(connection, _NUMBERS, keys), OUTLINE)


def read_events(connection: sa.Connection, source: str) -> Table:
    """Every statement of an event that a source has, whether or not it ever stood."""
    parts = bulk.chunks(connection, _BESIDE_EVENTS, source=source)
    return _decoded(connection, parts, kinds=["events"]).events.completed({"text": TEXT})


def _decoded(
    connection: sa.Connection,
    parts: Iterator[Table],
    wanted: Collection[str] = (),
    kinds: Collection[str] = KINDS,
) -> Statements:
    found: dict[str, list[Table]] = defaultdict(list)
    for stored in filter(len, parts):
        headers = bulk.read(connection, _LAYOUTS, ids=distinct(stored["batch"]))
        codes, documents = factorize(headers["layout"])
        codes = codes[np.searchsorted(headers["id"], stored["batch"])]
        for code, document in enumerate(documents):
            for place, layout in enumerate(_layouts_in(document)):
                rows = stored.take((codes == code) & (stored["kind"] == place))
                if len(rows) and layout.kind in kinds:
                    found[layout.kind].append(layout.decode(rows, wanted))
    return Statements(**{kind: Table.concat(tables) for kind, tables in found.items()})


@lru_cache(maxsize=256)
def _layouts_in(document: str) -> list[StatementLayout]:
    """A row's `kind` is a place in this list."""
    with unaltered():
        return [
            StatementLayout(kind, {name: ColumnFormat(*form) for name, form in forms.items()})
            for kind, forms in json.loads(document).items()
        ]
