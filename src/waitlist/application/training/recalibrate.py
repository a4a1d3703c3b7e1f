"""Fit a stored model to this list's own outcomes, and store the result as its child."""

import attrs
import numpy as np

from waitlist.application.evaluation.trials import MOST_TEST_ROWS
from waitlist.application.log import log
from waitlist.application.models import model_entry
from waitlist.application.rows import Rows
from waitlist.application.serving import Served
from waitlist.application.training.training_set import TrainingPlan, TrainingSet, training_rows
from waitlist.application.training.validation import validate
from waitlist.domain.errors import TooFewEvents
from waitlist.domain.history import History
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.model_card import ModelCard, SavedModel
from waitlist.domain.outcomes import Cause, Outcome
from waitlist.domain.ports.models import Backends, TrainedModel
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.ports.store import Store
from waitlist.domain.table import NUMBER, TEXT, Table

FEWEST_EVENTS = 10


def recalibrate(
    store: Store,
    backends: Backends,
    history: History,
    parent: Served,
    *,
    seed: int = 0,
    progress: Progress = silent,
) -> ModelEntry:
    """Store the recalibrated model and make it current.

    Its card's `validation` is on held-out patients, with the parent's beside it under `parent`.
    """
    if (events := np.count_nonzero(history.cause) if len(history) else 0) < FEWEST_EVENTS:
        raise TooFewEvents(
            f"recalibration needs at least {FEWEST_EVENTS} listings with an outcome, and there "
            f"are {events}; ingest past listings"
        )
    parent.refuse_if_unfit_for(history)
    model = parent.model
    data = _training_set(history, model, seed)

    def fit(taught: TrainingSet) -> TrainedModel:
        return backends.recalibrated(model, taught.rows.with_inputs(taught.inputs, Table()))

    before = validate(backends, data, lambda _: model, seed, silent)
    card = attrs.evolve(
        parent.card,
        parent=parent.id,
        seed=seed,
        simulated=parent.card.simulated or history.simulated,
        trained_until=max(parent.card.trained_until, history.end.max().item()),
        data={**parent.card.data, "imported": False, "recalibrated_on": len(history)},
        validation={**validate(backends, data, fit, seed, progress), "parent": before},
    )
    model_id = store.add_model(SavedModel(card, backends.save(fit(data))))
    log.info("model recalibrated", model=model_id, parent=parent.id, listings=len(history))
    return model_entry(store, model_id)


def before_and_after(card: ModelCard) -> Rows:
    """A recalibrated model and its parent on the same held-out patients."""
    after, before = card.validation["figures"], card.validation["parent"]["figures"]
    sources = {"day": after, "events": after, "observed": after}
    columns = {name: np.array([f[name] for f in found], NUMBER) for name, found in sources.items()}
    for name in ("expected", "brier"):
        for when, found in (("before", before), ("after", after)):
            columns[f"{name}_{when}"] = np.array([figure[name] for figure in found], NUMBER)
    return Rows({"outcome": np.array([figure["outcome"] for figure in after], TEXT), **columns})


def _training_set(history: History, model: TrainedModel, seed: int) -> TrainingSet:
    """Rows throughout each wait, with only the causes that the model knows."""
    living = Cause.LIVING_DONOR if model.causes >= Cause.LIVING_DONOR else Cause.TRANSPLANT
    history = attrs.evolve(history, grouping={**history.grouping, Outcome.LIVING_DONOR: living})
    plan = TrainingPlan(horizon=model.horizon, seed=seed)
    rows = training_rows(history, plan).sample(MOST_TEST_ROWS, seed)
    features = rows.features(model.features)
    return TrainingSet(rows, features.select(model.features), features["meld3"], model.causes)
