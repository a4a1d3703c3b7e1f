"""Time the team's pages over HTTP, for a list with many decisions and a week of changes.

python -m benchmarks.pages [--listings 5000 17551]
"""

import argparse
import itertools
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import time_machine

import waitlist
from benchmarks.measuring import duration, print_table, seconds_of
from benchmarks.stores import KINDS, databases
from tests.adapters.http.server import Server, send, token_in

TODAY, REPEATS, DECISIONS = date.today(), 9, 100
PAGES = {
    "Today": "/",
    "A candidate": "/candidates/{key}",
    "A past meeting": "/meetings/1",
    "Left the list": "/left",
    "Programme": "/programme",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listings", type=int, nargs="+", default=[5_000, 17_551])
    sizes = parser.parse_args().listings
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with waitlist.connect(":memory:") as centre:
            centre.ingest(waitlist.simulate(3_000, seed=1, until=TODAY).extract)
            centre.train()
            centre.export_model(folder / "model.safetensors")
        header = ["Database", "Waiting", *PAGES, "Saving a lab", "Today after a change"]
        print_table(header, (row for kind in KINDS for row in times(kind, folder, sizes)))


def times(kind: str, folder: Path, sizes: list[int]) -> Iterator[list[object]]:
    with databases(kind, folder) as new_database:
        for listings in sizes:
            waiting, key = filled(url := new_database(), folder, listings)
            with closing(Server(url, folder / "serve.log")) as server:
                yield [kind, waiting, *map(duration, page_times(server, key))]


def filled(url: str, folder: Path, listings: int) -> tuple[int, int]:
    """Store a list whose last meeting was a week ago; give how many wait, and the key of one."""
    with waitlist.connect(url) as centre:
        centre.ingest(waitlist.simulate(listings, seed=5, until=TODAY).extract)
        centre.import_model(folder / "model.safetensors")
        with time_machine.travel(TODAY - timedelta(7)):
            for listing_id in centre.waiting()["listing_id"][:DECISIONS]:
                centre.update(listing_id, referral="referred", reason="Meeting")
            centre.close_meeting()
        rows = centre.waiting()
        return len(rows), centre.workspace.keys(rows["listing_id"][0], None)[0]


def page_times(server: Server, key: int) -> Iterator[float]:
    """Saving includes the page that follows it."""
    values = itertools.count(1)

    def get(path: str) -> str:
        status, page = server.get(path.format(key=key))
        assert status == 200, page
        return page

    def save() -> None:
        form = {"form": "enter", "date": TODAY, "inr": 1 + next(values) / 100}
        assert send(server, f"/candidates/{key}", form, "lab", token).status == 303
        get(server.headers["Location"])

    def today_after_a_change() -> float:
        save()
        return seconds_of(lambda: get("/"))

    token = token_in(get("/"))
    yield from (seconds_of(lambda path=path: get(path), REPEATS) for path in PAGES.values())
    yield seconds_of(save, REPEATS)
    yield sorted(today_after_a_change() for _ in range(REPEATS))[REPEATS // 2]


if __name__ == "__main__":
    main()
