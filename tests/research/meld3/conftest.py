import pytest

from waitlist.research.meld3.formula import DerivedScore, Variable


@pytest.fixture
def published():
    """MELD 3.0 for adults, written as a derived score."""
    return DerivedScore(
        constant=6,
        points={
            "female": 1.33,
            "bilirubin": 4.56,
            "inr": 9.09,
            "creatinine": 11.14,
            "sodium": 0.82,
            "albumin": 1.85,
            "bilirubin × sodium": -0.24,
            "creatinine × albumin": -1.83,
        },
        variables={
            "female": Variable(),
            "bilirubin": Variable("log", 1, low=1),
            "inr": Variable("log", 1, low=1),
            "creatinine": Variable("log", 1, low=1, high=3, on_dialysis=4),
            "sodium": Variable(origin=137, falling=True, low=125, high=137),
            "albumin": Variable(origin=3.5, falling=True, low=1.5, high=3.5),
        },
        log_hazard_per_point=0.17698,
        baseline_survival={30: 0.9814, 90: 0.9471},
        simulated=False,
    )
