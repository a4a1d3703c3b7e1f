"""What can be set for the Cox models."""

import math
from typing import Any

import attrs
from attrs.validators import ge, lt, optional

_PENALTY: Any = [ge(0), lt(math.inf)]


@attrs.frozen(kw_only=True)
class Settings:
    #: The ridge penalty on every coefficient, as 1 over its prior variance; 0 for none at all.
    #: By default only what has too few events to be estimated is penalised.
    penalty: float | None = attrs.field(default=None, validator=optional(_PENALTY))
