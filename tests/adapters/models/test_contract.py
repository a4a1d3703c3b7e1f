"""The contract of `CompetingRiskModel`, which the model of every backend must meet."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import waitlist
from waitlist.domain.ports import models as ports

DAYS = [1, 30, 91, 200]
SAVED = Path(__file__).parent / "saved"


def assert_are_chances(risk):
    assert np.isfinite(risk).all()
    assert risk.min() >= 0
    assert risk.sum(axis=1).max() <= 1 + 1e-12
    assert np.diff(risk, axis=2).min() >= -1e-12


def test_every_backend_meets_the_port_and_only_the_narrower_ones_that_it_serves(backend, model):
    narrower = {
        "default": {ports.HasPosterior},
        "cox": {ports.HasSingleCauseRisk, ports.HasHazardRatios},
        "rsf": {ports.HasSingleCauseRisk},
        "deephit": set(),
    }
    assert isinstance(model, waitlist.CompetingRiskModel)
    assert isinstance(model.model, waitlist.CompetingRiskModel)
    met = {port for port in set().union(*narrower.values()) if isinstance(model.model, port)}
    assert met == narrower[backend]


def test_chances_never_fall_and_leave_a_share_waiting(model, cohort):
    risk = model.incidence(cohort[0], range(201))
    assert risk.shape == (600, 3, 201)
    assert risk.dtype == np.float64
    assert_are_chances(risk)


def test_wild_values_give_chances_and_a_flag(model, cohort):
    wild = cohort[0][:2].assign(inr=[1e300, -1e300])
    assert_are_chances(model.incidence(wild, DAYS))
    assert set(model.flags(wild)) == {"outside the training range: inr"}


def test_a_row_alone_equals_that_row_in_a_batch(model, cohort):
    batch = pd.concat([cohort[0]] * 2)  # more rows than are forecast at a time
    together = model.incidence(batch, DAYS)
    for row in (0, 599, 1199):
        assert_allclose(model.incidence(batch[row : row + 1], DAYS)[0], together[row], atol=1e-12)


def test_a_days_chance_does_not_depend_on_the_other_days_asked(model, cohort):
    rows = cohort[0][:5]
    assert_allclose(model.incidence(rows, [91, 30]), model.incidence(rows, DAYS)[..., [2, 1]])


def test_a_forecast_between_two_days_lies_between_theirs(model, cohort):
    before, between, after = model.incidence(cohort[0][:5], [30, 30.25, 31]).T
    assert_allclose(between, 0.75 * before + 0.25 * after)


def test_no_rows_give_an_empty_forecast(model, cohort):
    assert model.incidence(cohort[0][:0], DAYS).shape == (0, 3, 4)


def test_a_seed_fixes_the_result(fit, model, cohort):
    assert_array_equal(fit(*cohort).incidence(cohort[0], DAYS), model.incidence(cohort[0], DAYS))


def test_a_saved_model_reloads(model, cohort, tmp_path):
    model.save(tmp_path / "model")
    reloaded = waitlist.load_model(tmp_path / "model")
    assert_array_equal(reloaded.incidence(cohort[0], DAYS), model.incidence(cohort[0], DAYS))


def test_a_day_beyond_follow_up_is_refused(model, cohort):
    with pytest.raises(waitlist.BeyondFollowUp, match="day 365 is beyond the 200 days"):
        model.incidence(cohort[0], [30, 365])


def test_an_unseen_category_is_scored_and_flagged_alone(model, cohort):
    rows = cohort[0][:3].assign(blood_type=["O", "AB", "A"])
    risk = model.incidence(rows, DAYS)
    assert_are_chances(risk)
    assert list(model.flags(rows)) == ["", "unseen category: blood_type (AB)", ""]
    assert_allclose(risk[::2], model.incidence(rows[::2], DAYS), atol=1e-12)


def test_every_spelling_of_missing_is_imputed_alike_and_flagged(model, cohort):
    rows = cohort[0].iloc[[0] * 4].assign(albumin=np.array([None, np.nan, pd.NA, ""], object))
    at_median = rows.assign(albumin=cohort[0]["albumin"].median())
    assert_allclose(model.incidence(rows, DAYS), model.incidence(at_median, DAYS), atol=1e-12)
    assert set(model.flags(rows)) == {"imputed: albumin"}


def test_columns_are_found_by_name_and_a_missing_one_is_named(model, cohort):
    x = cohort[0]
    reordered = x[x.columns[::-1]].assign(stray="text")
    assert_array_equal(model.incidence(reordered, DAYS), model.incidence(x, DAYS))
    with pytest.raises(waitlist.InvalidValue, match="needs inr"):
        model.incidence(x.drop(columns="inr"), DAYS)


@pytest.mark.parametrize(
    "columns",
    [
        lambda x: x.assign(dialysis=0, age_again=x["age"], unrecorded=np.nan),
        lambda x: x[["sex", "blood_type"]],
        lambda x: x[["inr", "albumin"]],
        lambda x: x[[]].assign(dialysis=0),
    ],
    ids=["constant and copied", "only text", "only labs", "nothing that varies"],
)
def test_any_mix_of_columns_trains(fit, cohort, columns):
    x, days, cause = (part[:150] for part in cohort)
    assert_are_chances(fit(columns(x), days, cause).incidence(columns(x), DAYS))


@pytest.mark.parametrize(("rows", "deaths"), [(65, 30), (600, 5), (60, 1)])
def test_odd_sizes_and_few_deaths_train(fit, cohort, rows, deaths):
    x, days, _ = (part[:rows] for part in cohort)
    assert_are_chances(fit(x, days, np.arange(rows) < deaths).incidence(x, DAYS))


def test_when_most_still_wait_the_chances_sum_to_the_share_who_left(backend, cohort):
    # 120 of 600 leave, 60 by each cause, spread over the 200 days. Nobody is lost before the end.
    row = np.arange(600)
    days, cause = np.where(row < 120, 1 + row * 5 // 3, 200), np.where(row < 120, 1 + row % 2, 0)
    risk = waitlist.fit(cohort[0], days, cause, model=backend).incidence(cohort[0], [200])
    assert risk.sum(axis=1).mean() == pytest.approx(0.2, abs=0.025)


def test_five_causes_and_events_on_the_first_day_train(fit, cohort):
    x, days, _ = cohort
    row = np.arange(600)
    risk = fit(x, np.where(row < 30, 0, days), row % 6).incidence(x, DAYS)
    assert risk.shape[1] == 5
    assert_are_chances(risk)


def test_models_saved_by_the_first_release_give_the_same_forecasts_on_numpy_alone():
    script = """
import json, pathlib, sys, waitlist
folder = pathlib.Path(sys.argv[1])
rows = json.loads((folder / "forecasts.json").read_text())["rows"]
risks = {p.stem: waitlist.load_model(p).incidence(rows, [30, 200]).tolist()
         for p in folder.glob("*.safetensors")}
assert not {"torch", "sksurv", "sklearn", "scipy", "pandas", "polars"} & set(sys.modules)
print(json.dumps(risks))
"""
    found = json.loads(subprocess.check_output([sys.executable, "-c", script, SAVED]))
    then = json.loads((SAVED / "forecasts.json").read_text())["incidence"]
    assert set(found) == {"default", "cox", "rsf", "deephit"}
    for name, risk in found.items():
        assert_allclose(risk, then[name], atol=1e-10)
