"""What an extract says of dated values, worked out against the stored ones."""

from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.application.ingest.listings import Arrivals
from waitlist.application.ingest.summary import Counts
from waitlist.application.ingest.vouching import LaterExtracts
from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.fields import (
    AS_TYPED,
    EXCEPTION_UNTIL,
    FROM_SNAPSHOT,
    LABS,
    SI_PER_US_UNIT,
    STATUS_FIELDS,
    TIMED,
    UPDATE_FIELDS,
)
from waitlist.domain.standing import revisions
from waitlist.domain.table import (
    DATE,
    Bools,
    Dates,
    Ints,
    Table,
    blank,
    is_missing,
    rank_in_run,
    run_starts,
)
from waitlist.domain.versions.coverage import Coverage
from waitlist.domain.versions.draws import (
    IDENTITY,
    MOST_DRAWS,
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
    EVERY_BATCH,
    Authority,
    Claims,
    Confirmed,
    Merged,
    Versions,
    overlaid,
    repeats,
    says_something,
)
from waitlist.domain.versions.states import news_of, with_listing_days
from waitlist.domain.vocabulary import OTHER_UNIT

#: A table proves to be a snapshot by changing the values of this many listings, and this share.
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


@attrs.define
class Draft:
    """The new versions of updates that an import has come to so far."""

    stored: Versions
    authority: Authority
    rows: Table
    #: The date of each update that lost a value.
    withdrawn: Dates = attrs.field(factory=lambda: blank(0, DATE))

    def standing(self, keys: Ints) -> Versions:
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
        current, moments = self.standing(fallen["key"]).current, moment_of(fallen)
        first, end = np.searchsorted(current.slot, [moments, moments + MOST_DRAWS])
        result = np.repeat(np.arange(len(fallen)), end - first)
        draws = current.rows.take(first[result] + rank_in_run(run_starts(result)))
        fields, holds = fallen["field"][result], np.zeros(len(result), dtype=bool)
        for name in set(fields):
            holds |= (fields == name) & (draws.get(name) == fallen["value"][result])
        self.withdraw(draws.select(IDENTITY).assign(field=fields).take(holds), final=True)

    def withdraw_left_behind(self, moved: Table, given: Table) -> None:
        """Blank the old day's values of listings whose day has `moved`, where those moved too.

        `moved` has `key`, the old `date` and the new `listed_on`.
        """
        if len(moved):
            days = day_of(given)
            came = np.isin(day_of(moved.assign(date=moved["listed_on"])), days)
            left = moved.select(["key", "date"]).take(came & ~np.isin(day_of(moved), days))
            self.withdraw(every(list(UPDATE_FIELDS), left))

    def withdraw_redated(self, claims: Claims) -> None:
        """Blank the draws that the file lacks, where it gives their labs at another time."""
        given, new = claims.incoming, claims.latest < 0
        if self.authority.typed or not new.any() or not len(self.stored.slot):
            return
        current = self.stored.of(given["key"][new]).current
        dates, day = current.rows["date"], np.datetime64(self.authority.extracted_on)
        spanned = (dates >= given["date"].min()) & claims.repeated.any()
        nearest = np.searchsorted(claims.slots, current.slot).clip(0, len(given) - 1)
        absent = (claims.slots[nearest] != current.slot) & (spanned | (dates > day))
        absent &= ~current.typed & (current.extracted_on <= day)
        self.withdraw(redated_draws(given.take(new), current.rows.take(absent)), final=True)

    def adopt(self, duplicates: Table) -> None:
        """Copy the updates of listings that are `merged_into` others, as further draws of those."""
        for keys in np.array([duplicates["key"], duplicates.get("merged_into")], np.int64).T:
            self._copy(self.standing(keys[:1]).current.rows, keys[1])

    def hand_on(self, relistings: Table) -> None:
        """Copy to each new listing what came for the patient before it did, after their removal."""
        if not len(relistings):
            return
        held = self.stored.of(relistings["key"]).current.rows
        for pair in relistings.take(np.isin(relistings["key"], held["key"])).records():
            days = [pair.get(name) for name in ("removed_on", "listed_on", "until")]
            ended, begun, until = np.array(days, DATE)
            rows = held.take(held["key"] == pair["key"])
            rows = rows.take((rows["date"] > ended) & ~(rows["date"] > until))
            rows = rows.blanked([*STATUS_FIELDS, EXCEPTION_UNTIL], rows["date"] < begun)
            # What this extract itself gives of a day is the later word.
            given = self.rows["date"][self.rows["key"] == pair["heir"]]
            if len(rows := rows.take(says_something(rows) & ~np.isin(rows["date"], given))):
                self._copy(rows, pair["heir"])

    def _copy(self, rows: Table, key: int) -> None:
        own = self.standing(np.array([key])).current
        copied = rows.assign(key=np.full(len(rows), key))
        known = repeats(copied, own.rows.pick(own.latest(slot_of(copied))))
        moment = moment_of(copied := copied.take(~known))
        self.add(copied.assign(draw=draws_held(own, moment) + rank_in_run(run_starts(moment))))


