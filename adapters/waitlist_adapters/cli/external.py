"""The option that names a second list to test on."""

from pathlib import Path

import click

from waitlist_adapters.cli import options

_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")

option = click.option(
    "--external",
    multiple=True,
    metavar="PATH|URL",
    help="Another list to test on: a .db or .sqlite file, a database URL, or a folder or files "
    "as ingest takes them. Repeat it for several files. Nothing from it is stored.",
)


def opened(given: tuple[str, ...]) -> object:
    """A centre for a database, paths for anything else, and None for nothing."""
    databases = [each for each in given if "://" in each or each.endswith(_DATABASE_SUFFIXES)]
    if not databases:
        return [Path(each) for each in given] or None
    if len(given) > 1:
        raise click.UsageError("--external takes one database, or else files")
    return options.open_centre(databases[0])
