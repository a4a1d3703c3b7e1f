from datetime import date

import numpy as np
import pytest

import waitlist
from waitlist.domain.cohorts import MASH, MELD3
from waitlist.domain.errors import BadInput
from waitlist.domain.state import state_on
from waitlist.record.unstored import history_of

WAITING = {
    "WL_ORG": "LI",
    "CAN_LISTING_DT": "01/15/2020",
    "CAN_AGE_IN_MONTHS_AT_LISTING": 606,
    "CAN_DGN": 4214,
    "CAN_REM_CD": "",
    "CAN_REM_DT": "",
    "CAN_ENDWLFU": "03/02/2021",
}
PANEL = {
    "PX_ID": 1,
    "CANHX_BEGIN_DT": "01/15/2020",
    "CANHX_STAT_CD": 6215,
    "CANHX_BILI": 2.5,
    "CANHX_INR": 1.4,
    "CANHX_SERUM_CREAT": 1.2,
    "CANHX_DIAL_PRIOR_WEEK": "N",
}


def removed(code, on="06/30/2020", **more):
    return {"CAN_REM_CD": code, "CAN_REM_DT": on, "CAN_ENDWLFU": on, **more}


def later(on, **more):
    return {"CANHX_BEGIN_DT": on, **more}


@pytest.fixture
def srtr(deliver):
    """Reads candidates 1, 2, ... and their history, each given by how it differs from the usual."""

    def read(*candidates, history=(), more=None, **options):
        rows = [{"PX_ID": n, "PERS_ID": n, **WAITING, **own} for n, own in enumerate(candidates, 1)]
        tables = {"cand_liin": rows, **(more or {})}
        if history:
            tables["stathist_liin"] = [PANEL | own for own in history]
        return deliver(tables, **options)

    return read


def column(table, name):
    return [row.get(name) for row in table.records()]


def state(extract, on):
    return next(state_on(history_of(extract), np.array([0]), np.array([on], "M8[D]")).records())


def test_each_removal_code_has_its_outcome_and_is_kept(srtr):
    outcomes = {
        **dict.fromkeys([4, 14, 18, 19, 21, 22], "transplant"),
        **dict.fromkeys([15, 23], "living_donor"),
        **dict.fromkeys([5, 6, 9, 11, 17, 20, 24, 77], "other"),
        8: "death",
        13: "too_sick",
        12: "improved",
        7: "transferred",
        16: "removed_in_error",
    }
    extract = srtr(*map(removed, outcomes))
    assert column(extract.listings, "outcome") == list(outcomes.values())
    assert column(extract.listings, "removal_code") == list(map(str, outcomes))
    assert extract.notes.unknown_codes == {"CAN_REM_CD 77": 1}
    assert (extract.source, extract.lenient, extract.simulated) == ("srtr", True, False)


def test_a_mapping_regroups_codes_and_renames_columns(srtr):
    extract = srtr(
        removed(21, CAN_DGN=4222, SEX="F"),
        mapping='columns.CAN_GENDER = "SEX"\nvalues.outcome.21 = "death"\n'
        'values.diagnosis.4222 = "MASH"',
    )
    (listing,) = extract.listings.records()
    found = [listing[n] for n in ("sex", "outcome", "removal_code", "diagnosis", "diagnosis_code")]
    assert found == ["F", "death", "21", "MASH", "4222"]


def test_rows_that_are_no_liver_listing_are_left_out_with_their_history(srtr):
    extract = srtr(
        {"WL_ORG": "IN"},
        {"CAN_SOURCE": "L"},
        removed(10),
        removed(4, "01/14/2020"),
        {"CAN_LISTING_DT": "02/30/2020"},
        {},
        history=[{}],
    )
    assert column(extract.listings, "listing_id") == ["6"]
    assert extract.notes.left_out == {
        "registrations for another organ": 1,
        "recipients who were never listed": 1,
        "registrations made in error": 1,
        "registrations removed before they were made": 1,
        "registrations without a date of listing or of removal": 1,
        "history rows of registrations that were left out": 1,
    }


