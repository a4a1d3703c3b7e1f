"""FHIR R4: results from Observations and their reports, and deaths and merges from Patients."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from waitlist_adapters.readers.feeds.feed import Feed
from waitlist_adapters.readers.feeds.fhir_resources import (
    Resource,
    Resources,
    address_in,
    items,
    part,
    text,
)
from waitlist_adapters.readers.feeds.reports import (
    LOINC_CODE,
    Fault,
    Report,
    bounded,
    lines,
    only_identifier,
)
from waitlist_adapters.readers.sources import Message
from waitlist_adapters.readers.terminology import may_name_fluid, specimen_of
from waitlist_adapters.readers.terminology.specimens import fluids_in

_LOINC = ("", "http://loinc.org", "https://loinc.org", "urn:oid:2.16.840.1.113883.6.1")
_UCUM = re.compile(r"|https?://unitsofmeasure\.org|urn:oid:2\.16\.840\.1\.113883\.6\.8")
_PATIENT_SEARCH = re.compile(r"Patient\?identifier=(?:(.*)\|)?([^|&]+)")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SAYS_RECORD_NUMBER = re.compile(r"\bmrn?\b|medical.?record", re.IGNORECASE)
_WITHDRAWN = {"entered-in-error", "cancelled"}
_TEST_DATA = "resources that are marked as test data (HTEST)"


def read_fhir(messages: Sequence[Message], feed: Feed) -> None:
    resources = Resources(messages, feed)
    reader = _Reader(resources, feed)
    for resource in resources.found:
        try:
            if resource.kind == "Patient":
                reader.read_patient(resource)
            elif resource.kind == "Observation":
                reader.read_observation(resource)
        except Fault as fault:
            feed.flag(resource.where, fault)
    for withdrawal in (*reader.absent_members_withdrawn(), *resources.deletions):
        feed.add(withdrawal)


class _Reader:
    """A *group* is a DiagnosticReport, or an Observation that is a panel of others."""

    def __init__(self, resources: Resources, feed: Feed) -> None:
        self._resources, self._feed = resources, feed
        #: That of the centre's identifiers, if the user named one.
        self._system = feed.reading.options.identifier_system
        #: By the address of each member, the groups that name it.
        self._groups: dict[str, list[Resource]] = defaultdict(list)
        for group in resources.found:
            members = items(group.content, "result") or items(group.content, "hasMember")
            for member in members if members and resources.is_latest(group) else ():
                self._groups[group.address_of(member)].append(group)

    def read_patient(self, patient: Resource) -> None:
        content, feed = patient.content, self._feed
        if patient.is_test_data:
            feed.leave_out(_TEST_DATA)
            return
        born, died_on = text(content, "birthDate"), text(content, "deceasedDateTime")
        died = died_on if died_on or content.get("deceasedBoolean") is True else None
        links = [one for one in items(content, "link") if text(one, "type").startswith("replace")]
        own = self._patient_id(patient) if born or died is not None or links else ""
        saved = text(part(content, "meta"), "lastUpdated")
        about = patient.where._replace(patient_id=own, changed=saved)
        feed.add_person(about, born, text(content, "gender"), died)
        for link in links if self._resources.is_latest(patient) else ():
            reference = part(link, "other")
            linked = self._resources.referred_to(reference, patient)
            if not linked and own != patient.id:  # a server's id cannot join a record number
                reference = {"identifier": part(reference, "identifier")}
            if own and (other := self._subject_id(reference, linked)):
                retired, into = (other, own) if text(link, "type") == "replaces" else (own, other)
                feed.add_merge(about, retired, into)
            else:
                feed.leave_out("Patients that replace or are replaced (see waitlist merge)")

    def read_observation(self, observation: Resource) -> None:
        content, family = observation.content, self._family(observation)
        about, meta = _first_with("subject", family), part(content, "meta")
        subject = part(about.content, "subject")
        patient = self._resources.referred_to(subject, about)
        if any(one.is_test_data for one in family) or (patient and patient.is_test_data):
            self._feed.leave_out(_TEST_DATA)
            return
        specimens, collected = self._specimens(_first_with("specimen", family))
        times = [_time(one.content, "effective") for one in family]
        orders = list(self._orders(family))
        common = {
            "patient_id": self._subject_id(subject, patient),
            "status": "cancelled" if _is_withdrawn(family[1:]) else text(content, "status"),
            "reference": observation.id,
            "panel": "" if observation.id else _identifier(content),
            "version": text(meta, "versionId"),
            "changed": text(meta, "lastUpdated"),
            "collected": times[0] or collected or next(filter(None, times), ""),
            "issued": text(_first_with("issued", family).content, "issued"),
            "noted": lines(*[fluids_in(text(note, "text")) for note in items(content, "note")]),
            "set_aside": _why_set_aside(content),
            **specimens,
        }
        whole = _measured(content, observation.where, orders, common)
        components = items(content, "component")
        if whole.value or not components or self._feed.meanings.lab_of(whole):
            self._feed.add(whole)
        for component in components:
            of_panel = [*orders, *whole.names.splitlines()]
            self._feed.add(_measured(component, observation.where, of_panel, common))

    def absent_members_withdrawn(self) -> Iterator[Report]:
        """A withdrawn report takes back its results, though they came in an earlier import."""
        for address, groups in self._groups.items():
            kind, _, own_id = address.partition("/")
            absent = kind == "Observation" and address not in self._resources.latest
            if absent and _is_withdrawn([one for group in groups for one in self._family(group)]):
                saved = text(part(groups[0].content, "meta"), "lastUpdated")
                yield groups[0].where._replace(status="cancelled", reference=own_id, changed=saved)

    def _family(self, member: Resource) -> list[Resource]:
        """A resource, the groups that hold it, and those that hold them, nearest first."""
        family = [member]
        for one in family:
            named = [group for address in one.addresses for group in self._groups.get(address, ())]
            for group in (*named, one.container):
                if group and group not in family:
                    family.append(group)
        return family

    def _specimens(self, holder: Resource) -> tuple[dict[str, str], str]:
        """The words for a resource's specimens, and when they were collected if they agree."""
        words, times, references = [], set(), items(holder.content, "specimen")
        for reference in references:
            specimen = self._resources.referred_to(reference, holder)
            content, display = specimen and specimen.content, text(reference, "display")
            # The display of a reference is free text, such as a number, so only a known one counts.
            known = [display] if specimen_of(display) or may_name_fluid(display) else []
            words += [*_codes(part(content, "type")), *_names(part(content, "type"))] or known
            times.add(_time(part(content, "collection"), "collected"))
        said = {"several_specimens" if len(references) > 1 else "specimens": lines(*words)}
        return said, times.pop() if len(times) == 1 else ""

    def _orders(self, family: list[Resource]) -> Iterator[str]:
        for one in family:
            yield from () if one is family[0] else _names(part(one.content, "code"))
            for reference in items(one.content, "basedOn"):
                request = self._resources.referred_to(reference, one)
                yield from _names(part(request and request.content, "code"))
                yield text(reference, "display")

    def _subject_id(self, subject: Any, patient: Resource | None) -> str:
        """By which identifier the centre knows a subject, who is `patient` if that was sent too."""
        reference, identifier = text(subject, "reference"), part(subject, "identifier")
        if search := _PATIENT_SEARCH.fullmatch(unquote(reference)):
            reference, identifier = "", {"system": search[1], "value": search[2]}
        kind, own_id, _ = address_in(reference)
        if {kind, text(subject, "type"), patient.kind if patient else ""} - {"", "Patient"}:
            return ""
        if identifier and self._is_stored(identifier):
            return text(identifier, "value")
        if patient:
            return self._patient_id(patient)
        return "" if self._system else own_id or text(identifier, "value")

    def _patient_id(self, patient: Resource) -> str:
        """The record number if there is one, since a server's id may be someone else's number."""
        own_id, given = text(patient.content, "id"), items(patient.content, "identifier")
        current = [each for each in given if text(each, "use") != "old"]
        current = [each for each in current if not text(part(each, "period"), "end")] or current
        numbers = [text(each, "value") for each in current if self._is_stored(each)]
        if (numbers or self._system) and own_id not in numbers:
            return only_identifier(numbers, "identifier")
        if not numbers and len(current) == 1 and (not own_id or _UUID.fullmatch(own_id)):
            return text(current[0], "value")
        return own_id

    def _is_stored(self, identifier: Any) -> bool:
        """Whether an identifier is of the kind that the centre stores."""
        if self._system:
            return text(identifier, "system") == self._system
        kind = part(identifier, "type")
        said = [text(identifier, "system"), text(kind, "text"), *_codes(kind)]
        return any(map(_SAYS_RECORD_NUMBER.search, said))


