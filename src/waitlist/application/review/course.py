"""One listing's page, whether it still waits or has ended, and the ways to find one."""

import unicodedata
from datetime import date

import attrs
import numpy as np

from waitlist.application.review.candidate import (
    CandidateDetails,
    candidate_details,
    typical_of_list,
)
from waitlist.application.review.decisions import latest_decisions, with_authors
from waitlist.application.review.scored_list import ScoredList, Since
from waitlist.application.review.worklists import ListReview, ordered, person
from waitlist.application.rows import Rows
from waitlist.application.score import forecast
from waitlist.application.units import units_of
from waitlist.application.workspace import Workspace
from waitlist.domain.events import CONTINUOUS_DIALYSIS, DIALYSIS, EXCEPTION, HOLD
from waitlist.domain.fields import LABS, PRESUMED, UPDATE_FIELDS, recorded
from waitlist.domain.forecast import PUBLISHED_DAYS
from waitlist.domain.history import History
from waitlist.domain.ports.store import Store
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.state import state_on
from waitlist.domain.table import DATE, TEXT, Ints, Table, is_missing

_ENDING = ("outcome", "removed_on", "died_on")
_COURSE = {"key": np.dtype(np.int64), "date": DATE}
_COURSE |= dict.fromkeys(["input", "value", "by", "note"], TEXT)
#: These events show as the changes of status that follow from them.
_AS_STATUS = [kind.name for kind in (DIALYSIS, CONTINUOUS_DIALYSIS, HOLD, EXCEPTION)]


def listing_details(
    work: Workspace,
    keys: Ints,
    run: int | None,
    on: date | None,
    since: Since | None,
    rules: ReviewRules,
) -> CandidateDetails:
    """A candidate's details. Someone who has left the list gets their course and no forecast."""
    store = work.store
    whole = store.history(keys=keys).until(work.day(on))
    ending = Table({name: recorded(whole.listings, name) for name in _ENDING})
    if has_ended := run is None and ending.filled(["removed_on"]).any():
        review, usual = _on_last_day(store, whole, rules), Table()
    else:
        review = ListReview.of(work, run, on, since, rules, keys)
        usual = typical_of_list(work, review.now)
    now = review.now
    found = candidate_details(review, usual, units_of(store, now.history), store)
    return attrs.evolve(
        found,
        summary=found.summary.assign(**ending.columns) if has_ended else found.summary,
        course=_course(store, now.history, work.day(on) if has_ended else now.on),
    )


def _on_last_day(store: Store, whole: History, rules: ReviewRules) -> ListReview:
    day = whole.listings["removed_on"][0].item()
    history = whole.until(day)
    scores = forecast(history, None, day, PUBLISHED_DAYS).rows.assign(key=history.listings["key"])
    last = ScoredList(day, None, None, PUBLISHED_DAYS, scores, history)
    return ListReview(last, None, rules, latest_decisions(store, last, rules.day))


def _course(store: Store, history: History, until: date) -> Rows:
    """One listing's changes of status and its events by date, with who entered each event."""
    keys, updates = history.listings["key"], history.updates
    entries = []
    for name in (name for name in UPDATE_FIELDS if name not in LABS and name in updates):
        said = updates.select(["date", name]).take(~is_missing(updates[name]))
        was = PRESUMED.get(name)
        for day, value in zip(said["date"].tolist(), said[name].tolist(), strict=True):
            if value != was:
                entries.append({"date": day, "input": name, "value": (was := value)})
    events = store.events(keys, batch=history.batch)
    events = events.take(~np.isin(events["kind"], _AS_STATUS))
    events = with_authors(store, events.take(events["date"] <= np.datetime64(until)))
    entries += [
        {"date": one["date"], "input": one["kind"], "value": one["text"] or "yes"}
        | {"by": one["by"], "note": one["note"]}
        for one in events.records()
    ]
    entries.sort(key=lambda entry: entry["date"])
    rows = [entry | {"key": keys[0]} for entry in entries]
    return Rows({n: np.array([row.get(n) for row in rows], kind) for n, kind in _COURSE.items()})


def those_who_left(store: Store, today: date) -> tuple[Rows, bool]:
    """Each listing that has ended, as on its last day, latest first; and if they are simulated."""
    history = store.history().until(today)
    history = history.take(~np.isnat(recorded(history.listings, "removed_on")))
    removed_on = recorded(history.listings, "removed_on")
    state = state_on(history, np.arange(len(history)), removed_on)
    table = state.select(["listing_id", "meld3", "listed_on", "source"]).assign(
        **person(state, history).drop("status", "absent").columns,
        **{name: recorded(history.listings, name) for name in (*_ENDING, "key")},
    )
    return ordered(table, -removed_on.astype(np.int64)), history.simulated


def listings_like(store: Store, text: str) -> tuple[Rows, bool]:
    """Those with every word of a text in their name or numbers; and if they are simulated."""
    history, names = store.history(), ("listing_id", "patient_id", "name")
    columns = {n: recorded(history.listings, n) for n in ("key", *names, "listed_on", *_ENDING)}
    words = [word for word in map(_plain, text.split()) if word]
    people = zip(*(columns[name] for name in names), strict=True)
    known = (" ".join(_plain(part or "") for part in person) for person in people)
    matches = [bool(words) and all(word in one for word in words) for one in known]
    found = Table(columns).take(np.array(matches, bool))
    return ordered(found, -found["listed_on"].astype(np.int64)), history.simulated


def _plain(text: str) -> str:
    """Without case, accents or punctuation, so that "obrien" finds O'Brien."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text))).casefold()
