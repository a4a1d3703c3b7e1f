"""`waitlist monitor`."""

from pathlib import Path

import click

from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_rows


@click.command()
@click.option(
    "--day",
    type=click.IntRange(min=1),
    help="Judge the forecasts for this day. [default: the nearest]",
)
@review_options.page
@options.row_format
@options.db
def command(day: int | None, out: Path | None, row_format: str, db: str) -> None:
    """Compare stored forecasts with what then happened, and say whether to recalibrate.

    Exits with 1 when it is time to recalibrate; otherwise, or if it is too early to tell, with 0.

    \b
    Examples:
      waitlist monitor
      waitlist monitor --day 91 --out monitoring
    """
    result = options.open_centre(db).monitor(day=day, out=out)
    shown = r"group|level|forecasts|.*_(observed|expected)|auc_(forecast|meld3)"
    print_rows(result.rows, row_format, brief=shown)
    review_options.say_written(out)
    click.echo(result, err=True)
    if not result.ok:
        raise click.exceptions.Exit(1)
