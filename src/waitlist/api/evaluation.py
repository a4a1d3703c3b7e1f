"""Evaluate and recalibrate models."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

import attrs

from waitlist.api.base import Connected
from waitlist.application.serving import Served
from waitlist.domain.candidate import as_date
from waitlist.domain.errors import InvalidValue
from waitlist.domain.forecast import DEFAULT_DAYS
from waitlist.domain.history import History
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.model_card import ModelCard
from waitlist.domain.ports.models import DEFAULT_MODEL
from waitlist.domain.ports.reader import ReadOptions

if TYPE_CHECKING:
    from waitlist.api.base import CohortName
    from waitlist.application.evaluation.assessment import Assessment
    from waitlist.application.evaluation.trials import Trial
    from waitlist.application.training.training_set import TrainingPlan
    from waitlist.domain.ports.pages import Page
    from waitlist.research.deepmash.study import DeepMashStudy

Name = TypeVar("Name", bound=str | Path)


class Evaluation(Connected):
    """Evaluate and recalibrate models."""

    def evaluate(
        self,
        out: str | Path | None = None,
        *,
        models: Sequence[str] = (),
        backtest: bool | date | str = False,
        external: object = None,
        model_id: int | None = None,
        scores: Sequence[str | Path] = ("meld3", "meld_na"),
        rivals: Sequence[str] = (),
        cohort: "CohortName | None" = None,
        days: Sequence[int] = DEFAULT_DAYS,
        rows: str | None = None,
        folds: int = 5,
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
            external: Test the stored model as it is instead, on another `Centre`, or on files or
                frames as `ingest` takes them.
            model_id: The stored model; by default the current one.
            scores: Built-in scores, or score files, to compare with.
            rivals: Kept columns to compare with: a score, or the stem of `theirs_death_30` and
                the like.
            rows: "landmark" for days throughout each wait, or "listing" for its first day alone.
            folds: The folds of a cross-validation, or how often a backtest trains.
            bootstrap, competing: As in `waitlist.evaluate`.
        """
        from waitlist.api.score_files import load_scores
        from waitlist.application.evaluation import trials
        from waitlist.application.evaluation.assessment import Questions, assess
        from waitlist.application.evaluation.page import assessment_page

        if external is not None and (backtest or models):
            raise InvalidValue("external validation trains nothing; leave out backtest and models")
        questions = Questions(
            load_scores(*_several(scores)), _several(rivals), days, bootstrap, competing
        )
        uses_stored = model_id is not None or (not models and self.store.current_model_id())
        stored = self._stored(model_id) if uses_stored or external is not None else None
        card = stored.card if stored else None
        cohort = cohort or _built_in_cohort(card)
        plans = _plans(_several(models), card, rows, questions.days[-1], seed)

        if stored and external is not None:
            trial = self._external_trial(stored, external, cohort, *plans.values())
        else:
            given = (
                trials.Entrants(self.adapters.backends, plans, questions.columns),
                self.history(cohort),
            )
            start = as_date(backtest, "backtest") if isinstance(backtest, date | str) else None
            trial = (
                trials.backtest(*given, start=start, trainings=folds, progress=self.progress)
                if backtest
                else trials.cross_validation(*given, folds=folds, seed=seed, progress=self.progress)
            )
        if stored:
            unlike = _unlike_stored(stored, cohort, retrained=external is None)
            trial = attrs.evolve(trial, notes=[*unlike, *trial.notes])
        name = self._cohort(cohort).name if cohort else None
        found = assess(trial, questions, cohort=name, seed=seed, progress=self.progress)
        if out is not None:
            self._write_with_progress(assessment_page(found), found.results(), out)
        return found

    def recalibrate(
        self,
        model_id: int | None = None,
        *,
        cohort: "CohortName | None" = None,
        until: date | None = None,
        seed: int = 0,
    ) -> ModelEntry:
        """Fit a stored model, by default the current one, to this list's outcomes.

        The result is stored as a new model whose card names its `parent`, and becomes current.
        `cohort` is by default the parent's if that is built in, and `until` hides everything later.
        """
        from waitlist.application.training.recalibrate import recalibrate

        parent = self._stored(model_id)
        history = self.history(cohort or _built_in_cohort(parent.card), until)
        backends = self.adapters.backends
        return recalibrate(self.store, backends, history, parent, seed=seed, progress=self.progress)

    def study_deepmash(
        self,
        out: str | Path | None = None,
        *,
        cohort: "CohortName" = "mash",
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
            authors: Train DeepHit with the authors' released settings, which is much slower.
        """
        from waitlist.research.deepmash.page import study_page
        from waitlist.research.deepmash.protocol import FULL, QUICK
        from waitlist.research.deepmash.study import study_deepmash

        study = study_deepmash(
            self.adapters.backends,
            self.history(),
            self._cohort(cohort),
            attrs.evolve(QUICK if quick else FULL, authors=authors),
            external=None if external is None else self._elsewhere(external),
            seed=seed,
            progress=self.progress,
        )
        if out is not None:
            self._write_with_progress(study_page(study), study.results(), out)
        return study

    def _write_with_progress(self, page: "Page", results: object, out: str | Path) -> None:
        self.progress("Drawing the page", 0, 1)
        self.adapters.pages.write(page, results, Path(out))
        self.progress("Drawing the page", 1, 1)

    def _stored(self, model_id: int | None) -> Served:
        from waitlist.application.models import model_entry

        served = self.shelf.numbered(model_entry(self.store, model_id).id)
        assert served
        return served

    def _external_trial(
        self,
        stored: Served,
        external: object,
        cohort: "CohortName | None",
        plan: "TrainingPlan",
    ) -> "Trial":
        from waitlist.application.evaluation.external import external_validation

        history = self._elsewhere(external)
        return external_validation(
            stored,
            self._cohort(cohort).select(history).history if cohort else history,
            plan,
            trained_on=None if stored.card.data.get("imported") else self.history(),
        )

    def _elsewhere(self, given: object) -> History:
        """Another centre's listings, or those of files or frames, which are not stored."""
        if isinstance(given, Connected):
            return given.history()
        return History.of(self._extract([given], ReadOptions()))


def _several(given: Sequence[Name] | Name) -> tuple[Name, ...]:
    """One name or path counts as a list of one."""
    return cast("tuple[Name, ...]", (given,) if isinstance(given, str | Path) else tuple(given))


def _built_in_cohort(card: ModelCard | None) -> str | None:
    from waitlist.domain.cohorts import BUILT_IN

    return card.cohort if card and card.cohort in BUILT_IN else None


def _unlike_stored(
    stored: Served, cohort: "CohortName | None", *, retrained: bool
) -> Iterator[str]:
    """How the test departs from the stored model that a reader would take it to be about."""
    card = stored.card
    if card.cohort and not cohort:
        yield (
            f"Model {stored.id} was trained on the cohort {card.cohort}, and this test is on all "
            "listings. Give that cohort's file to test on its like."
        )
    if retrained and (card.data.get("imported") or card.parent):
        yield (
            f"Model {stored.id} was {'recalibrated' if card.parent else 'imported'}. These figures "
            "are for its kind of model trained afresh on this list, not for it. External "
            "validation tests it as it is."
        )


def _plans(
    models: Sequence[str], card: ModelCard | None, rows: str | None, last_day: int, seed: int
) -> dict[str, "TrainingPlan"]:
    """By name, how to train the stored model's like, and then each of `models`."""
    from waitlist.application.training.training_set import (
        LONGEST_HORIZON,
        USUAL_HORIZON,
        TrainingPlan,
    )
    from waitlist.domain.scores import MELD_FAMILY

    rows = rows or (card.data.get("kind_of_rows") if card else None) or "landmark"
    horizon = min(max(last_day, USUAL_HORIZON), LONGEST_HORIZON)
    settings = {card.backend: card.settings} if card else {}
    settings |= {name: {} for name in models}
    return {
        f"{name}_fitted" if name in MELD_FAMILY else name: TrainingPlan(
            model=name, rows=rows, horizon=horizon, seed=seed, settings=each
        )
        for name, each in (settings or {DEFAULT_MODEL: {}}).items()
    }
