import numpy as np
import pytest

from waitlist_adapters.models import TrainingData
from waitlist_adapters.models.encoding import Term


@pytest.fixture(scope="session")
def data():
    """Constant hazards: of death 0.002 exp(x0) a day, and of transplant 0.004 exp(-x1 / 2)."""
    rng, rows = np.random.default_rng(0), 1_500
    x = rng.normal(size=(rows, 3))
    rates = np.column_stack(
        [np.full(rows, 0.001), 0.002 * np.exp(x[:, 0]), 0.004 * np.exp(-x[:, 1] / 2)]
    )
    waits = np.ceil(rng.exponential(1 / rates))
    days = np.minimum(waits.min(axis=1), 730).astype(np.int64)
    return TrainingData(
        x=x,
        terms=tuple(Term(f"x{i}", "number") for i in range(3)),
        days=days,
        cause=np.where(days < 730, waits.argmin(axis=1), 0),
        causes=2,
        patient=np.arange(rows),
        weight=np.ones(rows),
        seed=0,
    )
