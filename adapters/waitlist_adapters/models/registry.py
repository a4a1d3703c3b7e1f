"""Every kind of model by name: ours, and those that a host registers."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue, NotFound, TooFewEvents
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.models import DEFAULT_MODEL, Formula, TrainedModel
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.scores import MELD_FAMILY
from waitlist.domain.table import Table
from waitlist.survival.hazards import hazards_of
from waitlist.survival.recalibration import Recalibration, interval_edges
from waitlist_adapters.models import storage
from waitlist_adapters.models.backend import Backend, TrainingData
from waitlist_adapters.models.encoded import EncodedModel, inputs_of
from waitlist_adapters.models.encoding import Encoding
from waitlist_adapters.models.recalibrated import load_predictor, with_recalibration

#: Installed packages offer models under this group, so that the command line finds them too.
ENTRY_POINTS = "waitlist.models"

#: Each is the module of that name in this package, imported when it is first used.
_BUILT_IN = (DEFAULT_MODEL, "cox", "rsf", "deephit")
_FORMULAS = {name: Formula((name,), itemgetter(name)) for name in MELD_FAMILY}
_registered: dict[str, Backend | Formula] = {}


def register(name: str, model: Backend | Formula) -> None:
    """Offer a host's own model or formula as `name`, to train and to serve in this process."""
    if name in _BUILT_IN or name in _FORMULAS:
        raise InvalidValue(f"{name!r} is a built-in model; register yours under another name")
    _registered[name] = model


class ModelBackends:
    """The `Backends` port."""

    def __getstate__(self) -> dict[str, Any]:
        """Carry what the host has registered into joblib's worker processes."""
        return {"registered": _registered}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        _registered.update(state["registered"])

    def train(
        self,
        backend: str,
        rows: TrainingRows,
        *,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> EncodedModel:
        trainer, formula = _find(backend)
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
        if len(
            rows.last_inputs
        ):  # the largest matrices, for a model that trains in single precision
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
        predictor = load_predictor(trainer, arrays)
        known = [*np.unique(rows.cause), *getattr(predictor, "presumed", ())]
        return EncodedModel(
            backend=backend,
            causes=data.causes,
            unseen=tuple(code for code in range(1, data.causes + 1) if code not in known),
            horizon=data.horizon,
            encoding=encoding,
            arrays=arrays,
            predictor=predictor,
            formula=formula,
        )

    def recalibrated(self, model: TrainedModel, rows: TrainingRows) -> EncodedModel:
        model, edges = _ours(model), interval_edges(model.horizon)
        hazards = hazards_of(model.incidence(rows.inputs, edges[1:].tolist()))
        arrays = with_recalibration(model.arrays, Recalibration.fit(hazards, edges, rows))
        predictor = load_predictor(_find(model.backend)[0], arrays)
        return attrs.evolve(model, arrays=arrays, predictor=predictor)

    def save(self, model: TrainedModel) -> bytes:
        return _ours(model).saved()

    def load(self, weights: bytes) -> EncodedModel:
        header, arrays = storage.unpack(weights)
        try:
            backend, formula = _find(header["backend"])
            return EncodedModel(
                **{name: header[name] for name in ("format", "backend", "causes", "horizon")},
                unseen=tuple(header.get("unseen", ())),
                encoding=storage.encoding_from_json(header["encoding"]),
                arrays=arrays,
                predictor=load_predictor(backend, arrays),
                formula=formula,
            )
        except (KeyError, TypeError):
            raise InvalidValue(storage.DAMAGED) from None

    def write(self, path: Path, weights: bytes, notes: Mapping[str, Any]) -> None:
        storage.write(path, weights, notes)

    def read(self, path: Path) -> tuple[bytes, dict[str, Any]]:
        return storage.read(path)

    def reads(self, backend: str) -> tuple[str, ...]:
        formula = _find(backend)[1]
        return tuple(formula.reads) if formula else ()

    def search_space(self, backend: str) -> Mapping[str, Sequence[Any]]:
        return getattr(_find(backend)[0], "SEARCH_SPACE", {})


def _ours(model: TrainedModel) -> EncodedModel:
    if not isinstance(model, EncodedModel):
        raise InvalidValue("only a model that a backend trained can be saved or recalibrated")
    return model


def _find(name: str) -> tuple[Backend, Formula | None]:
    """The backend of a name. That of a formula is the default model, given only the score."""
    if name in _BUILT_IN:
        return cast(Backend, import_module(f"{__package__}.{name}")), None
    found = _FORMULAS.get(name) or _registered.get(name) or _installed(name)
    return (_find(DEFAULT_MODEL)[0], found) if isinstance(found, Formula) else (found, None)


def _installed(name: str) -> Backend | Formula:
    from importlib.metadata import entry_points

    offered = entry_points(group=ENTRY_POINTS)
    if name not in offered.names:
        known = ", ".join([*_BUILT_IN, *_FORMULAS, *_registered, *sorted(offered.names)])
        raise NotFound(f"there is no model named {name!r}; choose from {known}, or register it")
    return offered[name].load()
