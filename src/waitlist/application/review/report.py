"""The team's report: every view of one list, and the details of each candidate on it."""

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
from waitlist.application.review.recertification import due_among
from waitlist.application.review.worklists import ListReview
from waitlist.application.rows import Rows
from waitlist.application.units import units_of
from waitlist.application.workspace import Workspace
from waitlist.domain.fields import recorded
from waitlist.domain.ledger import ModelEntry, RunEntry
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.table import Table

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
    #: The date of the newest import, and of the newest lab of anyone waiting.
    newest_extract: date | None
    newest_lab: date | None
    rules: ReviewRules
    waiting: Rows
    changes: Rows
    rising: Rows
    labs_due: Rows
    worklist: Rows | None
    model: ModelEntry | None
    monitoring: Monitoring | None
    candidates: CandidateDetails

    @property
    def results(self) -> dict[str, Any]:
        """What results.json holds. It leaves out the candidates' details, which are far larger."""
        parts = attrs.asdict(self, recurse=False) | {
            "candidates": None,
            "monitoring": self.monitoring and self.monitoring.results,
        }
        return {
            name: part.drop("key") if isinstance(part, Table) else part
            for name, part in parts.items()
            if part is not None or name in ("run", "since")
        }


def team_report(work: Workspace, review: ListReview) -> TeamReport:
    store, progress = work.store, work.progress
    now, before, loaded = review.now, review.before, review.now.loaded
    assert before is not None
    progress(_TASK, 0, _STEPS)
    monitoring = monitor(store) if loaded else None
    progress(_TASK, 1, _STEPS)
    usual = typical_inputs(now.features, loaded) if now.is_whole else typical_of_list(work, now)
    candidates = candidate_details(review, usual, units_of(store, now.history), store)
    progress(_TASK, _STEPS, _STEPS)
    imports = [b for b in store.batches() if b.is_import and b.id <= now.history.batch]
    drawn_on = recorded(candidates.updates, "date")
    log.info("report made", run=now.run_id, listings=len(now))
    return TeamReport(
        simulated=candidates.simulated,
        written_on=work.day(),
        on=now.on,
        run=now.run,
        since=before.run,
        since_on=before.on,
        newest_extract=max((batch.extracted_on for batch in imports), default=None),
        newest_lab=np.max(drawn_on).item() if len(drawn_on) else None,
        rules=review.rules,
        waiting=review.waiting(),
        changes=review.changes(store),
        rising=review.rising(),
        labs_due=due_among(review.table),
        worklist=review.worklist() if loaded else None,
        model=model_entry(store, loaded.id) if loaded else None,
        monitoring=monitoring,
        candidates=candidates,
    )
