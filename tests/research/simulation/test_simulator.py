from datetime import date

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from waitlist.domain.cohorts import MASH, MELD3
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import FIELDS, Kind
from waitlist.domain.outcomes import Cause
from waitlist.domain.recertification import Recertification
from waitlist.domain.scores import meld3_points
from waitlist.domain.state import state_on
from waitlist.domain.table import is_missing
from waitlist.record.unstored import history_of
from waitlist.research.simulation import PRESETS, SimulationSettings, simulate
from waitlist.survival.metrics import aalen_johansen

UNTIL = date(2024, 12, 31)


def simulated_history(listings, **chosen):
    made = simulate(listings, seed=3, until=UNTIL, settings=SimulationSettings(**chosen))
    return history_of(made.extract)


def at_listing(history):
    return state_on(history, np.arange(len(history)), history.listings["listed_on"])


@pytest.fixture(scope="module")
def registry():
    return simulate(8000, seed=3, until=UNTIL)


@pytest.fixture(scope="module")
def history(registry):
    return history_of(registry.extract)


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(1, 150), st.integers(0, 2**40), st.sampled_from(list(PRESETS)))
def test_any_list_is_one_that_a_centre_could_have_recorded(count, seed, preset):
    made = simulate(count, seed=seed, until=UNTIL, settings=PRESETS[preset])
    history = history_of(made.extract)
    listings, updates = history.listings, history.updates

    assert len(set(listings["listing_id"])) == count
    assert (history.end <= np.datetime64(UNTIL)).all()
    assert (np.isnat(listings["removed_on"]) == is_missing(listings["outcome"])).all()
    assert made.waiting.tolist() == np.flatnonzero(history.waiting_on(UNTIL)).tolist()
    assert (updates["date"][history.first_update[:-1]] == listings["listed_on"]).all()
    assert (updates["date"] <= history.end[updates["listing"]]).all()
    for table in (listings, updates):
        for field in (FIELDS[name] for name in table.names if name in FIELDS):
            values = table[field.name][~is_missing(table[field.name])]
            if field.kind in (Kind.NUMBER, Kind.YES_NO):
                assert not field.implausible(values).any()
            assert not field.levels or set(values) <= set(field.levels)


def test_mash_listings_resemble_the_totals_of_the_deepmash_paper():
    mash = simulated_history(8000, **attrs.asdict(PRESETS["mash"]))
    state = at_listing(mash)
    event = np.isin(mash.cause, [Cause.DEATH, Cause.TRANSPLANT, Cause.LIVING_DONOR])
    transplanted = event & (mash.cause != Cause.DEATH)

    assert MASH.members(mash).all()
    assert state["female"].mean() == approx(0.502, abs=0.02)
    assert np.nanmean(state["meld"]) == approx(19.4, abs=0.6)
    assert np.nanstd(state["meld"]) == approx(8.1, abs=0.6)
    assert transplanted.mean() == approx(0.546, abs=0.03)
    assert (mash.cause[transplanted] == Cause.TRANSPLANT).mean() == approx(0.938, abs=0.025)
    assert (mash.cause == Cause.DEATH).mean() == approx(0.256, abs=0.025)
    assert (mash.days[event] <= 30).mean() == approx(0.25, abs=0.03)


def test_the_default_list_is_near_the_published_totals_of_the_united_states(history):
    # OPTN/SRTR annual reports for 2022 and 2023, and PubMed 36052665.
    deceased_donor = aalen_johansen(history.days, history.cause, [91, 183, 365])[1]
    donors = history.cause[np.isin(history.cause, [Cause.TRANSPLANT, Cause.LIVING_DONOR])]

    assert deceased_donor == approx([0.399, 0.457, 0.545], abs=0.035)
    assert (donors == Cause.LIVING_DONOR).mean() == approx(0.057, abs=0.02)
    assert (meld3_points(at_listing(history)) >= 39.5).mean() == approx(0.052, abs=0.015)


def test_the_true_risk_without_a_transplant_is_what_happens_where_no_organ_comes(registry):
    starved = simulated_history(6000, transplant_rate=0)
    truth = registry.incidence_at_listing([91, 365], paths=2, transplants=False).mean(axis=0)

    assert truth[0] == approx(aalen_johansen(starved.days, starved.cause, [91, 365])[0], abs=0.02)
    assert not truth[[1, 3]].any()


def test_the_rules_of_the_meld3_cohort_each_leave_someone_out(history):
    flow = MELD3.select(history).flow
    assert (flow["removed"][1:] > 0).all()


def test_a_second_listing_follows_a_first_that_ended_alive(history):
    order = np.argsort(history.patient, kind="stable")
    again = np.flatnonzero(np.diff(history.patient[order]) == 0)
    first, second = order[again], order[again + 1]

    assert len(again) > 100
    assert (history.listings["listed_on"][second] > history.end[first]).all()
    assert (history.cause[first] != Cause.DEATH).all()
    assert (history.listings["blood_type"][first] == history.listings["blood_type"][second]).all()


