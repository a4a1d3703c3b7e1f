"""FHIR Observations as updates, corrections and withdrawals."""

import json
from datetime import date

import pytest
from fhir.resources.R4B.bundle import Bundle

import waitlist
from tests.adapters.readers.support import column, facts

DAY = date(2021, 3, 2)
CREATININE, BILIRUBIN, INR = "2160-0", "1975-2", "6301-6"


def observation(value=1.5, unit="mg/dL", code=CREATININE, **changes):
    quantity = {"value": value, "code": unit, "comparator": changes.pop("comparator", None)}
    codings = [{"system": "urn:local", "code": "X"}, {"system": "http://loinc.org", "code": code}]
    content = {
        "resourceType": "Observation",
        "id": code,
        "status": "final",
        "code": {"coding": codings},
        "subject": {"reference": "Patient/P1"},
        "effectiveDateTime": "2021-03-02T08:00:00-05:00",
        "valueQuantity": {name: part for name, part in quantity.items() if part is not None},
    }
    return {name: part for name, part in (content | changes).items() if part is not None}


def bundle(*resources):
    entries = [{"fullUrl": f"urn:uuid:{n}", "resource": r} for n, r in enumerate(resources)]
    return json.dumps({"resourceType": "Bundle", "type": "collection", "entry": entries}, indent=1)


def ndjson(*resources):
    return "".join(json.dumps(resource) + "\r\n" for resource in resources)


PANEL = [
    observation(132.6, "umol/L", issued="2021-03-04T01:00:00Z"),
    observation(0.2, code=BILIRUBIN, comparator="<"),
    observation(1.4, None, INR),
    observation(5, "mmol/L", "2345-7"),
]


def test_the_fixtures_are_valid_fhir():
    assert len(Bundle.model_validate_json(bundle(*PANEL)).entry) == 4


@pytest.mark.parametrize("form", [bundle, ndjson])
def test_results_of_one_draw_make_one_update_in_stored_units(form, read):
    extract = read(form(*PANEL))

    assert facts(extract.updates) == [
        {"patient_id": "P1", "date": DAY, "second": 8 * 3600}
        | {"creatinine": 1.5, "creatinine_reference": CREATININE}
        | {"creatinine_delay": 1}  # 01:00 UTC on the 4th is the evening of the 3rd at -05:00
        | {"bilirubin": 0.2, "bilirubin_bound": -1, "bilirubin_reference": BILIRUBIN}
        | {"inr": 1.4, "inr_reference": INR}
        # A final result stands at 2e10, plus the seconds from 1970 to its issue.
        | {"bilirubin_revision": 2e10, "inr_revision": 2e10, "creatinine_revision": 21_614_819_600}
    ]
    assert (extract.format, extract.simulated) == ("fhir", None)
    assert extract.notes.left_out == {"other tests": 1}


def test_results_from_two_zones_keep_their_true_order(read):
    hour_before = observation(3, id="earlier", effectiveDateTime="2021-03-02T12:00:00Z")

    rows = facts(read(ndjson(*PANEL, hour_before)).updates)

    assert sorted((r["second"] / 3600, r["creatinine"]) for r in rows) == [(7, 3), (8, 1.5)]


def test_the_components_of_a_panel_are_results(read):
    parts = [{name: lab[name] for name in ("code", "valueQuantity")} for lab in PANEL]

    (row,) = facts(read(bundle(observation(code="24323-8", component=parts))).updates)

    assert (row["creatinine"], row["inr"]) == (1.5, 1.4)


@pytest.mark.parametrize("order", [list, reversed])
def test_a_correction_replaces_its_result_in_any_order(order, read):
    extract = read(ndjson(*order([observation(5), observation(1, status="corrected")])))

    assert column(extract.updates, "creatinine") == [1]


def test_the_version_that_the_server_saved_last_stands(read):
    restored = observation(2, meta={"versionId": "10"})
    withdrawn = observation(status="entered-in-error", meta={"versionId": "9"})

    extract = read(ndjson(restored, withdrawn))

    assert (column(extract.updates, "creatinine"), len(extract.withdrawals)) == ([2], 0)


