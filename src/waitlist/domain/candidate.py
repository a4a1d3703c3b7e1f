"""One candidate as objects: a patient, their listings, and each listing's dated updates."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from waitlist.domain import vocabulary
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import DEFAULT_SOURCE, Extract
from waitlist.domain.fields import FIELDS, LABS, LISTING_FIELDS, UPDATE_FIELDS, Field, Kind, kept
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import DATE, TEXT, Column, Table, as_numbers, blank, is_blank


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

    Text is read as in a file: `bilirubin="34 umol/L"`, `inr=">10"`, `dialysis="y"`.
    `ascites` and `encephalopathy` are 0 (none), 1 (mild) or 2. `more` holds the other update
    fields, and any columns of your own.
    """

    date: dt.date = attrs.field(converter=as_moment)
    bilirubin: float | str | None = None
    inr: float | str | None = None
    creatinine: float | str | None = None
    sodium: float | str | None = None
    albumin: float | str | None = None
    dialysis: bool | str | None = None
    ascites: int | str | None = None
    encephalopathy: int | str | None = None
    karnofsky: int | None = None
    active: bool | str | None = None
    exception: bool | str | None = None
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
    height_cm: float | str | None = None
    weight_kg: float | str | None = None
    bmi: float | None = None
    diagnosis: str | None = None
    diabetes: bool | str | None = None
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


def table_of(
    records: Sequence[Mapping[str, Any]],
    fields: Mapping[str, Field],
    units: Mapping[str, str] | None = None,
) -> Table:
    """Typed-in facts as checked columns, in the words and units that a file may have.

    A name outside `fields` is a column of the user's own. `units` are those of bare numbers.
    """
    columns: dict[str, Column] = {}
    for name in dict.fromkeys(name for record in records for name in record):
        values = [None if is_blank(record.get(name)) else record[name] for record in records]
        if any(value is not None and np.ndim(value) for value in values):
            raise InvalidValue(f"{name} must be a single value")
        if name in fields:
            columns |= _columns(fields[name], values, (units or {}).get(name))
        elif not kept([name]):
            belongs = "the other kind of record" if name in FIELDS else "the store itself"
            raise InvalidValue(f"{name} cannot be given here: it belongs to {belongs}")
        elif any(isinstance(value, str | dt.date) for value in values):
            columns[name] = np.array([v if v is None else str(v) for v in values], dtype=TEXT)
        else:
            columns[name] = as_numbers(values, name)
    return Table(columns)


def _columns(field: Field, values: Sequence[Any], unit: str | None) -> dict[str, Column]:
    """A field's column, and a lab's bounds if it has any."""
    name, bounds = field.name, np.full(len(values), np.nan)
    if field.kind is Kind.DATE:
        return {name: np.array([v and as_date(v, name) for v in values], dtype=DATE)}
    column = blank(len(values), field.dtype)
    for row, value in enumerate(values):
        try:
            if value is None:
                continue
            if vocabulary.takes_words(name):
                column[row] = vocabulary.meaning(name, str(value))
            elif field.kind is Kind.TEXT:
                column[row] = str(value)
            else:
                column[row], bounds[row] = _quantity(name, str(value), unit)
        except vocabulary.Unreadable as fault:
            raise InvalidValue(f"{name} {value!r} {fault}") from None
    if field.kind is Kind.NUMBER:
        _check_limits(field, column, unit)
    return {name: column} | ({} if np.isnan(bounds).all() else {f"{name}_bound": bounds})


def _quantity(name: str, text: str, usual_unit: str | None) -> tuple[float, float]:
    if vocabulary.is_unknown(text):
        return np.nan, np.nan
    number, bound, unit = vocabulary.measurement(text)
    if name not in LABS and not np.isnan(bound):
        raise vocabulary.Unreadable("is a bound, which only a lab can be. Give a plain number.")
    unit = unit or usual_unit
    divisor = vocabulary.divisor(name, unit) if unit else 1
    return number if divisor == 1 else round(number / divisor, 12), bound


def _check_limits(field: Field, values: Column, unit: str | None) -> None:
    try:
        field.check(values)
    except InvalidValue as fault:
        if unit in (None, field.unit):
            raise
        raise InvalidValue(f"Read in this source's {unit} and converted, {fault}.") from None


def number_in(value: object) -> float:
    """A typed number, or yes or no as 1 or 0; NaN for anything else."""
    text = str(value).strip()
    try:
        return float(text)
    except ValueError:
        return vocabulary.YES_NO.get(text.casefold(), np.nan)


def _facts(record: object, fields: Mapping[str, Field]) -> dict[str, Any]:
    values = {name: getattr(record, name, None) for name in fields}
    return {name: value for name, value in values.items() if value is not None}
