"""What a forecast is compared with, and which inputs have moved it since."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.application.models import LoadedModel
from waitlist.application.review.scored_list import ScoredList
from waitlist.application.score import features_of
from waitlist.domain.features import features_on
from waitlist.domain.fields import LAB_NOTES, recorded
from waitlist.domain.forecast import chance_column, chance_columns, chance_in
from waitlist.domain.history import History
from waitlist.domain.review.explanation import Explainer
from waitlist.domain.review.inputs import inputs_of
from waitlist.domain.table import DATE, Column, Dates, Floats, Ints, Table, positions

UNTREATED = "death_without_transplant"
EXPLAINED = ("death", "transplant", UNTREATED)


@attrs.frozen(eq=False)
class Baseline:
    """Some candidates as they were, each `on` a day of their own."""

    history: History
    on: Dates
    #: The model of today, whose features are made.
    loaded: LoadedModel | None
    #: What a run forecast on that day, with its model. Without a run it is worked out now.
    given: Table | None = None
    model_id: int | None = None

    @classmethod
    def on_days(cls, history: History, days: Dates, loaded: LoadedModel | None) -> Self:
        days = np.fmax(days, history.listings["listed_on"])
        return cls(history.followed_to(days), days, loaded)

    @property
    def keys(self) -> Ints:
        return self.history.listings["key"]

    @cached_property
    def features(self) -> Table:
        needed = self.loaded.model.features if self.loaded else ()
        return features_on(self.history, np.arange(len(self.history)), self.on, needed)

    def forecasts(self, day: int) -> Table:
        """`key`, `on`, `meld3` and the chances by a day."""
        if self.given is not None:
            return self.given
        chances = self.loaded.model.chances(self.features, [day]) if self.loaded else {}
        scores = self.features.select(["on", "meld3"])
        return scores.assign(key=self.keys, **chance_columns(chances, (day,)))

    def take(self, rows: Column) -> Self:
        given = None if self.given is None else self.given.take(rows)
        return attrs.evolve(self, history=self.history.take(rows), on=self.on[rows], given=given)


def baselines(now: ScoredList, before: ScoredList) -> list[Baseline]:
    """The earlier list; and their first labs, for those who had no labs on it or were not on it."""
    scored = ~np.isnan(before.forecasts["meld3"])
    first_labs = _day_of_first_labs(now.history)
    is_new = ~np.isin(now.keys, before.keys[scored]) & ~np.isnan(now.forecasts["meld3"])
    if not before.is_whole:
        is_new &= first_labs > np.datetime64(before.on)
    earlier = before.take(np.isin(before.keys, now.keys[~is_new]))
    days = np.full(len(earlier), earlier.on, DATE)
    found = [
        Baseline(earlier.history, days, now.loaded, earlier.forecasts, earlier.model_id),
        Baseline.on_days(now.history.take(is_new), first_labs[is_new], now.loaded),
    ]
    return [one for one in found if len(one.history)]


def _day_of_first_labs(history: History) -> Dates:
    """The day by which each lab that a listing has had been reported once."""
    updates, day = history.updates, history.listings["listed_on"].copy()
    for lab, (_, delay) in LAB_NOTES.items():
        drawn = np.flatnonzero(~np.isnan(recorded(updates, lab)))
        listings, first = np.unique(updates["listing"][drawn], return_index=True)
        waited = np.nan_to_num(recorded(updates, delay)[drawn[first]]).astype("timedelta64[D]")
        day[listings] = np.maximum(day[listings], updates["date"][drawn[first]] + waited)
    return day


def explainer_of(now: ScoredList, day: int, scores: tuple[str, ...] = ()) -> Explainer:
    """It explains the chances by `day` that `now` has, and any `scores`."""
    model = now.loaded and now.loaded.model
    outcomes = [name for name in EXPLAINED if model and chance_column(name, day) in now.forecasts]

    def chances(features: Table) -> Floats:
        found = model.chances(features, [day]) if model else {}
        return np.column_stack([*(found[n] for n in outcomes), *(features[n] for n in scores)])

    return Explainer(
        inputs_of([*(model.features if model else ()), *scores]),
        [*outcomes, *scores],
        lambda history: features_of(history, now.on, now.loaded),
        chances,
    )


def moves(explainer: Explainer, now: ScoredList, baseline: Baseline, day: int) -> Table:
    """Each input's share of the change since a baseline, which may have had another model.

    `row` is a candidate's position in `now`.
    """
    rows = positions(baseline.keys, now.keys)
    then, features = baseline.features, now.features.take(rows)
    found = [explainer.moves(baseline.history, then, now.history.take(rows), features)]
    if baseline.given is not None and baseline.model_id not in (None, now.model_id):
        given = [
            chance_in(baseline.given, name, day) if name in EXPLAINED else then[name]
            for name in explainer.outcomes
        ]
        was, has = (np.full(len(rows), each.model_id) for each in (baseline, now))
        effect, every = explainer.chances(then) - np.column_stack(given), np.arange(len(rows))
        found.append(explainer.effects(every, "model", effect, before=was, now=has))
    shares = Table.concat(found)
    return shares.assign(row=rows[shares["row"]])
