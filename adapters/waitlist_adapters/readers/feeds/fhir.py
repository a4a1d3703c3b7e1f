"""FHIR R4 Observations and Patients, alone, in Bundles or in NDJSON."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import attrs

from waitlist.domain.result import Status
from waitlist.domain.vocabulary import OTHER_TEST
from waitlist_adapters.readers.cells import shown
from waitlist_adapters.readers.feeds.reports import (
    Fault,
    Feed,
    Place,
    Report,
    of_specimen,
    only_identifier,
    status_of,
)
from waitlist_adapters.readers.sources import Message
from waitlist_adapters.readers.terminology import Test

_LOINC = ("", "http://loinc.org", "https://loinc.org", "urn:oid:2.16.840.1.113883.6.1")
_UCUM = (
    "",
    "http://unitsofmeasure.org",
    "https://unitsofmeasure.org",
    "urn:oid:2.16.840.1.113883.6.8",
)
_ADDRESS = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)/([^/?]+)(?:/_history/([^/]+))?$")
_RESOURCE_TYPE = re.compile(r"([A-Z][a-z]+)+")
_PATIENT_SEARCH = re.compile(r"Patient\?identifier=(?:(.*)\|)?([^|&]+)")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SAYS_RECORD_NUMBER = re.compile(r"\bmrn?\b|medical.?record", re.IGNORECASE)

Content = dict[str, Any]


def read_fhir(messages: Sequence[Message], feed: Feed) -> None:
    reader = _Reader(feed, feed.reading.options.identifier_system)
    for message in messages:
        by_line, count = message.one_per_line, 0
        for line, document in message.documents():
            for entry in reader.entries(document, message.name):
                count += 1
                place = Place(message.name, *(("line", line) if by_line else ("entry", count)))
                reader.gather(entry, place)
    reader.finish()


@attrs.frozen
class _Observation:
    """What an Observation says, kept until the resources that it refers to have been read."""

    place: Place
    subject: Any
    specimen: str
    reports: list[Report]


@attrs.define
class _Reader:
    feed: Feed
    #: The identifier system in which the centre's `patient_id`s are, if the user named one.
    system: str | None
    _observations: list[_Observation] = attrs.field(factory=list)
    #: Patients and Specimens, by each address that may refer to them.
    _referable: dict[str, Content] = attrs.field(factory=dict)
    _pages: set[str] = attrs.field(factory=set)
    _next_pages: dict[str, str] = attrs.field(factory=dict)
    _errors: list[str] = attrs.field(factory=list)

    def entries(self, content: Any, name: str, entry: Any = None) -> Iterator[Content]:
        """Each resource as the entry of a Bundle, however it came."""
        if isinstance(content, list):
            for item in content:
                yield from self.entries(item, name)
        elif _part(content, "resourceType") == "Bundle":
            links = {
                _text(link, "relation"): _text(link, "url") for link in _items(content, "link")
            }
            self._pages.add(links.get("self", ""))
            if links.get("next"):
                self._next_pages[links["next"]] = name
            for inner in _items(content, "entry"):
                yield from self.entries(_part(inner, "resource"), name, inner)
        else:
            yield (entry if isinstance(entry, dict) else {}) | {"resource": content}

    def gather(self, entry: Content, place: Place) -> None:
        resource = entry["resource"]
        kind, own_id = _text(resource, "resourceType"), _text(resource, "id")
        try:
            if _text(entry, "request", "method") == "DELETE":
                self._gather_deletion(entry, place)
            elif resource is not None and not _RESOURCE_TYPE.fullmatch(kind):
                raise Fault("resourceType", f"{shown(kind)} is not a type of FHIR. Correct it.")
            elif kind == "Observation":
                self._gather_observation(resource, _reference(resource, entry), place)
            elif kind in ("Patient", "Specimen"):
                addresses = _text(entry, "fullUrl"), own_id and f"{kind}/{own_id}"
                self._referable.update((address, resource) for address in addresses if address)
                if kind == "Patient":
                    self._gather_patient(resource)
            elif _reports_error(resource) or _text(entry, "response", "status")[:1] in ("4", "5"):
                self._errors.append(place.file)
            elif not (inside := _contained(resource, "Observation")):
                self.feed.leave_out("resources other than Observations")
            else:
                for inner in inside:
                    reference = own_id and f"{own_id}#{_text(inner, 'id')}"
                    whose = {"subject": _part(resource, "subject")}
                    self._gather_observation(whose | inner, reference, place)
        except Fault as fault:
            self.feed.flag(place, fault)

    def finish(self) -> None:
        for observation in self._observations:
            try:
                patient_id = self._patient_id(observation.subject)
                specimen = self._referred_to(observation.specimen)
                for report in observation.reports:
                    self._add(
                        attrs.evolve(report, patient_id=patient_id), specimen, observation.place
                    )
            except Fault as fault:
                self.feed.flag(observation.place, fault)
        for url, name in self._next_pages.items():
            if url not in self._pages:
                self.feed.leave_out(f"next page of {name}, which is incomplete without it")
        for name in self._errors:
            error = "server's error (an OperationOutcome)"
            if self._observations:
                self.feed.leave_out(f"{error} in {name}, which is therefore incomplete")
            else:
                self.feed.reading.problems.refusals.append(
                    f"{name}: is incomplete, as it holds a {error} and no results. Fetch it again."
                )

    def _add(self, report: Report, specimen: Content | None, place: Place) -> None:
        if specimen:
            test = of_specimen(report.test, _names(specimen.get("type")))
            collection = _part(specimen, "collection")
            collected = _text(collection, "collectedDateTime") or _text(
                collection, "collectedPeriod", "start"
            )
            report = attrs.evolve(report, test=test, collected=report.collected or collected)
        self.feed.add(report, place)

    def _gather_patient(self, patient: Content) -> None:
        born, died_on = _text(patient, "birthDate"), _text(patient, "deceasedDateTime")
        died = died_on or patient.get("deceasedBoolean") is True
        if any(_text(link, "type").startswith("replace") for link in _items(patient, "link")):
            self.feed.leave_out("Patients that replace or are replaced (see waitlist merge)")
        if (born or died) and (patient_id := self._known_as(patient)):
            self.feed.add_person(patient_id, born, _text(patient, "gender"))
            if died:
                self.feed.add_death(patient_id, died_on)

    def _gather_deletion(self, entry: Content, place: Place) -> None:
        address = _ADDRESS.search(_text(entry, "request", "url"))
        if not address or address[1] != "Observation":
            self.feed.leave_out("resources other than Observations")
            return
        report = Report(
            test=Test(OTHER_TEST),
            status=Status.CANCELLED.value,
            reference=address[2],
            version=address[3] or _text(entry, "response", "etag").strip('W/"'),
            changed=_text(entry, "response", "lastModified"),
        )
        self._observations.append(_Observation(place, None, "", [report]))

    def _gather_observation(self, content: Content, reference: str, place: Place) -> None:
        subject, specimen = content.get("subject"), _text(content, "specimen", "reference")
        for inner in _contained(content, "Patient", "Specimen"):
            local, address = f"#{_text(inner, 'id')}", f"#{len(self._referable)}"
            self._referable[address] = inner
            specimen = address if specimen == local else specimen
            subject = {"reference": address} if _text(subject, "reference") == local else subject
        measured = [
            (self._test(part, content), part) for part in (content, *_items(content, "component"))
        ]
        labs = [(test, part) for test, part in measured if test.name != OTHER_TEST]
        focus = [_text(of, "reference") for of in _items(content, "focus")]
        set_aside = ""
        if labs and content.get("modifierExtension"):
            set_aside = "results with a modifier extension"
        elif labs and focus and focus != [_text(content, "subject", "reference")]:
            set_aside = "results about someone else, such as a donor"
        try:
            status = status_of(_text(content, "status"))
        except Fault:
            if labs:
                raise
            status = Status.FINAL.value
        collected = (
            _text(content, "effectiveDateTime")
            or _text(content, "effectiveInstant")
            or _text(content, "effectivePeriod", "start")
            or _text(content, "effectivePeriod", "end")
        )
        reports = [
            Report(
                test=test,
                status=status,
                reference=reference or _identified(content, test),
                version=_text(content, "meta", "versionId"),
                changed=_text(content, "meta", "lastUpdated"),
                collected=collected,
                issued=_text(content, "issued"),
                value=_text(part, "valueQuantity", "value")
                or _text(part, "valueInteger")
                or _text(part, "valueString"),
                comparator=_text(part, "valueQuantity", "comparator"),
                set_aside=set_aside,
                unit=_unit(_part(part, "valueQuantity")),
            )
            for test, part in labs or [(Test(OTHER_TEST), content)]
        ]
        self._observations.append(_Observation(place, subject, specimen, reports))

    def _test(self, measured: Any, observation: Content) -> Test:
        codings = _items(measured, "code", "coding")
        codes = [(_text(coding, "system"), _text(coding, "code")) for coding in codings]
        loincs = [
            code for system, code in codes if system in _LOINC and re.fullmatch(r"\d+-\d", code)
        ]
        specimen = _text(observation, "specimen", "display")
        return self.feed.test(loincs, _names(_part(measured, "code")), [specimen])

    def _referred_to(self, reference: str) -> Content | None:
        address = _ADDRESS.search(reference)
        relative = f"{address[1]}/{address[2]}" if address else ""
        return self._referable.get(reference) or self._referable.get(relative)

    def _patient_id(self, subject: Any) -> str:
        reference, identifier = _text(subject, "reference"), _part(subject, "identifier")
        if search := _PATIENT_SEARCH.fullmatch(unquote(reference)):
            reference, identifier = "", {"system": search[1], "value": search[2]}
        address, patient = _ADDRESS.search(reference), self._referred_to(reference)
        kinds = {address and address[1], _text(subject, "type"), _text(patient, "resourceType")}
        if kinds - {None, "", "Patient"}:
            return ""
        if self._is_stored(identifier):
            return _text(identifier, "value")
        if patient:
            return self._known_as(patient)
        return "" if self.system else address[2] if address else _text(identifier, "value")

    def _known_as(self, patient: Content) -> str:
        """The record number if there is one, since a server's id may be someone else's number."""
        own_id = _text(patient, "id")
        current = [each for each in _items(patient, "identifier") if _text(each, "use") != "old"]
        current = [each for each in current if not _text(each, "period", "end")] or current
        numbers = [_text(each, "value") for each in current if self._is_stored(each)]
        if numbers or self.system:
            return own_id if own_id in numbers else only_identifier(numbers, "identifier")
        if len(current) == 1 and (not own_id or _UUID.fullmatch(own_id)):
            return _text(current[0], "value")
        return own_id

    def _is_stored(self, identifier: Any) -> bool:
        """Whether an identifier is of the kind that the centre stores."""
        system = _text(identifier, "system")
        if self.system:
            return system == self.system
        codes = [_text(coding, "code") for coding in _items(identifier, "type", "coding")]
        said = [system, _text(identifier, "type", "text"), *codes]
        return any(map(_SAYS_RECORD_NUMBER.search, said))


def _reference(observation: Content, entry: Content) -> str:
    """Its id on the server, if it has one. A `urn:uuid:` names it only within its Bundle."""
    urls = _text(entry, "request", "url"), _text(entry, "fullUrl")
    ids = (address[2] for url in urls if (address := _ADDRESS.search(url)))
    return _text(observation, "id") or next(ids, "")


def _identified(observation: Content, test: Test) -> str:
    """A laboratory's own identifier, which all the tests of a specimen may share."""
    identifiers = _items(observation, "identifier")
    given = [(_text(one, "system"), _text(one, "value")) for one in identifiers]
    return min((f"{system}|{value}/{test.name}" for system, value in given if value), default="")


