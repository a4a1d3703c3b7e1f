"""Every kind of model by name: ours, and those that a host registers."""

from importlib import import_module
from operator import itemgetter
from typing import cast

from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.ports.models import DEFAULT_MODEL, Formula
from waitlist.domain.scores import MELD_FAMILY
from waitlist_adapters.models.backend import Backend

#: Installed packages offer models under this group, so that the command line finds them too.
ENTRY_POINTS = "waitlist.models"

#: Each is the module of that name in this package, imported when it is first used.
_BUILT_IN = (DEFAULT_MODEL, "cox", "rsf", "deephit")
_FORMULAS = {name: Formula((name,), itemgetter(name)) for name in MELD_FAMILY}
REGISTERED: dict[str, Backend | Formula] = {}


def register(name: str, model: Backend | Formula) -> None:
    """Offer a host's own model or formula as `name`, to train and to serve in this process."""
    if name in _BUILT_IN or name in _FORMULAS:
        raise InvalidValue(f"{name!r} is a built-in model; register yours under another name")
    REGISTERED[name] = model


def find(name: str) -> tuple[Backend, Formula | None]:
    """The backend of a name. That of a formula is the default model, given only the score."""
    if name in _BUILT_IN:
        return cast(Backend, import_module(f"{__package__}.{name}")), None
    found = _FORMULAS.get(name) or REGISTERED.get(name) or _installed(name)
    return (find(DEFAULT_MODEL)[0], found) if isinstance(found, Formula) else (found, None)


def _installed(name: str) -> Backend | Formula:
    from importlib.metadata import entry_points

    offered = entry_points(group=ENTRY_POINTS)
    if name not in offered.names:
        known = ", ".join([*_BUILT_IN, *_FORMULAS, *REGISTERED, *sorted(offered.names)])
        raise NotFound(f"there is no model named {name!r}; choose from {known}, or register it")
    return offered[name].load()
