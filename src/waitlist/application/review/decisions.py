"""What the team last decided about each candidate, and the risk that it had before it."""

import numpy as np

from waitlist.application.review.baselines import Baseline
from waitlist.application.review.scored_list import ScoredList
from waitlist.domain.events import REFERRAL
from waitlist.domain.forecast import chance_in
from waitlist.domain.ports.store import Store
from waitlist.domain.table import DATE, NUMBER, TEXT, Table, pick, positions, run_ends

#: The columns that say what was decided, and those of the risk at the time.
DECISION = {"decision": TEXT, "decided_on": DATE, "decided_by": TEXT, "decision_note": TEXT}
AT_DECISION = {"meld3": NUMBER, "death": NUMBER}


def latest_decisions(store: Store, now: ScoredList, day: int) -> Table:
    """The latest decision about each `key` that has one.

    The risk comes from the facts known when it was entered, and from the model of `now`, so that
    neither a later result nor another model can hide or feign a rise.
    """
    said = store.events(now.keys, kind=REFERRAL.name, batch=now.history.batch)
    said = said.take(said["date"] <= np.datetime64(now.on))
    if not len(said):
        return Table()
    latest = with_authors(store, said.take(run_ends(said["key"])))
    history = store.history_as_known(latest["key"], latest["said_in"].astype(np.int64))
    days = latest["date"][positions(history.listings["key"], latest["key"])]
    then = Baseline.on_days(history, days, now.loaded).forecasts(day)
    then = then.pick(positions(latest["key"], then["key"]))
    return Table(
        {
            "key": latest["key"],
            "decision": latest["text"],
            "decided_on": latest["date"],
            "decided_by": latest["by"],
            "decision_note": latest["note"],
            "meld3": then["meld3"],
            "death": chance_in(then, "death", day),
        }
    )


def with_authors(store: Store, events: Table) -> Table:
    """Some events with who entered each, as `by`, and the `note` that they gave."""
    keys, numbers = events["key"], events["said_in"].astype(np.int64)
    authors = {batch.id: batch.stamp.by for batch in store.batches(np.unique(numbers).tolist())}
    notes = store.notes("reason", np.unique(keys)).completed({"key": NUMBER, "batch": NUMBER})
    place = {(note["key"], note["batch"]): at for at, note in enumerate(notes.records())}
    noted = [place.get(pair, -1) for pair in zip(keys.tolist(), numbers.tolist(), strict=True)]
    return events.assign(
        by=np.array([authors[number] for number in numbers.tolist()], TEXT),
        note=pick(notes["reason"], np.array(noted, np.int64)),
    )
