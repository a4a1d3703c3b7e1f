"""Made-up HL7 messages and FHIR resources."""

import json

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


def segment(kind, **fields):
    """A segment from its fields, given as `f3="..."`."""
    given = {int(name[1:]): str(text) for name, text in fields.items()}
    return "|".join([kind, *(given.get(number, "") for number in range(1, max(given) + 1))])


def message(
    *segments,
    kind="ORU^R01",
    mode="P",
    sent="20210302120000",
    charset="",
    patient="P1^^^HOSP^MR",
    **person,
):
    header = rf"MSH|^~\&|LAB|HOSP|WL|HOSP|{sent}||{kind}|1|{mode}|2.5.1||||||{charset}"
    return "\r".join([header, segment("PID", f3=patient, f5="DOE^JANE", **person), *segments, ""])


def order(**fields):
    return segment("OBR", **{"f3": "F1", "f7": "202103020800-0500"} | fields)


def result(value=1.5, status="F", **fields):
    usual = {"f2": "NM", "f3": "2160-0^Creatinine^LN", "f5": value, "f6": "mg/dL", "f11": status}
    return segment("OBX", **usual | fields)
