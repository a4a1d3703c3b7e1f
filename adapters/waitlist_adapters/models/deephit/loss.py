"""The three terms of DeepHit's loss, each given for every network at once."""

from typing import Self

import attrs
import numpy as np
import torch
from torch import Tensor

from waitlist.domain.table import Floats, Ints
from waitlist_adapters.models.deephit import Settings
from waitlist_adapters.models.hazards import locate

_LEAST_MASS = 1e-12


@attrs.frozen(eq=False)
class Outcomes:
    """How some rows ended, as masks with the rows last."""

    #: Shape (cells, rows): how much of each cell's mass agrees with what was seen.
    agrees: Tensor
    #: Shape (causes, rows): 1 for the cause that a row had.
    cause: Tensor
    #: Shape (bins, rows): 1 for the bin in which a row ended, and 1 for each bin before that.
    ended: Tensor
    outlasted: Tensor

    @classmethod
    def of(cls, days: Ints, cause: Ints, causes: int, edges: Floats, device: torch.device) -> Self:
        """A censored row agrees with all mass after its bin, and with the rest of that bin."""
        index, part = locate(edges, days)
        bins = np.arange(len(edges) - 1)[:, None]
        ended, had = bins == index, np.arange(1, causes + 1)[:, None] == cause
        to_come = ((bins > index) + ended * (1 - part)) * (cause == 0)
        agrees = np.vstack([*(had[:, None] * ended + to_come), cause == 0])
        masks = agrees, had, ended, bins < index
        return cls(*(torch.tensor(mask, dtype=torch.float32, device=device) for mask in masks))


def total_loss(mass: Tensor, outcomes: Outcomes, weight: Tensor, settings: Settings) -> Tensor:
    """`mass` is (networks, cells, rows), and `weight` is (networks, rows) with a mean near 1."""
    loss = settings.likelihood * likelihood_loss(mass, outcomes, weight)
    if not (settings.ranking or settings.calibration):
        return loss
    incidence = cumulative(mass, len(outcomes.ended))
    ranking = ranking_loss(incidence, outcomes, weight, settings.sigma)
    calibration = calibration_loss(incidence, outcomes, weight)
    return loss + settings.ranking * ranking + settings.calibration * calibration


def cumulative(mass: Tensor, bins: int) -> Tensor:
    """The incidence by the end of each bin, in the shape (networks, causes, bins, rows)."""
    return mass.new_ones(bins, bins).tril() @ torch.unflatten(mass[:, :-1], 1, (-1, bins))


def likelihood_loss(mass: Tensor, outcomes: Outcomes, weight: Tensor) -> Tensor:
    """The mean over rows of minus the log of the mass that agrees with what was seen."""
    return -(weight * torch.log((mass * outcomes.agrees).sum(dim=1) + _LEAST_MASS)).mean(dim=1)


def ranking_loss(incidence: Tensor, outcomes: Outcomes, weight: Tensor, sigma: float) -> Tensor:
    """exp(−(F_i(t) − F_j(t)) / σ), where i had the cause in bin t and j outlasted that bin.

    It is summed over i and averaged over j and the causes, as in the released DeepHit. Each
    term is a factor of i times a factor of j, so summing by bin needs no matrix of pairs.
    """
    _, causes, _, rows = incidence.shape
    factor, weight = torch.exp(incidence / sigma), weight[:, None, None]
    had_it = (weight * (outcomes.cause[:, None] * outcomes.ended) / factor).sum(dim=3)
    outlasted = (weight * outcomes.outlasted * factor).sum(dim=3)
    return (had_it * outlasted).sum(dim=(1, 2)) / (causes * rows)


def calibration_loss(incidence: Tensor, outcomes: Outcomes, weight: Tensor) -> Tensor:
    """The mean squared gap between the incidence in a row's last bin and what it had by then."""
    gap = (incidence * outcomes.ended).sum(dim=2) - outcomes.cause
    return (weight[:, None] * gap.square()).mean(dim=(1, 2))
