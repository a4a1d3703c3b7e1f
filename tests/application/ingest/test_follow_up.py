"""Outcomes, and follow-up that does not depend on them."""

from datetime import date, timedelta

import attrs
import numpy as np
import pytest

import waitlist
from tests.fixtures.files import LISTINGS, latest, table
from waitlist.domain.extract import Extract
from waitlist.domain.table import Table

MARCH, APRIL, MAY = (date(2021, month, 2) for month in (3, 4, 5))
WAITING = [f"W{n},2021-01-0{n},waiting,," for n in range(1, 7)]


def listed(*rows):
    return table("\n".join(["listing_id,listed_on,status,removed_on,death_date", *rows]))


def ending(centre, listing_id="A"):
    return [latest(centre, listing_id)[name] for name in ("removal", "removed_on", "died_on")]


def followed(centre):
    history = centre.history()
    ends = zip(history.end.tolist(), history.cause.tolist(), strict=True)
    return dict(zip(history.listings["listing_id"], ends, strict=True))


def test_a_later_extract_that_says_waiting_restores_the_listing(empty):
    empty.ingest(listed("A,2021-01-04,died,2021-02-20,2021-02-18", *WAITING), extracted_on=MARCH)
    summary = empty.ingest(listed("A,2021-01-04,Active,,", *WAITING), extracted_on=APRIL)
    assert (summary.restored, ending(empty)) == (1, [None, None, None])


def test_a_blank_restores_only_beside_other_removals_and_not_against_another_feeds_death(centre):
    centre.ingest(table(LISTINGS.replace("M,A,,", "M,A,2021-03-20,death")), extracted_on=APRIL)
    centre.ingest(Extract(deaths=Table.of_records([{"patient_id": "ANNA-1", "died_on": APRIL}])))
    assert centre.ingest(table(LISTINGS), extracted_on=MAY).restored == 1
    assert [ending(centre, name)[0] for name in ("007", "L2")] == ["death", None]


def test_an_earlier_extract_does_not_restore_it_nor_any_a_typed_outcome(empty):
    empty.ingest(listed("A,2021-01-04,died,2021-03-20,", *WAITING), extracted_on=APRIL)
    empty.correct("W1", outcome="transplant", removed_on=APRIL)
    empty.ingest(listed("A,2021-01-04,waiting,,"), extracted_on=MARCH)
    empty.ingest(listed(*WAITING), extracted_on=date.today())
    assert [ending(empty, name)[0] for name in ("A", "W1")] == ["death", "transplant"]
    empty.correct("W1", outcome="waiting")
    assert ending(empty, "W1")[0] is None


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("died,2021-02-20,2021-02-01", ("death", 1, 1)),
        ("other,2021-02-20,2021-02-01", ("death", 1, 1)),
        ("other,2021-02-20,2021-02-21", ("other", 20, 21)),
        ("transplant,2021-02-20,2021-02-20", ("transplant", 20, 20)),
    ],
)
def test_a_death_is_dated_when_it_happened_and_kept_after_removal(empty, row, expected):
    empty.ingest(listed(f"A,2021-01-04,{row}"), extracted_on=MARCH)
    outcome, removed_on, died_on = ending(empty)
    assert (outcome, removed_on.day, died_on.day) == expected


def test_a_death_from_another_feed_outranks_the_lists_other_each_night(empty):
    nightly = listed("A,2021-01-04,other,2021-02-20,")
    empty.ingest(nightly, extracted_on=MARCH)
    empty.ingest(
        Extract(deaths=Table.of_records([{"patient_id": "A", "died_on": date(2021, 2, 1)}]))
    )
    empty.ingest(nightly, extracted_on=APRIL)
    assert ending(empty) == ["death", date(2021, 2, 1), date(2021, 2, 1)]
    assert np.isnat(empty.history(until=date(2021, 1, 31)).listings["died_on"]).all()
    empty.withdraw("A", "outcome")
    assert ending(empty) == ["other", date(2021, 2, 20), None]


def test_a_file_of_changes_follows_everyone_and_flags_nobody(empty):
    empty.ingest(listed(*WAITING[:2]), extracted_on=MARCH)
    death = listed("W1,2021-01-01,died,2021-03-20,")
    summary = empty.ingest(death, extracted_on=APRIL, changes_only=True)
    assert followed(empty) == {"W1": (date(2021, 3, 20), 1), "W2": (APRIL, 0)}
    assert summary.absent == 0
    empty.ingest(listed("N,2021-04-10,waiting,,"), extracted_on=MAY)  # the contract remembers
    assert followed(empty)["W2"] == (MAY, 0)


