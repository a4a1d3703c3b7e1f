"""Dates and times as people, spreadsheets and SAS write them.

A day is taken as written: an offset from UTC never moves it. Midnight is how most programs write
"no time of day", so it counts as untimed.
"""

import re
from collections.abc import Iterable, Set
from datetime import date, timedelta

import numpy as np
import polars as pl

from waitlist.domain.table import DATE, NUMBER, Bools, Column, Dates, Floats
from waitlist.domain.vocabulary import Unreadable, tidy
from waitlist_adapters.readers.cells import CellColumn, coded_text, distinct, shown, texts_in

ORDERS = ("dmy", "mdy")
SECONDS_PER_DAY = 86_400

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR_FIRST = re.compile(r"(\d{4})([-/. ]?)(\d\d?|[a-z]{3,9})\2(\d\d?)")
_IN_DIGITS = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)\.?")
_DAY_NAME = re.compile(_WEEKDAY + r"(\d\d?)(?:st|nd|rd|th)?[-/. ]*([a-z]{3,9})[-/., ]*(\d{4}|\d\d)")
_NAME_DAY = re.compile(_WEEKDAY + r"([a-z]{3,9})[-/. ]*(\d\d?)(?:st|nd|rd|th)?[-/., ]+(\d{4}|\d\d)")
_COUNT = re.compile(r"-?\d+([.,]\d+)?(e\+?\d+)?")
_TIME = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|[a-z]{3,4})? ?(?:[-+]\d\d(?::?\d\d)?)?"
)
_PLAIN_TIME = r"^([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?$"
_DAY_THEN_TIME = r"^(?P<day>.*?\d)(?:,?\s+|[T:])(?P<time>\d\d?:\d\d.*)$"

#: Times as HL7 and Oracle write them, and how to put them with colons.
_RESPELT = {
    r"^((?:19|20)\d{6})T?(\d\d)(\d\d)$": r"${1} ${2}:${3}",
    r"^((?:19|20)\d{6})T?(\d\d)(\d\d)(\d\d)([-+.Z].*)?$": r"${1} ${2}:${3}:${4}${5}",
    r"^(\d\d-\w{3}-\d+) (\d\d)\.(\d\d)\.(\d\d)": r"${1} ${2}:${3}:${4}",
}

_SPREADSHEET_ORIGIN, _SAS_ORIGIN = date(1899, 12, 30), date(1960, 1, 1)
_LAST_SHORT_YEAR = 2068
_NO_DAY = np.datetime64("NaT", "D").astype(np.int64)
_NOT_A_DATE = "is not a date. Write it like 2021-03-02."


def looks_like_date(text: str) -> bool:
    """Whether text is written as a date, with or without a time. A bare number is not."""
    found = re.match(
        _DAY_THEN_TIME, re.sub(r"(?<= \d\d)\.(?=\d\d\.\d\d)|(?<=\d{8}T\d\d)", ":", text)
    )
    day = (found["day"] if found else text).lower()
    forms = (_YEAR_FIRST, _IN_DIGITS, _DAY_NAME, _NAME_DAY)
    if (day.isdigit() and not found) or not any(form.fullmatch(day) for form in forms):
        return False
    return all(word[:3] in _MONTH_NAMES for word in re.findall("[a-z]{3,}", day)[-1:])


def has_days(cells: pl.Series) -> bool:
    """Whether a column of times gives their days too. A spreadsheet's day 0 is none."""
    first = tidy(str(next(iter(cells.drop_nulls().head(1)), "")))
    return looks_like_date(first) and not first.startswith(("1899", "1900"))


def orders_shown(cells: pl.Series, header: str = "") -> set[str]:
    """The orders of day and month that a column proves, by its header or by a day past 12."""
    pattern = re.search(r"\b(dd?\W+mm?|mm?\W+dd?)\W+yy", header.lower())
    if pattern:
        return {"dmy" if pattern[1].startswith("d") else "mdy"}
    if texts_in(cells).str.contains(r"^[0-9]{4}").all():  # years first; splitting is slow
        return set()
    return _orders_shown(_in_digits(_split(cells)[0]))


