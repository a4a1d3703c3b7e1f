"""`waitlist.fit` on what callers hold, model files, searches, and hosts' own models."""

import pickle
from datetime import date, timedelta

import joblib
import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

import waitlist
from waitlist_adapters.models import registry, storage


@pytest.fixture(scope="module")
def default(cohort):
    return waitlist.fit(*cohort)


@pytest.fixture(autouse=True)
def _nothing_stays_registered():
    yield
    registry.REGISTERED.clear()


@pytest.mark.parametrize(
    "form",
    [
        lambda x: pl.DataFrame(x.to_dict("list")),
        lambda x: x.to_dict("list"),
        lambda x: x.to_dict("records"),
        lambda x: x.to_numpy(),
        lambda x: x.to_numpy().tolist(),
        lambda x: x.convert_dtypes().astype({"sex": "category"}),
    ],
    ids=["polars", "columns", "records", "array", "lists", "nullable"],
)
def test_every_form_of_the_same_rows_gives_the_same_forecasts(default, cohort, form):
    x, days, cause = cohort
    expected = default.incidence(x, [91])
    assert_array_equal(default.incidence(form(x), [91]), expected)
    assert_allclose(waitlist.fit(form(x), days, cause).incidence(x, [91]), expected)


def test_one_candidate_can_be_a_dict_of_values(default, cohort):
    one = cohort[0].iloc[0].to_dict()
    assert_allclose(default.incidence(one, [91]), default.incidence(cohort[0][:1], [91]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"days": [1, 2]}, "cause has the shape"),
        ({"X": np.ones((2, 2))}, "X has 2 rows and days has 3"),
        ({"X": [[1], [2], [np.inf]]}, "x0 holds an infinite value"),
        ({"X": {"inr": [1, 2, "<0.2"]}}, "inr must be a number"),
        ({"X": {"a": [1, 2, 3], "b": [1]}}, "differ in length"),
        ({"days": [1, -2, 3]}, "cannot be negative"),
        ({"cause": [0, 0, 0]}, "at least 1 event"),
        ({"patient": ["a", None, "b"]}, "patient is missing"),
        ({"model": "magic"}, "no model named 'magic'; choose from default, cox"),
        ({"depth": 3}, "'depth' is not a setting; choose from caution"),
        ({"width": 0}, "'width' must be >= 1"),
    ],
)
def test_bad_input_is_refused_with_its_reason(change, message):
    given = {"X": np.ones((3, 2)), "days": [1, 2, 3], "cause": [1, 0, 2]} | change
    with pytest.raises(waitlist.WaitlistError, match=message):
        waitlist.fit(**given)


def test_an_array_of_another_width_is_refused(default):
    with pytest.raises(
        waitlist.InvalidValue, match="X has 4 columns, and the model was trained on 5"
    ):
        default.incidence(np.ones((2, 4)), [30])


def test_race_is_left_out_with_a_warning(cohort):
    x, days, cause = cohort
    with pytest.warns(UserWarning, match="race is never a feature"):
        assert "Race" not in waitlist.fit(x.assign(Race=x["sex"]), days, cause).features


