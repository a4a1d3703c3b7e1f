"""Fit the model by penalised Poisson regression, with any other centres' summaries as its prior."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.linalg import block_diag

from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.model_card import FEWEST_PATIENTS
from waitlist.domain.table import Bools, Floats, Table
from waitlist.survival.two_courses import time_in_intervals
from waitlist_adapters.models.after_transplant.serving import RANGED, TRAITS, PiecewiseModel
from waitlist_adapters.models.after_transplant.terms import (
    EDGES,
    OF_THE_DONOR,
    PRIOR_DEVIATION,
    PRIOR_MEAN,
    PUBLISHED_LOG_RATES,
    SHAPES,
    TERMS,
    terms_of,
    with_wait,
)
from waitlist_adapters.models.default.summary import held_by_enough, small_cells, without_entries

_SIZE, _INTERVALS, _SAMPLES = len(PRIOR_MEAN), len(EDGES) - 1, 40
_IS_LEVEL = np.tile(np.array(list(TERMS)) == "level", 2)
#: In log rates: how far one interval strays from the smooth curve, and one centre from the others.
_STEP_DEVIATION, _BETWEEN_CENTRES = 0.35, np.where(_IS_LEVEL, 0.2, PRIOR_DEVIATION / 4) ** 2
#: The data choose among these multiples of the prior's deviations, so a wrong prior gives way.
_WIDTHS = (0.5, 1, 2, 4)
#: The change that is foretold is shrunk toward none with the weight of this many patients.
_PATIENTS_OF_NO_CHANGE = 5
#: A kind of donor with fewer recipients is compared with the recipients of both kinds.
_FEWEST_OF_A_KIND = 50

Quadratic = tuple[Floats, Floats]


def train(
    recipients: TrainingRows,
    waits: TrainingRows | None,
    others: Sequence[PiecewiseModel],
    seed: int,
) -> PiecewiseModel:
    """Learn from `recipients` as they were at the operation, and from the `waits` before it."""
    x, died = terms_of(recipients.inputs), recipients.cause > 0
    at_risk = time_in_intervals(
        EDGES, np.where(died, np.maximum(recipients.days - 0.5, 0.5), recipients.days)
    )
    deaths = died[:, None] & (
        np.searchsorted(EDGES[1:], recipients.days)[:, None] == range(_INTERVALS)
    )
    # What rests on a few patients is not learned, so that no stored number describes them.
    enough = died.sum() >= FEWEST_PATIENTS
    learned = np.tile(_held(x) & enough, 2) | _IS_LEVEL
    pooled = _added([_allowing_for_centre(other.score, other.information) for other in others])

    values = np.r_[PRIOR_MEAN, np.zeros(_INTERVALS)]
    for _ in range(50):
        score, information = _likelihood(x, deaths, at_risk, values, learned)
        own = _without_steps(score, information)
        mean, precision = _prior(_allowing_for_centre(*own), pooled)
        whole = block_diag(precision, np.eye(_INTERVALS) / _STEP_DEVIATION**2)
        pull = np.r_[precision @ mean, np.zeros(_INTERVALS)]
        step = np.linalg.solve(whole + information, score + pull) - values
        values += step / max(1, abs(step).max())
        if abs(step).max() < 1e-6:
            break

    fit = values[:_SIZE]
    score, information = _shareable(*own, fit, x, learned & enough)
    root = np.linalg.cholesky(np.linalg.inv(precision + information))
    errors = np.random.default_rng(seed).standard_normal((_SAMPLES // 2, _SIZE)) @ root.T
    reached = int(np.sum((at_risk > 0).sum(axis=0) >= FEWEST_PATIENTS))
    count = max([reached, *(len(other.baseline) for other in others)])
    progression, spread = _progression(waits, fit.reshape(2, -1).T @ SHAPES[:, :count])
    donor_ages, limits, seen = _population(recipients.inputs, others)
    return PiecewiseModel(
        horizon=EDGES[count],
        baseline=(PUBLISHED_LOG_RATES + values[_SIZE:])[:count],
        coefficients=np.vstack([fit, fit + errors, fit - errors]).reshape(1 + _SAMPLES, 2, -1),
        progression=progression,
        spread=spread,
        donor_ages=donor_ages,
        limits=limits,
        seen=seen,
        score=score,
        information=information,
        recipients=len(x) * enough,
    )


def _held(x: Floats) -> Bools:
    return held_by_enough(x.T, np.arange(len(x))) if len(x) else np.zeros(len(TERMS), bool)


def _likelihood(
    x: Floats, deaths: Bools, at_risk: Floats, values: Floats, learned: Bools
) -> Quadratic:
    """The log-likelihood near `values`, as score · θ − θ' information θ / 2."""
    gradient, information = np.zeros(len(values)), np.zeros((len(values),) * 2)
    for interval, shapes in enumerate(SHAPES.T):
        rows = np.flatnonzero(at_risk[:, interval])
        # This maps a recipient's terms, the first of which is 1, to the slopes in all the values.
        slopes = np.hstack(
            [np.kron(shapes, np.eye(len(TERMS))), np.zeros((len(TERMS), _INTERVALS))]
        )
        slopes[0, _SIZE + interval] = 1
        own = x[rows]
        rate = np.exp(PUBLISHED_LOG_RATES[interval] + own @ (slopes @ values))
        expected = at_risk[rows, interval] * rate
        slopes[:, :_SIZE] *= learned
        gradient += (deaths[rows, interval] - expected) @ own @ slopes
        information += slopes.T @ ((own.T * expected) @ own) @ slopes
    return gradient + information @ values, information


