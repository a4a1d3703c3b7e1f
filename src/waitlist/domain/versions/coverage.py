"""What extracts have vouched for. Follow-up comes from this alone, never from an outcome."""

import zlib
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import DATE, Bools, Dates, Floats, Ints, Table, blank

#: The `format` of a batch that has a `Coverage.redates_to`.
REDATED = "redated"

_NEVER = np.datetime64("NaT", "D")


@attrs.frozen
class KeySet:
    """Keys as a compressed bitmap, small enough to store with every import."""

    packed: bytes | None = None

    @classmethod
    def of(cls, keys: Ints) -> Self:
        return cls(zlib.compress(np.packbits(np.bincount(keys) > 0).tobytes()))

    def holds(self, keys: Ints) -> Bools:
        bitmap = np.frombuffer(
            (zlib.decompress(self.packed) if self.packed else b"") + b"\0", np.uint8
        )
        return (bitmap.take(keys // 8, mode="clip") & (0x80 >> keys % 8)) > 0


@attrs.frozen(eq=False)
class Coverage:
    """The listings that an extract held, and those whose updates it held between two dates."""

    #: The day by which it ranks against other extracts.
    extracted_on: date
    listed: KeySet = KeySet()
    updated: KeySet = KeySet()
    first_update: date | None = None
    last_update: date | None = None
    #: It held most of the listings then waiting, so one that it lacks has probably left.
    full: bool = False
    #: It held what had changed, so one that it lacks was still waiting.
    changes: bool = False
    #: The day up to which it follows listings.
    until: date = attrs.field(default=attrs.Factory(lambda c: c.extracted_on, takes_self=True))
    covers_from: date | None = None
    #: Nobody gave its date, which was taken from its facts.
    undated: bool = False
    #: It was undated, and taken to be newer than all that was stored.
    current: bool = False
    #: It is no extract, but says that earlier ones, `undated` or all, were no later than this day.
    redates_to: date | None = None
    batch: int = 0

    @property
    def is_old_copy(self) -> bool:
        return self.undated and not self.current

    def moves(self, *, undated: bool, batch: int) -> bool:
        """Whether `redates_to` holds for an extract."""
        return batch < self.batch and (undated or not self.undated)

    def follows(self, other: "Coverage") -> bool:
        if self.current if self.batch > other.batch else other.current:
            return self.batch > other.batch
        return self.extracted_on > other.extracted_on


def redated(newest_first: Iterable[Coverage]) -> Iterator[Coverage]:
    """The same extracts, with those dated by a fact that proved mistyped put back."""
    extracts = iter(newest_first)
    for extract in extracts:
        if day := extract.redates_to:
            rest = [
                attrs.evolve(e, extracted_on=min(e.extracted_on, day), until=min(e.until, day))
                if extract.moves(undated=e.undated, batch=e.batch)
                else e
                for e in redated(extracts)
            ]
            yield from sorted(rest, key=lambda e: (e.extracted_on, e.batch), reverse=True)
        else:
            yield extract


def follow_up(listings: Table, newest_first: Iterable[Coverage]) -> tuple[Dates, Dates]:
    """The day until which each listing is followed, and that of a full extract that lacked it.

    It reads no more extracts than it must.
    """
    keys, removed = listings["key"], ~np.isnat(listings.get("removed_on", DATE))
    followed_until, dropped_on = blank(len(keys), DATE), blank(len(keys), DATE)
    unseen = np.arange(len(keys))
    full: list[Coverage] = []
    changes: list[Coverage] = []
    for extract in newest_first:
        held = extract.listed.holds(keys[unseen])
        if len(rows := unseen[held]):
            drop = next((later for later in reversed(full) if later.follows(extract)), None)
            silent = (later for later in changes if drop is None or drop.follows(later))
            followed_until[rows] = until = max(extract.until, next(silent, extract).until)
            if drop:
                dropped_on[rows] = drop.extracted_on
                followed_until[rows[removed[rows]]] = max(until, drop.until)
        if not len(unseen := unseen[~held]):
            break
        if extract.full or extract.changes:
            (full if extract.full else changes).append(extract)
    return followed_until, dropped_on


def listed_until(keys: Ints, newest_first: Iterable[Coverage]) -> Dates:
    """The date of the last extract that held each listing."""
    until = blank(len(keys), DATE)
    for extract in newest_first if len(keys) else ():
        until[np.isnat(until) & extract.listed.holds(keys)] = extract.extracted_on
        if not np.isnat(until).any():
            break
    return until


def updated_until(keys: Ints, days: Dates, newest_first: Iterable[Coverage]) -> Dates:
    """The date of the last extract that held each listing's updates around each day."""
    until = blank(len(keys), DATE)
    for extract in newest_first if len(keys) else ():
        if extract.first_update and extract.last_update:
            first, last = np.array([extract.first_update, extract.last_update], dtype=DATE)
            unknown = np.flatnonzero(np.isnat(until) & (days >= first) & (days <= last))
            until[unknown[extract.updated.holds(keys[unknown])]] = extract.extracted_on
            if not np.isnat(until).any():
                break
    return until


def cover_began(listings: Table) -> np.datetime64:
    """The day before which a source lacks those who left the list; NaT if it has them all.

    An extract of everyone on the list since some day holds earlier listings only if they lasted,
    so it shows years of waiting with hardly a removal. This finds the likeliest such change in the
    rate of removal, and believes it if listings begun later show that many were to be expected.
    """
    removed_on = listings.get("removed_on", DATE)
    removed = ~np.isnat(removed_on)
    if removed.sum() < _LEAST_EXPECTED:
        return _NEVER
    start = listings["listed_on"].astype(np.int64)
    last_day = np.fmax(listings["followed_until"], listings["listed_on"])
    end = np.where(removed, removed_on, last_day).astype(np.int64)

    days, before = np.unique(np.sort(end[removed]), return_index=True)
    time_before = _time_since(start, days) - _time_since(end, days)
    after, time_after = removed.sum() - before, (end - start).sum() - time_before
    rate_before, rate_after = before / time_before.clip(1), after / time_after.clip(1)
    fit = before * np.log(rate_before.clip(1e-300)) + after * np.log(rate_after)
    plausible = (rate_before < _MOST_SEEN * rate_after) & (before <= after) & (time_after > 0)
    if not plausible.any():
        return _NEVER
    change = np.where(plausible, fit, -np.inf).argmax()

    later = start >= days[change]
    waits, ended = np.sort((end - start)[later]), np.sort((end - start)[later & removed])
    hazard = np.append(0, np.cumsum(1 / (len(waits) - np.searchsorted(waits, ended))))
    unwatched = (np.minimum(end, days[change]) - start)[~later]
    expected = hazard[np.searchsorted(ended, unwatched)].sum()
    believed = expected >= max(_LEAST_EXPECTED, before[change] / _MOST_SEEN)
    return np.datetime64(int(days[change]) - 1, "D") if believed else _NEVER


#: Seeing none of 8 expected removals happens by chance once in 3,000 lists.
_LEAST_EXPECTED = 8
#: The share of the expected removals that may still be seen, as of patients listed again.
_MOST_SEEN = 0.15


def _time_since(moments: Ints, days: Ints) -> Floats:
    """For each of `days`, the total time from the earlier of `moments` to that day."""
    moments = np.sort(moments)
    passed = np.searchsorted(moments, days)
    return np.asarray(passed * days - np.append(0, np.cumsum(moments))[passed], dtype=float)
