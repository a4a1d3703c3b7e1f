"""What the transplant team reviews."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from waitlist.api.base import Connected
from waitlist.application.candidates import candidates_in
from waitlist.application.review.candidate import CandidateDetails
from waitlist.application.review.scored_list import Since
from waitlist.application.review.views import Views
from waitlist.application.review.what_if import what_if
from waitlist.application.review.worklists import labs_due
from waitlist.application.rows import Rows
from waitlist.application.score import forecast_unstored
from waitlist.domain.features import own_columns
from waitlist.domain.forecast import DEFAULT_DAYS, as_days
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.review.rules import ReviewRules

if TYPE_CHECKING:
    from waitlist.application.monitoring.monitor import Monitoring
    from waitlist.application.review.audit_extract import AuditExtract

USUAL_RULES = ReviewRules()


class Review(Connected):
    """What the transplant team reviews.

    The views show today's list, the list `on` an earlier day, or a stored `run`. Today's is scored
    and stored if no run of today is up to date; nothing else is ever stored. Changes are `since` a
    day or a run, by default a week back.
    """

    def report(
        self,
        out: Path | str,
        *,
        run: int | None = None,
        on: date | None = None,
        since: Since | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Path:
        """Write every view to `index.html` and `results.json` in `out`; give the page's path."""
        review = self._views.review(run, on and self._day(on), since, rules)
        report = self._views.report(review, self.progress)
        return self.adapters.pages.publish("review/report", report, Path(out), report.results)

    def waiting(
        self,
        *,
        run: int | None = None,
        on: date | None = None,
        since: Since | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Rows:
        """Everyone waiting, with MELD 3.0, the forecast, its change and flags; riskiest first."""
        return self._views.review(run, on and self._day(on), since, rules).waiting().drop("key")

    def worklist(
        self, *, run: int | None = None, on: date | None = None, rules: ReviewRules = USUAL_RULES
    ) -> Rows:
        """The rows of `waiting` to consider for a living donor, those that need a decision first.

        `referral` gives the reasons, and `decision` what the team last decided.
        """
        return self._views.review(run, on and self._day(on), None, rules).worklist().drop("key")

    def rising(
        self,
        *,
        run: int | None = None,
        on: date | None = None,
        since: Since | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Rows:
        """The rows of `waiting` whose chance of death or MELD 3.0 has risen, and what got worse."""
        return self._views.review(run, on and self._day(on), since, rules).rising().drop("key")

    def list_changes(
        self,
        *,
        run: int | None = None,
        on: date | None = None,
        since: Since | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Rows:
        """Who is new, removed, inactivated or reactivated, and on which day."""
        review = self._views.review(run, on and self._day(on), since, rules)
        return review.changes(self.store).drop("key")

    def labs_due(self, *, on: date | None = None, rules: ReviewRules = USUAL_RULES) -> Rows:
        """Whose labs are overdue, incomplete or soon due `on` a day, by default today."""
        return labs_due(self.store, self._day(on), rules)

    def candidate(
        self,
        listing_id: str,
        *,
        out: Path | str | None = None,
        run: int | None = None,
        on: date | None = None,
        since: Since | None = None,
        rules: ReviewRules = USUAL_RULES,
        source: str | None = None,
    ) -> CandidateDetails:
        """One candidate's curves, ranges, drivers, history and sources. `out` writes their page."""
        keys = self._listing(listing_id, source)["key"]
        review = self._views.review(run, on and self._day(on), since, rules, keys)
        found = self._views.candidate(review)
        self._publish("review/candidates", found, out, about=str(keys[0]))
        return found

    def forecast(
        self,
        *inputs: object,
        on: date | None = None,
        days: Iterable[int] = DEFAULT_DAYS,
        out: Path | str | None = None,
        **options: Any,
    ) -> Rows:
        """Forecast candidates who are not stored, from any input of `ingest`; store nothing.

        A lone table needs no identifiers or dates: its rows then count as listed `on` that day.
        Columns that the model was trained on are kept without being named. `out` writes a page for
        each of them.
        """
        day, served = self._day(on), self.shelf.current()
        given = ReadOptions(extracted_on=day, **options)
        keep = dict.fromkeys([*given.keep, *own_columns(served.model.features if served else ())])
        extract = self._extract(inputs, attrs.evolve(given, keep=tuple(keep)), unstored=True)
        history = candidates_in(extract, served, day, skip_bad=given.skip_bad)
        rows = forecast_unstored(history, served, day, as_days(days))
        if out is not None:
            found = self._views.referrals(history, day, as_days(days), extract.profile)
            self._publish("review/candidates", found, out, about="referrals")
        return rows

    def what_if(
        self,
        listing_id: str,
        *,
        on: date | None = None,
        days: Iterable[int] = DEFAULT_DAYS,
        source: str | None = None,
        **values: Any,
    ) -> Rows:
        """The forecast as recorded, and with other labs or status such as `creatinine=2.4`.

        It says what happens to candidates who have such values: an association, not the effect of
        a treatment. Nothing is stored.
        """
        history = self.store.history(keys=self._listing(listing_id, source)["key"])
        units = self._views.units(history)
        return what_if(history, self.shelf.current(), self._day(on), as_days(days), values, units)

    def monitor(self, *, day: int | None = None, out: Path | str | None = None) -> "Monitoring":
        """Compare stored forecasts with what then happened; `.ok` is false if it is time to act."""
        from waitlist.application.monitoring.monitor import monitor

        result = monitor(self.store, day)
        self._publish("review/monitoring", result, out, data=result.results)
        return result

    def model_card(
        self, model_id: int | None = None, *, out: Path | str | None = None
    ) -> ModelEntry:
        """The current model, or another, with its `card`. `out` writes the card as a page."""
        from waitlist.application.models import model_entry

        entry = model_entry(self.store, model_id)
        self._publish("evaluation/card", entry, out, about=str(entry.id))
        return entry

    def record(
        self, listing_id: str, *, out: Path | str | None = None, source: str | None = None
    ) -> "AuditExtract":
        """Every fact, correction and forecast of one listing. `out` writes them as a page."""
        from waitlist.application.review.audit_extract import audit_extract

        keys = self._listing(listing_id, source)["key"]
        found = audit_extract(self.store, keys[0], self._views.units(self.store.history(keys=keys)))
        self._publish("review/audit_extract", found, out, about=str(keys[0]))
        return found

    def fhir(
        self, *, run: int | None = None, on: date | None = None, patient_system: str | None = None
    ) -> dict[str, Any]:
        """The list's forecasts as a FHIR R4 Bundle of RiskAssessments, ready for `json.dumps`.

        `patient_system` is the URI of the system that the stored `patient_id`s belong to.
        """
        scored = self._views.scored(run, on and self._day(on))
        return self.adapters.fhir.risk_assessments(scored, patient_system)

    @property
    def _views(self) -> Views:
        return Views(self.store, self.shelf, self.adapters.today(), self.typical)

    def _publish(self, template: str, result: object, out: Path | str | None, **how: Any) -> None:
        if out is not None:
            self.adapters.pages.publish(template, result, Path(out), **how)
