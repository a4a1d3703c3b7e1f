"""Forecast, and audit past forecasts."""

from collections.abc import Iterable
from datetime import date

from waitlist.api.base import Connected
from waitlist.application.audit import (
    Replay,
    known_on,
    list_runs,
    model_changes,
    replay,
    run_entry,
    stored_forecasts,
)
from waitlist.application.hindsight import changes, misses
from waitlist.application.rows import Rows
from waitlist.application.score import Run, score
from waitlist.domain.candidate import as_date
from waitlist.domain.forecast import DEFAULT_DAYS, as_days
from waitlist.domain.ledger import Verification


class Forecasting(Connected):
    """Forecast, and audit past forecasts."""

    def score(
        self,
        listing_ids: str | Iterable[str] | None = None,
        *,
        on: date | None = None,
        days: Iterable[int] = DEFAULT_DAYS,
        source: str | None = None,
    ) -> Run:
        """Forecast everyone waiting `on` a day (today by default), or some listings; store the run.

        Nothing dated after that day is used, and a run of a past day is marked as a look-back. With
        no trained model it holds MELD 3.0's published risk of death without a transplant.
        """
        day, today = self._day(on), self.adapters.today()
        return score(
            self.store, self.shelf, listing_ids, source, on=day, today=today, days=as_days(days)
        )

    def audit(self, listing_id: str, *, source: str | None = None) -> Rows:
        """Every forecast given for a listing, oldest first, with its inputs, model and author."""
        return stored_forecasts(self.store, keys=self._listing(listing_id, source)["key"])

    def known(self, listing_id: str, on: date, *, source: str | None = None) -> Rows:
        """The forecast that stood on a day, then that day's values with all later corrections."""
        return known_on(self.store, self._listing(listing_id, source)["key"][0], self._day(on))

    def runs(self, *, since: date | None = None, until: date | None = None) -> Rows:
        """The stored runs, or those dated from `since` to `until`."""
        return list_runs(self.store, since and as_date(since), until and as_date(until))

    def run(self, run_id: int) -> Run:
        """A stored run, with the inputs of each forecast."""
        entry = run_entry(self.store, run_id)
        return Run(stored_forecasts(self.store, runs=[entry.id]).columns, entry=entry)

    def changes(self, before: int | None = None, after: int | None = None) -> Rows:
        """What moved between two runs; by default the last two of the whole list."""
        return changes(self.store, before, after)

    def misses(self, outcome: str = "death", *, day: int | None = None, most: int = 20) -> Rows:
        """The forecasts of "death" or "transplant" that proved furthest off, one per listing."""
        return misses(self.store, outcome=outcome, day=day, most=most)

    def model_changes(self) -> Rows:
        """When the current model changed, and who changed it."""
        return model_changes(self.store)

    def replay(self, run_id: int | Run) -> Replay:
        """Recompute a run from the facts and model that it had. The result is true if all agree."""
        return replay(self.store, self.shelf, run_id)

    def verify(self, head: str | None = None) -> Verification:
        """Check every hash, view and trigger. The result is true if nothing was altered.

        Keep its `head` elsewhere and pass it later: only that shows the newest entries removed.
        """
        return self.store.verify(head)
