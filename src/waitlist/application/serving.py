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
class ModelCache:
    """Keeps the model last used.

    It goes by the model's hash, as a host that rolls a transaction back frees its number again.
    """

    _store: Store
    _load: Callable[[bytes], TrainedModel]
    _last: tuple[str, Served] | None = attrs.field(init=False, default=None)

    def current(self) -> Served | None:
        """The model that scoring uses, if there is one."""
        return self._served(None)

    def numbered(self, model_id: int | None) -> Served | None:
        return None if model_id is None else self._served(model_id)

    def _served(self, model_id: int | None) -> Served | None:
        if (found := self._store.model_hash(model_id)) is None:
            return None
        (number, its_hash), last = found, self._last
        if last is None or last[0] != its_hash:
            saved = self._store.model(number)
            last = self._last = its_hash, Served(number, saved.card, self._load(saved.weights))
        return last[1]
