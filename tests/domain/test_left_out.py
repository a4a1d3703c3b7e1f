"""Kept columns that are never features: race, and what is written after the outcome."""

from datetime import date

import attrs
import numpy as np
import pytest

from waitlist.domain.features import left_out, model_inputs
from waitlist.domain.history import History
from waitlist.domain.landmarks import listing_rows
from waitlist.domain.race import is_race
from waitlist.domain.table import DATE, TEXT, Table, blank

RNG, COUNT, LAST_DAY = np.random.default_rng(0), 600, np.datetime64("2024-12-31")
ILL = RNG.random(COUNT) < 0.1
LISTED = LAST_DAY - RNG.integers(1, 1800, COUNT)
REMOVED = LISTED + 1 + RNG.exponential(np.where(ILL, 5, 500)).astype(int)
ENDED = REMOVED <= LAST_DAY
DIED = ENDED & (RNG.random(COUNT) < np.where(ILL, 0.6, 0.3))
WAITED = (np.minimum(REMOVED, LAST_DAY) - LISTED).astype(float)
AGE = np.random.default_rng(1).uniform(20, 70, COUNT)


def with_column(values):
    listings = {
        "source": np.full(COUNT, "a", TEXT),
        "listing_id": np.arange(COUNT).astype(str).astype(TEXT),
        "listed_on": LISTED,
        "followed_until": np.full(COUNT, LAST_DAY),
        "removed_on": np.where(ENDED, REMOVED, np.array("NaT", DATE)),
        "outcome": np.where(DIED, "death", np.where(ENDED, "transplant", None)),
        "age": AGE,
        "own": values.astype(TEXT) if values.dtype.kind == "U" else values,
    }
    return History(Table(listings), Table({"listing": np.arange(COUNT), "date": LISTED}))


def with_dated_column(values, on=LISTED):
    """Each listing has a blank update on its first day, and then one that holds its value."""
    history = with_column(values)
    own = np.stack([blank(COUNT, history.listings["own"].dtype), history.listings["own"]], axis=1)
    updates = {
        "listing": np.arange(COUNT).repeat(2),
        "date": np.stack([LISTED, on], axis=1).ravel(),
        "own": own.ravel(),
    }
    listings = history.listings.select(n for n in history.listings.names if n != "own")
    return History(listings, Table(updates))


IN_EITHER_TABLE = pytest.mark.parametrize("holding", [with_column, with_dated_column])


@pytest.mark.parametrize(
    "name",
    [
        *("PatientRace", "PATIENTRACE", "race2", "RACECD", "pt.race", "RacialGroup", "ETHCAT"),
        *("EthnicOrigin", "eth_code", "is_black", "Hispanic?", "Ancestry", "skin colour", "Etnia"),
        "nonwhite",
    ],
)
def test_race_is_known_under_any_spelling(name):
    assert is_race(name)


@pytest.mark.parametrize(
    "name", ["paracentesis", "TraceProtein", "GRACE score", "white_cells", "methadone", "platelets"]
)
def test_a_word_that_only_resembles_it_is_not(name):
    assert not is_race(name)


def test_race_is_also_known_by_its_values():
    history = with_column(RNG.choice(["White British", "Black African", "Other"], COUNT))
    assert left_out(history) == {"own": "race is never a feature"}
    assert is_race("q1", np.array(["Hispanic or Latino", "Not Hispanic or Latino"], TEXT))
    assert is_race("q2", np.array(["White", "Non-white"], TEXT))
    assert not is_race("stool", np.array(["black", "brown", "pale"], TEXT))


@pytest.mark.parametrize("codes", ["W B H", "W B H A O U", "Wht Blk", "CAU AA", "2106-3 2054-5"])
def test_and_by_their_codes(codes):
    assert is_race("grp", np.array(codes.split(), TEXT))


@pytest.mark.parametrize("codes", ["A B C", "A B AB O", "N S E W", "W1 W2 W3", "L M H", "Y N"])
def test_but_other_codes_are_not_race(codes):
    assert not is_race("grp", np.array(codes.split(), TEXT))


