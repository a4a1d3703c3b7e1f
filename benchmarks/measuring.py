"""Timing, peak memory and Markdown tables, for every benchmark."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

WAITLIST = str(Path(sys.executable).with_name("waitlist"))

#: A process starts with its parent's peak memory, so a small one stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, time.perf_counter() - start, used.ru_maxrss, used.ru_utime + used.ru_stime)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    #: User and system seconds, which vary less on a shared machine. A server's are not counted.
    cpu: float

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
    arguments = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    launched = subprocess.run(arguments, capture_output=True, text=True, check=True)
    code, seconds, kilobytes, cpu = map(float, launched.stdout.split())
    if code not in codes:
        raise RuntimeError(f"{command} failed:\n{launched.stderr}")
    return Cost(seconds, kilobytes / 1024, cpu), launched.stderr.strip().rpartition("\n")[2]


def call_cost(setup: str, statement: str) -> Cost:
    """The time of one statement in a new process after `setup`, and that process's peak memory."""
    script = (
        f"import sys, time\n{setup}\n_start = time.perf_counter(), time.process_time()\n"
        f"{statement}\n"
        "print(time.perf_counter() - _start[0], time.process_time() - _start[1], file=sys.stderr)"
    )
    cost, times = process_cost(sys.executable, "-c", script)
    seconds, cpu = map(float, times.split())
    return Cost(seconds, cost.megabytes, cpu)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
