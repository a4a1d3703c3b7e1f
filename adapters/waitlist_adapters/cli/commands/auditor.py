"""Checking the record, and erasing from it."""

from datetime import date
from typing import Any

import click

import waitlist
from waitlist.domain.errors import WaitlistError
from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_forecasts, print_rows, say_written


@click.group("audit", cls=options.Group)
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
@click.option("--on", type=options.DATE, help="Only what was known and forecast on this day.")
@options.source
@options.row_format
def show(centre: "waitlist.Centre", on: date | None, row_format: str, **given: Any) -> None:
    """Every forecast given for a listing, with its inputs and model."""
    rows = centre.audit(**given) if on is None else centre.known(on=on, **given)
    print_rows(rows, row_format, sideways=len(rows) <= 4)


@audit.command()
@click.option("--since", type=options.DATE)
@click.option("--until", type=options.DATE)
@options.row_format
def runs(centre: "waitlist.Centre", row_format: str, **given: Any) -> None:
    """The stored runs, by date."""
    print_rows(centre.runs(**given), row_format)


@audit.command()
@click.argument("run_id", type=int)
@options.row_format
def run(centre: "waitlist.Centre", run_id: int, row_format: str) -> None:
    """The forecasts of one stored run."""
    print_forecasts(centre.run(run_id), row_format)


@audit.command()
@click.argument("before", type=int, required=False)
@click.argument("after", type=int, required=False)
@options.row_format
def changes(centre: "waitlist.Centre", row_format: str, **runs: int | None) -> None:
    """What moved between two runs; by default the last two of the whole list."""
    rows = centre.changes(**runs)
    print_rows(rows, row_format, brief=r"listing_id|status|changed|meld3|(meld3|death.*)_change")


@audit.command()
@options.choice("--outcome", "death", "transplant")
@click.option("--day", type=int, help="Days ahead; by default the stored day nearest to 91.")
@click.option("--most", type=click.IntRange(1), default=20, show_default=True, help="How many.")
@options.row_format
def misses(centre: "waitlist.Centre", row_format: str, **given: Any) -> None:
    """The forecasts that proved furthest off, one per listing."""
    print_rows(centre.misses(**given), row_format)


@audit.command()
@options.row_format
def models(centre: "waitlist.Centre", row_format: str) -> None:
    """When the current model changed, and who changed it."""
    print_rows(centre.model_changes(), row_format)


@audit.command()
@click.argument("run_id", type=int)
def replay(centre: "waitlist.Centre", run_id: int) -> None:
    """Recompute a run from the facts and model that it had."""
    result = centre.replay(run_id)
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
@click.option("--head", help="A head printed earlier, which the record must still contain.")
def verify(centre: "waitlist.Centre", head: str | None) -> None:
    """Check that nothing stored was altered or removed, and print the head of the chain."""
    result = centre.verify(head)
    if not result.ok:
        raise WaitlistError("\n  ".join(["The record does not verify:", *result.problems]))
    click.echo(f"The record verifies: {result.entries:,} entries.\nHead: {result.head}")


@options.command("record")
@click.argument("listing_id", metavar="ID")
@review_options.page
@options.source
@options.row_format
def audit_extract(centre: "waitlist.Centre", row_format: str, **given: Any) -> None:
    """Show every value ever stored for a listing, or write its audit extract.

    The extract is a page that also holds every forecast given.

    \b
    Examples:
      waitlist record L17
      waitlist record L17 --out extract
    """
    from waitlist_adapters.reporting.review import Wording

    extract = centre.record(**given)
    print_rows(Wording(extract.units).edits(extract), row_format, brief="(?!stored_).*")
    say_written(given["out"])


@options.command("erase")
@click.argument("patient_id")
@options.source
@click.option("--readmit", is_flag=True, help="Let imports bring this erased patient back.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def erase(
    centre: "waitlist.Centre", patient_id: str, source: str | None, readmit: bool, yes: bool
) -> None:
    """Erase a patient for good, and keep them out of later imports.

    The record still verifies. A listing that has no patient_id is erased by its listing_id.

    \b
    Examples:
      waitlist erase P17 --yes
      waitlist erase P17 --readmit
    """
    if readmit:
        centre.readmit(patient_id, source=source)
        click.echo("The next import that holds this patient will store them again.")
        return
    if not yes:
        click.confirm("Erase this patient's listings, labs and forecasts for good?", abort=True)
    from waitlist.application.ingest import erasing

    done = erasing.erase(centre.store, patient_id, source, centre.adapters.today())
    click.echo(f"Listings erased: {done.listings}. Backups, exports and reports still hold them.")
    if done.forecasts_of_others:
        click.echo(
            f"Forecasts of other patients erased: {done.forecasts_of_others}. "
            "They rested on a result of this patient that had been filed under them."
        )
