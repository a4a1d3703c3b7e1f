"""`waitlist evaluate`."""

from datetime import date
from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import external as other_list
from waitlist_adapters.cli import options

_PRINTED = ("auc", "brier", "observed_expected")


@click.command()
@options.out
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="A kind of model to train and test: default, cox, rsf, deephit, meld3. Repeatable. "
    "[default: the current model's kind, settings and cohort]",
)
@click.option("--backtest", is_flag=True, help="Replay the list instead of cross-validating.")
@click.option(
    "--from",
    "start",
    type=options.DATE,
    help="Backtest from this day. [default: when half the listings were made]",
)
@click.option("--by-centre", is_flag=True, help="Hold out whole centres, and pool their figures.")
@other_list.option
@click.option("--model-id", type=int, help="The stored model. [default: the current one]")
@click.option(
    "--score",
    "scores",
    multiple=True,
    default=("meld3", "meld_na"),
    show_default=True,
    metavar="NAME|FILE",
    help="A score to compare with. Repeatable.",
)
@click.option(
    "--rival",
    "rivals",
    multiple=True,
    metavar="COLUMN",
    help="A kept column with another's score, or the stem of COLUMN_death_30 and the like.",
)
@options.predictors
@click.option(
    "--subgroup",
    "subgroups",
    multiple=True,
    metavar="NAME",
    callback=lambda _, __, given: options.names(",".join(given)) or None,
    help="A column to measure apart, such as height, or two crossed, as sex:height. Repeatable. "
    "[default: sex, age, race, diagnosis, blood_type, centre, era]",
)
@options.cohort
@click.option("--days", type=options.DAYS, default="30,91,183,365", show_default=True)
@click.option(
    "--rows",
    type=click.Choice(["landmark", "listing"]),
    help="Days throughout each wait, or the day of listing alone. [default: as the model]",
)
@click.option(
    "--folds",
    type=int,
    help="Or how often a backtest trains. [default: 5; by centre, one each up to 20]",
)
@click.option(
    "--forecasts",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write each held-out forecast to this .csv, .xlsx or .parquet file.",
)
@click.option("--bootstrap", type=int, default=1000, show_default=True, help="Replicates.")
@click.option(
    "--competing/--censored",
    default=None,
    help="How every metric treats other causes. [default: C-indices censor, the rest compete]",
)
@options.seed
@options.row_format
@options.db
def command(
    db: str,
    out: Path,
    row_format: str,
    forecasts: Path | None,
    backtest: bool,
    start: date | None,
    external: tuple[str, ...],
    **choices: Any,
) -> None:
    """Test forecasts against outcomes that the model has not seen, beside MELD.

    Cross-validates by default. Writes index.html and results.json, and prints the main figures;
    as CSV or JSON, all of them.

    \b
    Examples:
      waitlist evaluate --out evaluation
      waitlist evaluate --out evaluation --model default --model cox --cohort mash
      waitlist evaluate --out backtest --backtest --from 2019-01-01
      waitlist evaluate --out centres --by-centre --forecasts held_out.csv
      waitlist evaluate --out external --external other_centre.db
    """
    import numpy as np

    from waitlist_adapters.cli.output import print_rows

    centre = options.open_centre(db)
    found = centre.evaluate(
        out, backtest=start or backtest, external=other_list.opened(external), **choices
    )
    if forecasts:
        centre.adapters.exports.write_table(found.forecasts, forecasts, "held-out forecasts")
    figures = found.figures
    if row_format == "table":
        figures = figures.take(
            np.isin(figures["metric"], _PRINTED) & (figures["subgroup"] == "all")
        )
        figures = figures.select(["cause", "day", "metric", "model", "estimate", "low", "high"])
    print_rows(figures, row_format)
    for caveat in centre.adapters.pages.lines("evaluation/caveats", found):
        click.echo(caveat, err=True)
    click.echo(f"Wrote {out / 'index.html'}", err=True)
