"""What an extract says of dated values, worked out against the stored ones."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.extract import TYPED, Extract
from waitlist.domain.fields import (
    AS_TYPED,
    FROM_SNAPSHOT,
    LAB_NOTES,
    SI_PER_US_UNIT,
    TIMED,
    UPDATE_FIELDS,
)
from waitlist.domain.standing import revisions
from waitlist.domain.table import (
    DATE,
    Bools,
    Dates,
    Table,
    blank,
    is_missing,
    rank_in_run,
    run_starts,
)
from waitlist.domain.versions.draws import (
    day_of,
    draws_held,
    every,
    jumps,
    moment_of,
    placed,
    redated_draws,
    slot_of,
    withdraw,
    withdrawn_slots,
    without_refuted,
)
from waitlist.domain.versions.precedence import (
    Authority,
    Claims,
    Confirmed,
    Merged,
    Versions,
    overlaid,
    repeats,
    says_something,
    value_names,
)
from waitlist.domain.versions.states import news_of

#: A table of listings is a snapshot if it changes the values of this many, and this share.
_SNAPSHOT_SHOWS = 2, 0.1


@attrs.frozen(eq=False)
class Arriving:
    """Updates with keys, each placed on the stored one that it speaks of."""

    claims: Claims
    #: Which lost a value that a person had taken back, and how many had no other.
    refuted: Bools
    emptied: int

    @classmethod
    def of(cls, updates: Table, stored: Versions, *, typed: bool, joining: bool = False) -> Self:
        """Rows that are `joining`, like typed ones, go to the last draw of their day."""
        if typed:
            untimed = np.isnan(updates.get("second"))
            for name in updates.select(AS_TYPED).names:
                as_typed = np.where(untimed | np.isnan(updates[name]), updates[name], TIMED)
                updates = updates.assign(**{AS_TYPED[name]: as_typed})
        updates = placed(updates, stored, typed=typed or joining)
        refuted, empty = np.zeros((2, len(updates)), dtype=bool)
        if not typed:
            updates, refuted = without_refuted(updates, stored)
            empty[refuted] = ~says_something(revisions(updates.take(refuted))[0])
        updates, revised = revisions(updates.take(~empty))
        claims = Claims(stored, updates, slot_of(updates), revised=revised)
        return cls(claims, refuted[~empty], int(empty.sum()))

    def merge(self, authority: Authority, confirmed: Confirmed) -> Merged:
        claims = self.claims
        merged = claims.merge(authority, None if authority.typed else confirmed)
        new, to_store, extra = merged.new, merged.to_store, np.zeros(len(merged.new), dtype=bool)
        # A further draw would become the day's last, against a later extract that lacks it.
        further = np.flatnonzero(new & (claims.incoming["draw"] > 0) & (not authority.typed))
        further = further[draws_held(claims.stored, moment_of(claims.incoming.take(further))) > 0]
        if len(further):
            extra[further] = confirmed(claims.incoming.take(further)) > np.datetime64(
                authority.extracted_on
            )
            to_store = to_store.take(~np.isin(slot_of(to_store), claims.slots[extra]))
        marks = new & ~extra, merged.changed, merged.overruled | extra | self.refuted
        lost = [np.full(self.emptied, value) for value in (False, False, True)]
        return Merged(to_store, *map(np.append, marks, lost))


@attrs.frozen(eq=False)
class UndatedValues:
    """The values that a table of listings gives with no date: a row per `key`, in that order."""

    #: Those that are surely of the extract's day, and those that may be of the day of listing.
    snapshot: Table
    at_listing: Table
    stored: Versions
    day: date
    today: date
    #: Gives the date of any extract, no older than this one, that held each row's listing.
    confirmed: Confirmed
    #: The extract has a date of its own, so that one of the same date corrects it.
    is_dated: bool
    #: It is known to be older than another extract.
    ranks_by: date

    def of_listing_day(self, first_seen: Bools, dated: Table) -> Table:
        """The rows of `at_listing` that are of that day, less what `dated` updates repeat."""
        rows = self.at_listing.take(self._of_listing_day(first_seen))
        rows = rows.assign(date=rows["listed_on"]).drop("listed_on", "removed_on")
        if len(rows) and len(dated):
            at = np.searchsorted(rows["key"], dated["key"]).clip(0, len(rows) - 1)
            beside = np.flatnonzero(
                (rows["key"][at] == dated["key"]) & (rows["date"][at] == dated["date"])
            )
            for name in dated.select(value_names(rows)).names:
                same = at[beside][rows[name][at[beside]] == dated[name][beside]]
                rows = rows.blanked(
                    [name, *LAB_NOTES.get(name, ())], np.isin(np.arange(len(rows)), same)
                )
        return rows.take(says_something(rows))

    def of_extracts_day(self, first_seen: Bools, standing: Versions) -> Iterator[Table]:
        """The values that are news, beside the `standing` versions."""
        later = self.at_listing.take(~self._of_listing_day(first_seen))
        for rows, current in ((later, False), (self.snapshot, True)):
            if len(rows):
                yield self._news(rows, standing, current=current)

    def _of_listing_day(self, first_seen: Bools) -> Bools:
        rows, told = self.at_listing, self.stored.rows
        if first_seen.all():
            return first_seen
        if self._is_snapshot(rows.take(~first_seen)):
            return np.zeros(len(rows), dtype=bool)
        held = ~np.isin(
            rows["key"], told["key"][says_something(told.select(["key", *value_names(rows)]))]
        )
        if self.is_dated:
            held |= ~np.isin(rows["key"], told["key"][told.get(FROM_SNAPSHOT) == 1])
        return np.asarray(
            first_seen | (held & (self._confirmed_on == np.datetime64(self.ranks_by)))
        )

    @cached_property
    def _confirmed_on(self) -> Dates:
        return self.confirmed(self.at_listing)

    def _is_snapshot(self, known: Table) -> bool:
        if self.is_dated and (self._confirmed_on == np.datetime64(self.ranks_by)).all():
            return False
        valued = np.isin(known["key"], self.stored.rows["key"])
        waiting = known.take(valued & np.isnat(known.get("removed_on", DATE)))
        fewest, share = _SNAPSHOT_SHOWS
        return len(self._news(waiting, self.stored, current=False)) >= max(
            fewest, share * len(waiting)
        )

    def _news(self, rows: Table, standing: Versions, *, current: bool) -> Table:
        rows = rows.take(~(self.confirmed(rows) > np.datetime64(self.ranks_by)))
        listed_on = rows["listed_on"]
        day = np.fmax(np.fmin(rows.get("removed_on", DATE), np.datetime64(self.day)), listed_on)
        told = standing.rows.select(["key", "date", FROM_SNAPSHOT, *rows.names])
        told = told.take(~standing.typed & np.isin(told["key"], rows["key"]))
        if not self.is_dated:  # it is later than what was stored, if only by a day
            known = np.isin(rows["key"], self.stored.rows["key"])
            day = np.where(
                known & (day == listed_on) & (day < np.datetime64(self.today)), day + 1, day
            )
        rows = rows.drop("listed_on", "removed_on").assign(date=day)
        return news_of(rows, told, listed_on, current=current)


@attrs.define
class Draft:
    """The new versions of updates that an import has come to so far."""

    stored: Versions
    authority: Authority
    rows: Table
    #: The date of each update that lost a value.
    withdrawn: Dates = attrs.field(factory=lambda: blank(0, DATE))

    def standing(self, keys: np.ndarray) -> Versions:
        """The versions of some listings, these included."""
        rows = self.rows.take(np.isin(self.rows["key"], keys))
        return self.stored.of(keys).extended(rows, slot_of(rows), self.authority)

    def add(self, rows: Table) -> None:
        self.rows = overlaid(self.rows, rows, slot_of)

    def withdraw(self, asked: Table, *, final: bool = False) -> None:
        """Blank a `field` of a draw, or of a moment's last. What is `final` always stands."""
        if not len(asked):
            return
        stored, typed = self.standing(asked["key"]), self.authority.typed
        slots = slot_of(asked) if "draw" in asked else withdrawn_slots(asked, stored, typed=typed)
        authority = attrs.evolve(self.authority, typed=typed or final)
        blanked = withdraw(stored, slots, asked["field"], authority)
        self.withdrawn = np.append(self.withdrawn, blanked["date"])
        self.add(blanked)

    def withdraw_results(self, fallen: Table) -> None:
        """Blank each draw that holds a `field`'s `value` at a fallen result's moment."""
        if not len(fallen):
            return
        current = self.standing(fallen["key"]).current.rows
        current = current.take(np.isin(moment_of(current), moment_of(fallen)))
        gone = set(zip(moment_of(fallen), fallen["field"], fallen["value"], strict=True))
        asked = [
            every(
                [name],
                current.take(
                    np.array(
                        [
                            (m, name, v) in gone
                            for m, v in zip(moment_of(current), current[name], strict=True)
                        ],
                        bool,
                    )
                ),
            )
            for name in current.select(sorted(set(fallen["field"]))).names
        ]
        self.withdraw(Table.concat(asked), final=True)

    def withdraw_left_behind(self, moved: Table, given: Table) -> None:
        """Blank the old day's values of listings whose day has `moved`, where those moved too.

        `moved` has `key`, the old `date` and the new `listed_on`.
        """
        if len(moved):
            days = day_of(given)
            came = np.isin(day_of(moved.assign(date=moved["listed_on"])), days)
            left = moved.select(["key", "date"]).take(came & ~np.isin(day_of(moved), days))
            self.withdraw(every(list(UPDATE_FIELDS), left))

    def withdraw_redated(self, claims: Claims, new: Bools) -> None:
        """Blank the draws that the file lacks, where it gives their labs at another time."""
        if self.authority.typed or not new.any() or not len(self.stored.slot):
            return
        given = claims.incoming
        current = self.stored.of(given["key"][new]).current
        dates, day = current.rows["date"], np.datetime64(self.authority.extracted_on)
        spanned = (dates >= given["date"].min()) & claims.repeated.any()
        absent = ~current.typed & (current.extracted_on <= day)
        absent &= spanned | (dates > day)
        absent &= (
            claims.slots[np.searchsorted(claims.slots, current.slot).clip(0, len(given) - 1)]
            != current.slot
        )
        self.withdraw(redated_draws(given.take(new), current.rows.take(absent)), final=True)

    def adopt(self, duplicates: Table) -> None:
        """Copy the updates of listings that are `merged_into` others, as further draws of those."""
        for duplicate in duplicates.select(["key", "merged_into"]).records():
            key = int(duplicate["merged_into"])
            own, copied = (
                self.standing(np.array([key])).current,
                self.standing(np.array([duplicate["key"]])).current.rows,
            )
            copied = copied.assign(key=np.full(len(copied), key))
            beside = own.latest(slot_of(copied))
            copied = copied.take(
                says_something(copied) & ~((beside >= 0) & repeats(copied, own.rows.pick(beside)))
            )
            moment = moment_of(copied)
            self.add(copied.assign(draw=draws_held(own, moment) + rank_in_run(run_starts(moment))))


