"""Time and memory of reading a centre's files, importing a hospital's, and refusing large ones.

Run `python -m benchmarks.reading`. Each measurement is made in a process of its own.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path

MIB = 2**20
MEMORY_CAP = 1024 * MIB
UNTIL = date(2026, 1, 1)
#: As many listings as have about a million results.
HOSPITAL_LISTINGS = 29_000
HEADER = b"listing_id,date,inr\n"


def with_waitlist() -> Callable[[Path], object]:
    from waitlist.domain.ports.reader import ReadOptions
    from waitlist_adapters.readers import FileReader

    return lambda path: FileReader().read([path], ReadOptions())


def with_pandas() -> Callable[[Path], object]:
    import pandas as pd

    dates = {"listings.csv": ["listed_on", "removed_on"], "updates.csv": ["date"]}
    return lambda folder: [
        pd.read_csv(folder / name, parse_dates=columns, date_format="ISO8601")
        for name, columns in dates.items()
    ]


def with_polars() -> Callable[[Path], object]:
    import polars as pl

    return lambda folder: [pl.read_csv(file, try_parse_dates=True) for file in folder.iterdir()]


def into_a_store() -> Callable[[Path], object]:
    import waitlist

    def ingest(folder: Path) -> object:
        with waitlist.connect(folder.with_suffix(".db")) as centre:
            return centre.ingest(folder, extracted_on=UNTIL)

    return ingest


READERS = {"waitlist": with_waitlist, "pandas": with_pandas, "polars": with_polars}


def measure_here(reader: str, path: Path, repeats: int, capped: bool) -> dict[str, object]:
    from waitlist.domain.errors import BadInput

    read, refusal, times = (READERS | {"store": into_a_store})[reader](), "", []
    if capped:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        try:
            read(path)
        except BadInput as error:
            refusal = error.problems[0]
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = sorted(times)[len(times) // 2]
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    peak = int(status["VmHWM"].split()[0]) // 1024
    return {"row": f"{wall:.3f} | {cpu:.3f} | {peak:,}", "refusal": refusal}


def measure(reader: str, path: Path, repeats: int = 1, capped: bool = False) -> dict[str, str]:
    job = json.dumps([reader, str(path), repeats, capped])
    command = [sys.executable, "-m", "benchmarks.reading", "--job", job]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def simulated_list(listings: int, folder: Path, layout: str = "centre") -> int:
    """Write the files, and give the number of rows in the longest."""
    from waitlist.research.simulation import simulate
    from waitlist_adapters.exports.layouts import write_extract

    extract = simulate(listings, seed=0, until=UNTIL).extract
    return max(
        path.read_bytes().count(b"\n") - 1 for path in write_extract(extract, folder, layout)
    )


def oversized(path: Path) -> Iterator[str]:
    """Write each file that is over a limit to `path` in turn, and give its description."""
    import xlsxwriter

    with path.open("wb") as file:
        file.truncate(4096 * MIB)
    yield "4 GiB file"
    bundle = b'{"resourceType": "Bundle", "entry": '
    for name, start, unit, count in [
        ("300 MiB line", HEADER, b"1", 300 * MIB),
        ("30 million rows", HEADER, b"1,2,3\n", 30_000_000),
        ("100,000 columns", HEADER[:-1], b",x", 100_000),
        ("300 MiB Bundle", bundle + b"[", b"{},\n", 75 * MIB),
        ("JSON nested 10 million deep", bundle, b"[", 10_000_000),
    ]:
        path.write_bytes(start + unit * count)
        yield name
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(300 * MIB))
    yield "Workbook that unpacks to 300 MiB"
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "inr")
        sheet.write("XFD100000", 1)
    yield "Workbook with a cell at XFD100000"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    if job := parser.parse_args().job:
        print(json.dumps(measure_here(job[0], Path(job[1]), *job[2:])))
        return

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "hospital")
        results = simulated_list(HOSPITAL_LISTINGS, folder, "hospital")
        print(f"| {results:,} results | Wall s | CPU s | Peak MiB |\n" + "|---" * 4 + "|")
        for step in ("Read", "Import", "Import again"):
            row = measure("waitlist" if step == "Read" else "store", folder)["row"]
            print(f"| {step} | {row} |", flush=True)

        print("\n| Listings | Updates | Reader | Wall s | CPU s | Peak MiB |\n" + "|---" * 6 + "|")
        for listings, repeats in [(20, 21), (17_551, 3), (230_000, 1)]:
            folder = Path(scratch, str(listings))
            updates = simulated_list(listings, folder)
            for reader in READERS:
                row = measure(reader, folder, repeats)["row"]
                print(f"| {listings:,} | {updates:,} | {reader} | {row} |", flush=True)

        print("\n| Refused | Wall s | CPU s | Peak MiB |\n" + "|---" * 4 + "|")
        path = Path(scratch, "input")
        for name in oversized(path):
            measured = measure("waitlist", path, capped=True)
            if not any(why in measured["refusal"] for why in ("over the limit", "too deeply")):
                sys.exit(f"{name} was not refused for its size: {measured['refusal']}")
            print(f"| {name} | {measured['row']} |", flush=True)


if __name__ == "__main__":
    main()
