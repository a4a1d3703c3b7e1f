"""Results as JSON that any parser accepts: no NaN and no infinities."""

import json
import math
from collections.abc import Mapping
from datetime import date
from pathlib import PurePath
from typing import Any

import attrs
import numpy as np

from waitlist.domain.table import Table


def plain(value: Any) -> Any:
    """`value` as nothing but dicts, lists, text, finite numbers, booleans and None."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | str() | int():
            return value
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case date():
            return value.isoformat()
        case PurePath():
            return str(value)
        case Table():
            return plain(list(value.records()))
        case Mapping():
            return {str(plain(key)): plain(item) for key, item in value.items()}
        case _ if attrs.has(type(value)):
            return plain(attrs.asdict(value, recurse=False))
        case _:
            return [plain(item) for item in value]


def dumps(value: Any) -> str:
    """The text of a JSON file."""
    return json.dumps(plain(value), allow_nan=False, ensure_ascii=False, indent=1) + "\n"
