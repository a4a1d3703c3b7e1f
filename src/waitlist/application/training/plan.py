"""How a waiting list becomes the rows that a model is trained on."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.features import model_inputs, names_race
from waitlist.domain.history import History
from waitlist.domain.landmarks import Landmarks, TrainingRows, landmark_rows, listing_rows
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.models import DEFAULT_MODEL, Backends, TrainedModel
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Column, Table

ROWS = {"landmark": landmark_rows, "listing": listing_rows}
#: 120 months.
LONGEST_HORIZON = 3653
USUAL_HORIZON = 1826
#: Further landmark rows add little, and this bounds memory on a national list.
MOST_ROWS = 300_000


def _usual_if_none(horizon: int | None) -> int:
    return USUAL_HORIZON if horizon is None else horizon


def _empty_if_none(settings: Mapping[str, Any] | None) -> Mapping[str, Any]:
    return settings or {}


@attrs.frozen(kw_only=True)
class TrainingPlan:
    """What to train, and on which rows."""

    model: str = DEFAULT_MODEL
    rows: str = "landmark"
    #: Follow-up after each row is cut at this many days.
    horizon: int = attrs.field(default=None, converter=_usual_if_none)
    seed: int = 0
    settings: Mapping[str, Any] = attrs.field(default=None, converter=_empty_if_none)
    #: The features to learn from; by default all that the data holds.
    predictors: Sequence[str] = ()

    def __attrs_post_init__(self) -> None:
        if self.rows not in ROWS:
            raise InvalidValue(f"rows must be {' or '.join(ROWS)}, not {self.rows!r}")
        if self.seed < 0:
            raise InvalidValue(f"seed must be 0 or more, not {self.seed}")
        if not 1 <= self.horizon <= LONGEST_HORIZON:
            raise InvalidValue(
                f"horizon must be from 1 to {LONGEST_HORIZON} days (120 months), not {self.horizon}"
            )

    def landmarks(self, history: History) -> Landmarks:
        """The days of each listing that give a row."""
        return ROWS[self.rows](history).sample(MOST_ROWS, self.seed).cut(self.horizon)

    def rows_of(self, backends: Backends, history: History) -> TrainingRows:
        """The rows that this plan trains on."""
        landmarks = self.landmarks(history)
        features = landmarks.features()
        names = backends.reads(self.model) or self._chosen(features)
        inputs = features.select(names) if names else model_inputs(history, features)
        return landmarks.with_inputs(inputs, features)

    def train(
        self, backends: Backends, rows: TrainingRows, progress: Progress = silent
    ) -> TrainedModel:
        return backends.train(
            self.model, rows, seed=self.seed, settings=self.settings, progress=progress
        )

    def _chosen(self, features: Table) -> Sequence[str]:
        for name in self.predictors:
            if name not in features or names_race(name):
                raise InvalidValue(f"{name!r} cannot be a predictor")
        return self.predictors


def training_rows(history: History, plan: TrainingPlan) -> Landmarks:
    return ROWS[plan.rows](history).sample(MOST_ROWS, plan.seed).cut(plan.horizon)


@attrs.frozen(eq=False)
class TrainingSet:
    """Rows with their outcomes, the columns that a model learns from, and MELD 3.0."""

    rows: Landmarks
    inputs: Table
    meld3: Column
    causes: int

    @classmethod
    def of(cls, backends: Backends, history: History, plan: TrainingPlan) -> Self:
        reads = backends.reads(plan.model)
        rows = training_rows(history, plan)
        features = rows.features()
        inputs = features.select(reads) if reads else model_inputs(history, features)
        return cls(rows, inputs, features["meld3"], int(np.max(history.cause, initial=Cause.OTHER)))

    def take(self, picked: Column) -> Self:
        return type(self)(
            self.rows.take(picked), self.inputs.take(picked), self.meld3[picked], self.causes
        )

    def fit(
        self, backends: Backends, plan: TrainingPlan, progress: Progress = silent
    ) -> TrainedModel:
        return backends.fit(
            plan.model,
            self.inputs,
            self.rows.days,
            self.rows.cause,
            patient=self.rows.patient,
            weight=self.rows.weight,
            causes=self.causes,
            seed=plan.seed,
            settings=plan.settings,
            progress=progress,
        )
