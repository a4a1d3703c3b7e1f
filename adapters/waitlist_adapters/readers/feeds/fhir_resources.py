"""The FHIR resources of one import, alone, in Bundles or in NDJSON, and their references.

JSON is read through `part`, `text` and `items`, to which content of the wrong shape is absent.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import attrs

from waitlist_adapters.readers.cells import shown
from waitlist_adapters.readers.feeds.feed import Feed
from waitlist_adapters.readers.feeds.reports import Fault, Report
from waitlist_adapters.readers.sources import Message

_ADDRESS = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)/([^/?]+)(?:/_history/([^/]+))?$")
_KINDS_READ = ("Observation", "DiagnosticReport", "Patient", "Specimen", "ServiceRequest")
#: Large parts that are never read. They are dropped, as resources are kept until the import ends.
_UNREAD = {"text", "presentedForm", "referenceRange", "extension", "category", "performer"}


def part(content: Any, name: str) -> dict[str, Any]:
    found = content.get(name) if type(content) is dict else None
    return found if type(found) is dict else {}


def text(content: Any, name: str) -> str:
    found = content.get(name) if type(content) is dict else None
    if type(found) is not str:  # numbers are parsed as text
        return ""
    # JSON allows half of a surrogate pair, which no database does.
    return found.strip() if found.isascii() else found.strip().encode(errors="replace").decode()


def items(content: Any, name: str) -> list[Any]:
    found = content.get(name) if type(content) is dict else None
    return found if type(found) is list else [] if found is None else [found]


@lru_cache(maxsize=4096)
def address_in(reference: str) -> tuple[str, ...]:
    """The type, the id and the version in a reference or a URL, each empty if it has none."""
    return found.groups("") if (found := _ADDRESS.search(reference)) else ("", "", "")


def _relative(reference: str) -> str:
    """A reference such as "Patient/1", without any server or version."""
    kind, own_id, _ = address_in(reference)
    return f"{kind}/{own_id}" if kind else reference


def _is_test_data(content: Any) -> bool:
    labels = items(part(content, "meta"), "security")
    return bool(labels) and any(text(label, "code") == "HTEST" for label in labels)


@attrs.define(eq=False)
class Resource:
    kind: str
    #: Its id on the server, if it has one. A `urn:uuid:` names it only within its Bundle.
    id: str
    content: dict[str, Any]
    #: A report that says only where it is.
    where: Report
    #: The references that lead to it.
    addresses: list[str]
    is_test_data: bool
    container: "Resource | None" = None

    def address_of(self, reference: Any) -> str:
        """Where one of its references leads. A contained resource is addressed by its container."""
        written = text(reference, "reference")
        return (
            f"{id(self.container or self)}{written}" if written[:1] == "#" else _relative(written)
        )

    @property
    def version(self) -> tuple[str, str]:
        """Sorts its versions, oldest first."""
        number, saved = (text(part(self.content, "meta"), n) for n in ("versionId", "lastUpdated"))
        return number.zfill(20) if number.isdigit() else "", saved


class Resources:
    def __init__(self, messages: Sequence[Message], feed: Feed) -> None:
        self.found: list[Resource] = []
        #: The latest version of the resource at each address.
        self.latest: dict[str, Resource] = {}
        #: What the entries of Bundles that delete an Observation report.
        self.deletions: list[Report] = []
        self._feed, self._files_with_errors = feed, list[str]()
        self._pages, self._next_pages = set[str](), dict[str, str]()
        for message in messages:
            by_line, count = message.one_per_line, 0
            for line, document in message.documents(partial(self._cut_short, message.name)):
                parts = document if isinstance(document, list) else [document]
                entries = (found for one in parts for found in self._entries(one, message.name))
                for content, entry, in_test in entries:
                    place = f"line {line}" if by_line else f"entry {(count := count + 1)}"
                    self._gather(content, entry, Report(message.name, place), in_test=in_test)
        self._report_gaps()

    def referred_to(self, reference: Any, by: Resource) -> Resource | None:
        return self.latest.get(by.address_of(reference))

    def is_latest(self, resource: Resource) -> bool:
        return not resource.addresses or self.latest[resource.addresses[0]] is resource

    def _cut_short(self, name: str, line: int, why: str) -> None:
        self._feed.flag(Report(name, f"line {line}"), Fault("resource", why))

    def _entries(
        self, content: Any, name: str, entry: Any = None, in_test: bool = False
    ) -> Iterator[tuple[Any, Any, bool]]:
        """Each resource, its entry in any Bundle, and whether a Bundle marks it as test data."""
        if text(content, "resourceType") == "Bundle":
            links = {text(link, "relation"): text(link, "url") for link in items(content, "link")}
            self._pages.add(links.get("self", ""))
            self._next_pages |= {links["next"]: name} if links.get("next") else {}
            in_test |= _is_test_data(content)
            for inner in items(content, "entry"):
                resource = inner.get("resource") if isinstance(inner, dict) else None
                yield from self._entries(resource, name, inner, in_test)
        else:
            yield content, entry, in_test

    def _gather(self, content: Any, entry: Any, where: Report, *, in_test: bool) -> None:
        kind, feed = text(content, "resourceType"), self._feed
        request, response = part(entry, "request"), part(entry, "response")
        inside = [c for c in items(content, "contained") if text(c, "resourceType") in _KINDS_READ]
        severities = [text(issue, "severity") for issue in items(content, "issue")]
        if text(request, "method") == "DELETE":
            kind, own_id, version = address_in(text(request, "url"))
            if kind != "Observation" or in_test:
                feed.leave_out("deletions of anything but a patient's Observation")
                return
            version = version or text(response, "etag").strip('W/"')
            deletion = where._replace(status="cancelled", reference=own_id, version=version)
            self.deletions.append(deletion._replace(changed=text(response, "lastModified")))
        elif content is not None and not re.fullmatch(r"([A-Z][a-z]+)+", kind):
            why = f"{shown(kind)} is not a type of FHIR. Correct it."
            feed.flag(where, Fault("resourceType", why))
        elif text(response, "status")[:1] in ("4", "5") or {"error", "fatal"} & {*severities}:
            self._files_with_errors.append(where.file)
        elif kind in _KINDS_READ or any(c["resourceType"] == "Observation" for c in inside):
            url, in_test = text(entry, "fullUrl"), in_test or _is_test_data(content)
            own_id = (
                text(content, "id") or address_in(text(request, "url"))[1] or address_in(url)[1]
            )
            addresses = list(filter(None, [own_id and f"{kind}/{own_id}", _relative(url)]))
            self._add(outer := Resource(kind, own_id, content, where, addresses, in_test))
            for inner in inside:
                local = f"#{text(inner, 'id')}"
                names = own_id and own_id + local, inner, where, [f"{id(outer)}{local}"]
                self._add(Resource(inner["resourceType"], *names, in_test, outer))
        else:
            feed.leave_out("resources other than Observations")

    def _add(self, resource: Resource) -> None:
        for name in resource.content.keys() & _UNREAD:
            del resource.content[name]
        self.found.append(resource)
        for address in resource.addresses:
            if address not in self.latest or resource.version >= self.latest[address].version:
                self.latest[address] = resource

    def _report_gaps(self) -> None:
        for url, name in self._next_pages.items():
            if url not in self._pages:
                self._feed.leave_out(f"next page of {name}, which is incomplete without it")
        for name in self._files_with_errors:
            error = "server's error (an OperationOutcome)"
            if self.deletions or any(one.kind == "Observation" for one in self.found):
                self._feed.leave_out(f"{error} in {name}, which is therefore incomplete")
            else:
                self._feed.reading.problems.refusals.append(
                    f"{name}: is incomplete, as it holds a {error} and no results. Fetch it again."
                )
