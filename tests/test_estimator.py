import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from waitlist import CompetingRisks


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 2)), columns=["sick", "noise"])
    death, other = random.exponential(200 * np.exp(-X.sick)), random.exponential(400, 300)
    return X, Surv.from_arrays(death < other, np.ceil(np.minimum(death, other)))


def test_on_scikit_survivals_outcomes_it_ranks_like_their_cox_model(data):
    X, y = data
    ours = make_pipeline(StandardScaler(), CompetingRisks("cox", day=91))
    by_91 = Surv.from_arrays(y["event"] & (y["time"] <= 91), y["time"])
    theirs = CoxPHSurvivalAnalysis().fit(X, y).score(X, by_91)
    assert clone(ours).fit(X, y).score(X, y) == approx(theirs, abs=0.005)


def test_a_grid_search_finds_the_better_columns(data):
    either = [make_column_transformer(("passthrough", [name])) for name in ("noise", "sick")]
    pipeline = make_pipeline(either[0], CompetingRisks("cox"))
    search = GridSearchCV(pipeline, {"columntransformer": either}, cv=2).fit(*data)
    assert search.best_index_ == 1


def test_causes_and_text_columns_come_in_frames(data):
    X = data[0].assign(blood=np.resize(["O", "A"], 300))
    y = pd.DataFrame({"days": data[1]["time"], "cause": np.where(data[1]["event"], 1, 2)})
    risk = CompetingRisks("cox").fit(X, y).predict_cumulative_incidence(X, [30, 91])
    observed = [((y.cause == cause) & (y.days <= 91)).mean() for cause in (1, 2)]
    assert risk[:, :, 1].mean(axis=0) == approx(observed, abs=0.03)


def test_times_in_years_give_the_model_that_times_in_days_give(data):
    X, y = data
    years = Surv.from_arrays(y["event"], y["time"] / 365)
    in_days, in_years = CompetingRisks("cox", day=73), CompetingRisks("cox", day=0.2)
    assert in_years.fit(X, years).predict(X) == approx(in_days.fit(X, y).predict(X), abs=0.01)
    assert in_years.score(X, years) == approx(in_days.score(X, y), abs=0.002)


def test_a_short_time_is_never_taken_for_a_cause(data):
    X, y = data
    years, estimator = np.ceil(y["time"] / 365), CompetingRisks("cox")
    right = estimator.fit(X, np.column_stack([y["event"], years])).predict(X)
    for names in (("t", "dead"), ("futime", "status")):
        event = y["event"] if "dead" in names else y["event"] * 1
        frame = pd.DataFrame(dict(zip(names, (years, event), strict=True)))
        assert estimator.fit(X, frame).predict(X) == approx(right)
    with pytest.raises(ValueError, match="the event, and then its time"):
        estimator.fit(X, np.column_stack([years, y["event"]]))


def test_censoring_is_no_cause_to_predict(data):
    with pytest.raises(ValueError, match="cause must be 1 or more"):
        CompetingRisks("cox", cause=0).fit(*data)


class OnPlainTargets(CompetingRisks):
    """The checks make targets that are no outcomes. This reads each as the day of a death."""

    def fit(self, X, y):
        return super().fit(X, self.outcomes(y))

    def score(self, X, y):
        return super().score(X, self.outcomes(y))

    def outcomes(self, y):
        if y is None:
            return None
        days = 1 + np.abs(np.asarray(y, float).ravel())
        return np.column_stack([np.ones(len(days)), days])


@pytest.mark.parametrize(
    ("estimator", "check"),
    list(estimator_checks_generator(OnPlainTargets("cox"))),
    ids=lambda value: getattr(getattr(value, "func", value), "__name__", ""),
)
def test_the_estimator_checks_pass(estimator, check):
    check(estimator)
