"""`waitlist template`: blank files for a centre to fill in."""

from pathlib import Path

import click

from waitlist_adapters.cli import options


@click.command("template")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="Output folder. [default: the current one]",
)
@click.option(
    "--format",
    "suffix",
    type=click.Choice(["csv", "xlsx"], case_sensitive=False),
    default="csv",
    show_default=True,
)
@click.option(
    "--units",
    type=click.Choice(["us", "si"], case_sensitive=False),
    default="us",
    show_default=True,
    help="With si, the headers of labs name their units.",
)
@options.db
def command(out: Path, suffix: str, units: str, db: str) -> None:
    """Write blank listings and updates files, and say what goes in each column.

    Existing files are never overwritten.

    \b
    Examples:
      waitlist template
      waitlist template --out forms --format xlsx --units si
    """
    from waitlist_adapters.exports.template import column_guide, write_templates

    for path in write_templates(out, suffix, si=units == "si"):
        click.echo(path)
    click.echo(column_guide(si=units == "si"), err=True)
