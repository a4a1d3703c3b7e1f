"""Time `waitlist serve` over HTTP, kill it under load, and fill its disk. Exits 1 on any fault.

python -m benchmarks.service [--listings 500 230000] [--kills 10]

Filling a disk mounts a small tmpfs, which needs root.
"""

import argparse
import itertools
import os
import random
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from datetime import date, datetime, timedelta
from http.client import HTTPException
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import waitlist
from benchmarks.faults import resize, small_disk
from benchmarks.measuring import duration, print_table, seconds_of
from benchmarks.stores import KINDS, databases
from tests import postgresql
from tests.adapters.http.server import CSV, FHIR, HL7, MESSAGES, Reply, Server

TODAY = date.today()
CLIENTS, REPEATS = 8, 100
#: Listings that the model is trained on. Its speed does not depend on them.
TRAINED_ON = 3_000

_seconds = itertools.count()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listings", type=int, nargs="+", default=[500, 230_000])
    parser.add_argument("--kills", type=int, default=10)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with waitlist.connect(":memory:") as centre:
            centre.ingest(waitlist.simulate(TRAINED_ON, seed=1, until=TODAY).extract)
            centre.train()
            centre.export_model(folder / "model.safetensors")
        header = ["Database", "Listings", "CSV", "FHIR", "HL7", "95th centile", "Server's CPU"]
        print_table(
            [*header, "GET forecast", f"Posts a second from {CLIENTS} clients"],
            (row for kind in KINDS for row in times(kind, folder, arguments.listings)),
        )
        if arguments.kills:
            header = ["Database", "Kills", "Acknowledged", "Unanswered", "Of those, stored"]
            print_table(header, (kills(kind, folder, arguments.kills) for kind in KINDS))
        if arguments.kills and os.geteuid() == 0:
            print_table(["Full disk", "Reply"], (full_disk(kind, folder) for kind in KINDS))


def filled(url: str, folder: Path, listings: int) -> list[tuple[str, str]]:
    """Store and score a list, and give the listing and patient of those waiting."""
    with waitlist.connect(url) as centre:
        centre.ingest(waitlist.simulate(listings, seed=77, until=TODAY - timedelta(2)).extract)
        centre.import_model(folder / "model.safetensors")
        centre.score()
        waiting = centre.store.history(waiting_on=TODAY).listings
    return list(zip(waiting["listing_id"], waiting["patient_id"], strict=True))


def new_result(patient_id: str, kind: str = HL7) -> str:
    """A creatinine drawn yesterday, later than any before it."""
    drawn = datetime.combine(TODAY - timedelta(1), datetime.min.time())
    drawn += timedelta(seconds=next(_seconds))
    return MESSAGES[kind](patient_id, round(random.uniform(1, 3), 2), drawn)


def post(server: Server, message: str, kind: str = HL7) -> Reply:
    reply = server.post(message, kind)
    assert reply.status == 200 and len(reply.json["forecasts"]) == 1, reply
    return reply


def times(kind: str, folder: Path, sizes: list[int]) -> Iterator[list[object]]:
    for size in sizes:
        with databases(kind, folder) as new:
            waiting = filled(url := new(), folder, size)
            with closing(Server(url, folder / "log")) as server:
                yield [kind, f"{size:,}", *timed(server, waiting)]


def timed(server: Server, waiting: list[tuple[str, str]]) -> list[str]:
    def send(form: str = HL7) -> None:
        post(server, new_result(random.choice(waiting)[1], form), form)

    def read() -> None:
        assert server.get(f"/listings/{random.choice(waiting)[0]}/forecast").status == 200

    def cpu() -> float:
        fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    for form in MESSAGES:
        send(form)
    before = cpu()
    taken = [[seconds_of(lambda f=f: send(f)) for _ in range(REPEATS)] for f in (CSV, FHIR, HL7)]
    each = (cpu() - before) / REPEATS / len(taken)
    slow = quantiles(itertools.chain(*taken), n=20)[-1]
    with ThreadPoolExecutor(CLIENTS) as pool:
        together = seconds_of(lambda: list(pool.map(send, [HL7] * REPEATS)))
    seconds = [*map(median, taken), slow, each, seconds_of(read, REPEATS)]
    return [*map(duration, seconds), f"{REPEATS / together:.0f}"]


def kills(kind: str, folder: Path, count: int) -> list[object]:
    """Kill the server while clients post. Then resend everything, and count what was new."""
    acknowledged, unanswered = {}, []

    def send_until_killed(server: Server, patient_id: str) -> None:
        with suppress(OSError, HTTPException):
            while True:
                message = new_result(patient_id)
                acknowledged[message] = post(server, message).json["forecasts"][0]
        unanswered.append(message)

    with databases(kind, folder) as new:
        waiting = filled(url := new(), folder, 500)
        patients = [patient for _, patient in waiting[:CLIENTS]]
        for _ in range(count):
            with (
                ThreadPoolExecutor(CLIENTS) as pool,
                closing(Server(url, folder / "log")) as server,
            ):
                post(server, new_result(patients[0]))
                clients = [pool.submit(send_until_killed, server, one) for one in patients]
                time.sleep(random.uniform(0.3, 1))
            for client in clients:
                client.result()
        with closing(Server(url, folder / "log")) as server:
            assert not any(post(server, message).json["batch"] for message in acknowledged)
            stored = sum(post(server, message).json["batch"] is None for message in unanswered)
        with waitlist.connect(url) as centre:
            assert centre.verify()
            for given in acknowledged.values():
                assert centre.run(given["run_id"])["death_91"].tolist() == [given["death_91"]]
    return [kind, count, len(acknowledged), len(unanswered), stored]


def full_disk(kind: str, folder: Path) -> list[str]:
    """Post until the disk is full. With room again, the same server takes the same message."""
    disk = folder / kind
    cluster = postgresql.cluster() if kind == "PostgreSQL" else nullcontext()
    with small_disk(disk), cluster as running:
        url = f"sqlite:///{disk / 'centre.db'}"
        if running:
            folder.chmod(0o755)
            shutil.chown(disk, "postgres")
            running.execute(f"CREATE TABLESPACE small LOCATION '{disk}'")
            running.execute("CREATE DATABASE centre TABLESPACE small")
            url = running.url("centre")
        listing_id, patient_id = filled(url, folder, 500)[0]
        with closing(Server(url, folder / "log")) as server, waitlist.connect(url) as centre:
            entries = centre.verify().entries
            resize(disk, shutil.disk_usage(disk).used + 200_000)
            while (reply := server.post(message := new_result(patient_id), HL7)).status == 200:
                entries += 2
            assert (reply.status, centre.verify().entries) == (503, entries), reply
            assert server.get(f"/listings/{listing_id}/forecast").status == 200
            resize(disk, "200m")
            assert post(server, message).json["batch"] and centre.verify()
    return [kind, f"503, {reply.json['detail'].split(' ', 3)[3]}"]


if __name__ == "__main__":
    main()
