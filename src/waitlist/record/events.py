"""Which events stand, and the state on each day that follows from them."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import numpy as np

from waitlist.domain.dialysis import WINDOW_DAYS, on_dialysis
from waitlist.domain.events import CONTINUOUS_DIALYSIS, DIALYSIS, EXCEPTION, HOLD
from waitlist.domain.fields import EXCEPTION_UNTIL, recorded
from waitlist.domain.moments import UNTIMED, day_of, moment_of, whole_seconds
from waitlist.domain.result import Status
from waitlist.domain.table import DATE, NUMBER, Bools, Ints, Table
from waitlist.record.deliveries import Deliveries
from waitlist.record.fingerprints import among, fingerprints, is_repeated
from waitlist.record.identity import Register
from waitlist.record.placing import NO_LISTING, placed_or_not
from waitlist.record.results import has_other_versions, judged
from waitlist.record.statements import is_typed

#: What a standing event has, besides the `key` of its listing and the batch that it was `said_in`.
CONTENT = ("kind", "date", "second", "ends_on", "ends_second", "value", "text")


def standing_events(events: Table, register: Register, deliveries: Deliveries) -> Table:
    """The events of each listing, in order of time.

    Sources' events are judged like results, and the latest delivery has the last word. Each typed
    event is a new one, and a typed withdrawal takes back those of its kind and day.
    """
    events = placed_or_not(events, register)
    typed = is_typed(events)
    events = events.assign(said_in=_first_said_in(events, typed), test=events["kind"])
    by_sources, by_hand = events.take(~typed), events.take(typed)
    moment = fingerprints(by_sources, ["key", "kind", "date", "second"])
    has_rival = is_repeated(moment) | among(moment, moment[has_other_versions(by_sources)])
    plain = Table.concat([by_sources.take(~has_rival), by_hand])
    void = np.isin(plain["status"], [Status.CANCELLED.value, Status.SUPERSEDED.value])
    plain = plain.take(~void & (plain["key"] != NO_LISTING))
    standing = Table.concat([plain, *judged([by_sources.take(has_rival)], deliveries)])
    for withdrawal in by_hand.take(by_hand["status"] == Status.CANCELLED.value).records():
        named = (standing["key"] == withdrawal["key"]) & (standing["kind"] == withdrawal["kind"])
        named &= standing["date"] == np.datetime64(withdrawal["date"])
        if withdrawal["second"] != UNTIMED:
            named &= standing["second"] == withdrawal["second"]
        typed_since = is_typed(standing) & (standing["serial"] > withdrawal["serial"])
        standing = standing.take(~named | typed_since)
    order = np.lexsort(
        (standing["serial"], standing["draw"], is_typed(standing), moment_of(standing))
    )
    return standing.select(["key", *CONTENT, "said_in"]).take(order)


def _first_said_in(events: Table, typed: Bools) -> Ints:
    """The batch of each. An event that a source gives again in another form is no new event."""
    own = np.fmin(events["batch"], events["said_in"]) if "said_in" in events else events["batch"]
    _, same = np.unique(fingerprints(events, ["key", *CONTENT]), return_inverse=True)
    first = np.full(len(events), np.inf)
    np.minimum.at(first, same[~typed], own[~typed])
    return np.where(typed, own, first[same]).astype(np.int64)


def without_outdated_ends(panels: Table, events: Table) -> Table:
    """An upgrade marks a return to activity as `is_carried`, so that a longer hold overrules it."""
    if "is_carried" not in panels or not len(panels) or not len(events):
        return panels
    holds = events.take(events["kind"] == HOLD.name)
    rows = np.flatnonzero(panels["is_carried"] == 1)
    days = day_of(panels.select(["key", "date"]).take(rows))
    begun = np.searchsorted(day_of(holds), days, side="right")
    outdated = rows[np.append(-1, _held_until(holds))[begun] > days]
    return panels.take(~np.isin(np.arange(len(panels)), outdated))


def _held_until(holds: Table) -> Ints:
    """The latest end of each hold and of its listing's earlier ones, as `day_of` numbers it."""
    ends_on = np.fmin(holds["ends_on"], np.datetime64("9999-12-31"))
    return np.maximum.accumulate(day_of(holds.assign(date=ends_on)))


