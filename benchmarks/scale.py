"""The store at national size, beside an earlier release and pandas. Times are CPU seconds.

python -m benchmarks.scale RELEASE [--listings 230000] [--databases SQLite PostgreSQL]
                                   [--parts national upgraded pandas year]

RELEASE is the `bin` folder of an environment that holds `waitlist[postgres]` 0.2.0.
"""

import argparse
import shutil
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from benchmarks.commands import ALARMS
from benchmarks.measuring import WAITLIST, call_cost, duration, print_table, process_cost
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
#: pip compiles what it installs, but not a checkout, which may then be compiled by every command.
COMPILE = """
import compileall, waitlist, waitlist_adapters
for package in (waitlist, waitlist_adapters):
    compileall.compile_dir(package.__path__[0])
"""
CONNECT = f"""
import datetime, statistics, sys, time, waitlist
centre, on = waitlist.connect(sys.argv[1]), {ON!r}
"""
ONE_UPDATE = """
times = []
for listing_id in centre.run(int(centre.runs()["run_id"][-1]))["listing_id"][:280:4]:
    start = time.process_time()
    centre.update(listing_id, date=on, creatinine=2.43)
    centre.score([listing_id], on=on)
    times.append(time.process_time() - start)
print(statistics.median(times[10:]), file=sys.stderr)
"""
A_YEAR = """
for back in range(364, -1, -1):
    centre.score(on=on - datetime.timedelta(days=back))
"""


RELEASE, MODEL = "the release", "model.safetensors"
#: The work, what it stands beside, the way to show a figure, our figure and theirs.
Row = tuple[str, str, Callable[[float], str], float, float]


