"""What a reader of an evaluation must know. The page and the terminal put each into words."""

from collections.abc import Mapping
from typing import Any

import attrs


@attrs.frozen(init=False)
class Caveat:
    kind: str
    about: Mapping[str, Any]

    def __init__(self, kind: str, **about: Any) -> None:
        self.__attrs_init__(kind, about)
