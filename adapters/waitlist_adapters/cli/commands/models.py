"""`waitlist models`."""

import json
from pathlib import Path

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.model_summary import (
    comparison_as_json,
    make_current,
    print_comparison,
    print_model,
    store_and_compare,
)


@click.group()
def command() -> None:
    """List stored models, choose the current one, and move models between databases.

    \b
    Examples:
      waitlist models list
      waitlist models export national.safetensors --db registry.db
      waitlist models import national.safetensors --db centre.db
    """


@command.command("list")
@options.row_format
@options.db
def list_(db: str, row_format: str) -> None:
    """List every stored model.

    \b
    Examples:
      waitlist models list --format csv
    """
    from waitlist_adapters.cli.output import print_rows

    print_rows(options.open_centre(db).models(), row_format)


@command.command()
@click.argument("model_id", type=int, required=False)
@options.row_format
@options.db
def show(model_id: int | None, db: str, row_format: str) -> None:
    """Show a model's card; by default the current model's.

    \b
    Examples:
      waitlist models show
      waitlist models show 2 --format json
    """
    print_model(options.open_centre(db).model(model_id), row_format)


@command.command()
@click.argument("model_id", type=int, required=False)
@options.row_format
@options.db
def ratios(model_id: int | None, db: str, row_format: str) -> None:
    """Show a Cox model's hazard ratios; by default the current model's.

    \b
    Examples:
      waitlist models ratios --format csv
    """
    from waitlist_adapters.cli.output import print_rows

    print_rows(options.open_centre(db).hazard_ratios(model_id), row_format)


@command.command()
@click.argument("model_id", type=int)
@click.option("--against", type=int, metavar="NUMBER", help="[default: the current model]")
@options.row_format
@options.db
def compare(model_id: int, against: int | None, db: str, row_format: str) -> None:
    """Show how a model's forecasts differ from the current one's.

    As CSV, only those who move most are given.

    \b
    Examples:
      waitlist models compare 3
    """
    from waitlist_adapters.cli.output import print_rows

    comparison = options.open_centre(db).compare_models(model_id, against)
    if row_format == "json":
        click.echo(json.dumps(comparison_as_json(comparison), default=str))
    elif row_format == "csv":
        print_rows(comparison.moved, row_format)
    else:
        print_comparison(comparison)


@command.command()
@click.argument("model_id", type=int)
@options.db
def use(model_id: int, db: str) -> None:
    """Score with this model from now on.

    \b
    Examples:
      waitlist models use 2
    """
    options.open_centre(db).use_model(model_id)
    click.echo(f"Model {model_id} is now current.", err=True)


@command.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--model", "model_id", type=int, metavar="NUMBER", help="[default: the current one]")
@options.db
def export(file: Path, model_id: int | None, db: str) -> None:
    """Write a model and its card to one file.

    \b
    Examples:
      waitlist models export national.safetensors
    """
    entry = options.open_centre(db).export_model(file, model_id)
    click.echo(f"Wrote model {entry.id} to {file}.", err=True)


@command.command("import")
@click.argument("file", type=options.PATH)
@make_current
@options.db
def import_(file: Path, db: str, current: bool) -> None:
    """Store an exported model and make it current.

    Says how its forecasts differ from the current model's, and who moves most.

    \b
    Examples:
      waitlist models import national.safetensors
    """
    centre = options.open_centre(db)
    entry, comparison = store_and_compare(
        centre, lambda: centre.import_model(file, current=current)
    )
    print_comparison(comparison)
    standing = "now current" if entry.current else "not current"
    click.echo(f"Stored as model {entry.id}, which is {standing}.", err=True)
