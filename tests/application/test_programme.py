"""The first half of 2020, worked by hand. It has 182 days, 91 in each quarter.

| Listing | Listed     | Ended                         | Days in Q1 | Days in Q2 |
|---------|------------|-------------------------------|-----------:|-----------:|
| A       | 2019-06-01 | still waits; inactive 10 days |         91 |         91 |
| B       | 2019-12-01 | dies on 1 January             |          1 |            |
| C       | 2019-12-01 | dies on 31 December           |            |            |
| D       | 2020-03-21 | transplant on 10 April        |         10 |         10 |
| E       | 2020-06-30 | too sick that day             |            |          0 |
| F       | 2020-06-20 | dies on 1 July                |            |         10 |
| G       | 2020-01-10 | transplant elsewhere, 30 Jan. |         20 |            |
| H       | 2020-02-01 | living donor on 11 February   |         10 |            |
"""

import csv
import io
import json
from datetime import date
from types import SimpleNamespace

import attrs
import numpy as np
import pytest
from pytest import approx

import waitlist
from tests.fixtures.economies import ADDITIVE
from waitlist.application.models import LoadedModel
from waitlist.application.programme.expected import expected_after_transplant, expected_on_the_list
from waitlist.application.programme.measures import Measure, Period
from waitlist.domain.after_transplant import transplants
from waitlist.domain.errors import InvalidValue
from waitlist.domain.time_at_risk import time_at_risk

LISTINGS = """\
listing_id,listed_on,age,sex,removed_on,outcome,death_date,last_seen_on,graft_failed_on
A,2019-06-01,50,F,,,,,
B,2019-12-01,50,F,2020-01-01,death,,,
C,2019-12-01,50,F,2019-12-31,death,,,
D,2020-03-21,50,F,2020-04-10,transplant,2020-05-30,,2020-04-30
E,2020-06-30,50,F,2020-06-30,too_sick,,,
F,2020-06-20,50,F,2020-07-01,death,,,
G,2020-01-10,50,F,2020-01-30,Transplanted at another center,,2021-02-01,
H,2020-02-01,50,F,2020-02-11,living_donor,,2021-02-20,
"""
HALF_YEAR = (date(2020, 1, 1), date(2020, 6, 30))
YEAR = 365.25


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programme")


@pytest.fixture(scope="module")
def centre(folder):
    (folder / "listings.csv").write_text(LISTINGS)
    with waitlist.connect(folder / "centre.db") as centre:
        centre.ingest(folder / "listings.csv", extracted_on="2021-03-02", accept=True)
        centre.update("A", date="2020-02-01", active=False)
        centre.update("A", date="2020-02-11", active=True)
        yield centre


def by_measure(rows):
    return {row["measure"]: row for row in rows}


def test_the_rates_of_the_half_year(centre):
    result = centre.programme(*HALF_YEAR)
    rows = by_measure(result)

    assert {name: row["events"] for name, row in rows.items()} == {
        "death_or_too_sick": 2,
        "transplant": 2,
        "death": 1,
        "too_sick": 1,
        "deceased_donor": 1,
        "living_donor": 1,
        "other_removal": 1,
        "first_year_death": 1,
        "first_year_graft_loss": 1,
    }
    death, years = rows["death_or_too_sick"], 243 / YEAR
    assert (death["person_years"], death["rate"]) == approx((years, 200 / years))
    # Garwood's tabled limits for a count of 2 are 0.2422 and 7.2247.
    assert (death["rate_low"], death["rate_high"]) == approx((24.22 / years, 722.47 / years), 1e-3)
    assert (result.people, result.inactive_years) == (7, approx(10 / YEAR))
    assert death["expected"] is None


def test_the_quarters_of_the_half_year(centre):
    rows = [r for r in centre.programme(*HALF_YEAR).quarters if r["measure"] == "death_or_too_sick"]

    assert [(r["quarter"], r["events"], r["person_years"] * YEAR) for r in rows] == [
        ("2020 Q1", 1, approx(132)),
        ("2020 Q2", 1, approx(111)),
    ]


def test_survival_is_of_this_programmes_own_transplants(centre):
    result = centre.programme(*HALF_YEAR)
    survival = {(row["of"], row["day"]): row["survival"] for row in result.survival}

    # H is followed for 140 days of the period. D's graft fails on day 20, and D dies on day 50.
    assert result["person_years"][-2:] * YEAR == approx([140 + 50, 140 + 20])
    assert [survival["patient", day] for day in (30, 90, 365, 1095)] == [1, 0.5, 0.5, None]
    assert survival["graft", 30] == 0.5


def test_a_period_is_cut_to_the_days_that_are_known(centre):
    result = centre.programme("2021-01-01", "2021-12-31")

    assert result["person_years"][0] * YEAR == approx(61)  # A, to 2 March
    assert result.notes[0] == "The list is known only from 2019-06-01 to 2021-03-02."
    assert centre.programme().period == Period(date(2019, 6, 1), date(2021, 3, 2))
    assert centre.programme(last="2021-04-01").period.first == date(2019, 7, 1)
    with pytest.raises(InvalidValue, match="after its end"):
        centre.programme("2020-02-01", "2020-01-31")


@pytest.mark.parametrize("days", [("2001-01-01", "2001-12-31"), ("2020-06-30", "2020-06-30")])
def test_an_empty_or_a_very_short_period_has_a_page(centre, tmp_path, days):
    result = centre.programme(*days, out=tmp_path)

    assert result["events"][1] == 0
    assert "nan" not in (tmp_path / "index.html").read_text(encoding="utf-8").split()


