from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from benchmarks.allocation import complete_and_continued, complete_world
from waitlist.domain.errors import InvalidValue
from waitlist.domain.outcomes import Cause
from waitlist.domain.scores import meld3, meld_na
from waitlist.record.unstored import history_of
from waitlist.research.allocation.policies import AtRandom, ByScore
from waitlist.research.allocation.replication import UNUSED, Replication
from waitlist.research.allocation.rules import OfferRules
from waitlist.research.allocation.scenario import Scenario
from waitlist.research.allocation.study import COUNTS, AllocationPlan, allocate, paired_t_test
from waitlist.research.simulation import PRESETS, simulate

UNTIL = date(2024, 12, 31)


def simulated(listings, seed=0, preset="registry"):
    return history_of(simulate(listings, seed=seed, until=UNTIL, settings=PRESETS[preset]).extract)


@pytest.fixture(scope="module")
def result():
    policies = {"meld3": ByScore(meld3), "again": ByScore(meld3), "random": AtRandom()}
    return allocate(simulated(2500), policies, AllocationPlan(replications=4))


@settings(derandomize=True, max_examples=10, deadline=None)
@given(
    st.integers(2, 300),
    st.integers(0, 1000),
    st.sampled_from(list(PRESETS)),
    st.sampled_from([ByScore(meld_na), AtRandom()]),
    st.floats(0.05, 1),
)
def test_every_liver_and_every_candidate_is_accounted_for(count, seed, preset, policy, acceptance):
    history = simulated(count, seed, preset)
    scenario = Scenario.of(history)
    replication = Replication.of(scenario, OfferRules(acceptance=acceptance), seed=seed)
    replayed = replication.play(policy.points(scenario.spells))
    used = replayed.recipient != UNUSED
    livers, takers = replication.donors.take(used), replayed.recipient[used]
    candidates = scenario.candidates

    present = history.end >= np.datetime64(scenario.start)
    assert candidates["listing_id"].tolist() == history.listings["listing_id"][present].tolist()
    assert sorted(takers) == np.flatnonzero(replayed.cause == Cause.TRANSPLANT).tolist()
    for liver, taker in zip(livers["blood_type"], candidates["blood_type"][takers], strict=True):
        assert set(liver) - {"O"} <= set(taker)  # no antigen that the recipient lacks
    assert (replayed.ended >= candidates["listed_on"]).all()
    assert (replayed.ended <= np.datetime64(scenario.end)).all()

    really_left = np.isin(scenario.recorded, [Cause.DEATH, Cause.OTHER, Cause.LIVING_DONOR])
    spared = replayed.cause == Cause.TRANSPLANT
    assert (replayed.ended < candidates["removed_on"])[really_left & spared].all()
    assert (replayed.ended == candidates["removed_on"])[really_left & ~spared].all()
    assert (replayed.cause == scenario.recorded)[really_left & ~spared].all()
    died = (scenario.recorded == Cause.TRANSPLANT) & (replayed.cause == Cause.DEATH)
    assert (replayed.ended > candidates["removed_on"])[died].all()


def test_the_counts_add_up_in_every_replication(result):
    rows = result.replications
    everyone = rows.take(rows["group"] == "all")
    assert (sum(rows[name] for name in COUNTS) == rows["candidates"]).all()
    assert (everyone["candidates"] == result.candidates).all()
    assert (everyone["transplants"] + everyone["unused_livers"] == result.donors).all()
    assert result.donors == result.recorded["transplants"][0]
    assert (rows["deaths"][1::3] + rows["deaths"][2::3] == everyone["deaths"]).all()


def test_a_policy_against_itself_differs_by_zero(result):
    again = result.summary.take(result.summary["policy"] == "again")
    for count in ("deaths", "transplants"):
        assert not again[f"{count}_difference"].any()
    assert set(again["deaths_verdict"]) == {"tied"}


def test_random_order_costs_lives(result):
    random = result.summary.take(result.summary["policy"] == "random")
    assert (random["deaths_low"] > 0).all()


def test_continued_futures_give_the_deaths_of_complete_histories_within_five_percent():
    history, donors = complete_world(8000, 4200, seed=7)
    policies = [ByScore(meld_na), ByScore(meld3), AtRandom()]
    complete, continued = complete_and_continued(history, donors, policies, OfferRules(), 2)
    assert continued == approx(complete, rel=0.05)


def test_the_paired_t_test_agrees_with_scipy():
    first, second = np.array([[31.0, 28, 35, 30, 33], [29, 28, 30, 31, 27]])
    reference = stats.ttest_rel(first, second)
    expected = (2.4, *reference.confidence_interval(), reference.pvalue)
    assert paired_t_test(first, second) == approx(expected)


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ({"end": date(2025, 6, 1)}, "cannot end on 2025-06-01"),
        ({"start": date(2024, 6, 2), "end": date(2024, 6, 1)}, "cannot start on 2024-06-02"),
    ],
)
def test_a_period_outside_the_record_is_refused(period, message):
    with pytest.raises(InvalidValue, match=message):
        Scenario.of(simulated(20), **period)
