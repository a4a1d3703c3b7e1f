import functools

import numpy as np
import pandas as pd
import pytest

import waitlist

#: Each backend, with settings that keep it quick and still use all its parts.
QUICK = {
    "default": {},
    "cox": {},
    "rsf": {"trees": 8},
    "deephit": {"steps": 40, "networks": 2},
}
NEEDS = {"cox": "sksurv", "rsf": "sksurv", "deephit": "torch"}


def _cohort(count=600, seed=0):
    """Constant hazards: death rises with INR, and transplant is quicker for blood type B."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(
        {
            "inr": rng.lognormal(0.4, 0.3, count),
            "albumin": rng.normal(3, 0.5, count),
            "age": rng.uniform(20, 70, count),
            "sex": rng.choice(["F", "M"], count),
            "blood_type": rng.choice(["O", "A", "B"], count),
        }
    )
    rates = [x["inr"] ** 3 / 2000, np.where(x["blood_type"] == "B", 3, 1) / 400, [1 / 2000] * count]
    times = np.vstack([rng.uniform(100, 400, count), rng.exponential(1 / np.array(rates))])
    return x, np.ceil(times.min(axis=0)).clip(max=200), times.argmin(axis=0) * (times.min(0) <= 200)


@pytest.fixture(scope="session")
def cohort():
    return _cohort()


@pytest.fixture(scope="session", params=QUICK)
def backend(request):
    if request.param in NEEDS:
        pytest.importorskip(NEEDS[request.param])
    return request.param


@pytest.fixture(scope="session")
def fit(backend):
    return functools.partial(waitlist.fit, model=backend, **QUICK[backend])


@pytest.fixture(scope="session")
def model(fit, cohort):
    return fit(*cohort)