def _measured(content: Any, where: Report, orders: list[str], common: dict[str, str]) -> Report:
    """The report of an Observation, or of one of its components."""
    concept, quantity = part(content, "code"), part(content, "valueQuantity")
    loincs, local = list[str](), list[str]()
    for coding in items(concept, "coding"):
        code = text(coding, "code")
        is_loinc = text(coding, "system") in _LOINC and LOINC_CODE.fullmatch(code)
        (loincs if is_loinc else local).append(code)
    code, unit = text(quantity, "code"), text(quantity, "unit")
    value = text(quantity, "value") or text(content, "valueInteger") or text(content, "valueString")
    return Report(
        where.file,
        where.place,
        loincs=lines(*loincs),
        local_codes=lines(*local),
        names=lines(*_names(concept)),
        orders=lines(*orders),
        value=value or bounded(*_names(part(content, "valueCodeableConcept"))),
        comparator=text(quantity, "comparator"),
        unit=(code or unit) if _UCUM.fullmatch(text(quantity, "system")) else (unit or code),
        **common,
    )


def _is_withdrawn(groups: list[Resource]) -> bool:
    """A report that was issued in place of a withdrawn one keeps the results that it names."""
    for kind in ("DiagnosticReport", "Observation") if groups else ():
        statuses = {text(one.content, "status") for one in groups if one.kind == kind}
        if statuses and statuses <= _WITHDRAWN:
            return True
    return False


