"""`waitlist report`."""

from datetime import date
from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options, review_options


@click.command()
@options.out
@review_options.which_run
@review_options.since
@review_options.worklist_rule
@review_options.rising_rule
@review_options.labs_rule
@options.db
def command(
    out: Path, run: int | None, on: date | None, since: str | None, db: str, **rules: Any
) -> None:
    """Write the team's report: the list, worklists, candidates' pages and monitoring.

    It is for today. If no run of today is up to date, the list is scored first.
    Prints the path of the page.

    \b
    Examples:
      waitlist report --out monday
      waitlist report --out monday --day 183 --high-death 0.1 --since 2025-06-02
    """
    chosen = review_options.rules_of(rules)
    click.echo(options.open_centre(db).report(out, run=run, on=on, since=since, rules=chosen))
