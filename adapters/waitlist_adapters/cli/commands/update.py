from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.change_options import accounted_for


@click.command("update")
@click.argument("listing_id")
@click.argument(
    "values", metavar="NAME=VALUE...", nargs=-1, required=True, callback=options.assignments
)
@options.db
@click.option("--date", metavar="YYYY-MM-DD[THH:MM]", help="When it held. [default: today]")
@options.source
@accounted_for
def command(listing_id: str, values: dict[str, Any], db: str, **how: Any) -> None:
    """Record labs, status or a referral of one listing or patient.

    Values take the words and units of a file, and a bare number is in the unit of your files. A
    value replaces one of the same day, which stays in the record. Give a time to add a second
    draw instead.

    \b
    Examples:
      waitlist update L17 creatinine=2.4 dialysis=no
      waitlist update L17 --date 2021-03-02T15:30 "bilirubin=34 umol/L"
      waitlist update L17 referral=referred --reason "Meeting of 2 March"
    """
    click.echo(options.open_centre(db).update(listing_id, **how | values))
