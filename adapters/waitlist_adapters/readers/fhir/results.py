"""The lab results in an Observation, and which of a result's versions stands."""

import enum
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import attrs

from waitlist_adapters.readers.fhir.patients import Subject
from waitlist_adapters.readers.fhir.resources import Place, Resource, items_at, part, text_at
from waitlist_adapters.readers.loinc import LAB_OF_CODE

_LOINC = (None, "http://loinc.org", "https://loinc.org", "urn:oid:2.16.840.1.113883.6.1")


class Standing(enum.IntEnum):
    """What a status means here, in the order in which a result passes through them."""

    PENDING = 0
    PRELIMINARY = 1
    FINAL = 2
    CORRECTED = 3
    WITHDRAWN = 4


STANDING_OF_STATUS = {
    "registered": Standing.PENDING,
    "preliminary": Standing.PRELIMINARY,
    "unknown": Standing.PRELIMINARY,
    "final": Standing.FINAL,
    "amended": Standing.CORRECTED,
    "corrected": Standing.CORRECTED,
    "cancelled": Standing.WITHDRAWN,
    "entered-in-error": Standing.WITHDRAWN,
}


_SECONDS_PER_STANDING = 1e10


@attrs.frozen
class Result:
    """One version of one lab result, still as text."""

    place: Place
    subject: Subject
    lab: str
    reference: str | None
    standing: Standing
    collected: str | None
    issued: str | None
    updated: str | None
    version: str | None
    value: str | None
    comparator: str | None
    unit: str | None


def results_in(observation: Resource, standing: Standing) -> Iterator[Result]:
    """The results of the labs that scores use, be they the Observation's own or components."""
    content = observation.content
    for measured in (content, *items_at(content, "component")):
        if lab := _lab(measured):
            quantity = part(measured, "valueQuantity")
            yield Result(
                observation.place,
                Subject.of(content),
                lab,
                _reference(observation),
                standing,
                _collected(content),
                text_at(content, "issued"),
                text_at(content, "meta", "lastUpdated"),
                text_at(content, "meta", "versionId"),
                value=text_at(quantity, "value")
                or text_at(measured, "valueInteger")
                or text_at(measured, "valueString"),
                comparator=text_at(quantity, "comparator"),
                unit=text_at(quantity, "code") or text_at(quantity, "unit"),
            )


def latest(versions: Sequence[Result]) -> Result:
    """The version that the server numbered or saved last, or else the one furthest on."""
    if len(versions) == 1:
        return versions[0]
    numbered = all((result.version or "").isdecimal() for result in versions)
    stamped = all(result.updated for result in versions)

    def age(result: Result) -> tuple[float, float, Standing, float]:
        number = float(result.version or 0) if numbered else 0
        return number, _instant(result.updated) if stamped else 0, *precedence(result)

    return max(reversed(versions), key=age)


def precedence(result: Result) -> tuple[Standing, float]:
    """Sorts results of one moment so that the one to use comes last."""
    return result.standing, _instant(result.issued)


def revision(result: Result) -> float:
    """`precedence` as one number, which orders versions that arrive in separate imports."""
    standing, issued = precedence(result)
    return standing * _SECONDS_PER_STANDING + max(issued, 0)


def delay(result: Result) -> float:
    """Days from collection to issue, by the calendar of the place of collection."""
    collected, issued = _moment(result.collected), _moment(result.issued)
    if not collected or not issued:
        return float("nan")
    if collected.tzinfo and issued.tzinfo:
        issued = issued.astimezone(collected.tzinfo)
    return max((issued.date() - collected.date()).days, 0)


def _moment(text: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment if 1900 <= moment.year < 9999 else None


def _instant(text: str | None) -> float:
    moment = _moment(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else 0


def _lab(measured: Any) -> str | None:
    for coding in items_at(measured, "code", "coding"):
        lab = LAB_OF_CODE.get(text_at(coding, "code") or "")
        if lab and text_at(coding, "system") in _LOINC:
            return lab
    return None


def _reference(observation: Resource) -> str | None:
    return text_at(observation.content, "id") or observation.full_url


def _collected(content: dict[str, Any]) -> str | None:
    return (
        text_at(content, "effectiveDateTime")
        or text_at(content, "effectiveInstant")
        or text_at(content, "effectivePeriod", "start")
        or text_at(content, "effectivePeriod", "end")
    )
