"""`waitlist export`"""

from pathlib import Path

import click

from waitlist_adapters.cli import options


@click.command("export")
@options.out
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "xlsx", "parquet"], case_sensitive=False),
    default="csv",
    show_default=True,
)
@options.cohort
@click.option("--run", "runs", type=int, multiple=True, help="Only this run; may be repeated.")
@options.db
def command(out: Path, file_format: str, cohort: str | None, runs: tuple[int], db: str) -> None:
    """Write the stored listings, updates, runs and forecasts as four files.

    \b
    Examples:
      waitlist export --out tables
      waitlist export --out mash --cohort mash --format parquet
      waitlist export --out review --run 12 --format xlsx
    """
    centre = options.open_centre(db)
    for path in centre.export(out, format=file_format, cohort=cohort, runs=runs or None):
        click.echo(f"Wrote {path}", err=True)
