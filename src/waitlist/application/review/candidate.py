"""All that is shown about a candidate beyond their row of the list: curves, reasons and history."""

import operator
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import attrs
import numpy as np

from waitlist.application.models import LoadedModel
from waitlist.application.review.baselines import UNTREATED, Baseline, explainer_of, moves
from waitlist.application.review.conversation import conversation
from waitlist.application.review.scored_list import ScoredList
from waitlist.application.review.what_if import usual_scenarios
from waitlist.application.review.worklists import ListReview
from waitlist.application.rows import Rows
from waitlist.application.score import features_of
from waitlist.application.workspace import Workspace
from waitlist.domain.fields import (
    LAB_NOTES,
    LABS,
    STATUS_FIELDS,
    UPDATE_FIELDS,
    bound_of,
    kept,
    recorded,
)
from waitlist.domain.forecast import IncidenceByOutcome, chance_column, chance_in
from waitlist.domain.history import History
from waitlist.domain.ledger import Batch, RunEntry
from waitlist.domain.ports.models import HasPosterior
from waitlist.domain.ports.store import Store
from waitlist.domain.review.explanation import LATEST_LABS, Explainer, with_update
from waitlist.domain.review.inputs import inputs_of, typical
from waitlist.domain.state import last_recorded, state_on
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Floats,
    Ints,
    Table,
    is_missing,
    pick,
    positions,
    rank_in_run,
    run_starts,
)

#: A range holds the middle 90% of the forecasts that the training data supports.
RANGE = (0.05, 0.95)
#: Effects under a twentieth of a percentage point would show as 0.0.
SMALLEST_EFFECT = 0.0005
MOST_DRIVERS = 8
#: A report of the whole list shows this many of each candidate's updates and past forecasts.
MOST_UPDATES, MOST_RUNS = 40, 12

_OUTCOMES = ("death", "transplant", UNTREATED, "deceased_donor", "other", "waiting")
_RANGED = ("death", "transplant", UNTREATED)
_CURVE_POINTS = 14
_ROWS_SAMPLED_AT_ONCE = 2000


@attrs.frozen(kw_only=True)
class CandidateDetails:
    """Tables about one candidate or many, each in order of its `key` column.

    Chances are those within `day` days unless a table has a `day` of its own, and labs are in US
    units. With no trained model, the tables about the forecast are empty.
    """

    #: The run's number, or None if the forecasts are not stored.
    run_id: int | None
    on: date
    model_id: int | None
    simulated: bool
    day: int
    #: The day that `moves` compares with.
    since: date | None
    #: The unit in which the centre reports each lab.
    units: Mapping[str, str]
    #: The batches that `sources` names, by number.
    batches: Mapping[int, Batch]
    #: Each candidate's row of the list. Someone who has left it is shown as on their last day,
    #: with their `outcome`, `removed_on` and `died_on`.
    summary: Rows
    #: The chances by each `day`, with `death_low`, `death_high` and the like if known.
    forecast: Rows = attrs.field(factory=Rows)
    #: `death`, `transplant` and `other` on a finer grid of days.
    curves: Rows = attrs.field(factory=Rows)
    #: The inputs that matter most: `value`, `typical`, and the effect on each chance. The row
    #: `latest_labs` has MELD 3.0 as its value, beside that at the labs `before`.
    drivers: Rows = attrs.field(factory=Rows)
    #: The inputs that changed: `before`, `now`, and their share of each chance's change.
    moves: Rows = attrs.field(factory=Rows)
    #: `meld3` and the chances on record, and then with another `value` of each `input`.
    scenarios: Rows = attrs.field(factory=Rows)
    #: The columns of `Centre.benefit` for a living donor of the usual age, and the `crossing_day`
    #: from which more are alive with that graft. It is empty if the model knows no such gain.
    benefit: Rows = attrs.field(factory=Rows)
    #: The chance of being alive on each `day`, if `transplanted` now and if `waiting`.
    courses: Rows = attrs.field(factory=Rows)
    #: Dated results, with the `meld3` at the close of their day.
    updates: Rows = attrs.field(factory=Rows)
    #: Stored forecasts up to this day.
    past: Rows = attrs.field(factory=Rows)
    #: Each `input` with its `value`, its `date` and the `batch` that last changed that update.
    sources: Rows = attrs.field(factory=Rows)
    #: On one candidate's own page, each change of status and each event: its `date`, `input` and
    #: `value`, who it was entered `by`, and their `note`.
    course: Rows = attrs.field(factory=Rows)

    @property
    def tables(self) -> dict[str, Rows]:
        parts = attrs.asdict(self, recurse=False)
        return {name: part for name, part in parts.items() if isinstance(part, Rows)}


