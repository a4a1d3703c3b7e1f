"""Turn other centres' summaries into a prior for this centre's fit.

This is a random-effects meta-analysis of all the parameters at once. Each centre's parameters are
common ones plus deviations of its own. How far each kind of parameter varies between centres is
learned, so an effect that is alike everywhere is shared, and one that is not stays local.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import attrs
import numpy as np
from scipy.linalg import cho_factor, cho_solve, inv

from waitlist.domain.table import Bools, Column, Floats
from waitlist_adapters.models.default.fading import Design
from waitlist_adapters.models.default.parameters import LEVEL, MULTIPLIERS, OFFSETS, SHARED
from waitlist_adapters.models.default.prior import JointPrior, Prior
from waitlist_adapters.models.default.summary import Summary

_ROUNDS = 4
#: How many centres' worth of evidence it takes to move a variance between centres.
_STRENGTH = 2.0
#: Ridge penalties for each row: one that only settles ties, and one for a regression on patients.
_EXACT, _CAUTIOUS = 1e-6, 0.1


class Columns(NamedTuple):
    """A centre's design on the reference rows, and the columns that the other centre has too."""

    design: Design
    shared: Bools


def translation(theirs: Columns, ours: Columns, training: Design) -> Floats:
    """The matrix that turns our parameters into theirs, without the baseline's steps.

    A column of theirs that we lack gets 0, which is the same as fitting their rows without it. The
    effect of a column of ours that they lack is borne by the shared columns, as far as those
    predict it in our `training` rows.
    """
    matrix = np.zeros((SHARED + len(theirs.shared), SHARED + len(ours.shared)))
    matrix[range(SHARED), range(SHARED)] = 1
    for offset, fading in enumerate([False, True], OFFSETS.start):
        own, other = ours.design.fades == fading, theirs.design.fades == fading
        shared, target = own & ours.shared, np.flatnonzero(other & theirs.shared)
        mapped = _regression(theirs.design.columns[target], ours.design.columns[shared], _EXACT)
        lacking = own & ~shared
        implied = _regression(training.columns[shared], training.columns[lacking], _CAUTIOUS)
        rows = np.r_[offset, SHARED + target]
        matrix[np.ix_(rows, SHARED + np.flatnonzero(shared))] = mapped
        matrix[np.ix_(rows, SHARED + np.flatnonzero(lacking))] = mapped @ implied[1:]
        matrix[offset, SHARED + np.flatnonzero(lacking)] += implied[0]
    return matrix


def _regression(predictors: Column, responses: Column, penalty: float) -> Floats:
    """The intercept and then the slopes of each response, as (1 + predictors, responses)."""
    rows = predictors.shape[1]
    design = np.vstack([np.ones(rows), predictors])
    ridge = np.diag(np.r_[0, np.full(len(predictors), penalty * rows)])
    return np.linalg.solve(design @ design.T + ridge, design @ responses.T)


@attrs.frozen(eq=False)
class Contribution:
    """One centre's summary of a cause, and the matrix that turns our parameters into its own."""

    summary: Summary
    matrix: Floats
    #: Which of its parameters add to the lasting part of the index, and which to the fading part.
    parts: Bools

    @classmethod
    def of(cls, summary: Summary, matrix: Floats, fades: Bools) -> Self:
        parts = np.zeros((2, len(summary.values)), bool)
        parts[:, OFFSETS], parts[:, -len(fades) :] = np.eye(2), [~fades, fades]
        return cls(summary, matrix, parts)

    def likelihood(self, near: Floats) -> tuple[Floats, Floats]:
        """The score and the information in our parameters, for values `near` these.

        The link and the fading multiply the index. The summary knows only what they would do to
        that centre's own index, which is fitted to its noise too, and scaling that up would look
        like a gain. So what they multiply is exchanged here for the common index.
        """
        score, information, theirs, _ = self.summary
        own_parts, common = self.parts * theirs, self.matrix @ near
        across = own_parts @ information
        scaling = np.zeros_like(across)
        scaling[:, MULTIPLIERS] = np.linalg.lstsq(
            across @ own_parts.T, across[:, MULTIPLIERS], 1e-6
        )[0]
        exchanged, scaled_by = self.parts * (common - theirs), scaling @ (common - theirs)

        # The parameters that act at that centre as ours do, and their slopes in ours.
        alike = common + scaled_by @ exchanged
        slopes = (1 + scaled_by @ self.parts)[:, None] * self.matrix
        slopes += exchanged.T @ (scaling @ self.matrix)
        gradient = score - information @ (alike - slopes @ near)
        gradient -= information[LEVEL] * _convexity(information, alike - theirs)
        return gradient @ slopes, slopes.T @ information @ slopes


