"""Growing a scikit-survival forest for each cause, and exporting its trees.

The cost of a log-rank split grows with the distinct values and the distinct times, so the trees
see each time as a bin and, by default, each term as a quantile.
"""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from sksurv.ensemble import ExtraSurvivalTrees, RandomSurvivalForest
from sksurv.util import Surv

from waitlist.domain.table import Bools, Column, Floats, Ints
from waitlist.survival.cox import fit_cox
from waitlist.survival.hazards import locate
from waitlist_adapters.models.backend import EDGES, Arrays, TrainingData
from waitlist_adapters.models.rsf import Settings, with_scores

_QUANTILES = 32
_SAMPLE_PER_ROOT = 40
_EVENTS_PER_LEAF = 4
_SMALLEST_LEAF = 10
_MOST_ROWS_SCORED = 30_000
_FEWEST_LEAVES, _MOST_LEAVES = 40, 600


@attrs.frozen(eq=False)
class Quantiles:
    """The values at which each term may be cut, as (terms, cuts), filled up with infinity."""

    cuts: Floats

    @classmethod
    def of(cls, x: Floats) -> Self:
        cuts = np.full((max(x.shape[1], 1), _QUANTILES + 1), np.inf)
        for row, column in zip(cuts, x.T, strict=False):
            found = _cuts(np.sort(column))
            row[: len(found)] = found
        return cls(cuts)

    def apply(self, x: Floats) -> Column:
        """How many cuts each value exceeds. Rows with no terms get one constant column."""
        ranks = np.zeros((len(x), len(self.cuts)), dtype=np.float32, order="F")
        for term, column in enumerate(x.T):
            ranks[:, term] = np.searchsorted(self.cuts[term], column)
        return ranks