def test_most_labs_are_renewed_before_they_lapse(history):
    reports = history.updates.take(~np.isnan(history.updates["bilirubin"]))
    valid = Recertification().interval(state_on(history, reports["listing"], reports["date"]))
    renewed = np.diff(reports["listing"]) == 0
    late = np.diff(reports["date"]).astype(int)[renewed] > valid[:-1][renewed]
    assert 0.03 < late.mean() < 0.15


def test_type_ab_and_tall_candidates_are_transplanted_more(history):
    def share(rows):
        return (history.cause[rows] == Cause.TRANSPLANT).mean()

    blood, height = history.listings["blood_type"], history.listings["height_cm"]
    assert share(blood == "AB") > share(blood == "O") + 0.08
    assert share(height > 175) > share(height < 157) + 0.05


def test_true_incidence_at_listing_is_what_goes_on_to_happen(registry, history):
    rows = np.flatnonzero(history.listings["listed_on"] < np.datetime64("2023-12-31"))
    truth = registry.incidence_at_listing([30, 365], rows=rows, paths=3)

    for index, day in enumerate([30, 365]):
        happened = (history.cause[rows, None] == [1, 2, 3, 4]) & (history.days[rows, None] <= day)
        assert truth[:, :, index].mean(axis=0) == approx(happened.mean(axis=0), abs=0.015)
    likely = truth[:, 0, 0] > 0.15
    died = (history.cause[rows] == Cause.DEATH) & (history.days[rows] <= 30)
    assert died[likely].mean() == approx(truth[likely, 0, 0].mean(), abs=0.05)


def test_true_incidence_on_the_last_day_is_like_that_of_the_list_a_year_before(registry, history):
    before = date(2023, 12, 31)
    waiting = history.waiting_on(before)
    days = (history.end[waiting] - np.datetime64(before)).astype(int)
    truth = registry.incidence_at_end([91, 365], paths=4)

    assert truth.mean(axis=0) == approx(
        aalen_johansen(days, history.cause[waiting], [91, 365]), abs=0.045
    )
    assert (truth[:, :, 1] >= truth[:, :, 0]).all()
    assert (truth.sum(axis=1) <= 1 + 1e-12).all()


def test_deaths_can_follow_the_published_formula():
    history = simulated_history(6000, meld3_deaths=True, missing=0, years=1)
    # Kim et al.: 90-day survival is 0.946 ^ exp(0.17698 × score − 3.56).
    daily = -np.log(0.946) / 90 * np.exp(0.17698 * meld3_points(at_listing(history)) - 3.56)
    for rows in (daily < 0.002, daily >= 0.002):
        expected = daily[rows] @ history.days[rows]
        assert (history.cause[rows] == Cause.DEATH).sum() == approx(expected, rel=0.15)


def test_transplants_can_be_stopped_altogether_or_from_a_date():
    assert not np.isin(simulated_history(300, transplant_rate=0).cause, [2, 4]).any()
    shifted = simulated_history(3000, years=1, shift=0, shift_on=date(2024, 7, 1))
    last = shifted.end[shifted.cause == Cause.TRANSPLANT].max().item()
    assert date(2024, 6, 27) < last < date(2024, 7, 1)


def test_impossible_settings_are_refused():
    with pytest.raises(InvalidValue, match="listings must be from 1 to 2,000,000"):
        simulate(10**9, seed=0, until=UNTIL)
    with pytest.raises(InvalidValue, match="centres must be from 1 to 1000, not 0"):
        attrs.evolve(PRESETS["registry"], centres=0)


def test_the_command_writes_marked_files_that_depend_on_the_seed_alone(cli, tmp_path):
    def written(seed, folder):
        cli("simulate", "--listings", 40, "--seed", seed, "--out", tmp_path / folder)
        return [(tmp_path / folder / name).read_text() for name in ("listings.csv", "updates.csv")]

    listings, updates = written("1", "first")
    assert len(listings.splitlines()) == 41
    assert all("simulated" in text.splitlines()[0].split(",") for text in (listings, updates))
    assert written("1", "again") == [listings, updates]
    assert written("2", "other")[0] != listings


@pytest.mark.parametrize(
    ("layout", "name"), [("centre", "updates.csv"), ("star", "LIVER_DATA.DAT")]
)
def test_the_command_replaces_its_own_files_but_never_real_ones(cli, tmp_path, layout, name):
    def run(folder):
        return cli("simulate", "--listings", 5, "--layout", layout, "--out", folder)

    (tmp_path / name).write_text("listing_id,date\n")
    refused = run(tmp_path)
    assert refused.exit_code == 1
    assert f"{name} is not simulated" in refused.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["listing_id,date\n"]
    assert [run(tmp_path / "own").exit_code for _ in range(2)] == [0, 0]