def _convexity(information: Floats, step: Floats) -> float:
    """How far a `step` in the parameters raises the log of the expected events, beyond its line.

    A hazard is the exponential of its index, so a step that raises some rows and lowers others adds
    half its variance. A quadratic summary misses that, and would put the pooled hazard too high.
    """
    slope, events = information @ step, information[LEVEL, LEVEL]
    return float(step @ slope / events - (slope[LEVEL] / events) ** 2) / 2


def pooled_prior(
    prior: Prior, between: Floats, own: Contribution, others: Sequence[Contribution], caution: float
) -> tuple[Prior, JointPrior]:
    """The prior of the common parameters, and then what the `others` leave of it for this centre.

    `between` is the variance of each parameter between centres, before any data. This centre's
    `own` summary helps only to learn the variances, as its rows are then fitted in full.
    """
    variance, mean, centres = between, own.summary.values, [own, *others]
    events = sum(centre.summary.events for centre in centres)
    for _ in range(_ROUNDS):
        of_common = [_about_common(*centre.likelihood(mean), variance) for centre in centres]
        score, information = _summed(of_common)
        prior = prior.learned_from(score, information, events, caution)
        mean, covariance = _posterior(prior, score, information)

        # MacKay's update again: the squared deviations, over how many of them the data determines.
        squares = sum((variance * (s - i @ mean)) ** 2 for s, i in of_common)
        determined = variance * sum(
            i.diagonal() - np.einsum("ij,ij->i", i @ covariance, i) for _, i in of_common
        )
        relative = squares / np.where(between > 0, between, 1)
        total, count = (np.bincount(prior.group, each) for each in (relative, determined))
        variance = between * ((total + _STRENGTH) / (count + _STRENGTH))[prior.group]

    of_common = [_about_common(*centre.likelihood(mean), variance) for centre in others]
    mean, covariance = _posterior(prior, *_summed(of_common))
    return prior, JointPrior(mean, inv(covariance + np.diag(variance)))


def shifted_prior(prior: Prior, others: Sequence[Contribution]) -> JointPrior:
    """What is left of a `prior` by the others' summaries of a shift away from its mean.

    The hazard of death is pooled over centres that transplant quickly and slowly. So what turns it
    into the hazard without a transplant is pooled over the same centres, with no deviations.
    """
    score, information = _summed(
        [
            (
                each.summary.score @ each.matrix,
                each.matrix.T @ each.summary.information @ each.matrix,
            )
            for each in others
        ]
    )
    precision = prior.precision(information)
    return JointPrior(prior.mean + np.linalg.solve(precision, score), precision)


def _about_common(score: Floats, information: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """A centre's score and information once its own deviations are integrated out."""
    deviation = np.sqrt(variance)
    scaled = information * deviation
    factor = cho_factor(np.eye(len(variance)) + deviation[:, None] * scaled)
    absorbed = cho_solve(factor, scaled.T).T
    return score - absorbed @ (deviation * score), information - absorbed @ scaled.T


def _summed(likelihoods: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    scores, informations = zip(*likelihoods, strict=True)
    return np.sum(scores, axis=0), np.sum(informations, axis=0)


def _posterior(prior: Prior, score: Floats, information: Floats) -> tuple[Floats, Floats]:
    covariance = inv(prior.precision(information))
    return prior.mean + covariance @ (score - information @ prior.mean), covariance
