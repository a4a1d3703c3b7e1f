"""The FHIR resources of one import, alone, in Bundles or in NDJSON, and their references."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

import attrs

from waitlist_adapters.readers.cells import shown
from waitlist_adapters.readers.feeds.feed import Feed
from waitlist_adapters.readers.feeds.fhir_content import (
    ADDRESS,
    Content,
    is_test_data,
    items,
    part,
    relative,
    text,
)
from waitlist_adapters.readers.feeds.reports import Fault, Place
from waitlist_adapters.readers.sources import Message

_KINDS_READ = ("Observation", "DiagnosticReport", "Patient", "Specimen", "ServiceRequest")
_RESOURCE_TYPE = re.compile(r"([A-Z][a-z]+)+")
#: Large parts that are never read. They are dropped, as resources are kept until the import ends.
_UNREAD = {"text", "presentedForm", "referenceRange", "extension", "note", "category", "performer"}


@attrs.frozen(eq=False)
class Resource:
    kind: str
    #: Its id on the server, if it has one. A `urn:uuid:` names it only within its Bundle.
    id: str
    content: Content
    place: Place
    #: The references that lead to it.
    addresses: tuple[str, ...]
    is_test_data: bool
    #: The resource that contains it.
    container: "Resource | None" = None

    def address_of(self, reference: Any) -> str:
        """Where one of its references leads. A contained resource is addressed by its container."""
        written = text(reference, "reference")
        if written.startswith("#"):
            return f"{id(self.container or self)}{written}"
        return relative(written)


@attrs.define
class Resources:
    found: list[Resource] = attrs.field(factory=list)
    #: The entries of Bundles that delete an Observation.
    deletions: list[tuple[Content, Place]] = attrs.field(factory=list)
    _by_address: dict[str, Resource] = attrs.field(factory=dict)
    _pages: set[str] = attrs.field(factory=set)
    _next_pages: dict[str, str] = attrs.field(factory=dict)
    _files_with_errors: list[str] = attrs.field(factory=list)

    @classmethod
    def read(cls, messages: Sequence[Message], feed: Feed) -> Self:
        resources = cls()
        for message in messages:
            by_line, count = message.one_per_line, 0
            for line, document in message.documents():
                for entry, in_test in resources._entries(document, message.name):
                    count += 1
                    place = Place(message.name, *(("line", line) if by_line else ("entry", count)))
                    resources._gather(entry, place, feed, in_test=in_test)
        resources._report_gaps(feed)
        return resources

    def __contains__(self, address: str) -> bool:
        return address in self._by_address

    def of_kind(self, kind: str) -> list[Resource]:
        return [resource for resource in self.found if resource.kind == kind]

    def referred_to(self, reference: Any, by: Resource) -> Resource | None:
        """The latest version of the resource, if it is in the import."""
        return self._by_address.get(by.address_of(reference))

    def is_latest(self, resource: Resource) -> bool:
        return all(self._by_address[address] is resource for address in resource.addresses[:1])

    def _entries(
        self, content: Any, name: str, entry: Any = None, in_test: bool = False
    ) -> Iterator[tuple[Content, bool]]:
        """Each resource as the entry of a Bundle, and whether a Bundle marks it as test data."""
        if isinstance(content, list):
            for item in content:
                yield from self._entries(item, name)
        elif part(content, "resourceType") == "Bundle":
            links = {text(link, "relation"): text(link, "url") for link in items(content, "link")}
            self._pages.add(links.get("self", ""))
            if links.get("next"):
                self._next_pages[links["next"]] = name
            in_test |= is_test_data(content)
            for inner in items(content, "entry"):
                yield from self._entries(part(inner, "resource"), name, inner, in_test)
        else:
            yield (entry if isinstance(entry, dict) else {}) | {"resource": content}, in_test

    def _gather(self, entry: Content, place: Place, feed: Feed, *, in_test: bool) -> None:
        content = entry["resource"]
        kind = text(content, "resourceType")
        inside = [c for c in items(content, "contained") if text(c, "resourceType") in _KINDS_READ]
        failed = text(entry, "response", "status")[:1] in ("4", "5")
        if text(entry, "request", "method") == "DELETE":
            if relative(text(entry, "request", "url")).startswith("Observation/") and not in_test:
                self.deletions.append((entry, place))
            else:
                feed.leave_out("deletions of anything but a patient's Observation")
        elif content is not None and not _RESOURCE_TYPE.fullmatch(kind):
            why = f"{shown(kind)} is not a type of FHIR. Correct it."
            feed.flag(place, Fault("resourceType", why))
        elif failed or (kind == "OperationOutcome" and _reports_error(content)):
            self._files_with_errors.append(place.file)
        elif kind in _KINDS_READ or any(c["resourceType"] == "Observation" for c in inside):
            self._keep(entry, inside, place, in_test or is_test_data(content))
        else:
            feed.leave_out("resources other than Observations")

    def _keep(self, entry: Content, inside: list[Content], place: Place, in_test: bool) -> None:
        content, url = entry["resource"], text(entry, "fullUrl")
        kind = text(content, "resourceType")
        addressed = (ADDRESS.search(each) for each in (text(entry, "request", "url"), url))
        own_id = text(content, "id") or next((found[2] for found in addressed if found), "")
        addresses = tuple(filter(None, [own_id and f"{kind}/{own_id}", relative(url)]))
        for name in content.keys() & _UNREAD:
            del content[name]
        outer = Resource(kind, own_id, content, place, addresses, in_test)
        self._add(outer)
        for inner in inside:
            local = f"#{text(inner, 'id')}"
            names = own_id and own_id + local, inner, place, (f"{id(outer)}{local}",)
            self._add(Resource(inner["resourceType"], *names, in_test, outer))

    def _add(self, resource: Resource) -> None:
        self.found.append(resource)
        for address in resource.addresses:
            known = self._by_address.get(address)
            if known is None or _version(resource) >= _version(known):
                self._by_address[address] = resource

    def _report_gaps(self, feed: Feed) -> None:
        for url, name in self._next_pages.items():
            if url not in self._pages:
                feed.leave_out(f"next page of {name}, which is incomplete without it")
        for name in self._files_with_errors:
            error = "server's error (an OperationOutcome)"
            if self.deletions or self.of_kind("Observation"):
                feed.leave_out(f"{error} in {name}, which is therefore incomplete")
            else:
                feed.reading.problems.refusals.append(
                    f"{name}: is incomplete, as it holds a {error} and no results. Fetch it again."
                )


def _version(resource: Resource) -> tuple[str, str]:
    """Sorts the versions of a resource, oldest first."""
    number = text(resource.content, "meta", "versionId")
    saved = text(resource.content, "meta", "lastUpdated")
    return number.zfill(20) if number.isdigit() else "", saved


def _reports_error(resource: Any) -> bool:
    return any(text(issue, "severity") in ("error", "fatal") for issue in items(resource, "issue"))
