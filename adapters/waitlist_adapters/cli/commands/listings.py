import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows

_BRIEF = "listing_id|outcome|days|meld3|bilirubin|inr|creatinine|sodium|albumin|listed_on|diagnosis"


@click.command("listings")
@options.db
@options.cohort
@options.row_format
def command(db: str, cohort: str | None, row_format: str) -> None:
    """Show each listing's outcome and latest labs.

    \b
    Examples:
      waitlist listings
      waitlist listings --cohort mash --format csv > mash.csv
    """
    rows = options.open_centre(db).listings(cohort)
    print_rows(rows, row_format, brief=_BRIEF)
