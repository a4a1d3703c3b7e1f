import math

import numpy as np
import pytest
import torch
from pytest import approx

from waitlist_adapters.models.deephit import Settings, training

CPU = torch.device("cpu")
EDGES = np.array([0.0, 30, 60])

# A column for each row. The cells are death in months 1 and 2, transplant in them, and neither.
MASS = torch.tensor(
    [[[0.4, 0.1, 0.1, 0.2],
      [0.2, 0.1, 0.2, 0.2],
      [0.1, 0.2, 0.1, 0.2],
      [0.1, 0.5, 0.2, 0.2],
      [0.2, 0.1, 0.4, 0.2]]]
)  # fmt: skip
# Died in month 1; transplanted in month 2; censored as month 1 ends; censored halfway through 2.
OUTCOMES = training.Outcomes.of(np.array([10, 40, 30, 45]), np.array([1, 2, 0, 0]), 2, EDGES, CPU)
EQUAL = torch.ones(1, 4)

LIKELIHOOD = -math.log(0.4 * 0.5 * (0.2 + 0.2 + 0.4) * (0.2 / 2 + 0.2 / 2 + 0.2)) / 4
# Only the death has anyone outlast its month: rows 2 and 4, at 0.1 and 0.2 against its own 0.4.
RANKING = (math.exp(-0.3 / 0.1) + math.exp(-0.2 / 0.1)) / (2 * 4)
# Each row's incidence of death and of transplant in its last month, less 1 for what it had.
CALIBRATION = sum(gap**2 for gap in [0.4 - 1, 0.1, 0.2, 0.7 - 1, 0.1, 0.1, 0.4, 0.4]) / 8


def test_each_term_equals_a_hand_calculation():
    incidence = training.cumulative(MASS, 2)

    assert training.likelihood_loss(MASS, OUTCOMES, EQUAL).item() == approx(LIKELIHOOD)
    assert training.ranking_loss(incidence, OUTCOMES, EQUAL, 0.1).item() == approx(
        RANKING, rel=1e-5
    )
    assert training.calibration_loss(incidence, OUTCOMES, EQUAL).item() == approx(CALIBRATION)


def test_the_loss_is_the_weighted_sum_of_the_three_terms():
    settings = Settings(likelihood=2, ranking=3, calibration=5, sigma=0.1)

    total = training.total_loss(MASS, OUTCOMES, EQUAL, settings).item()

    assert total == approx(2 * LIKELIHOOD + 3 * RANKING + 5 * CALIBRATION)


@pytest.mark.parametrize("seed", range(3))
def test_ranking_by_bin_equals_ranking_pair_by_pair(seed):
    rng, rows, causes, bins = np.random.default_rng(seed), 40, 3, 5
    month, cause = rng.integers(bins, size=rows), rng.integers(causes + 1, size=rows)
    mass, weight = rng.dirichlet(np.ones(causes * bins + 1), rows), rng.uniform(0, 2, rows)
    risk = mass[:, :-1].reshape(rows, causes, bins).cumsum(axis=2)
    pairs = sum(
        weight[i] * weight[j] * math.exp(-(risk[i] - risk[j])[cause[i] - 1, month[i]] / 0.1)
        for i in range(rows)
        for j in range(rows)
        if cause[i] and month[i] < month[j]
    )
    outcomes = training.Outcomes.of(month * 30 + 7, cause, causes, np.arange(bins + 1) * 30.0, CPU)
    incidence = training.cumulative(torch.tensor(mass.T[None]), bins)

    by_bin = training.ranking_loss(incidence, outcomes, torch.tensor(weight[None]), 0.1)

    assert by_bin.item() == approx(pairs / (causes * rows))
