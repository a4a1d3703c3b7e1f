"""FHIR Observations and Patients."""

import json
from datetime import date

import pytest
from fhir.resources.R4B.bundle import Bundle
from waitlist.record.unstored import without_store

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


@pytest.fixture
def settled(read):
    """What stands of the resources when they are read on their own."""
    return lambda text, **options: without_store(read(text, **options))


@pytest.mark.parametrize("form", [bundle, ndjson])
def test_results_of_one_draw_make_one_update_in_stored_units(form, settled):
    extract = settled(form(*PANEL))

    assert facts(extract.updates) == [
        {"patient_id": "P1", "date": DAY, "second": 8 * 3600, "creatinine": 1.5, "inr": 1.4}
        | {"creatinine_delay": 1}  # 01:00 UTC on the 4th is the evening of the 3rd at -05:00
        | {"bilirubin": 0.2, "bilirubin_bound": -1}
    ]
    assert (extract.format, extract.simulated) == ("fhir", None)
    assert extract.notes.left_out == {"other tests": 1}
    assert extract.notes.unknown_codes == {"test '2345-7'": 1}


def test_results_from_two_zones_keep_their_true_order(settled):
    hour_before = observation(3, id="earlier", effectiveDateTime="2021-03-02T12:00:00Z")

    rows = facts(settled(ndjson(*PANEL, hour_before)).updates)

    assert sorted((r["second"] / 3600, r["creatinine"]) for r in rows) == [(7, 3), (8, 1.5)]


def test_components_and_contained_observations_are_results(settled):
    parts = [{name: lab[name] for name in ("code", "valueQuantity")} for lab in PANEL]
    report = {"resourceType": "DiagnosticReport", "id": "r", "contained": PANEL}

    for resource in (observation(code="24323-8", component=parts), report):
        (row,) = facts(settled(bundle(resource)).updates)
        assert (row["creatinine"], row["inr"]) == (1.5, 1.4)


SNOMED_UNIT = {"value": 221, "unit": "umol/L", "system": "http://snomed.info/sct", "code": "1"}


@pytest.mark.parametrize(
    ("resource", "lab", "value"),
    [
        (observation(2, "mg/dL{calc}"), "creatinine", 2),
        (observation(3100, "mg/dL", "77148-5"), "albumin", 3.1),
        (observation(valueQuantity=SNOMED_UNIT), "creatinine", 2.5),
        (observation(valueQuantity=None, valueString="<0.2 mg/dL"), "creatinine", 0.2),
        (observation(131, "mmol/L", "77139-4"), "sodium", 131),
        (observation(2) | {"code": {"text": "Creatinine, serum"}}, "creatinine", 2),
    ],
)
def test_a_result_is_read_however_it_is_written(resource, lab, value, settled):
    assert column(settled(ndjson(resource)).updates, lab) == [value]


@pytest.mark.parametrize("order", [list, reversed])
def test_serum_is_preferred_to_whole_blood(order, settled):
    sodiums = [observation(131, "mmol/L", "2951-2"), observation(126, "mmol/L", "2947-0")]

    assert column(settled(ndjson(*order(sodiums))).updates, "sodium") == [131]


def test_preliminary_results_are_taken_on_request(settled):
    text = ndjson(observation(status="preliminary"))

    assert settled(text).notes.left_out == {"preliminary results (see --preliminary)": 1}
    assert len(settled(text, preliminary=True).updates) == 1


URINE = {"resourceType": "Specimen", "id": "s", "type": {"text": "Urine specimen"}}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"effectiveDateTime": "2021-03"}, "no day of collection"),
        ({"valueQuantity": None, "dataAbsentReason": {"text": "haemolysed"}}, "no value"),
        ({"valueQuantity": None, "valueString": "Hemolyzed 2+"}, "no value"),
        ({"subject": {"reference": "Group/P1"}}, "no patient identifier"),
        ({"subject": {"type": "Device", "identifier": {"value": "P1"}}}, "no patient identifier"),
        ({"subject": "P1"}, "no patient identifier"),
        ({"modifierExtension": [{"url": "urn:negated"}]}, "modifier extension"),
        ({"focus": [{"reference": "Patient/donor"}]}, "about someone else"),
        ({"specimen": {"reference": "#s"}, "contained": [URINE], "value": 124}, "not of blood"),
        ({"specimen": {"display": "Ascitic fluid"}}, "not of blood"),
    ],
)
def test_a_result_that_cannot_be_used_is_counted(changes, reason, settled):
    extract = settled(ndjson(observation(**changes)))

    ((counted, count),) = extract.notes.left_out.items()
    assert (reason in counted, count, len(extract.updates)) == (True, 1, 0)


def patient(*identifiers, **more):
    return {"resourceType": "Patient", "identifier": list(identifiers), **more}


def record_number(value, **more):
    return {"system": "urn:hospital", "value": value, "type": {"coding": [{"code": "MR"}]}, **more}


