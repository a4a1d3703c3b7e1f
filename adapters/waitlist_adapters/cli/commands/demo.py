from datetime import timedelta
from pathlib import Path

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows

LISTINGS = 4_000
_SHOWN = r"run_id|listing_id|meld3|(death|transplant|other|waiting)_91"


@click.command("demo")
@click.option("--out", type=options.PATH, default="waitlist-demo", show_default=True)
@click.option("--db", hidden=True, expose_value=False)  # the demo never touches a real database
def command(out: Path) -> None:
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
    centre.score(on=today - timedelta(days=7))  # so that the report has changes to show
    run = centre.score()
    print_rows(run.take(np.argsort(-run["death_91"])[:5]), brief=_SHOWN)

    typical = np.flatnonzero((run["flags"] == "") & (run["active"] == 1))
    row = typical[np.argmin(abs(run["meld3"][typical] - 16))]
    listing_id = run["listing_id"][row]
    worse = {"bilirubin": 9.5, "inr": 2.3, "creatinine": 2.4, "sodium": 128, "albumin": 2.4}
    _step(f"Record worse labs for {listing_id} and forecast again; the audit keeps each forecast")
    centre.update(listing_id, date=today, source=None, **worse)
    centre.score([listing_id])
    print_rows(centre.audit(listing_id), brief="|".join([_SHOWN, *worse]))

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
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    return database
