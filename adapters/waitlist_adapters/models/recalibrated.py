"""A recalibration laid over any backend's predictor, and kept among its arrays."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, cast

import attrs
import numpy as np

from waitlist.domain.table import Floats, Ints
from waitlist.survival.hazards import hazards_of, incidence_from_hazards
from waitlist.survival.recalibration import Recalibration
from waitlist_adapters.models.backend import Arrays, Backend, Predictor

_PREFIX = "waitlist.recalibration."


def with_recalibration(arrays: Arrays, recalibration: Recalibration) -> Arrays:
    """A model's arrays with one more recalibration, which applies after any that it has."""
    stage = len(list(_stages(arrays)))
    own = attrs.asdict(recalibration)
    return {**arrays, **{f"{_PREFIX}{stage}.{name}": array for name, array in own.items()}}


def load_predictor(backend: Backend, arrays: Arrays) -> Predictor:
    """The backend's predictor, under each recalibration that `arrays` hold."""
    predictor = backend.load({n: a for n, a in arrays.items() if not n.startswith(_PREFIX)})
    for stage in _stages(arrays):
        kind = (
            _RecalibratedWithPosterior if hasattr(predictor, "posterior_samples") else _Recalibrated
        )
        predictor = kind(predictor, stage)
    return predictor


def _stages(arrays: Arrays) -> Iterator[Recalibration]:
    for stage in itertools.count():
        names = [f"{_PREFIX}{stage}.{name}" for name in attrs.fields_dict(Recalibration)]
        if names[0] not in arrays:
            return
        yield Recalibration(*(arrays[name] for name in names))


@attrs.frozen(eq=False)
class _Recalibrated:
    parent: Predictor
    stage: Recalibration

    def incidence(self, x: Floats, days: Ints) -> Floats:
        return self._adjusted(self.parent.incidence, x, days)

    def _adjusted(
        self, forecast: Callable[[Floats, Ints], Floats], x: Floats, days: Ints
    ) -> Floats:
        """Death without a transplant, where it follows the causes, is adjusted as death is."""
        edges = self.stage.edges
        causes, untreated = np.split(forecast(x, edges[1:]), [len(self.stage.power)], axis=-2)
        adjusted = [
            incidence_from_hazards(self.stage.apply(hazards_of(part)), edges, days)
            for part in (causes, untreated)
            if part.shape[-2]
        ]
        return np.concatenate(adjusted, axis=-2)


class _RecalibratedWithPosterior(_Recalibrated):
    def posterior_samples(self, x: Floats, days: Ints) -> Floats:
        return self._adjusted(cast(Any, self.parent).posterior_samples, x, days)
