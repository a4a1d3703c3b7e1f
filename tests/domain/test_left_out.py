"""Kept columns that are never features: race, and what is written after the outcome."""

from datetime import date

import attrs
import numpy as np
import pytest

from waitlist.domain.features import left_out, model_inputs
from waitlist.domain.history import History
from waitlist.domain.landmarks import listing_rows
from waitlist.domain.race import is_race
from waitlist.domain.table import DATE, TEXT, Table

RNG, COUNT, LAST_DAY = np.random.default_rng(0), 600, np.datetime64("2024-12-31")
ILL = RNG.random(COUNT) < 0.1
LISTED = LAST_DAY - RNG.integers(1, 1800, COUNT)
REMOVED = LISTED + 1 + RNG.exponential(np.where(ILL, 5, 500)).astype(int)
ENDED = REMOVED <= LAST_DAY
DIED = ENDED & (RNG.random(COUNT) < np.where(ILL, 0.6, 0.3))


def with_column(values):
    listings = {
        "source": np.full(COUNT, "a", TEXT),
        "listing_id": np.arange(COUNT).astype(str).astype(TEXT),
        "listed_on": LISTED,
        "followed_until": np.full(COUNT, LAST_DAY),
        "removed_on": np.where(ENDED, REMOVED, np.array("NaT", DATE)),
        "outcome": np.where(DIED, "death", np.where(ENDED, "transplant", None)),
        "own": values.astype(TEXT) if values.dtype.kind == "U" else values,
    }
    return History(Table(listings), Table({"listing": np.arange(COUNT), "date": LISTED}))


@pytest.mark.parametrize(
    "name",
    [
        *("PatientRace", "PATIENTRACE", "race2", "RACECD", "pt.race", "RacialGroup", "ETHCAT"),
        *("EthnicOrigin", "eth_code", "is_black", "Hispanic?", "Ancestry", "skin colour", "Etnia"),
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
    assert not is_race("stool", np.array(["black", "brown", "pale"], TEXT))


@pytest.mark.parametrize(
    "values",
    [
        np.where(DIED, RNG.choice(["sepsis", "bleed"], COUNT), None),
        np.where(ENDED & ~DIED, RNG.normal(50, 10, COUNT), np.nan),
        np.where(DIED, "Y", "N"),
        1.0 * ENDED,
    ],
    ids=["cause of death", "age of the graft", "died", "closed"],
)
def test_a_column_written_after_the_outcome_is_no_feature(values):
    history = with_column(values)
    assert "only once a listing has ended" in left_out(history)["own"]
    assert "own" not in model_inputs(history, listing_rows(history).features())


def test_nor_in_a_look_back_to_when_some_who_have_it_still_waited():
    history = with_column(np.where(DIED, "sepsis", None))
    then = history.listings.assign(followed_until=np.full(COUNT, date(2023, 6, 1), DATE))
    assert "own" in left_out(attrs.evolve(history, listings=then))


@pytest.mark.parametrize(
    "values",
    [1.0 * ILL, np.where(RNG.random(COUNT) < 0.3, RNG.normal(size=COUNT), np.nan)],
    ids=["intensive care at listing", "a test that few have"],
)
def test_a_column_of_the_day_of_listing_is_kept_however_grave(values):
    assert left_out(with_column(values)) == {}
