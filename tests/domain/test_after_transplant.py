from datetime import date

import attrs
import numpy as np
import pytest

import waitlist
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.after_transplant import closing_day, transplants
from waitlist.domain.errors import BadInput
from waitlist.domain.fields import AFTER_TRANSPLANT_FIELDS
from waitlist.domain.table import Table
from waitlist.record.unstored import history_of
from waitlist.research.simulation.simulated_list import simulate
from waitlist_adapters.exports.layouts import write_extract
from waitlist_adapters.models.backends import ModelBackends

HEADER = (
    "listing_id,patient_id,listed_on,removed_on,outcome,"
    "death_date,last_seen_on,graft_failed_on,donor_type,donor_age,dcd"
)
LISTINGS = (
    "A,1,2020-01-01,2020-03-01,transplant,,2020-03-31,,living,31,no",
    "B,2,2020-01-01,2020-03-01,transplant,2020-03-21,2020-03-11,2020-03-06,deceased,58,yes",
    "C,3,2020-01-01,2020-03-01,transplant,,,,deceased,,",
    "D,4,2020-01-01,2020-03-01,transplant,,2020-03-05,,deceased,44,no",
    "E,4,2020-03-09,2020-03-13,transplant,2020-03-26,,,deceased,20,no",
    "F,5,2020-01-01,2020-02-01,death,2020-02-01,,,,,",
    "G,6,2020-01-01,,,,2020-03-30,,,,",
    "H,7,2020-01-01,2020-03-01,transplant,,2020-03-16,,deceased,50,no",
)
END = date(2020, 4, 30)


@pytest.fixture
def centre(tmp_path):
    with waitlist.connect(tmp_path / "list.db") as centre:
        yield centre


def csv(*lines):
    return "\n".join(lines).encode()


def followed(history, on=None, names=("days", "died", "graft_days", "graft_lost")):
    rows = transplants(history, on)
    values = (tuple(row.values()) for row in rows.select(names).records())
    return dict(zip(history.listings["listing_id"][rows["listing"]], values, strict=True))


def test_follow_up_ends_at_death_or_at_the_last_contact(centre):
    centre.ingest(csv(HEADER, *LISTINGS), extracted_on=END)

    assert followed(centre.history()) == {
        "A": (30, False, 30, False),
        "B": (20, True, 5, True),
        "C": (0, False, 0, False),
        "D": (25, True, 12, True),  # the retransplant ends the graft, and E holds the death
        "E": (13, True, 13, True),
        "H": (15, False, 15, False),
    }
    donors = followed(centre.history(), names=("living_donor", "donor_age", "dcd"))
    assert [donors[name] for name in "ABC"] == [(True, 31, 0), (False, 58, 1), (False, None, None)]


def test_an_earlier_day_shows_nothing_that_came_after_it(centre):
    centre.ingest(csv(HEADER, *LISTINGS), extracted_on=END)
    day = date(2020, 3, 4)
    alive = dict.fromkeys("ABDH", (3, False, 3, False)) | {"C": (0, False, 0, False)}

    earlier = centre.history(until=day)
    assert followed(centre.history(), day) == followed(earlier) == alive
    for name in ("died_on", "last_seen_on", "graft_failed_on"):
        assert not (earlier.listings[name] > np.datetime64(day)).any()
    waiting = centre.history(until=date(2020, 1, 31)).listings
    assert not waiting.filled([*AFTER_TRANSPLANT_FIELDS, "died_on"]).any()


def test_deaths_alone_are_no_follow_up_unless_the_source_declares_them_complete(centre):
    lines = [",".join(line.split(",")[:6]) for line in (HEADER, *LISTINGS)]
    centre.ingest(csv(*lines), extracted_on=END)
    assert set(followed(centre.history()).values()) == {(0, False, 0, False)}

    centre.ingest(csv(*lines), extracted_on=END, mapping={"deaths_known_until": "2020-03-24"})
    survival = followed(centre.history(), names=("days", "died"))
    assert [survival[name] for name in "ABDE"] == [
        (23, False),
        (20, True),
        (23, False),
        (11, False),
    ]


