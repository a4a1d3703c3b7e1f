from typing import Any

import click

from waitlist_adapters.cli import options


@click.command("update")
@click.argument("listing_id")
@click.argument(
    "values", metavar="NAME=VALUE...", nargs=-1, required=True, callback=options.assignments
)
@options.db
@click.option("--date", metavar="YYYY-MM-DD[THH:MM]", help="When it held. [default: today]")
@options.source
def command(
    listing_id: str, values: dict[str, Any], db: str, date: Any, source: str | None
) -> None:
    """Record labs or status of one listing, in US units.

    A value replaces one of the same day, which stays in the record. Give a time to add a second
    draw instead.

    \b
    Examples:
      waitlist update L17 creatinine=2.4 dialysis=no
      waitlist update L17 --date 2021-03-02T15:30 sodium=128
    """
    centre = options.open_centre(db)
    click.echo(centre.update(listing_id, **{"date": date, "source": source, **values}))
