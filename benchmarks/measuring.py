"""Timing, peak memory and Markdown tables, for every benchmark."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

WAITLIST = str(Path(sys.executable).with_name("waitlist"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.megabytes:,.0f} MB"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def seconds_of(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def process_cost(*command: object, codes: Sequence[int] = (0,)) -> tuple[Cost, str]:
    """Wall time and peak memory of a whole process, and the last line it wrote to stderr."""
    start = time.perf_counter()
    arguments = list(map(str, command))
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        errors = child.stderr.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in codes:
        raise RuntimeError(f"{arguments} failed:\n{errors}")
    cost = Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)
    return cost, errors.strip().rpartition("\n")[2]


def call_cost(setup: str, statement: str) -> Cost:
    """The time of one statement in a new process after `setup`, and that process's peak memory."""
    script = (
        f"import sys, time\n{setup}\n_start = time.perf_counter()\n{statement}\n"
        "print(time.perf_counter() - _start, file=sys.stderr)"
    )
    cost, seconds = process_cost(sys.executable, "-c", script)
    return Cost(float(seconds), cost.megabytes)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
