"""Stored models: load, list, exchange and compare them."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.rows import Rows
from waitlist.domain.errors import InvalidValue, NotFound, NoWaitingList
from waitlist.domain.features import features_on
from waitlist.domain.history import History
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.model_card import COUNTS, ModelCard, SavedModel
from waitlist.domain.ports.models import Backends, CompetingRiskModel
from waitlist.domain.ports.store import Store
from waitlist.domain.table import DATE, NUMBER, TEXT, Floats

DAY = 91
MOST_MOVED = 10
#: A change of this much in a chance is counted as large.
LARGE = 0.05
_OUTCOMES = ("death", "transplant", "death_without_transplant")


@attrs.frozen
class LoadedModel:
    id: int
    card: ModelCard
    model: CompetingRiskModel

    def refuse_if_unfit_for(self, history: History) -> None:
        """What was learnt from a simulation says nothing about real people."""
        if self.card.simulated and not history.simulated and len(history):
            raise InvalidValue(
                f"Model {self.id} was trained on simulated listings, so it cannot forecast real "
                "candidates; train or import one made from real data. To practise on made-up "
                "candidates, give them a column named simulated that says yes."
            )


@attrs.define
class ModelCache:
    """Keeps the model last used.

    It goes by the model's hash, as a host that rolls a transaction back frees its number again.
    """

    _store: Store
    _load: Callable[[bytes], CompetingRiskModel]
    _last: tuple[str, LoadedModel] | None = attrs.field(init=False, default=None)

    def current(self) -> LoadedModel | None:
        """The model that scoring uses, if there is one."""
        return self._loaded(None)

    def numbered(self, model_id: int | None) -> LoadedModel | None:
        return None if model_id is None else self._loaded(model_id)

    def _loaded(self, model_id: int | None) -> LoadedModel | None:
        if (found := self._store.model_hash(model_id)) is None:
            return None
        (number, its_hash), last = found, self._last
        if last is None or last[0] != its_hash:
            saved = self._store.model(number)
            last = self._last = its_hash, LoadedModel(number, saved.card, self._load(saved.weights))
        return last[1]


def model_entry(store: Store, model_id: int | None) -> ModelEntry:
    """The model of that number, or else the current one."""
    entries = store.models()
    for entry in entries:
        if entry.id == model_id or (model_id is None and entry.current):
            return entry
    if model_id is None and entries:
        raise NotFound("no stored model is current; choose one with `waitlist models use`")
    if model_id is None:
        raise NotFound("there is no model yet; train one, or import one")
    raise NotFound(f"there is no model {model_id}; `waitlist models list` shows those stored")


def list_models(store: Store) -> Rows:
    entries = store.models()
    cards = [entry.card for entry in entries]
    return Rows(
        {
            "model_id": np.array([entry.id for entry in entries], dtype=np.int64),
            "current": np.array([entry.current for entry in entries], dtype=bool),
            "model": np.array([card.backend for card in cards], dtype=TEXT),
            "cohort": np.array([card.cohort for card in cards], dtype=TEXT),
            "listings": np.array([card.data.get("listings") for card in cards], dtype=NUMBER),
            "trained_until": np.array([card.trained_until for card in cards], dtype=DATE),
            "horizon": np.array([card.horizon for card in cards], dtype=np.int64),
            "simulated": np.array([card.simulated for card in cards], dtype=bool),
            "stored_on": np.array([entry.stamp.at.date() for entry in entries], dtype=DATE),
            "stored_by": np.array([entry.stamp.by for entry in entries], dtype=TEXT),
        }
    )


def export_model(store: Store, backends: Backends, path: Path, model_id: int | None) -> ModelEntry:
    from cattrs.preconf.json import make_converter  # only now, as it is slow to import

    entry = model_entry(store, model_id)
    card = entry.card.shareable()
    # A model that was imported here stays that of the database which trained it.
    card = attrs.evolve(card, data={"database": database_id(store), **card.data})
    backends.write(
        path, store.model(entry.id).weights, {"card": make_converter().unstructure(card)}
    )
    return entry


def database_id(store: Store) -> str | None:
    """What tells this database's exports from another's: the audit hash of its first model."""
    first = store.model_hash(1) if store.models() else None
    return first[1][:16] if first else None


def read_export(backends: Backends, path: Path) -> SavedModel:
    """What `export_model` wrote."""
    import cattrs.preconf.json

    weights, notes = backends.read(path)
    try:
        card = cattrs.preconf.json.make_converter().structure(notes["card"], ModelCard)
    except (KeyError, cattrs.BaseValidationError):
        raise InvalidValue(
            f"{path} has no model card, so it cannot score a waiting list; "
            "use a file written by `waitlist models export`"
        ) from None
    return SavedModel(card, weights)


def source_of(path: Path, card: ModelCard) -> dict[str, Any]:
    """How a card names another centre's data: the file, its counts and its last day."""
    counts = {name: card.data[name] for name in COUNTS if name in card.data}
    until = card.data.get("imported_from", {}).get("until", card.trained_until.isoformat())
    return {"file": path.name, **counts, "until": until}


