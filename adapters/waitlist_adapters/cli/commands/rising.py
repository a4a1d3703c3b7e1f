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
    death = f"death_{chosen.day}"
    shown = ("meld3_change", f"{death}_before", death, f"{death}_change", "status", "flags")
    review_options.print_view(rows, row_format, *shown)
