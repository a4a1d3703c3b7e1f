"""Options that choose a run and set the rules of the team's views."""

from typing import TYPE_CHECKING, Any

import click

import waitlist
from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows

if TYPE_CHECKING:
    from waitlist.domain.table import Table

_CHANCE = click.FloatRange(0, 1)


def _intervals(text: str) -> dict[int, int]:
    bands = (band.split(":") for band in text.split(","))
    return {int(lowest): int(days) for lowest, days in bands}


run = click.option("--run", type=int, help="Show this stored run.")
on = click.option("--on", type=options.DATE, help="Show the list as of this day. [default: today]")
since = click.option(
    "--since",
    metavar="DAY|RUN",
    help="Compare with this. [default: the last meeting, else a week back]",
)
day = click.option(
    "--day", type=click.IntRange(min=1), help="Show chances within this many days. [default: 91]"
)
page = click.option("--out", type=options.FOLDER, help="Also write a page to this folder.")
which_run = options.together(run, on, day)
worklist_rule = options.together(
    click.option(
        "--high-death", type=_CHANCE, help="Least chance of death on the worklist. [default: 0.05]"
    ),
    click.option(
        "--low-access",
        type=_CHANCE,
        help="A chance of a deceased donor up to this is low. [default: 0.25]",
    ),
    click.option(
        "--understated",
        type=float,
        help="MELD understates a risk without transplant this many times its own. [default: 1.5]",
    ),
)
rising_rule = options.together(
    click.option("--rise", type=_CHANCE, help="Least rise in the chance of death. [default: 0.02]"),
    click.option("--meld3-rise", type=int, help="Least rise in MELD 3.0. [default: 3]"),
)
labs_rule = options.together(
    click.option(
        "--due-within", type=int, metavar="DAYS", help="Look this far ahead. [default: 7]"
    ),
    click.option(
        "--intervals",
        type=options.Parsed("MELD:DAYS,...", _intervals, "of the form 25:7,19:30,11:90,6:365"),
        help="Days that a score holds, from each score up. [default: 25:7,19:30,11:90,6:365]",
    ),
)

#: The columns that say who a row is about. A table leaves out those that say nothing.
_WHO = ("patient_id", "name", "coordinator")


def print_view(rows: "Table", row_format: str, brief: str) -> None:
    """Print a view. The `table` format shows who each row is, and the columns matching `brief`."""
    from waitlist_adapters.reporting.review import filled

    if row_format == "table" and len(rows):
        own = ["patient_id"] * (rows["patient_id"] == rows["listing_id"]).all().item()
        empty = set(rows.names) - {*filled(rows), "meld3", "flags"}
        rows = rows.select(["listing_id", *_WHO, *rows.names]).drop(*own, *empty)
    print_rows(
        rows, row_format, brief="|".join(["listing_id", *_WHO, "meld3", "status", "flags", brief])
    )


def with_rules(given: dict[str, Any]) -> dict[str, Any]:
    """A view's options, with those that set a rule gathered into its `rules`."""
    if intervals := given.pop("intervals", None):
        given["recertification"] = waitlist.Recertification(intervals)
    rules = options.gathered(given, waitlist.ReviewRules)
    return given | {"rules": rules}