@pytest.mark.parametrize(
    ("cells", "field", "expected"),
    [
        ({}, "age", 50.5),
        ({"CAN_ABO": "A2B"}, "blood_type", "AB"),
        ({"CAN_ABO": "Z"}, "blood_type", None),
        ({"CAN_DIAB_TY": 998, "CAN_DIAB": 2}, "diabetes", 1),
        ({"CAN_DIAB_TY": 998}, "diabetes", None),
        ({"CAN_FUNCTN_STAT": 4060}, "karnofsky", 60),
        ({"CAN_FUNCTN_STAT": 996}, "karnofsky", None),
        ({"CAN_BACTERIA_PERIT": "U"}, "bacterial_peritonitis", None),
        ({"CAN_MED_COND": "   2: Hospitalized"}, "medical_condition", "hospital"),
        ({"CAN_PREV_LI": "5e-79"}, "previous_transplant", 0),
        ({"CAN_DGN": "4,216"}, "hcv", 1),
        ({"CAN_DGN": 999}, "diagnosis", "other"),
        ({"CAN_DGN2": 4401}, "hcc", 1),
        ({"CAN_LISTING_CTR_ID": 998}, "centre", "998"),
        ({"CAN_LISTING_CTR_CD": "ABCD", "CAN_LISTING_CTR_TY": "TX1"}, "centre", "ABCD-TX1"),
        ({"CAN_DGN2": 999, "ADDED_HBV": "positive"}, "hbv", 1),
    ],
)
def test_codes_mean_what_they_do_in_their_own_column(srtr, cells, field, expected):
    extract = srtr(cells)
    assert column(extract.listings, field) == [expected]
    assert not extract.notes.unknown_codes


def test_an_unknown_diagnosis_is_counted_and_keeps_its_code(srtr):
    extract = srtr(*[{"CAN_DGN": 4299}] * 6)
    assert set(extract.listings["diagnosis"]) == {"other"}
    assert set(extract.listings["diagnosis_code"]) == {"4299"}
    assert extract.notes.unknown_codes == {"CAN_DGN 4299": 6}


def test_an_impossible_cell_becomes_missing_and_is_counted(srtr):
    extract = srtr({"CAN_HGT_CM": 1.7}, {"CAN_HGT_CM": 170}, history=[{"CANHX_INR": 99}])
    assert column(extract.listings, "height_cm") == [None, 170]
    assert column(extract.updates, "inr") == [None]
    assert extract.notes.made_missing == {"CAN_HGT_CM": 1, "CANHX_INR": 1}


def test_a_column_in_the_wrong_unit_is_refused_until_its_unit_is_given(srtr):
    history = [{"CANHX_SERUM_CREAT": 176.8}]
    with pytest.raises(BadInput, match=r"CANHX_SERUM_CREAT.*not plausible"):
        srtr({}, history=history)
    extract = srtr({}, history=history, mapping='units.CANHX_SERUM_CREAT = "umol/L"')
    assert column(extract.updates, "creatinine") == [2]


@pytest.mark.parametrize(
    "cells",
    [{"CANHX_ALBUMIN (g/L)": 31}, {"albumin (g/L)": 31}, {"CANHX_ALBUMIN": "31 g/L"}],
)
def test_a_unit_in_a_header_or_a_cell_is_honoured(srtr, cells):
    assert column(srtr({}, history=[cells]).updates, "albumin") == [3.1]


def test_a_bound_keeps_its_value_and_its_sign(srtr):
    (update,) = srtr({}, history=[{"CANHX_BILI": "<0.2"}]).updates.records()
    assert (update["bilirubin"], update["bilirubin_bound"]) == (0.2, -1)


@pytest.mark.parametrize(
    "cells", [removed("Died"), {"CAN_DGN": "NASH"}, {"CAN_LISTING_DT": "spring"}, {"CAN_BMI": "x"}]
)
def test_a_column_that_is_mostly_unreadable_is_refused(srtr, cells):
    with pytest.raises(BadInput, match="5 cells do not hold what the registry records there"):
        srtr(*[cells] * 5)


def test_candidates_without_removal_columns_are_refused(deliver):
    with pytest.raises(BadInput, match="everyone would seem to be waiting"):
        deliver({"cand_liin": [{"PX_ID": 1, "CAN_LISTING_DT": "01/15/2020"}]})


