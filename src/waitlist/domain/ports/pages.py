"""How a use case's result is put into words."""

from pathlib import Path
from typing import Any, Protocol


class Pages(Protocol):
    """Sets results in templates. Pages need no server and no network, and show text as text."""

    def publish(
        self, template: str, result: Any, folder: Path, data: Any = None, about: str = ""
    ) -> Path:
        """Write `result` as `index.html`, and it or `data` as `results.json`; give the first.

        Only their owner can read them, and they replace nothing but a page from the same template
        that is `about` the same thing. In the JSON a `Table` is a list of rows, and NaN is null.
        """

    def check_free(self, template: str, folder: Path, about: str = "") -> None:
        """Refuse now what `publish` would refuse after the work is done."""

    def lines(self, template: str, result: Any) -> list[str]:
        """A template's text as plain lines."""
