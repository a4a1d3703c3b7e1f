"""Kill commands at random moments, set writers racing, and fill a real disk. Exits 1 on any fault.

python -m benchmarks.faults RELEASE [--listings 3000] [--kills 12]

RELEASE is the `bin` folder of an environment that holds `waitlist[postgres]` 0.2.0, which writes
the databases to upgrade. Filling a disk mounts a small tmpfs, which needs root.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import date
from functools import partial
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import waitlist
from benchmarks.measuring import WAITLIST, print_table, process_cost, seconds_of
from benchmarks.stores import KINDS, ON, databases, simulated_files
from tests import postgresql
from tests.adapters.http.server import Server

#: Fills the empty database at a URL, and gives the URL back.
Prepare = Callable[[str], str]
#: Works on the database at a URL until done, or until it is killed after some seconds. It gives
#: the time that it took.
Work = Callable[[str, float | None], float]

RIVAL = f"""
import sys, waitlist
centre, (number, writers) = waitlist.connect(sys.argv[1]), map(int, sys.argv[2:])
centre.upgrade()
for listing_id in centre.run(1)["listing_id"][number::writers][:10]:
    centre.update(listing_id, date="{ON}", inr=7.77)
    centre.score([listing_id], on="{ON}")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("--listings", type=int, default=3_000)
    parser.add_argument("--kills", type=int, default=12)
    arguments = parser.parse_args()
    release = arguments.release / "waitlist"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = simulated_files(folder, arguments.listings, command=release)
        old = folder / "released"
        for step in (["ingest", files], ["score", "--on", ON]):
            process_cost(release, *step, "--db", old)

        def released(url: str) -> str:
            process_cost(release, "db", "restore", old, "--db", url)
            return url

        header = ["Killed", "Database", "Kills", "Left none of the work", "Left all of it"]
        print_table(header, kills(folder, files, released, arguments.kills))
        header = ["Rivals", "Upgrades", "Writers", "Updates and runs stored"]
        print_table(header, (rivals(kind, folder, released) for kind in KINDS))
        if os.geteuid() == 0:
            filled = (row for kind in KINDS for row in full_disk(kind, folder, files, released))
            print_table(["Full disk", "Database", "Message"], filled)


def kills(folder: Path, files: Path, released: Prepare, count: int) -> Iterator[list[object]]:
    def trials(work: Work, fresh: Callable[[], str], soonest: float) -> tuple[list[object], str]:
        """The kills come after at least the share `soonest` of the time that the work takes."""
        before = entries(url := fresh())
        seconds = work(url, None)
        left = Counter(
            killed(work, fresh(), seconds * random.uniform(soonest, 1)) for _ in range(count)
        )
        assert before != entries(url) and set(left) <= {before, entries(url)}, left
        return [kind, count, left[before], left[entries(url)]], url

    # Most of the first half of a command is Python starting.
    steps = {
        "`ingest`": (partial(command, ["ingest", files]), 0.5),
        "`train`": (partial(command, ["train", "--model", "meld3"]), 0.5),
        "`score`": (partial(command, ["score", "--on", ON]), 0.5),
        "`meetings --close`": (partial(command, ["meetings", "--close"]), 0.5),
        "`serve`, saving a lab": (partial(saving_a_lab, folder / "serve.log"), 0),
    }
    for kind in KINDS:
        with databases(kind, folder) as new:
            upgrade = partial(command, ["db", "upgrade"])
            yield ["`db upgrade`", *trials(upgrade, lambda: released(new()), 0.5)[0]]
            start = None
            for number, (name, (work, soonest)) in enumerate(steps.items()):
                row, url = trials(work, partial(restored, new, start), soonest)
                yield [name, *row]
                start = folder / f"{kind}-{number}.backup"
                process_cost(WAITLIST, "db", "backup", start, "--db", url)


def command(step: list[object], url: str, kill_after: float | None) -> float:
    arguments = [WAITLIST, *map(str, step), "--db", url]
    if kill_after is None:
        return process_cost(*arguments)[0].seconds
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        time.sleep(kill_after)
        child.kill()
    return kill_after


def saving_a_lab(log: Path, url: str, kill_after: float | None) -> float:
    """The form on a candidate's page, which stores the lab and a new forecast."""
    with waitlist.connect(url) as centre:
        (key,) = centre.workspace.keys(centre.run(1)["listing_id"][0], None)
    with closing(Server(url, log)) as server:
        token = re.findall(r'name="token" value="(.*?)"', server.get(f"/candidates/{key}").json)[0]
        form = urlencode({"token": token, "form": "enter", "date": date.today(), "inr": 7.77})

        def save() -> None:
            kind = {"Content_Type": "application/x-www-form-urlencoded"}
            assert server.ask("POST", f"/candidates/{key}", form, **kind).status == 303

        if kill_after is None:
            return seconds_of(save)
        (timer := threading.Timer(kill_after, server.process.kill)).start()
        with suppress(OSError, HTTPException):
            save()
        timer.join()
    return kill_after


def rivals(kind: str, folder: Path, released: Prepare, writers: int = 4) -> list[object]:
    """Each writer upgrades the same database, then updates and scores listings of its own."""
    with databases(kind, folder) as new:
        url = released(new())
        programs = [
            [sys.executable, "-c", RIVAL, url, str(n), str(writers)] for n in range(writers)
        ]
        children = [subprocess.Popen(program) for program in programs]
        assert not any([child.wait() for child in children])  # noqa: C419
        with waitlist.connect(url) as centre:
            runs = centre.runs()["run_id"][1:]
            assert all(centre.replay(run) and centre.run(run)["inr"] == [7.77] for run in runs)
        # Before those came the release's import and run, and one upgrade.
        assert entries(url) == 3 + 2 * len(runs) == 3 + 2 * 10 * writers
    return [kind, writers, writers, len(runs)]


def restored(new: Callable[[], str], backup: Path | None) -> str:
    url = new()
    if backup:
        with waitlist.connect(url) as centre:
            centre.restore(backup)
    return url


def killed(work: Work, url: str, seconds: float) -> int | str | None:
    """Kill some work, and give the entries that it left. A rerun must then succeed."""
    work(url, seconds)
    left = entries(url)
    work(url, None)
    assert entries(url) is not None
    return left


def entries(url: str) -> int | str | None:
    """How many entries a record has, which must verify; None if there is no record."""
    with waitlist.connect(url) as centre:
        if not centre.store.schema.exists():
            return None
        try:
            record = centre.verify()
        except waitlist.StoreError as error:
            assert "db upgrade" in str(error), error
            return "not upgraded"
    assert record, record.problems
    return record.entries


def full_disk(kind: str, folder: Path, files: Path, released: Prepare) -> Iterator[list[str]]:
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
        released(url)
        for name, step, before, after in (
            ("`db upgrade`", ["db", "upgrade"], "not upgraded", 2),
            ("`ingest`", ["ingest", files, "--source", "second"], 2, 4),  # the upgrade now counts
        ):
            resize(disk, shutil.disk_usage(disk).used + 500_000)
            _, message = process_cost(WAITLIST, *step, "--db", url, codes=[1])
            resize(disk, "200m")
            assert entries(url) == before
            process_cost(WAITLIST, *step, "--db", url)
            assert entries(url) == after
            yield [name, kind, message.split(" ", 3)[3]]


@contextmanager
def small_disk(path: Path) -> Iterator[None]:
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", path], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", path], check=True)


def resize(path: Path, size: int | str) -> None:
    subprocess.run(["mount", "-o", f"remount,size={size}", path], check=True)


if __name__ == "__main__":
    main()
