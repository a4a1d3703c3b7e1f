"""What one centre's rows say about a cause, in a form that can leave the centre.

It is the quadratic approximation to the log-likelihood at the centre's own fit: a score vector and
an information matrix. Every entry is a sum over patients. docs/methods/pooling.md says what they
reveal.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from waitlist.domain.model_card import FEWEST_PATIENTS
from waitlist.domain.table import Bools, Column, Floats, Ints, run_starts
from waitlist_adapters.models.backend import SUMMARY, Arrays
from waitlist_adapters.models.default.additive import Additive
from waitlist_adapters.models.default.basis import Basis
from waitlist_adapters.models.default.parameters import SHARED

#: Beside the causes, this names how death without a transplant differs from death.
UNTREATED = 0
_STORED = ("hazards", "score", "information", "values", "events")
#: A term sorts patients into groups if this share of the rows has one and the same value.
_GROUPING_SHARE = 0.25
#: The bends of a term with no more values than this could single out any one of those values.
_FEW_VALUES = 6


class Summary(NamedTuple):
    """The log-likelihood is `score` · θ − θ' `information` θ / 2, up to a constant."""

    score: Floats
    information: Floats
    #: The fit, near which the approximation holds.
    values: Floats
    #: The patients who had the outcome; 0 if there were too few to say.
    events: int


def stored(summaries: Mapping[int, Summary]) -> Arrays:
    """The summaries of each cause and of `UNTREATED`, with only half of each symmetric matrix."""
    scores, informations, values, events = map(np.array, zip(*summaries.values(), strict=True))
    upper = informations[:, *np.triu_indices(scores.shape[1])].astype(np.float32)
    arrays = zip(_STORED, (np.array(list(summaries)), scores, upper, values, events), strict=True)
    return {SUMMARY + name: array for name, array in arrays}


def from_stored(arrays: Arrays) -> dict[int, Summary]:
    hazards, scores, upper, values, events = (arrays[SUMMARY + name] for name in _STORED)
    count, size = scores.shape
    informations, (row, column) = np.zeros((count, size, size)), np.triu_indices(size)
    informations[:, row, column] = informations[:, column, row] = upper
    summaries = map(Summary, scores, informations, values, events.tolist())
    return dict(zip(hazards.tolist(), summaries, strict=True))


def held_by_enough(terms: Column, patient: Ints) -> Bools:
    """Which of the terms (terms, rows) differ from their usual value for enough patients."""
    unusual = terms != np.median(terms, axis=1, keepdims=True)
    by_patient = np.logical_or.reduceat(unusual, np.flatnonzero(run_starts(patient)), axis=1)
    return by_patient.sum(axis=1) >= FEWEST_PATIENTS


class Disclosure(NamedTuple):
    """Which sums over the columns of a design may be given out."""

    #: The columns whose sums are given at all, and the pairs of columns whose sum is withheld.
    given: Bools
    withheld: Bools

    @classmethod
    def of(
        cls, basis: Basis, terms: Column, group: Ints, patient: Ints, pairs: int
    ) -> "Disclosure":
        """Only the first `pairs` products are given, as other centres would not have the rest."""
        few_values = np.array([len(np.unique(term)) <= _FEW_VALUES for term in terms], bool)
        given = np.r_[
            np.ones(len(terms), bool), ~few_values[basis.bent], np.arange(len(basis.pairs)) < pairs
        ]
        in_group = np.eye(group.max() + 1)[group]
        small = in_group.T @ small_cells(terms, patient) @ in_group
        np.fill_diagonal(small, 0)
        made_from = np.array([basis.in_columns(each > 0) for each in in_group.T], float)
        return cls(given, made_from.T @ small @ made_from > 0)


def small_cells(terms: Column, patient: Ints) -> Bools:
    """For two terms that sort patients into groups: is any of their four combinations rare?

    A patient whose rows have several combinations counts as a part of one in each, so the count
    can only be too low.
    """
    grouping = (terms == np.median(terms, axis=1, keepdims=True)).mean(axis=1) >= _GROUPING_SHARE
    above = terms > terms.mean(axis=1, keepdims=True)
    changes = np.flatnonzero(run_starts(patient, *above[grouping]))
    share = 1 / np.bincount(patient[changes])[patient[changes]]
    sides = np.vstack([above[:, changes], ~above[:, changes]]) & np.tile(grouping, 2)[:, None]
    patients = ((sides * share) @ sides.T).reshape(2, len(terms), 2, len(terms))
    return np.any((patients > 0) & (patients < FEWEST_PATIENTS - 1e-9), axis=(0, 2))


def summarise(model: Additive, events: int, disclosure: Disclosure, origin: Floats) -> Summary:
    """Of the shared parameters and the coefficients, as distances from an `origin`.

    The baseline's steps are integrated out.
    """
    steps = np.arange(SHARED, model.first_coefficient)
    rest = np.delete(np.arange(len(model.values)), steps)
    across = model.information[np.ix_(steps, rest)]
    through_steps = np.linalg.solve(
        model.prior.precision(model.information)[np.ix_(steps, steps)], across
    ).T
    information = model.information[np.ix_(rest, rest)] - through_steps @ across
    score = model.score - model.information @ origin
    score = score[rest] - through_steps @ score[steps]

    values = (model.values - origin)[rest]
    gradient = score - information @ values
    information = without_entries(np.pad(disclosure.withheld, (SHARED, 0)), information)
    given = np.r_[np.ones(SHARED, bool), disclosure.given] & model.learned[rest]
    return Summary(
        score=(gradient + information @ values) * given,
        information=information * np.outer(given, given),
        values=values,
        events=events if events >= FEWEST_PATIENTS else 0,
    )


def without_entries(withheld: Bools, information: Floats) -> Floats:
    """Replace each withheld entry by what the parameters with none withheld would imply."""
    scale = np.sqrt(information.diagonal().clip(1e-12))
    correlation, open_ = information / np.outer(scale, scale), ~withheld.any(axis=1)
    among_open = correlation[np.ix_(open_, open_)] + 1e-3 * np.eye(open_.sum())
    implied = correlation[:, open_] @ np.linalg.solve(among_open, correlation[open_])
    # An information matrix has no negative eigenvalue, and the replacement may have made some.
    values, vectors = np.linalg.eigh(np.where(withheld, implied, correlation))
    return (vectors * values.clip(0)) @ vectors.T * np.outer(scale, scale)
