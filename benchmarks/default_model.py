"""The default model against its peers and the limit, on simulated lists with known true risks.

    python -m benchmarks.default_model [large] [small] [recalibration] [timing]
        [--first-release PYTHON] [--cache FOLDER]

`--first-release` is an interpreter that has waitlist 0.1.0, whose default is then a peer. Slow
results are kept in `--cache`; delete a file there to measure it again. The model was tuned on seed
1 of variants of `mash`; the three large lists also guided a few choices of design.
"""

import argparse
import functools
import pickle
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path

import attrs
import numpy as np

import waitlist
from benchmarks import peers
from benchmarks.limit import OUTCOMES, limit, true_chances, waiting_now
from benchmarks.listing_rows import DAYS, Problem, draw
from benchmarks.measuring import duration, print_table
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.features import SEQUENCE, features_on
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.models import CompetingRiskModel
from waitlist.domain.table import TEXT, Table
from waitlist.record.unstored import history_of
from waitlist.research.simulation import PRESETS, SimulatedList, simulate
from waitlist_adapters.models import ModelBackends
from waitlist_adapters.models.encoding import Encoding

TODAY = date(2021, 3, 2)
LISTINGS = 17_551
BACKENDS = ModelBackends()
OPTIONS = argparse.Namespace(first_release=None, cache=None)

_FIRST_RELEASE = """
import pickle, sys
from waitlist.application.train import TrainingPlan, fit_history
from waitlist.domain.history import History
from waitlist.domain.table import Table
from waitlist_adapters.models import ModelBackends
history = History(*map(Table, pickle.load(sys.stdin.buffer)))
sys.stdout.buffer.write(ModelBackends().save(fit_history(ModelBackends(), history, TrainingPlan())))
"""


@attrs.frozen
class World:
    """A simulated list. Models forecast everyone who waits on its last day."""

    preset: str
    seed: int
    centres: int | None = None

    def __str__(self) -> str:
        return f"`{self.preset}`, seed {self.seed}"

    @functools.cached_property
    def simulated(self) -> SimulatedList:
        settings = attrs.evolve(PRESETS[self.preset], centres=self.centres)
        return simulate(LISTINGS, seed=self.seed, until=TODAY, settings=settings)

    @functools.cached_property
    def history(self) -> History:
        return history_of(self.simulated.extract)

    @functools.cached_property
    def now(self) -> Table:
        return waiting_now(self.simulated)[1]

    def kept(self, name: str, work: Callable[[], object]):
        if OPTIONS.cache is None:
            OPTIONS.cache = Path(tempfile.mkdtemp())
        file = OPTIONS.cache / f"{self.preset}-{self.seed}-{name}.pickle"
        if not file.exists():
            file.write_bytes(pickle.dumps(work()))
        return pickle.loads(file.read_bytes())

    def errors(self, forecast: np.ndarray) -> np.ndarray:
        """The mean squared error of each of the first `OUTCOMES`, over rows and `DAYS`."""
        return np.mean((forecast - self.truth[:, : forecast.shape[1]]) ** 2, axis=(0, 2))

    @functools.cached_property
    def truth(self) -> np.ndarray:
        return self.kept("truth", lambda: true_chances(self.simulated, paths=100))

    @property
    def limit(self) -> np.ndarray:
        return self.kept("limit", lambda: limit(self.simulated))

    @property
    def default(self) -> CompetingRiskModel:
        return self.kept("default", lambda: train(self.history))

    def parts(self, size: int, count: int) -> Iterator[History]:
        """Smaller lists of other patients each, from the same centre and years."""
        order = np.random.default_rng(self.seed).permutation(LISTINGS)[: size * count]
        return (self.history.take(np.sort(own)) for own in np.split(order, count))


LARGE = (World("registry", 11), World("scarce", 14), World("volatile", 15))
CENTRES = tuple(World(name, 21 + n, 1) for n, name in enumerate(["registry", "scarce", "volatile"]))


def train(history: History, **choices) -> CompetingRiskModel:
    plan = TrainingPlan(**choices)
    return plan.train(BACKENDS, plan.rows_of(BACKENDS, history))


def first_release(history: History) -> CompetingRiskModel:
    tables = pickle.dumps([dict(history.listings.columns), dict(history.updates.columns)])
    command = [OPTIONS.first_release, "-I", "-c", _FIRST_RELEASE]
    return BACKENDS.load(subprocess.check_output(command, input=tables))


def forecast(model: CompetingRiskModel, rows: Table) -> np.ndarray:
    """In the shape (rows, the `OUTCOMES` that the model gives, `DAYS`)."""
    chances = model.chances(rows, DAYS)
    return np.stack([chances[name] for name in OUTCOMES if name in chances], axis=1)


def large() -> None:
    """Root mean squared errors at 17,551 listings, and how far the default is toward the limit."""
    header = ["List", "Model", "Death", "Transplant", "Death without a transplant", "Its mean"]
    print_table(header, (row for world in LARGE for row in _large(world)))


