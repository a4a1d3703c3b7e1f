"""`waitlist waiting`."""

from datetime import date
from typing import Any

import click

from waitlist_adapters.cli import options, review_options


@click.command()
@review_options.which_run
@review_options.since
@options.row_format
@options.db
def command(
    run: int | None, on: date | None, since: str | None, row_format: str, db: str, **rules: Any
) -> None:
    """Show everyone waiting, with their forecast and its change; riskiest first.

    It is for today. If no run of today is up to date, the list is scored first.

    \b
    Examples:
      waitlist waiting
      waitlist waiting --day 365 --format csv > list.csv
    """
    chosen = review_options.rules_of(rules)
    rows = options.open_centre(db).waiting(run=run, on=on, since=since, rules=chosen)
    shown = r"meld3_change|(death|transplant)_.*\d(_change)?|priority|allocation_score|flags"
    review_options.print_view(rows, row_format, shown)
