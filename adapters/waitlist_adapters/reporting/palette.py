"""Colours that people with colour blindness can tell apart (Okabe and Ito; Tol)."""

from collections.abc import Iterable

import attrs

INK, MUTED, FAINT = "#1c2430", "#56616f", "#e3e7ec"

_BLUE, _VERMILION, _GREEN, _ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
_COLOURS = (_BLUE, _VERMILION, _GREEN, "#cc79a7", _ORANGE, "#56b4e9", "#332288", "#555555")
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}

#: Outcomes look the same on every page.
OUTCOME_COLOURS = {
    "death": _VERMILION,
    "transplant": _BLUE,
    "other removal": _ORANGE,
    "still waiting": "#c9d1da",
}


@attrs.frozen
class Look:
    """How a series is drawn. The marker repeats in shape what the colour says."""

    colour: str
    marker: str

    @property
    def symbol(self) -> str:
        return _MARKERS[self.marker]


class Palette:
    """Gives a label the same look throughout a page, unless a figure has that colour in use."""

    def __init__(self) -> None:
        self._colours = dict(OUTCOME_COLOURS)

    def looks(self, labels: Iterable[str]) -> dict[str, Look]:
        """The looks of the series of one figure."""
        ordered = list(dict.fromkeys(labels))
        chosen: dict[str, str] = {}
        for label in sorted(ordered, key=lambda each: each.lower() not in self._colours):
            free = [colour for colour in _COLOURS if colour not in chosen.values()]
            usual = self._colours.get(label.lower())
            if usual is None or usual in chosen.values():
                usual = free[0] if free else _COLOURS[len(chosen) % len(_COLOURS)]
            chosen[label] = usual
            self._colours.setdefault(label.lower(), usual)
        return {label: Look(chosen[label], _marker(chosen[label])) for label in ordered}


def _marker(colour: str) -> str:
    place = _COLOURS.index(colour) if colour in _COLOURS else 0
    return list(_MARKERS)[place % len(_MARKERS)]
