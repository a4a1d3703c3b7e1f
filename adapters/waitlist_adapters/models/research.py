"""What the forest and DeepHit share: their extra, their presets and their time bins."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from waitlist.domain.errors import InvalidValue, MissingExtra
from waitlist.domain.table import Floats
from waitlist_adapters.models.backend import settings_from

DAYS_A_MONTH = 365.25 / 12

#: Narrow at first, where a waiting list's events crowd, and ending on the days most asked for.
_WIDENING = (3, 7, 14, 30, 61, 91, 137, 183, 274, 365, 548, 730, 1096, 1461, 1826, 2557, 3652)

_Settings = TypeVar("_Settings")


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
