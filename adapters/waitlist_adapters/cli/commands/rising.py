"""`waitlist rising`."""

from datetime import date
from typing import Any

import click

from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_rows


@click.command()
@review_options.which_run
@review_options.since
@review_options.rising_rule
@options.row_format
@options.db
def command(
    run: int | None, on: date | None, since: int | None, row_format: str, db: str, **rules: Any
) -> None:
    """Show whose chance of death or MELD 3.0 has risen since an earlier run.

    \b
    Examples:
      waitlist rising
      waitlist rising --since 12 --rise 0.05
    """
    chosen = review_options.rules_of(rules)
    rows = options.open_centre(db).rising(run=run, on=on, since=since, rules=chosen)
    print_rows(rows, row_format, brief=r"listing_id|meld3(_change)?|death_.*|status|flags")
