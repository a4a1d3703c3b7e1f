"""Store, correct, list and erase facts."""

import datetime as dt
from typing import TYPE_CHECKING, Any

import attrs

from waitlist.api.base import Connected
from waitlist.application.ingest.storing import ingest, profile_of
from waitlist.application.ingest.summary import ImportSummary
from waitlist.application.ingest.typed import Amendment
from waitlist.application.listings import list_listings
from waitlist.application.log import log
from waitlist.application.rows import Rows
from waitlist.domain.candidate import as_date, as_moment
from waitlist.domain.ports.reader import ReadOptions

if TYPE_CHECKING:
    from waitlist.api.base import CohortName


class Records(Connected):
    """Store, correct, list and erase facts."""

    def ingest(
        self,
        *inputs: object,
        extracted_on: dt.date | None = None,
        covers_from: dt.date | None = None,
        changes_only: bool | None = None,
        dry_run: bool = False,
        reason: str | None = None,
        author: str | None = None,
        **options: Any,
    ) -> ImportSummary:
        """Store whatever is new in files, folders, data frames, or `Patient` and `Listing` objects.

        `extracted_on` is the day up to which the listings are followed, and `covers_from` the day
        from which the input holds everyone who waited. `changes_only` says whether it leaves out
        listings that have not changed. Each is worked out if not given. `options` are those of
        `ReadOptions`, such as `units="si"`, `keep=["protime"]` and `skip_bad=True`. Raises
        `BadInput` with every problem found, having stored nothing.
        """
        day = extracted_on and as_date(extracted_on, "extracted_on")
        given = ReadOptions(extracted_on=day, **options)
        self.progress("Importing", 0, 2)
        profile = profile_of(self.store, given.source)
        extract = self._extract(inputs, attrs.evolve(given, profile=profile))
        extract = extract.described(
            covers_from and as_date(covers_from, "covers_from"), changes_only, reason
        )
        self.progress("Importing", 1, 2)
        store, today = self.store.by(author), self.adapters.today()
        summary = ingest(store, extract, today=today, skip_bad=given.skip_bad, dry_run=dry_run)
        self.progress("Importing", 2, 2)
        return summary

    def update(
        self,
        listing_id: str,
        *,
        date: dt.date | None = None,
        source: str | None = None,
        reason: str | None = None,
        author: str | None = None,
        **values: Any,
    ) -> ImportSummary:
        """Record labs, status or a referral as of `date` (today by default).

        Values take the words and units of a file; a bare number is in the source's unit. A value
        replaces one of the same day, which stays in the record. To add a second draw of one day
        instead, give a `datetime`.
        """
        moment = self.adapters.today() if date is None else as_moment(date)
        return self._amending(listing_id, source, reason, author).update(moment, values)

    def correct(
        self,
        listing_id: str,
        *,
        source: str | None = None,
        reason: str | None = None,
        author: str | None = None,
        **values: Any,
    ) -> ImportSummary:
        """Set facts of the listing itself, such as `blood_type`, or `outcome` with `removed_on`."""
        return self._amending(listing_id, source, reason, author).correct(values)

    def withdraw(
        self,
        listing_id: str,
        *fields: str,
        date: dt.date | None = None,
        source: str | None = None,
        reason: str | None = None,
        author: str | None = None,
    ) -> ImportSummary:
        """Take back results of a `date`, or with no date, a listing's facts such as "outcome"."""
        amendment = self._amending(listing_id, source, reason, author)
        return amendment.withdraw(date and as_moment(date), fields)

    def merge(
        self,
        retired: str,
        into: str,
        *,
        source: str | None = None,
        reason: str | None = None,
        author: str | None = None,
    ) -> ImportSummary:
        """Make two records one patient, known as `into`. The retired identifier still works."""
        return self._amending(retired, source, reason, author).merge(str(into))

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

    def _amending(
        self, identifier: str, source: str | None, reason: str | None, author: str | None
    ) -> Amendment:
        return Amendment(
            self.store.by(author), str(identifier), source, self.adapters.today(), reason
        )
