"""What a delivery says about itself: its date, whom it lists, and which statements it repeats."""

import zlib
from collections.abc import Mapping
from datetime import date
from typing import Self

import attrs
import numpy as np

from waitlist.domain.contract import ListKind
from waitlist.domain.table import Bools, Ints, distinct


@attrs.frozen
class KeySet:
    """The keys of some listings as a compressed bitmap, small enough to store with every import."""

    packed: bytes | None = None

    @classmethod
    def of(cls, keys: Ints) -> Self:
        marks = np.bincount(keys) > 0
        return cls(zlib.compress(np.packbits(marks).tobytes()) if len(keys) else None)

    def __bool__(self) -> bool:
        return self.packed is not None

    def holds(self, keys: Ints) -> Bools:
        unpacked = zlib.decompress(self.packed) if self.packed else b""
        bitmap = np.frombuffer(unpacked + b"\0", np.uint8)
        return (bitmap.take(keys // 8, mode="clip") & (0x80 >> keys % 8)) > 0


@attrs.frozen
class SerialSet:
    """The serial numbers of some statements. They come in long runs, so only the edges are kept."""

    packed: bytes | None = None

    @classmethod
    def of(cls, serials: Ints) -> Self:
        if not len(serials := distinct(serials)):
            return cls()
        gaps = np.flatnonzero(np.diff(serials) > 1)
        first, last = serials[np.append(0, gaps + 1)], serials[np.append(gaps, -1)]
        edges = np.column_stack([first, last + 1]).ravel()
        return cls(zlib.compress(np.diff(edges, prepend=0).astype("<u4").tobytes()))

    def __bool__(self) -> bool:
        return self.packed is not None

    def holds(self, serials: Ints) -> Bools:
        steps = np.frombuffer(zlib.decompress(self.packed) if self.packed else b"", "<u4")
        edges = np.cumsum(steps, dtype=np.int64)
        return np.searchsorted(edges, serials, side="right") % 2 == 1


@attrs.frozen(kw_only=True)
class Manifest:
    """One delivery. It names no patient, as keys and serial numbers mean nothing on their own."""

    batch: int
    #: The date by which it ranks. A person stated it, if the delivery is `dated`.
    extracted_on: date
    dated: bool = True
    #: The day up to which it follows the listings that it holds.
    until: date = attrs.field(default=attrs.Factory(lambda m: m.extracted_on, takes_self=True))
    #: The day of its values that have no date of their own, such as a current status.
    snapshot_on: date = attrs.field(
        default=attrs.Factory(lambda m: m.extracted_on, takes_self=True)
    )
    listed: KeySet = KeySet()
    #: None if it is no list, or one that release 0.2.0 took for neither whole nor changes.
    kind: ListKind | None = None
    #: The listing fields for which it had a column, filled or not.
    fields: tuple[str, ...] = ()
    #: The stored statements that it made again.
    repeats: SerialSet = SerialSet()
    #: The first and last day for which each table holds every result of the listings `measured`.
    complete: Mapping[str, tuple[date, date]] = attrs.field(factory=dict)
    measured: KeySet = KeySet()
    #: The day of its latest lab.
    latest_lab: date | None = None

    @property
    def is_list(self) -> bool:
        """Whether it says who is listed. An empty file of changes says that nothing changed."""
        return bool(self.listed or self.kind)

    def redated(self, extracted_on: date, until: date) -> Self:
        return attrs.evolve(
            self, extracted_on=extracted_on, until=until, snapshot_on=extracted_on, dated=True
        )
