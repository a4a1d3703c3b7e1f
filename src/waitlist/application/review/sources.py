"""Where each input of a forecast came from."""

from collections.abc import Sequence

import numpy as np

from waitlist.application.review.snapshot import Snapshot
from waitlist.domain.extract import TYPED
from waitlist.domain.fields import LAB_NOTES, LABS, UPDATE_FIELDS, kept
from waitlist.domain.ledger import Batch
from waitlist.domain.review.inputs import in_words, label
from waitlist.domain.state import last_recorded
from waitlist.domain.table import TEXT, Column, Table, Texts, is_missing, pick, positions


def sources(now: Snapshot, batches: Sequence[Batch]) -> Table:
    """A row for each dated input of each candidate, then one for the facts of the listing.

    The origin is the batch that last changed the update, or the listing, that holds the value.
    """
    history, state, rows = now.history, now.features, np.arange(len(now))
    first, last = history.first_update[rows], history.last_update(rows, state["on"])
    used = {*LABS, "dialysis", "active", *(now.served.model.features if now.served else ())}
    parts = []
    for name in (name for name in (*UPDATE_FIELDS, *kept(history.updates.names)) if name in used):
        update = last_recorded(history.updates, name, first, last)
        origin = origins(pick(history.updates["batch"], update), batches)
        if name in history.listings:
            at_listing = (update < 0) & ~is_missing(history.listings[name])
            origin[at_listing] = "With the listing"
        origin[is_missing(origin) & ~is_missing(state[name])] = "Presumed: never recorded"
        dates = pick(history.updates["date"], update)
        parts.append(_part(label(name), _with_bound(name, state), dates, origin))
    listed = origins(history.listings["batch"], batches)
    described = np.full(len(now), "age, sex, diagnosis and the like", TEXT)
    return Table.concat([*parts, _part("The listing", described, state["listed_on"], listed)])


def origins(numbers: Column, batches: Sequence[Batch]) -> Texts:
    """Each batch number in words."""
    known = np.array([batch.id for batch in batches])
    place = positions(np.nan_to_num(numbers, nan=-1).astype(np.int64), known)
    return pick(np.array([_in_words(batch) for batch in batches], dtype=TEXT), place)


def _in_words(batch: Batch) -> str:
    if batch.format == TYPED:
        return f"Batch {batch.id}: entered by {batch.stamp.by} on {batch.stamp.at.date()}"
    return f"Batch {batch.id}: {batch.format} extract of {batch.extracted_on}, by {batch.stamp.by}"


def _with_bound(name: str, state: Table) -> Texts:
    words = in_words(name, state[name])
    if name not in LABS:
        return words
    bound = state.get(LAB_NOTES[name][0])
    return np.select([bound < 0, bound > 0], ["<", ">"], "").astype(TEXT) + words


def _part(name: str, value: Texts, dates: Column, origin: Texts) -> Table:
    named = {"row": np.arange(len(value)), "input": np.full(len(value), name, TEXT)}
    return Table(named | {"value": value, "date": dates, "origin": origin})
