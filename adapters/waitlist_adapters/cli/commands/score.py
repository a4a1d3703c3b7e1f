from datetime import date

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_forecasts


@click.command("score")
@click.argument("listing_ids", nargs=-1)
@options.db
@options.on
@options.days
@options.source
@options.row_format
def command(
    listing_ids: tuple[str, ...],
    db: str,
    on: date | None,
    days: tuple[int, ...],
    source: str | None,
    row_format: str,
) -> None:
    """Forecast everyone waiting and store the run.

    Name listings to forecast only those. It never prompts, so it can run from cron.

    \b
    Examples:
      waitlist score --format csv > today.csv
      waitlist score L17 --on 2021-03-02 --days 30,91
    """
    run = options.open_centre(db).score(listing_ids or None, on=on, days=days, source=source)
    print_forecasts(run, row_format)
    entry = run.entry
    click.echo(f"Stored run {entry.id}: {entry.listings:,} waiting on {entry.on}.", err=True)
    if entry.model_id is None:
        click.echo(
            "No model is trained, so the risks are MELD 3.0's published mortality without a "
            "transplant. For forecasts, run: waitlist train",
            err=True,
        )
    if entry.look_back:
        click.echo("That day is past, so this run is a look-back, not the current list.", err=True)
    if entry.in_sample:
        click.echo(
            "The model was trained on later data, so this run is marked in-sample.", err=True
        )
