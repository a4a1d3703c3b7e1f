"""Importing a source's files, and answering what an import asks."""

from datetime import date
from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows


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
    help="Whether the listings are only those that changed. [default: as the contract says]",
)
@options.source
@options.accounted_for
@click.option("--dry-run", is_flag=True, help="Check and report, but store nothing.")
@options.reading
def ingest(paths: tuple[Path, ...], db: str, **given: Any) -> None:
    """Store listings, labs and statuses from files or a folder.

    The format is recognised from the content: a hospital's own tables, FHIR, HL7, SRTR, STAR or
    the DeepMASH template. "-" is standard input. Only what is new is added, and either all of it
    is stored or none. What it cannot be sure of, it asks.

    \b
    Examples:
      waitlist ingest listings.csv updates.csv --extracted-on 2021-03-02
      waitlist ingest labs.xlsx --units si --dry-run
      waitlist ingest hospital-export/ --accept
      waitlist ingest srtr-delivery/
    """
    click.echo(options.open_centre(db).ingest(*paths, **given))


@click.command("contract")
@options.db
@options.source
@click.option("--version", type=int, metavar="BATCH", help="As it was after this batch.")
def contract(db: str, source: str | None, version: int | None) -> None:
    """Print how a source's files are read, as a mapping that you can edit.

    \b
    Examples:
      waitlist contract > mapping.toml
      waitlist answer --mapping mapping.toml
    """
    click.echo(options.open_centre(db).contract(source, version).as_toml(), nl=False)


@click.command("held")
@options.db
@options.row_format
def held(db: str, row_format: str) -> None:
    """Show the rows and questions that nightly went on without.

    \b
    Examples:
      waitlist held
    """
    rows = options.open_centre(db).held()
    if row_format != "table":
        print_rows(rows, row_format)
    elif not len(rows):
        click.echo("Nothing is held.")
    else:
        for row in rows:
            whose = row["listing_id"] or row["patient_id"] or row["source"]
            click.echo(f"{row['id']}. {whose}, held since {row['extracted_on']}: {row['problem']}")
        click.echo(
            "Answer with: waitlist answer --mapping FILE, --accept or --discard ID", err=True
        )


@click.command("answer")
@click.option("--mapping", type=options.PATH, help="A TOML file that amends the contract.")
@click.option("--accept", is_flag=True, help="Take the answers that the held questions propose.")
@click.option("--discard", type=int, multiple=True, metavar="ID", help="Drop this held row.")
@options.db
@options.source
@options.accounted_for
def answer(db: str, **given: Any) -> None:
    """Amend a source's contract, and store the held rows that can now be read.

    \b
    Examples:
      waitlist answer --mapping mapping.toml
      waitlist answer --discard 7 --reason "A test patient"
    """
    centre = options.open_centre(db)
    for summary in centre.answer(**given):
        click.echo(summary)
    click.echo(f"Still held: {len(centre.held()):,}.")


@click.command("imports")
@options.db
@options.row_format
def imports(db: str, row_format: str) -> None:
    """Show each import with its batch and extract date.

    \b
    Examples:
      waitlist imports
    """
    print_rows(options.open_centre(db).imports(), row_format)


@click.command("redate")
@click.argument("batch", type=int)
@click.argument("extracted_on", metavar="YYYY-MM-DD", type=options.DATE)
@options.db
@options.accounted_for
def redate(batch: int, extracted_on: date, db: str, **how: Any) -> None:
    """Give an import the extract date that it should have had.

    \b
    Examples:
      waitlist redate 12 2021-03-02 --reason "The year was mistyped"
    """
    click.echo(options.open_centre(db).redate(batch, extracted_on, **how))