@pytest.mark.parametrize(
    "written",
    ["01/02/20", "02JAN20", "2020-01-02", 21916, 1893542400, 43832, 20200102, "02JAN2020:00:00:00"],
)
def test_dates_are_read_in_each_spelling_of_an_export(srtr, written):
    extract = srtr({"CAN_LISTING_DT": written})
    assert column(extract.listings, "listed_on") == [date(2020, 1, 2)]


def test_a_copy_saved_with_the_day_first_is_read_so(srtr):
    extract = srtr({"CAN_LISTING_DT": "01/02/2020"}, history=[later("25/02/2020")])
    assert column(extract.listings, "listed_on") == [date(2020, 2, 1)]


def test_a_death_counts_while_listed_and_not_after_removal(srtr):
    died = {"PERS_OPTN_DEATH_DT": "06/30/2020", "PERS_SSA_DEATH_DT": "06/01/2020"}
    extract = srtr(died, removed(9, **died), removed(4, **died), removed(12, "06/15/2020", **died))
    assert column(extract.listings, "outcome") == ["death", "death", "transplant", "improved"]
    assert history_of(extract).days.tolist() == [167, 167, 167, 152]


def test_a_listing_whose_follow_up_stops_before_the_extract_is_censored_there(srtr):
    extract = srtr({}, {}, {"CAN_ENDWLFU": "01/25/2020"})
    history = history_of(extract)
    assert extract.extracted_on == date(2021, 3, 2)
    assert (history.days.tolist(), history.cause.tolist()) == ([412, 412, 10], [0, 0, 0])


def test_a_transplant_at_another_centre_counts_once_for_a_person(srtr):
    one = {"PERS_ID": 9}
    extract = srtr(removed(14, "07/03/2020", **one), removed(4, **one), removed(14))
    assert column(extract.listings, "outcome") == ["other", "transplant", "transplant"]
    assert set(column(extract.listings, "removed_on")) == {date(2020, 6, 30)}
    assert history_of(extract).patient.tolist() == [0, 0, 1]


def test_a_transplant_at_another_centre_is_marked_as_not_this_programmes(srtr):
    extract = srtr(removed(4), removed(14), removed(3), removed(22))
    assert column(extract.listings, "outcome") == ["transplant"] * 4
    assert (extract.listings["transplanted_elsewhere"] == 1).tolist() == [False, True, True, True]


def test_an_earlier_transplant_does_not_hide_one_at_another_centre(srtr):
    first = removed(4, "05/20/2015", CAN_LISTING_DT="01/01/2015", PERS_ID=9)
    extract = srtr(first, removed(14, PERS_ID=9), removed(14, PERS_ID=9))
    assert column(extract.listings, "outcome") == ["transplant", "transplant", "other"]


def test_a_transfer_is_followed_without_counting_any_day_twice(srtr):
    one = {"PERS_ID": 9}
    extract = srtr(
        removed(8, **one), removed(7, "01/25/2020", **one), removed(7, "02/14/2020", **one)
    )
    history = history_of(extract)
    assert (history.days.tolist(), history.cause.tolist()) == ([137, 10, 20], [1, 0, 0])
    assert extract.listings["age"][0] == pytest.approx(50.5 + 30 / 365.25)


def test_other_organs_count_only_if_awaited_on_the_day_of_listing(srtr):
    def waits(person, organ, since, **more):
        own = {"PERS_ID": person, "WL_ORG": organ, "CAN_LISTING_DT": since}
        return {"PX_ID": 90 + person, **WAITING, **own, **more}

    others = [
        waits(1, "KI", "01/15/2020"),
        waits(2, "KP", "05/20/2019"),
        waits(3, "KI", "01/16/2020"),
        waits(4, "KI", "05/20/2015", **removed(4, "05/20/2016")),
    ]
    extract = srtr({}, {}, {}, {}, {}, more={"cand_kipa": others})
    assert column(extract.listings, "multi_organ") == ["kidney", "other", "none", "none", "none"]


