"""One candidate as objects: a patient, their listings, and each listing's updates and events.

Each object reads its values as a file's would be read, and refuses to exist if it breaks a rule.
"""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain import listing_rules
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.events import EVENT_KINDS
from waitlist.domain.fields import (
    EVENT_FIELDS,
    LISTING_FIELDS,
    PERSONAL_FIELDS,
    REMOVAL_FIELDS,
    UPDATE_FIELDS,
    Field,
    Kind,
)
from waitlist.domain.outcomes import Outcome
from waitlist.domain.typed_values import as_date, as_moment, read_values, second_of

_OF_UPDATES = UPDATE_FIELDS | EVENT_FIELDS
_OF_LISTINGS = LISTING_FIELDS | PERSONAL_FIELDS


def _facts(holder: object, fields: Mapping[str, Field]) -> dict[str, Any]:
    """The values in an object's own attributes and in its `more`."""
    own = {name: getattr(holder, name, None) for name in fields}
    return {n: v for n, v in own.items() if v is not None} | dict(getattr(holder, "more", {}))


def _read_own_values(holder: Any, fields: Mapping[str, Field]) -> None:
    """Replace what a new object was given by what that means."""
    values = read_values(_facts(holder, fields), fields)
    for name in attrs.fields_dict(type(holder)).keys() & fields.keys():
        value = values.pop(name, None)
        if value is not None and fields[name].kind is Kind.YES_NO:
            value = bool(value)
        object.__setattr__(holder, name, Outcome(value) if name == "outcome" and value else value)
    if hasattr(holder, "more"):
        object.__setattr__(holder, "more", values)