def _large(world: World) -> Iterator[list[str]]:
    makers = {
        "Landmark Cox": lambda: _backend(world, "cox"),
        "Forest": lambda: _backend(world, "rsf"),
        "Gradient boosting": lambda: _peer(world, peers.boosted_hazards),
        "pycox DeepHit": lambda: _peer(world, peers.pycox_deephit),
    }
    if OPTIONS.first_release:
        makers["Default of 0.1.0"] = lambda: forecast(first_release(world.history), world.now)
    found = {name: world.kept(name, make) for name, make in makers.items()}
    found |= {"Default": forecast(world.default, world.now), "The limit": world.limit}
    for name, chances in found.items():
        cells = [f"{error**0.5:.4f}" for error in world.errors(chances)]
        if chances.shape[1] > 2:
            cells += [f"{chances[:, 2, -1].mean() / world.truth[:, 2, -1].mean():.3f} of the truth"]
        yield [str(world), name, *cells, *[""] * (4 - len(cells))]
    if OPTIONS.first_release:
        old, new, least = (world.errors(chances)[:2] for chances in list(found.values())[-3:])
        way = [f"{share:.0%}" for share in (old - new) / (old - least)]
        yield [str(world), "Of the way from 0.1.0 to the limit", *way, "", ""]


def _backend(world: World, name: str) -> np.ndarray:
    """Follow-up is cut at the last day forecast, which suits these models best.

    Their death without a transplant is the usual one, with transplants censored.
    """
    model = train(world.history, model=name, horizon=max(DAYS))
    censored = model.single_cause_risk(world.now, DAYS)[:, :1]
    return np.concatenate([forecast(model, world.now), censored], axis=1)


def _peer(world: World, model: Callable[[Problem, int], np.ndarray]) -> np.ndarray:
    """Another library on the default's own rows and encoded features."""
    rows = TrainingPlan(horizon=max(DAYS)).rows_of(BACKENDS, world.history)
    encoding = Encoding.fit(rows.inputs, rows.patient)
    x, x_new = (encoding.apply(each).astype(np.float32) for each in (rows.inputs, world.now))
    cause = np.where(rows.cause == Cause.LIVING_DONOR, Cause.TRANSPLANT, rows.cause)
    problem = Problem(x, rows.days, cause, x_new, world.truth[:, :2], rows.patient)
    return model(problem, world.seed)[:, :2]


def small() -> None:
    """Root mean squared errors of a centre's own model, over six lists of 300 listings."""
    makers = {"Default of 0.1.0": first_release} if OPTIONS.first_release else {}

    def rows(world: World) -> Iterator[list[str]]:
        for name, make in (makers | {"Default": train}).items():
            yield [
                str(world),
                name,
                *_mean_errors(world, map(make, world.parts(300, 6)), world.now),
            ]

    print_table(["List", "Model", "Death", "Transplant"], (r for w in CENTRES for r in rows(w)))


def recalibration() -> None:
    """A registry's model at a centre that it never saw, over six lists of 300 listings."""

    def elsewhere(rows: Table) -> Table:
        return rows.assign(centre=np.full(len(rows), "elsewhere", TEXT))

    def recalibrated(model: CompetingRiskModel, history: History) -> CompetingRiskModel:
        landmarks = TrainingPlan().landmarks(history)
        features = elsewhere(landmarks.features(SEQUENCE))
        return BACKENDS.recalibrated(model, landmarks.with_inputs(features, features))

    def rows(model: CompetingRiskModel, world: World) -> Iterator[list[str]]:
        fitted = (recalibrated(model, history) for history in world.parts(300, 6))
        for name, models in (("As imported", [model]), ("Recalibrated", fitted)):
            yield [str(world), name, *_mean_errors(world, models, elsewhere(world.now))]

    pairs = zip(LARGE, CENTRES, strict=True)
    header = ["List", "Model", "Death", "Transplant"]
    print_table(header, (row for source, world in pairs for row in rows(source.default, world)))


def _mean_errors(world: World, models, rows: Table) -> list[str]:
    errors = np.mean([world.errors(forecast(model, rows))[:2] ** 0.5 for model in models], axis=0)
    return [f"{error:.4f}" for error in errors]


def timing() -> None:
    """Processor time of `waitlist.fit` beside a forest's, and of serving."""
    problem, world = draw("mash", 12), LARGE[0]

    def fit() -> np.ndarray:
        return waitlist.fit(problem.x, problem.days, problem.cause).incidence(problem.x_new, DAYS)

    rows = []
    for name, work in (("forests", lambda: peers.sksurv_forest(problem, 0)), ("default", fit)):
        start = time.process_time()
        errors = ", ".join(f"{error:.4f}" for error in problem.rmse(work()))
        taken = duration(time.process_time() - start)
        rows += [[f"Fit 17,551 rows and forecast 4,000: {name}", f"{taken}; RMSE {errors}"]]

    model, one = world.default, world.history.take(world.simulated.waiting[:1])
    many = world.now.take(np.arange(29_000) % len(world.now))

    def serve_one() -> object:
        features = features_on(one, np.zeros(1, int), one.end, model.features)
        return model.chances(features, DAYS), model.flags(features)

    for name, work, repeats in (
        ("Forecast 29,000", lambda: model.chances(many, DAYS), 3),
        ("Features, forecast and flags of one", serve_one, 200),
    ):
        taken = min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))
        rows += [[name, duration(taken)]]
    print_table(["Work", "Time"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (large, small, recalibration, timing)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--first-release", metavar="PYTHON")
    parser.add_argument("--cache", type=Path, metavar="FOLDER")
    for name in parser.parse_args(namespace=OPTIONS).parts or parts:
        parts[name]()
