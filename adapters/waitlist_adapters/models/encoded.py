"""A trained model of any backend, behind the `TrainedModel` port."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from waitlist.domain.errors import BeyondFollowUp, InvalidValue
from waitlist.domain.forecast import Chances, chances_of
from waitlist.domain.ports.models import Formula
from waitlist.domain.table import Floats, Ints, Table, Texts, as_numbers
from waitlist_adapters.models import storage
from waitlist_adapters.models.backend import Arrays, Predictor
from waitlist_adapters.models.encoding import Encoding, require_columns

#: Rows forecast at a time, which bounds memory and keeps the work in the processor's cache.
_CHUNK = 1024


@attrs.frozen(eq=False, kw_only=True)
class EncodedModel:
    """An encoding, and the arrays of the predictor that reads it."""

    backend: str
    causes: int
    #: The causes that training never saw. Their chance is 0.
    unseen: tuple[int, ...] = ()
    horizon: int
    format: int = storage.FORMAT
    encoding: Encoding = attrs.field(repr=False)
    arrays: Arrays = attrs.field(repr=False)
    predictor: Predictor = attrs.field(repr=False)
    #: Where there is one, its score is the only thing encoded.
    formula: Formula | None = attrs.field(default=None, repr=False)

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(self.formula.reads) if self.formula else self.encoding.features

    def incidence(self, rows: Table, days: Sequence[int]) -> Floats:
        return self._incidence(rows, days)[:, : self.causes]

    def chances(self, rows: Table, days: Sequence[int]) -> Chances:
        incidence = self._incidence(rows, days)
        chances = chances_of(incidence[:, : self.causes], self.unseen)
        if incidence.shape[1] == self.causes or "death" not in chances:
            return chances
        return {**chances, "death_without_transplant": incidence[:, -1]}

    def single_cause_risk(self, rows: Table, days: Sequence[int]) -> Floats:
        return self._forecast(self._offered("single_cause_risk"), rows, days)

    def draws(self, rows: Table, days: Sequence[int]) -> Floats:
        return self._forecast(self._offered("draws"), rows, days)

    def hazard_ratios(self) -> Table:
        return self._offered("hazard_ratios")(self.encoding.terms)

    def offers(self, method: str) -> bool:
        return hasattr(self.predictor, method)

    def flags(self, rows: Table) -> Texts:
        return self.encoding.flags(inputs_of(self.backend, self.formula, rows))

    def saved(self) -> bytes:
        header = {
            "format": self.format,
            "backend": self.backend,
            "unseen": self.unseen,
            "causes": self.causes,
            "horizon": self.horizon,
            "encoding": storage.encoding_to_json(self.encoding),
        }
        return storage.pack(header, self.arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel between processes as saved bytes, as when joblib returns a model."""
        return _loaded, (self.saved(),)

    def _incidence(self, rows: Table, days: Sequence[int]) -> Floats:
        """Each cause, and then death without a transplant if the predictor gives that."""
        incidence = self._forecast(self.predictor.incidence, rows, days)
        if incidence.shape[1] > self.causes:  # transplants can only prevent deaths on the list
            incidence[:, 0] = np.minimum(incidence[:, 0], incidence[:, -1])
        return incidence

    def _forecast(
        self, predict: Callable[[Floats, Ints], Floats], rows: Table, days: Sequence[int]
    ) -> Floats:
        wanted = self._within_horizon(days)
        asked = wanted.astype(np.int64)
        if (part := wanted - asked).any():  # models count whole days, so go between two of them
            before, after = (
                self._forecast(predict, rows, d.tolist()) for d in (asked, np.ceil(wanted))
            )
            return before + part * (after - before)
        if self.format > 1 and "transplant_pending" in rows:
            # Training ignores a pause for a transplant, as it gives the outcome away.
            rows = rows.assign(active=np.where(rows["transplant_pending"], 1, rows["active"]))
        rows = inputs_of(self.backend, self.formula, rows)
        chunks = [rows]
        if len(rows) > _CHUNK:
            rows = rows.select(self.encoding.features) if self.encoding.features else rows
            chunks = [rows.take(slice(at, at + _CHUNK)) for at in range(0, len(rows), _CHUNK)]
        found = np.concatenate([predict(self.encoding.apply(c), asked) for c in chunks]).clip(0, 1)
        found[..., [cause - 1 for cause in self.unseen], :] = 0
        return found

    def _within_horizon(self, days: Sequence[int]) -> Floats:
        asked = as_numbers(days, "a day").reshape(-1)
        if not len(asked) or not (asked >= 0).all():
            raise InvalidValue("give one or more days to forecast, none of them below 0")
        if asked.max() > self.horizon:
            raise BeyondFollowUp(
                f"day {asked.max():g} is beyond the {self.horizon} days of follow-up that the "
                "model was trained on; ask for an earlier day, or train on longer follow-up"
            )
        return asked

    def _offered(self, method: str) -> Callable[..., Any]:
        if not self.offers(method):
            raise InvalidValue(f"a {self.backend} model gives no {method.replace('_', ' ')}")
        return getattr(self.predictor, method)


def _loaded(weights: bytes) -> EncodedModel:
    from waitlist_adapters.models.registry import ModelBackends

    return ModelBackends().load(weights)


def inputs_of(name: str, formula: Formula | None, rows: Table) -> Table:
    """The columns to encode: the rows themselves, or else a formula's score under its name."""
    if formula is None:
        return rows
    require_columns(rows, formula.reads)
    return Table({name: as_numbers(formula.score(rows), name)})
