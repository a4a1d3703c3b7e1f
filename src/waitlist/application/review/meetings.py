"""Closing a selection meeting, and showing one again as its team saw it."""

import attrs

from waitlist.application import log
from waitlist.application.audit import run_entry
from waitlist.application.review.scored_list import list_to_show
from waitlist.application.rows import Rows
from waitlist.application.workspace import Workspace
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.ledger import Meeting
from waitlist.domain.ports.store import Store
from waitlist.domain.review.rules import ReviewRules


def close_meeting(work: Workspace, run_id: int | None, rules: ReviewRules) -> Meeting:
    """Store that the team saw a run, by default today's. Closing it again stores nothing."""
    store = work.store
    with store.together(create=False):
        run = list_to_show(work, run_id, None, rules.day).run
        assert run is not None
        if run.look_back or not run.whole_list:
            raise InvalidValue(
                f"Run {run.id} is not the whole list as it was forecast on its own day, so no "
                "meeting can have seen it."
            )
        for last in store.meetings()[-1:]:
            if last.run_id == run.id:
                return last
            if last.run_id > run.id:
                raise InvalidValue(
                    f"Meeting {last.id} has since been closed on a newer list. Look at today's "
                    "list, and close the meeting on that."
                )
        meeting = store.add_meeting(run.id, attrs.asdict(rules))
    log.info("meeting closed", meeting=meeting.id, run=run.id)
    return meeting


def meeting_numbered(store: Store, number: int) -> tuple[Meeting, ReviewRules]:
    """A meeting, and the rules that its worklists were cut by."""
    import cattrs  # only now, as it is slow to import

    for meeting in store.meetings():
        if meeting.id == number:
            return meeting, cattrs.structure(meeting.rules, ReviewRules)
    raise NotFound(f"There is no meeting {number}; `waitlist meetings` lists them.")


def list_meetings(store: Store) -> Rows:
    return Rows.of_records(
        {
            "meeting": meeting.id,
            "on": meeting.on,
            "run_id": meeting.run_id,
            "listings": run_entry(store, meeting.run_id).listings,
            "closed_by": meeting.stamp.by,
            "closed_at": meeting.stamp.at.isoformat(timespec="seconds"),
        }
        for meeting in store.meetings()
    )
