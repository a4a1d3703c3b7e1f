"""Progress bars on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from waitlist.domain.ports.progress import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Draw a bar per unfinished task in a terminal; elsewhere, name each task once."""
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    bars = Bars(console=Console(stderr=True), transient=True, redirect_stdout=False)
    running: dict[str, TaskID] = {}

    def report(task: str, done: int, total: int, /) -> None:
        if task not in running:
            running[task] = bars.add_task(task)
            bars.start()
        bars.update(running[task], completed=done, total=total)
        if done >= total:
            bars.remove_task(running.pop(task))
        if not running:
            bars.stop()

    try:
        yield report
    finally:
        bars.stop()


class _Lines:
    def __init__(self) -> None:
        self._named: set[str] = set()

    def __call__(self, task: str, done: int, total: int, /) -> None:
        if task not in self._named:
            self._named.add(task)
            click.echo(f"{task}...", err=True)
