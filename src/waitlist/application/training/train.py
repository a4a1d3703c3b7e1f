"""Train a model on a waiting list, test it on held-out patients, and store it with its card."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from waitlist.application.log import log
from waitlist.application.models import model_entry
from waitlist.application.training.search import search_settings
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

__all__ = ["TrainingPlan", "fit_history", "train", "training_rows"]

#: With fewer, even the overall rates are too uncertain to tell a candidate.
FEWEST_DEATHS = 10
FEWEST_EVENTS = 20


def train(
    store: Store,
    backends: Backends,
    history: History,
    plan: TrainingPlan,
    *,
    cohort: str | None = None,
    search: int = 0,
    progress: Progress = silent,
) -> ModelEntry:
    """Validate, train on everyone, store the model and make it current.

    With `search`, that many settings are tried first.
    """
    history = _with_living_donors_apart(history)
    counts = _counts(history)
    _check_enough(counts)
    data = TrainingSet.of(backends, history, plan)
    if search:
        plan = attrs.evolve(plan, settings=_searched(backends, data, plan, search, progress))
    model = data.fit(backends, plan, progress)
    card = ModelCard(
        backend=plan.model,
        features=model.features,
        causes=model.causes,
        horizon=model.horizon,
        simulated=history.simulated,
        trained_until=history.end.max().item(),
        cohort=cohort,
        seed=plan.seed,
        settings=dict(plan.settings),
        data={**counts, "rows": len(data.rows), "kind_of_rows": plan.rows, "batch": history.batch},
        validation=validate(
            backends, data, lambda part: part.fit(backends, plan), plan.seed, progress
        ),
    )
    model_id = store.add_model(SavedModel(card, backends.save(model)))
    log.info("model trained", model=model_id, backend=plan.model, listings=len(history))
    return model_entry(store, model_id)


def fit_history(
    backends: Backends, history: History, plan: TrainingPlan, progress: Progress = silent
) -> TrainedModel:
    """Only train: nothing is validated or stored, and causes follow the history's grouping."""
    return TrainingSet.of(backends, history, plan).fit(backends, plan, progress)


def _with_living_donors_apart(history: History) -> History:
    """Total transplant stays the same, and access to a deceased donor can be told from it."""
    if history.grouping.get(Outcome.LIVING_DONOR) != Cause.TRANSPLANT:
        return history
    grouping = {**history.grouping, Outcome.LIVING_DONOR: Cause.LIVING_DONOR}
    return attrs.evolve(history, grouping=grouping)


def _counts(history: History) -> dict[str, int]:
    if not len(history):
        raise TooFewEvents(
            f"there are no listings to train on; training needs at least {FEWEST_DEATHS} deaths "
            f"and {FEWEST_EVENTS} deaths or transplants. Ingest some, or widen the cohort"
        )
    ended = np.bincount(history.cause, minlength=len(Cause)).tolist()
    return {
        "patients": len(np.unique(history.patient)),
        "listings": len(history),
        "deaths": ended[Cause.DEATH],
        "transplants": ended[Cause.TRANSPLANT] + ended[Cause.LIVING_DONOR],
        "living_donors": ended[Cause.LIVING_DONOR],
        "other_removals": ended[Cause.OTHER],
    }


def _check_enough(counts: Mapping[str, int]) -> None:
    deaths, events = counts["deaths"], counts["deaths"] + counts["transplants"]
    if deaths < FEWEST_DEATHS or events < FEWEST_EVENTS:
        raise TooFewEvents(
            f"Too few events to train: it needs at least {FEWEST_DEATHS} deaths and "
            f"{FEWEST_EVENTS} deaths or transplants, and these listings have {deaths} and "
            f"{events}. Add past listings, or use a model trained elsewhere "
            "(waitlist models import). Without a model, score still gives the MELD scores."
        )


def _searched(
    backends: Backends, data: TrainingSet, plan: TrainingPlan, trials: int, progress: Progress
) -> dict[str, Any]:
    rows = data.rows
    return search_settings(
        backends,
        plan.model,
        data.inputs,
        rows.days,
        rows.cause,
        patient=rows.patient,
        weight=rows.weight,
        seed=plan.seed,
        trials=trials,
        fixed=plan.settings,
        progress=progress,
    )[0]
