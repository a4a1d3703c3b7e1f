"""One row per listing: how it ended, and its latest labs and scores."""

from datetime import date

import numpy as np

from waitlist.application.held import with_held
from waitlist.application.rows import Rows
from waitlist.domain.fields import LABS, PERSONAL_FIELDS, recorded
from waitlist.domain.flags import HELD, as_flags
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause, any_donor
from waitlist.domain.ports.store import Store
from waitlist.domain.scores import SCORES, score_flags, scores_of
from waitlist.domain.state import state_on
from waitlist.domain.table import TEXT, days_between, pick

_NAMES = {Cause.DEATH: "death", Cause.TRANSPLANT: "transplant"}
_OUTCOMES = {None: "waiting"} | {o: _NAMES.get(c, "other") for o, c in any_donor().items()}
_DESCRIBING = ("listed_on", "age_at_listing", "sex", "blood_type", "diagnosis", "centre")


def list_listings(store: Store, history: History, today: date) -> Rows:
    """Labs are the last before removal, or the latest up to today for someone still waiting."""
    rows, detail = np.arange(len(history)), recorded(history.listings, "outcome")
    removed_on = recorded(history.listings, "removed_on")
    last = history.last_update(*history.each_on(today))
    latest = np.fmax(history.end, pick(history.updates["date"], last))
    waiting = np.isnat(removed_on)
    state = state_on(history.corrected, rows, np.where(waiting, latest, removed_on))
    state = state.assign(**scores_of(state).columns)
    is_held = recorded(with_held(history, store).listings, "is_held") == 1
    days = days_between(state["listed_on"], np.where(waiting, history.end, removed_on))
    return Rows(
        {
            "listing_id": state["listing_id"],
            "outcome": np.array([_OUTCOMES[outcome] for outcome in detail], dtype=TEXT),
            "days": days.astype(np.int64),
            **state.select(["meld3", *SCORES, *LABS, "dialysis", "active"]).columns,
            **state.select(["exception", "status_1", "allocation_score"]).columns,
            **state.select(_DESCRIBING).columns,
            "removed_on": removed_on,
            "removal": detail,
            "died_on": recorded(history.listings, "died_on"),
            **state.select(["patient_id", "source", *PERSONAL_FIELDS]).columns,
            "flags": as_flags({HELD: is_held} | score_flags(state)),
        }
    )
