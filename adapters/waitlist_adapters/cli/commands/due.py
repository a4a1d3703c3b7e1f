"""`waitlist due`."""

from datetime import date
from typing import Any

import click

from waitlist_adapters.cli import options, review_options


@click.command()
@click.option("--on", type=options.DATE, help="The day to count from. [default: today]")
@review_options.labs_rule
@options.row_format
@options.db
def command(on: date | None, row_format: str, db: str, **rules: Any) -> None:
    """Show whose labs are overdue, incomplete or soon due.

    \b
    Examples:
      waitlist due
      waitlist due --due-within 14 --intervals 25:7,19:30,6:90
    """
    rows = options.open_centre(db).labs_due(on=on, rules=review_options.rules_of(rules))
    shown = r"labs|.*_on|days_left"
    review_options.print_view(rows, row_format, shown)
