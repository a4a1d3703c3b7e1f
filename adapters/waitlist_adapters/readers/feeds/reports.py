"""A result as FHIR or HL7 reports it, before any of its words has been given a meaning."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, Self

import attrs

from waitlist.domain.errors import BadInput
from waitlist.domain.questions import Choice
from waitlist.domain.vocabulary import tidy
from waitlist_adapters.readers.cells import shown

#: The name under which the contract's `files` holds what is said of a source's messages.
TABLE = "messages"


@attrs.frozen
class Place:
    file: str
    #: What `number` counts: "line", "entry" or "message".
    counted_in: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}, {self.counted_in} {self.number}"


@attrs.define(auto_exc=True)
class Fault(ValueError):
    """What is wrong with an element of a message. It is a question if `choices` would settle it."""

    element: str
    why: str
    choices: tuple[Choice, ...] = ()
    proposal: Choice | None = None


def _words(given: Iterable[str]) -> tuple[str, ...]:
    return _tidied(tuple(given)) if given else ()


@lru_cache(maxsize=4096)
def _tidied(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tidy(word[:200]) for word in words if word))


@attrs.frozen(kw_only=True)
class Report:
    """One version of one result. Times are ISO 8601, and what a message lacks is empty."""

    patient_id: str = ""
    loincs: tuple[str, ...] = attrs.field(default=(), converter=_words)
    #: The test's names, and the laboratory's own codes for it.
    names: tuple[str, ...] = attrs.field(default=(), converter=_words)
    local_codes: tuple[str, ...] = attrs.field(default=(), converter=_words)
    #: The codes and names of its specimen.
    specimens: tuple[str, ...] = attrs.field(default=(), converter=_words)
    #: Those of its order's or its report's specimens, if there are several that it may be of.
    several_specimens: tuple[str, ...] = attrs.field(default=(), converter=_words)
    #: The names of the orders, panels and reports that it is part of.
    orders: tuple[str, ...] = attrs.field(default=(), converter=_words)
    status: str = ""
    #: The source's identifier for this one result, or else one that a whole `panel` shares.
    reference: str = ""
    panel: str = ""
    version: str = ""
    collected: str = ""
    #: OBX-14, where it may be the time of the draw and OBR-7 gives another.
    observed: str = ""
    issued: str = ""
    changed: str = ""
    #: MSH-7, which gives the zone of times that state none.
    sent: str = ""
    value: str = ""
    comparator: str = ""
    unit: str = ""
    #: Why it is no result of this patient's, whatever it measured.
    set_aside: str = ""

    def as_cells(self) -> dict[str, str]:
        """The text that is kept of a report while it is held."""
        parts = attrs.asdict(self, recurse=False, filter=lambda _, part: bool(part))
        return {n: part if isinstance(part, str) else "\n".join(part) for n, part in parts.items()}

    @classmethod
    def from_cells(cls, cells: Mapping[str, str | None]) -> Self:
        parts: dict[str, Any] = {
            field.name: text.split("\n") if field.converter else text
            for field in attrs.fields(cls)
            if (text := cells.get(field.name))
        }
        return cls(**parts)


def is_loinc(code: str) -> bool:
    return bool(re.fullmatch(r"\d+-\d", code))


def bounded(text: str) -> str:
    """The text of a coded value if it is one such as ">10". A code's own digits are no value."""
    return text if re.match(r"[<>≤≥]", text) else ""


def only_identifier(identifiers: Iterable[str], place: Place, element: str) -> str:
    """The one among a patient's identifiers, all equally fit, by which the centre knows them."""
    distinct = set(filter(None, identifiers))
    if len(distinct) > 1:
        advice = "Name the system of those that you store with --identifier-system."
        raise BadInput([f"{place}, {element}: the patient has several record numbers. {advice}"])
    return min(distinct, default="")


@lru_cache(maxsize=4096)
def moment(text: str, element: str) -> datetime | None:
    """None for no text, and for a year or a month alone."""
    if not text or re.fullmatch(r"\d{4}(-\d\d)?", text):
        return None
    with suppress(ValueError):
        if 1900 <= (found := datetime.fromisoformat(text)).year < 9999:
            return found
    raise Fault(element, f"{shown(text)} is not a date. Correct it.")


def moment_if_readable(text: str) -> datetime | None:
    try:
        return moment(text, "")
    except Fault:
        return None
