"""Figures of Kim et al., to be shown beside a study's own and always labelled as theirs."""

import numpy as np

from waitlist.domain.table import Table

SOURCE = "Kim et al., Gastroenterology 2021;161:1887"

BOUNDS = {
    "bilirubin": (1, None),
    "inr": (1, None),
    "creatinine": (1, 3),
    "sodium": (125, 137),
    "albumin": (1.5, 3.5),
}

#: Points per term, by the derived score that they stand beside.
POINTS = {
    "derived": {
        "female": 1.33,
        "bilirubin": 4.56,
        "inr": 9.09,
        "creatinine": 11.14,
        "sodium": 0.82,
        "albumin": 1.85,
        "bilirubin × sodium": -0.24,
        "creatinine × albumin": -1.83,
    },
    "derived_no_albumin": {
        "female": 1.40,
        "bilirubin": 4.85,
        "inr": 9.66,
        "creatinine": 10.47,
        "sodium": 0.88,
        "bilirubin × sodium": -0.25,
    },
}

#: Harrell's and Uno's C in the paper's validation set.
C_INDICES = {
    "meld3": (0.8693, 0.8378),
    "meld3_no_albumin": (0.8665, 0.8342),
    "meld_na": (0.8622, 0.8294),
}

#: The net share of deaths that MELD 3.0 moved up from their MELD-Na tier.
NET_RECLASSIFIED = {"all": 0.088, "women": 0.149, "men": 0.041}

#: The inputs of the illustrative cases in the paper's Table 4.
CASES = Table(
    {
        "female": np.array([0.0, 1, 0, 0, 1, 0, 0, 1]),
        "bilirubin": np.array([2.5, 2.5, 6, 6, 6, 12, 12, 12]),
        "sodium": np.array([131.0, 131, 131, 131, 131, 128, 128, 128]),
        "inr": np.array([1, 1, 1.5, 1.5, 1.5, 2.2, 2.2, 2.2]),
        "creatinine": np.array([1.2, 1.2, 1.5, 1.5, 1.5, 1.8, 2.8, 2.8]),
        "albumin": np.array([3.8, 3.8, 3.5, 2.2, 2.2, 2, 2, 2]),
    }
)

RESULTS = {
    "source": SOURCE,
    "bounds": BOUNDS,
    "points": POINTS,
    "c_indices": C_INDICES,
    "net_reclassified": NET_RECLASSIFIED,
}
