"""One candidate as objects: a patient, their listings, and each listing's dated updates."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import DEFAULT_SOURCE, Extract
from waitlist.domain.fields import FIELDS, LISTING_FIELDS, UPDATE_FIELDS, Field, Kind, kept
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import DATE, TEXT, Column, Table, as_numbers, is_blank

_YES_NO = {"yes": 1, "true": 1, "no": 0, "false": 0}


def as_moment(value: Any, name: str = "date") -> dt.date:
    """A date, or a date and time, from itself or from ISO text."""
    if isinstance(value, dt.date) and not is_blank(value):
        return value
    text = str(value)
    try:
        return dt.date.fromisoformat(text) if len(text) <= 10 else dt.datetime.fromisoformat(text)
    except ValueError:
        raise InvalidValue(f"{name} {value!r} is not a date such as 2021-03-02") from None


def as_date(value: Any, name: str = "date") -> dt.date:
    """The calendar day of a date, of a date and time, or of ISO text."""
    moment = as_moment(value, name)
    return moment.date() if isinstance(moment, dt.datetime) else moment


@attrs.frozen
class Update:
    """What was measured or changed at one moment, in US units. A `datetime` orders a day's draws.

    `ascites` and `encephalopathy` are 0 (none), 1 (mild) or 2. `more` holds the other update
    fields, and any columns of your own.
    """

    date: dt.date = attrs.field(converter=as_moment)
    bilirubin: float | None = None
    inr: float | None = None
    creatinine: float | None = None
    sodium: float | None = None
    albumin: float | None = None
    dialysis: bool | None = None
    ascites: int | None = None
    encephalopathy: int | None = None
    karnofsky: int | None = None
    active: bool | None = None
    exception: bool | None = None
    more: Mapping[str, Any] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        table_of([self.facts()], UPDATE_FIELDS)

    def facts(self) -> dict[str, Any]:
        return _facts(self, UPDATE_FIELDS) | dict(self.more)


@attrs.frozen
class Listing:
    """One stay on the waiting list. `more` holds the other listing fields, and your own."""

    listing_id: str = attrs.field(converter=str)
    listed_on: dt.date = attrs.field(converter=as_date)
    age: float | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    bmi: float | None = None
    diagnosis: str | None = None
    diabetes: bool | None = None
    karnofsky: int | None = None
    centre: str | None = None
    removed_on: dt.date | None = None
    outcome: Outcome | str | None = None
    updates: Sequence[Update] = ()
    more: Mapping[str, Any] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        table_of([self.facts()], LISTING_FIELDS)

    def facts(self) -> dict[str, Any]:
        return _facts(self, LISTING_FIELDS) | dict(self.more)


@attrs.frozen
class Patient:
    """A person, who may be listed more than once. `sex` is "F" or "M"."""

    patient_id: str = attrs.field(converter=str)
    sex: str | None = None
    birth_date: dt.date | None = None
    blood_type: str | None = None
    race: str | None = None
    listings: Sequence[Listing] = ()

    def __attrs_post_init__(self) -> None:
        table_of([self.facts()], LISTING_FIELDS)

    def facts(self) -> dict[str, Any]:
        return _facts(self, LISTING_FIELDS)


def extract_of(candidates: Iterable[Patient | Listing], source: str = DEFAULT_SOURCE) -> Extract:
    """Patients, and listings that have no patient, as columns."""
    listings: list[tuple[Listing, dict[str, Any]]] = []
    for candidate in candidates:
        if isinstance(candidate, Patient):
            listings += [(listing, candidate.facts()) for listing in candidate.listings]
        else:
            listings.append((candidate, {}))
    identifiers = [listing.listing_id for listing, _ in listings]
    if len(set(identifiers)) < len(identifiers):
        raise InvalidValue("two listings share a listing_id; give each its own")
    facts = table_of([person | listing.facts() for listing, person in listings], LISTING_FIELDS)
    return Extract(
        listings=facts.assign(listing_id=np.array(identifiers, dtype=TEXT)),
        updates=updates_of([(one.listing_id, u) for one, _ in listings for u in one.updates]),
        source=source,
        format="objects",
        simulated=False,
    )


def updates_of(updates: Sequence[tuple[str, Update]]) -> Table:
    """Updates, each paired with the identifier of its listing, as columns."""
    facts = table_of([update.facts() for _, update in updates], UPDATE_FIELDS)
    return facts.assign(
        listing_id=np.array([listing_id for listing_id, _ in updates], dtype=TEXT),
        **moments_of([update.date for _, update in updates]),
    )


def moments_of(moments: Sequence[dt.date]) -> dict[str, Column]:
    """The `date` and `second` columns of dates that may have a time of day."""
    seconds = [
        m.hour * 3600 + m.minute * 60 + m.second if isinstance(m, dt.datetime) else np.nan
        for m in moments
    ]
    return {
        "date": np.array([as_date(moment) for moment in moments], dtype=DATE),
        "second": np.array(seconds, dtype=float),
    }


def table_of(records: Sequence[Mapping[str, Any]], fields: Mapping[str, Field]) -> Table:
    """Typed-in facts as checked columns. A name outside `fields` is a column of the user's own."""
    columns = {}
    for name in dict.fromkeys(name for record in records for name in record):
        values = [None if is_blank(record.get(name)) else record[name] for record in records]
        if name in fields:
            columns[name] = _column(fields[name], values)
        elif kept([name]):
            textual = any(isinstance(value, str | dt.date) for value in values)
            columns[name] = _column(Field(name, Kind.TEXT if textual else Kind.NUMBER), values)
        else:
            belongs = "the other kind of record" if name in FIELDS else "the store itself"
            raise InvalidValue(f"{name} cannot be given here: it belongs to {belongs}")
    return Table(columns)


def _column(field: Field, values: Sequence[Any]) -> Column:
    if field.kind is Kind.DATE:
        return np.array([v if v is None else as_date(v, field.name) for v in values], dtype=DATE)
    if field.kind is Kind.TEXT:
        return np.array([v if v is None else _level(field, str(v)) for v in values], dtype=TEXT)
    if any(np.ndim(value) for value in values):
        raise InvalidValue(f"{field.name} must be a single value")
    if field.kind is not Kind.YES_NO:
        numbers = as_numbers(values, field.name)
        field.check(numbers)
        return numbers
    numbers = np.array([number_in(value) for value in values])
    if any(v is not None and n not in (0, 1) for v, n in zip(values, numbers, strict=True)):
        raise InvalidValue(f"{field.name} must be yes or no")
    return numbers


def number_in(value: object) -> float:
    """A typed number, or yes or no as 1 or 0; NaN for anything else."""
    text = str(value).strip().casefold()
    try:
        return float(_YES_NO.get(text, text))
    except ValueError:
        return np.nan


def _level(field: Field, text: str) -> str:
    if not field.levels:
        return text
    for level in field.levels:
        if level.casefold() == text.strip().casefold():
            return str(level)
    raise InvalidValue(f"{field.name} {text!r} is not one of {', '.join(field.levels)}")


def _facts(record: object, fields: Mapping[str, Field]) -> dict[str, Any]:
    values = {name: getattr(record, name, None) for name in fields}
    return {name: value for name, value in values.items() if value is not None}