def _cuts(ordered: Floats) -> Floats:
    """Halfway from each quantile to the next value, so that no cut is a patient's own value."""
    quantiles = np.unique(ordered[np.arange(_QUANTILES) * len(ordered) // _QUANTILES])
    quantiles = np.union1d(quantiles[quantiles < ordered[-1]], ordered[ordered < ordered[-1]][-1:])
    return (quantiles + ordered[np.searchsorted(ordered, quantiles, side="right")]) / 2


@attrs.frozen(eq=False)
class _Tree:
    """One tree in the terms of `Forests`, with its own nodes numbered from 0."""

    term: Ints
    threshold: Floats
    branches: Ints
    survival: Floats

    @classmethod
    def of(cls, grown: Any, quantiles: Quantiles | None, bins: int) -> Self:
        """Export a scikit-survival tree."""
        nodes = grown.tree_
        leaf = nodes.children_left < 0
        term, threshold = np.where(leaf, 0, nodes.feature), np.where(leaf, 0, nodes.threshold)
        children = np.column_stack([nodes.children_left, nodes.children_right])
        survival = np.pad(nodes.value[leaf, :, 1], [(0, 0), (1, 0)], constant_values=1)
        return cls(
            term,
            quantiles.cuts[term, threshold.astype(int)] if quantiles else threshold,
            np.where(leaf[:, None], np.arange(len(leaf))[:, None], children),
            survival[:, np.searchsorted(grown.unique_times_, np.arange(1, bins + 1), "right")],
        )

    @classmethod
    def without_events(cls, bins: int) -> Self:
        """A single leaf that everyone survives."""
        return cls(np.zeros(1, int), np.zeros(1), np.zeros((1, 2), int), np.ones((1, bins)))


def train(data: TrainingData, settings: Settings) -> Arrays:
    """What `Forests.of` takes."""
    linear = {"scores": _score_coefficients(data)} if settings.risk_scores else {}
    x = with_scores(data.x, linear.get("scores"))
    edges = EDGES[settings.bins](data.horizon)
    quantiles = Quantiles.of(x) if settings.binned or not x.size else None
    seen, bins = quantiles.apply(x) if quantiles else x, len(edges) - 1
    trees: list[_Tree] = []
    for cause in range(1, data.causes + 1):
        if (data.cause == cause).any():
            forest = grow(seen, cause, edges, data, settings)
            trees += [_Tree.of(tree, quantiles, bins) for tree in forest.estimators_]
        else:
            trees += [_Tree.without_events(bins)] * settings.trees
        data.progress("Growing forests", cause, data.causes)
    return {**_joined(trees, data.causes), **linear, "edges": edges}


def grow(x: Column, cause: int, edges: Floats, data: TrainingData, settings: Settings) -> Any:
    """The scikit-survival forest of one cause, with the other causes censored."""
    event = data.cause == cause
    sample = _sample_size(data, settings)
    kind = ExtraSurvivalTrees if settings.cuts == "random" else RandomSurvivalForest
    forest = kind(
        n_estimators=settings.trees,
        min_samples_leaf=settings.leaf or _leaf_size(sample, event),
        max_features=settings.features or "sqrt",
        max_samples=sample,
        n_jobs=settings.jobs or -1,
        random_state=np.random.default_rng([data.seed, cause]).integers(2**31),
    )
    # Trees that see a single time keep no curve, so one more row is censored before the first bin.
    outcome = Surv.from_arrays(np.append(event, False), np.append(_bins(event, edges, data), 0))
    weight = np.append(data.weight / data.weight.mean(), 1) if np.ptp(data.weight) else None
    return forest.fit(np.vstack([x, x[:1]]), outcome, sample_weight=weight)


def _bins(event: Bools, edges: Floats, data: TrainingData) -> Ints:
    """How many bins each row is at risk in.

    Censoring moves to the nearer edge. Of the competing events in a bin, half count as coming
    before its events and half after, which holds even where times were recorded in whole months.
    """
    index, part = locate(edges, data.days)
    competing = (data.cause > 0) & ~event
    after = np.where(competing, competing.cumsum() % 2 == 0, part > 0.5)
    return index + (event | after)


def _sample_size(data: TrainingData, settings: Settings) -> int:
    """By default it grows as the root of the data, in which a patient's later rows count less."""
    rows = len(data.days)
    worth = np.sqrt(rows * (data.patient.max() + 1))
    wanted = rows * settings.sample if settings.sample else _SAMPLE_PER_ROOT * np.sqrt(worth)
    return int(np.clip(wanted, 1, rows))


def _leaf_size(sample: int, event: Bools) -> int:
    """Enough rows for a few events, unless that would leave a tree with hardly a split."""
    wanted = min(_EVENTS_PER_LEAF / event.mean(), sample / _FEWEST_LEAVES)
    return int(max(wanted, sample / _MOST_LEAVES, _SMALLEST_LEAF))


def _joined(trees: Sequence[_Tree], causes: int) -> Arrays:
    sizes = np.array([len(tree.term) for tree in trees])
    roots = sizes.cumsum() - sizes
    branches = [tree.branches + root for tree, root in zip(trees, roots, strict=True)]
    return {
        "roots": roots.reshape(causes, -1),
        "term": np.concatenate([tree.term for tree in trees], dtype=np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "branches": np.concatenate(branches, dtype=np.int32),
        "survival": np.concatenate([tree.survival for tree in trees], dtype=np.float32),
    }


def _score_coefficients(data: TrainingData) -> Floats:
    """Those of a ridge Cox model for each cause with events, in the shape (terms, scores).

    Trees cut one term at a time, so alone they understate the risk of those who are worse in many.
    """
    rows = np.random.default_rng(data.seed).permutation(len(data.days))[:_MOST_ROWS_SCORED]
    x, days, cause, weight = data.x[rows], data.days[rows], data.cause[rows], data.weight[rows]
    weight = weight * len(np.unique(data.patient[rows])) / weight.sum()
    penalty = x.shape[1] * np.eye(x.shape[1])  # a prior variance of about 1 for the whole score
    fits = [
        fit_cox(x, days, cause == of, weights=weight, penalty=penalty)
        for of in np.unique(cause[(cause > 0) & (weight > 0)])
    ]
    return np.reshape([fit.coefficients for fit in fits], (len(fits), x.shape[1])).T
