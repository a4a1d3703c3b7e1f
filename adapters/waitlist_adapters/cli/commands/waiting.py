"""`waitlist waiting`."""

from datetime import date
from typing import Any

import click

from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_rows


@click.command()
@review_options.which_run
@review_options.since
@options.row_format
@options.db
def command(
    run: int | None, on: date | None, since: int | None, row_format: str, db: str, **rules: Any
) -> None:
    """Show everyone waiting, with their forecast and its change; riskiest first.

    It shows the latest run. If facts or a model have arrived since, the list is scored first.

    \b
    Examples:
      waitlist waiting
      waitlist waiting --day 365 --format csv > list.csv
    """
    chosen = review_options.rules_of(rules)
    rows = options.open_centre(db).waiting(run=run, on=on, since=since, rules=chosen)
    print_rows(
        rows, row_format, brief=r"listing_id|meld3(_change)?|(death|transplant)_.*|status|flags"
    )