@IN_EITHER_TABLE
def test_any_recoding_of_the_recorded_race_is_known_by_agreeing_with_it(holding):
    rng = np.random.default_rng(3)
    group = rng.choice(3, COUNT, p=[0.7, 0.2, 0.1])
    race = np.array(["White", "Black", "Asian"], TEXT)[group]

    def reasons(values):
        history = holding(values)
        return left_out(attrs.evolve(history, listings=history.listings.assign(race=race)))

    for recoded in (np.array([7.0, 2, 5])[group], 1.0 * (group == 1), 1.0 * (group > 0)):
        assert reasons(recoded) == {"own": "race is never a feature"}
    assert reasons(rng.normal(group, 1)) == reasons(1.0 * rng.poisson(1 + group)) == {}


@pytest.mark.parametrize(
    "values",
    [
        np.where(DIED, RNG.choice(["sepsis", "bleed"], COUNT), None),
        np.where(ENDED & ~DIED, RNG.normal(50, 10, COUNT), np.nan),
        np.where(DIED, "Y", "N"),
        1.0 * ENDED,
        np.where(ENDED, np.where(DIED, "died", "grafted"), RNG.choice(["active", "held"], COUNT)),
        np.where(ENDED, RNG.normal(50, 10, COUNT), RNG.choice([0, -1, np.nan], COUNT)),
        WAITED,
        np.log(WAITED),
        np.floor(WAITED / 365),
        AGE + WAITED / 365.25,
        np.minimum(REMOVED, LAST_DAY).astype("M8[Y]").astype(float) + 1970,
    ],
    ids=[
        *("cause of death", "age of the graft", "died", "closed", "status today"),
        *("several fillers for those who wait", "days waited", "their log"),
        *("whole years waited", "age at removal", "year of removal"),
    ],
)
@IN_EITHER_TABLE
def test_a_column_written_after_the_outcome_is_no_feature(holding, values):
    history = holding(values)
    assert "only once a listing has ended" in left_out(history)["own"]
    assert "own" not in model_inputs(history, listing_rows(history).features())


def test_nor_in_a_look_back_to_when_some_who_have_it_still_waited():
    history = with_column(np.where(DIED, "sepsis", None))
    then = history.listings.assign(followed_until=np.full(COUNT, date(2023, 6, 1), DATE))
    assert "own" in left_out(attrs.evolve(history, listings=then))


@pytest.mark.parametrize(
    "values",
    [
        1.0 * ILL,
        np.where(RNG.random(COUNT) < 0.3, RNG.normal(size=COUNT), np.nan),
        AGE * 12,
        LISTED.astype(float),
    ],
    ids=["intensive care at listing", "a test that few have", "age in months", "day of listing"],
)
@IN_EITHER_TABLE
def test_a_column_of_the_day_of_listing_is_kept_however_grave(holding, values):
    assert left_out(holding(values)) == {}


@pytest.mark.parametrize("count", [10, 30, 600])
def test_a_score_with_a_hazard_ratio_of_four_for_each_deviation_is_kept(count):
    rng = np.random.default_rng(count)
    for _ in range(20):
        score = rng.normal(size=COUNT)
        days = 1 + rng.exponential(200 / 4**score).astype(int)
        history = with_column(score)
        outcome = rng.choice(["death", "transplant"], COUNT).astype(TEXT)
        listings = history.listings.assign(removed_on=LISTED + days, outcome=outcome)
        assert left_out(attrs.evolve(history, listings=listings).take(np.arange(count))) == {}


def test_a_dated_test_that_is_done_mostly_in_a_last_illness_is_kept():
    tested = ENDED & (WAITED > 3)
    tested[np.flatnonzero(~ENDED & (WAITED > 200))[:2]] = True
    lactate = np.where(tested, np.random.default_rng(2).normal(5, 1, COUNT), np.nan)
    drawn = LISTED + np.maximum(WAITED - 3, 0).astype(int)
    assert left_out(with_dated_column(lactate, drawn)) == {}
