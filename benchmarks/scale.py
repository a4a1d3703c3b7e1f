"""The store at national size, beside release 0.1.0 and pandas, in one run.

python -m benchmarks.scale RELEASE [--listings 230000] [--databases SQLite PostgreSQL]

RELEASE is the `bin` folder of an environment that holds `waitlist[postgres]` 0.1.0.
"""

import argparse
import shutil
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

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
    start = time.perf_counter()
    centre.update(listing_id, date=on, creatinine=2.43)
    centre.score([listing_id], on=on)
    times.append(time.perf_counter() - start)
print(statistics.median(times[10:]), file=sys.stderr)
"""
A_YEAR = """
for back in range(364, -1, -1):
    centre.score(on=on - datetime.timedelta(days=back))
"""


class Version(NamedTuple):
    """An installed `waitlist`, with a model that it trained and a store of its own."""

    command: Path
    model: Path
    url: str = ""

    def seconds(self, *arguments: object) -> float:
        codes = [0, 1] if arguments[0] == "monitor" else [0]  # an alarm is no failure
        return process_cost(self.command, *arguments, "--db", self.url, codes=codes)[0].seconds

    def python(self, program: str) -> str:
        return process_cost(self.command.with_name("python"), "-c", CONNECT + program, self.url)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("--listings", type=int, default=230_000)
    parser.add_argument("--trained-on", type=int, default=17_551, help="listings, for each model")
    parser.add_argument("--databases", nargs="+", default=KINDS, choices=KINDS)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        header = ["Work", "Beside", "Database", "Ours", "Theirs", "Theirs ÷ ours"]
        print_table(header, rows(Path(scratch), arguments))


def rows(folder: Path, arguments: argparse.Namespace) -> Iterator[list[str]]:
    release = arguments.release / "waitlist"  # whose files both versions can read
    files = simulated_files(folder, arguments.listings, command=release)
    small = simulated_files(folder, 4_000, seed=78, command=release)
    earlier = simulated_files(folder, arguments.trained_on, 79, ON - timedelta(days=400), release)
    versions = [Version(Path(WAITLIST), folder / "ours"), Version(release, folder / "theirs")]
    for version in versions:
        process_cost(version.command.with_name("python"), "-c", COMPILE)
        trainer = version._replace(url=f"{version.model}.trained")
        for step in (["ingest", earlier], ["train"], ["models", "export", version.model]):
            trainer.seconds(*step)
    changed = next_night(files)
    for kind in arguments.databases:
        with databases(kind, folder) as new:
            measured = national(versions, new, files, changed), a_year(versions, new, small)
            for work, beside, shown, ours, theirs in (row for part in measured for row in part):
                yield [work, beside, kind, shown(ours), shown(theirs), f"{theirs / ours:.2f}"]


def national(versions: list[Version], new: Callable[[], str], files: Path, changed: Path):
    ours, theirs = both = [version._replace(url=new()) for version in versions]
    pandas = PANDAS.format(url=new())
    first = [version.seconds("ingest", files) for version in both]
    loaded = call_cost(pandas, PANDAS_INGEST.format(files=files)).seconds
    yield "A first `ingest`", "pandas `read_csv` and `to_sql`", duration, first[0], loaded
    yield "A first `ingest`", "0.1.0", duration, *first

    for version in both:
        version.seconds("models", "import", version.model)
        version.seconds("score", "--on", ON - timedelta(days=200), "--format", "csv")
    nights = [("score", "--on", ON - timedelta(days=n), "--format", "csv") for n in (2, 1, 0)]
    scored = median(ours.seconds(*night) for night in nights)
    read = median(call_cost(pandas, PANDAS_READ).seconds for _ in nights)
    yield "`score --format csv`", "pandas reading the histories", duration, scored, read
    released = median(theirs.seconds(*night) for night in nights)
    yield "`score --format csv`", "0.1.0", duration, scored, released

    out = files.with_name("exported")
    for work, command in {
        "`listings`": ["listings", "--format", "csv"],
        "`cohort`": ["cohort", "mash"],
        "`monitor`": ["monitor"],
        "`export`": ["export", "--out", out],
        "`audit verify`": ["audit", "verify"],
        "A whole extract, 1% changed": ["ingest", changed, "--extracted-on", ON + timedelta(1)],
    }.items():
        yield work, "0.1.0", duration, *(version.seconds(*command) for version in both)
        shutil.rmtree(out, ignore_errors=True)
    yield "One update and its forecast", "0.1.0", duration, *one_update(both)


def a_year(versions: list[Version], new: Callable[[], str], files: Path):
    """A centre with about 500 waiting, scored every night."""
    both, grown = [version._replace(url=new()) for version in versions], []
    for version in both:
        version.seconds("ingest", files)
        version.seconds("models", "import", version.model)
        before = size_of(version.url)
        version.python(A_YEAR)
        grown.append(size_of(version.url) - before)
    yield "A year of runs, 4,000 listings", "0.1.0", lambda size: f"{size / 1e6:.0f} MB", *grown
    yield "One update and its forecast, in that store", "0.1.0", duration, *one_update(both)


def one_update(versions: list[Version]) -> list[float]:
    return [float(version.python(ONE_UPDATE)) for version in versions]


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