def import_model(store: Store, backends: Backends, path: Path, *, current: bool) -> ModelEntry:
    """Store an exported model, once it is known to load."""
    saved = read_export(backends, path)
    backends.load(saved.weights)
    if saved.card.simulated and _holds_real_listings(store):
        raise InvalidValue(
            f"{path} was trained on simulated listings, so it cannot forecast the real candidates "
            "of this database; import a model made from real data"
        )
    data = {**saved.card.data, "imported": True, "imported_from": source_of(path, saved.card)}
    card = attrs.evolve(saved.card, parent=None, trained_on=None, data=data)
    model_id = store.add_model(SavedModel(card, saved.weights), current=current)
    log.info("model imported", model=model_id, backend=card.backend)
    return model_entry(store, model_id)


@attrs.frozen(eq=False)
class ModelComparison:
    """Two models' chances within `day` days of `on`, for the `listings` then waiting."""

    before: int
    after: int
    on: date
    day: int
    listings: int
    #: For each outcome that both give: `mean_before`, `mean_after`, the mean and the largest size
    #: of a change, and how many chances rise and fall by 5 points or more.
    summary: Rows
    #: Those whose chance of death or of transplant changes most, largest first.
    moved: Rows


def compare_models(
    store: Store, before: LoadedModel, after: LoadedModel, today: date
) -> ModelComparison:
    """Compare on the last day on which the list is known, and store nothing."""
    history = store.history(waiting_on=today)
    on = min(today, history.end.max().item()) if len(history) else today
    history, day = history.until(on), min(DAY, before.model.horizon, after.model.horizon)
    needed = [*before.model.features, *after.model.features]
    features = features_on(history, *history.each_on(on), needed)
    old, new = (loaded.model.chances(features, [day]) for loaded in (before, after))
    outcomes = [name for name in _OUTCOMES if name in old and name in new and len(history)]

    moved, size = features.select(["listing_id", "source", "meld3"]), np.zeros(len(history))
    for name in outcomes:
        moved = moved.assign(
            **{f"{name}_before": old[name][:, 0], f"{name}_after": new[name][:, 0]}
        )
        if name in _OUTCOMES[:2]:
            size = np.maximum(size, abs(new[name] - old[name])[:, 0])
    summary = Rows.of_records(_summary(name, old[name], new[name]) for name in outcomes)
    moved = moved.take(np.argsort(-size, kind="stable")[: min(MOST_MOVED, np.count_nonzero(size))])
    return ModelComparison(before.id, after.id, on, day, len(history), summary, Rows.of(moved))


def _summary(outcome: str, old: Floats, new: Floats) -> dict[str, object]:
    change = new - old
    return {
        "outcome": outcome,
        "mean_before": old.mean(),
        "mean_after": new.mean(),
        "mean_absolute_change": abs(change).mean(),
        "largest_change": abs(change).max(),
        "up_5_points": np.count_nonzero(change >= LARGE),
        "down_5_points": np.count_nonzero(change <= -LARGE),
    }


def _holds_real_listings(store: Store) -> bool:
    try:
        history = store.history()
    except NoWaitingList:
        return False
    return len(history) > 0 and not history.simulated
