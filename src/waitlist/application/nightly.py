"""The scheduled job: verify, import, score, report and monitor."""

import enum
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path

import attrs

from waitlist.application import log
from waitlist.application.audit import stored_forecasts
from waitlist.application.ingest.held import problems_of
from waitlist.application.ingest.summary import ImportSummary
from waitlist.application.monitoring.monitor import Monitoring, monitor
from waitlist.application.review.report import TeamReport, team_report
from waitlist.application.review.worklists import ListReview
from waitlist.application.workspace import Workspace
from waitlist.domain.errors import NoWaitingList
from waitlist.domain.ledger import RunEntry, Verification
from waitlist.domain.ports.exports import NightlyFiles
from waitlist.domain.ports.store import Store
from waitlist.domain.review.rules import ReviewRules


class Alarm(enum.Enum):
    """Why a night needs attention, gravest first. The value is the command's exit code."""

    ALTERED = 4
    STALE = 3
    HELD = 6
    MODEL = 5


@attrs.frozen(kw_only=True, eq=False)
class Night:
    """What the job did. It is true if nothing needs attention.

    A record that did not verify at the start is left as it was, and no other step is taken.
    """

    verification: Verification
    imported: ImportSummary | None = None
    #: The day of the feed's latest result, if that is too long ago.
    stale_since: date | None = None
    #: What is wrong with each row, of this night or an earlier one, that waits for an answer.
    held: tuple[str, ...] = ()
    run: RunEntry | None = None
    files: tuple[Path, ...] = ()
    monitoring: Monitoring | None = None

    @property
    def alarms(self) -> list[Alarm]:
        raised = (
            not self.verification,
            self.stale_since,
            self.held,
            self.monitoring and not self.monitoring.ok,
        )
        return [alarm for alarm, is_raised in zip(Alarm, raised, strict=True) if is_raised]

    def __bool__(self) -> bool:
        return not self.alarms


def nightly(
    work: Workspace,
    files: NightlyFiles,
    ingest: Callable[[], ImportSummary],
    publish: Callable[[TeamReport], Path],
    stale_after: int,
) -> Night:
    """Each step stores only what is new, so the job may be run again after any failure."""
    store, today = work.store, work.day()
    with files.turn():
        before = _verify(store, files.last_head())
        if not before:
            return Night(verification=before)
        # The head is kept before the import too, in case the import is refused.
        if before.entries:
            files.keep_head(before.head)
        imported = ingest()
        # If two jobs run at once, the second waits here and then finds the first one's run.
        with store.together():
            review = ListReview.of(work, None, today, None, ReviewRules())
        run = review.now.run
        assert run is not None
        after = store.verify(before.head if before.entries else None, contents=False)
        if not after:
            return Night(verification=after)
        files.keep_head(after.head)
        written = files.write_forecasts(stored_forecasts(store, runs=[run.id]), today)
        report = team_report(work, review)
        latest = imported.latest_on or store.latest_lab() or imported.extracted_on
        night = Night(
            verification=after,
            imported=imported,
            stale_since=latest if (today - latest).days > stale_after else None,
            held=problems_of(store.held()),
            run=run,
            files=(written, publish(report)),
            monitoring=report.monitoring or monitor(store),
        )
    log.info("nightly", run=run.id, alarms=",".join(alarm.name for alarm in night.alarms))
    return night


def _verify(store: Store, head: str | None) -> Verification:
    with suppress(NoWaitingList):
        return store.verify(head)
    return Verification(0, "", ("the record whose head was kept is gone",) if head else ())
