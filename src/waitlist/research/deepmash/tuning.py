"""Choose each model's settings, and then its fold, by the C-index as the paper does."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import joblib
import numpy as np

from waitlist.application.training.search import candidate_settings
from waitlist.domain.errors import TooFewEvents
from waitlist.domain.ports.models import Backends, TrainedModel
from waitlist.domain.ports.progress import Progress
from waitlist.domain.table import Ints, Table
from waitlist.research.deepmash.protocol import DEEPHIT, PAPER_MODELS, Protocol
from waitlist.survival.metrics import ranking
from waitlist.survival.metrics.coherence import CAUSES
from waitlist.survival.metrics.follow_up import FollowUp
from waitlist.survival.metrics.horizon import Horizon

#: With fewer rows than this, starting worker processes costs more than it saves.
_WORTH_PROCESSES = 5000


@attrs.frozen(eq=False)
class Development:
    """The rows that models are trained and tuned on, and the days at which they are read."""

    inputs: Table
    days: Ints
    cause: Ints
    patient: Ints
    fold: Ints
    grid: list[int]


@attrs.frozen
class Tried:
    """One model's settings, with the validation C-index of each fold."""

    model: str
    settings: Mapping[str, Any]
    c_by_fold: tuple[float, ...]
    #: The fold, from 1, whose model was kept; None if other settings were chosen.
    kept_fold: int | None


def tune(
    backends: Backends, data: Development, protocol: Protocol, seed: int, progress: Progress
) -> tuple[dict[str, TrainedModel], list[Tried]]:
    """Train every setting of the paper's three models on every fold, and keep the best of each."""
    settings = {name: _settings(backends, name, protocol, seed) for name in PAPER_MODELS}
    tasks = [
        joblib.delayed(_fit_fold)(backends, data, name, each, fold, seed)
        for name in PAPER_MODELS
        for each, fold in itertools.product(settings[name], range(protocol.folds))
    ]
    jobs = joblib.parallel.get_active_backend()[1] or (
        -1 if len(data.days) > _WORTH_PROCESSES else 1
    )
    progress("Tuning", 0, len(tasks))
    fits = []
    for fit in joblib.Parallel(jobs, return_as="generator")(tasks):
        fits.append(fit)
        progress("Tuning", len(fits), len(tasks))

    models, tried, unread = {}, [], iter(fits)
    for name in PAPER_MODELS:
        weights, c = zip(
            *itertools.islice(unread, len(settings[name]) * protocol.folds), strict=True
        )
        by_fold = np.reshape(c, (-1, protocol.folds))
        best = int(np.nansum(by_fold, axis=1).argmax())
        fold = int(np.nan_to_num(by_fold[best]).argmax())
        models[name] = backends.load(weights[best * protocol.folds + fold])
        tried += [
            Tried(name, each, tuple(by_fold[at].tolist()), fold + 1 if at == best else None)
            for at, each in enumerate(settings[name])
        ]
    return models, tried


def _settings(
    backends: Backends, name: str, protocol: Protocol, seed: int
) -> Sequence[Mapping[str, Any]]:
    fixed = protocol.fixed.get(name, {})
    if name == DEEPHIT and protocol.authors:
        return [{"preset": "authors", **fixed}]
    return candidate_settings(backends.search_space(name), fixed, protocol.trials, seed)


def _fit_fold(
    backends: Backends,
    data: Development,
    name: str,
    settings: Mapping[str, Any],
    fold: int,
    seed: int,
) -> tuple[bytes, float]:
    """The model trained without a fold, and its time-dependent C there, averaged over causes."""
    taught, held = data.fold != fold, data.fold == fold
    model = backends.fit(
        name,
        data.inputs.take(taught),
        data.days[taught],
        data.cause[taught],
        patient=data.patient[taught],
        causes=max(*CAUSES, data.cause.max()),
        seed=seed,
        settings=settings,
    )
    curves = model.incidence(data.inputs.take(held), data.grid)
    seen, grid, found = FollowUp.of(data.days[held], data.cause[held]), np.array(data.grid), []
    for of in CAUSES:
        with contextlib.suppress(TooFewEvents):
            horizon = Horizon(seen.censoring_all_but(of), of, grid[-1])
            found.append(ranking.time_dependent_c(horizon, curves[:, of - 1], grid).value)
    return backends.save(model), float(np.mean(found)) if found else np.nan
