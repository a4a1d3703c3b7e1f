"""Forecasting models, and the backends that train, save and rebuild them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import attrs

from waitlist.domain.errors import InvalidValue
from waitlist.domain.forecast import IncidenceByOutcome
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Floats, Ints, Table, Texts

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

    def posterior_chances(self, rows: Table, days: Sequence[int]) -> IncidenceByOutcome:
        """The same samples by the outcomes of `chances`, each as (rows, samples, days)."""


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


@runtime_checkable
class Poolable(CompetingRiskModel, Protocol):
    """A model that carries a summary of its training rows, from which another centre can learn."""

    def fingerprint(self) -> str:
        """A digest of that summary, which is the same in every copy of the model."""


class AfterTransplantModel(Protocol):
    """A trained model of death after a transplant. Its rows are those of `at_operation`."""

    @property
    def horizon(self) -> int:
        """The last day after the operation that it can forecast."""

    @property
    def edges(self) -> Ints:
        """The days after the operation between which a recipient's rate of death is constant."""

    @property
    def samples(self) -> int:
        """How many samples of its posterior it has."""

    @property
    def recipients(self) -> int:
        """How many recipients another centre would gain by pooling it."""

    def cumulative_hazard(self, rows: Table, days: Sequence[int]) -> Floats:
        """Of death by each day, as (rows, days). Raises `BeyondFollowUp` past `horizon`."""

    def rates(self, rows: Table, waits: Floats, sample: int = 0) -> tuple[Floats, Floats]:
        """Daily rates of death between `edges`, under the fit or a `sample` numbered from 1.

        The first are after a graft now from the row's donor, as (rows, intervals). The second are
        after one that comes in each of `waits` days, as (rows, waits, states, intervals), for
        equally likely states of the recipient and donor by then.
        """

    def usual_donor_age(self, living: bool) -> float: ...

    def flags(self, rows: Table) -> Texts:
        """How each row is unlike the recipients that it learned from, joined by "; "."""


def after_transplant_of(model: CompetingRiskModel) -> AfterTransplantModel | None:
    """What a list's model has learned of life after transplant, if anything."""
    return getattr(model, "after_transplant", None)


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
        sources: Sequence[Poolable] = (),
    ) -> CompetingRiskModel:
        """Train on every column of `rows.inputs`, whose order of rows does not matter.

        The default model also learns from any `sources`. The model can be pickled.
        """

    def recalibrated(self, model: CompetingRiskModel, rows: TrainingRows) -> CompetingRiskModel:
        """The same model with its hazards brought in line with what followed `rows`."""

    def train_after_transplant(
        self,
        recipients: TrainingRows,
        waits: TrainingRows | None,
        *,
        sources: Sequence[AfterTransplantModel] = (),
        seed: int = 0,
    ) -> AfterTransplantModel:
        """Learn death after transplant, and from `waits` how recipients changed before it."""

    def with_after_transplant(
        self, model: CompetingRiskModel, after: AfterTransplantModel
    ) -> CompetingRiskModel:
        """The list's model, carrying the other wherever it is saved, exported or recalibrated."""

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
