"""Forecasts as FHIR R4 RiskAssessment resources."""

import uuid
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from waitlist.domain.errors import NotFound
from waitlist.domain.fields import recorded
from waitlist.domain.ports.exports import ForecastList

Resource = dict[str, Any]

_OUTCOMES = {
    "death": "Death on the liver waiting list, or removal as too sick",
    "transplant": "Liver transplant",
    "other": "Removal from the liver waiting list for another reason",
    "waiting": "Still waiting for a liver at the end of the period",
}
_TEST_DATA = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}


def risk_assessments(now: ForecastList, patient_system: str | None) -> Resource:
    """A collection Bundle with a resource for each forecast. The same forecast keeps its id."""
    if now.model_id is None:
        raise NotFound("Without a model there are no forecasts to export. Train, then score.")
    entries = []
    patient_ids = recorded(now.history.listings, "patient_id")
    for row in now.forecasts.assign(patient_id=patient_ids).records():
        urn = uuid.uuid5(uuid.NAMESPACE_URL, f"waitlist:{_name(now, row)}").urn
        resource: Resource = {"resourceType": "RiskAssessment", "id": urn.removeprefix("urn:uuid:")}
        if now.history.simulated:
            resource |= {"meta": {"security": [_TEST_DATA]}}
        resource |= {"identifier": [{"system": "urn:ietf:rfc:3986", "value": urn}]}
        entries.append(
            {"fullUrl": urn, "resource": resource | _assessment(now, row, patient_system)}
        )
    bundle = {"resourceType": "Bundle", "type": "collection"}
    return bundle | ({"entry": entries} if entries else {})  # FHIR forbids an empty list


def _name(now: ForecastList, row: Mapping[str, Any]) -> str:
    """What sets a forecast apart: its run or, if it is not stored, all that it holds."""
    return f"{now.run.stamp.at.isoformat()}/{now.run.id}/{row['key']}" if now.run else str(row)


def _assessment(now: ForecastList, row: Mapping[str, Any], patient_system: str | None) -> Resource:
    notes = [f"MELD 3.0: {row['meld3']:g}"] if row["meld3"] is not None else []
    notes += [f"Flags: {row['flags']}"] if row["flags"] else []
    listing = {"type": {"text": "Listing"}, "value": row["listing_id"]}
    patient = {"value": row["patient_id"]} | ({"system": patient_system} if patient_system else {})
    model, run = f"model {now.model_id}", now.run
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
        "occurrenceDateTime": now.on.isoformat(),
        "basis": [{"identifier": listing}],
        "prediction": [
            {
                "outcome": {"text": text},
                "probabilityDecimal": round(100 * row[f"{name}_{day}"], 3),  # FHIR asks for percent
                "whenPeriod": {"start": str(now.on), "end": str(now.on + timedelta(day))},
            }
            for day in now.days
            for name, text in _OUTCOMES.items()
            if f"{name}_{day}" in row
        ],
    } | ({"note": [{"text": note} for note in notes]} if notes else {})
