"""Train, recalibrate, save and load a model of any backend."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.models import CompetingRiskModel
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Table
from waitlist.survival.hazards import hazards_of
from waitlist.survival.recalibration import Recalibration, interval_edges
from waitlist_adapters.models import storage
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.encoded import EncodedModel, inputs_of
from waitlist_adapters.models.encoding import Encoding
from waitlist_adapters.models.recalibrated import with_recalibration
from waitlist_adapters.models.registry import REGISTERED, find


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
    ) -> EncodedModel:
        trainer, formula = find(backend)
        if seed < 0:
            raise InvalidValue(f"seed must be 0 or more, not {seed}")
        if not rows.cause.any() or not rows.days.any():
            raise TooFewEvents("training needs at least 1 event, and follow-up of at least 1 day")
        inputs = inputs_of(backend, formula, rows.inputs)
        if formula:  # nothing that is believed of a waiting list's features holds for any score
            rows = attrs.evolve(rows, about=Table(), last_inputs=Table())
        rows = attrs.evolve(rows, inputs=inputs, patient=np.unique_inverse(rows.patient)[1])
        encoding = Encoding.fit(inputs, rows.patient)
        encode, last_x = partial(encoding.apply), None
        if len(rows.last_inputs):
            # These are the largest matrices, and their model trains in single precision.
            encode = partial(encoding.apply, dtype=np.float32)
            last_x = encode(rows.last_inputs.take(np.unique(rows.about["listing"])))
        data = TrainingData(
            **attrs.asdict(rows, recurse=False),
            x=encode(inputs),
            terms=encoding.terms,
            last_x=last_x,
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
            encoding=encoding,
        )
        return EncodedModel.of(header, arrays)

    def recalibrated(self, model: CompetingRiskModel, rows: TrainingRows) -> EncodedModel:
        model, edges = _ours(model), interval_edges(model.horizon)
        hazards = hazards_of(model.incidence(rows.inputs, edges[1:].tolist()))
        arrays = with_recalibration(model.arrays, Recalibration.fit(hazards, edges, rows))
        return EncodedModel.of(model.header, arrays)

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


def _ours(model: CompetingRiskModel) -> EncodedModel:
    if not isinstance(model, EncodedModel):
        raise InvalidValue("only a model that a backend trained can be saved or recalibrated")
    return model