@pytest.mark.parametrize(
    "changes",
    [
        {"status": "entered-in-error"},
        {"status": "cancelled", "effectiveDateTime": None},
        {"status": "amended", "valueQuantity": None},
    ],
)
def test_a_result_taken_back_is_a_withdrawal(changes, read):
    extract = read(ndjson(observation(5), observation(5, **changes)))

    assert len(extract.updates) == 0
    assert facts(extract.withdrawals) == [
        {"patient_id": "P1", "field": "creatinine", "reference": CREATININE}
    ]


def test_a_result_without_an_id_is_withdrawn_by_its_moment_unless_replaced(read):
    withdrawn = observation(5, id=None, status="entered-in-error")

    assert facts(read(ndjson(withdrawn)).withdrawals) == [
        {"patient_id": "P1", "date": DAY, "second": 8 * 3600, "field": "creatinine"}
    ]
    assert len(read(ndjson(withdrawn, observation(1, id=None))).withdrawals) == 0


def test_preliminary_results_are_taken_on_request(read):
    text = ndjson(observation(status="preliminary"))

    assert read(text).notes.left_out == {"preliminary results (see --preliminary)": 1}
    assert len(read(text, preliminary=True).updates) == 1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"effectiveDateTime": "2021-03"}, "no day of collection"),
        ({"valueQuantity": None, "dataAbsentReason": {"text": "haemolysed"}}, "no value"),
        ({"subject": {"reference": "Group/P1"}}, "no patient identifier"),
        ({"subject": "P1"}, "no patient identifier"),
        ({"modifierExtension": [{"url": "urn:negated"}]}, "modifier extension"),
    ],
)
def test_a_result_that_cannot_be_used_is_counted(changes, reason, read):
    extract = read(ndjson(observation(**changes)))

    ((counted, count),) = extract.notes.left_out.items()
    assert (reason in counted, count, len(extract.updates)) == (True, 1, 0)


def test_subjects_are_resolved_to_patient_identifiers(read):
    numbers = [
        {"system": "urn:insurer", "value": "I-1"},
        {"system": "urn:hospital", "value": "007", "type": {"coding": [{"code": "MR"}]}},
    ]
    text = bundle(
        {"resourceType": "Patient", "identifier": numbers},
        observation(subject={"reference": "urn:uuid:0"}),
        observation(subject={"reference": "https://example.org/fhir/Patient/P2/_history/3"}),
        observation(subject={"identifier": {"system": "urn:insurer", "value": "I-3"}}),
    )

    assert column(read(text).updates, "patient_id") == ["007", "P2", "I-3"]
    by_insurer = read(text, identifier_system="urn:insurer")
    assert column(by_insurer.updates, "patient_id") == ["I-1", "I-3"]


@pytest.mark.parametrize(
    ("faulty", "fault"),
    [
        (observation(20, None), "entry 2, creatinine: '20' has no unit"),
        (observation(2, "mg/(24.h)"), "entry 2, creatinine_unit: 'mg/(24.h)' is not in a known"),
        (observation(effectiveDateTime="2021-02-30"), "entry 2, effective: '2021-02-30'"),
        (observation(status="done"), "entry 2, status: 'done'"),
    ],
)
def test_a_faulty_result_is_refused_or_skipped(faulty, fault, read, refusal):
    text = bundle(observation(id="sound"), faulty)

    assert fault in refusal(text)
    assert column(read(text, skip_bad=True).updates, "creatinine") == [1.5]


def test_a_line_that_was_cut_short_is_named(refusal):
    assert "a.csv, line 4: is not valid JSON" in refusal(ndjson(*PANEL)[:-20])


def test_a_feed_corrects_and_withdraws_what_it_stored(save, tmp_path):
    def creatinine_after(*resources):
        summary = centre.ingest(save(ndjson(*resources), "labs.ndjson"))
        return column(centre.listings(), "creatinine")[0], summary

    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(save("listing_id,patient_id,listed_on,creatinine\nL1,P1,2021-01-05,0.9"))
        stranger = observation(subject={"reference": "Patient/P9"})
        moved = observation(2, status="corrected", effectiveDateTime="2021-03-01T08:00:00-05:00")

        value, summary = creatinine_after(observation(5), stranger)
        assert (value, summary.notes.left_out) == (5, {"results that match no patient": 1})
        assert creatinine_after(observation(1, status="corrected"))[0] == 1
        assert creatinine_after(observation(5))[0] == 1  # the old file again
        assert creatinine_after(moved)[0] == 2
        assert creatinine_after(observation(status="entered-in-error"))[0] == 0.9
