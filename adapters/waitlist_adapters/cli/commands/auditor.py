"""Checking the record, and erasing from it."""

from datetime import date
from pathlib import Path

import click

from waitlist.domain.errors import WaitlistError
from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_forecasts, print_rows


@click.group("audit")
def audit() -> None:
    """Look up, reproduce and verify past forecasts.

    \b
    Examples:
      waitlist audit show L17
      waitlist audit show L17 --on 2021-03-02
      waitlist audit runs --since 2021-01-01
      waitlist audit changes 11 12
      waitlist audit misses --day 91
      waitlist audit models
      waitlist audit replay 12
      waitlist audit verify
    """


@audit.command()
@click.argument("listing_id")
@options.db
@click.option("--on", type=options.DATE, help="Only what was known and forecast on this day.")
@options.source
@options.row_format
def show(listing_id: str, db: str, on: date | None, source: str | None, row_format: str) -> None:
    """Every forecast given for a listing, with its inputs and model."""
    centre = options.open_centre(db)
    if on is None:
        rows = centre.audit(listing_id, source=source)
    else:
        rows = centre.known(listing_id, on, source=source)
    print_rows(rows, row_format, sideways=len(rows) <= 4)


@audit.command()
@options.db
@click.option("--since", type=options.DATE)
@click.option("--until", type=options.DATE)
@options.row_format
def runs(db: str, since: date | None, until: date | None, row_format: str) -> None:
    """The stored runs, by date."""
    print_rows(options.open_centre(db).runs(since=since, until=until), row_format)


@audit.command()
@click.argument("run_id", type=int)
@options.db
@options.row_format
def run(run_id: int, db: str, row_format: str) -> None:
    """The forecasts of one stored run."""
    print_forecasts(options.open_centre(db).run(run_id), row_format)


@audit.command()
@click.argument("before", type=int, required=False)
@click.argument("after", type=int, required=False)
@options.db
@options.row_format
def changes(before: int | None, after: int | None, db: str, row_format: str) -> None:
    """What moved between two runs; by default the last two of the whole list."""
    rows = options.open_centre(db).changes(before, after)
    print_rows(rows, row_format, brief=r"listing_id|status|changed|meld3|(meld3|death.*)_change")


@audit.command()
@click.option(
    "--outcome", type=click.Choice(["death", "transplant"]), default="death", show_default=True
)
@click.option("--day", type=int, help="Days ahead; by default the stored day nearest to 91.")
@click.option("--most", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@options.db
@options.row_format
def misses(outcome: str, day: int | None, most: int, db: str, row_format: str) -> None:
    """The forecasts that proved furthest off, one per listing."""
    print_rows(options.open_centre(db).misses(outcome, day=day, most=most), row_format)


@audit.command()
@options.db
@options.row_format
def models(db: str, row_format: str) -> None:
    """When the current model changed, and who changed it."""
    print_rows(options.open_centre(db).model_changes(), row_format)


@audit.command()
@click.argument("run_id", type=int)
@options.db
def replay(run_id: int, db: str) -> None:
    """Recompute a run from the facts and model that it had."""
    result = options.open_centre(db).replay(run_id)
    if not result.ok:
        raise WaitlistError(
            f"Run {run_id} does not reproduce for {len(result.differing):,} listings, "
            f"such as {result.differing[0]!r}. Run: waitlist audit verify"
        )
    click.echo(
        f"Run {run_id} reproduces: {result.listings:,} forecasts, "
        f"largest difference {result.largest_difference:.1g}."
    )


@audit.command()
@options.db
@click.option("--head", help="A head printed earlier, which the record must still contain.")
def verify(db: str, head: str | None) -> None:
    """Check that nothing stored was altered or removed, and print the head of the chain."""
    result = options.open_centre(db).verify(head)
    if not result.ok:
        raise WaitlistError("\n  ".join(["The record does not verify:", *result.problems]))
    click.echo(f"The record verifies: {result.entries:,} entries.\nHead: {result.head}")


@click.command("record")
@click.argument("listing_id", metavar="ID")
@review_options.page
@options.source
@options.row_format
@options.db
def audit_extract(
    listing_id: str, out: Path | None, source: str | None, row_format: str, db: str
) -> None:
    """Show every value ever stored for a listing, or write its audit extract.

    The extract is a page that also holds every forecast given.

    \b
    Examples:
      waitlist record L17
      waitlist record L17 --out extract
    """
    from waitlist_adapters.reporting.review import Wording

    extract = options.open_centre(db).record(listing_id, out=out, source=source)
    print_rows(Wording(extract.units).edits(extract), row_format, brief="(?!stored_).*")
    review_options.say_written(out)


@click.command("erase")
@click.argument("patient_id")
@options.db
@options.source
@click.option("--readmit", is_flag=True, help="Let imports bring this erased patient back.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def erase(patient_id: str, db: str, source: str | None, readmit: bool, yes: bool) -> None:
    """Erase a patient for good, and keep them out of later imports.

    The record still verifies. A listing that has no patient_id is erased by its listing_id.

    \b
    Examples:
      waitlist erase P17 --yes
      waitlist erase P17 --readmit
    """
    centre = options.open_centre(db)
    if readmit:
        centre.readmit(patient_id, source=source)
        click.echo("The next import that holds this patient will store them again.")
        return
    if not yes:
        click.confirm("Erase this patient's listings, labs and forecasts for good?", abort=True)
    count = centre.erase(patient_id, source=source)
    click.echo(f"Listings erased: {count}. Backups, exports and reports still hold them.")
