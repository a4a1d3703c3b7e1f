"""Train the default model: additive hazards, then products of features, then networks."""

from statistics import NormalDist

import attrs
import numpy as np
from numpy.random import Generator

from waitlist.domain.errors import InvalidValue
from waitlist.domain.features import SEQUENCE
from waitlist.domain.fields import LABS
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Bools, Column, Floats, Ints, factorize
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.default import Settings, knowledge
from waitlist_adapters.models.default.additive import Additive, promising_pairs
from waitlist_adapters.models.default.basis import Basis, products
from waitlist_adapters.models.default.intervals import Intervals
from waitlist_adapters.models.default.prior import Kind, Prior
from waitlist_adapters.models.default.serving import Ensemble
from waitlist_adapters.models.encoding import Term

POSTERIOR_SAMPLES = 40
#: Time grows with the cube of the terms.
MOST_TERMS = 1000

_SCREENING_ROUNDS = 2
#: With fewer patients who had an event, networks find nothing that holds up.
_FEWEST_FOR_NETWORKS = 500
#: An effect this large enters the networks at full size. Of a caller's arrays none enters below
#: the first share, and no value of the day below the second.
_FULL_EFFECT, _LEAST_RELEVANCE, _LEAST_OF_THE_DAY = 0.3, 0.05, 0.5
#: A fixed fact tells a network who a candidate is, and so lets it memorise their outcome. One that
#: matters less than this, or has more levels, enters only through the sum of all such effects.
_RELEVANT_FACT, _MOST_LEVELS = 0.4, 4
#: How hard the networks' weights from a value of the day, and from any other, are pulled to 0.
_SPARSITY = 0.002, 0.03
#: These bring the time and the logs of the labs in a step to about the same spread.
_STEP_SCALES = np.array([0.25, 1, 3, 2, 20, 4])
_CHUNK = 4096


def train(data: TrainingData, settings: Settings) -> Ensemble:
    additive = np.array([term.name not in SEQUENCE for term in data.terms], dtype=bool)
    if additive.sum() > MOST_TERMS:
        raise InvalidValue(
            f"the default model takes at most {MOST_TERMS:,} numbers and category levels, and "
            f"these features make {additive.sum():,}; leave some out"
        )
    rng, intervals = np.random.default_rng(data.seed), Intervals.of(data)
    own = attrs.evolve(data, terms=tuple(t for t in data.terms if t.name not in SEQUENCE))
    basis, models = _additive_hazards(own, additive, intervals, settings)
    sampled = zip(
        *(model.posterior_samples(POSTERIOR_SAMPLES, rng) for model in models), strict=True
    )
    links, coefficients = (np.stack(by_cause, axis=1) for by_cause in sampled)
    with_event = len(np.unique(data.patient[data.cause > 0]))
    if len(data.about):
        links[1:] += _errors_of_form(data.causes, with_event, links.shape[-1], rng)
    ensemble = Ensemble(
        basis,
        intervals.edges,
        links,
        coefficients,
        relevance=np.zeros(data.causes),
        entering=np.zeros(0, np.int64),
        additive=additive,
        additive_share=np.ones(data.causes + (len(data.about) > 0)),
        presumed=np.array([Cause.DEATH] * knowledge.starts_from_meld(own), np.int64),
    )
    if not settings.networks or with_event < _FEWEST_FOR_NETWORKS:
        return ensemble
    ensemble = attrs.evolve(ensemble, sequence=_sequence(data.terms))
    effective_parameters = np.array([model.effective_parameters for model in models])
    del models
    return _with_networks(ensemble, data, own, intervals, effective_parameters, settings, rng)


def _additive_hazards(
    data: TrainingData, additive: Bools, intervals: Intervals, settings: Settings
) -> tuple[Basis, list[Additive]]:
    """`data.terms` describe the `additive` columns of `data.x`."""
    basis, group = Basis.fit(data.x, additive, knowledge.in_points(data)), _groups(data.terms)
    columns = np.empty((len(group) + len(basis.bent), len(data)), np.float32)
    for start in range(0, len(data), _CHUNK):
        normalised = basis.normalised(data.x[start : start + _CHUNK, additive].astype(float))
        columns[:, start : start + _CHUNK] = basis.columns(normalised.astype(np.float32))

    sign, acts = knowledge.effects_on_death(data)
    models = []
    for cause in range(1, data.causes + 1):
        caution = settings.caution * knowledge.shrinkage_factor(data, cause)
        model = Additive(intervals, cause, caution, knowledge.published_hazard(data, cause))
        used = acts | (cause != Cause.DEATH)
        prior = knowledge.prior_of_terms(data, group, cause) + Prior.of(Kind.BEND, basis.bent)
        model.extend(prior, np.r_[used, used[basis.bent]])
        if cause == Cause.DEATH and sign.any():
            model.hold(basis.extreme_slopes(sign))
        model.improve(columns, steps=5)
        models.append(model)

    for _ in range(_SCREENING_ROUNDS):
        pairs = promising_pairs(
            models, basis, columns[: len(group)], group, data.patient, settings.products
        )
        if not len(pairs):
            break
        basis = attrs.evolve(basis, pairs=np.vstack([basis.pairs, pairs]))
        columns = np.vstack([columns, products(columns, pairs)])
        for cause, model in enumerate(models, 1):
            used = (acts & (sign == 0))[pairs].all(axis=1) | (cause != Cause.DEATH)
            model.extend(Prior.of(Kind.PRODUCT, np.arange(len(pairs))), used)
            model.improve(columns, steps=2)
    for model in models:
        model.improve(columns, steps=4)
    return basis, models


