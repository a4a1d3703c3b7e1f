"""Train the default model: additive hazards, then products of features, then networks."""

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Column, Ints, factorize
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.default.additive import Additive
from waitlist_adapters.models.default.basis import Basis, products
from waitlist_adapters.models.default.intervals import Intervals
from waitlist_adapters.models.default.knowledge import doubt, prior_of_terms
from waitlist_adapters.models.default.network import train_networks
from waitlist_adapters.models.default.prior import Kind, Prior
from waitlist_adapters.models.default.screening import promising_pairs
from waitlist_adapters.models.default.serving import Ensemble, hazards_from
from waitlist_adapters.models.default.settings import Settings

DRAWS = 40
#: Time grows with the cube of the terms.
MOST_TERMS = 1000

_SCREENING_ROUNDS = 2
#: With fewer patients who had an event, networks find nothing that holds up.
_FEWEST_FOR_NETWORKS = 300
#: An effect this large enters the networks at full size, and none enters below the least share.
_FULL_EFFECT, _LEAST_RELEVANCE = 0.3, 0.05
_CHUNK = 4096


def train(data: TrainingData, settings: Settings) -> Ensemble:
    if len(data.terms) > MOST_TERMS:
        raise InvalidValue(
            f"the default model takes at most {MOST_TERMS:,} numbers and category levels, and "
            f"these features make {len(data.terms):,}; leave some out"
        )
    rng = np.random.default_rng(data.seed)
    intervals, basis = Intervals.of(data), Basis.fit(data.x)
    group = factorize((term.feature, term.level is None and term.kind) for term in data.terms)[0]
    evened, columns = _expanded(basis, data.x)
    models = [
        Additive(intervals, cause, settings.caution * doubt(data, cause))
        for cause in range(1, data.causes + 1)
    ]
    stages = len(models) + 2
    for cause, model in enumerate(models, 1):
        data.progress("Training", cause - 1, stages)
        model.extend(prior_of_terms(data, group, cause) + Prior.of(Kind.BEND, basis.bent))
        model.improve(columns, steps=5)

    data.progress("Training", stages - 2, stages)
    for _ in range(_SCREENING_ROUNDS):
        pairs = promising_pairs(
            models, basis, columns[: len(group)], group, data.patient, settings.products
        )
        if not len(pairs):
            break
        basis = attrs.evolve(basis, pairs=np.vstack([basis.pairs, pairs]))
        columns = np.vstack([columns, products(columns, pairs)])
        for model in models:
            model.extend(Prior.of(Kind.PRODUCT, np.arange(len(pairs))))
            model.improve(columns, steps=2)
    for model in models:
        model.improve(columns, steps=4)

    data.progress("Training", stages - 1, stages)
    drawn = zip(*(model.draws(DRAWS, rng) for model in models), strict=True)
    links, coefficients = (np.stack(by_cause, axis=1) for by_cause in drawn)
    relevance = _relevance(basis, coefficients[0], group, intervals)
    ensemble = Ensemble(basis, intervals.edges, links, coefficients, relevance)
    if settings.networks and len(np.unique(data.patient[data.cause > 0])) >= _FEWEST_FOR_NETWORKS:
        index = coefficients[0].astype(np.float32) @ columns
        del columns
        inputs, hazards = (
            ensemble.network_inputs(evened, index),
            hazards_from(ensemble.log_hazards(index)),
        )
        layers = train_networks(inputs, hazards, intervals, settings, rng)
        ensemble = attrs.evolve(ensemble, layers=layers)
    data.progress("Training", stages, stages)
    return ensemble


def _expanded(basis: Basis, x: Column) -> tuple[Column, Column]:
    """The evened terms and the basis's columns, in single precision and built in pieces."""
    evened = np.empty(x.shape, np.float32)
    columns = np.empty((x.shape[1] + len(basis.bent), len(x)), np.float32)
    for start in range(0, len(x), _CHUNK):
        rows = slice(start, start + _CHUNK)
        evened[rows] = basis.evened(x[rows])
        columns[:, rows] = basis.columns(evened[rows])
    return evened, columns


def _relevance(basis: Basis, coefficients: Column, group: Ints, intervals: Intervals) -> Column:
    """Scale the networks' inputs by how much each has mattered, so they look there first."""
    events = np.bincount(intervals.cause, intervals.event, len(coefficients) + 1)[1:]
    strength = events @ np.array([basis.strengths(own) for own in coefficients]) / events.sum()
    effect = np.sqrt(np.bincount(group, strength) / np.bincount(group))[group]
    return np.r_[(effect / _FULL_EFFECT).clip(_LEAST_RELEVANCE, 1), np.sqrt(events / events.max())]
