"""Numbers as they are written on a page. A missing one is a dash."""

import math
from collections.abc import Iterable

MISSING = "–"


def number(value: float | None, digits: int = 3, *, signed: bool = False) -> str:
    """1234.5 to one digit is "1,234.5". Negatives get a true minus sign."""
    if value is None or not math.isfinite(value):
        return MISSING
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z,.{digits}f}".replace("-", "−")


def percent(share: float | None, digits: int = 1, *, signed: bool = False) -> str:
    """0.256 is "25.6%"."""
    text = number(None if share is None else 100 * share, digits, signed=signed)
    return text if text == MISSING else f"{text}%"


def interval(
    value: float | None,
    low: float | None,
    high: float | None,
    digits: int = 3,
    *,
    as_percent: bool = False,
    signed: bool = False,
) -> str:
    """An estimate with its interval, as "0.81 (0.79 to 0.83)", or alone if it has none."""
    write = percent if as_percent else number
    middle, lower, upper = (write(each, digits, signed=signed) for each in (value, low, high))
    return middle if MISSING in (middle, lower, upper) else f"{middle} ({lower} to {upper})"


def p_value(p: float | None) -> str:
    """Three decimals, down to "<0.001"."""
    return "<0.001" if p is not None and p < 0.001 else number(p)


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """As in "1 day" and "1,200 days"."""
    return f"{number(count, 0)} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], last: str = "and") -> str:
    """As in "a, b and c"."""
    *others, final = [str(item) for item in items] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final
