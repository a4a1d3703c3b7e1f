"""Repeated, overlapping and out-of-order imports. Scores are those of Kim et al.'s Table 4."""

from datetime import date, datetime, timedelta

import numpy as np
import pytest

import waitlist
from tests.fixtures.files import LISTINGS, UPDATES, latest, row_of, table
from waitlist import BadInput, InvalidValue, Listing, NotFound, Patient, Update

FEBRUARY, MARCH, APRIL, MAY = (date(2021, month, 2) for month in (2, 3, 4, 5))


def creatinine(value, day="2021-02-25"):
    return table(f"listing_id,date,creatinine\n007,{day},{value}")


def test_listings_are_followed_to_removal_or_to_the_extract_date(centre):
    rows = [(r["listing_id"], r["outcome"], r["days"], r["meld3"]) for r in centre.listings()]
    assert rows == [("007", "waiting", 57, 27), ("L2", "waiting", 51, 16), ("L3", "death", 92, 34)]


def test_the_same_extract_again_stores_nothing(centre):
    again = centre.ingest(table(LISTINGS), table(UPDATES), extracted_on=MARCH)
    assert (again.batch, again.listings.unchanged, again.updates.unchanged) == (None, 3, 4)
    assert centre.verify().entries == 1


def test_a_later_extract_adds_only_what_changed_and_extends_follow_up(centre):
    more = UPDATES.replace("6,1.5,1.5", "6,1.5,1.6") + "L2,2021-03-20,3,1.1,1.2,131,3.8"
    summary = centre.ingest(table(LISTINGS), table(more), extracted_on=APRIL)
    assert (summary.updates.new, summary.updates.changed, summary.updates.unchanged) == (1, 1, 3)
    assert summary.changed == ("007", "L2")
    assert [len(table) for table in centre.store.versions(1)] == [1, 3, 0]
    assert latest(centre, "007")["days"] == 57 + 31


@pytest.mark.parametrize("dated", [True, False])
def test_last_months_extract_after_this_months_changes_nothing(empty, dated):
    april = LISTINGS.replace("55,M,A,,", "55,M,AB,2021-03-20,transplant")
    empty.ingest(
        table(april),
        table(UPDATES.replace("6,1.5,1.5", "6,1.5,1.6")),
        extracted_on=APRIL if dated else None,
    )
    before = list(empty.listings())

    summary = empty.ingest(
        table(LISTINGS), table(UPDATES), extracted_on=MARCH if dated else None, accept=not dated
    )

    assert list(empty.listings()) == before
    assert (summary.changed, summary.listings.overruled, summary.updates.overruled) == ((), 1, 1)


def test_an_extract_that_only_confirms_a_value_still_outranks_an_older_one(centre):
    centre.ingest(table(LISTINGS), table(UPDATES), extracted_on=MAY)
    centre.ingest(table(LISTINGS.replace("F,O", "F,A")), creatinine(5), extracted_on=APRIL)
    assert [latest(centre, "007")[name] for name in ("blood_type", "creatinine")] == ["O", 1.5]


def test_a_blank_withdraws_nothing(centre):
    blanks = LISTINGS.replace("B,2021-02-01,too_sick", ",,")
    without_sodium = UPDATES.replace("128,2.0", ",")
    centre.ingest(table(blanks), table(without_sodium), extracted_on=APRIL, accept=True)
    kept = latest(centre, "L3")
    assert (kept["outcome"], kept["blood_type"], kept["sodium"]) == ("death", "B", 128)


def test_an_undated_file_of_corrections_applies_and_the_original_does_not_undo_it(centre):
    centre.ingest(creatinine(1.9, "2021-01-04"), creatinine(2.4))
    centre.ingest(table(UPDATES))
    centre.ingest(table(LISTINGS), table(UPDATES), extracted_on=MARCH)
    assert latest(centre, "007")["creatinine"] == 2.4


def test_a_typed_correction_survives_later_extracts_that_repeat_the_error(centre):
    centre.update("007", date=date(2021, 2, 25), creatinine=1.1)
    centre.ingest(table(LISTINGS), table(UPDATES), extracted_on=date.today())
    assert latest(centre, "007")["creatinine"] == 1.1


