"""What a kind of model provides. Encoding, checks, flags and storage are done for it."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeVar

import attrs

from waitlist.domain.errors import InvalidValue
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Column, Floats, Ints
from waitlist_adapters.models.encoding import Term

#: A trained model as named numeric arrays, which is all that is stored of it.
Arrays = Mapping[str, Column]

_Settings = TypeVar("_Settings")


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

    It may also have `single_cause_risk(x, days)`, `draws(x, days)` and `hazard_ratios(terms)`,
    which serve the methods of those names on `EncodedModel`.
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
    import cattrs

    known = attrs.fields_dict(kind)  # type: ignore[arg-type]
    if unknown := [name for name in given if name not in known]:
        raise InvalidValue(f"{unknown[0]!r} is not a setting; choose from {', '.join(known)}")
    try:
        return cattrs.structure(given, kind)
    except cattrs.BaseValidationError as error:
        problems = cattrs.transform_error(error, "settings", lambda fault, _: str(fault.args[0]))
        raise InvalidValue("; ".join(problems)) from None
