import numpy as np
import pytest

from waitlist.domain.fields import recorded
from waitlist.domain.table import Table


def test_only_a_built_in_field_may_be_absent_without_an_error():
    table = Table({"inr": np.array([1.5])})

    assert np.isnan(recorded(table, "sodium")).tolist() == [True]
    assert recorded(table, "outcome").tolist() == [None]
    with pytest.raises(KeyError, match="soduim"):
        recorded(table, "soduim")
    with pytest.raises(KeyError, match="sodium"):
        table["sodium"]
