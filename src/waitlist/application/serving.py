"""Stored models, rebuilt once and kept ready."""

from collections.abc import Callable

import attrs

from waitlist.domain.model_card import ModelCard
from waitlist.domain.ports.models import TrainedModel
from waitlist.domain.ports.store import Store


@attrs.frozen
class Served:
    id: int
    card: ModelCard
    model: TrainedModel


@attrs.define
class ModelShelf:
    """Keeps the model last used. A stored model never changes, so it cannot go stale."""

    _store: Store
    _load: Callable[[bytes], TrainedModel]
    _last: Served | None = attrs.field(init=False, default=None)

    def current(self) -> Served | None:
        """The model that scoring uses, if there is one."""
        return self.numbered(self._store.current_model_id())

    def numbered(self, model_id: int | None) -> Served | None:
        if model_id is None:
            return None
        served = self._last
        if served is None or served.id != model_id:
            saved = self._store.model(model_id)
            served = self._last = Served(model_id, saved.card, self._load(saved.weights))
        return served
