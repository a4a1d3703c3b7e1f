"""The values that a table of listings gives with no date of their own."""

from datetime import date
from functools import cached_property

import attrs
import numpy as np

from waitlist.application.ingest.listings import Arrivals
from waitlist.application.ingest.summary import Counts
from waitlist.application.ingest.updates import Arriving, Draft
from waitlist.application.ingest.vouching import LaterExtracts
from waitlist.domain.fields import FROM_SNAPSHOT, LABS
from waitlist.domain.table import Bools, Table
from waitlist.domain.versions.coverage import Coverage
from waitlist.domain.versions.precedence import EVERY_BATCH, Versions, says_something
from waitlist.domain.versions.states import news_of, with_listing_days

#: A table proves to be a snapshot by changing the values of this many listings, and this share.
_SNAPSHOT_SHOWS = 2, 0.1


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
