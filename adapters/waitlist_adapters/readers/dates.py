"""Dates and times as people, spreadsheets and SAS write them.

A day is taken as written: an offset from UTC never moves it. Midnight is how most programs write
"no time of day", so it counts as untimed.
"""

import re
from collections.abc import Set
from contextlib import suppress
from datetime import date

import numpy as np
import polars as pl

from waitlist.domain.moments import SECONDS_PER_DAY
from waitlist.domain.table import DATE, NUMBER, Dates, Floats
from waitlist.domain.vocabulary import Unreadable, tidy
from waitlist_adapters.readers.cells import CellColumn, coded_text, distinct, each, shown, texts_in

ORDERS = ("dmy", "mdy")

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: at for at, name in enumerate(_NAMES.split(), start=1) for n in range(3, 10)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})"
_YEAR = r"(?P<year>\d{4}|\d\d)"
#: Its day and month change places if the order is "mdy".
_IN_DIGITS = re.compile(rf"(?P<day>[0-9]\d?)[-/. ] ?(?P<month>\d\d?)[-/. ] ?{_YEAR}\.?")
_FORMS = (
    _IN_DIGITS,
    re.compile(r"(?P<year>\d{4})([-/. ]?)(?P<month>\d\d?|[a-z]{3,9})\2(?P<day>\d\d?)"),
    re.compile(rf"{_WEEKDAY}{_DAY}[-/. ]*{_NAME}[-/., ]*{_YEAR}"),
    re.compile(rf"{_WEEKDAY}{_NAME}[-/. ]*{_DAY}[-/., ]+{_YEAR}"),
)
_COUNT = re.compile(r"-?\d+([.,]\d+)?(e\+?\d+)?")
_TIME = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|[a-z]{3,4})? ?(?:[-+]\d\d(?::?\d\d)?)?"
)
_DAY_THEN_TIME = r"^(?P<day>.*?\d)(?:,?\s+|[T:])(?P<time>\d\d?:\d\d.*)$"

#: Times as HL7 and Oracle write them, and how to put them with colons.
_RESPELT = {
    r"^((?:19|20)\d{6})T?(\d\d)(\d\d)$": r"${1} ${2}:${3}",
    r"^((?:19|20)\d{6})T?(\d\d)(\d\d)(\d\d)([-+.Z].*)?$": r"${1} ${2}:${3}:${4}${5}",
    r"^(\d\d-\w{3}-\d+) (\d\d)\.(\d\d)\.(\d\d)": r"${1} ${2}:${3}:${4}",
}

_EPOCH = date(1970, 1, 1).toordinal()
_LAST_SHORT_YEAR = 2068
_NOT_A_DATE = "is not a date. Write it like 2021-03-02."


def looks_like_date(text: str) -> bool:
    """Whether text is written as a date, with or without a time. A bare number is not."""
    with_colons = re.sub(r"(?<= \d\d)\.(?=\d\d\.\d\d)|(?<=\d{8}T\d\d)", ":", text)
    timed = re.match(_DAY_THEN_TIME, with_colons)
    found = _form_of((timed["day"] if timed else text).lower())
    return bool(
        found and not text.isdigit() and (found["month"].isdigit() or found["month"] in _MONTHS)
    )


def has_days(cells: pl.Series) -> bool:
    """Whether a column of times gives their days too. A spreadsheet's day 0 is none."""
    first = tidy(str(next(iter(cells.drop_nulls().head(1)), "")))
    return looks_like_date(first) and not first.startswith(("1899", "1900"))


def orders_shown(cells: pl.Series, header: str = "") -> set[str]:
    """The orders of day and month that a column proves, by its header or by a day past 12."""
    if pattern := re.search(r"\b(dd?\W+mm?|mm?\W+dd?)\W+yy", header.lower()):
        return {"dmy" if pattern[1].startswith("d") else "mdy"}
    if texts_in(cells).str.contains(r"^[0-9]{4}").all():  # years come first
        return set()
    return set(filter(None, map(_order_proved, _in_digits(_split(cells)[0]).values())))


def read_moments(
    column: CellColumn,
    today: date,
    order: str | None,
    elsewhere: Set[str] = frozenset(),
    *,
    sas: bool = False,
    birth: bool = False,
) -> tuple[Dates, Floats]:
    """Each cell's day, and its second of that day if it has a time.

    Without `order`, the column settles it, or else the orders shown `elsewhere` in the import.
    Bare numbers count as a spreadsheet's do, or as those of `sas`.
    """
    days, times = _split(column.cells)
    order = order or _settle_order(column.holding(days), elsewhere, today)

    def moment(text: str) -> tuple[int, int]:
        if _COUNT.fullmatch(text := text.lower()) and (sas or not re.fullmatch(r"\d{8}", text)):
            return _counted(float(text.replace(",", ".")), sas, birth)
        return _written(text, order, today.year if birth else _LAST_SHORT_YEAR), 0

    counts, seconds = column.holding(days).parse(moment, NUMBER, blank=(np.nan, 0)).T
    seconds = seconds if times is None else column.holding(times).parse(second_of_day, NUMBER)
    return counts.astype(DATE), np.where(seconds > 0, seconds, np.nan)


