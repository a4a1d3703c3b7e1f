"""`waitlist study deepmash`: the DeepMASH paper's protocol."""

from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import external as other_list
from waitlist_adapters.cli import options


@click.command("deepmash")
@options.db
@options.out
@options.cohort
@other_list.option
@click.option("--quick", is_flag=True, help="A small version, to see that it runs.")
@click.option(
    "--authors",
    is_flag=True,
    help="Train DeepHit for the authors' 50,000 steps instead of tuning it, which is slower.",
)
@options.seed
def command(
    db: str, out: Path, cohort: str | None, external: tuple[str, ...], **choices: Any
) -> None:
    """Run the DeepMASH study: DeepHit, a forest and CoxPH against MELD and the default model.

    Uses the mash cohort unless told otherwise, and needs the research extra. Writes index.html
    and results.json.

    \b
    Examples:
      waitlist study deepmash --out study --quick
      waitlist study deepmash --out study --external other_centre.db --seed 1
    """
    options.open_centre(db).study_deepmash(
        out, cohort=cohort or "mash", external=other_list.opened(external), **choices
    )
    click.echo(f"Wrote {out / 'index.html'}", err=True)
