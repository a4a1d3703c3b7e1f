"""What an extract vouched for, whether or not it changed anything."""

import zlib
from collections.abc import Iterable
from datetime import date
from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import DATE, Bools, Dates, Ints, blank


@attrs.frozen
class KeySet:
    """Keys as a compressed bitmap, small enough to store with every import."""

    packed: bytes | None = None

    @classmethod
    def of(cls, keys: Ints) -> Self:
        return cls(
            zlib.compress(np.packbits(np.bincount(keys) > 0).tobytes()) if len(keys) else None
        )

    def holds(self, keys: Ints) -> Bools:
        bitmap = np.frombuffer(
            (zlib.decompress(self.packed) if self.packed else b"") + b"\0", np.uint8
        )
        return (bitmap.take(keys // 8, mode="clip") & (0x80 >> keys % 8)) > 0


@attrs.frozen(eq=False)
class Coverage:
    """The listings that an extract held, and those whose updates it held between two dates."""

    extracted_on: date
    listed: KeySet = KeySet()
    updated: KeySet = KeySet()
    first_update: date | None = None
    last_update: date | None = None
    #: It held most of the listings then waiting, so one that it lacks has probably left.
    full: bool = False


def sightings(keys: Ints, newest_first: Iterable[Coverage]) -> tuple[Dates, Dates]:
    """The date of the last extract that held each listing, and of the next full one, if any.

    It reads no more extracts than it must.
    """
    held_on, dropped_on = blank(len(keys), DATE), blank(len(keys), DATE)
    for extract in newest_first:
        unseen = np.flatnonzero(np.isnat(held_on))
        held = extract.listed.holds(keys[unseen])
        held_on[unseen[held]] = extract.extracted_on
        if held.all():
            break
        if extract.full:
            dropped_on[unseen[~held]] = extract.extracted_on
    return held_on, np.where(dropped_on > held_on, dropped_on, np.datetime64("NaT"))


def updated_until(keys: Ints, days: Dates, newest_first: Iterable[Coverage]) -> Dates:
    """The date of the last extract that held each listing's updates around each day."""
    until = blank(len(keys), DATE)
    for extract in newest_first:
        if extract.first_update and extract.last_update:
            first, last = np.array([extract.first_update, extract.last_update], dtype=DATE)
            spanned = (days >= first) & (days <= last)
            unknown = np.flatnonzero(np.isnat(until) & spanned)
            until[unknown[extract.updated.holds(keys[unknown])]] = extract.extracted_on
    return until
