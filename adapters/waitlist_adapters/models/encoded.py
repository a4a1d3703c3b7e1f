"""A trained model of any backend, behind the `CompetingRiskModel` port."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

import attrs
import numpy as np

from waitlist.domain.errors import BeyondFollowUp, InvalidValue
from waitlist.domain.forecast import IncidenceByOutcome, chances_of
from waitlist.domain.ports.models import DEFAULT_MODEL, Formula
from waitlist.domain.table import Floats, Ints, Table, Texts, as_numbers
from waitlist_adapters.models import storage
from waitlist_adapters.models.after_transplant.serving import PREFIX, PiecewiseModel
from waitlist_adapters.models.backend import SUMMARY, Arrays, Predictor
from waitlist_adapters.models.blas import one_blas_thread
from waitlist_adapters.models.encoding import require_columns
from waitlist_adapters.models.recalibrated import load_predictor
from waitlist_adapters.models.registry import find

#: Rows forecast at a time, which bounds memory and keeps the work in the processor's cache.
_CHUNK = 1024


@attrs.frozen(eq=False, kw_only=True)
class EncodedModel:
    """An encoding, and the arrays of the predictor that reads it."""

    header: storage.Header
    arrays: Arrays = attrs.field(repr=False)
    predictor: Predictor = attrs.field(repr=False)
    #: Where there is one, its score is the only thing encoded.
    formula: Formula | None = attrs.field(repr=False)
    after_transplant: PiecewiseModel | None = attrs.field(repr=False)

    @staticmethod
    def of(header: storage.Header, arrays: Arrays) -> "EncodedModel":
        """A model that meets each optional port for which its predictor has the method."""
        backend, formula = find(header.backend)
        predictor = load_predictor(
            backend, {n: a for n, a in arrays.items() if not n.startswith(PREFIX)}
        )
        methods = tuple(method for method in _OPTIONAL if hasattr(predictor, method))
        if header.backend == DEFAULT_MODEL and any(name.startswith(SUMMARY) for name in arrays):
            methods += ("fingerprint",)
        return _class_with(methods)(
            header=header,
            arrays=arrays,
            predictor=predictor,
            formula=formula,
            after_transplant=PiecewiseModel.among(arrays),
        )

    @staticmethod
    def load(weights: bytes) -> "EncodedModel":
        try:
            return EncodedModel.of(*storage.from_bytes(weights))
        except (KeyError, TypeError, IndexError):
            raise InvalidValue(storage.DAMAGED) from None

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.formula.reads) if self.formula else self.header.encoding.features

    @property
    def causes(self) -> int:
        return self.header.causes

    @property
    def horizon(self) -> int:
        return self.header.horizon

    def incidence(self, rows: Table, days: Sequence[int]) -> Floats:
        return self._incidence(rows, days)[:, : self.causes]

    def chances(self, rows: Table, days: Sequence[int]) -> IncidenceByOutcome:
        return self._by_outcome(self._incidence(rows, days))

    def flags(self, rows: Table) -> Texts:
        flags = self.header.encoding.flags(inputs_of(self.header.backend, self.formula, rows))
        if (youngest := self.header.youngest) and "age" in rows:
            young = as_numbers(rows["age"], "age") < youngest
            warning = f"not to be trusted: the model was not trained on children under {youngest}"
            flags[young] = ["; ".join(filter(None, [warning, more])) for more in flags[young]]
        return flags

    def saved(self) -> bytes:
        return storage.to_bytes(self.header, self.arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel between processes as saved bytes, as when joblib returns a model."""
        return EncodedModel.load, (self.saved(),)

    def _incidence(self, rows: Table, days: Sequence[int]) -> Floats:
        """Each cause, and then death without a transplant if the predictor gives that."""
        incidence = self._forecast(self.predictor.incidence, rows, days)
        # Transplants can only prevent deaths on the list. Today's default model ensures that
        # itself, but one of format 2, a host's or a recalibration may not.
        if incidence.shape[1] > self.causes:
            incidence[:, 0] = np.minimum(incidence[:, 0], incidence[:, -1])
        return incidence

    def _by_outcome(self, incidence: Floats) -> IncidenceByOutcome:
        chances = chances_of(incidence[:, : self.causes], self.header.unseen)
        if incidence.shape[1] == self.causes or "death" not in chances:
            return chances
        return {**chances, "death_without_transplant": incidence[:, -1]}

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
        if self.header.format > 1 and "transplant_pending" in rows:
            # Training ignores a pause for a transplant, as it gives the outcome away.
            rows = rows.assign(active=np.where(rows["transplant_pending"], 1, rows["active"]))
        rows = inputs_of(self.header.backend, self.formula, rows)
        encoding, chunks = self.header.encoding, [rows]
        if len(rows) > _CHUNK:
            rows = rows.select(encoding.features) if encoding.features else rows
            chunks = [rows.take(slice(at, at + _CHUNK)) for at in range(0, len(rows), _CHUNK)]
        with one_blas_thread() if len(chunks) > 1 else nullcontext():
            found = np.concatenate([predict(encoding.apply(c), asked) for c in chunks]).clip(0, 1)
        found[..., [cause - 1 for cause in self.header.unseen], :] = 0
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


class _WithPosterior(EncodedModel):
    predictor: Any

    def posterior_samples(self, rows: Table, days: Sequence[int]) -> Floats:
        return self._forecast(self.predictor.posterior_samples, rows, days)[:, :, : self.causes]

    def posterior_chances(self, rows: Table, days: Sequence[int]) -> IncidenceByOutcome:
        samples = self._forecast(self.predictor.posterior_samples, rows, days)
        return self._by_outcome(samples.swapaxes(1, 2))


class _WithSingleCauseRisk(EncodedModel):
    predictor: Any

    def single_cause_risk(self, rows: Table, days: Sequence[int]) -> Floats:
        return self._forecast(self.predictor.single_cause_risk, rows, days)


class _WithHazardRatios(EncodedModel):
    predictor: Any

    def hazard_ratios(self) -> Table:
        return self.predictor.hazard_ratios(self.header.encoding.terms)


class _WithSummary(EncodedModel):
    def fingerprint(self) -> str:
        summary = {name: a for name, a in self.arrays.items() if name.startswith(SUMMARY)}
        return storage.digest_of(summary).hex()[:16]


_OPTIONAL: dict[str, type[EncodedModel]] = {
    "posterior_samples": _WithPosterior,
    "single_cause_risk": _WithSingleCauseRisk,
    "hazard_ratios": _WithHazardRatios,
    "fingerprint": _WithSummary,
}


@cache
def _class_with(methods: tuple[str, ...]) -> type[EncodedModel]:
    """The class with just these optional methods, as a host's backend may have any mix of them."""
    return type(EncodedModel.__name__, (*(_OPTIONAL[name] for name in methods), EncodedModel), {})


def inputs_of(name: str, formula: Formula | None, rows: Table) -> Table:
    """The columns to encode: the rows themselves, or else a formula's score under its name."""
    if formula is None:
        return rows
    require_columns(rows, formula.reads)
    return Table({name: as_numbers(formula.score(rows), name)})
