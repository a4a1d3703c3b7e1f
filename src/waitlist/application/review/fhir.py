"""Stored forecasts as FHIR R4 RiskAssessment resources."""

import uuid
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from waitlist.application.review.snapshot import Snapshot
from waitlist.domain.errors import NotFound
from waitlist.domain.ledger import RunEntry
from waitlist.domain.table import TEXT

Resource = dict[str, Any]

_OUTCOMES = {
    "death": "Death on the liver waiting list, or removal as too sick",
    "transplant": "Liver transplant",
    "other": "Removal from the liver waiting list for another reason",
    "waiting": "Still waiting for a liver at the end of the period",
}
_TEST_DATA = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}


def risk_assessments(now: Snapshot, patient_system: str | None) -> Resource:
    """A collection Bundle with a resource for each forecast. The same forecast keeps its id."""
    run, history = now.run, now.history
    if run.model_id is None:
        raise NotFound(f"Run {run.id} had no model, so it has no forecasts. Train, then score.")
    entries = []
    patient_ids = history.listings.get("patient_id", TEXT)
    for row in now.forecasts.assign(patient_id=patient_ids).records():
        name = f"waitlist:{run.stamp.at.isoformat()}/{run.id}/{row['key']}"
        identity = str(uuid.uuid5(uuid.NAMESPACE_URL, name))
        resource = {"resourceType": "RiskAssessment", "id": identity}
        marks = {"meta": {"security": [_TEST_DATA]}} if history.simulated else {}
        content = _assessment(run, row, patient_system)
        entries.append({"fullUrl": f"urn:uuid:{identity}", "resource": resource | marks | content})
    bundle = {"resourceType": "Bundle", "type": "collection"}
    return bundle | ({"entry": entries} if entries else {})  # FHIR forbids an empty list


def _assessment(run: RunEntry, row: Mapping[str, Any], patient_system: str | None) -> Resource:
    notes = [f"MELD 3.0: {row['meld3']:g}"] if row["meld3"] is not None else []
    notes += [f"Flags: {row['flags']}"] if row["flags"] else []
    listing = {"type": {"text": "Listing"}, "value": row["listing_id"]}
    patient = {"value": row["patient_id"]} | ({"system": patient_system} if patient_system else {})
    return {
        "identifier": [listing],
        "status": "final",
        "method": {"text": f"waitlist {run.stamp.version}, model {run.model_id}, run {run.id}"},
        "code": {"text": "Competing risks on the liver waiting list"},
        "subject": {"type": "Patient", "identifier": patient if row["patient_id"] else listing},
        "occurrenceDateTime": run.on.isoformat(),
        "prediction": [
            {
                "outcome": {"text": text},
                "probabilityDecimal": round(100 * row[f"{name}_{day}"], 3),  # FHIR asks for percent
                "whenPeriod": {"start": str(run.on), "end": str(run.on + timedelta(day))},
            }
            for day in run.days
            for name, text in _OUTCOMES.items()
        ],
    } | ({"note": [{"text": note} for note in notes]} if notes else {})