class Version(NamedTuple):
    """An installed `waitlist`, with a store of its own."""

    command: Path
    url: str = ""

    def seconds(self, *arguments: object) -> float:
        codes = ALARMS.get(str(arguments[0]), [0])
        return process_cost(self.command, *arguments, "--db", self.url, codes=codes)[0].cpu

    def python(self, program: str) -> str:
        return process_cost(self.command.with_name("python"), "-c", CONNECT + program, self.url)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("--listings", type=int, default=230_000)
    parser.add_argument("--trained-on", type=int, default=17_551, help="listings, for the model")
    parser.add_argument("--databases", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        header = ["Work", "Beside", "Database", "Ours", "Theirs", "Ours ÷ theirs"]
        print_table(header, rows(Path(scratch), arguments))


def rows(folder: Path, arguments: argparse.Namespace) -> Iterator[list[str]]:
    release = arguments.release / "waitlist"  # whose files and model both versions can read
    versions = [Version(Path(WAITLIST)), Version(release)]
    for version in versions:
        process_cost(version.command.with_name("python"), "-c", COMPILE)
    files = simulated_files(folder, arguments.listings, command=release)
    earlier = simulated_files(folder, arguments.trained_on, 79, ON - timedelta(days=400), release)
    for step in (["ingest", earlier], ["train"], ["models", "export", folder / MODEL]):
        Version(release, str(folder / "trained")).seconds(*step)
    for part, kind in product(arguments.parts, arguments.databases):
        with databases(kind, folder) as new:
            both = [version._replace(url=new()) for version in versions]
            for work, beside, shown, ours, theirs in PARTS[part](both, files):
                yield [work, beside, kind, shown(ours), shown(theirs), f"{ours / theirs:.2f}"]


def each(both: list[Version], work: str, *command: object, times: int = 1) -> Row:
    """The least of some `times`, at which the versions take turns."""
    turns = [[version.seconds(*command) for version in both] for _ in range(times)]
    return work, RELEASE, duration, *map(min, zip(*turns, strict=True))


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


def national(both: list[Version], files: Path) -> Iterator[Row]:
    yield each(both, "A first `ingest`", "ingest", files)
    yield "The database after it", RELEASE, megabytes, *(size_of(one.url) for one in both)
    for version in both:
        version.seconds("models", "import", files.with_name(MODEL))
        version.seconds("score", "--on", ON - timedelta(days=200), "--format", "csv")
    repeatable = {
        "`score`": ["score", "--on", ON, "--format", "csv"],
        "`listings`": ["listings", "--format", "csv"],
        "`cohort`": ["cohort", "mash"],
        "`monitor`": ["monitor"],
        "`export`": ["export", "--out", files.with_name("exported")],
        "`audit verify`": ["audit", "verify"],
    }
    yield from (each(both, work, *command, times=3) for work, command in repeatable.items())
    changed = next_night(files)
    yield each(both, "A whole extract, 1% changed", *extract(changed, 1))
    yield each(both, "The same extract again", *extract(changed, 2))
    yield each(both, "Its list alone", *extract(changed / "listings.csv", 3))
    yield "One update and its forecast", RELEASE, duration, *one_update(both)
    yield "`nightly`, with a whole extract", RELEASE, duration, *(nightly(v, changed) for v in both)
    last = next(pl.read_csv(files / "listings.csv").tail(1).iter_rows(named=True))
    yield each(both, "`update`", "update", last["listing_id"], "inr=3", "--date", last["listed_on"])
    yield each(both, "`erase`", "erase", last["patient_id"], "--yes")


def nightly(version: Version, files: Path) -> float:
    with TemporaryDirectory() as out:  # which keeps the head of this store alone
        return version.seconds("nightly", files, "--out", out, "--stale-after", 99_999)


def extract(files: Path, days_later: int) -> list[object]:
    return ["ingest", files, "--extracted-on", ON + timedelta(days_later)]


def upgraded(both: list[Version], files: Path) -> Iterator[Row]:
    """Both stores are made by the release, and ours is then upgraded."""
    ours, release = both
    first = [release._replace(url=one.url).seconds("ingest", files) for one in both]
    upgrade = ours.seconds("db", "upgrade")
    yield "`db upgrade`", "the release's first `ingest`", duration, upgrade, min(first)
    yield each(both, "The first whole extract after it", *extract(files, 1))
    yield each(both, "A later one, 1% changed", *extract(next_night(files), 2))
    yield each(both, "`audit verify` after that", "audit", "verify")


def beside_pandas(both: list[Version], files: Path) -> Iterator[Row]:
    ours, pandas = both[0], PANDAS.format(url=both[1].url)
    loaded = call_cost(pandas, PANDAS_INGEST.format(files=files)).cpu
    first = ours.seconds("ingest", files)
    yield "A first `ingest`", "pandas `read_csv` and `to_sql`", duration, first, loaded
    ours.seconds("models", "import", files.with_name(MODEL))
    scored = ours.seconds("score", "--on", ON, "--format", "csv")
    read = call_cost(pandas, PANDAS_READ).cpu
    yield "`score`", "pandas reading the histories", duration, scored, read


def a_year(both: list[Version], national_files: Path) -> Iterator[Row]:
    """A centre with about 500 waiting, scored every night."""
    folder, grown = national_files.parent, []
    files = simulated_files(folder, 4_000, seed=78, command=both[1].command)
    for version in both:
        version.seconds("ingest", files)
        version.seconds("models", "import", folder / MODEL)
        before = size_of(version.url)
        version.python(A_YEAR)
        grown.append(size_of(version.url) - before)
    yield "A year of runs, 4,000 listings", RELEASE, megabytes, *grown
    yield "One update and its forecast, in that store", RELEASE, duration, *one_update(both)


PARTS = {"national": national, "upgraded": upgraded, "pandas": beside_pandas, "year": a_year}


def one_update(versions: list[Version]) -> list[float]:
    return [float(version.python(ONE_UPDATE)) for version in versions]


def next_night(files: Path) -> Path:
    """The same extract, with a creatinine corrected in 1% of its rows."""
    folder = Path(shutil.copytree(files, files.with_name("changed"), dirs_exist_ok=True))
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
