"""Who has joined or left the list, or changed their standing on it, since an earlier list."""

import numpy as np

from waitlist.application.review.worklists import ListReview, is_absent, ordered, person
from waitlist.application.rows import Rows
from waitlist.application.score import features_of
from waitlist.domain.fields import recorded
from waitlist.domain.flags import as_flags
from waitlist.domain.history import History
from waitlist.domain.ports.store import Store
from waitlist.domain.scores import Shown, scores_of, scores_shown
from waitlist.domain.state import last_recorded, state_on
from waitlist.domain.table import Dates, Table, is_missing, pick, positions, unequal

#: Each part of a listing's standing, with what its beginning and its end are called.
_STANDING = {
    "absent": ("absent", "back"),
    "active": ("reactivated", "inactivated"),
    "status_1": ("status 1", "status 1 ended"),
    "exception": ("exception", "exception ended"),
}


def list_changes(review: ListReview, store: Store) -> Rows:
    """A row for each listing with a `change`, and the day of it.

    Someone who came and went between the two lists is both new and removed.
    """
    now, before = review.now, review.before
    assert before is not None
    came = store.listed_after(before.on, now.history.batch)
    earlier = _standing(
        state_on(before.history, *before.history.each_on(before.on)), before.history
    )
    was, has = earlier.pick(positions(now.keys, before.keys)), _standing(now.features, now.history)
    same = now.keys[~np.any([unequal(was[name], has[name]) for name in _STANDING], axis=0)]
    keys = np.setdiff1d(np.r_[now.keys, before.keys, came] if now.is_whole else now.keys, same)
    history = store.history(keys=keys, batch=now.history.batch)
    history = history.take(is_missing(recorded(history.listings, "merged_into"))).until(now.on)
    keys, removed_on = history.listings["key"], recorded(history.listings, "removed_on")
    state = features_of(history, now.on)

    was, has = earlier.pick(positions(keys, before.keys)), _standing(state, history)
    gone, is_new = ~np.isnat(removed_on), np.isnan(was["active"])
    kinds = {"new": is_new & (np.isin(keys, came) | before.is_whole), "removed": gone}
    days = [state["listed_on"], removed_on]
    for name, (begun, ended) in _STANDING.items():
        kinds[begun] = ~gone & (was[name] == 0) & (has[name] == 1)
        kinds[ended] = ~gone & (was[name] == 1) & (has[name] == 0)
        days += [_day_of(name, history, has)] * 2
    kind = np.argmax(list(kinds.values()), axis=0)
    scores = scores_of(state).select(scores_shown(Shown.EVERYWHERE))
    table = state.select(["listing_id"]).assign(
        **scores.columns,
        change=as_flags(kinds),
        changed_on=np.where(gone, removed_on, np.array(days)[kind, np.arange(len(keys))]),
        outcome=recorded(history.listings, "outcome"),
        **review.table.select([review.risk, "flags"]).pick(positions(keys, now.keys)).columns,
        **person(state, history).columns,
        source=state["source"],
        key=keys,
    )
    changed = table["change"] != ""
    return ordered(table.take(changed), table["changed_on"][changed], kind[changed])


def _standing(state: Table, history: History) -> Table:
    absent = is_absent(state, history).astype(float)
    return state.select(["on", *_STANDING]).assign(absent=absent)


def _day_of(name: str, history: History, standing: Table) -> Dates:
    """The day on which each listing's `name` took the value that it has, where that is recorded."""
    if name == "absent":
        return np.fmin(recorded(history.listings, "dropped_on"), standing["on"])
    updates, rows = history.updates, np.arange(len(history))
    values, listing = recorded(updates, name), updates["listing"]
    first, last = history.first_update[rows], history.last_update(rows, standing["on"])
    other = Table({name: np.where(values == standing[name][listing], np.nan, values)})
    later = np.arange(len(updates)) > last_recorded(other, name, first, last)[listing]
    since = np.flatnonzero(later & ~np.isnan(values))[::-1]  # so that the earliest is found
    return pick(updates["date"][since], positions(rows, listing[since]))
