from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options


@click.command("rows")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv, .xlsx or .parquet file.",
)
@click.option(
    "--rows",
    type=click.Choice(["landmark", "listing"]),
    default="landmark",
    show_default=True,
    help="Days throughout each wait, or the day of listing alone.",
)
@click.option("--model", help="The kind of model whose inputs to give. [default: default]")
@options.predictors
@options.cohort
@click.option("--until", type=options.DATE, help="Hide everything after this day.")
@click.option("--horizon", type=int, help="Censor each row after this many days. [default: 1826]")
@options.seed
@options.db
def command(out: Path, db: str, **choices: Any) -> None:
    """Write the rows that a model trains on.

    Each has what was known on its day, and the days until it ended by its cause: 0 censored,
    1 death, 2 deceased donor, 3 other, 4 living donor.

    \b
    Examples:
      waitlist rows --out landmarks.parquet
      waitlist rows --rows listing --cohort meld3 --out listings.csv
    """
    rows = options.open_centre(db).training_rows(out=out, **choices)
    click.echo(f"Wrote {len(rows):,} rows to {out}", err=True)
