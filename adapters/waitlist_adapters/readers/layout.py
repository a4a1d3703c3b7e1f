"""Where a table starts and ends among the titles, units and totals that people put around it."""

import re
from collections.abc import Callable, Sequence

import attrs

from waitlist.domain.vocabulary import is_unit, tidy

Row = Sequence[str]

#: Gives the field that a header names, if any.
Vocabulary = Callable[[str], str | None]

_VALUE = re.compile(r"[-<>]?\d[\d\W]*")
_FOOTER = re.compile(r"(grand )?totals?:?|```|\(\d+ rows?( affected)?\)", re.IGNORECASE)
_SENTENCE = re.compile(r"[^\W\d]{2}\S* \S+ ")


@attrs.frozen
class Layout:
    headers: list[str]
    #: How many rows come before the data.
    skip: int
    #: How much the chosen row looks like a header; larger is better.
    fit: tuple[int, int]


def find_layout(rows: Sequence[Row], field_of: Vocabulary) -> Layout:
    """Take as header the first row that has the most known names and the fewest values."""
    filled = [[cell for cell in map(tidy, row) if cell] for row in rows]
    if not any(filled):
        return Layout([], len(rows), (-1, 0))
    fits = {at: _fit(cells, field_of) for at, cells in enumerate(filled) if cells}
    at = max(fits, key=fits.__getitem__)
    headers = [tidy(cell) for cell in rows[at]]
    if at + 1 < len(rows) and _holds_units(filled[at + 1]):
        units = [tidy(cell).strip("()[]-") for cell in rows[at + 1]] + [""] * len(headers)
        headers = [f"{h} ({unit})" if unit else h for h, unit in zip(headers, units, strict=False)]
        return Layout(headers, at + 2, fits[at])
    return Layout(headers, at + 1, fits[at])


def is_footer(row: Row) -> bool:
    """Whether a row at the end of a table is empty, a total, a note or a tool's closing line."""
    first, *others = [*filter(None, map(tidy, row))] or [""]
    is_note = not others and _SENTENCE.search(first[:200])
    return not first or bool(is_note or _FOOTER.fullmatch(first))


def _fit(cells: Row, field_of: Vocabulary) -> tuple[int, int]:
    """A row with no more known names than values is no header, however many names it has."""
    values = [cell for cell in cells if _VALUE.fullmatch(cell)]
    fields = {field_of(cell) for cell in set(cells).difference(values)} - {None}
    return len(fields) if len(fields) > len(values) else -len(values), len(cells)


def _holds_units(cells: Row) -> bool:
    has_values = any(re.search(r"\d", re.sub(r"m\^?2|100 ?ml", "", c.lower())) for c in cells)
    bracketed = all(re.fullmatch(r"[(\[].*[)\]]|-+", cell) for cell in cells)
    return not has_values and (
        any(c == "%" or is_unit(c) for c in cells) or (bool(cells) and bracketed)
    )
