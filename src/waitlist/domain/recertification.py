"""When a candidate's score must be renewed with the registry (OPTN Policy 9.2).

No rule here was checked against the policy's own text. The adult intervals and that of status 1
are as secondary sources quote them; the rest are unconfirmed.
"""

from collections.abc import Mapping

import attrs
import numpy as np

from waitlist.domain.fields import EXCEPTION_UNTIL, LABS, SCORE_UNDATED, recorded
from waitlist.domain.history import History
from waitlist.domain.scores import ADULT_FROM, peld_cr
from waitlist.domain.state import last_recorded, state_on
from waitlist.domain.table import DATE, TEXT, Bools, Dates, Floats, Table, blank, days_between, pick

OVERDUE, INCOMPLETE, DUE = "overdue", "incomplete", "due"


@attrs.frozen
class Recertification:
    """Days between reports. `intervals` maps the lowest score of each band to its interval."""

    intervals: Mapping[int, int] = attrs.field(factory=lambda: {25: 7, 19: 30, 11: 90, 6: 365})
    status_1: int = 7
    shortest_under_18: int = 14
    #: The most days old that a lab may be when it is sent, by the band of the score that it gives.
    oldest_labs: Mapping[int, int] = attrs.field(factory=lambda: {25: 2, 19: 7, 11: 14, 6: 30})
    oldest_lab_status_1: int = 2
    oldest_lab_under_18: int = 3

    def interval(self, state: Table, score: Floats | None = None) -> Floats:
        """Days for which each row's `score` holds, which by default is that of its labs."""
        score = _lab_score(state) if score is None else score
        return _by_band(state, score, self.intervals, self.shortest_under_18, self.status_1)

    def schedule(self, state: Table, history: History, within: int) -> Table:
        """What must be sent for each listing of `history`, on the day of its row of `state`.

        The clock runs from the day on which the score on record, or status 1, was last stated.
        If the score came with no date, it runs from the labs that gave it. With no such score, it
        runs from the oldest of the five labs, at their own score. `due_on` is the day on which that
        runs out or an exception ends, whichever is first. `labs` is "overdue", "incomplete" (a lab
        was never recorded), "due" `within` so many days, or "".
        """
        on, record = state["on"], _on_record(state, history)
        is_status_1, own_score = state["status_1"] == 1, _lab_score(state)
        oldest_lab_on = _oldest_lab_on(state)
        starts = {
            "status 1": np.where(is_status_1, record["certified_on"], blank(len(state), DATE)),
            "score on record": record["certified_on"],
            "labs of the score on record": _last_drawn_at(state, history, record["undated"]),
        }
        known = [~np.isnat(days) for days in starts.values()]
        start = np.select(known, list(starts.values()), oldest_lab_on)
        score = np.where(record["of_labs"], state["allocation_score"], own_score)
        interval = self.interval(state, score)
        labs_due_on = start + interval.astype("timedelta64[D]")
        labs_left = days_between(on, labs_due_on)

        complete = ~np.isnan([state[lab] for lab in LABS]).any(axis=0) & ~np.isnan(own_score)
        labs = {OVERDUE: labs_left < 0, INCOMPLETE: ~complete, DUE: labs_left <= within}
        oldest_allowed = _by_band(
            state, own_score, self.oldest_labs, self.oldest_lab_under_18, self.oldest_lab_status_1
        )
        fresh = complete & (state["lab_age"] <= oldest_allowed)
        newest_lab_age = np.fmin.reduce([state[f"{lab}_age"] for lab in LABS])
        drawn_since = record["undated"] | (newest_lab_age <= days_between(record["scored_on"], on))
        unsent = newest_lab_age < days_between(start, on)
        unsent &= np.any(known, axis=0)
        higher = complete & ~is_status_1 & (own_score > state["allocation_score"])
        due_on = np.fmin(labs_due_on, record["exception_ends_on"])
        return Table(
            {
                "labs": np.select(list(labs.values()), list(labs), "").astype(TEXT),
                "oldest_lab_on": oldest_lab_on,
                "interval": interval,
                "due_on": due_on,
                "days_left": days_between(on, due_on),
                "counted_from": np.select(known, list(starts), "labs").astype(TEXT),
                "certified_on": record["certified_on"],
                "labs_due_on": labs_due_on,
                "labs_can_be_sent": fresh & (higher | unsent),
                "raised_score": np.where(higher & (fresh | drawn_since), own_score, np.nan),
                "exception_ends_on": record["exception_ends_on"],
            }
        )


