"""The library's logger. Events carry counts and entry numbers, never identifiers or values."""

import logging

import structlog

#: It writes through the standard `waitlist` logger, so it is silent until a host turns that on.
log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    logging.getLogger("waitlist"),
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.processors.LogfmtRenderer(key_order=["event"]),
    ],
    wrapper_class=structlog.stdlib.BoundLogger,
)
