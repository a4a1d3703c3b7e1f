"""What an extract vouched for, whether or not it changed anything."""

from collections.abc import Iterable
from datetime import date

import attrs
import numpy as np

from waitlist.domain.table import DATE, Dates, Ints, blank

_NO_KEYS = np.empty(0, dtype=np.int64)


@attrs.frozen(eq=False)
class Coverage:
    """The listings that an extract held, and those whose updates it held between two dates."""

    extracted_on: date
    listed: Ints = _NO_KEYS
    updated: Ints = _NO_KEYS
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
        held = np.isin(keys[unseen], extract.listed)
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
            until[unknown[np.isin(keys[unknown], extract.updated)]] = extract.extracted_on
    return until
