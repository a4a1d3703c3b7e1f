"""`waitlist rising`."""

from datetime import date
from typing import Any

import click

from waitlist_adapters.cli import options, review_options


@click.command()
@review_options.which_run
@review_options.since
@review_options.rising_rule
@options.row_format
@options.db
def command(
    run: int | None, on: date | None, since: str | None, row_format: str, db: str, **rules: Any
) -> None:
    """Show whose chance of death or MELD 3.0 has risen in the last week, or since a day or run.

    \b
    Examples:
      waitlist rising
      waitlist rising --since 2025-06-02 --rise 0.05
    """
    chosen = review_options.rules_of(rules)
    rows = options.open_centre(db).rising(run=run, on=on, since=since, rules=chosen)
    shown = r"meld3_change|death_\d+(_before|_change)?|worse|flags"
    review_options.print_view(rows, row_format, shown)
