"""Store, correct, list and erase facts."""

import datetime as dt
from typing import TYPE_CHECKING, Any

from waitlist.api.base import Connected
from waitlist.application.ingest.record import ingest
from waitlist.application.ingest.summary import ImportSummary
from waitlist.application.ingest.typed import typed_correction, typed_update, typed_withdrawal
from waitlist.application.listings import list_listings
from waitlist.application.log import log
from waitlist.application.rows import Rows
from waitlist.domain.candidate import as_date, as_moment
from waitlist.domain.errors import NotFound
from waitlist.domain.extract import Extract
from waitlist.domain.ports.reader import ReadOptions

if TYPE_CHECKING:
    from waitlist.api.base import CohortName


class Records(Connected):
    """Store, correct, list and erase facts."""

    def ingest(
        self,
        *inputs: object,
        extracted_on: dt.date | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> ImportSummary:
        """Store whatever is new in files, folders, data frames, or `Patient` and `Listing` objects.

        `extracted_on` is the day up to which the listings are followed, by default the latest date
        in the input. `options` are those of `ReadOptions`, such as `units="si"`, `keep=["protime"]`
        and `skip_bad=True`. Raises `BadInput` with every problem found, having stored nothing.
        """
        day = extracted_on and as_date(extracted_on, "extracted_on")
        given = ReadOptions(extracted_on=day, **options)
        self.progress("Importing", 0, 2)
        extract = self._extract(inputs, given)
        self.progress("Importing", 1, 2)
        summary = self._record(extract, skip_bad=given.skip_bad, dry_run=dry_run)
        self.progress("Importing", 2, 2)
        return summary

    def update(
        self,
        listing_id: str,
        *,
        date: dt.date | None = None,
        source: str | None = None,
        **values: Any,
    ) -> ImportSummary:
        """Record labs or status, in US units, as of `date` (today by default).

        A value replaces one of the same day, which stays in the record. To add a second draw of
        one day instead, give a `datetime`.
        """
        moment = self.adapters.today() if date is None else as_moment(date)
        listing = self._listing(listing_id, source)
        return self._record(typed_update(listing, moment, values))

    def correct(
        self, listing_id: str, *, source: str | None = None, **values: Any
    ) -> ImportSummary:
        """Set facts of the listing itself, such as `blood_type`, or `outcome` with `removed_on`."""
        return self._record(typed_correction(self.store, self._listing(listing_id, source), values))

    def withdraw(
        self, listing_id: str, *fields: str, date: dt.date | None = None, source: str | None = None
    ) -> ImportSummary:
        """Take back results of a `date`, or with no date, a listing's facts such as "outcome"."""
        listing, moment = self._listing(listing_id, source), date and as_moment(date)
        summary = self._record(typed_withdrawal(listing, moment, fields))
        if not summary.withdrawn:
            when = f" on {date}" if date else ""
            raise NotFound(
                f"Listing {listing_id!r} has no {' or '.join(fields)}{when} to withdraw."
            )
        return summary

    def listings(self, cohort: "CohortName | None" = None) -> Rows:
        """One row per listing, or per member of a cohort, with its outcome and latest labs."""
        rules = cohort and self._cohort(cohort)
        history = self.store.history()
        return list_listings(history.take(rules.members(history)) if rules else history)

    def erase(self, patient_id: str, *, source: str | None = None) -> int:
        """Remove a patient's listings, labs and forecasts for good; give the number of listings.

        The record keeps only that an erasure took place, and still verifies.
        """
        keys = self.store.find_patient(str(patient_id), source)
        log.info("erased", erasure=self.store.erase(keys), listings=len(keys))
        return len(keys)

    def _record(self, extract: Extract, **how: bool) -> ImportSummary:
        return ingest(self.store, extract, today=self.adapters.today(), **how)
