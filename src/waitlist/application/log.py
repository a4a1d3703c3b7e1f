"""The library's logger. Events carry counts and entry numbers, never identifiers or values."""

import logging

_standard = logging.getLogger("waitlist")


class _Log:
    """Writes through the standard `waitlist` logger, so it is silent until a host turns that on."""

    def info(self, event: str, **fields: object) -> None:
        if _standard.isEnabledFor(logging.INFO):
            import structlog  # only now, as it takes longer to import than most commands to run

            renderer = structlog.processors.LogfmtRenderer(key_order=["event"])
            structlog.wrap_logger(_standard, processors=[renderer]).info(event, **fields)


log = _Log()
