"""Forecasting models, and the backends that train, save and rebuild them."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from waitlist.domain.table import Floats, Ints, Table, Texts


class CompetingRiskModel(Protocol):
    """A fitted model of how and when a listing ends."""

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
        """Each row's chance of each cause by each day, in the shape (rows, causes, days).

        No chance falls with time, the causes sum to at most 1, and a row's forecast does not
        depend on the other rows. Raises `BeyondFollowUp` for a day past `horizon`.
        """

    def flags(self, rows: Table) -> Texts:
        """Why each row's forecast deserves doubt, joined by "; "; "" where nothing does."""


class Backends(Protocol):
    """Every kind of model that can be trained and served, by name."""

    def fit(
        self,
        backend: str,
        rows: Table,
        days: Ints,
        cause: Ints,
        *,
        patient: Ints | None = None,
        weight: Floats | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> CompetingRiskModel:
        """Train on every column of `rows`. `days` run to the event, or to censoring at cause 0."""

    def save(self, model: CompetingRiskModel) -> bytes:
        """The model as safetensors bytes."""

    def load(self, weights: bytes) -> CompetingRiskModel:
        """Rebuild a saved model, with neither torch nor scikit-survival."""
