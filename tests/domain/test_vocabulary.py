"""Words and units have one meaning, or none."""

import pytest

from waitlist.domain import vocabulary
from waitlist.domain.candidate import Listing, Patient, Update
from waitlist.domain.candidate_tables import extract_of
from waitlist.domain.errors import InvalidValue


@pytest.mark.parametrize(
    ("outcome", "reasons"),
    {
        "transplant": "Deceased Donor tx, removed by tx center|Patient died during TX procedure|"
        "Transplant at another center (multi-listed)|Transplanted - DCD",
        "living_donor": "Living Donor tx, removed by tx center|LDLT",
        "too_sick": "Candidate condition deteriorated, too sick for tx|Tumour progression",
        "improved": "Candidate condition improved, tx not needed",
        "death": "Died whilst suspended|Patient expired|Removed - died on list",
        "other": "Refused transplant|Medically Unsuitable|Unable to contact candidate",
        "removed_in_error": "Candidate listed in error",
    }.items(),
)
def test_reasons_for_removal(outcome, reasons):
    found = {reason: vocabulary.meaning("outcome", reason) for reason in reasons.split("|")}

    assert found == dict.fromkeys(found, outcome)


@pytest.mark.parametrize(
    "reason",
    [
        "Not transplanted",
        "Did not improve",
        "Failed to improve",
        "Died after transplant",
        "Living donor evaluation",
        "No deceased donor",
        "Too sick, died",
        "Kidney transplant",
    ],
)
def test_a_reason_that_could_mean_two_things_means_none(reason):
    with pytest.raises(vocabulary.Unreadable):
        vocabulary.meaning("outcome", reason)


@pytest.mark.parametrize(
    ("lab", "unit", "divisor"),
    [
        ("creatinine", "micromole per liter", 88.4),
        ("creatinine", "mcmol/L", 88.4),
        ("bilirubin", "mg/dL{calc}", 1),
        ("bilirubin", "milligrams per decilitre", 1),
        ("albumin", "gm/dL", 1),
        ("albumin", "mg/dL", 1000),
        ("inr", "{INR}", 1),
    ],
)
def test_units_may_be_spelled_out(lab, unit, divisor):
    assert vocabulary.divisor(lab, unit) == divisor


def test_objects_take_the_words_and_units_of_files():
    update = Update("2021-03-02", bilirubin="34.2 umol/L", inr=">10", dialysis="y", ascites="tense")
    listing = Listing("L1", "2021-03-02", diagnosis="NASH", updates=[update])

    extract = extract_of([Patient("7", sex="female", blood_type="O+", listings=[listing])])

    (facts,), (values,) = extract.listings.records(), extract.updates.records()
    assert [facts[name] for name in ("sex", "blood_type", "diagnosis")] == ["F", "O", "MASH"]
    assert [values[n] for n in ("bilirubin", "inr_bound", "dialysis", "ascites")] == [2, 1, 1, 2]
    with pytest.raises(InvalidValue, match="not in a known unit of bilirubin"):
        Update("2021-03-02", bilirubin="2 g/L")
