"""Options and value types that several commands share."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from waitlist_adapters.cli.output import progress_bars

if TYPE_CHECKING:
    from waitlist.centre import Centre

_Command = TypeVar("_Command", bound=Callable[..., Any])

_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


class _IsoDate(click.ParamType[date]):
    name = "YYYY-MM-DD"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:
        try:
            return date.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a date in the form 2021-03-02", param, ctx)


class _DayList(click.ParamType[tuple[int, ...]]):
    name = "DAYS"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, ...]:
        try:
            return tuple(int(day) for day in value.split(","))
        except ValueError:
            self.fail(f"{value!r} is not a list of whole days such as 30,91", param, ctx)


DATE = _IsoDate()
DAYS = _DayList()
PATH = click.Path(path_type=Path)

db = click.option(
    "--db",
    envvar="WAITLIST_DB",
    default="waitlist.db",
    metavar="PATH|URL",
    help="SQLite file or SQLAlchemy URL. [default: $WAITLIST_DB, else waitlist.db]",
)
row_format = click.option(
    "--format",
    "row_format",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    show_default=True,
)
out = click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Output folder."
)
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
cohort = click.option("--cohort", metavar="NAME|FILE", help="mash, meld3, or a TOML file of rules.")
predictors = click.option(
    "--predictors",
    metavar="NAME,...",
    callback=lambda _, __, text: names(text),
    help="The only features to learn from. [default: all that the data holds]",
)
source = click.option("--source", help="Whose identifiers these are, where two sources share one.")
on = click.option("--on", type=DATE, help="The day to forecast from. [default: today]")
days = click.option(
    "--days", type=DAYS, default="30,91,183,365", show_default=True, help="Days ahead to forecast."
)


external = click.option(
    "--external",
    multiple=True,
    metavar="PATH|URL",
    help="Another list to test on: a .db or .sqlite file, a database URL, or a folder or files "
    "as ingest takes them. Repeat it for several files. Nothing from it is stored.",
)


def names(text: str | None) -> tuple[str, ...]:
    """The items of a list such as "age, inr"."""
    return tuple(name.strip() for name in (text or "").split(",") if name.strip())


def together(*decorators: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    """Several options as one decorator."""

    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def assignments(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """The callback of an argument that takes `name=value` pairs."""
    pairs = [text.partition("=") for text in given]
    for name, equals, _value in pairs:
        if not equals or name.strip() in ("listing_id", "self"):
            raise click.BadParameter(f"{name!r} is not of the form creatinine=2.4")
    return {name.strip(): value for name, _equals, value in pairs}


def open_centre(database: str) -> "Centre":
    """Connect for the rest of the running command, with progress bars."""
    from waitlist.bootstrap import connect

    context = click.get_current_context()
    progress = context.with_resource(progress_bars())
    patience = context.find_root().params["lock_timeout"]
    return context.with_resource(connect(database, lock_timeout=patience, progress=progress))


accounted_for = together(
    click.option("--reason", metavar="TEXT", help="Why, for the audit."),
    click.option("--author", metavar="NAME", help="Whose change it is. [default: yours]"),
)


#: One for each field of `ReadOptions`. Those that describe an extract, such as `source`, are
#: left to the commands that store it.
reading = together(
    click.option(
        "--units",
        type=click.Choice(["us", "si"], case_sensitive=False),
        help="Units of labs whose header names none. [default: as before, else us]",
    ),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"], case_sensitive=False),
        help="Whether 01/02/2021 is day first or month first.",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"], case_sensitive=False),
        help="The decimal mark, where numbers such as 1,234 leave it open.",
    ),
    click.option(
        "--keep",
        multiple=True,
        metavar="COLUMNS",
        callback=lambda _, __, given: names(",".join(given)),
        help="Your own columns to keep, separated by commas.",
    ),
    click.option(
        "--mapping", type=PATH, help="A TOML file that names columns and translates values."
    ),
    click.option("--accept", is_flag=True, help="Take the answers that the questions propose."),
    click.option("--skip-bad", is_flag=True, help="Leave out rows with bad values, and list them."),
    click.option("--preliminary", is_flag=True, help="Take unconfirmed lab results too."),
    click.option(
        "--identifier-system",
        metavar="URI",
        help="The system of the FHIR identifiers that you store as patient_id.",
    ),
    click.option("--encoding", help="Text encoding, if not UTF-8, UTF-16 or Windows-1252."),
    click.option("--sheet", help="The one sheet of a workbook to read."),
)


def open_external(given: tuple[str, ...]) -> object:
    """A centre for a database, paths for anything else, and None for nothing."""
    databases = [each for each in given if "://" in each or each.endswith(_DATABASE_SUFFIXES)]
    if not databases:
        return [Path(each) for each in given] or None
    if len(given) > 1:
        raise click.UsageError("--external takes one database, or else files")
    return open_centre(databases[0])
