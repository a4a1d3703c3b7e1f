"""Forecasting models, and the backends that train, save and rebuild them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import attrs

from waitlist.domain.errors import InvalidValue
from waitlist.domain.forecast import IncidenceByOutcome
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Floats, Table, Texts

DEFAULT_MODEL = "default"


@runtime_checkable
class CompetingRiskModel(Protocol):
    """A trained model of how and when a listing ends. The model of every backend is one.

    What only some models can do is a narrower port below, which `isinstance` tests for.
    """

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that it reads."""

    @property
    def causes(self) -> int:
        """How many causes it forecasts."""

    @property
    def horizon(self) -> int:
        """The last day that it can forecast."""

    def incidence(self, rows: Table, days: Sequence[int]) -> Floats:
        """The cumulative incidence of each cause by each day, in the shape (rows, causes, days).

        No chance falls with time, the causes sum to at most 1, and a row's forecast does not
        depend on the other rows. Raises `BeyondFollowUp` for a day past `horizon`.
        """

    def chances(self, rows: Table, days: Sequence[int]) -> IncidenceByOutcome:
        """The forecast of a waiting list's rows, by outcome, each in the shape (rows, days).

        An outcome that training never saw is absent. A default model also gives
        `death_without_transplant`, which is never below `death` and is no part of the sum.
        """

    def flags(self, rows: Table) -> Texts:
        """Each row's imputed, unseen and out-of-range inputs, joined by "; "; "" for none."""


@runtime_checkable
class HasPosterior(CompetingRiskModel, Protocol):
    """A model that can say how sure it is, as the default can."""

    def posterior_samples(self, rows: Table, days: Sequence[int]) -> Floats:
        """Forecasts that the training data also supports, as (rows, samples, causes, days)."""


@runtime_checkable
class HasSingleCauseRisk(CompetingRiskModel, Protocol):
    """A model made of one survival model for each cause, as CoxPH and the forest are."""

    def single_cause_risk(self, rows: Table, days: Sequence[int]) -> Floats:
        """1 - survival with the other causes censored, in the shape of `incidence`."""


@runtime_checkable
class HasHazardRatios(CompetingRiskModel, Protocol):
    """A model whose effects can be read as hazard ratios, as those of CoxPH can."""

    def hazard_ratios(self) -> Table:
        """A row per cause and term, with the hazard ratio and its interval."""


def hazard_ratios_of(model: CompetingRiskModel) -> Table:
    """The hazard ratios of a model that a user chose, who is told if it has none."""
    if not isinstance(model, HasHazardRatios):
        raise InvalidValue("this model gives no hazard ratios; a cox model does")
    return model.hazard_ratios()


@attrs.frozen
class Formula:
    """A score from the columns that it `reads`. Training learns what each value forecasts."""

    reads: Sequence[str]
    score: Callable[[Table], Floats]


class Backends(Protocol):
    """Every kind of model that can be trained and served, by name."""

    def train(
        self,
        backend: str,
        rows: TrainingRows,
        *,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> CompetingRiskModel:
        """Train on every column of `rows.inputs`. The model can be pickled."""

    def recalibrated(self, model: CompetingRiskModel, rows: TrainingRows) -> CompetingRiskModel:
        """The same model with its hazards brought in line with what followed `rows`."""

    def save(self, model: CompetingRiskModel) -> bytes:
        """The model as safetensors bytes."""

    def load(self, weights: bytes) -> CompetingRiskModel:
        """Rebuild a saved model, with neither torch nor scikit-survival."""

    def write(self, path: Path, weights: bytes, notes: Mapping[str, Any]) -> None:
        """Put a saved model in a file, with notes such as its card as JSON."""

    def read(self, path: Path) -> tuple[bytes, dict[str, Any]]:
        """What was given to `write`. Refuses any other file, and a damaged one."""

    def reads(self, backend: str) -> tuple[str, ...]:
        """The columns that a formula needs; none for a backend that takes any."""

    def search_space(self, backend: str) -> Mapping[str, Sequence[Any]]:
        """The values worth trying for each setting."""
