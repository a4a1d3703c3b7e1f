"""The library's logger. Events carry counts and the store's numbers, never identifiers or labs."""

import logging
import traceback
from collections.abc import Mapping
from pathlib import PurePath

_standard = logging.getLogger("waitlist")


class _Log:
    """Writes through the standard `waitlist` logger, so it is silent until a host turns that on."""

    def info(self, event: str, **fields: object) -> None:
        self._write(logging.INFO, event, fields)

    def failure(self, error: Exception) -> None:
        """Say where an unforeseen error arose. Its message may quote a patient's data."""
        frames = traceback.extract_tb(error.__traceback__)[-5:]
        where = " ".join(f"{PurePath(frame.filename).name}:{frame.lineno}" for frame in frames)
        self._write(logging.ERROR, "failed", {"error": type(error).__name__, "at": where})

    def _write(self, level: int, event: str, fields: Mapping[str, object]) -> None:
        if _standard.isEnabledFor(level):
            import structlog  # only now, as it takes longer to import than most commands to run

            renderer = structlog.processors.LogfmtRenderer(key_order=["event"])
            structlog.wrap_logger(_standard, processors=[renderer]).log(level, event, **fields)


log = _Log()
