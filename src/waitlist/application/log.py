"""The library's structlog logger. Events carry counts and the store's numbers, never patient data.

It writes through the standard logger `waitlist`, so it is silent until a host turns that on.
Until then structlog is not even imported, which would add a sixth to the time of a short command.
"""

import logging
import traceback
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger
    from structlog.typing import EventDict

_standard = logging.getLogger("waitlist")


class _OnFirstUse:
    """Hands every call to structlog, but for one at a level that nobody reads."""

    def __getattr__(self, method: str) -> Any:
        level = logging.getLevelNamesMapping().get(method.upper())
        if level and not _standard.isEnabledFor(level):
            return lambda *_, **__: None
        return getattr(_logger(), method)


log = cast("BoundLogger", _OnFirstUse())


def log_context(**fields: object) -> AbstractContextManager[object]:
    """Add `fields` to every event of a block, in whichever module it is logged."""
    if not _standard.isEnabledFor(logging.INFO):
        return nullcontext()
    import structlog

    return structlog.contextvars.bound_contextvars(**fields)


@cache
def _logger() -> "BoundLogger":
    import structlog

    return structlog.wrap_logger(
        _standard,
        wrapper_class=structlog.stdlib.BoundLogger,
        processors=[
            structlog.contextvars.merge_contextvars,
            _without_message,
            structlog.processors.LogfmtRenderer(key_order=["event"]),
        ],
    )


def _without_message(_: object, __: str, event: "EventDict") -> "EventDict":
    """Give the type of an `error` and where it arose. Its message may quote a patient's data."""
    if isinstance(error := event.get("error"), BaseException):
        frames = traceback.extract_tb(error.__traceback__)[-5:]
        event["error"] = type(error).__name__
        event["at"] = " ".join(f"{PurePath(one.filename).name}:{one.lineno}" for one in frames)
    return event
