"""A graft now, or waiting for a later one."""

from typing import Any

import click

import waitlist
from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows


@options.command("benefit")
@click.argument("listing_ids", nargs=-1)
@options.on
@click.option("--days", type=int, help="How far to look. [default: 1096, or the model's limit]")
@options.choice("--donor", "living", "deceased")
@click.option("--donor-age", type=float, help="In years. [default: the usual age of such donors]")
@click.option("--dcd", is_flag=True, help="The deceased donor gave after circulatory death.")
@options.source
@options.row_format
def benefit(
    centre: "waitlist.Centre", listing_ids: tuple[str, ...], row_format: str, **given: Any
) -> None:
    """Compare a graft now with waiting for a later one, and store the run.

    It gives the chance of being alive on each course, and the mean days gained with a 90% range,
    for everyone waiting or for the listings named. The model must have learned from recipients'
    follow-up.

    \b
    Examples:
      waitlist benefit L17 --donor-age 34
      waitlist benefit --donor deceased --donor-age 70 --dcd --days 365 --format csv
    """
    run = centre.benefit(listing_ids or None, **given)
    if row_format == "table":
        days = (name for name in run.names if name.startswith("days_"))
        run = run.assign(**{name: run[name].round() + 0 for name in days})
    print_rows(run, row_format, brief="listing_id|meld3|alive_.*|days_gained.*|flags")
    entry, asked = run.entry, ""
    for row in run.take(slice(1)):
        donor = "DCD" if row["dcd"] else given["donor"]
        asked = f", over {row['within_days']} days, for a {donor} donor aged {row['donor_age']:g}"
    click.echo(
        f"Stored run {entry.id}: {entry.listings:,} waiting on {entry.on}{asked}.\n"
        "This is observational, and leaves out quality of life and a living donor's own risk.",
        err=True,
    )
