"""By which identifier the centre knows the subject of a FHIR resource."""

import re
from typing import Any
from urllib.parse import unquote

from waitlist_adapters.readers.feeds.fhir_content import ADDRESS, codes, items, part, text
from waitlist_adapters.readers.feeds.reports import Place, only_identifier

_PATIENT_SEARCH = re.compile(r"Patient\?identifier=(?:(.*)\|)?([^|&]+)")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SAYS_RECORD_NUMBER = re.compile(r"\bmrn?\b|medical.?record", re.IGNORECASE)


def subject_id(subject: Any, patient: Any, system: str | None, place: Place) -> str:
    """Of a reference, which leads to the resource `patient` if that is in the import.

    `system` is that of the centre's identifiers, if the user named one.
    """
    reference, identifier = text(subject, "reference"), part(subject, "identifier")
    if search := _PATIENT_SEARCH.fullmatch(unquote(reference)):
        reference, identifier = "", {"system": search[1], "value": search[2]}
    address = ADDRESS.search(reference)
    kinds = {address and address[1], text(subject, "type"), text(patient, "resourceType")}
    if kinds - {None, "", "Patient"}:
        return ""
    if _is_stored(identifier, system):
        return text(identifier, "value")
    if patient:
        return patient_id(patient, system, place)
    return "" if system else address[2] if address else text(identifier, "value")


def patient_id(patient: Any, system: str | None, place: Place) -> str:
    """The record number if there is one, since a server's id may be someone else's number."""
    own_id = text(patient, "id")
    current = [each for each in items(patient, "identifier") if text(each, "use") != "old"]
    current = [each for each in current if not text(each, "period", "end")] or current
    numbers = [text(each, "value") for each in current if _is_stored(each, system)]
    if numbers or system:
        return own_id if own_id in numbers else only_identifier(numbers, place, "identifier")
    if len(current) == 1 and (not own_id or _UUID.fullmatch(own_id)):
        return text(current[0], "value")
    return own_id


def _is_stored(identifier: Any, system: str | None) -> bool:
    """Whether an identifier is of the kind that the centre stores."""
    if system:
        return text(identifier, "system") == system
    kind = part(identifier, "type")
    said = [text(identifier, "system"), text(kind, "text"), *codes(kind)]
    return any(map(_SAYS_RECORD_NUMBER.search, said))
