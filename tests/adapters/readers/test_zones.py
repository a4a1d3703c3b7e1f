"""Times are kept as written while they are on one clock, and else need the contract's zone."""

from datetime import date

import pytest

from tests.adapters.readers.support import column
from waitlist.domain.questions import Unanswered


def draws(*times):
    return "\n".join(["listing_id,date,inr", *(f"L1,{time},1.2" for time in times)])


def clock(extract):
    updates = extract.updates
    return list(zip(column(updates, "date"), (updates["second"] / 3600).tolist(), strict=True))


def test_times_on_one_clock_are_kept_as_written_through_summer_time(read):
    extract = read(draws("2021-03-02T08:00-05:00", "2021-04-02T08:00-04:00"))

    assert clock(extract) == [("2021-03-02", 8), ("2021-04-02", 8)]


def test_a_declared_zone_gives_each_time_its_local_day_and_hour(read):
    # New York is 5 hours behind UTC until 14 March 2021, and 4 hours after that.
    text = draws("2021-03-03T01:00Z", "2021-04-02T12:00Z", "2021-04-05 09:00")

    extract = read(text, mapping={"zone": "America/New_York"})

    assert clock(extract) == [("2021-03-02", 20), ("2021-04-02", 8), ("2021-04-05", 9)]


def test_a_second_clock_raises_the_question_and_the_local_one_is_proposed(read, refusal):
    text = draws("2021-03-02T12:00Z", "2021-03-02T08:00-05:00")

    assert "In which time zone" in refusal(text)
    extract = read(text, accept=True)
    assert sorted(clock(extract)) == [("2021-03-02", 7), ("2021-03-02", 8)]
    assert extract.contract.zone == "-05:00"


def test_so_it_does_in_a_later_import(read, refusal):
    contract = read(draws("2021-03-02T08:00+05:30")).contract

    assert (contract.zone, contract.utc_offset) == (None, "+05:30")
    assert "+05:30 and at +00:00" in refusal(draws("2021-03-02T03:00Z"), contract=contract)
    later = read(draws("2021-03-02T03:00Z"), contract=contract, accept=True)
    assert clock(later) == [("2021-03-02", 8.5)]


def test_an_evening_draw_that_utc_dates_tomorrow_needs_the_zone(read):
    with pytest.raises(Unanswered, match="may be of this evening") as refused:
        read(draws("2021-03-03T01:00Z"), today=date(2021, 3, 2), accept=True)

    assert refused.value.draft == 'zone = "???"\n'


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc", "America", "+25:00", ""])
def test_an_unknown_zone_is_refused(zone, refusal):
    assert "is not a time zone" in refusal(draws("2021-03-02T12:00Z"), mapping={"zone": zone})
