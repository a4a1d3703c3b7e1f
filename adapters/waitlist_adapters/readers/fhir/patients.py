"""Which `patient_id` an Observation's subject stands for."""

import re
from typing import Any

import attrs

from waitlist_adapters.readers.fhir.resources import Resource, items_at, part, text_at

_PATIENT_ADDRESS = re.compile(r"(?:^|/)Patient/([^/?]+)(?:/_history/[^/]+)?$")
_PATIENT_SEARCH = re.compile(r"Patient\?identifier=(?:(.*)\|)?([^|&]+)")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@attrs.frozen
class Subject:
    """What an Observation says of whom it is about."""

    reference: str | None
    system: str | None
    identifier: str | None

    @classmethod
    def of(cls, observation: dict[str, Any]) -> "Subject":
        reference = text_at(observation, "subject", "reference")
        if search := _PATIENT_SEARCH.fullmatch(reference or ""):
            return cls(None, search[1], search[2])
        given = part(observation, "subject", "identifier")
        return cls(reference, text_at(given, "system"), text_at(given, "value"))


@attrs.define
class Patients:
    """The Patient resources of an import, by the addresses that refer to them."""

    #: The identifier system in which the centre's `patient_id`s are, if the user named one.
    system: str | None
    _by_address: dict[str, str | None] = attrs.field(factory=dict)

    def add(self, patient: Resource) -> None:
        own_id = text_at(patient.content, "id")
        for address in filter(None, [patient.full_url, own_id]):
            self._by_address[address] = self._patient_id(patient.content, own_id)

    def patient_id(self, subject: Subject) -> str | None:
        if self.system and subject.system == self.system:
            return subject.identifier
        reference = subject.reference or ""
        address = _PATIENT_ADDRESS.search(reference)
        for known in (reference, address and address[1]):
            if known in self._by_address:
                return self._by_address[known]
        return None if self.system else address[1] if address else subject.identifier

    def _patient_id(self, patient: dict[str, Any], own_id: str | None) -> str | None:
        identifiers = items_at(patient, "identifier")
        if self.system:
            identifiers = [i for i in identifiers if text_at(i, "system") == self.system]
            return text_at(identifiers[0], "value") if identifiers else None
        if own_id and not _UUID.fullmatch(own_id):
            return own_id
        chosen = list(filter(_is_record_number, identifiers)) or identifiers
        return text_at(chosen[0], "value") if len(chosen) == 1 else own_id


def _is_record_number(identifier: Any) -> bool:
    return any(part(coding, "code") == "MR" for coding in items_at(identifier, "type", "coding"))