def test_status_codes_give_the_score_and_inactivity_is_no_outcome(srtr):
    statuses = [6011, 6199, 6245, 6999, 6030]
    history = [later(f"02/0{n}/2020", CANHX_STAT_CD=s) for n, s in enumerate(statuses, 1)]
    extract = srtr({}, history=history)
    assert column(extract.updates, "allocation_score") == [None, -1, 45, None, None]
    assert column(extract.updates, "status_1") == [1, 0, 0, 0, 0]
    assert column(extract.updates, "active") == [1, 1, 1, 0, 1]
    assert column(extract.listings, "outcome") == [None]


def test_labs_that_repeat_on_a_change_of_status_keep_their_age(srtr):
    history = [
        {},
        later("01/25/2020", CANHX_STAT_CD=6999),
        later("02/04/2020"),
        later("02/14/2020"),
        later("02/24/2020", CANHX_STAT_CD=6216, CANHX_INR=1.5),
    ]
    extract = srtr({}, history=history)
    days = ["2020-01-25", "2020-02-04", "2020-02-14", "2020-02-24"]
    assert [state(extract, day)["bilirubin_age"] for day in days] == [10, 20, 0, 0]


def test_rows_of_one_day_are_ordered_by_time_and_then_by_their_end(srtr):
    untimed = [{"CANHX_BILI": 3}, {"CANHX_BILI": 2, "CANHX_END_DT": "01/15/2020"}]
    assert column(srtr({}, history=untimed).updates, "bilirubin") == [2, 3]
    timed = [{"CANHX_BILI": h, "CANHX_BEGIN_DT_TM": f"15JAN20:{h}:00:00"} for h in (14, 10)]
    assert column(srtr({}, history=timed).updates, "bilirubin") == [10, 14]


def test_being_inactive_for_a_pending_transplant_announces_the_outcome(srtr):
    history = [
        later(f"02/{reason + 10}/2020", CANHX_STAT_CD=6999, CANHX_REASON_STAT_INACT=reason)
        for reason in (7, 10, 12)
    ]
    assert column(srtr({}, history=history).updates, "announces_outcome") == [None, 1, 1]


def test_a_grade_outranks_yes_and_no_and_grade_4_is_missing(srtr):
    extract = srtr(
        {"CAN_ASCITES": "Y", "CAN_ENCEPH": "N"}, history=[{"CANHX_ASCITES": 3, "CANHX_ENCEPH": 4}]
    )
    (update,) = extract.updates.records()
    assert (update["ascites"], update["encephalopathy"]) == (2, 0)


def test_nothing_recorded_after_listing_changes_what_was_known_at_listing(srtr):
    before = state(srtr({}, history=[{"CANHX_EXC_FLG": 0}]), "2020-01-15")
    future = {"CAN_LAST_BILI": 30, "CAN_MOST_RECENT_WGT_KG": 60, "CAN_LAST_STAT": 6011}
    granted = later("01/16/2020", CANHX_EXC_FLG=1, CANHX_EXC_DIAG_HCC2=1, CANHX_BILI=9)
    extract = srtr(removed(4, **future), history=[{"CANHX_EXC_FLG": 0, **future}, granted])
    assert state(extract, "2020-01-15") == before
    assert set(future) <= set(extract.notes.ignored_columns)
    assert MASH.members(history_of(extract)).tolist() == [True]


def test_a_column_may_be_kept_only_if_it_holds_nothing_from_later(srtr):
    cells = {"CAN_EDUCATION": 3, "CAN_LAST_BILI": 30}
    assert column(srtr(cells, keep=["CAN_EDUCATION"]).listings, "CAN_EDUCATION") == [3]
    with pytest.raises(BadInput, match="can_last_bili cannot be kept"):
        srtr(cells, keep=["can_last_bili"])


def test_approved_exceptions_hold_for_their_periods(srtr):
    def request(listing, begin, end, decision=5):
        cells = {"BEGIN_DT": begin, "END_DT": end, "STAT": decision, "DGN": 1}
        return {"PX_ID": listing} | {f"CANHX_MPXCPT_{name}": cell for name, cell in cells.items()}

    requests = [
        request(1, "01/25/2020", "03/15/2020"),
        request(1, "03/01/2020", "04/15/2020"),
        request(2, "01/15/2020", "12/31/2021"),
        request(3, "01/15/2020", "04/15/2020", decision=7),
    ]
    extract = srtr({}, {}, {}, more={"mpexcept": requests})
    days = ["2020-01-24", "2020-01-25", "2020-03-16", "2020-04-15", "2020-04-16"]
    assert [state(extract, day)["exception"] for day in days] == [0, 1, 1, 1, 0]
    assert column(extract.listings, "hcc") == [0, 1, 0]
    assert MELD3.select(history_of(extract)).history.days.tolist() == [10, 90]


