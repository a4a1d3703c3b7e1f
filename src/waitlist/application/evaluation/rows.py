"""The rows that models learn from and are tested on, for analysis elsewhere."""

from waitlist.application.rows import Rows
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.history import History
from waitlist.domain.landmarks import Landmarks
from waitlist.domain.ports.models import Backends
from waitlist.domain.table import Table

_WHOSE = ("source", "listing_id", "patient_id", "on")
#: What a table of results is usually cut by, though no model need read it.
_WHO = ("sex", "age", "race", "height_cm", "blood_type", "diagnosis", "centre", "meld_na", "meld3")


def described(rows: Landmarks, features: Table) -> Rows:
    """Whose each row is, what followed it, and who they were on its day."""
    outcomes = {"days": rows.days, "cause": rows.cause, "weight": rows.weight}
    return Rows({**features.select(_WHOSE).columns, **outcomes, **features.select(_WHO).columns})


def training_rows(backends: Backends, history: History, plan: TrainingPlan) -> Rows:
    """The rows that `plan` trains on, described, with every input that it gives the model."""
    landmarks = plan.landmarks(history)
    inputs = plan.rows_of(backends, history).inputs
    return described(landmarks, landmarks.features()).assign(**inputs.columns)
