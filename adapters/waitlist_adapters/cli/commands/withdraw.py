from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.change_options import accounted_for


@click.command("withdraw")
@click.argument("listing_id")
@click.argument("fields", nargs=-1, required=True)
@options.db
@click.option("--date", metavar="YYYY-MM-DD[THH:MM]", help="The date of the result.")
@options.source
@accounted_for
def command(listing_id: str, fields: tuple[str, ...], db: str, **how: Any) -> None:
    """Take back a result or a fact entered in error.

    Later runs ignore it. Earlier runs still show it.

    \b
    Examples:
      waitlist withdraw L17 creatinine --date 2021-03-02
      waitlist withdraw L17 outcome
    """
    click.echo(options.open_centre(db).withdraw(listing_id, *fields, **how))