def test_contacts_and_failures_may_come_as_events(centre):
    centre.ingest(csv(HEADER, *LISTINGS), extracted_on=END)
    events = ("patient_id,kind,date,text", "3,contact,2020-04-10,", "3,graft_failure,2020-03-03,")
    centre.ingest(csv(*events))

    assert followed(centre.history())["C"] == (40, False, 2, True)


def test_news_of_recipients_gives_those_who_wait_no_further_days(centre):
    centre.ingest(csv(HEADER, *LISTINGS))

    assert centre.history().end.max() == np.datetime64("2020-03-13")  # the last removal


def test_follow_up_closes_before_the_visits_that_most_have_yet_to_make():
    # Of ten who still attend, eight were seen on day 930 or later. One was lost long before.
    days = np.array([100, *range(910, 1010, 10), 1020])
    operated = np.full(len(days), "2020-01-01", "datetime64[D]")
    operations = Table({"transplanted_on": operated, "days": days, "died": days == 1020})

    assert closing_day(operations) == (operated[0] + 930).item()


def test_a_contact_in_the_future_is_refused(centre):
    with pytest.raises(BadInput, match=r"last_seen_on.*future"):
        centre.ingest(csv(HEADER, LISTINGS[0].replace("2020-03-31", "2090-03-31")))


def test_star_gives_follow_up_in_days(centre):
    centre.ingest(
        csv(
            "WL_ID_CODE,PT_CODE,INIT_DATE,REM_CD,END_DATE,TX_DATE,DON_TY,AGE_DON,NON_HRT_DON,"
            "PSTATUS,PTIME,GSTATUS,GTIME",
            "1,1,01/02/2019,4,03/01/2019,03/01/2019,C,61,Y,1,200,1,150",
            "2,2,01/02/2019,4,03/01/2019,03/01/2019,L,35,,0,300,0,300",
            "3,3,01/02/2019,,06/30/2020,,,,,,,,",
        )
    )
    names = ("days", "died", "graft_days", "graft_lost", "living_donor", "donor_age", "dcd")
    assert followed(centre.history(), names=names) == {
        "1": (200, True, 150, True, False, 61, 1),
        "2": (300, False, 300, False, True, 35, None),
    }


@pytest.fixture(scope="module")
def simulated():
    return simulate(200, seed=4, until=END).extract


@pytest.mark.parametrize("layout", ["centre", "srtr", "star"])
def test_every_layout_carries_the_same_follow_up(centre, simulated, tmp_path, layout):
    centre.ingest(*(p for p in write_extract(simulated, tmp_path, layout) if p.suffix != ".htm"))
    names = ("days", "died", "graft_days", "graft_lost", "living_donor", "donor_age", "dcd")

    expected = followed(history_of(simulated), names=names)
    assert followed(centre.history(), names=names) == expected
    assert sum(died for _, died, *_ in expected.values()) > 5


def test_nothing_after_the_operation_reaches_the_model_of_the_list(simulated):
    blind = attrs.evolve(
        simulated, listings=simulated.listings.drop("died_on", *AFTER_TRANSPLANT_FIELDS)
    )
    told, untold = (
        TrainingPlan().rows_of(ModelBackends(), history_of(e)) for e in (simulated, blind)
    )

    assert told.inputs.names == untold.inputs.names
    np.testing.assert_equal(dict(told.inputs.columns), dict(untold.inputs.columns))
    np.testing.assert_equal([told.days, told.cause], [untold.days, untold.cause])


@pytest.mark.parametrize(("lost", "days", "died"), [(11, 365, False), (5, 730, True)])
def test_deaths_count_only_while_most_of_the_living_are_still_seen(centre, lost, days, died):
    visits = ["2016-01-01"] * lost + ["2020-01-01"] * (12 - lost)
    rows = [f"L{n},2014-01-01,transplant,2015-01-01,,{day}" for n, day in enumerate(visits)]
    header = "listing_id,listed_on,outcome,removed_on,death_date,last_seen_on"
    late_death = "D,2014-01-01,transplant,2015-01-01,2016-12-31,2016-01-01"
    centre.ingest(csv(header, *rows, late_death), extracted_on=date(2020, 2, 1), accept=True)

    found = transplants(centre.history())
    assert (found["days"][-1], found["died"][-1]) == (days, died)
    # Five were seen for 365 days of the 1,826 − 400 that were due.
    assert found["missed_days"].sum() == (5 * (1426 - 365) if died else 0)
