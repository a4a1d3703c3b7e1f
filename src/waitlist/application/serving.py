"""Stored models, rebuilt once and kept ready."""

from collections.abc import Callable

import attrs

from waitlist.domain.errors import InvalidValue
from waitlist.domain.history import History
from waitlist.domain.model_card import ModelCard
from waitlist.domain.ports.models import TrainedModel
from waitlist.domain.ports.store import Store


@attrs.frozen
class Served:
    id: int
    card: ModelCard
    model: TrainedModel

    def refuse_if_unfit_for(self, history: History) -> None:
        """What was learnt from a simulation says nothing about real people."""
        if self.card.simulated and not history.simulated and len(history):
            raise InvalidValue(
                f"Model {self.id} was trained on simulated listings, so it cannot forecast real "
                "candidates; train or import one made from real data."
            )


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
