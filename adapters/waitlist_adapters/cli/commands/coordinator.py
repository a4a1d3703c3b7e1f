"""What a coordinator types and looks up."""

from datetime import date
from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_forecasts, print_listings


@click.command("update")
@click.argument("listing_id")
@click.argument(
    "values", metavar="NAME=VALUE...", nargs=-1, required=True, callback=options.assignments
)
@options.db
@click.option("--date", metavar="YYYY-MM-DD[THH:MM]", help="When it held. [default: today]")
@options.source
@options.accounted_for
def update(listing_id: str, values: dict[str, Any], db: str, **how: Any) -> None:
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
    click.echo(options.open_centre(db).update(listing_id, **how | values))


@click.command("correct")
@click.argument("listing_id")
@click.argument(
    "values", metavar="NAME=VALUE...", nargs=-1, required=True, callback=options.assignments
)
@options.db
@options.source
@options.accounted_for
def correct(listing_id: str, values: dict[str, Any], db: str, **how: Any) -> None:
    """Set a listing's own facts, or record its removal.

    \b
    Examples:
      waitlist correct L17 blood_type=A --reason "Typed again by the blood bank"
      waitlist correct L17 outcome=transplant removed_on=2021-03-02
    """
    click.echo(options.open_centre(db).correct(listing_id, **how | values))


@click.command("withdraw")
@click.argument("listing_id")
@click.argument("fields", nargs=-1, required=True)
@options.db
@click.option("--date", metavar="YYYY-MM-DD[THH:MM]", help="The date of the result.")
@options.source
@options.accounted_for
def withdraw(listing_id: str, fields: tuple[str, ...], db: str, **how: Any) -> None:
    """Take back a result or a fact entered in error.

    Later runs ignore it. Earlier runs still show it.

    \b
    Examples:
      waitlist withdraw L17 creatinine --date 2021-03-02
      waitlist withdraw L17 outcome
    """
    click.echo(options.open_centre(db).withdraw(listing_id, *fields, **how))


@click.command("merge")
@click.argument("retired")
@click.argument("into")
@options.db
@options.source
@options.accounted_for
def merge(retired: str, into: str, db: str, **how: Any) -> None:
    """Make two records of one patient into one.

    The patient is then known as INTO, which may be a new number. The RETIRED one still finds them.

    \b
    Examples:
      waitlist merge 0048213 0091377 --reason "Registered twice"
    """
    click.echo(options.open_centre(db).merge(retired, into, **how))


@click.command("unmerge")
@click.argument("retired")
@options.db
@options.source
@options.accounted_for
def unmerge(retired: str, db: str, **how: Any) -> None:
    """Undo a merge, so that each record has its own listings and labs again.

    \b
    Examples:
      waitlist unmerge 0048213 --reason "Twins"
    """
    click.echo(options.open_centre(db).unmerge(retired, **how))


@click.command("listings")
@options.db
@options.cohort
@options.row_format
def show_listings(db: str, cohort: str | None, row_format: str) -> None:
    """Show each listing's outcome and latest labs.

    \b
    Examples:
      waitlist listings
      waitlist listings --cohort mash --format csv > mash.csv
    """
    rows = options.open_centre(db).listings(cohort)
    print_listings(rows, row_format)


@click.command("due")
@click.option("--on", type=options.DATE, help="The day to count from. [default: today]")
@review_options.labs_rule
@options.row_format
@options.db
def due(on: date | None, row_format: str, db: str, **rules: Any) -> None:
    """Show whose labs are overdue, incomplete or soon due.

    \b
    Examples:
      waitlist due
      waitlist due --due-within 14 --intervals 25:7,19:30,6:90
    """
    rows = options.open_centre(db).labs_due(on=on, rules=review_options.rules_of(rules))
    shown = r"labs|.*_on|days_left"
    review_options.print_view(rows, row_format, shown)


@click.command("forecast")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@options.db
@options.on
@options.days
@review_options.page
@options.row_format
@options.reading
def forecast(
    paths: tuple[Path, ...],
    db: str,
    on: date | None,
    days: tuple[int, ...],
    out: Path | None,
    row_format: str,
    **given: Any,
) -> None:
    """Forecast candidates who are not stored.

    It uses the current model and stores nothing. Rows without a listing date count as listed on
    the day of the forecast, and those not waiting on that day are passed over.

    \b
    Examples:
      waitlist forecast referrals.csv --out referrals
      waitlist forecast listings.csv updates.csv --on 2021-03-02 --format json
    """
    rows = options.open_centre(db).forecast(*paths, on=on, days=days, out=out, **given)
    print_forecasts(rows, row_format)
    review_options.say_written(out)
