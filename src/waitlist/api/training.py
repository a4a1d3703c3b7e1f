"""Train, list and exchange models."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waitlist.api.base import Connected
from waitlist.application.rows import Rows
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.ports.models import DEFAULT_MODEL

if TYPE_CHECKING:
    from waitlist.api.base import CohortName
    from waitlist.application.serving import Served
    from waitlist.application.training.comparison import ModelComparison


class Training(Connected):
    """Train, list and exchange models."""

    def train(
        self,
        model: str | None = None,
        *,
        cohort: "CohortName | None" = None,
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
        rules = self._cohort(cohort) if cohort else None
        return train(
            self.store,
            self.adapters.backends,
            self.history(rules, until),
            plan,
            cohort=rules.name if rules else None,
            search=search,
            current=current,
            progress=self.progress,
        )

    def recalibrate(
        self,
        model_id: int | None = None,
        *,
        cohort: "CohortName | None" = None,
        until: date | None = None,
        seed: int = 0,
        current: bool = True,
    ) -> ModelEntry:
        """Fit a stored model, by default the current one, to this list's outcomes.

        The result is stored as a new model whose card names its `parent`. `cohort` is by default
        the parent's if that is built in, and `until` hides everything later.
        """
        from waitlist.application.training.train import recalibrate
        from waitlist.domain.cohorts import BUILT_IN

        parent = self._served(model_id)
        history = self.history(cohort or BUILT_IN.get(parent.card.cohort or ""), until)
        return recalibrate(
            self.store,
            self.adapters.backends,
            history,
            parent,
            seed=seed,
            current=current,
            progress=self.progress,
        )

    def compare_models(self, model_id: int, against: int | None = None) -> "ModelComparison":
        """How a model's forecasts of those waiting differ from another's, or the current one's."""
        from waitlist.application.training.comparison import compare_models

        before, after = self._served(against), self._served(model_id)
        return compare_models(self.store, before, after, self.adapters.today())

    def models(self) -> Rows:
        """Every stored model, oldest first."""
        from waitlist.application.models import list_models

        return list_models(self.store)

    def model(self, model_id: int | None = None) -> ModelEntry:
        """A model's entry and card; by default the current model's."""
        from waitlist.application.models import model_entry

        return model_entry(self.store, model_id)

    def hazard_ratios(self, model_id: int | None = None) -> Rows:
        """A stored Cox model's hazard ratios with their intervals; by default the current one's."""
        return Rows.of(self._served(model_id).model.hazard_ratios())

    def use_model(self, model_id: int) -> None:
        """Score with this model from now on. Earlier runs keep theirs."""
        self.store.make_current(model_id)

    def export_model(self, path: Path | str, model_id: int | None = None) -> ModelEntry:
        """Write a model and its card to one file; by default the current model."""
        from waitlist.application.models import export_model

        return export_model(self.store, self.adapters.backends, Path(path), model_id)

    def import_model(self, path: Path | str, *, current: bool = True) -> ModelEntry:
        """Store a model that was exported elsewhere, and make it `current`."""
        from waitlist.application.models import import_model

        return import_model(self.store, self.adapters.backends, Path(path), current=current)

    def _served(self, model_id: int | None) -> "Served":
        served = self.shelf.numbered(self.model(model_id).id)
        assert served
        return served