def typical_inputs(peers: Table, loaded: LoadedModel | None) -> Table:
    """One row of what is typical of the features of `peers`; no row if there are none."""
    inputs = inputs_of(loaded.model.features) if loaded and len(peers) else []
    return typical(peers, [name for one in inputs for name in one.shown.columns])


def typical_of_list(work: Workspace, now: ScoredList) -> Table:
    """What is typical of everyone waiting that day. It is cached for the next candidate's page."""
    usual = work.typical.get((now.on, now.model_id), Table())
    if now.loaded and not len(usual):
        peers = work.store.history(waiting_on=now.on).until(now.on)
        usual = typical_inputs(features_of(peers, now.on, now.loaded), now.loaded)
        work.typical.clear()
        work.typical[now.on, now.model_id] = usual
    return usual


def candidate_details(
    review: ListReview, usual: Table, units: Mapping[str, str], store: Store | None
) -> CandidateDetails:
    """Explain everyone under review against the `usual` inputs. Unstored people have no `store`."""
    now, day, parts = review.now, review.rules.day, {}
    if len(now):
        updates = _updates(now)
        parts = {"updates": updates, "sources": _sources(now)}
        if len(now) > 1:
            from_last = rank_in_run(run_starts(updates["row"][::-1]))[::-1]
            parts["updates"] = updates.take(from_last < MOST_UPDATES)
        if store:
            parts["past"] = _past(store, now, day)
        if now.loaded:
            parts |= _ModelTables(now, now.loaded, day).tables(review, usual)
    named = (
        np.unique(np.nan_to_num(parts["sources"]["batch"])).astype(int).tolist() if parts else []
    )
    return CandidateDetails(
        run_id=now.run_id,
        on=now.on,
        model_id=now.model_id,
        simulated=now.history.simulated,
        day=day,
        since=review.before.on if review.before is not None else None,
        units=units,
        batches={batch.id: batch for batch in store.batches(named)} if store else {},
        summary=Rows(review.table.columns),
        **{name: _keyed(part, now.keys) for name, part in parts.items()},
    )