def test_a_level_of_four_patients_is_not_written_into_the_model(cohort, tmp_path):
    x, days, cause = cohort
    ward = np.select([np.arange(600) < 40, np.arange(600) < 90], ["Rare", "Small"], "Large")
    model = waitlist.fit(x.assign(ward=ward), days, cause, patient=np.arange(600) // 10)
    model.save(tmp_path / "model")
    assert b"Small" in (tmp_path / "model").read_bytes()
    assert b"Rare" not in (tmp_path / "model").read_bytes()


def test_a_date_is_flagged_before_training_began_or_over_a_year_after_it_ended(cohort):
    listed = [date(2020, 1, 1) + timedelta(row) for row in range(600)]  # until 2021-08-22
    model = waitlist.fit({"listed": listed}, *cohort[1:])
    flags = model.flags({"listed": [date(2019, 6, 1), date(2022, 6, 1), date(2023, 1, 1)]})
    assert [bool(flag) for flag in flags] == [True, False, True]


def test_a_model_travels_between_processes(default, cohort):
    arrived = pickle.loads(pickle.dumps(default))
    assert_array_equal(arrived.incidence(cohort[0], [30]), default.incidence(cohort[0], [30]))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: content[:-20],
        lambda content: (
            content[: len(content) // 2] + b"\x01\x02" + content[len(content) // 2 + 2 :]
        ),
        lambda _: b"",
        lambda _: pickle.dumps({"a": 1}),
        lambda _: safetensors.numpy.save({"weights": np.ones(3)}),
        lambda content: storage.pack(storage.unpack(content)[0], {}),
    ],
    ids=["cut short", "altered", "empty", "pickle", "another program's", "arrays missing"],
)
def test_a_damaged_or_foreign_file_gives_one_message(default, tmp_path, spoil):
    path = tmp_path / "model"
    default.save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(waitlist.InvalidValue, match="not a waitlist model, or it is damaged"):
        waitlist.load_model(path)


def test_a_file_from_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "model").write_bytes(storage.pack({"format": 99}, {}))
    with pytest.raises(waitlist.InvalidValue, match=r"format 99.*upgrade waitlist"):
        waitlist.load_model(tmp_path / "model")


def test_saving_replaces_a_model_but_no_other_file(default, tmp_path):
    default.save(tmp_path / "model")
    default.save(tmp_path / "model")
    (tmp_path / "centre.db").write_text("the only copy")
    with pytest.raises(waitlist.InvalidValue, match="exists and is not a model"):
        default.save(tmp_path / "centre.db")
    assert (tmp_path / "centre.db").read_text() == "the only copy"


def test_a_hosts_formula_forecasts_from_its_score_alone(cohort, tmp_path):
    x, days, cause = cohort
    waitlist.register_model(
        "ratio", waitlist.Formula(["inr", "albumin"], lambda r: r["inr"] / r["albumin"])
    )
    waitlist.fit(x, days, cause, model="ratio").save(tmp_path / "model")
    rows = {"inr": [1.2, 1.8, 2.7], "albumin": [2, 3, 3]}
    same, as_same, higher = waitlist.load_model(tmp_path / "model").incidence(rows, [91])[:, 0, 0]
    assert same == pytest.approx(as_same)
    assert higher > 1.5 * same


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(waitlist.InvalidValue, match="built-in"):
        waitlist.register_model("meld3", waitlist.Formula(["inr"], np.log))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_search_finds_the_setting_of_a_hosts_model_that_forecasts_best(jobs):
    class Flat:
        SEARCH_SPACE = {"chance": [0.05, 0.5, 0.95]}  # noqa: RUF012

        def __init__(self, chance=None):
            self.chance = chance

        def fit(self, data, settings):
            return {"chance": np.array([settings.get("chance", 0.9)])}

        def load(self, arrays):
            return Flat(arrays["chance"])

        def incidence(self, x, days):
            return np.full((len(x), 1, len(days)), self.chance)

    # Half die on day 10, so the Brier score of a flat forecast p is 0.25 + (p - 0.5) squared.
    waitlist.register_model("flat", Flat())
    x, cause = np.ones((60, 1)), np.arange(60) % 2
    with joblib.parallel_config(n_jobs=jobs):
        model = waitlist.fit(x, 20 - 10 * cause, cause, model="flat", search=4)
    assert_allclose(model.trials["brier"], [0.25, 0.41, 0.4525, 0.4525])
    assert model.incidence(x, [10])[0, 0, 0] == 0.5


def test_a_cause_with_no_events_is_warned_of_and_has_no_chance(cohort):
    x, days, cause = cohort
    with pytest.warns(UserWarning, match="no row ends by cause 1"):
        model = waitlist.fit(x, days, np.where(cause == 1, 0, cause))
    assert not model.incidence(x, [200])[:, 0].any()
