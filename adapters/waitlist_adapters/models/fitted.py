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
class FittedModel:
    """An encoding, and the arrays of the predictor that reads it."""

    backend: str
    causes: int
    horizon: int
    encoding: Encoding = attrs.field(repr=False)
    arrays: Arrays = attrs.field(repr=False)
    predictor: Predictor = attrs.field(repr=False)
    #: Where there is one, its score is the only thing encoded.
    formula: Formula | None = attrs.field(default=None, repr=False)

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(self.formula.reads) if self.formula else self.encoding.features

    def incidence(self, rows: Table, days: Sequence[int]) -> Floats:
        return self._forecast(self.predictor.incidence, rows, days)

    def chances(self, rows: Table, days: Sequence[int]) -> Chances:
        return chances_of(self.incidence(rows, days))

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
            "backend": self.backend,
            "causes": self.causes,
            "horizon": self.horizon,
            "encoding": storage.encoding_to_json(self.encoding),
        }
        return storage.pack(header, self.arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel between processes as saved bytes, as when joblib returns a model."""
        from waitlist_adapters.models.registry import ModelBackends

        return ModelBackends().load, (self.saved(),)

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
        rows = inputs_of(self.backend, self.formula, rows)
        if len(rows) <= _CHUNK:
            return predict(self.encoding.apply(rows), asked).clip(0, 1)
        chunks = (rows.take(slice(start, start + _CHUNK)) for start in range(0, len(rows), _CHUNK))
        return np.concatenate([predict(self.encoding.apply(c), asked).clip(0, 1) for c in chunks])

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


def inputs_of(name: str, formula: Formula | None, rows: Table) -> Table:
    """The columns to encode: the rows themselves, or else a formula's score under its name."""
    if formula is None:
        return rows
    require_columns(rows, formula.reads)
    return Table({name: as_numbers(formula.score(rows), name)})
