"""What commands print: rows as a table, CSV or JSON, and progress on standard error."""

import itertools
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from waitlist.domain.ports.progress import Progress
    from waitlist.domain.table import Table

#: rich takes half a millisecond a row, so a longer table is merely padded, as is one for a file.
_MOST_LAID_OUT = 300
#: The characters that a table leaves for its phrases, however narrow the terminal.
_ROOM = 30


def print_rows(
    table: "Table", row_format: str = "table", *, brief: str = ".*", sideways: bool = False
) -> None:
    """Print every row. Only the `table` format rounds.

    That format shows just the columns whose names match `brief`, and `sideways` turns it so that
    a few wide rows fit the screen.
    """
    from waitlist.application.rows import Rows

    rows = Rows.of(table)
    if row_format == "csv":
        from waitlist_adapters.exports.tables import write_csv

        sys.stdout.flush()
        write_csv(rows, sys.stdout.buffer)
    elif row_format == "json":
        click.echo(json.dumps(list(rows), default=str))
    else:
        shown = rows.select(_columns_to_show(rows, brief))
        click.echo("\n".join(line.rstrip() for line in _aligned(shown, sideways).splitlines()))


def _columns_to_show(rows: "Table", brief: str) -> list[str]:
    """The chief scores are shown wherever MELD 3.0 is, and any other only if some row has it."""
    from waitlist.domain.scores import SCORES, Shown, scores_shown

    names = [name for name in rows.names if re.fullmatch(brief, name, re.DOTALL)]
    if "meld3" in names:
        after = names.index("meld3") + 1
        names[after:after] = rows.select(scores_shown(Shown.EVERYWHERE)).names
    blank = {name for name in rows.select(SCORES).names if not rows.filled([name]).any()}
    return [name for name in dict.fromkeys(names) if name == "meld3" or name not in blank]


def print_forecasts(table: "Table", row_format: str) -> None:
    """Forecasts, of which the `table` format leaves out the inputs."""
    several = "source" in table and len(set(table["source"])) > 1
    print_rows(
        table, row_format, brief=r"run_id|listing_id|meld3|.*_\d+|flags" + "|source" * several
    )


def print_listings(table: "Table", row_format: str) -> None:
    """The `table` format has no room for `removal`, so it says "too sick" in `outcome`."""
    if row_format == "table":
        outcome = table["outcome"].copy()
        outcome[table["removal"] == "too_sick"] = "too sick"
        table = table.assign(outcome=outcome)
    labs = "bilirubin|inr|creatinine|sodium|albumin"
    flags = "|flags" if table["flags"].any() else ""
    brief = f"listing_id|outcome|days|meld3|{labs}|listed_on|diagnosis{flags}"
    print_rows(table, row_format, brief=brief)


def say_written(out: Path | None) -> None:
    if out:
        click.echo(f"Wrote {out / 'index.html'}", err=True)


def _aligned(rows: "Table", sideways: bool) -> str:
    lines = [list(map(printable, rows.names))]
    lines += [list(map(_cell, record.values())) for record in rows.records()]
    numeric = [rows[name].dtype.kind in "fiu" for name in rows.names]
    if sideways:
        lines, numeric = [list(line) for line in zip(*lines, strict=True)], [False] * len(lines)
    if len(lines) > _MOST_LAID_OUT or not sys.stdout.isatty():
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        places = (f"{{:{'>' if n else '<'}{w}}}" for n, w in zip(numeric, widths, strict=True))
        return "\n".join(itertools.starmap("  ".join(places).format, lines))
    return _laid_out(lines, numeric)


def _laid_out(lines: list[list[str]], numeric: list[bool]) -> str:
    """On a terminal, phrases wrap to its width. A number or an identifier is never cut."""
    from rich.console import Console
    from rich.table import Table

    table, needed = Table(box=None, pad_edge=False), 0
    for (heading, *cells), number in zip(zip(*lines, strict=True), numeric, strict=True):
        longest = max(len(word) for text in (heading, *cells) for word in text.split(" "))
        table.add_column(heading, justify="right" if number else "left", min_width=longest)
        needed += longest + 2
    for line in lines[1:]:
        table.add_row(*line)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = max(console.width, needed + _ROOM)
    with console.capture() as captured:
        console.print(table)
    return captured.get()


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if 0 < abs(value) < 1 else f"{round(value, 2):.10g}"
    return printable(str(value))


def printable(text: str) -> str:
    """Users' text must not move the cursor or recolour the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """Draw a bar per unfinished task in a terminal; elsewhere, name each task once."""
    if not sys.stderr.isatty():
        name_once = cache(lambda task: click.echo(f"{task}...", err=True))
        yield lambda task, done, total: name_once(task)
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
