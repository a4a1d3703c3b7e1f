"""`waitlist worklist`."""

from datetime import date
from typing import Any

import click

from waitlist_adapters.cli import options, review_options


@click.command()
@review_options.which_run
@review_options.worklist_rule
@review_options.rising_rule
@options.row_format
@options.db
def command(run: int | None, on: date | None, row_format: str, db: str, **rules: Any) -> None:
    """Show whom to consider for a living donor.

    Listed are those with a high chance of death who have a low chance of a deceased-donor organ,
    whose MELD 3.0 understates their risk, or whose risk has risen since the team decided. Those
    who need a decision come first; enter one with `waitlist update ID referral=referred`.

    \b
    Examples:
      waitlist worklist
      waitlist worklist --day 183 --high-death 0.1 --low-access 0.4
    """
    chosen = review_options.rules_of(rules)
    rows = options.open_centre(db).worklist(run=run, on=on, rules=chosen)
    shown = r"(death|deceased_donor|meld3_risk)_.*\d|referral|deci(sion|ded_on)|flags"
    review_options.print_view(rows, row_format, shown)
