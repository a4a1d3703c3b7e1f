"""FHIR R4: results from Observations and their reports, and deaths and merges from Patients."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from waitlist.domain.result import Status
from waitlist_adapters.readers.feeds.feed import Feed
from waitlist_adapters.readers.feeds.fhir_content import ADDRESS, codes, items, names, part, text
from waitlist_adapters.readers.feeds.fhir_patients import patient_id, subject_id
from waitlist_adapters.readers.feeds.fhir_resources import Resource, Resources
from waitlist_adapters.readers.feeds.reports import Report, bounded, is_loinc
from waitlist_adapters.readers.sources import Message
from waitlist_adapters.readers.terminology import may_name_fluid, specimen_of

_LOINC = ("", "http://loinc.org", "https://loinc.org", "urn:oid:2.16.840.1.113883.6.1")
_UCUM = (
    "",
    "http://unitsofmeasure.org",
    "https://unitsofmeasure.org",
    "urn:oid:2.16.840.1.113883.6.8",
)
_WITHDRAWN = ("entered-in-error", "cancelled")
_TEST_DATA = "resources that are marked as test data (HTEST)"


def read_fhir(messages: Sequence[Message], feed: Feed) -> None:
    resources = Resources.read(messages, feed)
    reader = _Reader(resources, feed)
    for patient in resources.of_kind("Patient"):
        reader.read_patient(patient)
    for observation in resources.of_kind("Observation"):
        reader.read_observation(observation)
    reader.withdraw_absent_members()
    for entry, place in resources.deletions:
        if address := ADDRESS.search(text(entry, "request", "url")):
            deletion = Report(
                status=Status.CANCELLED.value,
                reference=address[2],
                version=address[3] or text(entry, "response", "etag").strip('W/"'),
                changed=text(entry, "response", "lastModified"),
            )
            feed.add(deletion, place)


class _Reader:
    """A *group* is a DiagnosticReport, or an Observation that is a panel of others."""

    def __init__(self, resources: Resources, feed: Feed) -> None:
        self._resources, self._feed = resources, feed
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
        died = died_on or content.get("deceasedBoolean") is True
        links = [one for one in items(content, "link") if text(one, "type").startswith("replace")]
        own = patient_id(content, self._system, patient.place) if born or died or links else ""
        feed.add_person(own, born, text(content, "gender"))
        if own and died:
            feed.add_death(own, died_on, patient.place)
        for link in links if self._resources.is_latest(patient) else ():
            other = self._linked_id(part(link, "other"), patient, own)
            if not (own and other):
                feed.leave_out("Patients that replace or are replaced (see waitlist merge)")
            elif text(link, "type") == "replaces":
                feed.add_merge(other, own)
            else:
                feed.add_merge(own, other)

    def read_observation(self, observation: Resource) -> None:
        content, groups = observation.content, self._groups_of(observation)
        family = [observation, *groups]
        about = next((one for one in family if one.content.get("subject")), observation)
        subject = about.content.get("subject")
        patient = self._resources.referred_to(subject, about)
        if any(one and one.is_test_data for one in (*family, patient)):
            self._feed.leave_out(_TEST_DATA)
            return
        holder = next((one for one in family if one.content.get("specimen")), observation)
        specimens, collected = self._specimens(holder)
        several = len(items(holder.content, "specimen")) > 1
        orders, withdrawn = list(self._orders(family)), groups and self._is_withdrawn(groups)
        common = partial(
            Report,
            patient_id=subject_id(subject, patient and patient.content, self._system, about.place),
            specimens=() if several else specimens,
            several_specimens=specimens if several else (),
            orders=orders,
            status=Status.CANCELLED.value if withdrawn else text(content, "status"),
            reference=observation.id,
            panel=_identifier(content),
            version=text(content, "meta", "versionId"),
            changed=text(content, "meta", "lastUpdated"),
            collected=_effective(content) or collected or _first(map(_effective, _of(groups))),
            issued=_first(text(one.content, "issued") for one in family),
            set_aside=_why_set_aside(content),
        )
        whole, components = _measured(content, common), items(content, "component")
        if whole.value or not components or self._feed.test_name(whole):
            self._feed.add(whole, observation.place)
        for component in components:
            of_panel = partial(common, orders=[*orders, *whole.names])
            self._feed.add(_measured(component, of_panel), observation.place)

    def withdraw_absent_members(self) -> None:
        """A withdrawn report takes back its results, though they came in an earlier import."""
        for address, groups in self._groups.items():
            kind, _, own_id = address.partition("/")
            family = [*groups, *(outer for one in groups for outer in self._groups_of(one))]
            if (
                kind == "Observation"
                and address not in self._resources
                and self._is_withdrawn(family)
            ):
                saved = text(groups[0].content, "meta", "lastUpdated")
                withdrawal = Report(status=Status.CANCELLED.value, reference=own_id, changed=saved)
                self._feed.add(withdrawal, groups[0].place)

    def _groups_of(self, member: Resource) -> list[Resource]:
        """The groups that hold a resource, and those that hold them, nearest first."""
        family = [member]
        for one in family:
            named = [group for address in one.addresses for group in self._groups.get(address, ())]
            for group in (*named, one.container):
                if group and group not in family:
                    family.append(group)
        return family[1:]

    def _is_withdrawn(self, groups: list[Resource]) -> bool:
        """A report that was issued in place of a withdrawn one keeps the results that it names."""
        reports = [one for one in groups if one.kind == "DiagnosticReport"]
        panels = [one for one in groups if one.kind == "Observation"]
        return any(
            deciding and all(text(one, "status") in _WITHDRAWN for one in _of(deciding))
            for deciding in (reports, panels)
        )

    def _specimens(self, holder: Resource) -> tuple[list[str], str]:
        """The words for a resource's specimens, and when they were collected if they agree."""
        words, times = [], set()
        for reference in items(holder.content, "specimen"):
            specimen = self._resources.referred_to(reference, holder)
            content = specimen.content if specimen else None
            kind, collection = part(content, "type"), part(content, "collection")
            words += [*codes(kind), *names(kind)] or _fluid_or_blood(text(reference, "display"))
            times.add(_time(collection, "collected"))
        return words, times.pop() if len(times) == 1 else ""

    def _orders(self, family: list[Resource]) -> Iterator[str]:
        for one in family:
            if one is not family[0]:
                yield from names(one.content.get("code"))
            for reference in items(one.content, "basedOn"):
                request = self._resources.referred_to(reference, one)
                yield from names(request.content.get("code")) if request else ()
                yield text(reference, "display")

    def _linked_id(self, reference: Any, patient: Resource, own: str) -> str:
        """A server's id is no use as the other half of a merge of record numbers."""
        other = self._resources.referred_to(reference, patient)
        if not other and own != patient.id:
            reference = {"identifier": part(reference, "identifier")}
        return subject_id(reference, other and other.content, self._system, patient.place)


