"""`waitlist recalibrate`."""

from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.model_summary import make_current, print_comparison, store_and_compare


@click.command()
@click.option("--model-id", type=int, help="The model to start from. [default: the current one]")
@options.cohort
@click.option("--until", type=options.DATE, help="Hide everything after this day.")
@options.seed
@make_current
@options.row_format
@options.db
def command(db: str, row_format: str, **choices: Any) -> None:
    """Fit a stored model to this list's own outcomes, as a new current model.

    Prints the mean forecast and the Brier score before and after, on held-out patients.

    \b
    Examples:
      waitlist models import registry.safetensors && waitlist recalibrate
      waitlist recalibrate --model-id 2 --until 2023-12-31
    """
    from waitlist.application.training.train import before_and_after
    from waitlist_adapters.cli.output import print_rows

    centre = options.open_centre(db)
    entry, comparison = store_and_compare(centre, lambda: centre.recalibrate(**choices))
    print_rows(before_and_after(entry.card), row_format)
    print_comparison(comparison, aside=row_format != "table")
    standing = "is current" if entry.current else "is not current"
    click.echo(f"Model {entry.id} recalibrates model {entry.card.parent} and {standing}.", err=True)
