"""One row per listing: how it ended, and its latest labs and scores."""

import numpy as np

from waitlist.application.rows import Rows
from waitlist.domain.fields import LABS
from waitlist.domain.history import History
from waitlist.domain.outcomes import DEFAULT_GROUPING, Cause
from waitlist.domain.scores import MELD_FAMILY
from waitlist.domain.state import state_on
from waitlist.domain.table import DATE, TEXT, pick

_NAMES = {Cause.DEATH: "death", Cause.TRANSPLANT: "transplant", Cause.LIVING_DONOR: "transplant"}
_OUTCOMES = {None: "waiting"} | {o: _NAMES.get(c, "other") for o, c in DEFAULT_GROUPING.items()}
_DESCRIBING = ("listed_on", "age_at_listing", "sex", "blood_type", "diagnosis", "centre")


def list_listings(history: History) -> Rows:
    """Labs are the last before removal, or the latest of all for someone still waiting."""
    rows, detail = np.arange(len(history)), history.listings.get("outcome", TEXT)
    removed_on = history.listings.get("removed_on", DATE)
    last = history.last_update(rows, np.full(len(rows), "9999-12-31", DATE))
    latest = np.fmax(history.end, pick(history.updates["date"], last))
    state = state_on(history, rows, np.where(np.isnat(removed_on), latest, removed_on))
    return Rows(
        {
            "listing_id": state["listing_id"],
            "outcome": np.array([_OUTCOMES[outcome] for outcome in detail], dtype=TEXT),
            "days": history.days,
            **state.select(["meld3", *MELD_FAMILY, *LABS, "dialysis", "active"]).columns,
            **state.select(_DESCRIBING).columns,
            "removed_on": removed_on,
            "removal": detail,
            **state.select(["patient_id", "source"]).columns,
        }
    )
