"""Train, recalibrate, save and load a model of any backend."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.model_card import FEWEST_PATIENTS
from waitlist.domain.ports.models import AfterTransplantModel, CompetingRiskModel, Poolable
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.scores import ADOLESCENT_FROM, ADULT_FROM
from waitlist.domain.table import Table
from waitlist.survival.hazards import hazards_of
from waitlist.survival.recalibration import Recalibration, interval_edges
from waitlist_adapters.models import storage
from waitlist_adapters.models.after_transplant.serving import PiecewiseModel
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.encoded import EncodedModel, inputs_of
from waitlist_adapters.models.encoding import Encoding
from waitlist_adapters.models.recalibrated import with_recalibration
from waitlist_adapters.models.registry import REGISTERED, find
from waitlist_adapters.models.sources import Source, levels_known_to, reference_rows

_INFANT_UNTIL = 2


class ModelBackends:
    """The `Backends` port."""

    def __getstate__(self) -> dict[str, Any]:
        """Carry what the host has registered into joblib's worker processes."""
        return {"registered": REGISTERED}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        REGISTERED.update(state["registered"])

    def train(
        self,
        backend: str,
        rows: TrainingRows,
        *,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        progress: Progress = silent,
        sources: Sequence[Poolable] = (),
    ) -> EncodedModel:
        trainer, formula = find(backend)
        if seed < 0:
            raise InvalidValue(f"seed must be 0 or more, not {seed}")
        if not rows.cause.any() or not rows.days.any():
            raise TooFewEvents("training needs at least 1 event, and follow-up of at least 1 day")
        youngest = _youngest(rows)
        rows = attrs.evolve(rows, inputs=inputs_of(backend, formula, rows.inputs))
        if formula:  # nothing that is believed of a waiting list's features holds for any score
            rows = attrs.evolve(rows, about=Table(), last_inputs=Table())
        rows = rows.in_canonical_order()

        others = [_ours(source) for source in sorted(sources, key=lambda s: s.fingerprint())]
        ranges = getattr(trainer, "KNOWN_RANGES", {}) if len(rows.about) else {}
        levels = levels_known_to(other.header.encoding for other in others)
        encoding = Encoding.fit(rows.inputs, rows.patient, ranges, levels)
        reference = reference_rows(rows.inputs, encoding, ranges) if others else Table()
        # Rows with their last days make the largest matrices, and train in single precision.
        dtype = np.float32 if len(rows.last_inputs) else np.float64
        data = TrainingData(
            **attrs.asdict(rows, recurse=False),
            # Cox's hazard ratios must be those that any other package gets from the same rows.
            x=encoding.apply(rows.inputs, dtype, clipped=backend != "cox"),
            terms=encoding.terms,
            last_x=encoding.apply(rows.last_inputs, dtype) if len(rows.last_inputs) else None,
            sources=tuple(
                Source.of(other.arrays, other.header.encoding, encoding, reference)
                for other in others
            ),
            seed=seed,
            progress=progress,
        )
        arrays = trainer.fit(data, settings or {})
        known = [*np.unique(rows.cause), *getattr(trainer.load(arrays), "presumed", ())]
        header = storage.Header(
            backend=backend,
            causes=data.causes,
            unseen=tuple(code for code in range(1, data.causes + 1) if code not in known),
            horizon=data.horizon,
            youngest=youngest,
            encoding=encoding,
        )
        return EncodedModel.of(header, arrays)

    def recalibrated(self, model: CompetingRiskModel, rows: TrainingRows) -> EncodedModel:
        model, edges = _ours(model), interval_edges(model.horizon)
        hazards = hazards_of(model.incidence(rows.inputs, edges[1:].tolist()))
        arrays = with_recalibration(model.arrays, Recalibration.fit(hazards, edges, rows))
        return EncodedModel.of(model.header, arrays)

    def train_after_transplant(
        self,
        recipients: TrainingRows,
        waits: TrainingRows | None,
        *,
        sources: Sequence[AfterTransplantModel] = (),
        seed: int = 0,
    ) -> PiecewiseModel:
        from waitlist_adapters.models.after_transplant.training import train

        return train(recipients, waits, cast(Sequence[PiecewiseModel], sources), seed)

    def with_after_transplant(
        self, model: CompetingRiskModel, after: AfterTransplantModel
    ) -> EncodedModel:
        arrays = {**_ours(model).arrays, **cast(PiecewiseModel, after).arrays()}
        return EncodedModel.of(_ours(model).header, arrays)

    def save(self, model: CompetingRiskModel) -> bytes:
        return _ours(model).saved()

    def load(self, weights: bytes) -> EncodedModel:
        return EncodedModel.load(weights)

    def write(self, path: Path, weights: bytes, notes: Mapping[str, Any]) -> None:
        storage.write(path, weights, notes)

    def read(self, path: Path) -> tuple[bytes, dict[str, Any]]:
        return storage.read(path)

    def reads(self, backend: str) -> tuple[str, ...]:
        formula = find(backend)[1]
        return tuple(formula.reads) if formula else ()

    def search_space(self, backend: str) -> Mapping[str, Sequence[Any]]:
        return getattr(find(backend)[0], "SEARCH_SPACE", {})


def _youngest(rows: TrainingRows) -> int:
    """The start of the youngest age group of which a waiting list's rows have enough patients."""
    for age in (ADULT_FROM, ADOLESCENT_FROM, _INFANT_UNTIL) if "age" in rows.about else ():
        if len(np.unique(rows.patient[rows.about["age"] < age])) < FEWEST_PATIENTS:
            return age
    return 0


def _ours(model: CompetingRiskModel) -> EncodedModel:
    if not isinstance(model, EncodedModel):
        raise InvalidValue(
            "only a model that a backend trained can be saved, pooled or recalibrated"
        )
    return model
