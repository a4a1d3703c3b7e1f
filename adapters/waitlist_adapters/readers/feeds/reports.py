"""A result as FHIR or HL7 reports it, before any of its words has been given a meaning."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import attrs

from waitlist.domain.questions import Choice
from waitlist.domain.vocabulary import tidy

#: The name under which the contract's `files` holds what is said of a source's messages.
TABLE = "messages"
LOINC_CODE = re.compile(r"\d+-\d")


@attrs.define(auto_exc=True)
class Fault(ValueError):
    """What is wrong with an element of a message. It is a question if `choices` would settle it."""

    element: str
    why: str
    choices: tuple[Choice, ...] = ()
    proposal: Choice | None = None


class Report(NamedTuple):
    """One version of one result. It is all text, and so can be held as it is.

    Times are ISO 8601, and what a message lacks is empty. Several words are given as `lines`.
    """

    file: str
    #: Where it is in the file, as in "line 3", "entry 3" or "message 3".
    place: str
    patient_id: str = ""
    loincs: str = ""
    #: The test's names, and the laboratory's own codes for it.
    names: str = ""
    local_codes: str = ""
    #: The codes and names of its specimen.
    specimens: str = ""
    #: Those of its order's or its report's specimens, if there are several that it may be of.
    several_specimens: str = ""
    #: The names of the orders, panels and reports that it is part of.
    orders: str = ""
    #: The `fluids_in` each of the notes on it or on its order.
    noted: str = ""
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

    @property
    def line(self) -> int:
        return int(self.place.rpartition(" ")[2])

    def describe(self, fault: Fault) -> str:
        return f"{self.file}, {self.place}, {fault.element}: {fault.why}"


def only_identifier(identifiers: Iterable[str], element: str) -> str:
    """The one among a patient's identifiers, all equally fit, by which the centre knows them."""
    if len(distinct := set(filter(None, identifiers))) > 1:
        fix = "Name the system of those that you store with --identifier-system."
        raise Fault(element, f"the patient has several record numbers. {fix}")
    return min(distinct, default="")


@lru_cache(maxsize=4096)
def lines(*words: str) -> str:
    """Each of some words once, on a line of its own."""
    return "\n".join(dict.fromkeys(filter(None, (tidy(word[:200]) for word in words))))


def bounded(*texts: str) -> str:
    """The first text of a coded value that is one such as ">10". A code's digits are no value."""
    return next((text for text in texts if re.match(r"[<>≤≥]", text)), "")


@lru_cache(maxsize=4096)
def moment(text: str) -> datetime | None:
    """None for whatever does not give a day."""
    with suppress(ValueError):
        if 1900 <= (found := datetime.fromisoformat(text)).year < 9999:
            return found
    return None


def fault_in_moment(text: str, element: str) -> Fault | None:
    """A year or a month alone is no fault, though it gives no day."""
    is_sound = moment(text) or re.fullmatch(r"|\d{4}(-\d\d)?", text)
    return None if is_sound else Fault(element, f"{text[:40]!r} is not a date. Correct it.")
