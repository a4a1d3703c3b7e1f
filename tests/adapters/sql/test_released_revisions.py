"""Deliveries after an upgrade that revise, or repeat, what an earlier release stored."""

import csv
import shutil
import sqlite3
from contextlib import closing
from datetime import date

import pytest

import waitlist
from tests.adapters.sql.released import make_0001_revised as first
from tests.adapters.sql.released import make_0002_revised as made
from tests.adapters.sql.test_released import unzipped
from tests.application.ingest.test_past_and_present import on


@pytest.fixture(scope="module")
def _original(tmp_path_factory):
    path = unzipped("0002-revised", tmp_path_factory.mktemp("revised") / "centre.db")
    with waitlist.connect(path) as centre:
        centre.upgrade()
    return path


@pytest.fixture
def upgraded(_original, tmp_path):
    with waitlist.connect(shutil.copy(_original, tmp_path / "centre.db")) as centre:
        yield centre


@pytest.fixture
def from_first_release(tmp_path):
    with waitlist.connect(unzipped("0001-revised", tmp_path / "first.db")) as centre:
        centre.upgrade()
        yield centre


def values(centre, source, patient, name="creatinine"):
    listings = centre.patient(patient, source=source).listings
    found = [
        (f"{u.date:%Y-%m-%d}", getattr(u, name)) for listing in listings for u in listing.updates
    ]
    return [(day, value) for day, value in found if value is not None]


def test_the_next_extract_repeats_what_was_carried_over_and_is_not_stored_again(upgraded, tmp_path):
    summary = upgraded.ingest(made.listed(), made.DUMP, source="dump", extracted_on="2021-02-02")
    with closing(sqlite3.connect(tmp_path / "centre.db")) as database:
        (last,) = database.execute("SELECT max(batch) FROM waitlist_statements").fetchone()
    assert (summary.changed, last) == ((), summary.batch - 1)


def test_a_complete_dump_withdraws_a_carried_result_only_if_it_has_held_it(upgraded):
    complete = {"source": "dump", "mapping": {"files": {"updates": {"complete": True}}}}
    assert upgraded.ingest(made.DUMP, extracted_on="2021-02-02", **complete).changed == ()
    upgraded.ingest(made.labs(1.1), extracted_on="2021-02-03", **complete)
    assert values(upgraded, "dump", "P1") == [("2021-01-10", 1.1), ("2021-01-20", 5.0)]


def test_labs_that_the_release_took_as_current_stay_so(upgraded):
    listed = made.with_labs("2021-01-04", 1.4, 3.1) + b"\nL3,2021-02-10,2.0"
    assert upgraded.ingest(listed, source="latest", extracted_on="2021-02-15").changed == ("L3",)
    assert values(upgraded, "latest", "L1") == [("2021-01-04", 1.1), ("2021-02-08", 1.4)]
    assert values(upgraded, "latest", "L3") == [("2021-02-15", 2.0)]


def test_an_old_file_of_holds_with_no_date_does_not_shorten_one(upgraded):
    upgraded.ingest(made.holds("2021-02-20"), source="holds", accept=True)
    assert upgraded.ingest(made.holds("2021-01-15"), source="holds").changed == ()
    assert values(upgraded, "holds", "P1", "active")[-1] == ("2021-02-20", True)


def test_a_hold_that_is_extended_loses_its_earlier_ends(upgraded):
    def send(end, day):
        files = made.listed(), made.holds(end)
        return upgraded.ingest(*files, source="holds", extracted_on=day, accept=True).changed

    ends = [(f"2021-01-{day}", True) for day in (15, 16, 25)]
    assert values(upgraded, "holds", "P1", "active") == [("2021-01-10", False), *ends]
    assert "L2" not in send("2021-01-25", "2021-02-04")
    assert values(upgraded, "holds", "P1", "active") == [("2021-01-10", False), ends[-1]]
    assert send("2021-02-20", "2021-02-21") == ("L1",)
    assert values(upgraded, "holds", "P1", "active") == [
        ("2021-01-10", False),
        ("2021-02-20", True),
    ]


def test_a_column_that_was_not_read_is_asked_about_once_it_cancels_a_row(upgraded):
    files = made.listed(), made.holds("2021-01-25", op="D")
    with pytest.raises(waitlist.BadInput, match="Is it cancelled"):
        upgraded.ingest(*files, source="holds", extracted_on="2021-02-04")
    upgraded.ingest(*files, source="holds", extracted_on="2021-02-04", accept=True)
    assert values(upgraded, "holds", "P2", "active") == []