def _without_steps(score: Floats, information: Floats) -> Quadratic:
    """Integrate out each interval's own step, which stays with its centre."""
    steps = information[_SIZE:, _SIZE:] + np.eye(_INTERVALS) / _STEP_DEVIATION**2
    through = np.linalg.solve(steps, information[_SIZE:, :_SIZE]).T
    shared = information[:_SIZE, :_SIZE] - through @ information[_SIZE:, :_SIZE]
    return score[:_SIZE] - through @ score[_SIZE:], shared


def _allowing_for_centre(score: Floats, information: Floats) -> Quadratic:
    """What a centre says of the values that all centres share."""
    kept = np.linalg.inv(np.eye(_SIZE) + information * _BETWEEN_CENTRES)
    return kept @ score, kept @ information


def _added(summaries: Sequence[Quadratic]) -> Quadratic:
    nothing = (np.zeros(_SIZE), np.zeros((_SIZE, _SIZE)))
    scores, informations = zip(nothing, *summaries, strict=True)
    return np.sum(scores, axis=0), np.sum(informations, axis=0)


def _prior(own: Quadratic, pooled: Quadratic) -> Quadratic:
    """This centre's mean and precision: the prior of the best width, updated by other centres."""
    score, information = _added([own, pooled])
    surprise = score - information @ PRIOR_MEAN

    def log_evidence(widths: tuple[float, ...]) -> float:
        deviation = PRIOR_DEVIATION * np.where(_IS_LEVEL, *widths)
        scaled = np.eye(_SIZE) + information * np.outer(deviation, deviation)
        explained = (surprise * deviation) @ np.linalg.solve(scaled, surprise * deviation)
        return float(
            (explained - np.linalg.slogdet(scaled)[1]) / 2 - 2 * np.sum(np.log(widths) ** 2)
        )

    widths = max(product(_WIDTHS[1:], _WIDTHS), key=log_evidence)
    precision = np.diag((PRIOR_DEVIATION * np.where(_IS_LEVEL, *widths)) ** -2)
    covariance = np.linalg.inv(precision + pooled[1])
    mean = covariance @ (precision @ PRIOR_MEAN + pooled[0])
    return mean, np.linalg.inv(covariance + np.diag(_BETWEEN_CENTRES))


def _shareable(
    score: Floats, information: Floats, fit: Floats, x: Floats, given: Bools
) -> Quadratic:
    """The summary, less any sum over a combination of traits that few recipients have."""
    if not given.any():
        return _added([])
    gradient, withheld = score - information @ fit, small_cells(x.T, np.arange(len(x)))
    withheld &= np.outer(given, given)[: len(TERMS), : len(TERMS)] & ~np.eye(len(TERMS), dtype=bool)
    information = without_entries(np.tile(withheld, (2, 2)), information) * np.outer(given, given)
    return (gradient + information @ fit) * given, information


def _progression(waits: TrainingRows | None, effects: Floats) -> tuple[Floats, Floats]:
    """Regress the change in every term by the operation on today's terms and the days until it."""
    size = with_wait(np.ones(len(TERMS)), np.zeros(())).size
    if waits is None or len(waits.last_inputs) < FEWEST_PATIENTS:
        return np.zeros((size, len(TERMS))), np.zeros(effects.shape[1])
    then, today = terms_of(waits.last_inputs), terms_of(waits.inputs)
    given = _held(then) | _IS_LEVEL[: len(TERMS)]
    change = (then[waits.about["listing"]] - today) * given
    design = with_wait(today * (given & ~OF_THE_DONOR), waits.days.astype(float))
    weight = waits.weight * len(then) / waits.weight.sum()
    weighted = design.T * weight
    ridge = _PATIENTS_OF_NO_CHANGE * np.eye(size)
    slopes = np.linalg.solve(weighted @ design + ridge, weighted @ change)
    residual = (change - design @ slopes) @ effects
    return slopes, np.sqrt(weight @ residual**2 / weight.sum())


def _population(inputs: Table, others: Sequence[PiecewiseModel]) -> tuple[Floats, Floats, Bools]:
    """The usual donors' ages, the limits and the traits of these recipients and the others'."""
    ages, limits = [], []
    for living in (0, 1):
        kind = inputs.take(inputs["living_donor"] == living)
        known = kind["donor_age"][~np.isnan(kind["donor_age"])]
        theirs = [other.donor_ages[living] for other in others] or [TERMS["donor_age"].typical]
        ages.append(np.mean(known if len(known) >= FEWEST_PATIENTS else theirs).round())
        compared = kind if len(kind) >= _FEWEST_OF_A_KIND else inputs
        limits.append([_limits(compared[name]) for name in RANGED])
    every = np.array([limits, *(other.limits for other in others)])
    widest = np.stack([np.fmin.reduce(every[..., 0]), np.fmax.reduce(every[..., 1])], axis=-1)
    seen = np.array([np.sum(inputs[name] == 1) for name in TRAITS]) >= FEWEST_PATIENTS
    return np.array(ages), widest, np.any([seen, *(other.seen for other in others)], axis=0)


def _limits(values: Floats) -> tuple[float, float]:
    """The 1st and 99th percentiles, moved in to five patients and then out to multiples of 5."""
    known = np.sort(values[~np.isnan(values)])
    if len(known) < 2 * FEWEST_PATIENTS:
        return np.nan, np.nan
    beyond = max(FEWEST_PATIENTS - 1, len(known) // 100)
    return 5 * np.floor(known[beyond] / 5), 5 * np.ceil(known[-1 - beyond] / 5)