def unit_jumps(extract: Extract, news: Table, stored: Versions) -> Ints:
    """The keys of those whose new value of a lab jumps from their last, as if in another unit.

    Unless the unit is stated, it stops a file in which most do, and a typed number that was
    converted but is nearer to the last value if taken in US units.
    """
    labs, found = news.select(SI_PER_US_UNIT).names, [np.empty(0, np.int64)]
    if extract.lenient or not labs or not len(stored.slot):
        return found[0]
    current = stored.of(news["key"]).current.rows
    for lab in labs:
        given = news.select(["key", "date", lab]).take(~is_missing(news[lab]))
        given = given.take(run_starts(given["key"]))
        held = current.select(["key", "date", lab]).take(~is_missing(current[lab]))
        last = held.pick(np.searchsorted(day_of(held), day_of(given)) - 1)
        compared = last["key"] == given["key"]
        jumped = np.flatnonzero(compared & jumps(lab, given, last))
        found.append(given["key"][jumped])
        if lab not in extract.presumed_units:
            continue
        unit, si = UPDATE_FIELDS[lab].unit, OTHER_UNIT[lab]
        if extract.typed and any(compared & (last[lab] / given[lab] > SI_PER_US_UNIT[lab] ** 0.5)):
            raise InvalidValue(
                f"Read in this source's unit, {lab} would fall from {last[lab][0]:.3g} to "
                f"{given[lab][0]:.3g} {unit}. Give the unit with the number: {unit} or {si}."
            )
        if len(jumped) > max(1, compared.sum() / 2):
            was, now = last[lab][jumped[0]], given[lab][jumped[0]]
            problem = (
                f"{lab}: {len(jumped):,} of {compared.sum():,} patients' values jump as if the "
                f"unit had changed, such as from {was:.3g} to {now:.3g} {unit}. State the unit, "
                f'with --units or in the header, as in "{lab} ({si})".'
            )
            raise BadInput([problem])
    return np.concatenate(found)


@attrs.frozen(eq=False)
class UndatedValues:
    """Two tables with a row per `key`, in that order, and all that decides their dates."""

    #: Values that are surely of the extract's day, and those that may be of the day of listing.
    snapshot: Table
    at_listing: Table
    #: The extract's other updates.
    dated: Table
    arrivals: Arrivals
    stored: Versions
    coverage: Coverage
    later: LaterExtracts
    today: date

    def with_listing_days(self) -> Table:
        """The dated updates, and the values of the day of listing."""
        rows = self.at_listing.take(self._of_listing_day)
        rows = rows.assign(date=rows["listed_on"]).drop("listed_on", "removed_on")
        return with_listing_days(rows, self.dated)

    def add_news_to(self, draft: Draft) -> Counts:
        """Add the values that tell something new, as updates of the extract's day."""
        counts, authority = Counts(), attrs.evolve(draft.authority, knows=EVERY_BATCH)
        since_listing = self.at_listing.take(~self._of_listing_day)
        for rows, current in ((since_listing, False), (self.snapshot, True)):
            if len(rows):
                standing = draft.standing(rows["key"])
                news = self._news(rows, standing, current=current)
                arriving = Arriving.of(news, standing, typed=False, joining=True)
                merged = arriving.merge(authority, self.later.updated)
                draft.add(merged.to_store)
                counts += Counts.of(merged)
        return counts

    @cached_property
    def _of_listing_day(self) -> Bools:
        """Which rows of `at_listing` are the first of their listing, or mend the same extract."""
        rows, told = self.at_listing, self.stored.rows
        if not len(rows):
            return np.zeros(0, dtype=bool)
        first = self.arrivals.before.beside(rows, ["listed_on"])["listed_on"] != rows["listed_on"]
        if first.all():
            return np.asarray(first)
        valued = np.isin(
            rows["key"], told["key"][says_something(told.select(["key", *rows.names]))]
        )
        again = self.later.listed(rows) == np.datetime64(self.coverage.extracted_on)
        if self.coverage.undated:
            again &= ~valued
        else:
            again &= ~np.isin(rows["key"], told["key"][told.get(FROM_SNAPSHOT) == 1])
        waiting = rows.take(valued & ~first & ~again & np.isnat(rows["removed_on"]))
        fewest, share = _SNAPSHOT_SHOWS
        changed = len(self._news(waiting, self.stored, current=False))
        return np.asarray((first | again) & (changed < max(fewest, share * len(waiting))))

    @cached_property
    def _day(self) -> date:
        """Only labs date an extract well enough for what it changes. Without any, it is today's."""
        is_first = len(self.arrivals.rows) and (self.arrivals.claims.latest < 0).all()
        has_labs = len(self.dated) and self.dated.select(LABS).names
        if has_labs or is_first or not self.coverage.current:
            return self.coverage.extracted_on
        return self.today

    def _news(self, rows: Table, standing: Versions, *, current: bool) -> Table:
        """An extract that a later one has overtaken tells none."""
        rows = rows.take(~(self.later.listed(rows) > np.datetime64(self.coverage.extracted_on)))
        listed_on = rows["listed_on"]
        day = np.fmax(np.fmin(rows["removed_on"], np.datetime64(self._day)), listed_on)
        if self.coverage.undated:  # it is later than what is stored, if only by a day
            known = np.isin(rows["key"], self.stored.rows["key"])
            day += known & (day == listed_on) & (day < np.datetime64(self.today))
        rows = rows.drop("listed_on", "removed_on").assign(date=day)
        told = standing.rows.select([FROM_SNAPSHOT, *rows.names])
        told = told.take(~standing.typed & np.isin(told["key"], rows["key"]))
        return news_of(rows, told, listed_on, current=current)
