"""What a researcher decides before a derivation, and the conventions that hold otherwise."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import attrs

from waitlist.domain.errors import InvalidValue
from waitlist.research.meld3.formula import TIMES, Scale, Variable

Side = Literal["low", "high"]

#: MELD's conventions: three labs on the log scale from a floor of 1, and dialysis as creatinine 4.
#: Sodium and albumin count downward, from a ceiling that the data places.
USUAL: Mapping[str, Variable] = {
    "bilirubin": Variable("log", origin=1.0, low=1.0),
    "inr": Variable("log", origin=1.0, low=1.0),
    "creatinine": Variable("log", origin=1.0, low=1.0, on_dialysis=4.0),
    "sodium": Variable(origin=140.0, falling=True),
    "albumin": Variable(origin=4.0, falling=True),
}

#: Risk is U-shaped in these and only the low side is modelled, so their ceiling needs no test.
LOW_SIDE_ONLY = ("sodium", "albumin")

_MOST_VARIABLES = 20


@attrs.frozen(kw_only=True)
class DerivationPlan:
    """The variables of a score, and whatever is fixed instead of being chosen from the data."""

    variables: Sequence[str] = ("female", *USUAL)
    #: Fixed bounds by variable. None fixes that there is no bound.
    floors: Mapping[str, float | None] = attrs.field(factory=dict)
    ceilings: Mapping[str, float | None] = attrs.field(factory=dict)
    scales: Mapping[str, Scale] = attrs.field(factory=dict)
    #: The pairs that interact. None tests every pair.
    interactions: Sequence[Sequence[str]] | None = None
    #: The greatest chance of inventing any bound, and likewise any interaction.
    alpha: float = 0.05

    def __attrs_post_init__(self) -> None:
        names = self.variables
        if isinstance(names, str) or not 0 < len({*names}) == len(names) <= _MOST_VARIABLES:
            raise InvalidValue(f"variables must list from 1 to {_MOST_VARIABLES} different names")
        if not 0 < self.alpha < 1:
            raise InvalidValue(f"alpha must be between 0 and 1, not {self.alpha:g}")
        pairs = self.interactions or ()
        if any(len(pair) != 2 or pair[0] == pair[1] for pair in pairs):
            raise InvalidValue("an interaction must name two different variables")
        paired = [name for pair in pairs for name in pair]
        for name in [*self.floors, *self.ceilings, *self.scales, *paired]:
            if name not in names:
                raise InvalidValue(f"{name!r} is not one of the variables: {', '.join(names)}")
        for name in names:
            self._check_variable(name)

    def starting_point(self, name: str) -> Variable:
        """A variable as convention has it, with what this plan fixes."""
        changes: dict[str, Any] = {str(side): at for side, at in self.fixed(name).items()}
        if name in self.scales:
            changes["scale"] = self.scales[name]
        return attrs.evolve(USUAL.get(name, Variable(origin=1.0)), **changes)

    def fixed(self, name: str) -> dict[Side, float | None]:
        """The bounds that the researcher set."""
        sides: dict[Side, Mapping[str, float | None]] = {"low": self.floors, "high": self.ceilings}
        return {side: bounds[name] for side, bounds in sides.items() if name in bounds}

    def open_sides(self, name: str) -> list[Side]:
        """The bounds that neither the researcher nor convention has set, the ceiling first."""
        start, sides = self.starting_point(name), get_args(Side)[::-1]
        return [s for s in sides if s not in self.fixed(name) and getattr(start, s) is None]

    def _check_variable(self, name: str) -> None:
        if TIMES in name:
            raise InvalidValue(f"the name of a variable cannot hold {TIMES!r}; rename {name!r}")
        if self.scales.get(name, "log") not in get_args(Scale):
            raise InvalidValue(f"{name}: the scale must be log or natural")
        try:
            self.starting_point(name)
        except InvalidValue as error:
            raise InvalidValue(f"{name}: {error}") from None