def test_subjects_are_resolved_to_patient_identifiers(read):
    text = bundle(
        patient({"system": "urn:insurer", "value": "I-1"}, record_number("007")),
        patient(record_number("1", use="old"), record_number("008"), id="009"),
        observation(subject={"reference": "urn:uuid:0"}),
        observation(subject={"reference": "Patient/009"}),
        observation(subject={"reference": "https://example.org/fhir/Patient/P2/_history/3"}),
        observation(subject={"identifier": {"system": "urn:insurer", "value": "I-3"}}),
    )

    def patients(**options):
        return list(filter(None, read(text, **options).results["patient_id"]))

    assert patients() == ["007", "008", "P2", "I-3"]
    assert patients(identifier_system="urn:insurer") == ["I-1", "I-3"]
    assert patients(identifier_system="urn:hospital") == ["007", "008"]


def test_several_record_numbers_are_refused(refusal):
    twice = patient(record_number("1"), record_number("2"), id="P1")

    assert "--identifier-system" in refusal(bundle(twice, observation()))


def test_a_patients_death_is_read(read):
    dead = patient(id="P1", deceasedDateTime="2021-03-02T23:00:00-05:00")

    assert facts(read(ndjson(dead)).deaths) == [{"patient_id": "P1", "died_on": DAY}]


def test_a_search_that_did_not_finish_is_said_to_be_incomplete(read, refusal):
    def page(**links):
        named = [{"relation": relation, "url": url} for relation, url in links.items()]
        return json.loads(bundle(observation())) | {"link": named}

    def incomplete(*inputs):
        return any("incomplete" in reason for reason in read(*inputs).notes.left_out)

    error = {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}
    assert incomplete(page(next="urn:2"))
    assert not incomplete(page(next="urn:2"), page(self="urn:2"))
    assert incomplete(bundle(observation(), error))
    assert "is incomplete" in refusal(error)


@pytest.mark.parametrize(
    ("faulty", "fault"),
    [
        (observation(20, None), "entry 2, creatinine: '20' has no unit"),
        (observation(2, "mg/(24.h)"), "entry 2, creatinine: '2 mg/(24.h)' is not in a known unit"),
        (observation(200), "entry 2, creatinine: '200 mg/dL' is outside"),
        (observation(effectiveDateTime="2021-02-30"), "entry 2, collected: '2021-02-30'"),
        (observation(resourceType="observation"), "entry 2, resourceType: 'observation'"),
        (observation(status="?"), "entry 2, status: '?'"),
    ],
)
def test_a_faulty_result_is_refused_or_skipped(faulty, fault, settled, refusal):
    text = bundle(observation(id="sound"), faulty)

    assert fault in refusal(text)
    assert column(settled(text, skip_bad=True).updates, "creatinine") == [1.5]


def test_a_line_that_was_cut_short_is_named(refusal):
    assert "a.csv, line 4: is not valid JSON" in refusal(ndjson(*PANEL)[:-20])


DELETION = {"request": {"method": "DELETE", "url": f"Observation/{CREATININE}"}}


@pytest.mark.parametrize(
    "later",
    [
        observation(status="cancelled", effectiveDateTime=None, valueQuantity=None),
        observation(status="amended", valueQuantity=None),
        observation(5, code="2161-8", id=CREATININE, meta={"versionId": "2"}),
        observation(5, meta={"versionId": "2"}, focus=[{"reference": "Patient/donor"}]),
        observation(5, status="corrected", subject={"reference": "Device/1"}),
        {"resourceType": "Bundle", "type": "history", "entry": [DELETION]},
    ],
)
def test_a_feed_takes_back_what_it_stored_for_good(later):
    first = observation(5, meta={"versionId": "1"})
    with waitlist.connect(":memory:") as centre:
        centre.ingest(b"listing_id,patient_id,listed_on,creatinine\nL1,P1,2021-01-05,0.9")
        for resource, creatinine in ((first, 5), (later, 0.9), (first, 0.9)):
            centre.ingest(resource)
            assert column(centre.listings(), "creatinine") == [creatinine]


ACCESSION = [{"system": "urn:lab", "value": "A1"}]


@pytest.mark.parametrize(
    ("identifier", "later", "creatinine"),
    [
        (None, {"value": 5, "status": "entered-in-error"}, None),
        (None, {"value": 2, "status": "corrected"}, 2),
        (ACCESSION, {"value": 2, "effectiveDateTime": "2021-03-02T07:00:00-05:00"}, 2),
        (ACCESSION, {"value": 5, "subject": {"reference": "Patient/P2"}}, None),
    ],
)
def test_a_result_with_no_id_is_found_again_in_another_bundle(identifier, later, creatinine):
    unsaved = {"id": None, "identifier": identifier}
    with waitlist.connect(":memory:") as centre:
        centre.ingest(b"patient_id,listed_on\nP1,2021-01-04")
        first = bundle(observation(1.4, None, INR, **unsaved), observation(5, **unsaved))
        for text in (first, bundle(observation(**unsaved, **later))):
            centre.ingest(text.encode())

        (row,) = centre.listings().records()
        assert (row["creatinine"], row["inr"]) == (creatinine, 1.4)


@pytest.mark.parametrize(
    ("told", "reason"),
    [
        ({"deceasedBoolean": True}, "deaths with no day"),
        ({"link": [{"type": "replaces"}]}, "merge"),
    ],
)
def test_news_of_a_patient_that_cannot_be_applied_is_counted(told, reason, read):
    (counted,) = read(bundle({"resourceType": "Patient", "id": "P1", **told})).notes.left_out
    assert reason in counted
