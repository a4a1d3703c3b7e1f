"""Whole commands beside an earlier release and pandas, by the clock and in CPU seconds.

python -m benchmarks.scale RELEASE [--parts national upgraded centre year] [--times 2]
                                   [--databases SQLite PostgreSQL] [--listings 230000]

RELEASE is the `bin` folder of an environment that holds `waitlist[postgres]` 0.2.0. Each version
forecasts with a model that it has trained itself. CPU seconds leave out a server's work.
"""

import argparse
import shutil
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from benchmarks.commands import ALARMS
from benchmarks.measuring import WAITLIST, Cost, call_cost, duration, print_table, process_cost
from benchmarks.stores import KINDS, ON, databases, simulated_files

TODAY, RELEASE = date.today(), "the release"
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
#: pip compiles what it installs, but not a checkout, which may then be compiled by every command.
COMPILE = """
import compileall, waitlist, waitlist_adapters, waitlist_migrations
for package in (waitlist, waitlist_adapters, waitlist_migrations):
    compileall.compile_dir(package.__path__[0])
"""
CONNECT = """
import datetime, statistics, sys, time, waitlist
centre, on = waitlist.connect(sys.argv[1]), datetime.date.fromisoformat(sys.argv[2])
"""
ONE_UPDATE = """
times, waiting = [], centre.run(int(centre.runs()["run_id"][-1]))["listing_id"]
for listing_id in waiting[:: len(waiting) // 70 + 1]:
    wall, cpu = time.perf_counter(), time.process_time()
    centre.update(listing_id, date=on, creatinine=2.43)
    centre.score([listing_id], on=on)
    times.append((time.perf_counter() - wall, time.process_time() - cpu))
print(*map(statistics.median, zip(*times[10:])), file=sys.stderr)
"""
#: The clock is set to each night in turn, so that no run is a look-back.
A_YEAR = """
for back in range(365, 0, -1):
    centre.adapters.today = lambda: on - datetime.timedelta(back)
    centre.score()
"""

#: The work, what it stands beside, and our figure and theirs: a cost, or a size in bytes.
Row = tuple[str, str, Cost, Cost] | tuple[str, str, int, int]
#: Gives the URL of an empty database.
New = Callable[[], str]


class Version(NamedTuple):
    """An installed `waitlist`, with a store of its own."""

    command: Path
    url: str = ""

    def run(self, *arguments: object) -> Cost:
        codes = ALARMS.get(str(arguments[0]), [0])
        return process_cost(self.command, *arguments, "--db", self.url, codes=codes)[0]

    def python(self, program: str, on: date) -> str:
        python = self.command.with_name("python")
        return process_cost(python, "-c", CONNECT + program, self.url, on)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    parser.add_argument("--databases", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--times", type=int, default=2, help="of a command that can be repeated")
    parser.add_argument("--listings", type=int, default=230_000, help="national and upgraded")
    parser.add_argument("--centre", type=int, default=17_551, help="listings, for that part")
    parser.add_argument("--year", type=int, default=4_000, help="listings, for that part")
    parser.add_argument("--trained-on", type=int, default=2_000, help="listings, for the models")
    with TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), parser.parse_args())
        header = ["Work", "Beside", "Database", "Ours", "Theirs", "Ours ÷ theirs", "CPU", "Theirs"]
        print_table(header, bench.rows())


class Bench:
    """The lists, models and stores that the parts share. Each is made when it is first needed."""

    def __init__(self, folder: Path, given: argparse.Namespace) -> None:
        self.folder, self.given = folder, given
        self.versions = [Version(Path(WAITLIST)), Version(given.release / "waitlist")]
        self.files, self.model, self.year = map(cache, (self._files, self._model, self._year))

    def rows(self) -> Iterator[list[str]]:
        for version in self.versions:
            process_cost(version.command.with_name("python"), "-c", COMPILE)
        for part, kind in product(self.given.parts, self.given.databases):
            with databases(kind, self.folder) as new:
                for work, beside, ours, theirs in PARTS[part](self, new):
                    yield [work, beside, kind, *compared(ours, theirs)]

    def stores(self, new: New) -> list[Version]:
        return [version._replace(url=new()) for version in self.versions]

    def add_model(self, version: Version) -> None:
        version.run("models", "import", self.model(version.command))

    def best(self, both: list[Version], work: str, *command: object) -> Row:
        """Of a command that can be repeated. The versions take turns, and the quickest counts."""
        turns = [each(both, work, *command)[2:] for _ in range(self.given.times)]
        return work, RELEASE, *map(min, zip(*turns, strict=True))

    def _files(self, listings: int, until: date, seed: int = 77) -> Path:
        """The release writes them, so that both versions can read them."""
        return simulated_files(self._place(), listings, seed, until, self.versions[1].command)

    def _model(self, command: Path) -> Path:
        earlier = self.files(self.given.trained_on, ON - timedelta(days=400), seed=79)
        version, model = Version(command, str(self._place() / "trained")), self._place() / "model"
        for step in (["ingest", earlier], ["train"], ["models", "export", model]):
            version.run(*step)
        return model

    def _year(self, command: Path) -> Path:
        """A backup of a centre that has been scored every night."""
        version, backup = Version(command, str(self._place() / "year")), self._place() / "backup"
        version.run("ingest", self.files(self.given.year, TODAY - timedelta(1)))
        self.add_model(version)
        version.python(A_YEAR, TODAY)
        version.run("db", "backup", backup)
        return backup

    def _place(self) -> Path:
        return Path(mkdtemp(dir=self.folder))


