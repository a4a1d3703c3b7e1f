"""Single values that a person or a program gives, read as they would be in a file."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import numpy as np

from waitlist.domain import vocabulary
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import EXCEPTION_UNTIL, FIELDS, LAB_NOTES, LABS, Field, Kind, kept
from waitlist.domain.outcomes import ELSEWHERE, Outcome
from waitlist.domain.table import is_blank
from waitlist.domain.vocabulary.phrases import meaning_of

_NOTE_FIELDS = {
    EXCEPTION_UNTIL: Field(EXCEPTION_UNTIL, Kind.DATE),
    **{bound: Field(bound, Kind.NUMBER, -1, 1) for bound, _ in LAB_NOTES.values()},
}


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


def second_of(moment: dt.date) -> int | None:
    """The second of the day, if there is a time."""
    if not isinstance(moment, dt.datetime):
        return None
    return moment.hour * 3600 + moment.minute * 60 + moment.second


def read_values(
    given: Mapping[str, Any], fields: Mapping[str, Field], units: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Checked values in their stored words and units, with a lab's bound beside it.

    Blank ones are left out. A name outside `fields` is a column of the user's own, and `units` are
    those of bare numbers.
    """
    values: dict[str, Any] = {}
    for name, value in given.items():
        if value is not None and np.ndim(value):
            raise InvalidValue(f"{name} must be a single value")
        if is_blank(value):
            continue
        if field := fields.get(name) or (_NOTE_FIELDS.get(name) if LABS[0] in fields else None):
            values |= _read(field, value, (units or {}).get(name))
        elif not kept([name]):
            belongs = "the other kind of record" if name in FIELDS else "the store itself"
            raise InvalidValue(f"{name} cannot be given here: it belongs to {belongs}")
        else:
            values[name] = str(value) if isinstance(value, str | dt.date) else _own(name, value)
    return {name: value for name, value in values.items() if not is_blank(value)}


def _own(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InvalidValue(f"{name} must be a number or text") from None


def _read(field: Field, value: Any, unit: str | None) -> dict[str, Any]:
    name = field.name
    if field.kind is Kind.DATE:
        return {name: as_date(value, name)}
    if name == "outcome" and meaning_of("status", vocabulary.tidy(str(value))) == ELSEWHERE:
        return {name: Outcome.TRANSPLANT.value, ELSEWHERE: 1.0}
    try:
        if vocabulary.takes_words(name):
            return {name: vocabulary.meaning(name, str(value))}
        if field.kind is Kind.TEXT:
            return {name: str(value)}
        number, bound = _quantity(name, str(value), unit)
    except vocabulary.Unreadable as fault:
        raise InvalidValue(f"{name} {value!r} {fault}") from None
    try:
        field.check(np.array([number]))
    except InvalidValue as fault:
        if unit in (None, field.unit):
            raise
        raise InvalidValue(f"Read in this source's {unit} and converted, {fault}.") from None
    return {name: number, f"{name}_bound": bound}


def _quantity(name: str, text: str, usual_unit: str | None) -> tuple[float, float]:
    if vocabulary.is_unknown(text):
        return np.nan, np.nan
    number, bound, unit = vocabulary.measurement(text)
    if name not in LABS and not np.isnan(bound):
        raise vocabulary.Unreadable("is a bound, which only a lab can be. Give a plain number.")
    unit = unit or usual_unit
    divisor = vocabulary.divisor(name, unit) if unit else 1
    return number if divisor == 1 else round(number / divisor, 12), bound


def number_in(value: object) -> float:
    """A typed number, or yes or no as 1 or 0; NaN for anything else."""
    text = str(value).strip()
    try:
        return float(text)
    except ValueError:
        return vocabulary.YES_NO.get(text.casefold(), np.nan)
