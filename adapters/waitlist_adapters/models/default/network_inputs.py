"""Choose what the networks read, each value scaled by how much it has mattered so far."""

import attrs
import numpy as np

from waitlist.domain.features import SEQUENCE
from waitlist.domain.fields import LABS
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Column, Floats
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.default import knowledge
from waitlist_adapters.models.default.basis import groups_of
from waitlist_adapters.models.default.intervals import Intervals
from waitlist_adapters.models.default.learning import InputRoles
from waitlist_adapters.models.default.serving import Ensemble
from waitlist_adapters.models.encoding import Term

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


def with_network_inputs(
    ensemble: Ensemble, data: TrainingData, terms: tuple[Term, ...], intervals: Intervals
) -> tuple[Ensemble, InputRoles]:
    """`data.terms` are those of the additive hazards, and `terms` all that are encoded."""
    basis, coefficients, group = (
        ensemble.basis,
        ensemble.coefficients[0, : data.causes],
        groups_of(data.terms),
    )
    events = np.bincount(intervals.cause, intervals.event, data.causes + 1)[1:]
    strength = events @ np.array([basis.strengths(each) for each in coefficients]) / events.sum()
    effect = np.sqrt(np.bincount(group, strength) / np.bincount(group))[group] / _FULL_EFFECT
    changes = knowledge.changes_with_time(data)
    relevance = effect.clip(np.where(changes, _LEAST_OF_THE_DAY, _LEAST_RELEVANCE), 1)
    matters = (relevance >= _RELEVANT_FACT) & (np.bincount(group)[group] <= _MOST_LEVELS)
    entering = np.flatnonzero(changes | matters | (data.last_x is None))
    fixed = ~basis.in_columns(changes)
    by_cause = np.sqrt(events / events.max())

    def per_input(terms: Column, indices: Column | float, sums: Column | float) -> Column:
        return np.r_[terms[entering], np.resize(indices, data.causes), np.resize(sums, data.causes)]

    sign, acts = knowledge.effects_on_death(data)
    death = np.arange(1, data.causes + 1) == Cause.DEATH
    auxiliary_target = np.isin(
        [term.name for term in data.terms], [*LABS, "urgency_points", "karnofsky"]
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
        sequence=_sequence(terms),
        sums=coefficients * fixed * changes.any(),
        relevance=per_input(relevance, by_cause, by_cause**0.5),
    )
    return ensemble, roles


def _sequence(terms: tuple[Term, ...]) -> Floats:
    """From the encoded columns of the sequence, and a 1, back to its steps, oldest first."""
    terms = tuple(term for term in terms if term.name in SEQUENCE)
    matrix = np.zeros((len(terms) + 1, len(SEQUENCE)))
    for row, term in enumerate(terms):
        matrix[[row, -1], SEQUENCE.index(term.name)] = term.scale, term.mean
    steps = matrix.reshape(len(matrix), -1, len(_STEP_SCALES)) * _STEP_SCALES
    return steps[:, steps[:, :, 0].any(axis=0)][:, ::-1]
