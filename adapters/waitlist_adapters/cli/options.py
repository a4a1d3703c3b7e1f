"""Options and value types that several commands share."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from waitlist.centre import Centre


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


def names(text: str | None) -> tuple[str, ...]:
    """The items of a list such as "age, inr"."""
    return tuple(name.strip() for name in (text or "").split(",") if name.strip())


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
    from waitlist_adapters.cli.progress import progress_bars

    context = click.get_current_context()
    progress = context.with_resource(progress_bars())
    patience = context.find_root().params["lock_timeout"]
    return context.with_resource(connect(database, lock_timeout=patience, progress=progress))
