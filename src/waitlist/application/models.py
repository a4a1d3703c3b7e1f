"""List, describe and exchange stored models."""

from pathlib import Path

import attrs
import numpy as np

from waitlist.application.log import log
from waitlist.application.rows import Rows
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.model_card import ModelCard, SavedModel
from waitlist.domain.ports.models import Backends
from waitlist.domain.ports.store import Store
from waitlist.domain.table import DATE, NUMBER, TEXT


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
    card = attrs.evolve(entry.card, trained_on=None)  # keys mean nothing in another store
    notes = {"card": make_converter().unstructure(card)}
    backends.write(path, store.model(entry.id).weights, notes)
    return entry


def import_model(store: Store, backends: Backends, path: Path, *, current: bool) -> ModelEntry:
    """Store an exported model, once it is known to load."""
    import cattrs.preconf.json

    weights, notes = backends.read(path)
    try:
        card = cattrs.preconf.json.make_converter().structure(notes["card"], ModelCard)
    except (KeyError, cattrs.BaseValidationError):
        raise InvalidValue(
            f"{path} has no model card, so it cannot score a waiting list; "
            "import a file written by `waitlist models export`"
        ) from None
    backends.load(weights)
    card = attrs.evolve(card, parent=None, trained_on=None, data={**card.data, "imported": True})
    model_id = store.add_model(SavedModel(card, weights), current=current)
    log.info("model imported", model=model_id, backend=card.backend)
    return model_entry(store, model_id)