def _lab_score(state: Table) -> Floats:
    """MELD 3.0, or else the next score that can be computed, which for a child is PELD-Cr."""
    score = state["meld3"]
    for fallback in state.select(["meld3_no_albumin", "meld_na", "meld"]).columns.values():
        score = np.where(np.isnan(score), fallback, score)
    return np.where(np.isnan(score), peld_cr(state), score) if np.isnan(score).any() else score


def _oldest_lab_on(state: Table) -> Dates:
    return np.asarray(state["on"] - state["lab_age"].astype("timedelta64[D]"))


def _last_drawn_at(state: Table, history: History, wanted: Bools) -> Dates:
    """The day of the last labs that gave the score on record, by the time of the last list.

    A score is certified a little after its labs, so the date that follows from them errs early.
    """
    updates, found = history.updates, blank(len(state), DATE)
    if not wanted.any():
        return found
    listing, days = recorded(updates, "listing"), recorded(updates, "date")
    until = np.fmin(state["on"], recorded(history.listings, "followed_until"))
    draws = wanted[listing] & (days <= until[listing]) & updates.filled(updates.select(LABS).names)
    listing = listing[draws]
    then = state_on(history, listing, days[draws])
    same = _lab_score(then) == state["allocation_score"][listing]
    np.fmax.at(found, listing[same], _oldest_lab_on(then)[same])
    return found


def _by_band(
    state: Table, score: Floats, bands: Mapping[int, int], least_under_18: int, status_1: int
) -> Floats:
    """The days of each score's band. An old PELD can be under 6, and is then in the lowest."""
    days = np.where(np.isnan(score), np.nan, bands[min(bands)])
    for lowest, of_band in sorted(bands.items()):
        days[score >= lowest] = of_band
    days = np.where(recorded(state, "age") < ADULT_FROM, np.maximum(days, least_under_18), days)
    return np.where(recorded(state, "status_1") == 1, status_1, days)


def _on_record(state: Table, history: History) -> Table:
    """When the score on record was stated, whether that certified labs, and when an exception ends.

    The points of an exception say nothing of labs: someone with an exception of 27 and a MELD of
    12 needs labs every 90 days, and not every 7.
    """
    rows, updates = np.arange(len(history)), history.updates
    first, last = history.first_update[rows], history.last_update(rows, state["on"])
    names = ("date", "exception", EXCEPTION_UNTIL, "allocation_score", SCORE_UNDATED)
    said = Table({name: recorded(updates, name) for name in names})
    score_row = last_recorded(updates, "allocation_score", first, last)
    scored_on = pick(said["date"], score_row)

    then = said.pick(
        last_recorded(
            updates, "exception", first, history.last_update(rows, np.fmin(scored_on, state["on"]))
        )
    )
    excepted = (then["exception"] == 1) & ~(then[EXCEPTION_UNTIL] < scored_on)
    granted = excepted & ~(state["allocation_score"] > then["allocation_score"])
    of_labs = ~np.isnan(state["allocation_score"]) & ~granted
    undated = of_labs & (pick(said[SCORE_UNDATED], score_row) == 1)

    status_on = pick(said["date"], last_recorded(updates, "status_1", first, last))
    exception_row = last_recorded(updates, "exception", first, last)
    return Table(
        {
            "scored_on": scored_on,
            "of_labs": of_labs,
            "undated": undated,
            "certified_on": np.where(
                state["status_1"] == 1,
                status_on,
                pick(scored_on, np.where(of_labs & ~undated, rows, -1)),
            ),
            "exception_ends_on": pick(
                said[EXCEPTION_UNTIL], np.where(state["exception"] == 1, exception_row, -1)
            ),
        }
    )