def test_a_feed_of_labs_extends_nobodys_follow_up(centre):
    centre.ingest(creatinine(2.0, "2021-04-20"), extracted_on=MAY)
    assert [latest(centre, "007")[name] for name in ("days", "creatinine")] == [57, 2.0]


def test_a_listing_missing_from_a_newer_full_extract_is_flagged_from_that_day(centre):
    without = LISTINGS.replace("L2,BERT-2,2021-01-10,55,M,A,,\n", "")
    assert centre.ingest(table(without), extracted_on=APRIL, accept=True).absent == 1
    assert latest(centre, "L2")["days"] == 51
    assert "full extract" in row_of(centre.score(on=APRIL), "L2")["flags"]
    assert "full extract" not in row_of(centre.score(on=MARCH), "L2")["flags"]


def test_a_file_of_new_listings_is_not_taken_for_a_full_extract(centre):
    centre.ingest(table("listing_id,listed_on\nL9,2021-03-30"), extracted_on=APRIL)
    assert not any("full extract" in row["flags"] for row in centre.score(on=APRIL))


def test_two_draws_on_one_day_are_two_facts_ordered_by_time(centre):
    draws = "listing_id,date,creatinine\n007,2021-03-01 15:00,2.2\n007,2021-03-01 08:00,1.7"
    assert centre.ingest(table(draws)).updates.new == 2
    assert latest(centre, "007")["creatinine"] == 2.2
    centre.update("007", date=datetime(2021, 3, 1, 12), creatinine=2.0)
    assert latest(centre, "007")["creatinine"] == 2.2
    centre.update("007", date=date(2021, 3, 1), creatinine=2.3)
    assert latest(centre, "007")["creatinine"] == 2.3


def test_untimed_draws_keep_their_order_when_part_of_the_day_comes_again(centre):
    both = "listing_id,date,creatinine\n007,2021-03-01,1.7\n007,2021-03-01,2.2"
    centre.ingest(table(both))
    assert (
        centre.ingest(
            creatinine(1.7, "2021-03-01"), extracted_on=APRIL, accept=True
        ).updates.unchanged
        == 1
    )
    assert latest(centre, "007")["creatinine"] == 2.2
    centre.ingest(creatinine(2.5, "2021-03-01"), extracted_on=MAY)
    assert latest(centre, "007")["creatinine"] == 2.5


def test_an_old_file_of_corrections_does_not_come_back_after_later_extracts(centre):
    centre.ingest(creatinine(2.4))
    centre.ingest(creatinine(2.0))
    centre.ingest(table(LISTINGS), extracted_on=APRIL)
    centre.ingest(creatinine(2.4))
    assert latest(centre, "007")["creatinine"] == 2.0


def test_listing_day_labs_move_with_a_corrected_listing_date(empty):
    for row, day in (("2021-02-20,3", MARCH), ("2021-02-02,1", APRIL)):
        empty.ingest(table(f"listing_id,listed_on,creatinine\nN,{row}"), extracted_on=day)
    assert latest(empty, "N")["creatinine"] == 1


def test_a_bound_is_kept_with_its_value_and_leaves_with_it(centre):
    centre.ingest(table("listing_id,date,inr\n007,2021-03-01,>10"))
    assert "inr is above the value shown" in row_of(centre.score(on=MARCH), "007")["flags"]
    centre.update("007", date=date(2021, 3, 1), inr=10)
    assert "above" not in row_of(centre.score(on=MARCH), "007")["flags"]


def test_kept_columns_are_stored_and_others_are_only_named(centre):
    given = table("listing_id,date,protime,ward,surname\n007,2021-03-01,12.5,Süd,Example")
    summary = centre.ingest(given, keep=["protime", "ward"])
    centre.update("007", date=MARCH, protime=13)
    updates = centre.history().updates
    assert summary.notes.ignored_columns == ("surname",)
    assert not {"surname", "file", "line"} & {*updates.names, *centre.history().listings.names}
    assert updates["protime"][~np.isnan(updates["protime"])].tolist() == [12.5, 13]
    assert "Süd" in updates["ward"]


