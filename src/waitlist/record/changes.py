"""How a record differs from the one before it. The store keeps just these differences."""

from functools import cached_property

import attrs
import numpy as np

from waitlist.domain.events import HOLD
from waitlist.domain.fields import value_names
from waitlist.domain.moments import moment_of, slot_of
from waitlist.domain.table import Bools, Ints, Table, distinct, find_sorted, is_missing, run_starts
from waitlist.record.derive import Record
from waitlist.record.draws import PLACE
from waitlist.record.events import CONTENT
from waitlist.record.fingerprints import among, fingerprints, shares


@attrs.frozen(eq=False)
class Changes:
    """The same patients `before` and `after` a batch."""

    before: Record
    after: Record

    @cached_property
    def listings(self) -> Table:
        """The new version of each listing that is new or differs."""
        before, after = (
            record.listings.drop("batch", "source") for record in (self.before, self.after)
        )
        if self.before.register is self.after.register:
            return after.take(slice(0))
        return after.take(~among(_content(after), _content(before)) if len(before) else slice(None))

    @cached_property
    def was(self) -> Table:
        """What was stored of each of `listings`; blanks for a new one."""
        return self.before.listings.pick(self.before.register.rows_of(self.listings["key"]))

    @property
    def is_new(self) -> Bools:
        return is_missing(self.was["listing_id"])

    @property
    def ended(self) -> Table:
        """The stored listings that were waiting and no longer are."""
        was, now = (np.isnat(rows["removed_on"]) for rows in (self.was, self.listings))
        duplicate = ~np.isnan(self.listings["merged_into"])
        return self.listings.take(was & ~now & ~self.is_new & ~duplicate)

    @property
    def duplicates(self) -> Table:
        """Those of `listings` that are merged into others."""
        return self.listings.take(~np.isnan(self.listings["merged_into"]))

    @property
    def restored(self) -> Table:
        was, now = (np.isnat(rows["removed_on"]) for rows in (self.was, self.listings))
        return self.listings.take(~was & now)

    @cached_property
    def updates(self) -> Table:
        """The new version of each draw that differs. One that is gone becomes a row of blanks."""
        before, after = self.before.updates.drop("batch"), self.after.updates
        if not len(before):
            return after
        gone = before.select(PLACE).take(find_sorted(slot_of(before), slot_of(after)) < 0)
        rows = Table.concat([after.take(~among(_content(after), _content(before))), gone])
        return rows.sorted_by(slot_of(rows))

    @cached_property
    def events(self) -> Table:
        """Each event that now `stands` and did not, and each that no longer does."""
        before, after = self.before.events, self.after.events
        if not len(before) and not len(after):
            return Table()
        names = ["key", *CONTENT, "said_in"]
        fallen = before.select(names).take(~shares(before, after, names))
        risen = after.take(~shares(after, before, names))
        stands = np.array([0, 1]).repeat([len(fallen), len(risen)])
        rows = Table.concat([fallen, risen]).assign(stands=stands)
        return rows.sorted_by(rows["key"])

    @cached_property
    def moments(self) -> Table:
        """The `key` of each moment whose values differ, and whether it `is_new` or `lost` any.

        A value that has only moved to another row of its moment is no difference.
        """
        if not len(self.updates):
            return Table({name: np.empty(0, np.int64) for name in ("key", "is_new", "lost")})
        moments = moment_of(self.updates)
        first = run_starts(moments)
        moments, keys = moments[first], self.updates["key"][first]
        if not len(self.before.updates):
            return Table({"key": keys, "is_new": first[first], "lost": ~first[first]})
        (old, had), (new, has) = (_by_moment(r.updates, moments) for r in (self.before, self.after))
        lost = np.logical_or.reduce([had[name] > has.get(name, 0) for name in had])
        is_new = np.add.reduce(list(had.values())) == 0
        return Table({"key": keys, "is_new": is_new, "lost": lost}).take(old != new)

    @cached_property
    def keys(self) -> Ints:
        """Of every listing about which anything differs."""
        tables = (self.listings, self.moments, _but_for_ends_of_holds(self.events))
        return distinct(*(rows["key"][run_starts(rows["key"])] for rows in tables if len(rows)))

    def __bool__(self) -> bool:
        return bool(len(self.listings) or len(self.updates) or len(self.events))


def _but_for_ends_of_holds(events: Table) -> Table:
    """Another end of a hold is news only if it changes a status, and it is then among those."""
    if not len(events):
        return events
    holds, stands = fingerprints(events, ["key", *CONTENT[:3], "text"]), events["stands"] == 1
    replaced = among(holds, holds[stands]) & among(holds, holds[~stands])
    return events.take(~replaced | (events["kind"] != HOLD.name))


def _content(rows: Table) -> Ints:
    return fingerprints(rows, rows.names)


def _by_moment(updates: Table, moments: Ints) -> tuple[Ints, dict[str, np.ndarray]]:
    """At each of some sorted moments: a fingerprint of its values, and each field's count."""
    place = find_sorted(moment_of(updates), moments)
    rows, place = updates.drop("batch", *PLACE).take(place >= 0), place[place >= 0]
    total = np.zeros(len(moments), np.int64)
    np.add.at(total, place, _content(rows))
    names = value_names(rows)
    return total, {n: np.bincount(place, ~is_missing(rows[n]), len(moments)) for n in names}
