"""Options and value types that several commands share."""

import inspect
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from waitlist_adapters.cli.output import progress_bars

if TYPE_CHECKING:
    from waitlist.centre import Centre

_Command = TypeVar("_Command", bound=Callable[..., Any])

_Rules = TypeVar("_Rules")
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


class Parsed(click.ParamType[Any]):
    """A value that `parse` reads from text. It raises `ValueError` for what is not in `form`."""

    def __init__(self, name: str, parse: Callable[[str], object], form: str) -> None:
        self.name, self._parse, self._form = name, parse, form

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(str(value))
        except ValueError:
            self.fail(f"{value!r} is not {self._form}", param, ctx)


DATE = Parsed("YYYY-MM-DD", date.fromisoformat, "a date in the form 2021-03-02")
DAYS = Parsed(
    "DAYS", lambda text: tuple(map(int, text.split(","))), "a list of whole days such as 30,91"
)
PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class OnCentre(click.Command):
    """A command that takes `--db`. Its function is given that database, open, as `centre`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        click.option(
            "--db",
            envvar="WAITLIST_DB",
            default="waitlist.db",
            metavar="PATH|URL",
            help="SQLite file or SQLAlchemy URL. [default: $WAITLIST_DB, else waitlist.db]",
        )(self)

    def invoke(self, ctx: click.Context) -> Any:
        ctx.params["centre"] = open_centre(ctx.params.pop("db"))
        return super().invoke(ctx)


class Group(click.Group):
    command_class = OnCentre


def command(name: str) -> Callable[[Callable[..., Any]], OnCentre]:
    return click.command(name, cls=OnCentre)


def choice(name: str, *words: str, **more: Any) -> Callable[[_Command], _Command]:
    """An option that takes one of some words, in any case, and by default the first."""
    more.setdefault("default", words[0])
    kind = click.Choice(words, case_sensitive=False)
    return click.option(*name.split(), type=kind, show_default=True, **more)


#: A command that uses no database still takes `--db`, so that a script can pass it to every one.
unused_db = click.option("--db", hidden=True, expose_value=False)
row_format = choice("--format row_format", "table", "csv", "json")
out = click.option("--out", required=True, type=FOLDER, help="Output folder.")
until = click.option("--until", type=DATE, help="Hide everything after this day.")
rows = choice(
    "--rows", "landmark", "listing", help="Days throughout each wait, or the day of listing alone."
)
model_id = click.option("--model-id", type=int, help="The stored model. [default: the current one]")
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


def assignments(example: str, read: Callable[[str], object] = str) -> dict[str, Any]:
    """What an option or an argument needs to give repeated NAME=VALUE as a dict."""

    def pair(text: str) -> tuple[str, object]:
        name, value = text.split("=", 1)
        if name.strip() in ("listing_id", "self"):  # These would clash with a method's own.
            raise ValueError(name)
        return name.strip(), read(value)

    def as_dict(_: object, __: object, pairs: tuple[tuple[str, object], ...]) -> dict[str, object]:
        if len(dict(pairs)) < len(pairs):
            raise click.BadParameter("something is named twice")
        return dict(pairs)

    return {"type": Parsed("NAME=VALUE", pair, f"in the form {example}"), "callback": as_dict}


values = click.argument(
    "values", metavar="NAME=VALUE...", nargs=-1, required=True, **assignments("creatinine=2.4")
)


def gathered(given: dict[str, Any], rules: Callable[..., _Rules]) -> _Rules:
    """Take out of `given` the options that are arguments of `rules`, and make it from those set."""
    own = {name: given.pop(name, None) for name in inspect.signature(rules).parameters}
    return rules(**{name: value for name, value in own.items() if value is not None})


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
    choice(
        "--units",
        "us",
        "si",
        default=None,
        help="Units of labs whose header names none. [default: as before, else us]",
    ),
    choice(
        "--date-order",
        "dmy",
        "mdy",
        default=None,
        help="Whether 01/02/2021 is day first or month first.",
    ),
    choice(
        "--decimal",
        "point",
        "comma",
        default=None,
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
