"""`waitlist candidate`."""

from typing import Any

import click

from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_rows

_PARTS = (
    "summary",
    "forecast",
    "curves",
    "drivers",
    "moves",
    "scenarios",
    "updates",
    "past",
    "sources",
)


@click.command()
@click.argument("listing_id", metavar="ID")
@click.option("--show", type=click.Choice(_PARTS), default="forecast", show_default=True)
@review_options.page
@review_options.which_run
@review_options.since
@options.source
@options.row_format
@options.db
def command(
    listing_id: str, show: str, day: int | None, row_format: str, db: str, **where: Any
) -> None:
    """Explain one candidate's forecast, or write their printable page.

    \b
    Examples:
      waitlist candidate L17 --out L17
      waitlist candidate L17 --show drivers
      waitlist candidate L17 --show moves --since 12
    """
    from waitlist_adapters.reporting.review import Wording

    rules = review_options.rules_of({"day": day})
    found = options.open_centre(db).candidate(listing_id, rules=rules, **where)
    part = "summary" if show == "forecast" and found.model_id is None else show
    tables = found.tables | Wording(found.units).explanations(found)
    print_rows(tables[part].drop("key"), row_format, sideways=part == "summary")
    review_options.say_written(where["out"])
