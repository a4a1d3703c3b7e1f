"""Small lists whose every offer can be worked out by hand."""

from datetime import date

import numpy as np
import pytest

from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.scores import meld3
from waitlist.domain.table import DATE, TEXT, Table
from waitlist.record.unstored import history_of
from waitlist.research.allocation.policies import ByRisk, ByScore
from waitlist.research.allocation.replication import UNUSED, Replication
from waitlist.research.allocation.rules import OfferRules
from waitlist.research.allocation.scenario import Scenario
from waitlist.research.allocation.spells import Spells

FIRST = np.datetime64("2020-01-01")
BY_BILIRUBIN = ByScore(lambda state, capped=True: state["bilirubin"])


def table(rows):
    """Dicts as a table, with dates given in days after the first."""

    def column(name):
        values = [row.get(name) for row in rows]
        if name in ("date", "listed_on", "removed_on"):
            return np.array([None if v is None else FIRST + v for v in values], dtype=DATE)
        return np.array(values, dtype=TEXT if any(isinstance(v, str) for v in values) else float)

    return Table({name: column(name) for row in rows for name in row})


def history(listings, updates=()):
    """Each listing gives its `score`, which is stored as its bilirubin on the day of listing."""
    rows = [{"listing_id": n, "listed_on": 0, "blood_type": "O", **v} for n, v in listings.items()]
    first = [
        {"listing_id": row["listing_id"], "date": row["listed_on"], "bilirubin": row.pop("score")}
        for row in rows
    ]
    later = [{"listing_id": name, "date": day, **values} for name, day, values in updates]
    return history_of(Extract(table(rows), table(first + later), extracted_on=date(2020, 2, 1)))


def takers(listings, donors, updates=(), policy=BY_BILIRUBIN, **rules):
    """Who takes each liver. A donor is of type O and comes on day 10 unless told otherwise."""
    scenario = Scenario.of(history(listings, updates), end=date(2020, 2, 1))
    supply = table([{"date": 10, "blood_type": "O", **donor} for donor in donors])
    replication = Replication.of(scenario, OfferRules(**{"acceptance": 1, **rules}), supply)
    recipient = replication.play(policy.points(scenario.spells)).recipient
    return [
        None if each == UNUSED else scenario.candidates["listing_id"][each] for each in recipient
    ]


def test_status_1_then_own_blood_type_then_score_then_time_waited():
    listings = {
        "other type": {"score": 40, "blood_type": "A"},
        "newer": {"score": 20, "listed_on": 5},
        "older": {"score": 20, "listed_on": 4},
        "sicker": {"score": 21, "listed_on": 9},
        "urgent": {"score": 7, "blood_type": "B"},
    }
    order = takers(listings, [{}] * 6, [("urgent", 8, {"status_1": 1})])
    assert order == ["urgent", "sicker", "older", "newer", "other type", None]


@pytest.mark.parametrize(
    ("donor", "suited"),
    [("O", {"O", "A", "B", "AB", "?"}), ("A", {"A", "AB"}), ("B", {"B", "AB"}), ("AB", {"AB"})],
)
def test_a_liver_goes_only_to_a_compatible_blood_type_even_for_status_1(donor, suited):
    listings = {kind: {"score": 20, "blood_type": kind} for kind in ("O", "A", "B", "AB")}
    listings["?"] = {"score": 20, "blood_type": None}
    urgent = [(name, 1, {"status_1": 1}) for name in listings]
    assert set(takers(listings, [{"blood_type": donor}] * 6, urgent)) == {*suited, None}


def test_an_exception_counts_where_it_is_above_the_score():
    listings = {"lab 29": {"score": 29}, "lab 35": {"score": 35}, "lab 27": {"score": 27}}
    listings |= {"granted 31": {"score": 8}, "unrecorded": {"score": 8}}
    updates = [
        ("granted 31", 2, {"exception": 1, "allocation_score": 31}),
        ("unrecorded", 2, {"exception": 1}),
        ("lab 35", 2, {"exception": 1, "allocation_score": 22}),
        ("lab 27", 2, {"allocation_score": 40}),  # the old policy's score, with no exception
    ]
    order = takers(listings, [{}] * 5, updates)
    assert order == ["lab 35", "granted 31", "lab 29", "unrecorded", "lab 27"]


