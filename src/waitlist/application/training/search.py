"""Choose a model's settings by random search, with folds by patient."""

import contextlib
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from waitlist.application.rows import Rows
from waitlist.domain.errors import BeyondFollowUp, InvalidValue, TooFewEvents
from waitlist.domain.ports.models import Backends
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import TEXT, Floats, Ints, Table
from waitlist.survival.folds import fold_numbers
from waitlist.survival.metrics import brier

FOLDS = 3


def search_settings(
    backends: Backends,
    model: str,
    rows: Table,
    days: Ints,
    cause: Ints,
    *,
    patient: Ints,
    weight: Floats,
    seed: int,
    trials: int,
    fixed: Mapping[str, Any],
    progress: Progress = silent,
) -> tuple[dict[str, Any], Rows]:
    """The best of `trials` settings, and all of them with their errors, best first.

    The first trial is the model's defaults, and every trial keeps the `fixed` settings. The error
    is the Brier score, averaged over folds, causes and the quartiles of the days of events.
    Fits run on every core, unless `joblib.parallel_config` says otherwise.
    """
    import joblib

    if trials < 1:
        raise InvalidValue(f"a search needs at least 1 trial, not {trials}")
    if np.count_nonzero(cause) < FOLDS:
        raise TooFewEvents(f"a search needs at least {FOLDS} events, one for each fold")
    candidates = candidate_settings(backends.search_space(model), fixed, trials, seed)
    fold = fold_numbers(cause, FOLDS, patient=patient, seed=seed)
    at = np.unique(np.quantile(days[cause > 0], [0.25, 0.5, 0.75]).astype(int).clip(1))

    def error(settings: Mapping[str, Any], number: int) -> float:
        taught, held = fold != number, fold == number
        trained = backends.fit(
            model,
            rows.take(taught),
            days[taught],
            cause[taught],
            patient=patient[taught],
            weight=weight[taught],
            seed=seed,
            settings=settings,
        )
        scores = []
        for day in at.tolist():
            with contextlib.suppress(BeyondFollowUp):
                risk = trained.incidence(rows.take(held), [day])[:, :, 0]
                for of, chances in enumerate(risk.T, 1):
                    scores += [
                        brier(days[held], cause[held], chances, day, of, weight=weight[held])
                    ]
        return float(np.mean(scores)) if scores else 0.0

    tasks = list(itertools.product(candidates, range(FOLDS)))
    jobs = joblib.parallel.get_active_backend()[1] or -1
    results = joblib.Parallel(jobs, return_as="generator")(joblib.delayed(error)(*t) for t in tasks)
    errors = []
    for result in results:
        errors.append(result)
        progress("Searching settings", len(errors), len(tasks))

    mean = np.reshape(errors, (-1, FOLDS)).mean(axis=1)
    order = np.argsort(mean, kind="stable")
    tried = np.array([json.dumps(settings, default=str) for settings in candidates], dtype=TEXT)
    return candidates[order[0]], Rows({"settings": tried, "brier": mean}).take(order)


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
