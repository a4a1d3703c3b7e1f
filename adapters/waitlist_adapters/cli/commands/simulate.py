"""`waitlist simulate`: write a simulated list as files."""

import tempfile
from datetime import date
from pathlib import Path

import click

from waitlist_adapters.cli import options

_LONGEST_HEADER = 10_000  # bytes


@click.command("simulate")
@click.option("--listings", type=click.IntRange(min=1), default=3000, show_default=True)
@options.seed
@options.out
@click.option("--until", type=options.DATE, help="The last day of the list. [default: today]")
@click.option(
    "--layout",
    type=click.Choice(["centre", "srtr", "star"], case_sensitive=False),
    default="centre",
    show_default=True,
    help="A centre's listings.csv and updates.csv, or a registry's files.",
)
@click.option(
    "--preset",
    default="registry",
    show_default=True,
    metavar="NAME",
    help="registry, mash, single_centre, scarce, volatile or plain.",
)
@options.db
def command(
    listings: int, seed: int, out: Path, until: date | None, layout: str, preset: str, db: str
) -> None:
    """Write a simulated waiting list, marked as such. It needs no database.

    The same options and last day give the same files. It replaces only simulated files.

    \b
    Examples:
      waitlist simulate --listings 3000 --seed 1 --out data
      waitlist simulate --listings 17551 --preset mash --layout srtr --until 2021-03-02 --out saf
    """
    from waitlist.research.simulation import PRESETS, simulate
    from waitlist_adapters.exports.layouts import write_extract

    if preset not in PRESETS:
        raise click.BadParameter(f"choose one of {', '.join(PRESETS)}", param_hint="--preset")
    if until and until > date.today():
        raise click.BadParameter("a list cannot end in the future", param_hint="--until")
    made = simulate(listings, seed=seed, until=until or date.today(), settings=PRESETS[preset])
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as folder:
        drafts = write_extract(made.extract, Path(folder), layout)
        for path in (out / draft.name for draft in drafts):
            if path.exists() and not _is_simulated(path):
                raise click.ClickException(f"{path} is not simulated; choose another --out.")
        paths = [draft.replace(out / draft.name) for draft in drafts]
    click.echo(
        f"Wrote {listings:,} simulated listings and {len(made.extract.updates):,} updates to "
        f"{', '.join(map(str, paths))}.",
        err=True,
    )


def _is_simulated(path: Path) -> bool:
    """Whether a file has the `simulated` column. A .DAT file's columns are in its .htm."""
    header = path.with_suffix(".htm") if path.suffix == ".DAT" else path
    if not header.is_file():
        return False
    with header.open("rb") as file:
        columns = (
            file.read(_LONGEST_HEADER)
            if header.suffix == ".htm"
            else file.readline(_LONGEST_HEADER)
        )
    return b"simulated" in columns.lower()
