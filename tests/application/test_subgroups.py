import numpy as np
import pytest

from waitlist.application.subgroups import POOLED, subgroups_of
from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Table


def test_subgroups_band_age_and_years_and_pool_small_groups():
    features = Table(
        {
            "sex": np.full(60, "F", object),
            "age": np.repeat([49.9, 50, np.nan], 20),
            "centre": np.repeat(np.array(["A", "B", "C"], object), [50, 5, 5]),
            "on": np.repeat(np.array(["2019-12-31", "2020-01-01"], "datetime64[D]"), 30),
        }
    )
    names = ["sex", "age", "centre", "era"]
    groups = {
        name: set(labels) for name, labels in subgroups_of(features, np.arange(60), names).items()
    }
    assert groups == {
        "age": {"18-49", "50-59", None},
        "centre": {"A", POOLED},
        "era": {"2019", "2020"},
    }


def test_any_column_can_be_a_subgroup_and_two_can_be_crossed():
    features = Table(
        {
            "sex": np.tile(np.array(["F", "M"], object), 60),
            "height_cm": np.repeat([159.9, 160], 60),
            "frailty": np.arange(120.0),
        }
    )
    groups = subgroups_of(features, np.arange(120), ["sex:height", "frailty"])
    assert set(groups["sex:height"]) == {"F, 0-159", "M, 0-159", "F, 160-169", "M, 160-169"}
    assert np.unique(groups["frailty"], return_counts=True)[1].tolist() == [40, 40, 40]
    with pytest.raises(InvalidValue, match="'shoe' cannot be a subgroup"):
        subgroups_of(features, np.arange(120), ["shoe"])