def test_the_other_tables_of_a_delivery_are_passed_over(srtr):
    others = {
        "tx_li": [{"PX_ID": 7, "TRR_ID": 1, "CAN_LISTING_DT": "01/15/2020"}],
        "stathist_kipa": [{"PX_ID": 8, "CANHX_BEGIN_DT": "01/15/2020", "CANHX_STAT_CD": 4010}],
    }
    extract = srtr({}, more=others)
    assert (len(extract.listings), len(extract.updates)) == (1, 0)


@pytest.mark.parametrize(("decision", "holds"), [(32, 1), (37, 1), (31, 0), ("Approved", 1)])
def test_an_override_gives_exception_points_as_an_approval_does(srtr, decision, holds):
    cells = {"BEGIN_DT": "01/25/2020", "END_DT": "12/31/9999", "STAT": decision}
    request = {"PX_ID": 1} | {f"CANHX_MPXCPT_{name}": cell for name, cell in cells.items()}

    assert state(srtr({}, more={"mpexcept": [request]}), "2020-02-01")["exception"] == holds


def test_clipped_labs_stand_in_for_missing_ones_as_bounds(srtr):
    clipped = {"CANHX_BILI_BOUND": 1, "CANHX_CREAT_BOUND": 4, "CANHX_INR_BOUND": 1.4}
    cells = {"CANHX_BILI": 0.6, "CANHX_SERUM_CREAT": "", "CANHX_INR": ""}

    (row,) = srtr({}, history=[cells | clipped]).updates.records()

    labs = [(row[lab], row[f"{lab}_bound"]) for lab in ("bilirubin", "creatinine", "inr")]
    assert labs == [(0.6, None), (4, 1), (1.4, None)]


def test_the_dictionary_has_no_unknown_diagnosis(srtr):
    extract = srtr(*({"CAN_DGN": code} for code in (4270, 4275, 4290)))

    assert column(extract.listings, "diagnosis") == ["biliary_atresia", "biliary_atresia", "other"]
    assert not extract.notes.unknown_codes


@pytest.mark.parametrize("placeholder", ["9999-12-31", "01/01/1960", "1900-01-01"])
def test_a_placeholder_for_a_date_is_missing(srtr, placeholder):
    extract = srtr({}, {"CAN_ENDWLFU": placeholder})

    assert extract.extracted_on == date(2021, 3, 2)
    assert column(extract.listings, "outcome") == [None, None]
    assert extract.notes.made_missing == {"CAN_ENDWLFU": 1}


def test_a_death_after_removal_keeps_its_date(srtr):
    unsuitable = removed(5, PERS_SSA_DEATH_DT="07/01/2020")

    listings = srtr(unsuitable, {"PERS_SSA_DEATH_DT": "04/01/2021"}).listings

    assert column(listings, "outcome") == ["other", None]
    assert column(listings, "died_on") == [date(2020, 7, 1), None]


def test_a_mapping_is_kept_in_the_registrys_own_contract():
    def delivery(listing):
        candidate = {"PX_ID": listing, **WAITING, **removed(21), "SEX": "F"}
        return [candidate], [PANEL | {"PX_ID": listing, "CANHX_SERUM_CREAT": 176.8}]

    mapping = {
        "columns": {"CAN_GENDER": "SEX"},
        "units": {"creatinine": "umol/L"},
        "values": {"outcome": {"21": "death"}},
    }
    with waitlist.connect(":memory:") as centre:
        centre.ingest(*delivery(1), mapping=mapping)
        centre.ingest(*delivery(2))

        found = [(row["sex"], row["outcome"], row["creatinine"]) for row in centre.listings()]
        assert found == [("F", "death", 2)] * 2  # 176.8 / 88.4
        assert centre.contract(source="srtr").columns == {"CAN_GENDER": "SEX"}
        assert not centre.contract(source="centre").columns
