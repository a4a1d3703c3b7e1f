"""Choose a model's settings by random search, with folds by patient."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from waitlist.application.rows import Rows
from waitlist.application.training.folds import run_folds
from waitlist.domain.errors import BeyondFollowUp, InvalidValue, TooFewEvents
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.models import Backends, CompetingRiskModel
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import TEXT
from waitlist.survival.folds import fold_numbers
from waitlist.survival.metrics import brier

FOLDS = 3


def search_settings(
    backends: Backends,
    model: str,
    rows: TrainingRows,
    seed: int,
    trials: int,
    fixed: Mapping[str, Any],
    progress: Progress = silent,
) -> tuple[dict[str, Any], Rows]:
    """The best of `trials` settings, and all of them with their errors, best first.

    The first trial is the model's defaults, and every trial keeps the `fixed` settings. The error
    is the Brier score, averaged over folds, causes and the quartiles of the days of events.
    """
    if trials < 1:
        raise InvalidValue(f"a search needs at least 1 trial, not {trials}")
    if np.count_nonzero(rows.cause) < FOLDS:
        raise TooFewEvents(f"a search needs at least {FOLDS} events, one for each fold")
    candidates = candidate_settings(backends.search_space(model), fixed, trials, seed)
    quartiles = np.quantile(rows.days[rows.cause > 0], [0.25, 0.5, 0.75])
    errors = run_folds(
        [partial(backends.train, model, seed=seed, settings=each) for each in candidates],
        rows,
        fold_numbers(rows.cause, FOLDS, patient=rows.patient, seed=seed),
        judge=partial(_error, np.unique(quartiles.astype(int).clip(1)).tolist()),
        progress=progress,
        label="Searching settings",
    )
    mean = np.mean(errors, axis=1)
    order = np.argsort(mean, kind="stable")
    tried = np.array([json.dumps(settings, default=str) for settings in candidates], dtype=TEXT)
    return candidates[order[0]], Rows({"settings": tried, "brier": mean}).take(order)


def _error(days: Sequence[int], model: CompetingRiskModel, held: TrainingRows) -> float:
    scores = []
    for day in days:
        with contextlib.suppress(BeyondFollowUp):
            for of, risk in enumerate(model.incidence(held.inputs, [day])[:, :, 0].T, 1):
                scores += [brier(held.days, held.cause, risk, day, of, weight=held.weight)]
    return float(np.mean(scores)) if scores else 0.0


def candidate_settings(
    space: Mapping[str, Sequence[Any]], fixed: Mapping[str, Any], count: int, seed: int
) -> list[dict[str, Any]]:
    """The defaults, then distinct points of the grid in a seeded order."""
    free = {name: values for name, values in space.items() if name not in fixed}
    if not free:
        raise InvalidValue("this model has no settings left to search")
    sizes = [len(values) for values in free.values()]
    total = int(np.prod(sizes))
    picks = np.random.default_rng(seed).choice(total, min(count - 1, total), replace=False)
    drawn = (
        {name: free[name][place] for name, place in zip(free, places, strict=True)}
        for places in zip(*np.unravel_index(picks, sizes), strict=True)
    )
    return [{**settings, **fixed} for settings in ({}, *drawn)]
