from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows
from waitlist_adapters.cli.read_options import read_options


@click.command("meld")
@click.argument("file", type=options.PATH)
@options.db
@click.option("--uncapped", is_flag=True, help="Let scores exceed 40.")
@click.option("--score", "scores", multiple=True, metavar="FILE", help="Add a derived score.")
@options.row_format
@read_options
def command(
    file: Path, db: str, uncapped: bool, scores: tuple[str, ...], row_format: str, **given: Any
) -> None:
    """Compute the MELD scores of each row of a table.

    No database is used. MELD 3.0 needs sex, bilirubin, INR, creatinine, sodium and albumin.

    \b
    Examples:
      waitlist meld labs.csv
      waitlist meld labs.xlsx --units si --format csv
    """
    from waitlist.application.panels import score_panels
    from waitlist.bootstrap import DefaultAdapters
    from waitlist.domain.ports.reader import ReadOptions

    more = {}
    if scores:
        from waitlist_adapters.exports.score_files import load_scores

        more = load_scores(*scores)
    for name in (name for name, score in more.items() if getattr(score, "simulated", False)):
        click.echo(f"{name} was derived from simulated listings: not for real people.", err=True)
    adapters = DefaultAdapters()
    panels = adapters.reader.panels(file, ReadOptions(**given))
    print_rows(score_panels(panels, adapters.today(), capped=not uncapped, more=more), row_format)
