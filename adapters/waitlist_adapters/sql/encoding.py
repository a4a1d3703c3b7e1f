"""Listings' facts and updates as they are stored: one row for each listing and batch.

The fields of format 0001 have fixed places in the arrays `numbers` and `texts`, where the views
find them. Any other column goes into `extra`, so that a new field needs no migration.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist.domain.fields import LABS
from waitlist.domain.table import DATE, NUMBER, TEXT, Column, Floats, Ints, Table, Texts, blank
from waitlist_adapters.sql import arrays, tables
from waitlist_adapters.sql.packing import pack_extra, unpack_extra
from waitlist_migrations.format_0002 import LAYOUTS

_FACTS, _UPDATES = LAYOUTS[tables.listing_facts.name], LAYOUTS[tables.updates.name]
_DTYPES = {"birth_date": DATE, "date": DATE, "second": np.dtype(int), "draw": np.dtype(int)}
#: Parts the objects in the `extra` of updates. No object holds a line break of its own.
_BETWEEN_ROWS = ",\n"


def retired_notes(name: str) -> list[str]:
    """The columns in which format 0002 noted where a value came from. Statements say that now."""
    notes = ("typed", "reference", "revision") if name in LABS else ("typed", "derived")
    return [f"{name}_{note}" for note in notes] if name in (*LABS, "dialysis") else []


RETIRED = (*chain(*map(retired_notes, (*LABS, "dialysis"))), "from_snapshot", "referral")


def encode_facts(rows: Table) -> Table:
    """Versions of listings, with one row for each `key`."""
    rows = pack_extra(
        rows, ["key", "patient_id", "listed_on", "removed_on", *_FACTS.numbers, *_FACTS.texts]
    )
    edges = np.arange(len(rows) + 1)
    texts = rows.completed(dict.fromkeys(_FACTS.texts, TEXT))
    return rows.select(_FACTS.plain).assign(
        numbers=_write_numbers(rows, _FACTS.numbers, edges),
        texts=arrays.write_texts([texts[name] for name in _FACTS.texts], edges),
    )


def encode_updates(rows: Table) -> Table:
    """Versions of draws, in order of `key`."""
    rows = pack_extra(rows, ["key", *_UPDATES.numbers])
    edges = arrays.edges_of(rows["key"])
    stored = Table(
        {"key": rows["key"][edges[:-1]], "numbers": _write_numbers(rows, _UPDATES.numbers, edges)}
    )
    return stored.assign(extra=_joined(rows["extra"], edges)) if "extra" in rows else stored


def decode(table: sa.Table, stored: Table) -> Table:
    """The rows that some stored facts or updates stand for."""
    rows = values_of(table, stored) if "numbers" in stored else stored
    with unaltered():
        rows = unpack_extra(rows)
    return rows.drop(*RETIRED) if table is tables.updates else rows


def values_of(table: sa.Table, stored: Table, *, strict: bool = False) -> Table:
    """The same with `extra` left as it is. `strict` is for an audit, which trusts no array."""
    layout, read = LAYOUTS[table.name], arrays.read_regular if strict else arrays.read_numbers
    with unaltered():
        cells, counts = read(stored["numbers"], len(layout.numbers))
        plain = stored.drop("numbers", "texts", *layout.texts).columns
        columns = {name: column.repeat(counts) for name, column in plain.items()}
        columns |= _columns(cells, layout.numbers)
        if table is tables.updates:
            return Table(columns).assign(extra=_parted(stored["extra"], counts))
        texts = arrays.read_texts(stored["texts"], counts, len(layout.texts))
    return Table(columns | dict(zip(layout.texts, texts, strict=True)))


def as_first_stored(table: sa.Table, stored: Table) -> Table:
    """Rows of any table, with the columns that they had before format 0003 made arrays of some."""
    return values_of(table, stored, strict=True) if table.name in LAYOUTS else stored


@contextmanager
def unaltered() -> Iterator[None]:
    """Explain a failure to read stored JSON."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError):
        raise StoreError("The stored facts were altered; run: waitlist audit verify") from None


def _write_numbers(rows: Table, names: Sequence[str], edges: Ints) -> Texts:
    nothing = np.broadcast_to(np.nan, len(rows))
    columns = [tables.as_stored(rows[name]) if name in rows else nothing for name in names]
    return arrays.write_numbers(columns, edges)


def _columns(cells: Floats, names: Sequence[str]) -> dict[str, Column]:
    pairs = zip(names, cells.T, strict=True)
    with np.errstate(invalid="ignore"):  # an altered value is for `verify` to report
        return {name: column.astype(_DTYPES.get(name, NUMBER)) for name, column in pairs}


def _joined(objects: Texts, edges: Ints) -> Texts:
    texts = [one or "null" for one in objects.tolist()]
    joined = [f"[{_BETWEEN_ROWS.join(texts[a:b])}]" for a, b in pairwise(edges.tolist())]
    filled = np.logical_or.reduceat(objects.astype(bool), edges[:-1])
    return np.where(filled, np.array(joined, TEXT), np.array(None))


def _parted(joined: Texts, counts: Ints) -> Texts:
    if not (filled := joined.astype(bool)).any():
        return np.broadcast_to(blank(1, TEXT), counts.sum())
    runs = [text[1:-1].split(_BETWEEN_ROWS) for text in joined[filled].tolist()]
    if list(map(len, runs)) != counts[filled].tolist():
        raise ValueError("`extra` has other rows than `numbers`")
    objects = blank(counts.sum(), TEXT)
    objects[filled.repeat(counts)] = np.fromiter(chain.from_iterable(runs), TEXT)
    objects[objects == "null"] = None
    return objects