@attrs.frozen
class SteadyHazards:
    """Death comes at 0.002 a day and a transplant at 0.006, twice as fast after 150 days listed."""

    horizon: int
    features = ("days_waited",)

    def chances(self, rows, days):
        ended = 1 - np.exp(-0.008 * np.outer(1 + (rows["days_waited"] > 150), days))
        return {"death": ended / 4, "transplant": 3 * ended / 4}


@pytest.mark.parametrize("horizon", [365, 20])
def test_the_expected_events_are_each_hazard_times_the_days_at_risk(centre, horizon):
    history, period = centre.store.history(), Period(*HALF_YEAR)
    loaded = LoadedModel(1, None, SteadyHazards(horizon))
    found = expected_on_the_list(loaded, history, time_at_risk(history), period)

    assert found["death"].sum() == approx(0.002 * (243 + 182))  # A's days count double
    assert found["transplant"][:91].sum() == approx(0.006 * (132 + 91))


class SteadyAfterTransplant:
    """Death comes at 0.001 a day for 30 days, and then at 0.0001."""

    edges, horizon = np.array([0, 30, 90, 400]), 100

    def cumulative_hazard(self, rows, days):
        return np.tile(np.interp(days, [0, 30, 100], [0, 0.03, 0.037]), (len(rows), 1))


def test_the_deaths_expected_after_a_transplant_go_by_the_days_since(centre):
    history = centre.history()
    grafts = transplants(history)
    start = grafts["transplanted_on"].astype(int)
    theirs = grafts.assign(start=start, stop=start + grafts["days"]).take(grafts["listing"] != 6)
    loaded = LoadedModel(1, None, SimpleNamespace(after_transplant=SteadyAfterTransplant()))
    found = expected_after_transplant(loaded, history, theirs, Period(*HALF_YEAR))

    assert found.sum() == approx(2 * 0.03 + 0.0001 * (20 + 110))  # D's 50 days, and H's 140


def test_a_run_of_deaths_makes_the_chart_signal_on_its_day():
    period, events = Period(*HALF_YEAR), np.zeros(182)
    events[[10, 100, 101, 102]] = 1, 1, 1, 3
    chart = Measure(period, events, np.ones(182), np.full(182, 3 / 182)).cusum()

    # Three events were expected, for which the limit lies between three jumps and four.
    assert (chart.signal_on, chart.days["excess"][-1]) == (date(2020, 4, 12), approx(3))


def test_the_command_prints_one_row_for_each_measure(cli, centre, folder):
    def rows(*more):
        days = ("--from", HALF_YEAR[0], "--to", HALF_YEAR[1], "--db", folder / "centre.db")
        result = cli("programme", *days, "--format", "csv", *more)
        return list(csv.DictReader(io.StringIO(result.stdout)))

    first = rows()[0]
    assert (first["measure"], first["events"], len(rows())) == ("death_or_too_sick", "2", 9)
    assert len(rows("--show", "quarters")) == 18
    assert rows("--show", "survival")[1]["survival"] == "0.5"


def test_a_model_from_elsewhere_is_preferred_and_one_of_this_list_is_owned_up_to(
    steady, simulated, tmp_path
):
    def origin(*period, **more):
        return steady.programme(*period, **more)["model_learned_from"][0]

    assert "learned from this very list" in " ".join(steady.programme().notes)
    assert origin("2021-01-01") == "this list, before the period"
    steady.export_model(tmp_path / "ours")
    steady.import_model(tmp_path / "ours")
    assert origin() == "this list"

    with waitlist.connect(tmp_path / "other.db") as other:
        other.ingest(simulated(600, seed=5, centre_effect=0))
        other.train(settings=ADDITIVE)
        other.export_model(tmp_path / "theirs")
    steady.import_model(tmp_path / "theirs", current=False)
    result = steady.programme(out=tmp_path / "page")
    death = next(iter(result))

    assert (origin(), origin(model_id=1)) == ("elsewhere", "this list")
    assert 0.6 < death["ratio"] < 1.6  # the two lists are of one world
    assert death["shrunken_ratio"] == approx((death["events"] + 2) / (death["expected"] + 2))
    page = (tmp_path / "page" / "index.html").read_text(encoding="utf-8")
    assert page.count("<h4>One-sided: ") == 2  # on the list, and after a transplant
    assert "<script" not in page
    results = json.loads((tmp_path / "page" / "results.json").read_text())
    assert results["measures"][0]["expected"] == approx(death["expected"])


def test_first_year_rates_stop_before_the_last_round_of_visits(tmp_path):
    """The last contacts are 0, 10 and 20 days old on 31 March, so the rates stop on 11 March."""
    ends = [",2020-03-31", ",2020-03-21", ",2020-03-11", "2020-03-11,", "2020-03-12,"]
    lines = [f"L{n},2019-12-01,2020-01-01,transplant,{end}" for n, end in enumerate(ends)]
    file = tmp_path / "listings.csv"
    file.write_text(
        "\n".join(["listing_id,listed_on,removed_on,outcome,death_date,last_seen_on", *lines])
    )
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(file, extracted_on="2020-03-31", accept=True)
        result = centre.programme()

    death = by_measure(result)["first_year_death"]
    assert (death["events"], death["person_years"] * YEAR) == (1, approx(5 * 70))
    assert result.notes[0].endswith("left out of first-year rates: 1.")