def read_moments(
    column: CellColumn,
    *,
    today: date,
    order: str | None,
    elsewhere: Set[str] = frozenset(),
    origin: str = "spreadsheet",
    birth: bool = False,
) -> tuple[Dates, Floats | None]:
    """Each cell's day, and its second of that day if any cell has a time.

    Without `order`, the column settles it, or else the orders shown `elsewhere` in the import.
    Bare numbers count from the `origin`, "spreadsheet" or "sas".
    """
    if column.cells.dtype in (pl.Date, pl.Datetime):
        return _typed_moments(column)
    days, times = _split(column.cells)
    order = order or _settle_order(column, days, elsewhere, today)

    def moment(text: str) -> tuple[int, int]:
        text = text.lower()
        if _COUNT.fullmatch(text) and not (origin != "sas" and re.fullmatch(r"\d{8}", text)):
            day, second = _counted(float(text.replace(",", ".")), origin, birth)
        else:
            day, second = _written(text, order, today.year if birth else _LAST_SHORT_YEAR), 0
        return (day - date(1970, 1, 1)).days, second

    dates, odd = _iso_days(days)
    seconds = None
    if odd.any():
        parsed = (
            column.holding(days).take(odd).parse(moment, np.dtype(np.int64), blank=(_NO_DAY, 0))
        )
        seconds = np.zeros(len(dates))
        dates[odd], seconds[odd] = parsed[:, 0].astype(DATE), parsed[:, 1]
    seconds = seconds if times is None else read_times(column.holding(times))
    return dates, None if seconds is None else _timed(seconds)


def read_times(column: CellColumn) -> Floats:
    """Seconds since midnight, from 14:30, 2:30 PM, 1430 or a spreadsheet's part of a day."""
    codes, texts = distinct(column.cells)
    hour, minute, second = texts.str.extract_groups(_PLAIN_TIME).struct.unnest().cast(pl.Float64)
    plain = (hour * 3600 + minute * 60 + second.fill_null(0)).to_numpy()
    seconds, odd = np.append(plain, np.nan)[codes], np.append(np.isnan(plain), False)[codes]
    if odd.any():
        seconds[odd] = column.take(odd).parse(_second_of_day, NUMBER)
    return seconds


def _iso_days(cells: pl.Series) -> tuple[Dates, Bools]:
    """The days that polars can read, and which cells need a closer look."""
    codes, texts = distinct(cells)
    iso = pl.when(texts.str.contains(r"^(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}$")).then(texts)
    days = pl.select(iso.str.to_date("%Y-%m-%d", strict=False)).to_series().to_numpy()
    return np.append(days, np.datetime64("NaT", "D"))[codes], np.append(np.isnat(days), False)[
        codes
    ]


def _timed(seconds: Column) -> Floats | None:
    timed = seconds > 0
    return np.where(timed, seconds, np.nan) if timed.any() else None


def _typed_moments(column: CellColumn) -> tuple[Dates, Floats | None]:
    cells = column.cells
    if cells.dtype == pl.Datetime:
        cells = cells.dt.replace_time_zone(None)
    moments = cells.to_numpy()
    days = moments.astype(DATE)
    wrong = (days < np.datetime64("1900-01-01")) | (days > np.datetime64("9999-12-31"))
    column.rows.flag(column.header, wrong, lambda row: f"{shown(days[row])} {_NOT_A_DATE}")
    days[wrong] = np.datetime64("NaT", "D")
    return days, _timed(np.floor((moments - days) / np.timedelta64(1, "s")))


