"""`waitlist record`."""

from pathlib import Path

import click

from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_rows


@click.command()
@click.argument("listing_id", metavar="ID")
@review_options.page
@options.source
@options.row_format
@options.db
def command(
    listing_id: str, out: Path | None, source: str | None, row_format: str, db: str
) -> None:
    """Show every value ever stored for a listing, or write its audit extract.

    The extract is a page that also holds every forecast given.

    \b
    Examples:
      waitlist record L17
      waitlist record L17 --out extract
    """
    from waitlist_adapters.reporting.review import Wording

    extract = options.open_centre(db).record(listing_id, out=out, source=source)
    print_rows(Wording(extract.units).edits(extract), row_format, brief="(?!stored_).*")
    review_options.say_written(out)
