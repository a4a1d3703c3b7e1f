"""`waitlist forecast`."""

from datetime import date
from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_forecasts
from waitlist_adapters.cli.read_options import read_options


@click.command("forecast")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@options.db
@options.on
@options.days
@review_options.page
@options.row_format
@read_options
def command(
    paths: tuple[Path, ...],
    db: str,
    on: date | None,
    days: tuple[int, ...],
    out: Path | None,
    row_format: str,
    **given: Any,
) -> None:
    """Forecast candidates who are not stored.

    It uses the current model and stores nothing. Rows without a listing date count as listed on
    the day of the forecast, and those not waiting on that day are passed over.

    \b
    Examples:
      waitlist forecast referrals.csv --out referrals
      waitlist forecast listings.csv updates.csv --on 2021-03-02 --format json
    """
    rows = options.open_centre(db).forecast(*paths, on=on, days=days, out=out, **given)
    print_forecasts(rows, row_format)
    review_options.say_written(out)
