"""The model that a programme is compared with, and the events that it expects on each day."""

import enum
from datetime import date
from typing import Self

import attrs
import numpy as np

from waitlist.application.models import LoadedModel, database_id, model_entry
from waitlist.application.programme.measures import Period
from waitlist.application.workspace import Workspace
from waitlist.domain.after_transplant import at_operation
from waitlist.domain.features import features_on
from waitlist.domain.history import History
from waitlist.domain.landmarks import without_hindsight
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.ports.models import after_transplant_of
from waitlist.domain.table import DATE, Floats, Ints, Table, rank_in_run, run_starts
from waitlist.survival.hazards import hazards_of

#: Each forecast is read on these days, and its hazard is taken as constant between them.
_EDGES = np.array([0, 1, 3, 7, 14, 30, 60, 92])


class Origin(enum.StrEnum):
    """What a model learned from, which decides what a ratio to it can show."""

    ELSEWHERE = "elsewhere"
    OWN_PAST = "this list, before the period"
    THIS_LIST = "this list"


@attrs.frozen
class Benchmark:
    """A stored model, and what it learned from."""

    model_id: int
    origin: Origin
    cohort: str | None

    @classmethod
    def chosen(cls, work: Workspace, model_id: int | None, first: date) -> Self | None:
        """That model, or else one from elsewhere, or else the current one, if there is any."""
        ours = database_id(work.store)

        def is_foreign(model: ModelEntry) -> bool:
            return bool(model.card.data.get("imported")) and model.card.data.get("database") != ours

        if model_id is None:
            models = work.store.models()
            models = [*filter(is_foreign, models)] or [one for one in models if one.current]
        else:
            models = [model_entry(work.store, model_id)]
        if not models:
            return None
        model = max(models, key=lambda one: (one.current, one.id))
        own = Origin.OWN_PAST if model.card.trained_until < first else Origin.THIS_LIST
        return cls(model.id, Origin.ELSEWHERE if is_foreign(model) else own, model.card.cohort)


def expected_on_the_list(
    loaded: LoadedModel, history: History, spells: Table, period: Period
) -> dict[str, Floats]:
    """By outcome, the events expected on each day of the period.

    A candidate is forecast on entry, and again on the eve of each calendar quarter. The
    forecast's hazard counts for as long as they in fact stayed. It is not renewed at each new lab,
    as labs are drawn when someone falls ill, and the wait between two would then look too safe.
    """
    eves = period.quarters - 1
    begins = np.maximum(np.searchsorted(eves, spells["start"], side="right") - 1, 0)
    counts = np.searchsorted(eves[:-1], spells["stop"]) - begins
    spell = np.repeat(np.arange(len(spells)), counts.clip(0))
    quarter = begins[spell] + rank_in_run(run_starts(spell))
    start = np.maximum(spells["start"][spell], eves[quarter])
    stop = np.minimum(spells["stop"][spell], eves[quarter + 1])
    timed = period.overlaps(start, stop)
    listing, start, stop = spells["listing"][spell[timed]], start[timed], stop[timed]
    if not len(listing):
        return {}

    # A model that knows this centre by name would expect of it whatever it has been doing.
    known = without_hindsight(history)
    known = attrs.evolve(known, listings=known.listings.drop("centre", "region"))
    model = loaded.model
    edges = np.unique(np.minimum(_EDGES, model.horizon))
    features = features_on(known, listing, start.astype(DATE), model.features)
    chances = model.chances(features, edges[1:].tolist())
    names = [name for name in ("death", "transplant", "other") if name in chances]
    hazards = hazards_of(np.stack([chances[name] for name in names], axis=1)).swapaxes(0, 1)
    return {
        name: _by_day(hazard, edges, start, stop, period)
        for name, hazard in zip(names, hazards, strict=True)
    }


def expected_after_transplant(
    loaded: LoadedModel, history: History, recipients: Table, period: Period
) -> Floats | None:
    """The deaths expected on each day, of recipients who are at risk from `start` to `stop`."""
    model = after_transplant_of(loaded.model)
    theirs = recipients.take(period.overlaps(recipients["start"], recipients["stop"]))
    if model is None or not len(theirs):
        return None
    edges = np.unique(np.minimum(model.edges, model.horizon))
    hazard = np.diff(model.cumulative_hazard(at_operation(history, theirs), edges.tolist()))
    return _by_day(hazard, edges, theirs["start"], theirs["stop"], period)


def _by_day(hazard: Floats, edges: Ints, start: Ints, stop: Ints, period: Period) -> Floats:
    """Spread each row's `hazard` between the `edges`, counted from its start. The last goes on."""
    starts = start[:, None] + edges[:-1]
    stops = np.minimum(np.column_stack([starts[:, 1:], stop]), stop[:, None])
    return period.total(starts.ravel(), stops.ravel(), (hazard / np.diff(edges)).ravel())
