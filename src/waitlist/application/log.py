"""The library's log. Events carry counts and the store's own numbers, never patient data.

structlog binds the context and lays out each event, and the standard logger `waitlist` takes it
from there. Neither is configured here, so the log is silent until a host sets that logger's level.
structlog takes 70 ms to import, so it is loaded by the first event that someone will read.
"""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

_logger = logging.getLogger("waitlist")


def info(event: str, **fields: object) -> None:
    """Log a step that was taken, as in `log.info("scored", run=3)`."""
    _log(logging.INFO, event, **fields)


def error(event: str, error: BaseException) -> None:
    """Log the type of an error and where it arose. Its message may quote a patient's data."""
    frames = traceback.extract_tb(error.__traceback__)[-5:]
    places = " ".join(f"{PurePath(one.filename).name}:{one.lineno}" for one in frames)
    _log(logging.ERROR, event, error=type(error).__name__, at=places)


@contextmanager
def context(**fields: object) -> Iterator[None]:
    """Add `fields` to every event of a block, in whichever module it is logged."""
    if _logger.isEnabledFor(logging.INFO):
        from structlog.contextvars import bound_contextvars

        with bound_contextvars(**fields):
            yield
    else:
        yield


def _log(level: int, event: str, /, **fields: object) -> None:
    if _logger.isEnabledFor(level):
        import structlog
        from structlog.contextvars import merge_contextvars

        as_text = structlog.processors.LogfmtRenderer(key_order=["event"])
        logger = structlog.stdlib.BoundLogger(_logger, [merge_contextvars, as_text], context={})
        logger.log(level, event, **fields)
