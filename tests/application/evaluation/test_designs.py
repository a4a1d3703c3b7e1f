"""No way of testing lets a model see what it is tested on."""

from datetime import date

import attrs
import numpy as np
import pytest

from waitlist.application.evaluation.designs import ModelsToTrain, backtest, cross_validation
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.ports.progress import silent
from waitlist.domain.table import Table
from waitlist.record.unstored import history_of


@attrs.frozen
class Taught:
    """Stands in for a model, and remembers what it was given."""

    rows: Table
    days: np.ndarray
    patient: np.ndarray
    features = ()


class Spy:
    def reads(self, _):
        return ()

    def train(self, _, rows, **__):
        return Taught(rows.inputs, rows.days, rows.patient)


ENTRANTS = ModelsToTrain(Spy(), {"spy": TrainingPlan()})


@pytest.fixture(scope="module")
def history(simulated):
    return history_of(simulated(300, seed=1))


def replayed(history, start=None):
    return backtest(ENTRANTS, history, start=start, trainings=3, progress=silent)


def test_cross_validation_tests_every_row_once_on_a_model_that_never_saw_its_patient(history):
    assert len(set(history.patient)) < len(history)
    validation = cross_validation(ENTRANTS, history, folds=4, seed=0, progress=silent)
    tested = np.concatenate([each.tested for each in validation.folds])
    assert sorted(tested) == list(range(len(validation.rows)))
    for each in validation.folds:
        assert not set(each.models["spy"].patient) & set(validation.rows.patient[each.tested])


def test_a_held_out_centre_is_forecast_by_a_model_that_saw_neither_it_nor_its_patients(simulated):
    history = history_of(simulated(400, seed=1, centres=5))
    for folds, rounds in ((None, 5), (2, 2)):
        validation = cross_validation(
            ENTRANTS, history, folds=folds, seed=0, progress=silent, by_centre=True
        )
        assert len(validation.folds) == rounds
        for each in validation.folds:
            training_rows = each.models["spy"]
            assert not set(training_rows.rows["centre"]) & set(
                validation.features["centre"][each.tested]
            )
            assert not set(training_rows.patient) & set(validation.rows.patient[each.tested])
    assert [each.kind for each in validation.caveats] == ["no one centre", "centres grouped"]


def test_one_centre_cannot_be_held_out(history):
    with pytest.raises(InvalidValue, match="listings of two or more, and these name 1"):
        cross_validation(ENTRANTS, history, folds=None, seed=0, progress=silent, by_centre=True)


def test_a_sample_of_the_rows_says_so(history, monkeypatch):
    monkeypatch.setattr("waitlist.application.evaluation.designs.MOST_TEST_ROWS", 100)
    validation = cross_validation(ENTRANTS, history, folds=2, seed=0, progress=silent)
    (caveat,) = validation.caveats
    assert (caveat.kind, caveat.about["tested"], caveat.about["listings"]) == ("sampled", 100, 300)


def test_a_backtest_trains_only_on_follow_up_that_ended_before_its_forecasts(history):
    validation = replayed(history)
    assert len(validation.folds) == 3
    for each in validation.folds:
        training_rows = each.models["spy"]
        assert (training_rows.rows["era"] + training_rows.days).max() == validation.rows.on[
            each.tested
        ].min()


def test_a_backtest_does_not_see_a_result_before_it_was_issued(history):
    never = np.full(len(history.updates), 9999.0)
    late = attrs.evolve(history, updates=history.updates.assign(inr_delay=never))
    assert np.isfinite(replayed(history).features["inr"]).any()
    assert np.isnan(replayed(late).features["inr"]).all()


def test_no_model_learns_from_a_rivals_columns(history):
    values = np.random.default_rng(0).uniform(size=len(history))
    columns = dict.fromkeys(["theirs", "theirs_death_30", "frailty"], values)
    given = attrs.evolve(history, listings=history.listings.assign(**columns))
    blind = attrs.evolve(ENTRANTS, rivals=["theirs"])
    validation = cross_validation(blind, given, folds=2, seed=0, progress=silent)
    assert columns.keys() & validation.folds[0].models["spy"].rows.names == {"frailty"}
    assert "theirs" in validation.features


def test_a_backtest_outside_the_data_is_refused(history):
    with pytest.raises(TooFewEvents, match="start the backtest later"):
        replayed(history, date(2001, 1, 1))
    with pytest.raises(InvalidValue, match="follow-up ends on 2021-03-02"):
        replayed(history, date(2022, 1, 1))
