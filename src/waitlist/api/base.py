"""What every group of `Centre` methods works with."""

from datetime import date
from typing import TYPE_CHECKING, Protocol

import attrs

from waitlist.domain.ports.models import Backends
from waitlist.domain.ports.progress import Progress
from waitlist.domain.ports.store import Store

if TYPE_CHECKING:
    from waitlist.domain.ports.pages import Pages
    from waitlist.domain.ports.reader import Reader


class Adapters(Protocol):
    """The outside world. Each adapter is imported when it is first asked for."""

    @property
    def backends(self) -> Backends: ...

    @property
    def reader(self) -> "Reader": ...

    @property
    def pages(self) -> "Pages": ...

    def today(self) -> date: ...


@attrs.frozen
class Connected:
    """A store and the adapters around it."""

    store: Store
    adapters: Adapters
    progress: Progress
