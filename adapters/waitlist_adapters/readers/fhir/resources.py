"""The resources in a JSON text, and safe ways to look inside them."""

import io
import json
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.sources import JsonText

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


@attrs.frozen
class Place:
    file: str
    #: "line" in NDJSON, and "entry" in a Bundle.
    counted_in: str
    number: int


@attrs.frozen
class Resource:
    content: dict[str, Any]
    place: Place
    #: The address by which other entries of its Bundle refer to it.
    full_url: str | None = None


def resources_in(document: JsonText) -> Iterator[Resource]:
    """Every resource, those inside Bundles included."""
    name, text = document.name, document.text
    if not document.one_per_line:
        for number, (content, url) in enumerate(_unbundled(_parsed(text, name, 1)), start=1):
            yield Resource(content, Place(name, "entry", number), url)
        return
    for number, line in enumerate(io.BytesIO(text), start=1):
        if not line.isspace():
            for content, url in _unbundled(_parsed(line, name, number)):
                yield Resource(content, Place(name, "line", number), url)


def part(content: Any, *path: str) -> Any:
    """What lies at `path`, or None."""
    for name in path:
        content = content.get(name) if isinstance(content, dict) else None
    return content


def text_at(content: Any, *path: str) -> str | None:
    """The text or number at `path`, as text."""
    found = part(content, *path)
    if found is None or isinstance(found, dict | list):
        return None
    return str(found).strip().encode(errors="replace").decode() or None  # JSON allows half a pair


def items_at(content: Any, *path: str) -> list[Any]:
    found = part(content, *path)
    return found if isinstance(found, list) else [] if found is None else [found]


def _unbundled(content: Any, url: str | None = None) -> Iterator[tuple[dict[str, Any], str | None]]:
    if isinstance(content, list):
        for item in content:
            yield from _unbundled(item)
    elif part(content, "resourceType") == "Bundle":
        for entry in items_at(content, "entry"):
            yield from _unbundled(part(entry, "resource"), text_at(entry, "fullUrl"))
    else:
        yield content if isinstance(content, dict) else {}, url


def _parsed(text: bytes, name: str, first_line: int) -> Any:
    if _too_deep(text):
        depth = f"{limits.JSON_DEPTH} levels of nesting"
        raise BadInput([limits.too_large(name, depth, "Check that it is FHIR.")])
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno - 1, text.rstrip().count(b"\n"))
        raise BadInput(
            [f"{name}, line {line}: is not valid JSON ({error.msg}). Export it again."]
        ) from None


def _too_deep(text: bytes) -> bool:
    if text.count(b"{") + text.count(b"[") <= limits.JSON_DEPTH:
        return False
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), dtype=np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    steps = opens.astype(np.int8) * 2 - 1
    return bool(np.cumsum(steps, dtype=np.int8).max(initial=0) > limits.JSON_DEPTH)