def test_an_undated_file_of_changes_that_comes_late_restores_nobody(empty):
    empty.ingest(listed(*WAITING), extracted_on=MARCH)
    empty.ingest(listed("A,2021-03-10,died,2021-04-20,"))
    late = listed("A,2021-03-10,waiting,,"), table("listing_id,date,inr\nA,2021-03-25,2")
    with pytest.raises(waitlist.BadInput, match="would undo later changes to A"):
        empty.ingest(*late)
    empty.ingest(*late, accept=True)
    assert [latest(empty, "A")[name] for name in ("outcome", "inr")] == ["death", 2]


def test_a_lone_removal_years_later_is_not_taken_for_all_that_changed(empty):
    empty.ingest(listed(*WAITING), extracted_on=MARCH)
    for _ in range(2):
        empty.ingest(listed("W1,2021-01-01,died,2025-03-01,"), extracted_on=date(2025, 3, 2))
    assert set(followed(empty).values()) == {(MARCH, 0)}
    assert latest(empty, "W1")["outcome"] == "death"
    empty.ingest(listed("W1,2021-01-01,died,2025-03-01,"), changes_only=True)
    assert followed(empty)["W2"] == (date(2025, 3, 2), 0)


def test_a_typed_outcome_counts_once_an_extract_has_followed_the_others_that_far(empty):
    empty.ingest(listed(*WAITING), extracted_on=MARCH)
    empty.correct("W1", outcome="death", removed_on=date(2021, 3, 20))
    assert (followed(empty)["W1"], latest(empty, "W1")["days"]) == ((MARCH, 0), 78)
    empty.ingest(listed(*WAITING[1:]), extracted_on=APRIL)
    assert followed(empty)["W1"] == (date(2021, 3, 20), 1)


def missing(centre):
    return {row["listing_id"] for row in centre.score(on=MAY) if "full extract" in row["flags"]}


@pytest.mark.parametrize("gone", [0, 5])
def test_an_undated_list_flags_a_listing_that_has_vanished(empty, gone):
    empty.ingest(listed(*WAITING))
    empty.ingest(listed(*WAITING[:gone], *WAITING[gone + 1 :]), accept=True)
    assert missing(empty) == {f"W{gone + 1}"}
    empty.ingest(listed(*WAITING, "N,2021-01-09,waiting,,"))
    assert missing(empty) == set()


def test_new_listings_in_a_file_that_ends_before_the_last_extract_are_not_flagged(empty):
    empty.ingest(listed(*WAITING), extracted_on=MARCH)
    empty.ingest(listed("N1,2021-02-01,waiting,,", "N2,2021-02-03,waiting,,"))
    assert missing(empty) == set()


def test_an_undated_list_applies_its_correction_after_a_dated_one(empty):
    empty.ingest(table("listing_id,listed_on,blood_type\nA,2021-01-04,O"), extracted_on=MARCH)
    empty.ingest(table("listing_id,listed_on,blood_type\nA,2021-01-04,B"))
    assert [latest(empty, "A")[name] for name in ("blood_type", "days")] == ["B", 57]


def labs(last_day):
    rows = [f"W{1 + n % 5},{date(2021, 2, 1) + timedelta(n)},2,1.{n % 7},135" for n in range(14)]
    return table(
        "\n".join(["listing_id,date,bilirubin,inr,sodium", *rows, f"W6,{last_day},9,3,125"])
    )


def test_a_date_far_beyond_the_rest_is_asked_about_and_moves_nobodys_follow_up(empty):
    with pytest.raises(waitlist.BadInput, match="2022-02-10, lies far beyond all others"):
        empty.ingest(listed(*WAITING), labs("2022-02-10"))
    empty.ingest(listed(*WAITING), labs("2022-02-10"), accept=True)
    assert followed(empty)["W1"] == (date(2021, 2, 14), 0)


def test_a_stated_date_is_believed_until_a_person_mends_it(empty, cli, database):
    wrong = empty.ingest(listed(*WAITING), labs("2021-02-10"), extracted_on=date(2022, 3, 2))
    empty.ingest(listed(*WAITING, "N,2021-02-01,waiting,,"))  # which takes the wrong date over
    correction = table("listing_id,date,inr\nW5,2021-02-10,4")
    assert empty.ingest(correction, extracted_on=APRIL).updates.overruled == 1
    assert (followed(empty)["W1"], latest(empty, "W5")["inr"]) == ((date(2022, 3, 2), 0), 1.2)

    assert cli("redate", wrong.batch, MARCH, "--db", database).exit_code == 0

    assert (followed(empty)["W1"], latest(empty, "W5")["inr"]) == ((MARCH, 0), 4)
    assert empty.imports()["extracted_on"].tolist() == [MARCH, MARCH, APRIL]
    with pytest.raises(waitlist.InvalidValue, match="is not an import"):
        empty.redate(4, MARCH)


def test_those_who_were_waiting_when_the_first_list_came_are_at_risk_only_from_then(empty):
    empty.ingest(listed(*WAITING), extracted_on=MARCH)
    empty.ingest(listed("W1,2021-01-01,died,2021-03-20,", *WAITING[1:]), extracted_on=APRIL)
    assert set(empty.history().entry.tolist()) == {MARCH}


