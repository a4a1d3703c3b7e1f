"""The store beside its peers at national size, and what a year of nightly runs costs.

python -m benchmarks.scale [--listings 230000] [--databases SQLite PostgreSQL]
"""

import argparse
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import cache, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import sqlalchemy as sa

import waitlist
from benchmarks.measuring import (
    WAITLIST,
    call_cost,
    duration,
    print_table,
    process_cost,
    seconds_of,
)
from benchmarks.stores import KINDS, ON, databases, simulated_files

PANDAS = "import pandas as pd, sqlalchemy as sa\nengine = sa.create_engine({url!r})"
PANDAS_INGEST = """
for name in ("listings", "updates"):
    pd.read_csv(f"{files}/{{name}}.csv").to_sql(name, engine, index=False)
"""
PANDAS_READ = """
pd.read_sql(
    "SELECT * FROM listings JOIN updates USING (listing_id) WHERE removed_on IS NULL", engine
)
"""
OURS = "import waitlist\ncentre = waitlist.connect({url!r})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listings", type=int, default=230_000)
    parser.add_argument("--databases", nargs="+", default=KINDS, choices=KINDS)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        header = ["Work", "Database", "Ours", "Peer", "Peer ÷ ours"]
        print_table(header, rows(Path(scratch), arguments.listings, arguments.databases))


def rows(folder: Path, listings: int, kinds: list[str]) -> Iterator[list[str]]:
    files, model = simulated_files(folder, listings), folder / "model.safetensors"
    with waitlist.connect(":memory:") as centre:
        centre.ingest(simulated_files(folder, 17_551))
        centre.train()
        centre.export_model(model)
    for kind in kinds:
        with databases(kind, folder) as new:
            for work, ours, peer, ratio in (*bulk(new, files, model), *nightly(new, model)):
                yield [work, kind, ours, peer, f"{ratio:.2f}" if ratio else ""]
    yield meld3_on_a_million_rows()


def bulk(new: Callable[[], str], files: Path, model: Path) -> Iterator[tuple]:
    theirs, ours = new(), new()
    peer = call_cost(PANDAS.format(url=theirs), PANDAS_INGEST.format(files=files))
    for how, cost in {
        "Python": call_cost(OURS.format(url=ours), f"centre.ingest({str(files)!r})"),
        "command": process_cost(WAITLIST, "ingest", files, "--db", new())[0],
    }.items():
        yield f"`ingest`, {how}", cost, peer, peer.seconds / cost.seconds

    with waitlist.connect(ours) as centre:
        centre.import_model(model)
        peer = min(call_cost(PANDAS.format(url=theirs), PANDAS_READ) for _ in range(3))
        python = partial(call_cost, OURS.format(url=ours), f"centre.score(on='{ON}')")
        command = [WAITLIST, "score", "--on", ON, "--format", "csv", "--db", ours]
        costs = {
            "Python": min(python() for _ in range(3)),
            "command": min(process_cost(*command)[0] for _ in range(3)),
        }
        waiting = centre.run(1)["listing_id"]
        for how, cost in costs.items():
            yield f"`score` of {len(waiting):,}, {how}", cost, peer, peer.seconds / cost.seconds
        yield from one_update(centre, waiting, "that store")


def nightly(new: Callable[[], str], model: Path) -> Iterator[tuple]:
    """A centre with about 500 waiting, scored every night for a year."""
    url = new()
    with waitlist.connect(url) as centre:
        centre.ingest(waitlist.simulate(4_000, seed=78, until=ON).extract)
        centre.import_model(model)
        empty, first = size_of(url), centre.score(on=ON - timedelta(days=364))
        listed = centre.listings()
        listed = listed.take(np.isin(listed["listing_id"], first["listing_id"]))
        leaves, *_, stays = listed["listing_id"][np.argsort(listed["removed_on"])]
        before = {one: seconds_of(partial(centre.audit, one), 50) for one in (leaves, stays)}
        for back in range(363, -1, -1):
            last = centre.score(on=ON - timedelta(days=back))
        for one, once in before.items():
            after = seconds_of(partial(centre.audit, one), 50)
            work = f"`audit` of a listing with {len(centre.audit(one))} forecasts, after 365 runs"
            yield work, duration(after), f"after one run: {duration(once)}", once / after
        forecasts, grown = centre.runs()["listings"].sum(), size_of(url) - empty
        disk = f"{grown / 1e6:,.0f} MB, {grown / forecasts:,.0f} bytes each"
        yield f"Disk for those {forecasts:,} forecasts", disk, "", None
        yield from one_update(centre, last["listing_id"], "that small store")


def one_update(centre: waitlist.Centre, waiting: np.ndarray, where: str) -> Iterator[tuple]:
    turns = count()

    def update_and_score() -> None:
        listing_id = waiting[next(turns) * 7 % len(waiting)]
        centre.update(listing_id, date=ON, creatinine=2.4)
        centre.score([listing_id], on=ON)

    forests, row = pair_of_forests()
    ours = seconds_of(update_and_score, 60)
    for jobs in (2, 1):
        for forest in forests:
            forest.set_params(n_jobs=jobs)
        peer = seconds_of(lambda: [f.predict_cumulative_hazard_function(row) for f in forests], 60)
        work = f"One update and its stored forecast in {where}"
        yield work, duration(ours), f"`n_jobs={jobs}`: {duration(peer)}", peer / ours


@cache
def pair_of_forests() -> tuple[list, np.ndarray]:
    """scikit-survival's forests for death and transplant: 100 trees, leaves of 15, 50 times."""
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    from benchmarks.listing_rows import draw

    problem = draw("registry", seed=0, new_rows=1)
    points = np.quantile(problem.days, np.linspace(0, 1, 51)[1:])
    days = points[np.searchsorted(points, problem.days)]
    forests = [
        RandomSurvivalForest(100, min_samples_leaf=15, n_jobs=2, random_state=0).fit(
            problem.x, Surv.from_arrays(problem.cause == cause, days)
        )
        for cause in (1, 2)
    ]
    return forests, problem.x_new


def meld3_on_a_million_rows() -> list[str]:
    random = np.random.default_rng(0)
    ranges = {
        "bilirubin": (0.2, 40),
        "inr": (0.8, 5),
        "creatinine": (0.4, 6),
        "sodium": (115, 150),
        "albumin": (1, 5),
    }
    labs = {lab: random.uniform(*limits, 1_000_000) for lab, limits in ranges.items()}
    labs["female"] = random.random(1_000_000) < 0.5

    def bare(bilirubin, inr, creatinine, sodium, albumin, female):
        b, c = np.log(np.maximum(bilirubin, 1)), np.log(np.clip(creatinine, 1, 3))
        d, a = 137 - np.clip(sodium, 125, 137), 3.5 - np.clip(albumin, 1.5, 3.5)
        points = 1.33 * female + 4.56 * b + 0.82 * d - 0.24 * d * b + 11.14 * c + 6
        points += 9.09 * np.log(np.maximum(inr, 1)) + 1.85 * a - 1.83 * a * c
        return np.minimum(np.floor(points + 0.5), 40)

    assert (waitlist.meld3(**labs) == bare(**labs)).all()
    ours, peer = (seconds_of(partial(score, **labs), 9) for score in (waitlist.meld3, bare))
    return ["`meld3` on a million rows", "", duration(ours), duration(peer), f"{peer / ours:.2f}"]


def size_of(url: str) -> int:
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    query = {
        "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
        "postgresql": "SELECT pg_database_size(current_database())",
    }
    with engine.connect() as connection:
        return connection.exec_driver_sql(query[engine.name]).scalar()


if __name__ == "__main__":
    main()
