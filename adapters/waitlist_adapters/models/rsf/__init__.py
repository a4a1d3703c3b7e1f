"""One random survival forest per cause: its settings, and forecasts from its trees' nodes."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import attrs
import numpy as np
from attrs.validators import ge, gt, le, optional

from waitlist.domain.table import Column, Floats, Ints
from waitlist.survival.hazards import incidence_from_hazards, locate
from waitlist_adapters.models.backend import Arrays, TrainingData, research_extra, with_preset

_SHARE_OR_NONE: Any = optional([gt(0), le(1)])


@attrs.frozen(kw_only=True)
class Settings:
    #: Trees for each cause.
    trees: int = attrs.field(default=80, validator=ge(1))
    #: The fewest rows in a leaf. By default it grows with the data and with a cause's rarity.
    leaf: int | None = attrs.field(default=None, validator=optional(ge(1)))
    #: The share of the terms tried at each split; None for the square root of their number.
    features: float | None = attrs.field(default=0.7, validator=_SHARE_OR_NONE)
    #: The share of the rows drawn for each tree. By default it falls as the data grows.
    sample: float | None = attrs.field(default=None, validator=_SHARE_OR_NONE)
    #: Whether each term tried offers one cut at random, or the best of all its cuts.
    cuts: Literal["random", "best"] = "random"
    #: Whether trees see each term as one of 32 quantiles, which is faster, or as it is.
    binned: bool = True
    #: Whether trees may also split on a linear risk score for each cause.
    risk_scores: bool = True
    bins: Literal["widening", "monthly"] = "widening"
    #: Threads; None for as many as there are cores.
    jobs: int | None = attrs.field(default=None, validator=optional(ge(1)))


PRESETS = {
    "classic": {
        "trees": 100,
        "leaf": 15,
        "features": None,
        "sample": 1.0,
        "cuts": "best",
        "binned": False,
        "risk_scores": False,
    },
}


_LEAST_SURVIVAL = 1e-12
_STEPS_BETWEEN_CHECKS = 4


def with_scores(x: Floats, scores: Floats | None) -> Floats:
    """The terms that trees split on: those of `x`, and then any linear scores of them."""
    return x if scores is None else np.hstack([x, x @ scores])


@attrs.frozen(eq=False, kw_only=True)
class Forests:
    """The nodes of every tree of every cause, numbered together.

    Both branches of a leaf lead back to it, so all rows can step down all trees at once.
    """

    #: The first node of each tree, in the shape (causes, trees).
    roots: Ints
    #: A row takes a node's second branch where its `term` exceeds the `threshold`.
    term: Ints
    threshold: Floats
    branches: Ints
    #: Each node's row in `survival`, or -1 if it is not a leaf.
    leaf: Ints
    #: Shape (leaves, bins): the Kaplan-Meier estimate of a leaf at the end of each bin.
    survival: Column
    edges: Floats
    #: Shape (terms, scores), where the trees also split on linear scores.
    scores: Floats | None = None

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        """Widen the stored numbers of nodes and terms to those that numpy indexes with."""
        wide = {name: arrays[name].astype(np.int64) for name in ("roots", "term", "branches")}
        at_leaf = wide["branches"][:, 0] == np.arange(len(wide["branches"]))
        return cls(**{**arrays, **wide}, leaf=np.where(at_leaf, at_leaf.cumsum() - 1, -1))

    def incidence(self, x: Floats, days: Ints) -> Floats:
        hazards = np.diff(self._cumulative_hazard(x, days))
        return incidence_from_hazards(hazards, self.edges, days)

    def single_cause_risk(self, x: Floats, days: Ints) -> Floats:
        cumulative = self._cumulative_hazard(x, days)
        index, part = locate(self.edges, days)
        return -np.expm1(-cumulative[..., index] - np.diff(cumulative)[..., index] * part)

    def _cumulative_hazard(self, x: Floats, days: Ints) -> Floats:
        """From the mean of the trees' survival, at day 0 and at each edge that `days` need."""
        leaves = self._leaves(with_scores(x, self.scores))
        needed = self.survival[:, : locate(self.edges, days)[0].max() + 1]
        survival = np.zeros((len(x), len(self.roots), needed.shape[1]))
        for tree in leaves:
            survival += needed[tree]
        survival /= len(leaves)
        return np.pad(-np.log(np.maximum(survival, _LEAST_SURVIVAL)), [(0, 0), (0, 0), (1, 0)])

    def _leaves(self, x: Floats) -> Ints:
        """The leaf that each row reaches, in the shape (trees, rows, causes)."""
        causes, trees = self.roots.shape
        reached = np.repeat(self.roots.T[:, None], len(x), axis=1).ravel()
        start = np.tile(np.repeat(np.arange(len(x)) * x.shape[1], causes), trees)
        values = x.ravel()
        moving = np.flatnonzero(self.leaf[reached] < 0)
        while len(moving):
            node, row = reached[moving], start[moving]
            for _ in range(_STEPS_BETWEEN_CHECKS):
                above = values.take(row + self.term.take(node)) > self.threshold.take(node)
                node = self.branches.take(2 * node + above)
            reached[moving] = node
            moving = moving[self.leaf.take(node) < 0]
        return self.leaf[reached].reshape(trees, len(x), causes)


SEARCH_SPACE = {"leaf": [None, 10, 40], "features": [0.7, 0.4, 1.0]}


def fit(data: TrainingData, settings: Mapping[str, Any]) -> Arrays:
    with research_extra("a random survival forest"):
        from waitlist_adapters.models.rsf.training import train
    return train(data, with_preset(Settings, PRESETS, settings))


def load(arrays: Arrays) -> Forests:
    return Forests.of(arrays)