def _unit(quantity: Any) -> str:
    code, unit = _text(quantity, "code"), _text(quantity, "unit")
    return (code or unit) if _text(quantity, "system") in _UCUM else (unit or code)


def _names(concept: Any) -> list[str]:
    displays = (_text(coding, "display") for coding in _items(concept, "coding"))
    return list(filter(None, [_text(concept, "text"), *displays]))


def _contained(resource: Any, *kinds: str) -> list[Content]:
    return [
        inner for inner in _items(resource, "contained") if _text(inner, "resourceType") in kinds
    ]


def _reports_error(resource: Any) -> bool:
    severities = {_text(issue, "severity") for issue in _items(resource, "issue")}
    return _text(resource, "resourceType") == "OperationOutcome" and bool(
        severities & {"error", "fatal"}
    )


def _part(content: Any, *path: str) -> Any:
    """What lies at `path`, or None."""
    for name in path:
        content = content.get(name) if isinstance(content, dict) else None
    return content


def _text(content: Any, *path: str) -> str:
    """The text or number at `path`; empty if there is none."""
    found = _part(content, *path)
    if found is None or isinstance(found, dict | list):
        return ""
    return str(found).strip().encode(errors="replace").decode()  # JSON allows half a pair


def _items(content: Any, *path: str) -> list[Any]:
    found = _part(content, *path)
    return found if isinstance(found, list) else [] if found is None else [found]
