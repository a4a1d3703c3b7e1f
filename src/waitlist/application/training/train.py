"""Train or recalibrate a model, test it on held-out patients, and store it with its card."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.models import LoadedModel, model_entry
from waitlist.application.rows import Rows
from waitlist.application.training.after_transplant import with_life_after_transplant
from waitlist.application.training.plan import TrainingPlan
from waitlist.application.training.search import search_settings
from waitlist.application.training.validation import train_and_validate
from waitlist.domain.errors import TooFewEvents
from waitlist.domain.features import left_out
from waitlist.domain.fields import LABS
from waitlist.domain.history import History
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.model_card import ModelCard, SavedModel, packed_keys
from waitlist.domain.outcomes import Cause, Outcome
from waitlist.domain.ports.models import DEFAULT_MODEL, Backends, CompetingRiskModel
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.ports.store import Store
from waitlist.domain.table import NUMBER, TEXT

#: With fewer, even the overall rates are too uncertain to tell a candidate. The default model
#: needs no deaths where it can start from the published hazard of MELD 3.0.
FEWEST_DEATHS, FEWEST_EVENTS = 10, 20
FEWEST_TO_RECALIBRATE = 10
#: A few parameters need no more rows than this.
_MOST_ROWS_TO_RECALIBRATE = 40_000


def train(
    store: Store,
    backends: Backends,
    history: History,
    plan: TrainingPlan,
    *,
    cohort: str | None = None,
    search: int = 0,
    current: bool = True,
    notes: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> ModelEntry:
    """Train on everyone, validate, and store the model.

    `search` settings are tried first. Any `notes` go into the card's `data`.
    """
    history = _with_living_donors_as(Cause.LIVING_DONOR, history)
    counts = _counts(history)
    rows = plan.rows_of(backends, history)
    from_meld = plan.model == DEFAULT_MODEL and {"urgency_points", *LABS[:3]} <= set(
        rows.inputs.names
    )
    _check_enough(counts, fewest_deaths=0 if from_meld else FEWEST_DEATHS)
    if search:
        best, _ = search_settings(
            backends, plan.model, rows, plan.seed, search, plan.settings, progress
        )
        plan = attrs.evolve(plan, settings=best)
    model, validation = train_and_validate(
        backends, rows, partial(plan.train, backends), plan.seed, progress
    )
    notes = {"predictors": list(plan.predictors), "left_out": left_out(history), **(notes or {})}
    model, notes["after_transplant"] = with_life_after_transplant(
        backends, model, history, plan.sources, plan.seed
    )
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
        data={**counts, "rows": len(rows), "kind_of_rows": plan.rows, "batch": history.batch}
        | {name: note for name, note in notes.items() if note},
        validation=validation,
        trained_on=packed_keys(history.listings["key"]),
    )
    model_id = store.add_model(SavedModel(card, backends.save(model)), current=current)
    log.info("model trained", model=model_id, backend=plan.model, listings=len(history))
    return model_entry(store, model_id)


def recalibrate(
    store: Store,
    backends: Backends,
    history: History,
    parent: LoadedModel,
    *,
    seed: int = 0,
    current: bool = True,
    progress: Progress = silent,
) -> ModelEntry:
    """Fit a stored model to this list's own outcomes, and store the result as its child.

    Its card's `validation` is on held-out patients, with the parent's beside it under `parent`.
    """
    if (events := np.count_nonzero(history.cause) if len(history) else 0) < FEWEST_TO_RECALIBRATE:
        raise TooFewEvents(
            f"recalibration needs at least {FEWEST_TO_RECALIBRATE} listings with an outcome, and "
            f"there are {events}; ingest past listings"
        )
    parent.refuse_if_unfit_for(history)
    old, card = parent.model, parent.card
    if old.causes < Cause.LIVING_DONOR:
        history = _with_living_donors_as(Cause.TRANSPLANT, history)
    landmarks = TrainingPlan(horizon=old.horizon, seed=seed).landmarks(history)
    landmarks = landmarks.sample(_MOST_ROWS_TO_RECALIBRATE, seed)
    features = landmarks.features(old.features)
    rows = landmarks.with_inputs(features.select(old.features), features)

    _, before = train_and_validate(backends, rows, partial(_unchanged, old), seed, silent)
    model, after = train_and_validate(
        backends, rows, partial(backends.recalibrated, old), seed, progress
    )
    recorded = card.trained_on is not None or card.data.get("imported")
    keys = np.r_[card.keys_seen(), history.listings["key"]]
    until = history.end.max().item()
    recalibrated = {"recalibrated_on": len(history), "recalibrated_until": until.isoformat()}
    card = attrs.evolve(
        card,
        parent=parent.id,
        seed=seed,
        simulated=card.simulated or history.simulated,
        trained_until=max(card.trained_until, until),
        data={**_with_origin(card), "imported": False, **recalibrated},
        validation={**after, "parent": before},
        trained_on=packed_keys(keys) if recorded else None,
    )
    model_id = store.add_model(SavedModel(card, backends.save(model)), current=current)
    log.info("model recalibrated", model=model_id, parent=parent.id, listings=len(history))
    return model_entry(store, model_id)


def _with_origin(card: ModelCard) -> Mapping[str, Any]:
    """The card's `data`. Earlier releases did not record the file that a model came from."""
    if not card.data.get("imported"):
        return card.data
    origin = {"file": "an imported file", "until": card.trained_until.isoformat()}
    return {"imported_from": origin, **card.data}


def before_and_after(card: ModelCard) -> Rows:
    """A recalibrated model and its parent on the same held-out patients."""
    after, before = card.validation["figures"], card.validation["parent"]["figures"]

    def column(name: str, figures: list[Mapping[str, Any]]) -> Any:
        return np.array([figure[name] for figure in figures], TEXT if name == "outcome" else NUMBER)

    columns = {name: column(name, after) for name in ("outcome", "day", "events", "observed")}
    for name in ("expected", "brier"):
        columns |= {f"{name}_before": column(name, before), f"{name}_after": column(name, after)}
    return Rows(columns, whole=frozenset(["day", "events"]))


def _unchanged(model: CompetingRiskModel, _: TrainingRows) -> CompetingRiskModel:
    return model


def _with_living_donors_as(cause: Cause, history: History) -> History:
    """Total transplant stays the same, whether or not living donors are a cause of their own."""
    if history.grouping.get(Outcome.LIVING_DONOR) not in (Cause.TRANSPLANT, Cause.LIVING_DONOR):
        return history
    return attrs.evolve(history, grouping={**history.grouping, Outcome.LIVING_DONOR: cause})


def _counts(history: History) -> dict[str, int]:
    if not len(history):
        raise TooFewEvents(
            f"there are no listings to train on; training needs at least {FEWEST_EVENTS} deaths "
            "or transplants. Ingest some, or widen the cohort"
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


def _check_enough(counts: Mapping[str, int], fewest_deaths: int) -> None:
    deaths, events = counts["deaths"], counts["deaths"] + counts["transplants"]
    if deaths < fewest_deaths or events < FEWEST_EVENTS:
        needs, has = (
            (f"{fewest_deaths} deaths and ", f"{deaths} and ") if fewest_deaths else ("", "")
        )
        raise TooFewEvents(
            f"Too few events to train: it needs at least {needs}{FEWEST_EVENTS} deaths or "
            f"transplants, and these listings have {has}{events}. Add past listings, or use a "
            "model trained elsewhere (waitlist models import). Without a model, score still gives "
            "the MELD scores."
        )
