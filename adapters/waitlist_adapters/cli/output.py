"""Rows on standard output: as a table for people, or as CSV or JSON for programs."""

import json
import re
import sys
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from waitlist.domain.table import Table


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
        shown = rows.select(name for name in rows.names if re.fullmatch(brief, name, re.DOTALL))
        click.echo(_aligned(shown, sideways))


def print_forecasts(table: "Table", row_format: str) -> None:
    """Forecasts, of which the `table` format leaves out the inputs."""
    several = "source" in table and len(set(table["source"])) > 1
    print_rows(
        table, row_format, brief=r"run_id|listing_id|meld3|.*_\d+|flags" + "|source" * several
    )


def _aligned(rows: "Table", sideways: bool) -> str:
    lines = [list(map(_printable, rows.names))]
    lines += [list(map(_cell, record.values())) for record in rows.records()]
    numeric = [rows[name].dtype.kind in "fiu" for name in rows.names]
    if sideways:
        lines, numeric = [list(line) for line in zip(*lines, strict=True)], [False] * len(lines)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    template = "  ".join(
        f"{{:{'>' if n else '<'}{w}}}" for n, w in zip(numeric, widths, strict=True)
    )
    return "\n".join(template.format(*line).rstrip() for line in lines)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if 0 < abs(value) < 1 else f"{round(value, 2):.10g}"
    return _printable(str(value))


def _printable(text: str) -> str:
    """Users' text must not move the cursor or recolour the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]
