"""Train on a caller's own arrays or frames, with no database."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from waitlist.application.rows import Rows, as_table, has_names, named_columns
from waitlist.application.training.search import search_settings
from waitlist.domain.errors import InvalidValue
from waitlist.domain.features import names_race
from waitlist.domain.forecast import IncidenceByOutcome
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.models import (
    DEFAULT_MODEL,
    Backends,
    CompetingRiskModel,
    HasPosterior,
    HasSingleCauseRisk,
    hazard_ratios_of,
)
from waitlist.domain.table import Floats, Ints, Table, Texts, factorize, is_blank
from waitlist.survival.metrics.follow_up import FollowUp


@attrs.frozen(eq=False)
class Forecaster:
    """A `CompetingRiskModel` that takes arrays and frames.

    A frame's columns are found by name, in any order; an array's are taken in training order.
    """

    model: CompetingRiskModel
    #: The columns that it was given to train on, in order.
    columns: tuple[str, ...]
    _backends: Backends = attrs.field(repr=False)
    #: After a search, the settings tried and their errors, best first.
    trials: Rows | None = attrs.field(default=None, repr=False)

    @property
    def features(self) -> tuple[str, ...]:
        return self.model.features

    @property
    def causes(self) -> int:
        return self.model.causes

    @property
    def horizon(self) -> int:
        return self.model.horizon

    def incidence(self, X: Any, days: Sequence[int]) -> Floats:
        """Each row's chance of each cause by each day, as (rows, causes, days).

        Cause k is at index k - 1. A day beyond `horizon` is refused.
        """
        return self.model.incidence(self._rows(X), days)

    def chances(self, X: Any, days: Sequence[int]) -> IncidenceByOutcome:
        """The same by the name of a waiting list's outcome, each as (rows, days)."""
        return self.model.chances(self._rows(X), days)

    def flags(self, X: Any) -> Texts:
        """What was imputed, unseen or outside the training range in each row; "" if nothing."""
        return self.model.flags(self._rows(X))

    def draws(self, X: Any, days: Sequence[int]) -> Floats:
        """Posterior samples of `incidence`, as (rows, samples, causes, days)."""
        if not isinstance(self.model, HasPosterior):
            raise InvalidValue("this model gives no draws; the default model does")
        return self.model.posterior_samples(self._rows(X), days)

    def single_cause_risk(self, X: Any, days: Sequence[int]) -> Floats:
        """1 - survival with the other causes censored, which overstates risk."""
        if not isinstance(self.model, HasSingleCauseRisk):
            raise InvalidValue("this model gives no single cause risk; cox and rsf models do")
        return self.model.single_cause_risk(self._rows(X), days)

    def hazard_ratios(self) -> Rows:
        """Each cause's hazard ratios with their intervals. Cox only."""
        return Rows(hazard_ratios_of(self.model).columns)

    def save(self, path: Path | str) -> None:
        """Write a safetensors file, which `waitlist.load_model` reads."""
        self._backends.write(Path(path), self._backends.save(self.model), {"columns": self.columns})

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the backends themselves, which carry every model that a host has registered."""
        return _rebuilt, (self.model, self.columns, type(self._backends), self.trials)

    def _rows(self, X: Any) -> Table:
        if has_names(X) and self.columns == _unnamed(len(self.columns)):
            columns = named_columns(X)
            if not columns.keys() & self.columns and len(columns) == len(self.columns):
                X = dict(zip(self.columns, columns.values(), strict=True))
        columns = named_columns(X, self.columns)
        read = {name: columns[name] for name in self.features if name in columns}
        return as_table(read or columns)


def fit(
    backends: Backends,
    X: Any,
    days: ArrayLike,
    cause: ArrayLike,
    *,
    model: str | None = None,
    seed: int = 0,
    patient: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    horizon: int | None = None,
    search: int = 0,
    settings: dict[str, Any] | None = None,
    **more_settings: Any,
) -> Forecaster:
    """Train on every column of `X`. `cause` is 0 for censored; a part of a day counts whole.

    Follow-up is cut at `horizon`. With `search`, that many settings are tried first.
    """
    model, settings = model or DEFAULT_MODEL, {**(settings or {}), **more_settings}
    columns = named_columns(X)
    rows, seen = as_table(_without_race(columns)), FollowUp.of(days, cause, weight)
    if len(rows) != len(seen):
        raise InvalidValue(f"X has {len(rows)} rows and days has {len(seen)}; they must match")
    if horizon is not None and horizon < 1:
        raise InvalidValue(f"horizon must be at least 1 day, not {horizon}")

    counted = np.flatnonzero(seen.weight)
    people = _patients(patient, len(rows))[counted]
    rows, seen = rows.take(counted), seen.take(counted)
    causes, last = int(seen.cause.max()), horizon or np.inf
    whole_days = np.ceil(np.minimum(seen.days, last)).astype(np.int64)
    ended = np.where(seen.days > last, 0, seen.cause)
    absent = [str(code) for code in range(1, causes + 1) if code not in ended]
    if absent and ended.any():
        warnings.warn(
            f"no row ends by cause {' or '.join(absent)}, so its chance is given as 0", stacklevel=3
        )

    taught = TrainingRows(
        inputs=rows, days=whole_days, cause=ended, patient=people, weight=seen.weight, causes=causes
    )
    trials = None
    if search:
        settings, trials = search_settings(backends, model, taught, seed, search, settings)
    trained = backends.train(model, taught, seed=seed, settings=settings)
    return Forecaster(trained, tuple(columns), backends, trials)


def load_model(backends: Backends, path: Path | str) -> Forecaster:
    """Read a file from `Forecaster.save` or from `waitlist models export`."""
    weights, notes = backends.read(Path(path))
    model = backends.load(weights)
    return Forecaster(model, tuple(notes.get("columns") or model.features), backends)


def _rebuilt(
    model: CompetingRiskModel,
    columns: tuple[str, ...],
    backends: type[Backends],
    trials: Rows | None,
) -> Forecaster:
    return Forecaster(model, columns, backends(), trials)


def _unnamed(count: int) -> tuple[str, ...]:
    return tuple(named_columns(np.empty((0, count))))


def _without_race(columns: dict[str, Any]) -> dict[str, Any]:
    if race := [name for name in columns if names_race(name)]:
        warnings.warn(f"race is never a feature, so {', '.join(race)} is left out", stacklevel=4)
    return {name: column for name, column in columns.items() if name not in race}


def _patients(patient: ArrayLike | None, count: int) -> Ints:
    if patient is None:
        return np.arange(count)
    given = np.asarray(patient)
    if given.shape != (count,):
        raise InvalidValue(f"patient must name one patient for each of the {count} rows")
    codes, people = factorize(given)
    if any(map(is_blank, people)):
        raise InvalidValue("patient is missing in some rows; give every row its patient")
    return codes
