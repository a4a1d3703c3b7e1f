"""`waitlist models`."""

from pathlib import Path

import click

from waitlist_adapters.cli import options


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
    from waitlist_adapters.cli.model_summary import print_model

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
@options.db
def import_(file: Path, db: str) -> None:
    """Store an exported model and make it current.

    \b
    Examples:
      waitlist models import national.safetensors
    """
    entry = options.open_centre(db).import_model(file)
    click.echo(f"Stored as model {entry.id}, which is now current.", err=True)
