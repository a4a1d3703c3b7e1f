"""A waiting list in a database: the object that `waitlist.connect` gives.

Each method hands its arguments to a use case. Those that are slow to import load when called.
"""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs

from waitlist.application.audit import (
    Replay,
    changes,
    forecasts_of,
    known_on,
    list_runs,
    misses,
    model_changes,
    replay,
    run_entry,
    stored_forecasts,
)
from waitlist.application.benefit.gain import Comparison
from waitlist.application.benefit.run import benefit
from waitlist.application.ingest import importing
from waitlist.application.ingest.held import list_held
from waitlist.application.ingest.summary import ImportSummary
from waitlist.application.ingest.typed import Amendment, patient
from waitlist.application.listings import list_listings
from waitlist.application.models import (
    ModelComparison,
    compare_models,
    export_model,
    import_model,
    list_models,
    model_entry,
)
from waitlist.application.receiving import Receipt, current_forecast, receive
from waitlist.application.review.candidate import (
    CandidateDetails,
)
from waitlist.application.review.changes import list_changes
from waitlist.application.review.course import listing_details
from waitlist.application.review.meetings import close_meeting, list_meetings
from waitlist.application.review.recertification import labs_due
from waitlist.application.review.scored_list import Since, list_to_show
from waitlist.application.review.what_if import what_if
from waitlist.application.review.worklists import ListReview
from waitlist.application.rows import Rows
from waitlist.application.score import Run, score
from waitlist.application.workspace import Adapters, CohortName, Workspace
from waitlist.domain.candidate import Patient
from waitlist.domain.cohorts import BUILT_IN
from waitlist.domain.contract import Contract
from waitlist.domain.errors import NotFound
from waitlist.domain.forecast import DEFAULT_DAYS, as_days
from waitlist.domain.history import History
from waitlist.domain.ledger import Meeting, ModelEntry, Verification
from waitlist.domain.ports.models import DEFAULT_MODEL, hazard_ratios_of
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.typed_values import as_date, as_moment
from waitlist.record.ports import RecordStore
from waitlist.record.unstored import history_of

if TYPE_CHECKING:
    from waitlist.application.evaluation.assessment import Assessment
    from waitlist.application.evaluation.stored_list import GivenScore
    from waitlist.application.monitoring.monitor import Monitoring
    from waitlist.application.nightly import Night
    from waitlist.application.programme.results import Programme
    from waitlist.application.review.audit_extract import AuditExtract
    from waitlist.application.review.report import TeamReport
    from waitlist.research.allocation.policies import Policies
    from waitlist.research.allocation.rules import OfferRules
    from waitlist.research.allocation.study import AllocationResult
    from waitlist.research.deepmash.study import DeepMashStudy
    from waitlist.research.meld3.study import Meld3Study

USUAL_RULES = ReviewRules()


