"""Parts of FHIR's JSON, read so that content of the wrong shape is merely absent."""

import re
from typing import Any

Content = dict[str, Any]

#: The type, the id and any version in a reference or a URL.
ADDRESS = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)/([^/?]+)(?:/_history/([^/]+))?$")


def part(content: Any, *path: str) -> Any:
    """What lies at `path`, or None."""
    for name in path:
        content = content.get(name) if isinstance(content, dict) else None
    return content


def text(content: Any, *path: str) -> str:
    """The text or number at `path`; empty if there is none."""
    for name in path:
        if not isinstance(content, dict) or (content := content.get(name)) is None:
            return ""
    if isinstance(content, str) and content.isascii():
        return content.strip()
    if isinstance(content, (dict, list)):
        return ""
    return str(content).strip().encode(errors="replace").decode()  # JSON allows half a pair


def items(content: Any, name: str) -> list[Any]:
    found = content.get(name) if isinstance(content, dict) else None
    return found if isinstance(found, list) else [] if found is None else [found]


def names(concept: Any) -> list[str]:
    """The text of a CodeableConcept, and the display of each of its codings."""
    displays = (text(coding, "display") for coding in items(concept, "coding"))
    return list(filter(None, [text(concept, "text"), *displays]))


def codes(concept: Any) -> list[str]:
    return [text(coding, "code") for coding in items(concept, "coding")]


def relative(reference: str) -> str:
    """A reference such as "Patient/1", without any server or version."""
    address = ADDRESS.search(reference)
    return f"{address[1]}/{address[2]}" if address else reference


def is_test_data(resource: Any) -> bool:
    labels = items(part(resource, "meta"), "security")
    return "HTEST" in [text(label, "code") for label in labels]
