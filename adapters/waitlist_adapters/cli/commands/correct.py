from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.change_options import accounted_for


@click.command("correct")
@click.argument("listing_id")
@click.argument(
    "values", metavar="NAME=VALUE...", nargs=-1, required=True, callback=options.assignments
)
@options.db
@options.source
@accounted_for
def command(listing_id: str, values: dict[str, Any], db: str, **how: Any) -> None:
    """Set a listing's own facts, or record its removal.

    \b
    Examples:
      waitlist correct L17 blood_type=A --reason "Typed again by the blood bank"
      waitlist correct L17 outcome=transplant removed_on=2021-03-02
    """
    click.echo(options.open_centre(db).correct(listing_id, **how | values))
