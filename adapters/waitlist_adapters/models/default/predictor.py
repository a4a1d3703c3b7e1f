"""The default model as it is stored and served."""


import attrs
import numpy as np

from waitlist.domain.table import Column, Floats, Ints
from waitlist_adapters.models.default.additive import HIGHEST_LOG_HAZARD, link_columns
from waitlist_adapters.models.default.basis import Basis
from waitlist_adapters.models.default.network import forward
from waitlist_adapters.models.hazards import incidence_from_hazards


@attrs.frozen(eq=False)
class Predictor:
    basis: Basis
    edges: Floats
    baseline: Floats
    link: Floats
    coefficients: Floats
    relevance: Floats
    layers: list[Column]

    def incidence(self, x: Floats, days: Ints) -> Floats:
        evened = self.basis.evened(x)
        index = self.coefficients[0] @ self.basis.columns(evened)
        log_hazard = self.log_hazard(index, 0)
        if self.layers:
            log_hazard += (
                forward(self.layers, self.inputs(evened, index))[-1]
                .mean(axis=0)
                .reshape(log_hazard.shape)
            )
        return incidence_from_hazards(
            np.exp(log_hazard.clip(-40, HIGHEST_LOG_HAZARD)), self.edges, days
        )

    def log_hazard(self, index, draw):
        return (link_columns(index).transpose(1, 2, 0) @ self.link[draw].mT).transpose(
            1, 0, 2
        ) + self.baseline[draw]

    def inputs(self, evened, index):
        return np.hstack([evened, index.T]) * self.relevance
