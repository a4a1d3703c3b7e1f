"""What a kind of model provides, and the settings and time bins that several share.

Encoding, checks, flags and storage are done for it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

import attrs
import cattrs
import numpy as np

from waitlist.domain.errors import InvalidValue, MissingExtra
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Column, Floats, Ints
from waitlist_adapters.models.encoding import Term

#: A trained model as named numeric arrays, which is all that is stored of it.
Arrays = Mapping[str, Column]

_Settings = TypeVar("_Settings")

DAYS_A_MONTH = 365.25 / 12

#: Narrow at first, where a waiting list's events crowd, and ending on the days most asked for.
_WIDENING = (3, 7, 14, 30, 61, 91, 137, 183, 274, 365, 548, 730, 1096, 1461, 1826, 2557, 3652)


@attrs.frozen(eq=False, kw_only=True)
class TrainingData(TrainingRows):
    """The rows with their inputs encoded. At least one has an event, and patients count from 0."""

    #: Finite and centred, in the shape (rows, terms). There may be no terms at all.
    x: Floats
    terms: tuple[Term, ...]
    #: `last_inputs` encoded, for the listings that have rows, in their order.
    last_x: Floats | None = None
    seed: int
    progress: Progress = silent


class Predictor(Protocol):
    """A trained model on encoded rows.

    It may also have `single_cause_risk(x, days)`, `posterior_samples(x, days)` and
    `hazard_ratios(terms)`. Each makes its model meet the port that has a method of that name.
    """

    def incidence(self, x: Floats, days: Ints) -> Floats:
        """Shape (rows, causes, days). `days` lie from 0 to the horizon, in any order.

        One more row after the causes is read as the chance of death without a transplant.
        """


class Backend(Protocol):
    """A kind of model; a module with these two functions will do.

    It may also have `SEARCH_SPACE`, which maps settings to the values that a search tries.
    """

    def fit(self, data: TrainingData, settings: Mapping[str, Any], /) -> Arrays:
        """Train. Import any training library in here, so that serving does without it."""

    def load(self, arrays: Arrays, /) -> Predictor:
        """Build the predictor from what `fit` gave, with numpy alone."""


def settings_from(kind: type[_Settings], given: Mapping[str, Any]) -> _Settings:
    """Fill an attrs class of settings, refusing an unknown name or an unusable value."""
    known = attrs.fields_dict(kind)  # type: ignore[arg-type]
    if unknown := [name for name in given if name not in known]:
        raise InvalidValue(f"{unknown[0]!r} is not a setting; choose from {', '.join(known)}")
    try:
        return cattrs.structure(given, kind)
    except cattrs.BaseValidationError as error:
        problems = cattrs.transform_error(error, "settings", lambda fault, _: str(fault.args[0]))
        raise InvalidValue("; ".join(problems)) from None


@contextmanager
def research_extra(model: str) -> Iterator[None]:
    """Wrap the import of a training module, to say how to install what it lacks."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(f"Training {model}", "research") from error


def with_preset(
    kind: type[_Settings], presets: Mapping[str, Mapping[str, Any]], given: Mapping[str, Any]
) -> _Settings:
    """The defaults, overridden by any `preset` named in `given`, and then by the rest of it."""
    rest = dict(given)
    name = rest.pop("preset", None)
    if name not in (None, *presets):
        raise InvalidValue(f"{name!r} is not a preset; choose from {', '.join(presets)}")
    return settings_from(kind, {**presets.get(name, {}), **rest})


def widening_edges(horizon: int) -> Floats:
    """The days, from 0 to `horizon`, that bound bins which widen with time."""
    return np.array([0, *(day for day in _WIDENING if day < horizon), horizon], dtype=float)


def monthly_edges(horizon: int) -> Floats:
    """The days, from 0 to `horizon`, that bound bins of one month: 0, 30, 61, 91 and so on."""
    return np.unique(np.append(np.arange(0, horizon, DAYS_A_MONTH).round(), horizon))


#: The values of the `bins` setting.
EDGES = {"widening": widening_edges, "monthly": monthly_edges}
