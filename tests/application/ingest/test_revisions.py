"""Versions of one FHIR result, arriving in separate imports and in any order."""

import itertools
import json

import pytest

import waitlist
from tests.fixtures.files import LISTINGS, table


def creatinine(reference, value, day, status="final", issued=None):
    return {
        "resourceType": "Observation",
        "id": reference,
        "status": status,
        "code": {"coding": [{"system": "http://loinc.org", "code": "2160-0"}]},
        "subject": {"reference": "Patient/ANNA-1"},
        "effectiveDateTime": f"2021-02-{day}",
        "issued": f"2021-02-{issued or day}T12:00:00Z",
        "valueQuantity": {"value": value, "code": "mg/dL"},
    }


@pytest.fixture
def after(tmp_path):
    """The results that stand, by day of the month, after importing each feed in turn."""

    def run(*feeds):
        with waitlist.connect(":memory:") as centre:
            centre.ingest(table(LISTINGS), extracted_on="2021-03-02")
            for feed in feeds:
                (tmp_path / "feed.ndjson").write_text("\n".join(map(json.dumps, feed)))
                centre.ingest(tmp_path / "feed.ndjson")
            rows = centre.history().updates.records()
            return {row["date"].day: row["creatinine"] for row in rows if row.get("creatinine")}

    return run


def test_a_retraction_applies_beside_repeated_results_and_is_not_undone(after):
    first = [creatinine("a", 1.0, 20), creatinine("b", 5.0, 25)]
    second = [first[0], creatinine("b", 5.0, 25, "entered-in-error")]
    assert after(first, second) == after(first, second, first) == {20: 1.0}


def test_the_latest_version_stands_whatever_the_order_of_import(after):
    versions = [
        [creatinine("a", 3.0, 20)],
        [creatinine("a", 2.0, 20, "corrected", issued=21)],
        [creatinine("a", 2.5, 10, "corrected", issued=22)],
    ]
    for order in itertools.permutations(versions):
        assert after(*order, order[0]) == {10: 2.5}


def test_a_correction_may_restore_the_first_value(after):
    values = {20: 3.0, 21: 2.0, 22: 3.0}
    assert after(*([creatinine("a", v, 20, "corrected", day)] for day, v in values.items())) == {
        20: 3.0
    }
