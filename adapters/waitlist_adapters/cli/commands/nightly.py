"""`waitlist nightly`."""

from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.read_options import read_options


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.PATH)
@options.out
@click.option(
    "--heads",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The log of heads, best out of the database administrators' reach. "
    "[default: heads.log in --out]",
)
@click.option(
    "--stale-after",
    type=click.IntRange(min=0),
    default=7,
    show_default=True,
    metavar="DAYS",
    help="Fail if the latest result in the input is older.",
)
@options.db
@options.source
@read_options
def command(paths: tuple[Path, ...], db: str, **given: Any) -> None:
    """Verify the record, import a folder or files, score, write the report, and monitor.

    It may be run again after any failure, or twice at once.

    \b
    Exit codes:
      1  a step was refused
      3  the feed is stale
      4  the record was altered or cut short
      5  the model needs attention

    \b
    Examples:
      waitlist nightly /srv/liver/extract --out /srv/liver/out
    """
    night = options.open_centre(db).nightly(*paths, **given)
    record = night.verification
    if night.run:
        click.echo(night.imported)
        click.echo(f"Run {night.run.id}: {night.run.listings:,} waiting on {night.run.on}.")
        click.echo("\n".join(map(str, night.files)))
        click.echo(f"The record verifies: {record.entries:,} entries.\nHead: {record.head}")
    if not record:
        click.echo("\n  ".join(["The record does not verify:", *record.problems]), err=True)
    if night.stale_since:
        click.echo(
            f"The feed is stale: its latest result is of {night.stale_since}. Check the export.",
            err=True,
        )
    if night.monitoring:
        click.echo(night.monitoring, err=not night.monitoring.ok)
    if not night:
        raise click.exceptions.Exit(night.alarms[0].value)