def _split(cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """The day and the time of each cell apart, since few of either are distinct."""
    if cells.dtype == pl.Datetime:
        return cells.dt.date(), cells.dt.truncate("1s").dt.time()
    if cells.dtype.is_float():
        cells = cells.cast(pl.String).str.strip_suffix(".0")
    if not texts_in(cells).str.contains("|".join([":", *_RESPELT])).any():
        return cells, None
    codes, texts = distinct(cells)
    for written, respelt in () if texts.str.contains(":", literal=True).all() else _RESPELT.items():
        texts = texts.str.replace(written, respelt)
    parts = texts.str.extract_groups(_DAY_THEN_TIME).struct
    times = parts.field("time").str.replace(r"(:\d\d:\d\d)[.,]\d+", "${1}")
    days = parts.field("day").fill_null(texts)
    days, times = (part.extend_constant(None, 1).cast(coded_text()) for part in (days, times))
    return days.gather(codes), times.gather(codes)


def _in_digits(days: pl.Series) -> dict[str, re.Match[str]]:
    """The distinct dates such as 1/2/21, with their parts."""
    texts = texts_in(days).sort().to_list()
    return {text: parts for text in texts if (parts := _IN_DIGITS.fullmatch(tidy(text[:200])))}


def _order_proved(parts: re.Match[str]) -> str | None:
    month, day = sorted(map(int, parts.group("day", "month")))
    return ("dmy" if day == int(parts["day"]) else "mdy") if 0 < month <= 12 < day <= 31 else None


def _reads_both_ways(parts: re.Match[str]) -> bool:
    low, high = sorted(map(int, parts.group("day", "month")))
    return low < high <= 12


def _settle_order(column: CellColumn, elsewhere: Set[str], today: date) -> str:
    """The one order that fits. If there is none the column is refused, and any order will do.

    Where rows are being held, only those are at fault whose dates read both ways.
    """
    dates, own = _in_digits(column.cells), orders_shown(column.cells, column.header)
    if len(own) > 1:
        examples = {_order_proved(parts): shown(text) for text, parts in reversed(dates.items())}
        fix = "Write every date one way, or pass --date-order to find the odd ones."
        column.refuse(f"{examples['dmy']} is day first but {examples['mdy']} is month first. {fix}")
        return ORDERS[0]
    unsure = [t for t, p in dates.items() if _reads_both_ways(p)]
    doubt = "could be day first or month first"
    if len(own or elsewhere) == 1 or not unsure:
        has_year = "yy" in column.header.lower()
        short = not has_year and all(_may_start_with_year(p, today) for p in dates.values())
        unsure, doubt = [*dates] if short else [], "could start or end with its year"
    if unsure and column.rows.held is None:
        column.refuse(f"{shown(unsure[0])} {doubt}. Pass --date-order dmy or --date-order mdy.")
    elif unsure:
        rows = each(column.cells, lambda texts: texts.is_in(unsure))
        column.flag(rows, f'{doubt}. Put date_order = "dmy" or "mdy" in a mapping.')
    return min(own or elsewhere, default=ORDERS[0])


def _may_start_with_year(parts: re.Match[str], today: date) -> bool:
    """As 21-03-02 may, in which each of the three parts has two digits."""
    first, month, last = texts = parts.group("day", "month", "year")
    fits = int(first) <= today.year % 100 and 0 < int(month) <= 12 and 0 < int(last) <= 31
    return fits and all(len(text) == 2 for text in texts)


def _form_of(text: str) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)


def _written(text: str, order: str | None, last_year: int) -> int:
    """Days since 1970. A year of two digits is one of the hundred up to `last_year`."""
    if found := _form_of(text):
        digits, month, day = found.group("year", "month", "day")
        month, day = (day, month) if found.re is _IN_DIGITS and order != "dmy" else (month, day)
        year = int(digits) if len(digits) == 4 else last_year - (last_year - int(digits)) % 100
        with suppress(ValueError):
            if year >= 1900:
                return date(year, _MONTHS.get(month) or int(month), int(day)).toordinal() - _EPOCH
    raise Unreadable(_NOT_A_DATE)


def _counted(number: float, sas: bool, birth: bool) -> tuple[int, int]:
    """Days since 1970, and seconds. The ranges shut out years, day counts and other origins."""
    if sas:
        origin, low, high = date(1960, 1, 1), -21_914, 51_135  # 1900 to 2100
        number = number / SECONDS_PER_DAY if abs(number) > 1e6 else number
    else:
        origin, low, high = date(1899, 12, 30), 3_654 if birth else 29_221, 73_051  # 1910, 1980
    if not low <= number < high:
        raise Unreadable(_NOT_A_DATE)
    days, second = divmod(round(number * SECONDS_PER_DAY), SECONDS_PER_DAY)
    return origin.toordinal() - _EPOCH + days, second


def second_of_day(text: str) -> float:
    """Seconds since midnight, from 14:30, 2:30 PM, 1430 or a spreadsheet's part of a day."""
    text = re.sub(r"^1(899-12-3[01]|900-01-0[01])[ t]", "", text.lower())  # a spreadsheet's day 0
    if re.fullmatch(r"0[.,]\d+", text):
        return round(float(text.replace(",", ".")) * SECONDS_PER_DAY) % SECONDS_PER_DAY
    found = _TIME.fullmatch(re.sub(r"^(\d\d?)(\d\d)$", r"\1:\2", text))
    if found:
        hour, minute, second = (int(part or 0) for part in found.groups()[:3])
        if hour < (13 if found[4] else 24) and minute < 60 and second < 60:
            hour = hour % 12 + 12 * (found[4] == "p") if found[4] else hour
            return hour * 3600 + minute * 60 + second
    raise Unreadable("is not a time of day. Write it like 14:30.")
