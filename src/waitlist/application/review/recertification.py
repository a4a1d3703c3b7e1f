"""What to send to the registry today."""

from datetime import date

import numpy as np

from waitlist.application.held import with_held
from waitlist.application.review.worklists import ordered, person
from waitlist.application.rows import Rows
from waitlist.application.score import features_of
from waitlist.domain.flags import as_flags, data_quality_flags
from waitlist.domain.ports.store import Store
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.scores import Shown, scores_of, scores_shown
from waitlist.domain.table import Table


def labs_due(store: Store, on: date, rules: ReviewRules) -> Rows:
    """Those waiting for whom something must be sent. This needs no run."""
    history = with_held(store.history(waiting_on=on).until(on), store)
    state = features_of(history, on)
    state = state.assign(**scores_of(state).columns)
    listed = state.select(["listing_id", *scores_shown(Shown.EVERYWHERE)]).assign(
        **rules.lab_schedule(state, history).columns,
        **person(state, history).columns,
        flags=as_flags(data_quality_flags(state, history)),
        source=state["source"],
    )
    return due_among(listed)


def due_among(listed: Table) -> Rows:
    """The rows with something `to_send`, most urgent first. A higher score is due today."""
    due = listed.take(listed["to_send"] != "")
    days_left = np.nan_to_num(due["days_left"], nan=-np.inf)
    return ordered(due, np.where(due["raised_score"] > 0, np.minimum(days_left, 0), days_left))