def test_old_labs_with_no_date_leave_a_correction_but_a_new_value_replaces_it(upgraded):
    upgraded.ingest(made.labs(5.0), source="corrected")
    assert values(upgraded, "corrected", "P1") == [("2021-01-10", 1.5)]
    upgraded.ingest(made.labs(1.7), source="corrected")
    assert values(upgraded, "corrected", "P1") == [("2021-01-10", 1.7)]


def test_an_old_list_with_no_date_is_taken_for_an_old_copy(upgraded):
    files = made.listed("A"), made.labs(5.0)
    with pytest.raises(waitlist.BadInput, match="would undo later changes to L1"):
        upgraded.ingest(*files, source="corrected")
    assert upgraded.ingest(*files, source="corrected", accept=True).changed == ()
    assert upgraded.ingest(*files, source="corrected", extracted_on="2021-03-01").changed == ("L1",)
    assert values(upgraded, "corrected", "P1") == [("2021-01-10", 5.0)]


def test_each_result_of_a_merged_record_stands_once(upgraded):
    assert values(upgraded, "merged", "P2") == [("2021-01-20", 7.5), ("2021-01-20", 6.5)]
    assert upgraded.ingest(made.RESULTS, source="merged", extracted_on="2021-02-02").changed == ()


@pytest.mark.parametrize("zone", ["-0500", "+0100"])
def test_a_deletion_that_is_sent_again_spares_the_rerun(upgraded, zone):
    upgraded.ingest(made.message(5.0, "D", "1000", zone), source=zone)
    assert values(upgraded, zone, "P1") == [("2021-01-20", 1.2)]
    upgraded.ingest(made.message(1.3, "C", "1130", zone), source=zone)
    assert values(upgraded, zone, "P1") == [("2021-01-20", 1.3)]


def test_undated_labs_move_with_the_listing_date_and_are_mended_on_the_same_day(upgraded):
    mended = made.with_labs("2021-01-02", 1.1, 2.4)
    upgraded.ingest(mended, source="undated", extracted_on="2021-02-08")
    assert values(upgraded, "undated", "L1") == [("2021-01-02", 1.1)]
    assert values(upgraded, "undated", "L2") == [("2021-01-04", 1.0), ("2021-02-08", 2.4)]


def test_the_export_has_the_decisions_and_survivors_enter_on_their_lists_date(upgraded, tmp_path):
    """Each source's first list, of 1 February, holds nobody who had left."""

    def column(table, name):
        with (tmp_path / "export" / f"{table}.csv").open(encoding="utf-8-sig") as file:
            return [row[name] for row in csv.DictReader(file) if row.get(name)]

    earlier = made.with_labs("2021-01-02", 1.1, 3.1)
    upgraded.ingest(earlier, source="undated", extracted_on="2021-02-09")
    upgraded.export(tmp_path / "export")
    assert column("updates", "referral") == ["no donor"]
    assert set(column("listings", "entered_on")) == {"2021-02-01"}


def test_what_the_first_release_stored_or_cancelled_may_come_again(from_first_release):
    centre = from_first_release
    assert centre.ingest(first.listed(), first.DRAWS, extracted_on="2021-02-02").changed == ()
    assert centre.ingest(first.observation("final")).changed == ()
    assert values(centre, None, "P1", "sodium") == [("2021-01-10", 135)] * 2
    assert values(centre, None, "P1") == []


def test_a_corrected_listing_date_gets_the_labs_that_the_first_release_stored(from_first_release):
    from_first_release.ingest(first.listed("2021-01-02"), extracted_on="2021-02-02")
    assert values(from_first_release, None, "P1", "bilirubin")[0] == ("2021-01-02", 2.5)


def test_a_field_that_returns_to_its_carried_value_keeps_the_one_between(from_first_release):
    for day, weight in (("2021-03-01", 74), ("2021-04-01", 80)):
        from_first_release.ingest(first.listed(weight=weight), extracted_on=day)
    history = from_first_release.history()
    days = (date(2021, month, 15) for month in (2, 3, 4))
    assert [on(history, day, "weight_kg") for day in days] == [80, 74, 80]


def test_kept_columns_that_have_the_names_of_new_fields_stay_as_they_were_written(tmp_path):
    """Release 0.2.0 made the file, keeping these six columns of three invented listings."""
    with waitlist.connect(unzipped("0002-kept", tmp_path / "kept.db")) as centre:
        centre.upgrade()
        assert centre.patient("L1").listings[0].more == {
            "kept_dcd": 0,
            "kept_donor_age": "18-39",
            "kept_fingerprint": "ab",
            "kept_growth_z": -1.5,
            "kept_last_seen_on": "01/06/2021",
            "listed_as": "x",
        }
        assert centre.verify()
