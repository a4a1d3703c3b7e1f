"""Rows on standard output: as a table for people, or as CSV or JSON for programs."""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from waitlist.domain.table import Table


def print_rows(table: "Table", row_format: str = "table") -> None:
    """Print every row. Only the `table` format rounds."""
    from waitlist.application.rows import Rows

    rows = Rows(table.columns)
    if row_format == "csv":
        from waitlist_adapters.readers.writers import write_csv

        sys.stdout.flush()
        write_csv(rows, sys.stdout.buffer)
    elif row_format == "json":
        click.echo(json.dumps(list(rows), default=str))
    else:
        click.echo(_aligned(rows))


def _aligned(rows: "Table") -> str:
    records = list(rows.records())
    columns = []
    for name in rows.names:
        cells = [_printable(name), *(_cell(record[name]) for record in records)]
        width = max(map(len, cells))
        justify = str.rjust if rows[name].dtype.kind in "fiu" else str.ljust
        columns.append([justify(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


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
