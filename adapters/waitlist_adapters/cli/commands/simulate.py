"""`waitlist simulate`: write a simulated list as files."""

import tempfile
from datetime import date, timedelta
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
    type=click.Choice(["centre", "hospital", "srtr", "star"], case_sensitive=False),
    default="centre",
    show_default=True,
    help="A centre's listings.csv and updates.csv, a hospital's five exports, or a registry's.",
)
@click.option(
    "--deliveries",
    type=click.IntRange(1, 520),
    help="Write this many weekly hospital deliveries, each in a folder named by its day.",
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
    listings: int,
    seed: int,
    out: Path,
    until: date | None,
    layout: str,
    deliveries: int | None,
    preset: str,
    db: str,
) -> None:
    """Write a simulated waiting list, marked as such. It needs no database.

    The same options and last day give the same files. It replaces only simulated files.

    \b
    Examples:
      waitlist simulate --listings 3000 --seed 1 --out data
      waitlist simulate --listings 17551 --preset mash --layout srtr --until 2021-03-02 --out saf
    """
    from waitlist.research.simulation import PRESETS, simulate
    from waitlist_adapters.exports.layouts import write_extract, write_hospital

    if preset not in PRESETS:
        raise click.BadParameter(f"choose one of {', '.join(PRESETS)}", param_hint="--preset")
    if until and until > date.today():
        raise click.BadParameter("a list cannot end in the future", param_hint="--until")
    if deliveries and layout != "hospital":
        raise click.BadParameter("it needs --layout hospital", param_hint="--deliveries")
    until = until or date.today()
    made = simulate(listings, seed=seed, until=until, settings=PRESETS[preset]).extract
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as folder:
        days = [until - timedelta(weeks=ago) for ago in reversed(range(deliveries or 0))]
        drafts = [d for day in days for d in write_hospital(made, Path(folder, str(day)), day)]
        drafts = drafts or write_extract(made, Path(folder), layout)
        paths = [out / draft.relative_to(folder) for draft in drafts]
        for path in paths:
            if path.exists() and not _is_simulated(path):
                raise click.ClickException(f"{path} is not simulated; choose another --out.")
        for draft, path in zip(drafts, paths, strict=True):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            draft.replace(path)
    written = [out / str(day) for day in days] or paths
    click.echo(
        f"Wrote {listings:,} simulated listings and {len(made.updates):,} updates to "
        f"{', '.join(map(str, written))}.",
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
