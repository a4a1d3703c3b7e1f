"""The scheduled job: verify, import, score, report and monitor."""

import enum
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from datetime import date
from pathlib import Path
from typing import Protocol

import attrs

from waitlist.application.audit import stored_forecasts
from waitlist.application.ingest.summary import ImportSummary
from waitlist.application.log import log
from waitlist.application.models import ModelCache
from waitlist.application.monitoring.monitor import Monitoring
from waitlist.application.review.scored_list import list_to_show
from waitlist.domain.errors import NoWaitingList
from waitlist.domain.ledger import RunEntry, Verification
from waitlist.domain.ports.store import Store
from waitlist.domain.result import latest_lab
from waitlist.domain.table import DATE, Table


class Alarm(enum.Enum):
    """Why a night needs attention, gravest first. The value is the command's exit code."""

    ALTERED = 4
    STALE = 3
    MODEL = 5


class NightlyFiles(Protocol):
    """What the job keeps outside the database."""

    def turn(self) -> AbstractContextManager[object]:
        """Wait until no other job is using these files."""

    def last_head(self) -> str | None:
        """The head that was kept last time."""

    def keep_head(self, head: str) -> None: ...

    def write_forecasts(self, forecasts: Table, on: date) -> Path: ...


@attrs.frozen(kw_only=True, eq=False)
class Night:
    """What the job did. It is true if nothing needs attention.

    A record that did not verify at the start is left as it was, and no other step is taken.
    """

    verification: Verification
    imported: ImportSummary | None = None
    #: The day of the feed's latest result, if that is too long ago.
    stale_since: date | None = None
    run: RunEntry | None = None
    files: tuple[Path, ...] = ()
    monitoring: Monitoring | None = None

    @property
    def alarms(self) -> list[Alarm]:
        raised = (
            not self.verification,
            self.stale_since,
            self.monitoring and not self.monitoring.ok,
        )
        return [alarm for alarm, is_raised in zip(Alarm, raised, strict=True) if is_raised]

    def __bool__(self) -> bool:
        return not self.alarms


def nightly(
    store: Store,
    models: ModelCache,
    files: NightlyFiles,
    *,
    ingest: Callable[[], ImportSummary],
    report: Callable[[int], Path],
    monitor: Callable[[], Monitoring],
    today: date,
    stale_after: int,
) -> Night:
    """Each step stores only what is new, so the job may be run again after any failure."""
    with files.turn():
        before = _verify(store, files.last_head())
        if not before:
            return Night(verification=before)
        if before.entries:  # so that nights of refused imports leave nothing unguarded
            files.keep_head(before.head)
        imported = ingest()
        with store.together():  # so that of two jobs, the second finds the run of the first
            run = list_to_show(store, models, run=None, on=today, today=today).run
        assert run is not None
        after = store.verify(before.head if before.entries else None)
        if not after:
            return Night(verification=after)
        files.keep_head(after.head)
        forecasts = stored_forecasts(store, runs=[run.id])
        latest = imported.latest_on or _last_news(store, today)
        night = Night(
            verification=after,
            imported=imported,
            stale_since=latest if (today - latest).days > stale_after else None,
            run=run,
            files=(files.write_forecasts(forecasts, today), report(run.id)),
            monitoring=monitor(),
        )
    log.info("nightly", run=run.id, alarms=",".join(alarm.name for alarm in night.alarms))
    return night


def _verify(store: Store, head: str | None) -> Verification:
    with suppress(NoWaitingList):
        return store.verify(head)
    return Verification(0, "", ("the record whose head was kept is gone",) if head else ())


def _last_news(store: Store, today: date) -> date:
    """A delivery of changes may hold no result. The list then shows when the last one came."""
    history = store.history(waiting_on=today)
    listed = history.listings.get("listed_on", DATE).tolist()
    return latest_lab(history.updates) or min(listed, default=today)
