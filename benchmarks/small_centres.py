"""The default model at one centre, alone and pooled, on simulated lists with known true risks.

    python -m benchmarks.small_centres [sizes] [ranges] [pooling]

`registry` is the product's simulator, and `second` is benchmarks/second_simulator.py. Models
forecast everyone who waits on the last day of a large list, and learn from parts of that list. The
model was tuned on seeds 1 to 5, and nothing here uses those.
"""

import sys
from collections.abc import Iterator
from datetime import date

import attrs
import numpy as np

from benchmarks import second_simulator
from benchmarks.limit import OUTCOMES, true_chances
from benchmarks.listing_rows import DAYS
from benchmarks.measuring import print_table
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.features import SEQUENCE, features_on
from waitlist.domain.history import History
from waitlist.domain.ports.models import CompetingRiskModel
from waitlist.domain.table import DATE, Table
from waitlist.record.unstored import history_of
from waitlist.research.simulation import PRESETS, simulate
from waitlist_adapters.models import ModelBackends

#: Few who wait have a high score, so a list must be this long to show calibration among them.
TODAY, LISTINGS, PATHS = date(2021, 3, 2), 36_000, 20
#: By size, how many separate lists are averaged.
SIZES = {300: 16, 700: 8, 1500: 6}
CENTRES, EACH, POOLED_SEEDS = 12, 300, (31, 32)
PROPORTIONAL_COX = {"model": "cox", "horizon": max(DAYS), "settings": {"windows": []}}
BACKENDS = ModelBackends()


@attrs.frozen(eq=False)
class World:
    """A list, the features of those who wait, and their truth as (rows, `OUTCOMES`, `DAYS`)."""

    history: History
    now: Table
    truth: np.ndarray

    @classmethod
    def of(cls, name: str, seed: int, centres: int = 1) -> "World":
        if name == "registry":
            settings = attrs.evolve(PRESETS[name], centres=centres)
            made = simulate(LISTINGS, seed=seed, until=TODAY, settings=settings)
            history, truth = history_of(made.extract), true_chances(made, PATHS)
        else:
            choices = {"centres": centres, "scheduled": name == "second"}
            made = second_simulator.simulate(LISTINGS, seed=seed, until=TODAY, **choices)
            untreated = made.incidence_at_end(DAYS, paths=PATHS, transplants=False)[:, :1]
            history = made.history
            truth = np.hstack([made.incidence_at_end(DAYS, paths=PATHS)[:, :2], untreated])
        today = np.full(len(made.waiting), TODAY, DATE)
        return cls(history, features_on(history, made.waiting, today, SEQUENCE), truth)

    def errors(self, forecasts: np.ndarray, weight: np.ndarray | float = 1) -> np.ndarray:
        """The mean squared error of each outcome, over any leading axis too."""
        squares = weight * (forecasts - self.truth) ** 2
        return np.moveaxis(squares, -2, 0).reshape(len(OUTCOMES), -1).mean(1)


def train(history: History, **choices) -> CompetingRiskModel:
    plan = TrainingPlan(**choices)
    return plan.train(BACKENDS, plan.rows_of(BACKENDS, history))


def forecast(model: CompetingRiskModel, rows: Table) -> np.ndarray:
    """Cox's death without a transplant is the usual one, with transplants censored."""
    chances = dict(model.chances(rows, DAYS))
    if OUTCOMES[2] not in chances:
        chances[OUTCOMES[2]] = model.single_cause_risk(rows, DAYS)[:, 0]
    return np.stack([chances[name] for name in OUTCOMES], axis=1)


def _listed(values: np.ndarray, form: str) -> str:
    return ", ".join(format(value, form) for value in values)