def test_the_donors_centre_and_region_are_worth_their_points():
    listings = {  # 33, 32, 31 and 30 with 10 for the region and 3 more for the centre
        "local": {"score": 20, "centre": "X", "region": "1"},
        "far": {"score": 32, "centre": "Z", "region": "2"},
        "near": {"score": 21, "centre": "Y", "region": "1"},
        "nowhere": {"score": 30},
    }
    assert takers(listings, [{"centre": "X"}] * 4) == ["local", "far", "near", "nowhere"]
    assert takers(listings, [{}] * 4) == ["far", "nowhere", "near", "local"]


def test_the_inactive_the_unlisted_and_the_dead_are_passed_over():
    listings = {
        "inactive": {"score": 40},
        "listed later": {"score": 39, "listed_on": 11},
        "died that day": {"score": 38, "removed_on": 10, "outcome": "death"},
        "well": {"score": 6},
    }
    updates = [
        ("inactive", 10, {"active": 0}),
        ("inactive", 12, {"active": 1}),
        ("died that day", 10, {"bilirubin": 50}),
    ]
    donors = [{"date": 10}, {"date": 11}, {"date": 11}, {"date": 12}]
    assert takers(listings, donors, updates) == ["well", "listed later", None, "inactive"]


def test_later_labs_do_not_put_a_recipient_back_on_the_list():
    updates = [("only", 15, {"bilirubin": 30})]
    assert takers({"only": {"score": 20}}, [{}, {"date": 20}], updates) == ["only", None]


def test_being_inactive_for_a_pending_transplant_costs_no_offer():
    updates = [("pending", 9, {"active": 0, "announces_outcome": 1})]
    assert takers({"pending": {"score": 20}}, [{}], updates) == ["pending"]


def test_a_patient_listed_at_two_centres_gets_one_liver():
    listings = {
        "first": {"score": 30, "patient_id": "P", "removed_on": 20, "outcome": "other"},
        "second": {"score": 30, "patient_id": "P", "listed_on": 3},
        "mistake": {"score": 30, "removed_on": 20, "outcome": "removed_in_error"},
    }
    assert takers(listings, [{}, {}]) == ["second", None]


def test_offers_are_accepted_at_the_stated_rate():
    listings = {f"L{number}": {"score": 20} for number in range(600)}
    order = takers(listings, [{}] * 1000, acceptance=0.2, most_offers=2)
    assert np.mean([each is not None for each in order]) == pytest.approx(1 - 0.8**2, abs=0.05)


def test_a_lab_that_was_never_recorded_earns_no_points():
    spells = Spells.of(history({"bilirubin alone": {"score": 10}}))
    assert ByScore(meld3).points(spells).tolist() == [16]  # 6 + 4.56 × ln 10 = 16.4998


def test_a_model_ranks_by_the_risk_of_death_without_a_transplant():
    class Model:
        """Sicker dies at 2% a day but is transplanted at 50%; the other at 1% and 0%."""

        features, horizon = ("bilirubin",), 365

        def incidence(self, rows, days):
            rates = np.where(rows["bilirubin"][:, None] == 5, [0.02, 0.5], [0.01, 0])[:, :, None]
            total = rates.sum(axis=1, keepdims=True)
            return rates / total * -np.expm1(-total * np.array(days))

    listings = {"higher forecast": {"score": 30}, "sicker": {"score": 5}}
    assert takers(listings, [{}], policy=ByRisk(Model(), date(2019, 1, 1))) == ["sicker"]


@pytest.mark.parametrize(
    "rule", [{"acceptance": 0}, {"acceptance": np.nan}, {"most_offers": 0}, {"region_points": -1}]
)
def test_impossible_rules_are_refused(rule):
    with pytest.raises(InvalidValue, match=f"{next(iter(rule))} must be"):
        OfferRules(**rule)
