"""What a coordinator types and looks up."""

from pathlib import Path
from typing import Any

import click

import waitlist
from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_forecasts, print_listings, say_written


@options.command("update")
@click.argument("listing_id")
@options.values
@click.option("--date", metavar="YYYY-MM-DD[THH:MM]", help="When it held. [default: today]")
@options.source
@options.accounted_for
def update(centre: "waitlist.Centre", listing_id: str, values: dict[str, Any], **how: Any) -> None:
    """Record labs, status or a referral of one listing or patient.

    Values take the words and units of a file, and a bare number is in the unit of your files. A
    value replaces one of the same day, which stays in the record. Give a time to add a second
    draw instead. An event, such as a referral or a hold, is always a new one.

    \b
    Examples:
      waitlist update L17 creatinine=2.4 dialysis=no
      waitlist update L17 --date 2021-03-02T15:30 "bilirubin=34 umol/L"
      waitlist update L17 referral=referred --reason "Meeting of 2 March"
    """
    click.echo(centre.update(listing_id, **how | values))


@options.command("correct")
@click.argument("listing_id")
@options.values
@options.source
@options.accounted_for
def correct(centre: "waitlist.Centre", listing_id: str, values: dict[str, Any], **how: Any) -> None:
    """Set a listing's own facts, or record its removal.

    \b
    Examples:
      waitlist correct L17 blood_type=A --reason "Typed again by the blood bank"
      waitlist correct L17 outcome=transplant removed_on=2021-03-02
    """
    click.echo(centre.correct(listing_id, **how | values))


@options.command("withdraw")
@click.argument("listing_id")
@click.argument("fields", nargs=-1, required=True)
@click.option("--date", metavar="YYYY-MM-DD[THH:MM]", help="The date of the result.")
@options.source
@options.accounted_for
def withdraw(
    centre: "waitlist.Centre", listing_id: str, fields: tuple[str, ...], **how: Any
) -> None:
    """Take back a result or a fact entered in error.

    Later runs ignore it. Earlier runs still show it.

    \b
    Examples:
      waitlist withdraw L17 creatinine --date 2021-03-02
      waitlist withdraw L17 outcome
    """
    click.echo(centre.withdraw(listing_id, *fields, **how))


@options.command("merge")
@click.argument("retired")
@click.argument("into")
@options.source
@options.accounted_for
def merge(centre: "waitlist.Centre", retired: str, into: str, **how: Any) -> None:
    """Make two records of one patient into one.

    The patient is then known as INTO, which may be a new number. The RETIRED one still finds them.

    \b
    Examples:
      waitlist merge 0048213 0091377 --reason "Registered twice"
    """
    click.echo(centre.merge(retired, into, **how))


@options.command("unmerge")
@click.argument("retired")
@options.source
@options.accounted_for
def unmerge(centre: "waitlist.Centre", retired: str, **how: Any) -> None:
    """Undo a merge, so that each record has its own listings and labs again.

    \b
    Examples:
      waitlist unmerge 0048213 --reason "Twins"
    """
    click.echo(centre.unmerge(retired, **how))


@options.command("listings")
@options.cohort
@options.row_format
def show_listings(centre: "waitlist.Centre", cohort: str | None, row_format: str) -> None:
    """Show each listing's outcome and latest labs.

    \b
    Examples:
      waitlist listings
      waitlist listings --cohort mash --format csv > mash.csv
    """
    print_listings(centre.listings(cohort), row_format)


@options.command("due")
@click.option("--on", type=options.DATE, help="The day to count from. [default: today]")
@review_options.labs_rule
@options.row_format
def due(centre: "waitlist.Centre", row_format: str, **given: Any) -> None:
    """Show what to send to the registry: scores that run out, higher scores, ending exceptions.

    The rules follow OPTN Policy 9.2, and could not be checked against the policy's own text.

    \b
    Examples:
      waitlist due
      waitlist due --due-within 14 --intervals 25:7,19:30,6:90
    """
    rows = centre.labs_due(**review_options.with_rules(given))
    review_options.print_view(
        rows, row_format, r"to_send|next_step|allocation_score|(certified|due)_on|days_left"
    )


@options.command("forecast")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@options.on
@options.days
@review_options.page
@options.row_format
@options.reading
def forecast(
    centre: "waitlist.Centre", paths: tuple[Path, ...], row_format: str, **given: Any
) -> None:
    """Forecast candidates who are not stored.

    It uses the current model and stores nothing. Rows without a listing date count as listed on
    the day of the forecast, and those not waiting on that day are passed over.

    \b
    Examples:
      waitlist forecast referrals.csv --out referrals
      waitlist forecast listings.csv updates.csv --on 2021-03-02 --format json
    """
    rows = centre.forecast(*paths, **given)
    print_forecasts(rows, row_format)
    say_written(given["out"])