def _fluid_or_blood(display: str) -> list[str]:
    """The display of a reference is free text, such as a number, so only a known one counts."""
    return [display] if specimen_of(display) or may_name_fluid(display) else []


def _measured(content: Any, common: Callable[..., Report]) -> Report:
    """The test and the value of an Observation, or of one of its components."""
    concept = part(content, "code")
    codings = [(text(one, "system"), text(one, "code")) for one in items(concept, "coding")]
    loincs = [code for system, code in codings if system in _LOINC and is_loinc(code)]
    quantity = part(content, "valueQuantity")
    code, unit = text(quantity, "code"), text(quantity, "unit")
    return common(
        loincs=loincs,
        names=names(concept),
        local_codes=[code for _, code in codings if code not in loincs],
        value=text(quantity, "value")
        or text(content, "valueInteger")
        or text(content, "valueString")
        or _first(map(bounded, names(part(content, "valueCodeableConcept")))),
        comparator=text(quantity, "comparator"),
        unit=(code or unit) if text(quantity, "system") in _UCUM else (unit or code),
    )


def _why_set_aside(observation: Any) -> str:
    focus = [text(one, "reference") for one in items(observation, "focus")]
    if observation.get("modifierExtension"):
        return "results with a modifier extension"
    if focus and focus != [text(observation, "subject", "reference")]:
        return "results about someone else, such as a donor"
    return ""


def _identifier(observation: Any) -> str:
    """A laboratory's own identifier, which all the tests of a specimen may share."""
    given = [(text(one, "system"), text(one, "value")) for one in items(observation, "identifier")]
    return min((f"{system}|{value}" for system, value in given if value), default="")


def _effective(content: Any) -> str:
    return _time(content, "effective")


def _time(content: Any, element: str) -> str:
    """An element that may be given as a time or as a period."""
    paths = (["DateTime"], ["Instant"], ["Period", "start"], ["Period", "end"])
    return _first(text(content, element + kind, *rest) for kind, *rest in paths)


def _of(resources: list[Resource]) -> list[Any]:
    return [resource.content for resource in resources]


def _first(texts: Iterator[str]) -> str:
    return next(filter(None, texts), "")
