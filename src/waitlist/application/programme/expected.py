"""The model that a programme is compared with, and the events that it expects on each day."""

import enum
from datetime import date
from typing import Self

import attrs
import numpy as np

from waitlist.application.models import LoadedModel, database_id, model_entry
from waitlist.application.programme.measures import Period
from waitlist.application.workspace import Workspace
from waitlist.domain.features import features_on
from waitlist.domain.forecast import IncidenceByOutcome
from waitlist.domain.history import History
from waitlist.domain.landmarks import without_hindsight
from waitlist.domain.ledger import ModelEntry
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
    loaded.refuse_if_unfit_for(history)
    eves = period.quarters - 1
    begins = np.maximum(np.searchsorted(eves, spells["start"], side="right") - 1, 0)
    counts = np.searchsorted(eves[:-1], spells["stop"]) - begins
    spell = np.repeat(np.arange(len(spells)), counts.clip(0))
    quarter = begins[spell] + rank_in_run(run_starts(spell))
    start = np.maximum(spells["start"][spell], eves[quarter])
    stop = np.minimum(spells["stop"][spell], eves[quarter + 1])
    timed = (stop > start) & (stop >= period.days[0]) & (start < period.days[-1])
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
    return _by_day(chances, edges, start, stop, period)


def _by_day(
    chances: IncidenceByOutcome, edges: Ints, start: Ints, stop: Ints, period: Period
) -> dict[str, Floats]:
    """Past a model's horizon, its last hazard goes on."""
    names = [name for name in ("death", "transplant", "other") if name in chances]
    daily = hazards_of(np.stack([chances[name] for name in names], axis=1)) / np.diff(edges)
    starts = start[:, None] + edges[:-1]
    stops = np.minimum(np.column_stack([starts[:, 1:], stop]), stop[:, None])
    return {
        name: period.total(starts.ravel(), stops.ravel(), daily[:, cause].ravel())
        for cause, name in enumerate(names)
    }
