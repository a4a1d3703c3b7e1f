"""The options of every command that reads input, one for each field of `ReadOptions`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from waitlist_adapters.cli import options

Command = TypeVar("Command", bound=Callable[..., Any])


_OPTIONS = (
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
        callback=lambda _, __, given: options.names(",".join(given)),
        help="Your own columns to keep, separated by commas.",
    ),
    click.option(
        "--mapping", type=options.PATH, help="A TOML file that names columns and translates values."
    ),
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


def read_options(command: Command) -> Command:
    """Add the options. Their values arrive as keyword arguments for `ReadOptions`.

    Those that describe an extract, such as `source`, are left to the commands that store it.
    """
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
