"""When a reported result was drawn, issued and last changed."""

from datetime import UTC, datetime, time, tzinfo
from typing import Self

import attrs

from waitlist.domain.contract import TableContract
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.feeds.meanings import choice
from waitlist_adapters.readers.feeds.reports import Fault, Report, moment, moment_if_readable
from waitlist_adapters.readers.rows import OFFSET

_OF_THE_ORDER, _OF_THE_RESULT = "OBR-7", "OBX-14"


@attrs.frozen
class Times:
    drawn: datetime | None
    #: On the clock of the draw.
    issued: datetime | None
    changed: datetime | None

    @classmethod
    def of(cls, report: Report, rules: TableContract, zone: tzinfo | None, *, counts: bool) -> Self:
        """Raises `Fault` for a doubtful time of the draw, if the result `counts`."""
        written = _time_of_draw(report, rules, counts=counts)
        drawn = moment(written, "collected") if counts else moment_if_readable(written)
        issued, changed = map(moment_if_readable, (report.issued, report.changed))
        senders = _senders_zone(moment_if_readable(report.sent), zone)
        senders = senders or (drawn.tzinfo if drawn else None)
        drawn, issued = (_in(senders, when) for when in (drawn, issued))
        if drawn and issued and drawn.tzinfo and issued.tzinfo and issued.time() != time.min:
            issued = issued.astimezone(drawn.tzinfo)
        return cls(drawn, issued, _in(senders or UTC, changed))

    @property
    def drawn_after_report(self) -> bool:
        """Only the days are compared, as the clocks of a ward and a laboratory differ a little."""
        return bool(self.drawn and self.issued and self.drawn.date() > self.issued.date())

    def columns(self) -> dict[str, object]:
        """As `domain.result` describes them. A draw at midnight has no time of day."""
        drawn, offset = self.drawn, self.drawn.utcoffset() if self.drawn else None
        return {
            "date": drawn and drawn.date(),
            "second": drawn and (_clock(drawn) % 86_400 // 1 or None),
            OFFSET: None if offset is None else offset.total_seconds(),
            "issued": self.issued and _clock(self.issued),
            "changed": self.changed and self.changed.timestamp(),
        }


def believes_draw_after_report(times: Times, rules: TableContract) -> bool:
    """What the contract says of such a draw. Raises `Fault` if it says nothing."""
    if (believed := rules.believe.get("date")) is not None:
        return believed
    assert times.drawn and times.issued
    raise Fault(
        "collected",
        f"the draw of {times.drawn.date()} is after its report of {times.issued.date()}.",
        (
            choice("leave out results that are drawn after their report", believe={"date": False}),
            choice("believe the day of the draw", believe={"date": True}),
        ),
    )


def _time_of_draw(report: Report, rules: TableContract, *, counts: bool) -> str:
    """Some laboratories fill OBX-14 with the time of the analysis, which may be days later."""
    declared = key(rules.header("date") or "")
    if not report.observed or declared == key(_OF_THE_ORDER):
        return report.collected
    if declared == key(_OF_THE_RESULT) or report.observed[:10] == report.collected[:10]:
        return report.observed
    if not counts:
        return report.collected
    answers = (
        choice(f"{field} is the time of the draw", columns={"date": field})
        for field in (_OF_THE_ORDER, _OF_THE_RESULT)
    )
    why = f"is on {report.observed[:10]}, but {_OF_THE_ORDER} is on {report.collected[:10]}."
    raise Fault(_OF_THE_RESULT, why, tuple(answers))


def _senders_zone(sent: datetime | None, declared: tzinfo | None) -> tzinfo | None:
    """The declared zone if the sender is in it, as that knows of summer time. Else its offset."""
    if not sent or not sent.tzinfo:
        return None
    is_local = declared and sent.astimezone(declared).utcoffset() == sent.utcoffset()
    return declared if is_local else sent.tzinfo


def _in(zone: tzinfo | None, when: datetime | None) -> datetime | None:
    return when and when.replace(tzinfo=when.tzinfo or zone)


def _clock(when: datetime) -> float:
    """Seconds since 1970, as the local clock shows them."""
    return when.replace(tzinfo=UTC).timestamp()