def _with_networks(
    ensemble: Ensemble,
    data: TrainingData,
    own: TrainingData,
    intervals: Intervals,
    effective_parameters: Floats,
    settings: Settings,
    rng: Generator,
) -> Ensemble:
    """Choose what the networks read, scaled by how much each has mattered, and train them."""
    from waitlist_adapters.models.default.learning import InputRoles, with_networks

    basis, coefficients, group = ensemble.basis, ensemble.coefficients[0], _groups(own.terms)
    events = np.bincount(intervals.cause, intervals.event, data.causes + 1)[1:]
    strength = events @ np.array([basis.strengths(each) for each in coefficients]) / events.sum()
    effect = np.sqrt(np.bincount(group, strength) / np.bincount(group))[group] / _FULL_EFFECT
    changes = knowledge.changes_with_time(own)
    relevance = effect.clip(np.where(changes, _LEAST_OF_THE_DAY, _LEAST_RELEVANCE), 1)
    matters = (relevance >= _RELEVANT_FACT) & (np.bincount(group)[group] <= _MOST_LEVELS)
    entering = np.flatnonzero(changes | matters | (data.last_x is None))
    fixed = np.r_[~changes, ~changes[basis.bent], ~changes[basis.pairs].any(axis=1)]
    by_cause = np.sqrt(events / events.max())

    def per_input(terms: Column, indices: Column | float, sums: Column | float) -> Column:
        return np.r_[terms[entering], np.resize(indices, data.causes), np.resize(sums, data.causes)]

    sign, acts = knowledge.effects_on_death(own)
    death = np.arange(1, data.causes + 1) == Cause.DEATH
    auxiliary_target = np.isin(
        [term.name for term in own.terms], [*LABS, "urgency_points", "karnofsky"]
    )
    roles = InputRoles(
        sign=per_input(sign, death, 0),
        acts=per_input(acts, death, death),
        sparsity=np.where(per_input(changes, *[bool(changes.any())] * 2), *_SPARSITY),
        auxiliary_target=per_input(auxiliary_target, False, False),
    )
    ensemble = attrs.evolve(
        ensemble,
        entering=entering,
        sums=coefficients * fixed * changes.any(),
        relevance=per_input(relevance, by_cause, by_cause**0.5),
    )
    return with_networks(ensemble, data, intervals, roles, effective_parameters, settings, rng)


def _errors_of_form(causes: int, events: int, parts: int, rng: Generator) -> Floats:
    """For each sample, a shift and a tilt of each cause's link, as (samples, causes, 1, parts).

    A posterior supposes that the model has the right form, and on a waiting list it never quite
    has. The tilt turns about an index of 1, so it widens most the range of those at low risk.
    """
    evenly = [
        NormalDist().inv_cdf((rank + 0.5) / POSTERIOR_SAMPLES) for rank in range(POSTERIOR_SAMPLES)
    ]
    deviations = np.array(
        [knowledge.error_of_form(cause, events) for cause in range(1, causes + 1)]
    )
    shift, tilt = (
        rng.permuted(np.tile(np.c_[evenly], (2, 1, causes)), axis=1) * deviations.T[:, None]
    )
    errors = np.zeros((POSTERIOR_SAMPLES, causes, 1, parts))
    errors[:, :, 0, 0], errors[:, :, 0, 1] = shift - tilt, tilt
    return errors


def _groups(terms: tuple[Term, ...]) -> Ints:
    """The levels of a category share a group, and every other term has its own."""
    return factorize((term.feature, term.level is None and term.kind) for term in terms)[0]


def _sequence(terms: tuple[Term, ...]) -> Floats:
    """From the encoded columns of the sequence, and a 1, back to its steps, oldest first."""
    terms = tuple(term for term in terms if term.name in SEQUENCE)
    matrix = np.zeros((len(terms) + 1, len(SEQUENCE)))
    for row, term in enumerate(terms):
        matrix[[row, -1], SEQUENCE.index(term.name)] = term.scale, term.mean
    steps = matrix.reshape(len(matrix), -1, len(_STEP_SCALES)) * _STEP_SCALES
    return steps[:, steps[:, :, 0].any(axis=0)][:, ::-1]
