"""`waitlist whatif`."""

from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows

_CAVEAT = (
    "This is what happens to candidates who have such values: an association, not the effect of "
    "a treatment. It is not stored as a forecast."
)


@click.command()
@click.argument("listing_id", metavar="ID")
@click.argument(
    "values", nargs=-1, required=True, metavar="NAME=VALUE...", callback=options.assignments
)
@options.on
@options.days
@options.source
@options.row_format
@options.db
def command(listing_id: str, values: dict[str, Any], row_format: str, db: str, **when: Any) -> None:
    """Forecast one candidate under other labs or status, and store nothing.

    A lab with no unit is in the centre's own. The flags name any value that changes nothing. The
    result is an association, not the effect of a treatment.

    \b
    Examples:
      waitlist whatif L17 creatinine=2.4 sodium=128
      waitlist whatif L17 exception=yes allocation_score=28 --days 91
    """
    if taken := sorted(values.keys() & {*when, "listing_id"}):
        raise click.UsageError(f"{taken[0]} is not a lab or a status")
    rows = options.open_centre(db).what_if(listing_id, **when, **values)
    print_rows(rows, row_format, brief=r"scenario|meld3|(death|transplant)_.*|flags")
    click.echo(_CAVEAT, err=True)