@pytest.mark.parametrize("deaths", [1, 2])
def test_a_file_of_deaths_alone_follows_nobody_further(empty, deaths):
    empty.ingest(listed(*WAITING), extracted_on=MARCH)
    died = [row.replace("waiting,", "died,2021-04-01") for row in WAITING[:deaths]]
    assert "part of the list" in str(empty.ingest(listed(*died), extracted_on=MAY))
    assert set(followed(empty).values()) == {(MARCH, 0)}


@pytest.fixture(scope="module")
def made():
    return waitlist.simulate(800, seed=3, until=MARCH).extract


def on_the_list_since(made, day):
    listings = made.listings.take(~(made.listings["removed_on"] < np.datetime64(day)))
    return attrs.evolve(made, listings=listings, updates=Table())


def test_time_before_a_lists_cover_began_is_not_time_at_risk(made):
    began = date(2018, 1, 1)
    with waitlist.connect(":memory:") as centre:
        with pytest.raises(waitlist.BadInput, match=r"hardly any is removed before 201[78]"):
            centre.ingest(on_the_list_since(made, began))
        centre.ingest(on_the_list_since(made, began), accept=True)
        assert abs((centre.history().entry.min().item() - began).days) < 21
        centre.ingest(on_the_list_since(made, began), covers_from=began)
        assert centre.history().entry.min() == began


@pytest.mark.parametrize("seed", range(4))
def test_a_whole_history_is_at_risk_from_each_listing(seed):
    with waitlist.connect(":memory:") as centre:
        centre.ingest(waitlist.simulate(60 * (1 + seed), seed=seed, until=MARCH).extract)
        history = centre.history()
    assert (history.entry == history.listings["listed_on"]).all()


def test_a_listing_that_returns_is_no_longer_flagged(empty):
    for rows in (WAITING, WAITING[1:], WAITING):
        empty.ingest(listed(*rows), accept=True)
    assert missing(empty) == set()


def test_an_ending_that_a_person_took_back_does_not_bar_a_later_one(empty):
    empty.ingest(listed("A,2021-01-04,died,2021-02-20,", *WAITING), extracted_on=MARCH)
    empty.correct("A", outcome="waiting")
    empty.ingest(listed("A,2021-01-04,died,2021-02-22,", *WAITING), extracted_on=APRIL)
    assert ending(empty) == [None, None, None]
    empty.ingest(listed("A,2021-01-04,transplant,2021-04-20,", *WAITING), extracted_on=MAY)
    assert ending(empty) == ["transplant", date(2021, 4, 20), None]


def test_a_death_outranks_other_whichever_was_typed(empty):
    empty.ingest(listed(*WAITING), extracted_on=MARCH)
    empty.correct("W1", outcome="other", removed_on=APRIL)
    empty.correct("W2", outcome="death", removed_on=MARCH)
    empty.ingest(table("patient_id,death_date\nW1,2021-03-02"))
    empty.ingest(listed("W2,2021-01-02,other,2021-04-02,"), extracted_on=date.today())
    assert [ending(empty, name)[:2] for name in ("W1", "W2")] == [["death", MARCH]] * 2


@pytest.mark.parametrize("late", [labs("2021-03-01"), listed("N,2021-03-01,waiting,,")])
def test_an_import_cannot_be_redated_to_before_its_own_facts(empty, late):
    empty.ingest(listed(*WAITING), extracted_on=date(2021, 2, 20))
    batch = empty.ingest(late, extracted_on=APRIL, changes_only=True).batch

    with pytest.raises(waitlist.InvalidValue, match="tells of 2021-03-01"):
        empty.redate(batch, "2021-02-28")

    assert (empty.imports()["extracted_on"][-1], empty.verify().ok) == (APRIL, True)
    assert empty.redate(batch, "2021-03-01").batch == batch + 1


def test_an_import_that_a_mistyped_fact_misdated_is_redated_once_that_is_withdrawn(empty):
    typo = table("listing_id,date,inr\nW5,2022-02-10,4")
    batch = empty.ingest(listed(*WAITING), typo, accept=True, extracted_on="2022-02-10").batch
    empty.withdraw("W5", "inr", date="2022-02-10")

    empty.redate(batch, MARCH)

    assert followed(empty)["W1"] == (MARCH, 0)


def test_a_typed_transplant_at_another_centre_is_marked_until_it_is_corrected(centre):
    def marked_after(outcome):
        centre.correct("L2", outcome=outcome, removed_on=date(2021, 3, 1))
        listings = centre.history().listings
        row = next(row for row in listings.records() if row["listing_id"] == "L2")
        return row["outcome"], row.get("transplanted_elsewhere")

    assert marked_after("Transplanted at another centre") == ("transplant", 1)
    assert marked_after("transplant") == ("transplant", None)
