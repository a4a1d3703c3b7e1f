"""What the transplant team reviews."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waitlist.api.base import Connected
from waitlist.application.audit import run_entry
from waitlist.application.review.board import Board, labs_due
from waitlist.application.review.snapshot import Snapshot, current_run, previous_run
from waitlist.application.review.what_if import what_if
from waitlist.application.rows import Rows
from waitlist.domain.errors import InvalidValue
from waitlist.domain.forecast import DEFAULT_DAYS, as_days
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.review.dossier import Dossier
from waitlist.domain.review.rules import ReviewRules

if TYPE_CHECKING:
    from waitlist.application.monitoring.monitor import Monitoring
    from waitlist.application.review.record import Record
    from waitlist.domain.ports.pages import Page

USUAL_RULES = ReviewRules()


class Review(Connected):
    """What the transplant team reviews.

    The views show the stored `run`, by default the latest of the whole list, or the latest dated
    `on`. If facts or a model have arrived since, the list is first scored and that run stored.
    Changes are `since` an earlier run, by default the one before.
    """

    def report(
        self,
        out: Path | str,
        *,
        run: int | None = None,
        on: date | None = None,
        since: int | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Path:
        """Write every view to `index.html` and `results.json` in `out`; give the page's path."""
        from waitlist.application.review.report import write_report

        board, adapters = self._board(run, on, since, rules), self.adapters
        return write_report(
            self.store, adapters.pages, board, Path(out), adapters.today(), self.progress
        )

    def waiting(
        self,
        *,
        run: int | None = None,
        on: date | None = None,
        since: int | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Rows:
        """Everyone waiting, with MELD 3.0, the forecast, its change and flags; riskiest first."""
        return self._board(run, on, since, rules).waiting().drop("key")

    def worklist(
        self, *, run: int | None = None, on: date | None = None, rules: ReviewRules = USUAL_RULES
    ) -> Rows:
        """The rows of `waiting` to consider for a living donor. `referral` gives the reason."""
        return self._board(run, on, None, rules).worklist().drop("key")

    def rising(
        self,
        *,
        run: int | None = None,
        on: date | None = None,
        since: int | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Rows:
        """The rows of `waiting` whose chance of death or MELD 3.0 has risen."""
        return self._board(run, on, since, rules).rising().drop("key")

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
        since: int | None = None,
        rules: ReviewRules = USUAL_RULES,
        source: str | None = None,
    ) -> Dossier:
        """One candidate's curves, ranges, drivers, history and sources. `out` writes their page."""
        from waitlist.application.review.dossier import dossier
        from waitlist.application.review.report import candidate_page

        key = self._listing(listing_id, source)["key"][0]
        found = dossier(self.store, self._board(run, on, since, rules), key)
        self._publish(candidate_page(found), found, out)
        return found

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
        return what_if(history, self.shelf.current(), self._day(on), as_days(days), values)

    def monitor(self, *, day: int | None = None, out: Path | str | None = None) -> "Monitoring":
        """Compare stored forecasts with what then happened; `.ok` is false if it is time to act."""
        from waitlist.application.monitoring.monitor import monitor
        from waitlist.application.monitoring.monitoring_section import monitoring_page

        result = monitor(self.store, day)
        self._publish(monitoring_page(result), result.results, out)
        return result

    def model_card(
        self, model_id: int | None = None, *, out: Path | str | None = None
    ) -> ModelEntry:
        """The current model, or another, with its `card`. `out` writes the card as a page."""
        from waitlist.application.models import model_entry
        from waitlist.application.review.card import card_page

        entry = model_entry(self.store, model_id)
        self._publish(card_page(entry), entry, out)
        return entry

    def record(
        self, listing_id: str, *, out: Path | str | None = None, source: str | None = None
    ) -> "Record":
        """Every fact, correction and forecast of one listing. `out` writes them as a page."""
        from waitlist.application.review.record import record, record_page

        found = record(self.store, str(listing_id), self._listing(listing_id, source)["key"][0])
        self._publish(record_page(found), found, out)
        return found

    def fhir(
        self, *, run: int | None = None, on: date | None = None, patient_system: str | None = None
    ) -> dict[str, Any]:
        """A run as a FHIR R4 Bundle of RiskAssessments, ready for `json.dumps`.

        `patient_system` is the URI of the system that the stored `patient_id`s belong to.
        """
        from waitlist.application.review.fhir import risk_assessments

        return risk_assessments(self._snapshot(run, on, None), patient_system)

    def _snapshot(self, run: int | None, on: date | None, day: int | None) -> Snapshot:
        if run is None:
            entry = current_run(self.store, self.shelf, day, on and self._day(on), self._day(None))
        elif on is None:
            entry = run_entry(self.store, run)
        else:
            raise InvalidValue("give a run or a day, not both")
        return Snapshot.of(self.store, entry, self.shelf.numbered(entry.model_id))

    def _board(
        self, run: int | None, on: date | None, since: int | None, rules: ReviewRules
    ) -> Board:
        earlier = None if since is None else run_entry(self.store, since)
        now = self._snapshot(run, on, rules.day)
        if earlier and earlier.on > now.run.on:
            raise InvalidValue(f"run {since} is dated after run {now.run.id}; give an earlier one")
        return Board.of(self.store, now, earlier or previous_run(self.store, now.run), rules)

    def _publish(self, page: "Page", results: object, out: Path | str | None) -> None:
        if out is not None:
            self.adapters.pages.write(page, results, Path(out))