def refuse_unit_jumps(extract: Extract, news: Table, stored: Versions) -> None:
    """Stop where most new values of a lab with no stated unit jump from the patient's last."""
    labs = news.select(lab for lab in extract.presumed_units if lab in SI_PER_US_UNIT).names
    if extract.lenient or not labs or not len(stored.slot):
        return
    current, typed = stored.of(news["key"]).current, extract.format == TYPED
    news = news.take(run_starts(slot_of(news)))
    for lab in labs:
        given = news.select(["key", "date", lab]).take(~is_missing(news[lab]))
        given = given.take(run_starts(given["key"]))
        held = current.rows.select(["key", "date", lab]).take(~is_missing(current.rows[lab]))
        last = held.pick(np.searchsorted(day_of(held), day_of(given)) - 1)
        compared = last["key"] == given["key"]
        jumped = np.flatnonzero(compared & jumps(lab, given, last))
        if len(jumped) >= (1 if typed else 2) and 2 * len(jumped) > compared.sum():
            unit, si = UPDATE_FIELDS[lab].unit, "g/L" if lab == "albumin" else "umol/L"
            change = f"from {last[lab][jumped[0]]:.3g} to {given[lab][jumped[0]]:.3g} {unit}"
            raise BadInput(
                [
                    f"{lab} would jump {change}, as if its unit had changed. Give the unit with "
                    f"the value: {unit} or {si}."
                    if typed
                    else f"{lab}: {len(jumped):,} of {compared.sum():,} patients' values jump as "
                    f"if the unit had changed, such as {change}. State the unit, with --units or "
                    f'in the header, as in "{lab} ({si})".'
                ]
            )