def compared(ours: Cost | int, theirs: Cost | int) -> list[str]:
    if isinstance(ours, int):
        return [f"{ours / 1e6:.0f} MB", f"{theirs / 1e6:.0f} MB", f"{ours / theirs:.2f}", "", ""]
    wall, cpu = (ours.seconds, theirs.seconds), (ours.cpu, theirs.cpu)
    return [*map(duration, wall), f"{ours.seconds / theirs.seconds:.2f}", *map(duration, cpu)]


def each(both: list[Version], work: str, *command: object) -> Row:
    return work, RELEASE, *(version.run(*command) for version in both)


def national(bench: Bench, new: New) -> Iterator[Row]:
    both, files = bench.stores(new), bench.files(bench.given.listings, ON)
    pandas = PANDAS.format(url=new())
    yield (first := each(both, "A first `ingest`", "ingest", files))
    loaded = call_cost(pandas, PANDAS_INGEST.format(files=files))
    yield first[0], "pandas `read_csv` and `to_sql`", first[2], loaded
    yield "The database after it", RELEASE, *(size_of(one.url) for one in both)
    for version in both:
        bench.add_model(version)
        version.run("score", "--on", ON - timedelta(days=200), "--format", "csv")
    yield (scored := bench.best(both, "`score`", "score", "--on", ON, "--format", "csv"))
    read = min(call_cost(pandas, PANDAS_READ) for _ in range(bench.given.times))
    yield scored[0], "pandas reading the histories", scored[2], read
    yield bench.best(both, "`listings`", "listings", "--format", "csv")
    yield bench.best(both, "`cohort`", "cohort", "mash")
    yield bench.best(both, "`monitor`", "monitor")
    yield each(both, "`export`", "export", "--out", files.with_name("exported"))
    yield each(both, "`audit verify`", "audit", "verify")
    changed = next_night(files)
    yield each(both, "A whole extract, 1% changed", *extract(changed, 1))
    yield each(both, "The same extract again", *extract(changed, 2))
    yield each(both, "Its list alone", *extract(changed / "listings.csv", 3))
    yield "One update and its forecast, in Python", RELEASE, *one_update(both, ON)
    last = next(pl.read_csv(files / "listings.csv").tail(1).iter_rows(named=True))
    yield each(both, "`update`", "update", last["listing_id"], "inr=3", "--date", last["listed_on"])
    yield each(both, "`erase`", "erase", last["patient_id"], "--yes")


def upgraded(bench: Bench, new: New) -> Iterator[Row]:
    """Both stores are made by the release, and ours is then upgraded."""
    both, files = bench.stores(new), bench.files(bench.given.listings, ON)
    ours, release = both
    first = min(release._replace(url=one.url).run("ingest", files) for one in both)
    yield "`db upgrade`", "the release's first `ingest`", ours.run("db", "upgrade"), first
    yield each(both, "The first whole extract after it", *extract(files, 1))
    yield each(both, "A later one, 1% changed", *extract(next_night(files), 2))
    yield each(both, "`audit verify` after that", "audit", "verify")


def centre(bench: Bench, new: New) -> Iterator[Row]:
    """A large centre, which was last scored a week ago."""
    both, files = bench.stores(new), bench.files(bench.given.centre, TODAY - timedelta(1))
    for version in both:
        version.run("ingest", files)
        bench.add_model(version)
        version.python("centre.adapters.today = lambda: on\ncentre.score()", TODAY - timedelta(7))
    size = f"{bench.given.centre:,} listings"
    yield f"`nightly`, {size}", RELEASE, *(nightly(version, files) for version in both)
    yield bench.best(both, f"`report`, {size}", "report", "--out", files.with_name("report"))


def year(bench: Bench, new: New) -> Iterator[Row]:
    both, files = bench.stores(new), bench.files(bench.given.year, TODAY - timedelta(1))
    for version in both:
        version.run("db", "restore", bench.year(version.command))
    size = f"{bench.given.year:,} listings"
    yield f"The database after a year of nights, {size}", RELEASE, *(size_of(v.url) for v in both)
    yield bench.best(both, "`audit verify` then", "audit", "verify")
    yield "`nightly` then", RELEASE, *(nightly(version, files) for version in both)
    yield "One update and its forecast then", RELEASE, *one_update(both, TODAY)


PARTS = {"national": national, "upgraded": upgraded, "centre": centre, "year": year}


def extract(files: Path, days_later: int) -> list[object]:
    return ["ingest", files, "--extracted-on", ON + timedelta(days_later)]


def nightly(version: Version, files: Path) -> Cost:
    with TemporaryDirectory() as out:  # which keeps the head of this store alone
        return version.run("nightly", next_night(files), "--out", out)


def one_update(versions: list[Version], on: date) -> Iterator[Cost]:
    for version in versions:
        seconds, cpu = map(float, version.python(ONE_UPDATE, on).split())
        yield Cost(seconds, 0, cpu)


@cache
def next_night(files: Path) -> Path:
    """The same extract, with a creatinine corrected in 1% of its rows."""
    folder = Path(shutil.copytree(files, files.with_name("changed")))
    updates = pl.read_csv(files / "updates.csv", infer_schema=False)
    chosen = pl.int_range(pl.len()) % 100 == 0
    updates.with_columns(
        creatinine=pl.when(chosen).then(pl.lit("1.234")).otherwise("creatinine")
    ).write_csv(folder / "updates.csv")
    return folder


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