def sizes() -> None:
    """Errors beside landmark Cox's, and the true death without a transplant over that forecast."""

    def rows(name: str) -> Iterator[list[str]]:
        world = World.of(name, seed=30)
        order = np.random.default_rng(0).permutation(LISTINGS)
        bands = (
            np.digitize(world.now["severity"], [15, 25]),
            np.digitize(world.now["lab_age"], [30, 180]),
        )
        for size, count in SIZES.items():
            lists = [
                world.history.take(np.sort(own)) for own in order[: size * count].reshape(count, -1)
            ]
            ours, cox = (
                np.array([forecast(train(each, **choices), world.now) for each in lists])
                for choices in ({}, PROPORTIONAL_COX)
            )
            true, given = world.truth[:, 2], ours.mean(axis=0)[:, 2]
            by_band = [
                np.bincount(band, true[:, 1]) / np.bincount(band, given[:, 1]) for band in bands
            ]
            yield [
                f"`{name}`, {size:,}",
                *(_listed(world.errors(each) ** 0.5, ".3f") for each in (ours, cox)),
                *(_listed(each, ".2f") for each in (true.sum(0) / given.sum(0), *by_band)),
            ]

    header = ["List", "Default", "Landmark Cox", "By day", "By MELD", "By age of labs"]
    names = ("registry", "second", "second, labs at listing")
    print_table(header, (row for name in names for row in rows(name)))


def ranges() -> None:
    """How often the 90% range holds the true chance, which also knows what the record does not."""

    def row(name: str, size: int) -> list[str]:
        world, held = worlds[name], []
        for own in np.random.default_rng(0).permutation(LISTINGS)[: 4 * size].reshape(4, -1):
            drawn = train(world.history.take(np.sort(own))).posterior_chances(world.now, DAYS)
            low, high = np.quantile(np.stack([drawn[n] for n in OUTCOMES], 1), [0.05, 0.95], axis=2)
            held.append(np.mean((low <= world.truth) & (world.truth <= high), axis=(0, 2)))
        return [f"`{name}`, {size:,}", _listed(np.mean(held, axis=0), ".0%")]

    worlds = {name: World.of(name, seed=30) for name in ("registry", "second")}
    print_table(["List", "Holds the truth"], (row(n, s) for n in worlds for s in (300, 1500)))


def pooling() -> None:
    """Twelve centres: each one's own model, its pooled model, and one model of all their rows."""

    def row(name: str) -> list[str]:
        worlds = (World.of(name, seed, CENTRES) for seed in POOLED_SEEDS)
        errors = np.mean([_own_pooled_and_all(world) for world in worlds], axis=0)
        own, pooled, together = errors
        way = (own - pooled) / (own - together)
        return [f"`{name}`", *(_listed(each**0.5, ".4f") for each in errors), _listed(way, ".0%")]

    header = ["List", "Own rows", "Pooled", "All the rows", "Of the way"]
    print_table(header, map(row, ("second", "registry")))


def _own_pooled_and_all(world: World) -> list[np.ndarray]:
    order = np.random.default_rng(0).permutation(LISTINGS)
    centre = world.history.listings["centre"][order]
    rows = {name: np.sort(order[centre == name][:EACH]) for name in sorted(set(centre))}
    models = {name: train(world.history.take(own)) for name, own in rows.items()}
    own, pooled, weight = np.zeros((3, *world.truth.shape))
    for name, model in models.items():
        sources = tuple(other for other in models.values() if other is not model)
        here = world.now["centre"] == name
        weight[here] = len(here) / here.sum() / len(models)  # each centre counts alike
        own[here] = forecast(model, world.now.take(here))
        joined = train(world.history.take(rows[name]), sources=sources)
        pooled[here] = forecast(joined, world.now.take(here))
    everyone = world.history.take(np.sort(np.concatenate(list(rows.values()))))
    return [world.errors(e, weight) for e in (own, pooled, forecast(train(everyone), world.now))]


if __name__ == "__main__":
    for part in sys.argv[1:] or ["sizes", "ranges", "pooling"]:
        {"sizes": sizes, "ranges": ranges, "pooling": pooling}[part]()
