"""FHIR Observations and Patients."""

import json
from datetime import date

import pytest
from fhir.resources.R4B.bundle import Bundle

import waitlist
from tests.adapters.readers.feeds.messages import (
    BILIRUBIN,
    CREATININE,
    INR,
    bundle,
    ndjson,
    observation,
)
from tests.adapters.readers.support import column, facts

DAY = date(2021, 3, 2)


PANEL = [
    observation(132.6, "umol/L", issued="2021-03-04T01:00:00Z"),
    observation(0.2, code=BILIRUBIN, comparator="<"),
    observation(1.4, None, INR),
    observation(5, "mmol/L", "2345-7"),
]


def test_the_fixtures_are_valid_fhir():
    assert len(Bundle.model_validate_json(bundle(*PANEL)).entry) == 4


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

    rows = facts(settled(ndjson(*PANEL, hour_before), accept=True).updates)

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
        (
            observation(code=INR, valueQuantity=None, valueCodeableConcept={"text": ">10"}),
            "inr",
            10,
        ),
        (observation(400, "umol/L", "54347-0"), "albumin", 2.66),  # a mole weighs 66.5 kg
        (observation(221, "umol/L", "103616-9"), "creatinine", 2.5),
        (observation(2, code="11042-9"), "creatinine", 2),
        (observation(31, "g/L", "76631-1"), "albumin", 3.1),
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
        ({"meta": {"security": [{"code": "HTEST"}]}}, "test data"),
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


def test_a_contained_patient_belongs_to_its_own_container(read):
    def about(number):
        inside = [patient(record_number(number), id="p")]
        return observation(id=number, subject={"reference": "#p"}, contained=inside)

    line = json.loads(bundle(about("1"), about("2")))

    assert column(read(ndjson(line, line)).results, "patient_id") == ["1", "2", "1", "2"]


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
    assert "a.csv, line 4, resource: is not valid JSON" in refusal(ndjson(*PANEL)[:-20])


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


def test_a_merge_that_names_nobody_is_counted(read):
    patient = {"resourceType": "Patient", "id": "P1", "link": [{"type": "replaces"}]}
    (counted,) = read(bundle(patient)).notes.left_out
    assert "merge" in counted


def test_a_death_with_no_day_is_passed_on_for_the_record_to_ask_about(read):
    patient = {"resourceType": "Patient", "id": "P1", "deceasedBoolean": True}
    (death,) = read(bundle(patient)).deaths.records()
    assert (death["patient_id"], death["died_on"]) == ("P1", None)


def test_xml_is_refused_by_name(refusal):
    assert "FHIR as JSON" in refusal('<Observation xmlns="http://hl7.org/fhir"/>')


def report(*members, name="Chemistry", **more):
    """A DiagnosticReport of the Observations with these ids."""
    results = [{"reference": member} for member in members or [f"Observation/{CREATININE}"]]
    content = {"id": "r", "status": "final", "code": {"text": name}, "result": results}
    return {"resourceType": "DiagnosticReport", **content, **more}


UNDATED = observation(effectiveDateTime=None, subject=None)
OF_THE_DRAW = {"effectiveDateTime": "2021-03-02T08:00:00Z", "subject": {"reference": "Patient/P1"}}
RENAL_PANEL = observation(
    code="24362-6",
    effectiveDateTime=None,
    valueQuantity=None,
    hasMember=[{"reference": f"Observation/{CREATININE}"}],
)


@pytest.mark.parametrize(
    "resources",
    [
        [report(**OF_THE_DRAW), UNDATED],
        [UNDATED, report("urn:uuid:0", **OF_THE_DRAW)],
        [report(f"#{CREATININE}", contained=[UNDATED], **OF_THE_DRAW)],
        [report("Observation/24362-6", **OF_THE_DRAW), RENAL_PANEL, UNDATED],
        [report(effectiveDateTime="2021-02-01"), observation()],
    ],
)
def test_a_report_dates_the_results_that_have_no_date(resources, settled):
    assert facts(settled(bundle(*resources)).updates) == [
        {"patient_id": "P1", "date": DAY, "second": 8 * 3600, "creatinine": 1.5}
    ]


BY_NAME = observation(22) | {"code": {"text": "Creatinine"}}
REQUEST = {"resourceType": "ServiceRequest", "id": "q", "code": {"text": "Drain fluid chemistry"}}
PART = {name: BY_NAME[name] for name in ("code", "valueQuantity")}


@pytest.mark.parametrize(
    "resources",
    [
        [report(name="Urine electrolytes"), BY_NAME],
        [report(specimen=[{"reference": "Specimen/s"}]), URINE, observation(22)],
        [REQUEST, BY_NAME | {"basedOn": [{"reference": "ServiceRequest/q"}]}],
        [observation(valueQuantity=None, component=[PART]) | {"code": {"text": "Urinalysis"}}],
    ],
)
def test_a_fluid_that_the_report_or_the_order_names_counts(resources, settled):
    assert settled(bundle(*resources)).notes.left_out == {"results that are not of blood": 1}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("together", [False, True])
def test_a_report_that_was_entered_in_error_withdraws_its_results(step, together, centre):
    resources = [observation(5), report(status="entered-in-error")][::step]
    for text in [bundle(*resources)] if together else map(bundle, resources):
        centre.ingest(text.encode())

    assert column(centre.listings(), "creatinine") == [0.9]


@pytest.mark.parametrize(
    ("reports", "count"),
    [
        ([report(status="cancelled"), report(id="in-its-place")], 1),
        (
            [report(status="cancelled", meta={"versionId": "10"}), report(meta={"versionId": "9"})],
            0,
        ),
        (
            [report(status="cancelled", meta={"versionId": "9"}), report(meta={"versionId": "10"})],
            1,
        ),
        ([report(status="partial")], 1),
    ],
)
def test_a_result_stands_while_any_current_report_of_it_does(reports, count, settled):
    assert len(settled(bundle(observation(), *reports)).updates) == count


HTEST = {"meta": {"security": [{"code": "HTEST"}]}}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(json.loads(bundle(observation())) | HTEST),
        bundle(report(**HTEST), observation()),
        bundle(patient(id="P1", deceasedDateTime="2021-03-02", **HTEST), observation()),
    ],
)
def test_all_that_belongs_to_test_data_is_left_out(text, read):
    extract = read(text)

    assert (len(extract.results), len(extract.deaths)) == (0, 0)


def test_a_patient_who_is_replaced_is_merged_only_if_both_are_known_alike(read):
    link = [{"type": "replaced-by", "other": {"reference": "Patient/b"}}]
    old, new = patient(record_number("1"), id="a", link=link), patient(record_number("2"), id="b")

    assert facts(read(bundle(old, new)).merges) == [{"patient_id": "1", "into": "2"}]
    assert facts(read(bundle(patient(id="a", link=link))).merges) == [
        {"patient_id": "a", "into": "b"}
    ]
    assert not len(read(bundle(old)).merges)