def statuses_from(events: Table, updates: Table, listed: Table) -> list[Table]:
    """The changes of status that holds and exceptions make, as parts for `draws.as_updates`.

    `listed` has the changes of status that tables of listings have given.
    """
    holds, exceptions = (events.take(events["kind"] == kind.name) for kind in (HOLD, EXCEPTION))
    parts = _inactivity(holds, updates, listed) if len(holds) else []
    if len(exceptions):
        rows = Table.of_records(_exception_changes(exceptions))
        typed = {"allocation_score": NUMBER, EXCEPTION_UNTIL: DATE}
        rows = rows.assign(**{name: rows[name].astype(kind) for name, kind in typed.items()})
        parts.append(rows.assign(second=np.full(len(rows), UNTIMED), exception=np.ones(len(rows))))
    return [part.assign(draw=np.zeros(len(part), np.int64)) for part in parts]


def _inactivity(holds: Table, updates: Table, listed: Table) -> list[Table]:
    """A listing is active again when a hold ends, unless another hold or status follows at once."""
    begins, ends = day_of(holds), day_of(holds.assign(date=holds["ends_on"]))
    begun_by_the_next_day = np.searchsorted(begins, ends + 1, side="right") - 1
    goes_on = _held_until(holds)[np.maximum(begun_by_the_next_day, 0)] > ends
    stated = day_of(updates)[~np.isnan(recorded(updates, "active"))]
    restated = (among(ends, stated) & (ends > begins)) | among(ends + 1, stated)
    restated |= _is_listed_inactive(holds["key"], ends, listed)
    over = holds.take(~np.isnat(holds["ends_on"]) & ~goes_on & ~restated)
    same_day = over["ends_on"] == over["date"]
    resumed_at = whole_seconds(over["ends_second"])
    return [
        holds.select(["key", "date", "second"]).assign(active=np.zeros(len(holds))),
        over.select(["key"]).assign(
            date=over["ends_on"],
            second=np.where(same_day, np.maximum(resumed_at, over["second"]), resumed_at),
            active=np.ones(len(over)),
        ),
    ]


def _is_listed_inactive(keys: Ints, days: Ints, listed: Table) -> Bools:
    """A list that shows a listing as inactive is believed until it shows otherwise."""
    listed = listed.take(~np.isnan(recorded(listed, "active")))
    if not len(listed):
        return np.zeros(len(keys), dtype=bool)
    listed = listed.sorted_by(day_of(listed))
    last = listed.pick(np.searchsorted(day_of(listed), days, side="right") - 1)
    return np.asarray((last["key"] == keys) & (last["active"] == 0))


def _exception_changes(exceptions: Table) -> Iterator[dict[str, Any]]:
    """On any day the exception that began last holds, so an older one may outlast a newer."""
    by_listing: dict[int, list[dict[str, Any]]] = defaultdict(list)
    for exception in exceptions.records():
        by_listing[exception["key"]].append(exception)
    for key, theirs in by_listing.items():
        lapses = [one["ends_on"] + timedelta(1) for one in theirs if one["ends_on"]]
        before = None
        for day in sorted({*(one["date"] for one in theirs), *lapses}):
            open_then = [
                one for one in theirs if one["date"] <= day <= (one["ends_on"] or date.max)
            ]
            holds = open_then[-1] if open_then else None
            if holds and holds is not before:
                yield {
                    "key": key,
                    "date": day,
                    "allocation_score": holds["value"],
                    EXCEPTION_UNTIL: holds["ends_on"],
                }
            before = holds


def with_dialysis(updates: Table, events: Table, register: Register) -> Table:
    """Updates with `dialysis` beside each creatinine of a patient whose treatments are known.

    What a file or a person stated stands, and a stated yes holds for its own seven days.
    """
    treatments = events.take(np.isin(events["kind"], [DIALYSIS.name, CONTINUOUS_DIALYSIS.name]))
    if not len(treatments):
        return updates

    def by_patient(rows: Table) -> Table:
        return rows.assign(key=register.patient_number[register.rows_of(rows["key"])])

    treatments, draws = (
        by_patient(treatments),
        by_patient(updates.select(["key", "date", "second"])),
    )
    stated = recorded(updates, "dialysis")
    open_question = np.isnan(stated) & ~np.isnan(recorded(updates, "creatinine"))
    rows = np.flatnonzero(open_question & np.isin(draws["key"], treatments["key"]))
    treated = on_dialysis(treatments, draws.take(rows))
    days, said_yes = day_of(updates)[rows], day_of(updates)[stated == 1]
    first, last = np.searchsorted(said_yes, [days - WINDOW_DAYS, days], side="right")
    dialysis = stated.copy()
    dialysis[rows] = np.where(treated | (first == last), treated, np.nan)
    return updates.assign(dialysis=dialysis)
