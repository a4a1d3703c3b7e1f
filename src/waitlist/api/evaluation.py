"""Evaluate models."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from waitlist.api.base import Connected
from waitlist.application.rows import Rows
from waitlist.domain.forecast import DEFAULT_DAYS
from waitlist.domain.history import History
from waitlist.domain.ports.models import DEFAULT_MODEL
from waitlist.domain.ports.reader import ReadOptions

if TYPE_CHECKING:
    from waitlist.api.base import CohortName
    from waitlist.application.evaluation.assessment import Assessment
    from waitlist.application.evaluation.stored_list import GivenScore


class Evaluation(Connected):
    """Evaluate models."""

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
        cohort: "CohortName | None" = None,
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
            backtest: Replay the list instead, from this day; True for the middle of its listings.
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

        if out is not None:
            self.adapters.pages.check_free("evaluation/page", Path(out))
        found = evaluate_list(
            self,
            models=models,
            backtest=backtest,
            by_centre=by_centre,
            external=None if external is None else self._elsewhere(external),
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
        if out is not None:
            self.adapters.pages.publish("evaluation/page", found, Path(out), found.results())
        return found

    def training_rows(
        self,
        model: str | None = None,
        *,
        out: Path | str | None = None,
        cohort: "CohortName | None" = None,
        until: date | None = None,
        rows: str = "landmark",
        horizon: int | None = None,
        predictors: Sequence[str] = (),
        seed: int = 0,
    ) -> Rows:
        """The rows that `train` would learn from, with `days`, `cause` and `weight`.

        `out` also writes them, as a .csv, .xlsx or .parquet file.
        """
        from waitlist.application.evaluation.rows import training_rows
        from waitlist.application.training.plan import TrainingPlan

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

    def _elsewhere(self, given: object) -> History:
        """Another centre's listings, or those of files or frames, which are not stored."""
        if isinstance(given, Connected):
            return given.history()
        return History.of(self._extract([given], ReadOptions()))
