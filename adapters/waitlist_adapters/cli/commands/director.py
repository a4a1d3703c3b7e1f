"""What those who answer for the programme look at."""

from typing import Any

import click

import waitlist
from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_rows, say_written


@options.command("programme")
@click.option(
    "--from", "first", type=options.DATE, help="The first day. [default: 8 quarters back]"
)
@click.option("--to", "last", type=options.DATE, help="The last day. [default: the last one known]")
@click.option(
    "--model-id",
    type=int,
    help="Compare with this model. [default: an imported one, else the current one]",
)
@options.choice("--show", "period", "quarters", "survival", help="Which rows to print.")
@review_options.page
@options.row_format
def programme(centre: "waitlist.Centre", show: str, row_format: str, **given: Any) -> None:
    """Give deaths and transplants per 100 person-years, and survival after a transplant.

    With a model that was trained elsewhere, also give observed over expected. These are not
    SRTR's figures, and will differ from them.

    \b
    Examples:
      waitlist programme --out results
      waitlist programme --from 2025-01-01 --to 2025-12-31 --show quarters --format csv
    """
    result = centre.programme(**given)
    rows = {"period": result, "quarters": result.quarters, "survival": result.survival}[show]
    hidden = "ratio_.*|from|to|model_.*"
    if not result.filled(["expected"]).any():
        hidden += "|expected|ratio|shrunken_.*"
    print_rows(rows, row_format, brief=rf"(?!({hidden})$).*")
    say_written(given["out"])
    period = f"From {result.period.first} to {result.period.last}."
    signals = [
        f"The CUSUM of {name} signalled on {chart.signal_on}."
        for name, chart in result.cusums.items()
        if chart.signal_on
    ]
    click.echo("\n".join([period, *result.notes, *signals]), err=True)
