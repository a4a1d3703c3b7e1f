"""What to train, and how a waiting list becomes the rows that it is trained on."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from waitlist.application.rows import Rows
from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.features import SEQUENCE, chosen_inputs, model_inputs
from waitlist.domain.history import History
from waitlist.domain.landmarks import Landmarks, TrainingRows, landmark_rows, listing_rows
from waitlist.domain.ports.models import DEFAULT_MODEL, Backends, CompetingRiskModel
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Table

ROWS = {"landmark": landmark_rows, "listing": listing_rows}
#: 120 months.
LONGEST_HORIZON = 3653
USUAL_HORIZON = 1826
#: Further landmark rows add little, and this bounds memory on a national list.
MOST_ROWS = 300_000

_WHOSE = ("source", "listing_id", "patient_id", "on")
#: What a table of results is usually cut by, though no model need read it.
_WHO = ("sex", "age", "race", "height_cm", "blood_type", "diagnosis", "centre", "meld_na", "meld3")


def _usual_if_none(horizon: int | None) -> int:
    return USUAL_HORIZON if horizon is None else horizon


def _empty_if_none(settings: Mapping[str, Any] | None) -> Mapping[str, Any]:
    return settings or {}


def _names(given: Sequence[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given or ()))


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
    predictors: tuple[str, ...] = attrs.field(default=None, converter=_names)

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
        """A row for each of `landmarks`, with the inputs that this plan learns from."""
        landmarks, reads = self.landmarks(history), backends.reads(self.model)
        if not len(landmarks):
            raise TooFewEvents(f"these listings give no {self.rows} rows to train on")
        features = landmarks.features(SEQUENCE)
        if reads:
            return landmarks.with_inputs(features.select(reads), features)
        if self.predictors:
            inputs = chosen_inputs(landmarks.history, features, self.predictors)
        else:
            inputs = model_inputs(landmarks.history, features)
        if self.model != DEFAULT_MODEL or self.rows == "listing":
            return landmarks.with_inputs(inputs.drop(*SEQUENCE), features)
        last = landmarks.last_features(inputs.names).select(inputs.names)
        return attrs.evolve(landmarks.with_inputs(inputs, features), last_inputs=last)

    def train(
        self, backends: Backends, rows: TrainingRows, progress: Progress = silent
    ) -> CompetingRiskModel:
        return backends.train(
            self.model, rows, seed=self.seed, settings=self.settings, progress=progress
        )


def described(rows: Landmarks, features: Table) -> Rows:
    """Whose each row is, what followed it, and who they were on its day."""
    outcomes = {"days": rows.days, "cause": rows.cause, "weight": rows.weight}
    return Rows({**features.select(_WHOSE).columns, **outcomes, **features.select(_WHO).columns})


def training_rows(backends: Backends, history: History, plan: TrainingPlan) -> Rows:
    """The rows that `plan` trains on, described, with every input that it gives the model."""
    landmarks = plan.landmarks(history)
    inputs = plan.rows_of(backends, history).inputs
    return described(landmarks, landmarks.features()).assign(**inputs.columns)
