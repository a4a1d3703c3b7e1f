from datetime import date
from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.read_options import read_options


@click.command("ingest")
@click.argument("paths", nargs=-1, required=True, type=options.PATH)
@options.db
@click.option(
    "--extracted-on",
    type=options.DATE,
    help="The day up to which listings are followed. [default: the latest date in the files]",
)
@options.source
@click.option("--dry-run", is_flag=True, help="Check and report, but store nothing.")
@read_options
def command(
    paths: tuple[Path, ...], db: str, extracted_on: date | None, dry_run: bool, **given: Any
) -> None:
    """Store listings and updates from files or a folder.

    The format is recognised from the columns: a centre's own files, SRTR, STAR, the DeepMASH
    template or FHIR. Only what is new is added, and either all of it is stored or none.

    \b
    Examples:
      waitlist ingest listings.csv updates.csv --extracted-on 2021-03-02
      waitlist ingest labs.xlsx --units si --dry-run
      waitlist ingest srtr-delivery/
    """
    centre = options.open_centre(db)
    click.echo(centre.ingest(*paths, extracted_on=extracted_on, dry_run=dry_run, **given))
