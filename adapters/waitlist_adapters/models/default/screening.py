"""Find the products of two terms that the additive hazards lack."""

from collections.abc import Iterator

import numpy as np

from waitlist.domain.table import Column, Ints
from waitlist_adapters.models.default.additive import Additive
from waitlist_adapters.models.default.basis import Basis

#: Every pair is tried where this many multiplications allow. Beyond that, one of a pair must be
#: among the strongest terms.
_MULTIPLICATIONS, _FEWEST_STRONG = 2 * 10**8, 12


def promising_pairs(
    models: list[Additive], basis: Basis, terms: Column, group: Ints, patient: Ints, most: int
) -> Ints:
    """For each cause, up to `most` new pairs of terms whose product explains what is left over."""
    squares = terms**2
    found = {
        (min(pair), max(pair))
        for model in models
        for pair in _passing(model, basis, terms, squares, group, patient, most)
    }
    return np.array(sorted(found - set(map(tuple, basis.pairs))), dtype=np.int64)


def _passing(
    model: Additive,
    basis: Basis,
    terms: Column,
    squares: Column,
    group: Ints,
    patient: Ints,
    most: int,
) -> Iterator[tuple[int, int]]:
    """Score tests, at a level that allows for the number of pairs tried.

    A pair must pass twice: with the variance that the model expects, and with that seen among
    patients. Either alone is fooled by a value that few patients have.
    """
    by_strength = np.argsort(-basis.strengths(model.coefficients), kind="stable")
    strong = by_strength[: max(_FEWEST_STRONG, _MULTIPLICATIONS // (terms.size + 1))]
    rank = np.argsort(by_strength)
    tried = (rank[strong, None] < rank) & (group[strong, None] != group)
    score = (terms[strong] * model.residual) @ terms.T
    variance = (squares[strong] * model.curvature) @ squares.T * model.repetition
    chi_square = score**2 / (variance + 1) * tried
    level = 2 * np.log(tried.sum() + 10)

    passed = 0
    for place in np.argsort(-chi_square, axis=None, kind="stable")[: 4 * most]:
        if chi_square.flat[place] <= level or passed == most:
            return
        one, other = strong[place // len(terms)], place % len(terms)
        by_patient = np.bincount(patient, terms[one] * terms[other] * model.residual)
        if by_patient.sum() ** 2 > 0.75 * level * (by_patient @ by_patient):
            passed += 1
            yield one, other
