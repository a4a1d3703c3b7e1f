"""Every kind of model by name: ours, and those that a host registers."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import numpy as np

from waitlist.domain.errors import InvalidValue, NotFound, TooFewEvents
from waitlist.domain.ports.models import DEFAULT_MODEL, CompetingRiskModel, Formula
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.scores import MELD_FAMILY
from waitlist.domain.table import Floats, Ints, Table
from waitlist.survival.recalibration import Recalibration
from waitlist_adapters.models import storage
from waitlist_adapters.models.backend import Arrays, Backend, TrainingData
from waitlist_adapters.models.encoding import Encoding
from waitlist_adapters.models.fitted import FittedModel, inputs_of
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

    def fit(
        self,
        backend: str,
        rows: Table,
        days: Ints,
        cause: Ints,
        *,
        patient: Ints | None = None,
        weight: Floats | None = None,
        causes: int | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> FittedModel:
        trainer, formula = _find(backend)
        if seed < 0:
            raise InvalidValue(f"seed must be 0 or more, not {seed}")
        if not cause.any() or not days.any():
            raise TooFewEvents("training needs at least 1 event, and follow-up of at least 1 day")
        rows = inputs_of(backend, formula, rows)
        patient = np.arange(len(days)) if patient is None else np.unique_inverse(patient)[1]
        encoding = Encoding.fit(rows, patient)
        data = TrainingData(
            x=encoding.apply(rows),
            terms=encoding.terms,
            days=days,
            cause=cause,
            causes=causes or int(cause.max()),
            patient=patient,
            weight=np.ones(len(days)) if weight is None else weight,
            seed=seed,
            progress=progress,
        )
        arrays = trainer.fit(data, settings or {})
        return _build(backend, data.causes, data.horizon, encoding, arrays)

    def recalibrated(self, model: CompetingRiskModel, recalibration: Recalibration) -> FittedModel:
        model = _ours(model)
        arrays = with_recalibration(model.arrays, recalibration)
        return _build(model.backend, model.causes, model.horizon, model.encoding, arrays)

    def save(self, model: CompetingRiskModel) -> bytes:
        model = _ours(model)
        header = {
            "backend": model.backend,
            "causes": model.causes,
            "horizon": model.horizon,
            "encoding": storage.encoding_to_json(model.encoding),
        }
        return storage.pack(header, model.arrays)

    def load(self, weights: bytes) -> FittedModel:
        header, arrays = storage.unpack(weights)
        try:
            encoding = storage.encoding_from_json(header["encoding"])
            return _build(header["backend"], header["causes"], header["horizon"], encoding, arrays)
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


def _ours(model: CompetingRiskModel) -> FittedModel:
    if not isinstance(model, FittedModel):
        raise InvalidValue("only a model that a backend trained can be saved or recalibrated")
    return model


def _build(name: str, causes: int, horizon: int, encoding: Encoding, arrays: Arrays) -> FittedModel:
    backend, formula = _find(name)
    return FittedModel(
        backend=name,
        causes=causes,
        horizon=horizon,
        encoding=encoding,
        arrays=arrays,
        predictor=load_predictor(backend, arrays),
        formula=formula,
    )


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