def _split(cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """The day and the time of each cell apart, since few of either are distinct."""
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


def _in_digits(days: pl.Series) -> list[re.Match[str]]:
    texts = texts_in(days).sort()
    texts = texts.filter(~texts.str.contains(r"^[0-9]{4}"))
    return [found for text in texts if (found := _IN_DIGITS.fullmatch(tidy(text)))]


def _orders_shown(dates: Iterable[re.Match[str]]) -> set[str]:
    pairs = {(int(found[1]), int(found[2])) for found in dates}
    return {"dmy" if a > b else "mdy" for a, b in pairs if 0 < min(a, b) <= 12 < max(a, b) <= 31}


def _settle_order(column: CellColumn, days: pl.Series, elsewhere: Set[str], today: date) -> str:
    """The one order that fits. If there is none the column is refused, and any order will do.

    Where rows are being held, only those are at fault whose dates read both ways.
    """
    dates = _in_digits(days)
    if not dates:
        return ORDERS[0]
    own = orders_shown(days, column.header)
    open_dates = [found for found in dates if _reads_both_ways(found)]
    orders = own or (elsewhere if open_dates else {ORDERS[0]})
    if len(own) > 1:
        first = [next(f[0] for f in dates if _orders_shown([f]) == {order}) for order in ORDERS]
        column.refuse(
            f"{shown(first[0])} is day first but {shown(first[1])} is month first. "
            "Write every date one way, or pass --date-order to find the odd ones."
        )
    elif len(orders) != 1 and column.rows.held is not None:
        unsure = days.cast(pl.String).is_in([found.string for found in open_dates])
        why = 'could be day first or month first. Put date_order = "dmy" or "mdy" in a mapping.'
        column.flag(unsure.fill_null(False).to_numpy(), why)
    elif len(orders) != 1:
        column.refuse(
            f"{shown(open_dates[0][0])} could be day first or month first. "
            "Pass --date-order dmy or --date-order mdy."
        )
    elif all(_could_be_year_first(d, today) for d in dates) and "yy" not in column.header.lower():
        column.refuse(
            f"{shown(dates[0][0])} could start or end with its year. "
            "Write years in full, or pass --date-order dmy or --date-order mdy."
        )
    return min(orders, default=ORDERS[0])


def _reads_both_ways(found: re.Match[str]) -> bool:
    first, second = int(found[1]), int(found[2])
    return first != second and max(first, second) <= 12


def _could_be_year_first(found: re.Match[str], today: date) -> bool:
    if any(len(part) != 2 for part in found.groups()):
        return False
    year, month, day = map(int, found.groups())
    return year <= today.year % 100 and 1 <= month <= 12 and 1 <= day <= 31


def _written(text: str, order: str, last_year: int) -> date:
    if found := _IN_DIGITS.fullmatch(text):
        first, second, year = found.groups()
        day, month = (first, second) if order == "dmy" else (second, first)
    elif found := _YEAR_FIRST.fullmatch(text):
        year, _, month, day = found.groups()
    elif found := _DAY_NAME.fullmatch(text):
        day, month, year = found.groups()
    elif found := _NAME_DAY.fullmatch(text):
        month, day, year = found.groups()
    else:
        raise Unreadable(_NOT_A_DATE)
    try:
        written = date(_full_year(year, last_year), _month_number(month), int(day))
    except ValueError:
        raise Unreadable(_NOT_A_DATE) from None
    if written.year < 1900:
        raise Unreadable(_NOT_A_DATE)
    return written


def _full_year(year: str, last_year: int) -> int:
    """Two digits mean one of the hundred years up to `last_year`."""
    return int(year) if len(year) == 4 else last_year - (last_year - int(year)) % 100


def _month_number(month: str) -> int:
    if month.isdigit():
        return int(month)
    return [name.startswith(month) for name in _MONTH_NAMES.split()].index(True) + 1


def _counted(number: float, origin: str, birth: bool) -> tuple[date, int]:
    """A day counted from an origin. The ranges shut out years, day counts and other origins."""
    if origin == "sas":
        start, low, high = _SAS_ORIGIN, -21_914, 51_135  # 1900 to 2100
        number = number / SECONDS_PER_DAY if abs(number) > 1e6 else number
    else:
        start, low, high = _SPREADSHEET_ORIGIN, 3_654 if birth else 29_221, 73_051  # 1910, 1980
    if not low <= number < high:
        raise Unreadable(_NOT_A_DATE)
    days, second = divmod(round(number * SECONDS_PER_DAY), SECONDS_PER_DAY)
    return start + timedelta(days), second


def _second_of_day(text: str) -> float:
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
