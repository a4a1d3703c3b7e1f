"""The treatments, holds, exceptions and decisions that were stored as results or as updates."""

import numpy as np

from waitlist.domain.events import CONTINUOUS_DIALYSIS, DIALYSIS, EXCEPTION, HOLD, REFERRAL
from waitlist.domain.fields import EXCEPTION_UNTIL, recorded
from waitlist.domain.moments import UNTIMED, day_of, listing_day, moment_of, slot_of, whole_seconds
from waitlist.domain.result import Status
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Bools,
    Table,
    copies,
    is_missing,
    run_ends,
    run_starts,
)
from waitlist.record.draws import PLACE
from waitlist.record.fingerprints import fingerprints
from waitlist.record.intake import EVENT_COLUMNS
from waitlist_adapters.sql.carrying.files import Files
from waitlist_adapters.sql.carrying.stored import Edits

#: The `test` under which a treatment was kept among results. Its value was its hours, or zero.
TREATMENT = "dialysis treatment"

_FOREVER = np.datetime64("9999-12-31")


def treatments(versions: Table) -> Table:
    """The last version of each, of `versions` that are oldest first."""
    rows = versions.take(~np.isnat(versions["date"]))
    rows = rows.assign(second=whole_seconds(rows["second"]))
    rows = rows.sorted_by(moment_of(rows))
    rows = rows.take(run_ends(moment_of(rows)))
    continuous = rows["value"] > 0
    given = ~np.isnan(rows["value"]) & (rows["status"] != Status.CANCELLED.value)
    return _events(
        rows.select(["key", "date", "second", "said_on", "reference", "version"]).assign(
            kind=np.where(continuous, CONTINUOUS_DIALYSIS.name, DIALYSIS.name).astype(TEXT),
            value=np.where(continuous, rows["value"], np.nan),
            status=np.where(given, Status.FINAL.value, Status.CANCELLED.value).astype(TEXT),
            said_in=rows["batch"].astype(NUMBER),
        )
    )


def with_holds(panels: Table, of_lists: Bools, files: Files) -> tuple[Table, Table, Table]:
    """The panels less the statuses that holds gave; any further ends of holds; and the holds.

    A hold lasts until the listing's next status. Each time that one was extended, 0.2.0 stored a
    further end and left the earlier ones.
    """
    rows = np.flatnonzero(~np.isnan(recorded(panels, "active")))
    if not len(rows) or "ends_on" not in files.roles("statuses"):
        return panels, Table(), Table()
    # A row is marked as a list's if any one of its values came from a list.
    dated = ~(of_lists & files.lists_gave("active", "inactive"))
    own = panels.select(["key", "date", "second", "said_on", "active"]).take(rows)
    is_last = run_ends(own["key"])
    following = own.pick(np.where(is_last, -1, np.arange(len(own)) + 1))
    begins = (own["active"] == 0) & dated[rows] & run_starts(day_of(own))
    begins &= np.where(is_last, files.has_only_holds, following["date"] > own["date"])
    resumes = (own["active"] == 1) & (own["second"] == UNTIMED) & dated[rows]
    # A hold gives its own end, unless another status follows on the next day.
    ends = resumes & np.roll(begins & ~is_last, 1) & (following["date"] != own["date"] + 1)
    rest = panels.blanked(["active"], np.isin(np.arange(len(panels)), rows[begins | resumes]))
    further = panels.select([*PLACE, "said_on", "active"]).take(rows[resumes & ~ends])
    holds = own.drop("active").assign(kind=copies(HOLD.name, len(own)), ends_on=following["date"])
    return rest, further.assign(is_carried=np.ones(len(further))), _events(holds.take(begins))


def with_exceptions(panels: Table, of_lists: Bools, files: Files) -> tuple[Table, Table]:
    """The panels less what a table of exceptions gave, and that as events.

    One that outlasts a later one stays in its panel, as it did not return when that lapsed.
    """
    if not files.roles("exceptions"):
        return panels, Table()
    dated = ~(of_lists & files.lists_gave("exception", "exception_score", "ends_on"))
    rows = np.flatnonzero((recorded(panels, "exception") == 1) & (panels["second"] == UNTIMED))
    ends_on = recorded(panels, EXCEPTION_UNTIL)
    last_day = listing_day(panels["key"][rows], np.fmin(ends_on[rows], _FOREVER))
    rows = rows[(last_day == np.minimum.accumulate(last_day[::-1])[::-1]) & dated[rows]]
    events = panels.select(["key", "date", "second", "said_on"]).take(rows)
    events = events.assign(
        kind=copies(EXCEPTION.name, len(rows)),
        value=recorded(panels, "allocation_score")[rows],
        ends_on=ends_on[rows],
    )
    granted = np.isin(np.arange(len(panels)), rows)
    rest = panels.blanked(["exception", EXCEPTION_UNTIL, "allocation_score"], granted)
    return rest, _events(events)


def decisions(versions: Table) -> Table:
    """From the stamped versions of updates. What people took back comes first."""
    if REFERRAL.name not in versions:
        return Table()
    slots = slot_of(versions)
    versions = versions.take(np.isin(slots, slots[~is_missing(versions[REFERRAL.name])]))
    edits = Edits.of(versions, slot_of(versions), [REFERRAL.name])
    # A version that changed nothing made the same decision again.
    content = fingerprints(versions, versions.drop("batch", "said_on", "typed").names)
    made = np.flatnonzero(edits.changed | ~run_starts(content))
    made = made[run_ends(slot_of(versions)[made]) & ~is_missing(versions[REFERRAL.name][made])]
    undone = np.flatnonzero(edits.typed & ~is_missing(edits.before[REFERRAL.name]))
    rows = versions.take(np.append(undone, made))
    status = np.array([Status.CANCELLED.value, Status.FINAL.value], TEXT)
    return _events(
        rows.select(["key", "date", "second", "said_on"]).assign(
            kind=copies(REFERRAL.name, len(rows)),
            text=rows[REFERRAL.name],
            status=status.repeat([len(undone), len(made)]),
            said_in=rows["batch"].astype(NUMBER),
            typed=np.where(rows["typed"], 1, np.nan),
        )
    )


def _events(rows: Table) -> Table:
    rows = rows.completed(EVENT_COLUMNS).assign(draw=np.zeros(len(rows), np.int64))
    return rows.assign(
        status=np.where(is_missing(rows["status"]), Status.FINAL.value, rows["status"])
    )