def _in_order_of_time(dated: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(sorted(dated, key=lambda one: (as_date(one.date), second_of(one.date) or 0)))


@attrs.frozen
class Update:
    """What was measured or changed at one moment, in US units. A `datetime` orders a day's draws.

    Text is read as in a file: `bilirubin="34 umol/L"`, `inr=">10"`, `dialysis="y"`.
    `ascites` and `encephalopathy` are 0 (none), 1 (mild) or 2. `more` holds the other update
    fields, a lab's bound such as `inr_bound`, and any columns of your own.
    """

    date: dt.date = attrs.field(converter=as_moment)
    bilirubin: float | str | None = None
    inr: float | str | None = None
    creatinine: float | str | None = None
    sodium: float | str | None = None
    albumin: float | str | None = None
    dialysis: bool | str | None = None
    ascites: float | str | None = None
    encephalopathy: float | str | None = None
    karnofsky: float | None = None
    active: bool | str | None = None
    exception: bool | str | None = None
    more: Mapping[str, Any] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        _read_own_values(self, _OF_UPDATES)

    @classmethod
    def of(cls, moment: dt.date, values: Mapping[str, Any]) -> Self:
        """Make one from values by name. Those that have no attribute of their own go in `more`."""
        return cls(moment, **_as_arguments(cls, values))

    def facts(self) -> dict[str, Any]:
        return _facts(self, _OF_UPDATES)


@attrs.frozen
class Event:
    """A treatment, a hold, an exception, a decision or a contact. `domain.events` has the kinds."""

    kind: str
    date: dt.date = attrs.field(converter=as_moment)
    ends_on: dt.date | None = attrs.field(
        default=None, converter=attrs.converters.optional(as_moment)
    )
    value: float | None = None
    text: str | None = None

    def __attrs_post_init__(self) -> None:
        if self.kind not in EVENT_KINDS:
            raise InvalidValue(f"{self.kind!r} is no kind of event; use {', '.join(EVENT_KINDS)}")
        if self.ends_on and as_date(self.ends_on) < as_date(self.date):
            raise InvalidValue(f"the {self.kind} ends on {self.ends_on}, before it begins")
        if self.kind in EVENT_FIELDS:
            meant = read_values({self.kind: self.text}, EVENT_FIELDS)
            object.__setattr__(self, "text", meant.get(self.kind))


@attrs.frozen
class Listing:
    """One stay on the waiting list. `more` holds the other listing fields, and your own.

    It has an `outcome` and a `removed_on` or neither, and cannot end before it begins.
    """

    listing_id: str = attrs.field(converter=str)
    listed_on: dt.date
    age: float | None = None
    height_cm: float | str | None = None
    weight_kg: float | str | None = None
    bmi: float | None = None
    diagnosis: str | None = None
    diabetes: bool | str | None = None
    karnofsky: float | None = None
    centre: str | None = None
    removed_on: dt.date | None = None
    outcome: Outcome | str | None = None
    updates: Sequence[Update] = attrs.field(default=(), converter=_in_order_of_time)
    more: Mapping[str, Any] = attrs.field(factory=dict)
    events: Sequence[Event] = attrs.field(default=(), converter=_in_order_of_time)

    def __attrs_post_init__(self) -> None:
        as_date(self.listed_on, "listed_on")
        _read_own_values(self, _OF_LISTINGS)
        _check(self.facts())

    @classmethod
    def of(cls, listing_id: str, values: Mapping[str, Any], **course: Any) -> Self:
        """Make one from values by name. Those that have no attribute of their own go in `more`."""
        return cls(listing_id, **_as_arguments(cls, values), **course)

    def facts(self) -> dict[str, Any]:
        return _facts(self, _OF_LISTINGS)

    def corrected(self, values: Mapping[str, Any]) -> Self:
        """This listing with other values. None takes one away, and a new outcome ends the old."""
        ended = dict.fromkeys(REMOVAL_FIELDS.keys() - {"died_on"}) if "outcome" in values else {}
        facts = {n: v for n, v in (self.facts() | ended | dict(values)).items() if v is not None}
        return self.of(self.listing_id, facts, updates=self.updates, events=self.events)

    def updates_at(self, moment: dt.date, field: str) -> list[Update]:
        """The updates that have a value of `field` on a day or, given a time, at that time."""
        return [
            update
            for update in self.updates
            if _falls_on(update.date, moment) and field in update.facts()
        ]

    def events_at(self, moment: dt.date, kind: str) -> list[Event]:
        """The events of a kind that begin on a day or, given a time, at that time."""
        return [one for one in self.events if one.kind == kind and _falls_on(one.date, moment)]


def _oldest_first(listings: Iterable[Listing]) -> tuple[Listing, ...]:
    return tuple(sorted(listings, key=lambda listing: listing.listed_on))


@attrs.frozen
class Patient:
    """A person, with their listings from the oldest to the newest. `sex` is "F" or "M"."""

    patient_id: str = attrs.field(converter=str)
    sex: str | None = None
    birth_date: dt.date | None = None
    blood_type: str | None = None
    race: str | None = None
    listings: Sequence[Listing] = attrs.field(default=(), converter=_oldest_first)

    def __attrs_post_init__(self) -> None:
        _read_own_values(self, _OF_LISTINGS)
        if len({listing.listing_id for listing in self.listings}) < len(self.listings):
            raise InvalidValue("two listings share a listing_id; give each its own")
        for listing in self.listings:
            _check(self.facts() | listing.facts())

    def facts(self) -> dict[str, Any]:
        return _facts(self, _OF_LISTINGS)

    def listing(self, listing_id: str) -> Listing:
        for listing in self.listings:
            if listing.listing_id == listing_id:
                return listing
        raise NotFound(f"Patient {self.patient_id!r} has no listing {listing_id!r}.")


def _falls_on(own: dt.date, moment: dt.date) -> bool:
    return as_date(own) == as_date(moment) and second_of(moment) in (None, second_of(own))


def _as_arguments(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    own = attrs.fields_dict(cls).keys() & (_OF_LISTINGS | _OF_UPDATES).keys()
    more = {name: value for name, value in values.items() if name not in own}
    return {name: value for name, value in values.items() if name in own} | {"more": more}


def _check(facts: Mapping[str, Any]) -> None:
    dates = {name: np.datetime64(facts.get(name), "D") for name in listing_rules.DATES}
    for rule in listing_rules.RULES:
        if rule.is_broken(dates | {"has_outcome": np.bool_("outcome" in facts)}):
            raise InvalidValue(f"{rule.field} {facts[rule.field]} {rule.fault}; {rule.fix}")
