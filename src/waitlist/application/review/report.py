"""The team's report: every view of one list, and the details of each candidate on it."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.models import model_entry
from waitlist.application.monitoring.monitor import Monitoring, monitor
from waitlist.application.review.candidate import (
    CandidateDetails,
    candidate_details,
    typical_inputs,
    typical_of_list,
)
from waitlist.application.review.changes import list_changes
from waitlist.application.review.recertification import due_among
from waitlist.application.review.worklists import ListReview
from waitlist.application.rows import Rows
from waitlist.application.units import units_of
from waitlist.application.workspace import Workspace
from waitlist.domain.fields import LABS
from waitlist.domain.ledger import Meeting, ModelEntry, RunEntry
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.table import Dates, Table

_TASK, _STEPS = "Writing the report", 2


@attrs.frozen(kw_only=True, eq=False)
class TeamReport:
    """What the report shows. With no trained model it has no worklist, monitoring or model."""

    simulated: bool
    written_on: date
    on: date
    #: The run that is shown and the one that it is compared with. Each is None if it is not stored.
    run: RunEntry | None
    since: RunEntry | None
    since_on: date
    #: The meeting that saw the earlier list, if one did.
    last_meeting: Meeting | None
    #: The day up to which the source has reported on most of those waiting. Labs do not move it.
    newest_extract: date | None
    #: The day of the newest lab of anyone waiting, and the median of each one's oldest lab in use.
    newest_lab: date | None
    median_lab: date | None
    units: Mapping[str, str]
    rules: ReviewRules
    waiting: Rows
    changes: Rows
    rising: Rows
    #: The `causes` of `ListReview`.
    causes: Table
    decisions: Rows
    labs_due: Rows
    worklist: Rows | None
    model: ModelEntry | None
    monitoring: Monitoring | None
    candidates: CandidateDetails | None = None

    @property
    def run_id(self) -> int | None:
        return self.run.id if self.run else None

    @property
    def model_id(self) -> int | None:
        return self.model.id if self.model else None

    @property
    def results(self) -> dict[str, Any]:
        """What results.json holds. It leaves out the candidates' details, which are far larger."""
        parts = attrs.asdict(self, recurse=False) | {
            "candidates": None,
            "causes": None,
            "monitoring": self.monitoring and self.monitoring.results,
        }
        return {
            name: part.drop("key") if isinstance(part, Table) else part
            for name, part in parts.items()
            if part is not None or name in ("run", "since")
        }


def team_report(work: Workspace, review: ListReview) -> TeamReport:
    """The `overview`, with every candidate's details."""
    store, progress, now = work.store, work.progress, review.now
    progress(_TASK, 0, _STEPS)
    report = overview(work, review, monitor(store) if now.loaded else None)
    progress(_TASK, 1, _STEPS)
    usual = typical_inputs(now.features, now.loaded) if now.is_whole else typical_of_list(work, now)
    candidates = candidate_details(review, usual, report.units, store)
    progress(_TASK, _STEPS, _STEPS)
    log.info("report made", run=now.run_id, listings=len(now))
    return attrs.evolve(report, candidates=candidates)


def overview(work: Workspace, review: ListReview, monitoring: Monitoring | None) -> TeamReport:
    """Every view of the list."""
    store, now, before = work.store, review.now, review.before
    assert before is not None
    updates = now.history.updates
    drawn_on = updates["date"][updates.filled(updates.select(LABS).names)]
    return TeamReport(
        simulated=now.history.simulated,
        written_on=work.day(),
        on=now.on,
        run=now.run,
        since=before.run,
        since_on=before.on,
        last_meeting=review.last_meeting,
        newest_extract=_median(now.history.listings["followed_until"]),
        newest_lab=np.max(drawn_on).item() if len(drawn_on) else None,
        median_lab=_median(review.table["oldest_lab_on"]),
        units=units_of(store, now.history),
        rules=review.rules,
        waiting=review.waiting(),
        changes=list_changes(review, store),
        rising=review.rising(),
        causes=review.causes,
        decisions=review.decisions(),
        labs_due=due_among(review.table),
        worklist=review.worklist() if now.loaded else None,
        model=model_entry(store, now.loaded.id) if now.loaded else None,
        monitoring=monitoring,
    )


def _median(days: Dates) -> date | None:
    """Of two days in the middle, the earlier."""
    known = np.sort(days[~np.isnat(days)])
    return known[(len(known) - 1) // 2].item() if len(known) else None
