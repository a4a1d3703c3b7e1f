"""Importing a source's files, and answering what an import asks."""

import sys
from datetime import date
from pathlib import Path
from typing import Any

import click

import waitlist
from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows


@options.command("ingest")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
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
def ingest(centre: "waitlist.Centre", paths: tuple[Path, ...], **given: Any) -> None:
    """Store listings, labs and statuses from files or a folder.

    The format is recognised from the content: a hospital's own tables, FHIR, HL7, SRTR, STAR or
    the DeepMASH template. "-" is standard input. Only what is new is added, and either all of it
    is stored or none. What it cannot be sure of, it asks: in turn, at a terminal.

    \b
    Examples:
      waitlist ingest listings.csv updates.csv --extracted-on 2021-03-02
      waitlist ingest labs.xlsx --units si --dry-run
      waitlist ingest hospital-export/ --accept
      waitlist ingest srtr-delivery/
    """
    try:
        click.echo(centre.ingest(*paths, **given))
    except waitlist.BadInput as refusal:
        can_ask = refusal.questions and _at_a_terminal() and Path("-") not in paths
        if not can_ask or not all(question.proposal for question in refusal.questions):
            raise
        # A dry run also finds the questions that only the record can raise.
        given["accept"] = True
        trial: dict[str, Any] = given | {"dry_run": True}
        for question in centre.ingest(*paths, **trial).notes.accepted:
            if not click.confirm(f"{question}\n  Take the proposal?", err=True):
                raise
        click.echo(centre.ingest(*paths, **given))


def _at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


@options.command("contract")
@options.source
@click.option("--version", type=int, metavar="BATCH", help="As it was after this batch.")
def contract(centre: "waitlist.Centre", source: str | None, version: int | None) -> None:
    """Print how a source's files are read, as a mapping that you can edit.

    \b
    Examples:
      waitlist contract > mapping.toml
      waitlist answer --mapping mapping.toml
    """
    click.echo(centre.contract(source, version).as_toml(), nl=False)


@options.command("held")
@options.row_format
def held(centre: "waitlist.Centre", row_format: str) -> None:
    """Show the rows and questions that nightly went on without.

    \b
    Examples:
      waitlist held
    """
    rows = centre.held()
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


@options.command("answer")
@click.option("--mapping", type=options.PATH, help="A TOML file that amends the contract.")
@click.option("--accept", is_flag=True, help="Take the answers that the held questions propose.")
@click.option("--discard", type=int, multiple=True, metavar="ID", help="Drop this held row.")
@options.source
@options.accounted_for
def answer(centre: "waitlist.Centre", **given: Any) -> None:
    """Amend a source's contract, and store the held rows that can now be read.

    \b
    Examples:
      waitlist answer --mapping mapping.toml
      waitlist answer --discard 7 --reason "A test patient"
    """
    for summary in centre.answer(**given):
        click.echo(summary)
    click.echo(f"Still held: {len(centre.held()):,}.")


@options.command("imports")
@options.row_format
def imports(centre: "waitlist.Centre", row_format: str) -> None:
    """Show each import with its batch and extract date.

    \b
    Examples:
      waitlist imports
    """
    print_rows(centre.imports(), row_format)


@options.command("redate")
@click.argument("batch", type=int)
@click.argument("extracted_on", metavar="YYYY-MM-DD", type=options.DATE)
@options.accounted_for
def redate(centre: "waitlist.Centre", batch: int, extracted_on: date, **how: Any) -> None:
    """Give an import the extract date that it should have had.

    \b
    Examples:
      waitlist redate 12 2021-03-02 --reason "The year was mistyped"
    """
    click.echo(centre.redate(batch, extracted_on, **how))