@attrs.frozen(eq=False)
class _ModelTables:
    """The tables that come from the model. In each, `row` is a candidate's position in `now`."""

    now: ScoredList
    loaded: LoadedModel
    day: int

    def tables(self, review: ListReview, usual: Table) -> dict[str, Table]:
        """For a list they are made two at a time, the slowest first."""
        explainer = explainer_of(self.now, self.day)
        makers: list[Callable[[], dict[str, Table]]] = [
            lambda: conversation(self.now),
            lambda: {"drivers": self._drivers(explainer, usual, review.rules.meld3_rise)},
            lambda: {"moves": self._moves(explainer, review.baselines)},
            lambda: {"scenarios": self._scenarios(explainer)},
            lambda: {"forecast": self._forecast(), "curves": self._curves()},
        ]
        with ThreadPoolExecutor(min(2, len(self.now))) as pool:
            return dict(ChainMap(*pool.map(operator.call, makers)))

    def _drivers(self, explainer: Explainer, usual: Table, large_change: int) -> Table:
        if not len(usual):
            return Table()
        return _chief(explainer.drivers(self.now.history, self.now.features, usual), large_change)

    def _moves(self, explainer: Explainer, baselines: Sequence[Baseline]) -> Table:
        forecast = chance_column("death", self.day)
        earlier = [one for one in baselines if one.given is None or forecast in one.given]
        if not earlier:
            return Table()
        found = Table.concat([moves(explainer, self.now, one, self.day) for one in earlier])
        return _largest_first(found.take(_size(found) >= SMALLEST_EFFECT))

    def _forecast(self) -> Table:
        now = self.now
        chances = {
            name: np.column_stack([now.chance(name, day) for day in now.days])
            for name in _OUTCOMES
            if chance_column(name, self.day) in now.forecasts
        }
        return _by_day(chances | self._ranges(), np.array(now.days))

    def _curves(self) -> Table:
        """The days are closest together at first, where the curves bend most."""
        spread = max(self.now.days) * np.linspace(0, 1, _CURVE_POINTS + 1)[1:] ** 2
        days = np.union1d(np.ceil(spread).astype(np.int64), self.day)
        chances = self.loaded.model.chances(self.now.features, days.tolist())
        return _by_day(chances, days).select(["row", "day", "death", "transplant", "other"])

    def _ranges(self) -> dict[str, Floats]:
        model, days = self.loaded.model, self.now.days
        if not isinstance(model, HasPosterior):
            return {}
        names = [name for name in _RANGED if chance_column(name, self.day) in self.now.forecasts]
        bounds = np.empty((len(names), len(RANGE), len(self.now), len(days)))
        for start in range(0, len(self.now), _ROWS_SAMPLED_AT_ONCE):
            rows = slice(start, start + _ROWS_SAMPLED_AT_ONCE)
            samples = model.posterior_chances(self.now.features.take(rows), days)
            bounds[:, :, rows] = [np.quantile(samples[name], RANGE, axis=1) for name in names]
        return {
            f"{name}_{end}": bound
            for name, both in zip(names, bounds, strict=True)
            for end, bound in zip(("low", "high"), both, strict=True)
        }

    def _scenarios(self, explainer: Explainer) -> Table:
        """The chances are missing where the model does not read the input."""
        now, read = self.now, {one.name for one in explainer.inputs}
        cases: list[History | Table] = [now.features]
        asked = [("", np.arange(len(now)), np.full(len(now), np.nan))]
        for name, values in usual_scenarios(now.features):
            rows = np.flatnonzero(~is_missing(values[name]))
            asked.append((name, rows, values[name][rows]))
            cases.append(
                with_update(now.history.take(rows), np.datetime64(now.on), values.take(rows))
            )
        features, parts = explainer.features_of_each(cases), []
        for (name, rows, value), own, chances in zip(
            asked, features, explainer.chances_of_each(features), strict=True
        ):
            chances = chances * (1 if name in read or not name else np.nan)
            parts.append(
                explainer.effects(rows, name, chances, value=value).assign(meld3=own["meld3"])
            )
        return Table.concat(parts).select(["row", "input", "value", "meld3", *explainer.outcomes])


def _chief(drivers: Table, large_change: int) -> Table:
    """Each candidate's largest drivers, with the latest labs if they changed MELD 3.0 by much."""
    latest = drivers["input"] == LATEST_LABS
    scores = drivers.completed({"value": NUMBER, "before": NUMBER})  # some have no earlier labs
    now, before = (np.where(latest, scores[name], np.nan) for name in ("value", "before"))
    jumped = abs(now.astype(float) - before.astype(float)) >= large_change
    large = np.where(latest, jumped, _size(drivers) >= SMALLEST_EFFECT)
    drivers = _largest_first(drivers.take(large))
    chief = rank_in_run(run_starts(drivers["row"])) < MOST_DRIVERS
    return drivers.take(chief | (drivers["input"] == LATEST_LABS))


def _size(effects: Table) -> Floats:
    both = effects.select(["death", "transplant"])  # a model lacks a cause that it never saw
    return np.fmax.reduce([abs(effect) for effect in both.columns.values()])


