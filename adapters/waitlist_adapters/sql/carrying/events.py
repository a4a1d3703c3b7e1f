"""The treatments, holds, exceptions and decisions that were stored as results or as updates."""

from collections.abc import Iterator

import numpy as np

from waitlist.domain.events import CONTINUOUS_DIALYSIS, DIALYSIS, EXCEPTION, HOLD, REFERRAL
from waitlist.domain.fields import EXCEPTION_UNTIL, recorded
from waitlist.domain.moments import UNTIMED, day_of, listing_day, moment_of, slot_of, whole_seconds
from waitlist.domain.result import Status
from waitlist.domain.table import DATE, NUMBER, TEXT, Bools, Table, is_missing, run_ends, run_starts
from waitlist.record.draws import PLACE
from waitlist.record.intake import EVENT_COLUMNS
from waitlist_adapters.sql.carrying.rows import Row, as_table, dtypes_of, grouped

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


def with_holds(panels: Table, dated: Bools, *, open_ones: bool) -> tuple[Table, Table, Table]:
    """The panels less their `dated` statuses; any further ends of holds; and the holds.

    A hold lasts until the listing's next status. With none, it is a hold if `open_ones` are.
    Each time that one was extended, 0.2.0 stored a further end and left the earlier ones.
    """
    rows = np.flatnonzero(~np.isnan(recorded(panels, "active")))
    if not len(rows):
        return panels, Table(), Table()
    own = panels.select(["key", "date", "second", "said_on", "active"]).take(rows)
    is_last = run_ends(own["key"])
    following = own.pick(np.where(is_last, -1, np.arange(len(own)) + 1))
    begins = (own["active"] == 0) & dated[rows] & run_starts(day_of(own))
    begins &= np.where(is_last, open_ones, following["date"] > own["date"])
    resumes = (own["active"] == 1) & (own["second"] == UNTIMED) & dated[rows]
    # A hold gives its own end, unless another status follows on the next day.
    ends = resumes & np.roll(begins & ~is_last, 1) & (following["date"] != own["date"] + 1)
    rest = panels.blanked(["active"], np.isin(np.arange(len(panels)), rows[begins | resumes]))
    further = panels.select([*PLACE, "said_on", "active"]).take(rows[resumes & ~ends])
    holds = own.drop("active").assign(
        kind=np.full(len(own), HOLD.name, TEXT), ends_on=following["date"]
    )
    return rest, further.assign(is_carried=np.ones(len(further))), _events(holds.take(begins))


def with_exceptions(panels: Table, dated: Bools) -> tuple[Table, Table]:
    """The panels less the exceptions that were granted on a `dated` day, and those as events.

    One that outlasts a later one stays in its panel, as it did not return when that lapsed.
    """
    rows = np.flatnonzero((recorded(panels, "exception") == 1) & (panels["second"] == UNTIMED))
    ends_on = recorded(panels, EXCEPTION_UNTIL)
    last_day = listing_day(panels["key"][rows], np.fmin(ends_on[rows], _FOREVER))
    rows = rows[(last_day == np.minimum.accumulate(last_day[::-1])[::-1]) & dated[rows]]
    events = panels.select(["key", "date", "second", "said_on"]).take(rows)
    events = events.assign(
        kind=np.full(len(rows), EXCEPTION.name, TEXT),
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
    found = [event for draw in grouped(versions, *PLACE) for event in _decisions(draw)]
    found.sort(key=lambda event: event["status"] != Status.CANCELLED.value)
    dtypes = dtypes_of(versions.select(["key", "date", "second"])) | {"said_on": DATE}
    dtypes |= {"text": TEXT, "status": TEXT, "said_in": NUMBER, "typed": NUMBER}
    rows = as_table(found, dtypes)
    return _events(rows.assign(kind=np.full(len(rows), REFERRAL.name, TEXT)))


def _decisions(versions: list[Row]) -> Iterator[Row]:
    """Of one update. A version that changed nothing made the same decision again."""

    def event(version: Row, status: Status) -> Row:
        return version | {
            "text": version[REFERRAL.name],
            "status": status.value,
            "said_in": version["batch"],
            "typed": version["typed"] or None,
        }

    before, entered = versions[0] | {REFERRAL.name: None}, versions[0]
    for version in versions:
        changed = {name for name in version if version[name] != before[name]}
        if REFERRAL.name in changed and before[REFERRAL.name] and version["typed"]:
            yield event(version, Status.CANCELLED)
        if REFERRAL.name in changed or changed <= {"batch", "said_on", "typed"}:
            entered = version
        before = version
    if entered[REFERRAL.name]:
        yield event(entered, Status.FINAL)


def _events(rows: Table) -> Table:
    rows = rows.completed(EVENT_COLUMNS).assign(draw=np.zeros(len(rows), np.int64))
    return rows.assign(
        status=np.where(is_missing(rows["status"]), Status.FINAL.value, rows["status"])
    )
