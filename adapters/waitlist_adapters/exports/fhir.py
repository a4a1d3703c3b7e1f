"""Forecasts as FHIR R4 RiskAssessment resources."""

import uuid
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from waitlist.domain.fields import recorded
from waitlist.domain.forecast import chance_names
from waitlist.domain.history import History
from waitlist.domain.ledger import RunEntry
from waitlist.domain.table import Table

Resource = dict[str, Any]

_OUTCOMES = {
    "death": "Death on the liver waiting list, or removal as too sick",
    "transplant": "Liver transplant",
    "other": "Removal from the liver waiting list for another reason",
    "waiting": "Still waiting for a liver at the end of the period",
}
_TEST_DATA = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}


def risk_assessments(
    forecasts: Table, history: History, run: RunEntry | None, patient_system: str | None
) -> Resource:
    """A collection Bundle with a resource for each forecast. The same forecast keeps its id."""
    entries, days = [], sorted({int(name.rpartition("_")[2]) for name in chance_names(forecasts)})
    patient_ids = recorded(history.listings, "patient_id")
    for row in forecasts.assign(patient_id=patient_ids).records():
        urn = uuid.uuid5(uuid.NAMESPACE_URL, f"waitlist:{_name(run, row)}").urn
        resource: Resource = {"resourceType": "RiskAssessment", "id": urn.removeprefix("urn:uuid:")}
        if history.simulated:
            resource |= {"meta": {"security": [_TEST_DATA]}}
        resource |= {"identifier": [{"system": "urn:ietf:rfc:3986", "value": urn}]}
        entries.append(
            {"fullUrl": urn, "resource": resource | _assessment(run, row, days, patient_system)}
        )
    bundle = {"resourceType": "Bundle", "type": "collection"}
    return bundle | ({"entry": entries} if entries else {})  # FHIR forbids an empty list


def _name(run: RunEntry | None, row: Mapping[str, Any]) -> str:
    """What sets a forecast apart: its run or, if it is not stored, all that it holds."""
    return f"{run.stamp.at.isoformat()}/{run.id}/{row['key']}" if run else str(row)


def _assessment(
    run: RunEntry | None, row: Mapping[str, Any], days: list[int], patient_system: str | None
) -> Resource:
    notes = [f"MELD 3.0: {row['meld3']:g}"] if row["meld3"] is not None else []
    notes += [f"Flags: {row['flags']}"] if row["flags"] else []
    listing = {"type": {"text": "Listing"}, "value": row["listing_id"]}
    patient = {"value": row["patient_id"]} | ({"system": patient_system} if patient_system else {})
    model, on = f"model {row['model_id']:.0f}", row["on"]
    made_by = (
        f"waitlist {run.stamp.version}, {model}, run {run.id}"
        if run
        else f"waitlist, {model}, not stored"
    )
    return {
        "status": "final",
        "method": {"text": made_by},
        "code": {"text": "Competing risks on the liver waiting list"},
        "subject": {"type": "Patient", "identifier": patient if row["patient_id"] else listing},
        "occurrenceDateTime": on.isoformat(),
        "basis": [{"identifier": listing}],
        "prediction": [
            {
                "outcome": {"text": text},
                "probabilityDecimal": round(100 * row[f"{name}_{day}"], 3),  # FHIR asks for percent
                "whenPeriod": {"start": str(on), "end": str(on + timedelta(day))},
            }
            for day in days
            for name, text in _OUTCOMES.items()
            if f"{name}_{day}" in row
        ],
    } | ({"note": [{"text": note} for note in notes]} if notes else {})
