"""What the selection meeting looks at."""

from typing import Any

import click

import waitlist
from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_rows, say_written


@options.command("report")
@options.out
@review_options.which_run
@review_options.since
@review_options.worklist_rule
@review_options.rising_rule
@review_options.labs_rule
def report(centre: "waitlist.Centre", **given: Any) -> None:
    """Write the team's report: the list, worklists, candidates' pages and monitoring.

    It is for today. If no run of today is up to date, the list is scored first.
    Prints the path of the page.

    \b
    Examples:
      waitlist report --out monday
      waitlist report --out monday --day 183 --high-death 0.1 --since 2025-06-02
    """
    click.echo(centre.report(**review_options.with_rules(given)))


@options.command("waiting")
@review_options.which_run
@review_options.since
@options.row_format
def waiting(centre: "waitlist.Centre", row_format: str, **given: Any) -> None:
    """Show everyone waiting, with their forecast and its change; riskiest first.

    It is for today. If no run of today is up to date, the list is scored first.

    \b
    Examples:
      waitlist waiting
      waitlist waiting --day 365 --format csv > list.csv
    """
    rows = centre.waiting(**review_options.with_rules(given))
    shown = r"meld3_change|(death|transplant)_.*\d(_change)?|priority|allocation_score|flags"
    review_options.print_view(rows, row_format, shown)


@options.command("worklist")
@review_options.which_run
@review_options.worklist_rule
@review_options.rising_rule
@options.row_format
def worklist(centre: "waitlist.Centre", row_format: str, **given: Any) -> None:
    """Show whom to consider for a living donor.

    Listed are those with a high chance of death who have a low chance of a deceased-donor organ,
    whose MELD 3.0 understates their risk, or whose risk has risen since the team decided. Those
    who need a decision come first; enter one with `waitlist update ID referral=referred`.

    \b
    Examples:
      waitlist worklist
      waitlist worklist --day 183 --high-death 0.1 --low-access 0.4
    """
    rows = centre.worklist(**review_options.with_rules(given))
    shown = r"(death|deceased_donor|meld3_risk)_.*\d|days_gained|referral|deci(sion|ded_on)|flags"
    review_options.print_view(rows, row_format, shown)


@options.command("rising")
@review_options.which_run
@review_options.since
@review_options.rising_rule
@options.row_format
def rising(centre: "waitlist.Centre", row_format: str, **given: Any) -> None:
    """Show whose chance of death or MELD 3.0 has risen since the last meeting, a day or a run.

    \b
    Examples:
      waitlist rising
      waitlist rising --since 2025-06-02 --rise 0.05
    """
    rows = centre.rising(**review_options.with_rules(given))
    shown = r"meld3_change|death_\d+(_before|_change)?|worse|flags"
    review_options.print_view(rows, row_format, shown)


@options.command("decisions")
@review_options.which_run
@options.row_format
def decisions(centre: "waitlist.Centre", row_format: str, **given: Any) -> None:
    """Show the team's latest decision about each of those still waiting.

    \b
    Examples:
      waitlist decisions
    """
    rows = centre.decisions(**review_options.with_rules(given))
    review_options.print_view(rows, row_format, r"death_\d+(_at_decision)?|deci.*")


@options.command("meetings")
@click.option("--close", is_flag=True, help="First store that a meeting has seen today's list.")
@review_options.run
@review_options.day
@review_options.worklist_rule
@review_options.rising_rule
@options.row_format
def meetings(centre: "waitlist.Centre", close: bool, row_format: str, **given: Any) -> None:
    """List the closed meetings, or close one. Each view shows the changes since the last.

    \b
    Examples:
      waitlist meetings --close
      waitlist meetings --close --run 12
    """
    if close:
        centre.close_meeting(**review_options.with_rules(given))
    print_rows(centre.meetings(), row_format)


_PARTS = (
    "forecast",
    "summary",
    "curves",
    "drivers",
    "moves",
    "scenarios",
    "updates",
    "past",
    "sources",
    "course",
)


@options.command("candidate")
@click.argument("listing_id", metavar="ID")
@options.choice("--show", *_PARTS)
@review_options.page
@review_options.which_run
@review_options.since
@options.source
@options.row_format
def candidate(centre: "waitlist.Centre", show: str, row_format: str, **given: Any) -> None:
    """Explain one candidate's forecast, or write their printable page.

    For someone who has left the list, it gives their whole course.

    \b
    Examples:
      waitlist candidate L17 --out L17
      waitlist candidate L17 --show drivers
      waitlist candidate L17 --show moves --since 12
    """
    from waitlist_adapters.reporting.review import Wording

    found = centre.candidate(**review_options.with_rules(given))
    part = "summary" if show == "forecast" and found.model_id is None else show
    tables = found.tables | Wording(found.units).explanations(found)
    print_rows(tables[part].drop("key"), row_format, sideways=part == "summary")
    say_written(given["out"])


_CAVEAT = (
    "This is what happens to candidates who have such values: an association, not the effect of "
    "a treatment. It is not stored as a forecast."
)


@options.command("whatif")
@click.argument("listing_id", metavar="ID")
@options.values
@options.on
@options.days
@options.source
@options.row_format
def whatif(
    centre: "waitlist.Centre", values: dict[str, Any], row_format: str, **given: Any
) -> None:
    """Forecast one candidate under other labs or status, and store nothing.

    A lab with no unit is in the centre's own. The flags name any value that changes nothing. The
    result is an association, not the effect of a treatment.

    \b
    Examples:
      waitlist whatif L17 creatinine=2.4 sodium=128
      waitlist whatif L17 exception=yes allocation_score=28 --days 91
    """
    if taken := sorted(values.keys() & given.keys()):
        raise click.UsageError(f"{taken[0]} is not a lab or a status")
    rows = centre.what_if(**given, **values)
    print_rows(rows, row_format, brief=r"scenario|meld3|(death|transplant)_.*|flags", sideways=True)
    click.echo(_CAVEAT, err=True)
