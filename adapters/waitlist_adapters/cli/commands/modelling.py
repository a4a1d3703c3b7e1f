"""Training, choosing and watching models."""

import json
from pathlib import Path
from typing import Any

import click

import waitlist
from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.model_summary import (
    comparison_as_json,
    make_current,
    print_comparison,
    print_model,
    store_and_compare,
)
from waitlist_adapters.cli.output import print_rows, say_written


def _setting(text: str) -> Any:
    """A value as JSON where it is that, and as text where it is not."""
    try:
        return json.loads(text)
    except ValueError:
        return text


@options.command("train")
@click.option("--model", metavar="NAME", help="default, cox, rsf, deephit, or a registered name.")
@options.cohort
@options.until
@options.seed
@options.rows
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
    help="A setting of the model. May be repeated.",
    **options.assignments("penalty=10", _setting),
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
def train(centre: "waitlist.Centre", row_format: str, **choices: Any) -> None:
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
    entry, comparison = store_and_compare(centre, lambda: centre.train(**choices))
    print_model(entry, row_format, comparison)


@click.group("models", cls=options.Group)
def stored_models() -> None:
    """List stored models, choose the current one, and exchange or pool models.

    \b
    Examples:
      waitlist models list
      waitlist models export national.safetensors --db registry.db
      waitlist models import national.safetensors --db centre.db
      waitlist models pool leeds.safetensors turin.safetensors
    """


@stored_models.command("list")
@options.row_format
def list_(centre: "waitlist.Centre", row_format: str) -> None:
    """List every stored model.

    \b
    Examples:
      waitlist models list --format csv
    """

    print_rows(centre.models(), row_format)


@stored_models.command()
@click.argument("model_id", type=int, required=False)
@options.row_format
def show(centre: "waitlist.Centre", model_id: int | None, row_format: str) -> None:
    """Show a model's card; by default the current model's.

    \b
    Examples:
      waitlist models show
      waitlist models show 2 --format json
    """
    print_model(centre.model(model_id), row_format)


@stored_models.command()
@click.argument("model_id", type=int, required=False)
@options.row_format
def ratios(centre: "waitlist.Centre", model_id: int | None, row_format: str) -> None:
    """Show a Cox model's hazard ratios; by default the current model's.

    \b
    Examples:
      waitlist models ratios --format csv
    """

    print_rows(centre.hazard_ratios(model_id), row_format)


@stored_models.command()
@click.argument("model_id", type=int)
@click.option("--against", type=int, metavar="NUMBER", help="[default: the current model]")
@options.row_format
def compare(centre: "waitlist.Centre", model_id: int, against: int | None, row_format: str) -> None:
    """Show how a model's forecasts differ from the current one's.

    As CSV, only those who move most are given.

    \b
    Examples:
      waitlist models compare 3
    """

    comparison = centre.compare_models(model_id, against)
    if row_format == "json":
        click.echo(json.dumps(comparison_as_json(comparison), default=str))
    elif row_format == "csv":
        print_rows(comparison.moved, row_format)
    else:
        print_comparison(comparison)


@stored_models.command()
@click.argument("model_id", type=int)
def use(centre: "waitlist.Centre", model_id: int) -> None:
    """Score with this model from now on.

    \b
    Examples:
      waitlist models use 2
    """
    centre.use_model(model_id)
    click.echo(f"Model {model_id} is now current.", err=True)


@stored_models.command()
@click.argument("file", type=options.FILE)
@click.option("--model", "model_id", type=int, metavar="NUMBER", help="[default: the current one]")
def export(centre: "waitlist.Centre", file: Path, model_id: int | None) -> None:
    """Write a model and its card to one file.

    \b
    Examples:
      waitlist models export national.safetensors
    """
    entry = centre.export_model(file, model_id)
    click.echo(f"Wrote model {entry.id} to {file}.", err=True)


@stored_models.command("import")
@click.argument("file", type=options.PATH)
@make_current
def import_(centre: "waitlist.Centre", file: Path, current: bool) -> None:
    """Store an exported model and make it current.

    Says how its forecasts differ from the current model's, and who moves most.

    \b
    Examples:
      waitlist models import national.safetensors
    """
    entry, comparison = store_and_compare(
        centre, lambda: centre.import_model(file, current=current)
    )
    print_comparison(comparison)
    state = "now current" if entry.current else "not current"
    click.echo(f"Stored as model {entry.id}, which is {state}.", err=True)


@stored_models.command()
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@options.cohort
@options.until
@options.seed
@make_current
@options.row_format
def pool(
    centre: "waitlist.Centre", files: tuple[Path, ...], row_format: str, **choices: Any
) -> None:
    """Train on this list together with other centres' exported models, and make that current.

    No rows are exchanged. Each centre counts once, so this centre's own file may be among them.

    \b
    Examples:
      waitlist models pool leeds.safetensors turin.safetensors
    """
    entry, comparison = store_and_compare(centre, lambda: centre.pool(*files, **choices))
    print_model(entry, row_format, comparison)


@options.command("recalibrate")
@options.model_id
@options.cohort
@options.until
@options.seed
@make_current
@options.row_format
def recalibrate(centre: "waitlist.Centre", row_format: str, **choices: Any) -> None:
    """Fit a stored model to this list's own outcomes, as a new current model.

    Prints the mean forecast and the Brier score before and after, on held-out patients.

    \b
    Examples:
      waitlist models import registry.safetensors && waitlist recalibrate
      waitlist recalibrate --model-id 2 --until 2023-12-31
    """
    from waitlist.application.training.train import before_and_after

    entry, comparison = store_and_compare(centre, lambda: centre.recalibrate(**choices))
    print_rows(before_and_after(entry.card), row_format)
    print_comparison(comparison, aside=row_format != "table")
    state = "is current" if entry.current else "is not current"
    click.echo(f"Model {entry.id} recalibrates model {entry.card.parent} and {state}.", err=True)


@options.command("monitor")
@click.option(
    "--day",
    type=click.IntRange(min=1),
    help="Judge the forecasts for this day. [default: the nearest]",
)
@review_options.page
@options.row_format
def monitor(centre: "waitlist.Centre", day: int | None, out: Path | None, row_format: str) -> None:
    """Compare stored forecasts with what then happened, and say whether to recalibrate.

    Exits with 1 when it is time to recalibrate; otherwise, or if it is too early to tell, with 0.

    \b
    Examples:
      waitlist monitor
      waitlist monitor --day 91 --out monitoring
    """
    result = centre.monitor(day=day, out=out)
    shown = r"group|level|forecasts|.*_(observed|expected)|auc_(forecast|meld3)"
    print_rows(result.rows, row_format, brief=shown)
    say_written(out)
    click.echo(result, err=True)
    if not result.ok:
        raise click.exceptions.Exit(1)


@options.command("card")
@click.argument("model_id", type=int, required=False)
@options.out
def card(centre: "waitlist.Centre", model_id: int | None, out: Path) -> None:
    """Write the card of the current model, or of another, as a page.

    \b
    Examples:
      waitlist card --out card
      waitlist card 2 --out card
    """
    centre.model_card(model_id, out=out)
    click.echo(out / "index.html")
