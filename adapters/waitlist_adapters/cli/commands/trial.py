"""To try it, with no data of your own."""

import tempfile
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import click

import waitlist
from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows

LISTINGS = 4_000
_SHOWN = r"run_id|listing_id|meld3|(death|transplant|other|waiting|death_without_transplant)_91"


@click.command("demo")
@click.option("--out", type=options.PATH, default="waitlist-demo", show_default=True)
@options.unused_db
def demo(out: Path) -> None:
    """Run the main job on a simulated waiting list.

    It writes only to the output folder, where it replaces an earlier demo.

    \b
    Examples:
      waitlist demo
      waitlist demo --out trial
    """
    import numpy as np

    from waitlist.research.simulation import simulate
    from waitlist_adapters.cli.model_summary import print_model
    from waitlist_adapters.exports.layouts import write_extract

    database = _cleared(out)
    centre = options.open_centre(str(database))
    today = centre.adapters.today()

    _step(f"Simulate {LISTINGS:,} listings and import the files")
    files = write_extract(simulate(LISTINGS, seed=0, until=today).extract, out / "simulated")
    click.echo(centre.ingest(*files, extracted_on=today))

    _step("Train, and validate on held-out patients")
    print_model(centre.train(), "table")

    _step("Forecast everyone waiting; these five are most at risk within 91 days")
    # A run of last week gives the report some changes to show.
    centre.score(on=today - timedelta(days=7))
    run = centre.score()
    print_rows(run.take(np.argsort(-run["death_91"])[:5]), brief=_SHOWN)

    typical = np.flatnonzero((run["flags"] == "") & (run["active"] == 1))
    row = typical[np.argmin(abs(run["meld3"][typical] - 16))]
    listing_id = run["listing_id"][row]
    worse = {"bilirubin": 9.5, "inr": 2.3, "creatinine": 2.4, "sodium": 128, "albumin": 2.4}
    _step(f"Record worse labs for {listing_id} and forecast again; the audit keeps each forecast")
    centre.update(listing_id, date=today, source=None, reason=None, author=None, **worse)
    centre.score([listing_id])
    print_rows(centre.audit(listing_id), brief="|".join([_SHOWN, *worse]))

    _step("Compare a living donor's graft now with waiting; these five gain most in three years")
    gains = centre.benefit()
    most = gains.take(np.argsort(-gains["days_gained"])[:5])
    print_rows(most, brief="listing_id|meld3|alive_.*|days_gained.*")

    _step("Check the record")
    replay, record = centre.replay(run.id), centre.verify()
    if not (replay and record):
        raise click.ClickException("the record does not verify or reproduce")
    click.echo(f"Run {run.id} reproduces, and all {record.entries} entries verify.")

    _step("Write the report")
    report = centre.report(out / "report")
    click.echo(f"Explore further with: waitlist audit show {listing_id} --db {database}")
    click.echo(report.resolve())


def _step(title: str) -> None:
    click.secho(f"\n== {title}", bold=True)


def _cleared(out: Path) -> Path:
    """The path of the demo's database. One left by an earlier demo is removed; no other is."""
    database, marker = out / "demo.db", out / "simulated" / "listings.csv"
    if database.exists() and not marker.exists():
        raise click.ClickException(f"{database} was not made by the demo; choose another --out")
    for suffix in ("", "-wal", "-shm"):
        database.with_name(database.name + suffix).unlink(missing_ok=True)
    for path in filter(_is_simulated, [marker, marker.with_name("updates.csv")]):
        path.unlink()
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    return database


_LONGEST_HEADER = 10_000  # bytes


@click.command("simulate")
@click.option("--listings", type=click.IntRange(min=1), default=3000, show_default=True)
@options.seed
@options.out
@click.option("--until", type=options.DATE, help="The last day of the list. [default: today]")
@options.choice(
    "--layout",
    "centre",
    "hospital",
    "srtr",
    "star",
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
@options.unused_db
def simulate(
    listings: int,
    seed: int,
    out: Path,
    until: date | None,
    layout: str,
    deliveries: int | None,
    preset: str,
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


@click.command("template")
@click.option("--out", type=options.FOLDER, default=".", help="[default: the current folder]")
@options.choice("--format suffix", "csv", "xlsx")
@options.choice("--units", "us", "si", help="With si, the headers of labs name their units.")
@options.unused_db
def template(
    out: Path,
    suffix: str,
    units: str,
) -> None:
    """Write blank listings and updates files, and say what goes in each column.

    Existing files are never overwritten.

    \b
    Examples:
      waitlist template
      waitlist template --out forms --format xlsx --units si
    """
    from waitlist_adapters.exports.template import column_guide, write_templates

    for path in write_templates(out, suffix, si=units == "si"):
        click.echo(path)
    click.echo(column_guide(si=units == "si"), err=True)


@click.command("meld")
@click.argument("file", type=options.PATH)
@options.unused_db
@click.option("--uncapped", is_flag=True, help="Let scores exceed 40.")
@click.option("--score", "scores", multiple=True, metavar="FILE", help="Add a derived score.")
@options.row_format
@options.reading
def meld(
    file: Path, uncapped: bool, scores: tuple[str, ...], row_format: str, **given: Any
) -> None:
    """Compute the MELD scores of each row of a table.

    No database is used. MELD 3.0 needs sex, bilirubin, INR, creatinine, sodium and albumin.

    \b
    Examples:
      waitlist meld labs.csv
      waitlist meld labs.xlsx --units si --format csv
    """
    from waitlist.application.meld_table import score_each_row
    from waitlist.bootstrap import DefaultAdapters
    from waitlist.domain.ports.reader import ReadOptions

    more = waitlist.load_scores(*scores) if scores else {}
    for name in (name for name, score in more.items() if getattr(score, "simulated", False)):
        click.echo(f"{name} was derived from simulated listings: not for real people.", err=True)
    adapters = DefaultAdapters()
    lab_rows = adapters.reader.lab_rows(file, ReadOptions(**given))
    print_rows(
        score_each_row(lab_rows, adapters.today(), capped=not uncapped, more=more), row_format
    )
