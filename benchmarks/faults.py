"""Kill the command line at random moments, and fill a real disk. Exits 1 on any fault.

python -m benchmarks.faults [--listings 3000] [--kills 12]

Filling a disk mounts a small tmpfs, which needs root.
"""

import argparse
import os
import random
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import waitlist
from benchmarks.measuring import WAITLIST, print_table, process_cost
from benchmarks.stores import KINDS, ON, databases, simulated_files
from tests import postgresql


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listings", type=int, default=3_000)
    parser.add_argument("--kills", type=int, default=12)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = simulated_files(folder, arguments.listings)
        header = ["Killed", "Database", "Kills", "Left none of the work", "Left all of it"]
        print_table(header, kills(folder, files, arguments.kills))
        if os.geteuid() == 0:
            print_table(
                ["Full disk", "Message"], (full_disk(kind, folder, files) for kind in KINDS)
            )


def kills(folder: Path, files: Path, count: int) -> Iterator[list[object]]:
    steps = [
        ["db", "upgrade"],
        ["ingest", files],
        ["train", "--model", "meld3"],
        ["score", "--on", ON],
    ]
    for kind in KINDS:
        with databases(kind, folder) as new:
            start = None
            for number, step in enumerate(steps):
                url = restored(new, start)
                before, seconds = (
                    entries(url),
                    process_cost(WAITLIST, *step, "--db", url)[0].seconds,
                )
                # Most of the first half of a command is Python starting.
                moments = [seconds * random.uniform(0.5, 1) for _ in range(count)]
                left = Counter(killed(step, restored(new, start), at) for at in moments)
                assert set(left) <= {before, entries(url)}, left
                yield [f"`{step[0]}`", kind, count, left[before], left[entries(url)]]
                start = folder / f"{kind}-{number}.backup"
                process_cost(WAITLIST, "db", "backup", start, "--db", url)


def restored(new: Callable[[], str], backup: Path | None) -> str:
    url = new()
    if backup:
        with waitlist.connect(url) as centre:
            centre.restore(backup)
    return url


def killed(step: list[object], url: str, seconds: float) -> int | None:
    """Kill a command, and give the entries that it left. A rerun must then succeed."""
    command = [WAITLIST, *map(str, step), "--db", url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        time.sleep(seconds)
        child.kill()
    left = entries(url)
    process_cost(*command)
    assert entries(url) is not None
    return left


def entries(url: str) -> int | None:
    """How many entries a record has, which must verify; None if there is no record."""
    with waitlist.connect(url) as centre:
        if not centre.store.schema.exists():
            return None
        record = centre.verify()
    assert record, record.problems
    return record.entries


def full_disk(kind: str, folder: Path, files: Path) -> list[str]:
    disk = folder / kind
    with (
        small_disk(disk),
        postgresql.cluster() if kind == "PostgreSQL" else nullcontext() as cluster,
    ):
        url = f"sqlite:///{disk / 'centre.db'}"
        if cluster:
            folder.chmod(0o755)
            shutil.chown(disk, "postgres")
            cluster.execute(f"CREATE TABLESPACE small LOCATION '{disk}'")
            cluster.execute("CREATE DATABASE centre TABLESPACE small")
            url = cluster.url("centre")
        process_cost(WAITLIST, "db", "upgrade", "--db", url)
        resize(disk, shutil.disk_usage(disk).used + 500_000)
        _, message = process_cost(WAITLIST, "ingest", files, "--db", url, codes=[1])
        resize(disk, "200m")
        assert entries(url) == 0
        process_cost(WAITLIST, "ingest", files, "--db", url)
        assert entries(url) == 1
    return [kind, message.split(" ", 3)[3]]


@contextmanager
def small_disk(path: Path) -> Iterator[None]:
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", path], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", path], check=True)


def resize(path: Path, size: int | str) -> None:
    subprocess.run(["mount", "-o", f"remount,size={size}", path], check=True)


if __name__ == "__main__":
    main()
