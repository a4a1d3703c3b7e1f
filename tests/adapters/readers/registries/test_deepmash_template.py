from datetime import date

import pytest

from waitlist.domain.errors import BadInput
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.state import state_on
from waitlist.record.unstored import history_of
from waitlist_adapters.readers import FileReader

# The woman of Kim et al.'s Table 4 whose MELD 3.0 is 27, with her labs in SI units.
WOMAN = {
    "": 0,
    "CAN_AGE_AT_LISTING": 60,
    "CAN_GENDER": 1,
    "CAN_ABO_A": 0,
    "CAN_ABO_AB": 1,
    "CAN_INIT_ACT_STAT_CD": 6226,
    "CAN_ASCITES": 0.5,
    "CAN_MED_COND": 2,
    "CAN_DIAB": "1.0",
    "CAN_DIAL_1.0": 1,
    "CAN_DIAL_2.0": 0,
    "CAN_FUNCTN_STAT_1.0": 0,
    "CAN_FUNCTN_STAT_2.0": 1,
    "CANHX_ALBUMIN": 22,
    "CANHX_BILI": 102.6,
    "CANHX_INR": 1.5,
    "CANHX_SERUM_CREAT": 132.63,
    "CANHX_SERUM_SODIUM": 131,
}


@pytest.fixture
def template(deliver):
    def read(*rows, **options):
        rows = [{**WOMAN, "PX_ID": n, **own} for n, own in enumerate(rows, 1)]
        return deliver({"template": rows}, **options)

    return read


def at_listing(extract):
    history = history_of(extract)
    return next(state_on(history, history.updates["listing"], history.updates["date"]).records())


def test_labs_are_in_si_units_and_codes_are_the_templates_own(template):
    expected = {
        "bilirubin": 6,
        "creatinine": 1.5,
        "albumin": 2.2,
        "meld3": 27,
        "allocation_score": 26,
        "sex": "F",
        "blood_type": "AB",
        "diagnosis": "MASH",
        "karnofsky": 70,
        "diabetes": 1,
        "dialysis": 0,
        "ascites": None,
        "medical_condition": "home",
    }
    found = at_listing(template({}))
    assert {name: found[name] for name in expected} == expected


def test_the_second_dialysis_column_means_dialysis_and_a_plain_meld_is_taken(template):
    found = at_listing(template({"CAN_DIAL_1.0": 0, "CAN_DIAL_2.0": 1, "CAN_INIT_ACT_STAT_CD": 26}))
    assert (found["dialysis"], found["allocation_score"]) == (1, 26)


def test_labs_in_us_units_are_refused_unless_the_user_says_so(template):
    in_us_units = {"CANHX_ALBUMIN": 2.2, "CANHX_BILI": 6, "CANHX_SERUM_CREAT": 1.5}
    with pytest.raises(BadInput, match="pass --units us"):
        template(in_us_units)
    assert at_listing(template(in_us_units, units="us"))["meld3"] == 27


def test_whole_months_end_in_the_middle_of_their_month(template):
    ends = [(1, 0), (2, 1), (0, 11)]
    history = history_of(template(*({"event": e, "wl_to_event": m} for e, m in ends)))
    assert (history.days.tolist(), history.cause.tolist()) == ([15, 46, 350], [1, 2, 0])
    assert len(set(history.listings["listed_on"])) == 1


def test_exact_months_are_taken_as_they_are(template):
    extract = template({"event": 1, "wl_to_event": 0.1}, {"event": 1, "wl_to_event": 12})
    assert history_of(extract).days.tolist() == [3, 365]


def test_candidates_to_forecast_are_listed_on_the_day_asked_for(template, tmp_path):
    template({"event": 1, "wl_to_event": 2})
    extract = FileReader().candidates([tmp_path], ReadOptions(extracted_on=date(2021, 3, 2)))
    assert at_listing(extract)["listed_on"] == date(2021, 3, 2)
    assert "outcome" not in extract.listings


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"CAN_GENDER": 2}, "line 3, CAN_GENDER: '2' is not 1 or 0"),
        ({"CAN_ABO_A": 1}, "is a second blood_type"),
        ({"event": 3}, "line 3, event: '3' is not 0"),
        ({"wl_to_event": ""}, "line 3, wl_to_event: is empty"),
        ({"wl_to_event": 900}, "is not from 0 to 280 months"),
        ({"PX_ID": 1}, "'1' is given twice"),
    ],
)
def test_a_user_can_mend_a_template_so_a_bad_cell_is_refused(template, cells, message):
    outcome = {"event": 1, "wl_to_event": 2}
    with pytest.raises(BadInput, match=message):
        template(outcome, outcome | cells)
