"""`waitlist train`."""

import json
from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.model_summary import make_current, print_model, store_and_compare


def _settings(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    """Each value as JSON where it is that, and as text where it is not."""
    settings = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not in the form NAME=VALUE")
        try:
            settings[name] = json.loads(value)
        except ValueError:
            settings[name] = value
    return settings


@click.command()
@click.option("--model", metavar="NAME", help="default, cox, rsf, deephit, or a registered name.")
@options.cohort
@click.option("--until", type=options.DATE, help="Hide everything after this day.")
@options.seed
@click.option(
    "--rows",
    type=click.Choice(["landmark", "listing"]),
    default="landmark",
    show_default=True,
    help="Learn from days throughout each wait, or from the day of listing alone.",
)
@click.option(
    "--horizon",
    type=int,
    metavar="DAYS",
    help="The last day to forecast, at most 3653. [default: 1826, or as far as the data goes]",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_settings,
    help="A setting of the model. May be repeated.",
)
@click.option(
    "--search",
    type=click.IntRange(min=0),
    default=0,
    metavar="TRIALS",
    help="Try this many settings first, with folds by patient.",
)
@options.predictors
@make_current
@options.row_format
@options.db
def command(db: str, row_format: str, **choices: Any) -> None:
    """Train a model, test it on held-out patients, store it and make it current.

    Says how its forecasts differ from the current model's, and who moves most.

    \b
    Examples:
      waitlist train
      waitlist train --no-current
      waitlist train --cohort mash --until 2023-12-31
      waitlist train --model deephit --rows listing --horizon 3653
      waitlist train --model rsf --search 10
    """
    centre = options.open_centre(db)
    entry, comparison = store_and_compare(centre, lambda: centre.train(**choices))
    print_model(entry, row_format, comparison)