def _largest_first(effects: Table) -> Table:
    """Death is the rarer outcome and the graver, so a point of it counts for three."""
    weight = np.fmax(3 * abs(effects["death"]), _size(effects))
    return effects.take(np.lexsort((-weight, effects["row"])))


def _by_day(chances: IncidenceByOutcome, days: Ints) -> Table:
    count = len(chances["death"])
    places = {"row": np.arange(count).repeat(len(days)), "day": np.tile(days, count)}
    return Table(places | {name: values.ravel() for name, values in chances.items()})


def _keyed(part: Table, keys: Ints) -> Rows:
    """Put each candidate's rows together, under their key."""
    part = part.completed({"row": NUMBER})
    part = part.take(np.argsort(part["row"], kind="stable"))
    return Rows({"key": keys[part["row"].astype(np.int64)], **part.drop("row").columns})


def _updates(now: ScoredList) -> Table:
    updates = now.history.updates
    labs = Table({lab: recorded(updates, lab) for lab in LABS})
    rows = np.flatnonzero(~np.isnan(list(labs.columns.values())).all(axis=0))
    labs = labs.assign(**updates.select(notes[0] for notes in LAB_NOTES.values()).columns)
    listing, days = updates["listing"][rows], updates["date"][rows]
    meld3 = state_on(now.history, listing, days)["meld3"]
    return Table({"row": listing, "date": days, **labs.take(rows).columns, "meld3": meld3})


def _sources(now: ScoredList) -> Table:
    """A row for each dated input of each candidate, then one for the day of listing.

    A value with no date came with the listing or, if it has no batch either, is presumed. What
    is not stored has batch 0.
    """
    history, state, rows = now.history, now.features, np.arange(len(now))
    updates, listed = history.updates, np.nan_to_num(recorded(history.listings, "batch"))
    batches = np.nan_to_num(recorded(updates, "batch"))
    span = history.first_update[rows], history.last_update(rows, state["on"])
    read = [one.name for one in inputs_of(now.loaded.model.features)] if now.loaded else []
    used, parts = {*LABS, "dialysis", *STATUS_FIELDS, *read}, []
    for name in (name for name in (*UPDATE_FIELDS, *kept(updates.names)) if name in used):
        update, values = last_recorded(updates, name, *span), state[name]
        at_listing = (update < 0) & history.listings.filled(history.listings.select([name]).names)
        part = {
            "row": rows,
            "input": np.full(len(rows), name, TEXT),
            "value": np.where(is_missing(values), np.array(None), values),
            "bound": bound_of(state, name),
            "date": pick(updates["date"], update),
            "batch": np.where(at_listing, listed, pick(batches, update)),
        }
        parts.append(Table(part).take(~is_missing(values) | (name in (*LABS, *read))))
    day = {"row": rows, "input": np.full(len(rows), "listing", TEXT), "date": state["listed_on"]}
    return Table.concat([*parts, Table(day | {"batch": listed.astype(float)})])


def _past(store: Store, now: ScoredList, day: int) -> Table:
    if len(now) == 1:
        stored = store.forecasts(keys=now.keys)
    else:
        stored = store.forecasts(runs=_spread(store.runs(whole_list=True), now.on))
    past = stored.select(["on", "run_id", "model_id", "look_back", "meld3"]).assign(
        row=positions(stored["key"], now.keys),
        **{name: chance_in(stored, name, day) for name in _RANGED},
    )
    past = past.take((past["row"] >= 0) & (past["on"] <= np.datetime64(now.on)))
    return past.take(np.argsort(past["on"], kind="stable"))


def _spread(runs: Sequence[RunEntry], on: date) -> list[int]:
    """Runs on different days, spaced over the year that ends `on` a day."""
    recent = [run for run in runs if on - timedelta(365) <= run.on <= on]
    last_run = {run.on: run for run in sorted(recent, key=lambda run: not run.look_back)}
    days = sorted(last_run)
    places = np.linspace(0, len(days) - 1, min(MOST_RUNS, len(days))).round().astype(int)
    return [last_run[days[place]].id for place in places]