def test_one_identifier_in_two_sources_is_two_listings(centre):
    centre.ingest(table("listing_id,listed_on,sex\n007,2020-01-01,M"), source="north")
    assert len(centre.listings()) == 4
    with pytest.raises(InvalidValue, match="sources centre and north"):
        centre.update("007", date=MARCH, inr=2)
    centre.update("007", date=MARCH, inr=2, source="north")
    assert [r["inr"] for r in centre.listings() if r["listing_id"] == "007"] == [1.5, 2]


def test_a_refused_import_names_every_fault_and_stores_nothing(centre):
    strangers = table("listing_id,date,inr\n007,2021-03-01,2\nX1,2021-03-01,2\nX2,2021-03-01,2")
    with pytest.raises(BadInput, match=r"(?s)'X1' is not a listing.*'X2' is not a listing"):
        centre.ingest(table("listing_id,listed_on\nL9,2021-03-01"), strangers)
    assert (len(centre.listings()), latest(centre, "007")["inr"]) == (3, 1.5)

    summary = centre.ingest(strangers, skip_bad=True)
    assert (summary.updates.new, sum(summary.notes.left_out.values())) == (1, 2)


def test_the_future_is_refused(centre):
    tomorrow = date.today() + timedelta(days=1)
    for attempt in (
        lambda: centre.ingest(creatinine(2, tomorrow)),
        lambda: centre.ingest(creatinine(2), extracted_on=tomorrow),
        lambda: centre.update("007", date=tomorrow, inr=2),
        lambda: centre.score(on=tomorrow),
    ):
        with pytest.raises(InvalidValue, match="in the future"):
            attempt()


def test_a_dry_run_reports_and_stores_nothing(empty):
    summary = empty.ingest(table(LISTINGS), table(UPDATES), dry_run=True)
    assert (summary.listings.new, summary.batch) == (3, None)
    with pytest.raises(waitlist.StoreError, match="no waiting list"):
        empty.listings()


def test_a_store_holds_simulated_or_real_listings_never_both(centre):
    with pytest.raises(BadInput, match="holds real listings and these are simulated"):
        centre.ingest(waitlist.simulate(20, seed=0, until=MARCH).extract)


def test_objects_are_stored_like_files(empty):
    labs = Update(FEBRUARY, bilirubin=6, inr=1.5, creatinine=1.5, sodium=131, albumin=2.2)
    stay = Listing("L1", date(2021, 1, 4), age=61, updates=[labs])
    empty.ingest(Patient("P1", sex="F", listings=[stay]), extracted_on=MARCH)
    row = latest(empty, "L1")
    assert (row["patient_id"], row["days"], row["meld3"]) == ("P1", 57, 27)


def test_an_outcome_can_be_typed_and_withdrawn(centre):
    centre.correct("L2", outcome="living_donor", removed_on=date(2021, 2, 28))
    assert [latest(centre, "L2")[name] for name in ("outcome", "days")] == ["transplant", 49]
    centre.withdraw("L2", "outcome")
    assert [latest(centre, "L2")[name] for name in ("outcome", "days")] == ["waiting", 51]


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda c: c.update("007", creatinin=2), InvalidValue, "use creatinine"),
        (lambda c: c.update("007", creatinine=180), InvalidValue, "outside 0.05-30 mg/dL"),
        (lambda c: c.update("007", dialysis=0.5), InvalidValue, "not yes or no"),
        (lambda c: c.update("007", inr=[1, 2]), InvalidValue, "a single value"),
        (lambda c: c.correct("007", birth_date="2030-01-01"), InvalidValue, "after the listing"),
        (lambda c: c.update("007", inr=2, date="0001-01-01"), InvalidValue, "before 1900"),
        (lambda c: c.update("007"), InvalidValue, "nothing was given"),
        (lambda c: c.update("nobody", inr=2), NotFound, "no listing 'nobody'"),
        (lambda c: c.correct("007", outcome="death"), InvalidValue, "together"),
        (
            lambda c: c.correct("007", outcome="death", removed_on="2020-01-01"),
            InvalidValue,
            "before",
        ),
        (lambda c: c.withdraw("007", "inr", date=MARCH), NotFound, "no inr on 2021-03-02"),
        (lambda c: c.withdraw("007", "inr"), InvalidValue, "give the date"),
    ],
)
def test_a_slip_of_the_keyboard_is_refused(centre, attempt, error, message):
    with pytest.raises(error, match=message):
        attempt(centre)
    assert centre.verify().entries == 1
