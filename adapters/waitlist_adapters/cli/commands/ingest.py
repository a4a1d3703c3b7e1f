from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.change_options import accounted_for
from waitlist_adapters.cli.read_options import read_options


@click.command("ingest")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@options.db
@click.option(
    "--extracted-on",
    type=options.DATE,
    help="The day up to which listings are followed. [default: the latest date in the files]",
)
@click.option(
    "--covers-from",
    type=options.DATE,
    help="The day from which the listings hold everyone who waited.",
)
@click.option(
    "--changes-only/--whole-list",
    default=None,
    help="Whether the listings are only those that changed. [default: worked out]",
)
@options.source
@accounted_for
@click.option("--dry-run", is_flag=True, help="Check and report, but store nothing.")
@read_options
def command(paths: tuple[Path, ...], db: str, **given: Any) -> None:
    """Store listings, labs and statuses from files or a folder.

    The format is recognised from the content: a hospital's own tables, FHIR, HL7, SRTR, STAR or
    the DeepMASH template. "-" is standard input. Only what is new is added, and either all of it
    is stored or none.

    \b
    Examples:
      waitlist ingest listings.csv updates.csv --extracted-on 2021-03-02
      waitlist ingest labs.xlsx --units si --dry-run
      waitlist ingest srtr-delivery/
    """
    click.echo(options.open_centre(db).ingest(*paths, **given))