@attrs.frozen
class Centre:
    """A waiting list in a database. Threads may share one."""

    workspace: Workspace

    @property
    def store(self) -> RecordStore:
        return self.workspace.store

    @property
    def adapters(self) -> Adapters:
        return self.workspace.adapters

    # Changing the facts

    def ingest(
        self,
        *inputs: object,
        extracted_on: datetime.date | None = None,
        covers_from: datetime.date | None = None,
        changes_only: bool | None = None,
        dry_run: bool = False,
        reason: str | None = None,
        author: str | None = None,
        **options: Any,
    ) -> ImportSummary:
        """Store whatever is new in files, folders, data frames, or `Patient` and `Listing` objects.

        `extracted_on` is the day up to which the listings are followed, and `covers_from` the day
        from which the input holds everyone who waited. `changes_only` says whether it leaves out
        listings that have not changed. `options` are those of `ReadOptions`, such as `units="si"`,
        `keep=["protime"]` and `skip_bad=True`. Raises `BadInput` with every problem and question,
        having stored nothing. `accept=True` takes the answers that the questions propose.
        """
        given = ReadOptions(
            extracted_on=extracted_on and as_date(extracted_on, "extracted_on"), **options
        )
        return importing.import_inputs(
            self.workspace.by(author),
            inputs,
            given,
            covers_from=covers_from and as_date(covers_from, "covers_from"),
            changes_only=changes_only,
            reason=reason,
            dry_run=dry_run,
        )

    def contract(self, source: str | None = None, version: int | None = None) -> Contract:
        """How a source's files are read. `version` is the batch that stored an earlier contract."""
        return importing.contract_of(self.workspace, source, version)

    def held(self) -> Rows:
        """The rows and questions that `nightly` went on without, oldest first."""
        return list_held(self.store)

    def answer(
        self,
        mapping: Path | str | Mapping[str, Any] | None = None,
        *,
        accept: bool = False,
        discard: Iterable[int] = (),
        only: Sequence[int] | None = None,
        source: str | None = None,
        reason: str | None = None,
        author: str | None = None,
    ) -> list[ImportSummary]:
        """Amend a source's contract, and store the held rows that can now be read.

        `accept` takes the proposals of the held questions, and `discard` drops rows by their `id`.
        With `only`, the answer is to the rows and questions that have those ids, and no others.
        """
        given = ReadOptions(mapping=mapping, accept=accept, source=source)
        return importing.answer(self.workspace.by(author), given, list(discard), only, reason)

    def imports(self) -> Rows:
        """Every import with its batch and its extract date, oldest first."""
        return importing.list_imports(self.workspace)

    def redate(
        self,
        batch: int,
        extracted_on: date,
        *,
        reason: str | None = None,
        author: str | None = None,
    ) -> ImportSummary:
        """Give an import the extract date that it should have had."""
        day = self.workspace.day(extracted_on)
        return importing.redate(self.workspace.by(author), batch, day, reason)

    def receive(self, *inputs: object, **options: Any) -> Receipt:
        """`ingest`, and re-score whom that changed, in one transaction.

        The result has the `summary`, and the `forecasts` of each waiting listing in the input.
        """
        return receive(self.workspace, lambda: self.ingest(*inputs, **options))

    def update(
        self,
        listing_id: str,
        *,
        date: datetime.date | None = None,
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
        date: datetime.date | None = None,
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

    def unmerge(
        self,
        retired: str,
        *,
        source: str | None = None,
        reason: str | None = None,
        author: str | None = None,
    ) -> ImportSummary:
        """Undo the merge that retired an identifier. Each record gets its own facts back."""
        return self._amending(retired, source, reason, author).unmerge()

    def erase(self, patient_id: str, *, source: str | None = None) -> int:
        """Remove a patient's listings, labs and forecasts for good; give the number of listings.

        The record keeps only that an erasure took place, and still verifies.
        """
        from waitlist.application.ingest.erasing import erase

        return erase(self.store, str(patient_id), source, self.adapters.today()).listings

    def readmit(self, patient_id: str, *, source: str | None = None) -> None:
        """Let imports bring back a patient who was erased, as when they are listed again."""
        self.store.readmit(str(patient_id), source)

    def scrub(self) -> None:
        """Finish an erasure that left traces in the database's files."""
        self.store.scrub()

    # Reading them

    def patient(self, identifier: str, *, source: str | None = None) -> Patient:
        """A person with their listings, oldest first, by any of their identifiers."""
        return patient(self.store, str(identifier), source)

    def listings(self, cohort: CohortName | None = None) -> Rows:
        """One row per listing, or per member of a cohort, with its outcome and latest labs."""
        rules = cohort and self.workspace.cohort(cohort)
        history = self.store.history()
        members = history.take(rules.members(history)) if rules else history
        return list_listings(self.store, members, self.adapters.today())

    def history(self, cohort: CohortName | None = None, until: date | None = None) -> History:
        """Every stored listing, or those of a cohort, with everything after `until` hidden."""
        return self.workspace.history(cohort, until)

    def cohort(self, cohort: CohortName) -> Rows:
        """The flow table of "mash", "meld3" or a TOML file: how many listings each rule removed.

        `undecided` counts the listings for which a missing value could have changed a rule's
        answer, and `note` says where the data lacks a field altogether.
        """
        return Rows(self.workspace.cohort(cohort).flow(self.store.history()).columns)

    def export(
        self,
        folder: Path | str,
        *,
        format: str = "csv",
        cohort: CohortName | None = None,
        runs: Sequence[int] | None = None,
    ) -> list[Path]:
        """Write `listings`, `updates`, `runs` and `forecasts` as "csv", "xlsx" or "parquet" files.

        `cohort` and `runs` narrow what is written. Only their owner can read the files.
        """
        from waitlist.application.export import export

        chosen = None if cohort is None else self.workspace.cohort(cohort)
        return export(self.workspace, Path(folder), format, chosen, runs)

    def training_rows(
        self,
        model: str | None = None,
        *,
        out: Path | str | None = None,
        cohort: CohortName | None = None,
        until: date | None = None,
        rows: str = "landmark",
        horizon: int | None = None,
        predictors: Sequence[str] = (),
        seed: int = 0,
    ) -> Rows:
        """The rows that `train` would learn from, with `days`, `cause` and `weight`.

        `out` also writes them, as a .csv, .xlsx or .parquet file.
        """
        from waitlist.application.training.plan import TrainingPlan, training_rows

        plan = TrainingPlan(
            model=model or DEFAULT_MODEL,
            rows=rows,
            horizon=horizon,
            predictors=predictors,
            seed=seed,
        )
        found = training_rows(self.adapters.backends, self.history(cohort, until), plan)
        if out is not None:
            self.adapters.exports.write_table(found, Path(out), "rows")
        return found

    # Models

    def train(
        self,
        model: str | None = None,
        *,
        cohort: CohortName | None = None,
        until: date | None = None,
        seed: int = 0,
        rows: str = "landmark",
        horizon: int | None = None,
        settings: Mapping[str, Any] | None = None,
        search: int = 0,
        predictors: Sequence[str] | None = None,
        current: bool = True,
    ) -> ModelEntry:
        """Train a model, validate it on held-out patients, store it and make it current.

        `model` is "default", "cox", "rsf", "deephit" or a registered name. `until` hides
        everything later. `rows="listing"` trains on the day of listing alone. `horizon` is the
        last day to forecast, by default five years or as far as the data goes. `search` tries
        that many settings first, and `predictors` names the only features to learn from. With
        `current=False` scoring goes on as before. The result's `card.validation` holds the figures.
        """
        from waitlist.application.training.plan import TrainingPlan
        from waitlist.application.training.train import train

        plan = TrainingPlan(
            model=model or DEFAULT_MODEL,
            rows=rows,
            horizon=horizon,
            seed=seed,
            settings=settings,
            predictors=predictors,
        )
        rules = self.workspace.cohort(cohort) if cohort else None
        return train(
            self.store,
            self.adapters.backends,
            self.history(rules, until),
            plan,
            cohort=rules.name if rules else None,
            search=search,
            current=current,
            progress=self.workspace.progress,
        )

    def pool(
        self,
        *paths: Path | str,
        cohort: CohortName | None = None,
        until: date | None = None,
        seed: int = 0,
        current: bool = True,
    ) -> ModelEntry:
        """Train the default model on this list together with other centres' exported models.

        The card's `data["sources"]` names each file. The other choices are those of `train`.
        """
        from waitlist.application.training.pool import pool

        rules = self.workspace.cohort(cohort) if cohort else None
        return pool(
            self.store,
            self.adapters.backends,
            self.history(rules, until),
            [Path(path) for path in paths],
            cohort=rules.name if rules else None,
            seed=seed,
            current=current,
            progress=self.workspace.progress,
        )

    def recalibrate(
        self,
        model_id: int | None = None,
        *,
        cohort: CohortName | None = None,
        until: date | None = None,
        seed: int = 0,
        current: bool = True,
    ) -> ModelEntry:
        """Fit a stored model, by default the current one, to this list's outcomes.

        The result is stored as a new model whose card names its `parent`. `cohort` is by default
        the parent's if that is built in, and `until` hides everything later.
        """
        from waitlist.application.training.train import recalibrate

        parent = self.workspace.model(model_id)
        history = self.history(cohort or BUILT_IN.get(parent.card.cohort or ""), until)
        return recalibrate(
            self.store,
            self.adapters.backends,
            history,
            parent,
            seed=seed,
            current=current,
            progress=self.workspace.progress,
        )

    def compare_models(self, model_id: int, against: int | None = None) -> ModelComparison:
        """How a model's forecasts of those waiting differ from another's, or the current one's."""
        before, after = self.workspace.model(against), self.workspace.model(model_id)
        return compare_models(self.store, before, after, self.adapters.today())

    def models(self) -> Rows:
        """Every stored model, oldest first."""
        return list_models(self.store)

    def model(self, model_id: int | None = None) -> ModelEntry:
        """A model's entry and card; by default the current model's."""
        return model_entry(self.store, model_id)

    def model_card(
        self, model_id: int | None = None, *, out: Path | str | None = None
    ) -> ModelEntry:
        """The current model, or another, with its `card`. `out` writes the card as a page."""
        entry = model_entry(self.store, model_id)
        self.workspace.publisher("evaluation/card", out, str(entry.id))(entry)
        return entry

    def hazard_ratios(self, model_id: int | None = None) -> Rows:
        """A stored Cox model's hazard ratios with their intervals; by default the current one's."""
        return Rows.of(hazard_ratios_of(self.workspace.model(model_id).model))

    def use_model(self, model_id: int) -> None:
        """Score with this model from now on. Earlier runs keep theirs."""
        self.store.make_current(model_id)

    def export_model(self, path: Path | str, model_id: int | None = None) -> ModelEntry:
        """Write a model and its card to one file; by default the current model."""
        return export_model(self.store, self.adapters.backends, Path(path), model_id)

    def import_model(self, path: Path | str, *, current: bool = True) -> ModelEntry:
        """Store a model that was exported elsewhere, and make it `current`."""
        return import_model(self.store, self.adapters.backends, Path(path), current=current)

    # Forecasts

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
        return score(self.workspace, listing_ids, source, self.workspace.day(on), as_days(days))

    def benefit(
        self,
        listing_ids: str | Iterable[str] | None = None,
        *,
        on: date | None = None,
        days: int | None = None,
        donor: str = "living",
        donor_age: float | None = None,
        dcd: bool = False,
        source: str | None = None,
    ) -> Run:
        """Compare a graft `on` a day with waiting for a later one, and store the run.

        Each row has the chance of being alive after `days` (three years by default) on each course,
        and the mean `days_gained` with its 90% range. `donor` is "living" or "deceased".
        """
        comparison = Comparison.of(self.workspace.models.current(), days, donor, donor_age, dcd)
        return benefit(self.workspace, listing_ids, source, self.workspace.day(on), comparison)

    def current_forecast(self, listing_id: str, *, source: str | None = None) -> Rows:
        """Today's forecast as one row of `score`. It is stored only if the last no longer holds."""
        return current_forecast(self.workspace, self.workspace.keys(listing_id, source))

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
        from waitlist.application.review.referrals import forecast_inputs

        return forecast_inputs(
            self.workspace, inputs, self.workspace.day(on), as_days(days), out, options
        )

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
        keys = self.workspace.keys(listing_id, source)
        return what_if(self.workspace, keys, self.workspace.day(on), as_days(days), values)

    def nightly(
        self,
        *inputs: object,
        out: Path | str,
        heads: Path | str | None = None,
        stale_after: int = 7,
        **options: Any,
    ) -> "Night":
        """Verify against the last of `heads`, ingest, score, report and monitor.

        A row that cannot be read is held, and the rest is stored. The result is false if the record
        was altered, the latest result is over `stale_after` days old, anything is held, or the
        model needs attention.
        """
        from waitlist.application.nightly import nightly

        return nightly(
            self.workspace,
            self.adapters.nightly_files(inputs, Path(out), Path(heads or Path(out, "heads.log"))),
            ingest=lambda: self.ingest(*inputs, hold=True, **options),
            publish=lambda report: self._publish(report, Path(out, "report")),
            stale_after=stale_after,
        )

    # The audit

    def audit(self, listing_id: str, *, source: str | None = None) -> Rows:
        """Every forecast given for a listing, oldest first, with its inputs, model and author."""
        return forecasts_of(self.store, self.workspace.keys(listing_id, source)[0])

    def known(self, listing_id: str, on: date, *, source: str | None = None) -> Rows:
        """The forecast that stood on a day, then that day's values with all later corrections."""
        return known_on(
            self.store, self.workspace.keys(listing_id, source)[0], self.workspace.day(on)
        )

    def record(
        self, listing_id: str, *, out: Path | str | None = None, source: str | None = None
    ) -> "AuditExtract":
        """Every fact, correction and forecast of one listing. `out` writes them as a page."""
        from waitlist.application.review.audit_extract import audit_extract

        (key,) = self.workspace.keys(listing_id, source)
        found = audit_extract(self.store, key)
        self.workspace.publisher("review/audit_extract", out, str(key))(found)
        return found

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
        return replay(self.store, self.workspace.models, run_id)

    def verify(self, head: str | None = None) -> Verification:
        """Check every hash, view and trigger. The result is true if nothing was altered.

        Keep its `head` elsewhere and pass it later: only that shows the newest entries removed.
        """
        return self.store.verify(head)

    # The team's views. Each shows today's list, the list `on` an earlier day, or a stored `run`.
    # Only today's is ever stored. Changes are `since` a day or a run; by default since the last
    # meeting or, if none was closed, a week back.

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
        from waitlist.application.review.report import team_report

        review = ListReview.of(self.workspace, run, on, since, rules)
        return self._publish(team_report(self.workspace, review), Path(out))

    def waiting(
        self,
        *,
        run: int | None = None,
        on: date | None = None,
        since: Since | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Rows:
        """Everyone waiting, with MELD 3.0, the forecast, its change and flags; riskiest first."""
        return ListReview.of(self.workspace, run, on, since, rules).waiting().drop("key")

    def worklist(
        self, *, run: int | None = None, on: date | None = None, rules: ReviewRules = USUAL_RULES
    ) -> Rows:
        """The rows of `waiting` to consider for a living donor, those that need a decision first.

        `referral` gives the reasons, and `decision` what the team last decided.
        """
        return ListReview.of(self.workspace, run, on, None, rules).worklist().drop("key")

    def rising(
        self,
        *,
        run: int | None = None,
        on: date | None = None,
        since: Since | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Rows:
        """The rows of `waiting` whose chance of death or MELD 3.0 has risen, and what got worse."""
        return ListReview.of(self.workspace, run, on, since, rules).rising().drop("key")

    def list_changes(
        self,
        *,
        run: int | None = None,
        on: date | None = None,
        since: Since | None = None,
        rules: ReviewRules = USUAL_RULES,
    ) -> Rows:
        """Who is new, removed or absent from the export, or has another status, and since when."""
        review = ListReview.of(self.workspace, run, on, since, rules)
        return list_changes(review, self.store).drop("key")

    def decisions(
        self, *, run: int | None = None, on: date | None = None, rules: ReviewRules = USUAL_RULES
    ) -> Rows:
        """The rows of `waiting` that have a decision, with its author and note; newest first."""
        return ListReview.of(self.workspace, run, on, None, rules).decisions().drop("key")

    def close_meeting(self, *, run: int | None = None, rules: ReviewRules = USUAL_RULES) -> Meeting:
        """Store that the team has seen today's list, or a `run`. Later changes are since then."""
        return close_meeting(self.workspace, run, rules)

    def meetings(self) -> Rows:
        """Every closed meeting with the run that it saw, oldest first."""
        return list_meetings(self.store)

    def labs_due(self, *, on: date | None = None, rules: ReviewRules = USUAL_RULES) -> Rows:
        """What must be sent to the registry `on` a day, by default today."""
        return labs_due(self.store, self.workspace.day(on), rules)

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
        """One candidate's curves, ranges, drivers, history and sources. `out` writes their page.

        Someone who has left the list gets their whole course, and no new forecast.
        """
        keys = self.workspace.keys(listing_id, source)
        found = listing_details(self.workspace, keys, run, on, since, rules)
        self.workspace.publisher("review/candidates", out, str(keys[0]))(found)
        return found

    def fhir(
        self, *, run: int | None = None, on: date | None = None, patient_system: str | None = None
    ) -> dict[str, Any]:
        """The list's forecasts as a FHIR R4 Bundle of RiskAssessments, ready for `json.dumps`.

        `patient_system` is the URI of the system that the stored `patient_id`s belong to.
        """
        now = list_to_show(self.workspace, run, on)
        if now.loaded is None:
            raise NotFound("Without a model there are no forecasts to export. Train, then score.")
        return self.adapters.fhir.risk_assessments(
            now.forecasts, now.history, now.run, patient_system
        )

    def monitor(self, *, day: int | None = None, out: Path | str | None = None) -> "Monitoring":
        """Compare stored forecasts with what then happened; `.ok` is false if it is time to act."""
        from waitlist.application.monitoring.monitor import monitor

        result = monitor(self.store, day)
        self.workspace.publisher("review/monitoring", out)(result, result.results)
        return result

    def programme(
        self,
        first: date | str | None = None,
        last: date | str | None = None,
        *,
        model_id: int | None = None,
        out: Path | str | None = None,
    ) -> "Programme":
        """Rates of death and transplant from the day `first` to `last`, against those expected."""
        from waitlist.application.programme.results import programme

        result = programme(self.workspace, first, last, model_id)
        self.workspace.publisher("programme/page", out)(result, result.results)
        return result

    # Research

    def evaluate(
        self,
        out: str | Path | None = None,
        *,
        models: Sequence[str] = (),
        backtest: bool | date | str = False,
        by_centre: bool = False,
        external: object = None,
        model_id: int | None = None,
        scores: "Sequence[GivenScore] | Mapping[str, GivenScore]" = ("meld3", "meld_na"),
        rivals: Sequence[str] = (),
        predictors: Sequence[str] = (),
        subgroups: Sequence[str] | None = None,
        cohort: CohortName | None = None,
        days: Sequence[int] = DEFAULT_DAYS,
        rows: str | None = None,
        folds: int | None = None,
        bootstrap: int = 1000,
        competing: bool | None = None,
        seed: int = 0,
    ) -> "Assessment":
        """Test on outcomes that a model has not seen, by default by cross-validation.

        Args:
            out: A folder for `index.html` and `results.json`.
            models: The kinds of model to train, the one of most interest first. By default the
                stored model's kind, settings and cohort, or else the default model.
            backtest: Test on the days from this one instead; True for the middle of its listings.
            by_centre: Hold out whole centres instead, and pool their figures.
            external: Test the stored model as it is instead: on another `Centre`, on files or
                frames as `ingest` takes them, or on what it never saw of this `Centre`.
            model_id: The stored model; by default the current one.
            scores: Built-in scores, score files or functions of the rows, to compare with.
            rivals: Kept columns to compare with: a score, or the stem of `theirs_death_30` and
                the like.
            predictors: The only features that the models may learn from.
            subgroups: Columns to measure apart, such as "height", or crossed as "sex:height".
            rows: "landmark" for days throughout each wait, or "listing" for its first day alone.
            folds: The folds of a cross-validation, or how often a backtest trains; by default 5.
            bootstrap, competing: As in `waitlist.evaluate`.
        """
        from waitlist.application.evaluation.stored_list import evaluate_list

        publish = self.workspace.publisher("evaluation/page", out)
        found = evaluate_list(
            self.workspace,
            models=models,
            backtest=backtest,
            by_centre=by_centre,
            external=self._elsewhere(external),
            model_id=model_id,
            scores=scores,
            rivals=rivals,
            predictors=predictors,
            subgroups=subgroups,
            cohort=cohort,
            days=days,
            rows=rows,
            folds=folds,
            bootstrap=bootstrap,
            competing=competing,
            seed=seed,
        )
        publish(found, found.results())
        return found

    def study_deepmash(
        self,
        out: str | Path | None = None,
        *,
        cohort: CohortName = "mash",
        external: object = None,
        quick: bool = False,
        authors: bool = False,
        seed: int = 0,
    ) -> "DeepMashStudy":
        """Run the DeepMASH paper's protocol on the stored cohort. Needs the `research` extra.

        Args:
            out: A folder for `index.html` and `results.json`.
            external: A second cohort to test on: another `Centre`, or files or frames.
            quick: A small version, to see that it runs.
            authors: Train DeepHit for the authors' 50,000 steps instead of tuning it.
        """
        from waitlist.research.deepmash.protocol import Protocol
        from waitlist.research.deepmash.study import study_deepmash

        publish = self.workspace.publisher("deepmash/page", out)
        study = study_deepmash(
            self.adapters.backends,
            self.history(),
            self.workspace.cohort(cohort),
            Protocol.of(quick=quick, authors=authors),
            external=self._elsewhere(external),
            seed=seed,
            progress=self.workspace.progress,
        )
        publish(study, study.results())
        return study

    def study_meld3(
        self,
        out: str | Path | None = None,
        *,
        cohort: CohortName = "meld3",
        later_from: date | str | None = None,
        seed: int = 0,
        **plan: Any,
    ) -> "Meld3Study":
        """Derive a score from the stored candidates as MELD 3.0 was derived, and validate it.

        Args:
            out: A folder for `index.html`, `results.json` and a TOML file per derived score.
            cohort: A built-in name, a file of rules or a `Cohort`.
            later_from: The first day of the later period; by default the last 15% of listings.
            seed: Picks the 70/30 split.
            plan: Any of `variables`, `floors`, `ceilings`, `scales`, `interactions` and `alpha`,
                as in `ceilings={"creatinine": 3}`. See `DerivationPlan`.
        """
        from waitlist.research.meld3.plan import DerivationPlan
        from waitlist.research.meld3.study import study_meld3

        publish = self.workspace.publisher("meld3/page", out)
        given = self.history(), self.workspace.cohort(cohort), DerivationPlan(**plan)
        study = study_meld3(
            *given, later_from=later_from, seed=seed, progress=self.workspace.progress
        )
        if out is not None:
            self.adapters.score_files.save_scores(study.score_files, Path(out))
        publish(study, study.results())
        return study

    def allocate(
        self,
        policies: "Policies" = ("meld_na", "meld3", "meld3_no_albumin"),
        *,
        out: Path | str | None = None,
        donors: object = None,
        start: date | None = None,
        end: date | None = None,
        cohort: CohortName | None = None,
        replications: int = 10,
        rules: "OfferRules | None" = None,
        seed: int = 0,
    ) -> "AllocationResult":
        """Replay the stored list under each policy, and compare each with the first.

        `policies` may map names of your own to policies. `donors` is a file or frame with `date`,
        `blood_type` and any `centre` and `region`; without it, donors come at the observed rate.
        The period is by default the list's last three years. With `out`, also write `index.html`
        and `results.json` there.
        """
        from waitlist.research.allocation.policies import policies_of
        from waitlist.research.allocation.study import AllocationPlan, allocate

        publish = self.workspace.publisher("allocation/page", out)
        plan = AllocationPlan(
            start=start, end=end, replications=replications, seed=seed, rules=rules
        )
        supply = None if donors is None else self.adapters.reader.donors(donors, ReadOptions())
        history = self.history()
        chosen = policies_of(policies, history, self.adapters.score_files, self.workspace.models)
        result = allocate(
            history,
            chosen,
            plan,
            supply,
            self.workspace.progress,
            self.workspace.cohort(cohort) if cohort else None,
        )
        warnings = self.adapters.pages.lines("allocation/caveats", result)
        result = attrs.evolve(result, warnings=tuple(warnings))
        publish(result)
        return result

    # The database

    def by(self, user: str) -> Self:
        """The same connection and loaded model, with `user` as the author of what is written."""
        return attrs.evolve(self, workspace=self.workspace.by(user))

    def upgrade(self) -> tuple[str | None, str]:
        """Bring the database to this version's format; give the format before and after."""
        return self.store.upgrade()

    def backup(self, path: Path | str) -> None:
        """Copy the whole record to a new SQLite file. Others may go on writing meanwhile."""
        self.store.backup(Path(path))

    def restore(self, path: Path | str) -> None:
        """Fill this database, which must hold no waiting list, from a backup."""
        self.store.restore(Path(path))

    def close(self) -> None:
        """Release the connections. A host's own engine is left open."""
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _publish(self, report: "TeamReport", out: Path) -> Path:
        return self.adapters.pages.publish("review/report", report, out, report.results)

    def _amending(
        self, identifier: str, source: str | None, reason: str | None, author: str | None
    ) -> Amendment:
        return Amendment(
            self.store.by(author), str(identifier), source, self.adapters.now(), reason
        )

    def _elsewhere(self, given: object) -> History | None:
        """Another centre's listings, or those of files or frames, which are not stored."""
        if isinstance(given, Centre):
            return given.history()
        return None if given is None else history_of(self.workspace.extract([given], ReadOptions()))