def _why_set_aside(observation: Any) -> str:
    focus = [text(one, "reference") for one in items(observation, "focus")]
    if observation.get("modifierExtension"):
        return "results with a modifier extension"
    if focus and focus != [text(part(observation, "subject"), "reference")]:
        return "results about someone else, such as a donor"
    return ""


def _identifier(observation: Any) -> str:
    """A laboratory's own identifier, which all the tests of a specimen may share."""
    given = [(text(one, "system"), text(one, "value")) for one in items(observation, "identifier")]
    return min((f"{system}|{value}" for system, value in given if value), default="")


def _first_with(element: str, family: list[Resource]) -> Resource:
    for one in family:
        if one.content.get(element):
            return one
    return family[0]


def _time(content: Any, element: str) -> str:
    """An element that may be given as a time or as a period."""
    instant = text(content, f"{element}DateTime") or text(content, f"{element}Instant")
    return (
        instant or text(period := part(content, f"{element}Period"), "start") or text(period, "end")
    )


def _names(concept: Any) -> list[str]:
    """The text of a CodeableConcept, and the display of each of its codings."""
    displays = [text(coding, "display") for coding in items(concept, "coding")]
    return list(filter(None, [text(concept, "text"), *displays]))


def _codes(concept: Any) -> list[str]:
    return [text(coding, "code") for coding in items(concept, "coding")]
