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

from waitlist.domain.table import DATE, NUMBER, Dates, Floats
from waitlist.domain.vocabulary import Unreadable, tidy
from waitlist_adapters.readers.cells import CellColumn, coded_text, distinct, each, shown, texts_in

ORDERS = ("dmy", "mdy")
SECONDS_PER_DAY = 86_400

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
_PLAIN_TIME = r"^([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?$"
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
    if texts_in(cells).str.contains(r"^[0-9]{4}").all():  # years first; splitting is slow
        return set()
    return set(_in_digits(_split(cells)[0])["order"].drop_nulls().unique())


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
    if column.cells.dtype in (pl.Date, pl.Datetime):
        return _typed_moments(column)
    days, times = _split(column.cells)
    dates, seconds = each(days, _iso_days), np.zeros(len(days))
    if (odd := np.isnat(dates) & column.filled).any():
        written = column.holding(days).take(odd)
        order = order or _settle_order(written, elsewhere, today)

        def moment(text: str) -> tuple[int, int]:
            if _COUNT.fullmatch(text := text.lower()) and (sas or not re.fullmatch(r"\d{8}", text)):
                return _counted(float(text.replace(",", ".")), sas, birth)
            return _written(text, order, today.year if birth else _LAST_SHORT_YEAR), 0

        parsed = written.parse(moment, NUMBER, blank=(np.nan, 0))
        dates[odd], seconds[odd] = parsed[:, 0].astype(DATE), parsed[:, 1]
    seconds = seconds if times is None else read_times(column.holding(times))
    return dates, np.where(seconds > 0, seconds, np.nan)


def read_times(column: CellColumn) -> Floats:
    """Seconds since midnight, from 14:30, 2:30 PM, 1430 or a spreadsheet's part of a day."""

    def plain(texts: pl.Series) -> pl.Series:
        hour, minute, second = (
            texts.str.extract_groups(_PLAIN_TIME).struct.unnest().cast(pl.Float64)
        )
        return hour * 3600 + minute * 60 + second.fill_null(0)

    seconds = each(column.cells, plain)
    if (odd := np.isnan(seconds) & column.filled).any():
        seconds[odd] = column.take(odd).parse(_second_of_day, NUMBER)
    return seconds


def _iso_days(texts: pl.Series) -> pl.Series:
    iso = texts.str.extract(r"^((?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2})$")
    return iso.str.to_date("%Y-%m-%d", strict=False)


def _typed_moments(column: CellColumn) -> tuple[Dates, Floats]:
    cells = column.cells
    moments = (cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells).to_numpy()
    days = moments.astype(DATE)
    wrong = (days < np.datetime64("1900-01-01")) | (days > np.datetime64("9999-12-31"))
    column.rows.flag(column.header, wrong, lambda row: f"{shown(days[row])} {_NOT_A_DATE}")
    days[wrong] = np.datetime64("NaT", "D")
    seconds = np.floor((moments - days) / np.timedelta64(1, "s"))
    return days, np.where(seconds > 0, seconds, np.nan)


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


def _in_digits(days: pl.Series) -> pl.DataFrame:
    """The distinct dates such as 1/2/21, with any `order` that each proves."""
    texts = texts_in(days).sort().rename("text")
    tidied = pl.Series([tidy(text) for text in texts.to_list()], dtype=pl.String)
    parts = tidied.str.extract_groups(f"^{_IN_DIGITS.pattern}$").struct.unnest()
    parts = parts.cast(pl.Int64, strict=False).with_columns(
        texts, digits=tidied.str.count_matches(r"\d")
    )
    low, high = pl.min_horizontal("day", "month"), pl.max_horizontal("day", "month")
    order = pl.when(pl.col("day") == high).then(pl.lit("dmy")).otherwise(pl.lit("mdy"))
    proves = low.is_between(1, 12) & high.is_between(13, 31)
    return parts.drop_nulls().with_columns(
        order=pl.when(proves).then(order), either_way=(low < high) & (high <= 12)
    )


def _settle_order(column: CellColumn, elsewhere: Set[str], today: date) -> str:
    """The one order that fits. If there is none the column is refused, and any order will do.

    Where rows are being held, only those are at fault whose dates read both ways.
    """
    dates, own = _in_digits(column.cells), orders_shown(column.cells, column.header)
    unsure, fix = dates.filter("either_way")["text"], "--date-order dmy or --date-order mdy."
    orders = own or (elsewhere if len(unsure) else {ORDERS[0]})
    # As in 21-03-02, where each of the three parts has two digits.
    year_first = (dates["digits"] == 6) & (dates["year"].is_between(1, 31))
    year_first &= (dates["day"] <= today.year % 100) & dates["month"].is_between(1, 12)
    if len(own) > 1:
        dmy, mdy = (shown(dates.filter(order=order)["text"][0]) for order in ORDERS)
        column.refuse(
            f"{dmy} is day first but {mdy} is month first. "
            "Write every date one way, or pass --date-order to find the odd ones."
        )
    elif len(orders) != 1 and column.rows.held is not None:
        why = 'could be day first or month first. Put date_order = "dmy" or "mdy" in a mapping.'
        column.flag(each(column.cells, lambda texts: texts.is_in(unsure.to_list())), why)
    elif len(orders) != 1:
        column.refuse(f"{shown(unsure[0])} could be day first or month first. Pass {fix}")
    elif len(dates) and year_first.all() and "yy" not in column.header.lower():
        fault = f"{shown(dates['text'][0])} could start or end with its year"
        column.refuse(f"{fault}. Write years in full, or pass {fix}")
    return min(orders, default=ORDERS[0])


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
