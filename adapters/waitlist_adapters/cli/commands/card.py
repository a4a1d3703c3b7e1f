"""`waitlist card`."""

from pathlib import Path

import click

from waitlist_adapters.cli import options


@click.command()
@click.argument("model_id", type=int, required=False)
@options.out
@options.db
def command(model_id: int | None, out: Path, db: str) -> None:
    """Write the card of the current model, or of another, as a page.

    \b
    Examples:
      waitlist card --out card
      waitlist card 2 --out card
    """
    options.open_centre(db).model_card(model_id, out=out)
    click.echo(out / "index.html")
