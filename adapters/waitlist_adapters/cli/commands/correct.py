from typing import Any

import click

from waitlist_adapters.cli import options


@click.command("correct")
@click.argument("listing_id")
@click.argument(
    "values", metavar="NAME=VALUE...", nargs=-1, required=True, callback=options.assignments
)
@options.db
@options.source
def command(listing_id: str, values: dict[str, Any], db: str, source: str | None) -> None:
    """Set a listing's own facts, or record its removal.

    \b
    Examples:
      waitlist correct L17 blood_type=A
      waitlist correct L17 outcome=transplant removed_on=2021-03-02
    """
    click.echo(options.open_centre(db).correct(listing_id, **{"source": source, **values}))
