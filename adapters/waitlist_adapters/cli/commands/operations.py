"""Scoring, serving and keeping the database."""

import json
import logging
import os
import secrets
import socket
from pathlib import Path
from typing import Any

import click

import waitlist
from waitlist.domain.errors import InvalidValue, MissingExtra, NoWaitingList
from waitlist_adapters.cli import options, review_options
from waitlist_adapters.cli.output import print_forecasts


@options.command("score")
@click.argument("listing_ids", nargs=-1)
@options.on
@options.days
@options.source
@options.row_format
def score(
    centre: "waitlist.Centre", listing_ids: tuple[str, ...], row_format: str, **given: Any
) -> None:
    """Forecast everyone waiting and store the run.

    Name listings to forecast only those. It never prompts, so it can run from cron.

    \b
    Examples:
      waitlist score --format csv > today.csv
      waitlist score L17 --on 2021-03-02 --days 30,91
    """
    run = centre.score(listing_ids or None, **given)
    print_forecasts(run, row_format)
    entry = run.entry
    click.echo(f"Stored run {entry.id}: {entry.listings:,} waiting on {entry.on}.", err=True)
    if entry.model_id is None:
        click.echo(
            "No model is trained, so the risks are MELD 3.0's published mortality without a "
            "transplant. For forecasts, run: waitlist train",
            err=True,
        )
    if entry.look_back:
        click.echo("That day is past, so this run is a look-back, not the current list.", err=True)
    if entry.in_sample:
        click.echo(
            "The model was trained on later data, so this run is marked in-sample.", err=True
        )


@options.command("nightly")
@click.argument("paths", nargs=-1, required=True, type=options.PATH)
@options.out
@click.option(
    "--heads",
    type=options.FILE,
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
@options.source
@options.reading
def nightly(centre: "waitlist.Centre", paths: tuple[Path, ...], **given: Any) -> None:
    """Verify the record, import a folder or files, score, write the report, and monitor.

    It may be run again after any failure, or twice at once.

    \b
    Exit codes:
      1  a step was refused
      3  the feed is stale
      4  the record was altered or cut short
      5  the model needs attention
      6  a row or a question is held

    \b
    Examples:
      waitlist nightly /srv/liver/extract --out /srv/liver/out
    """
    night = centre.nightly(*paths, **given)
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
    if night.held:
        click.echo(
            f"Rows or questions that wait for an answer: {len(night.held):,}. Run: waitlist held",
            err=True,
        )
    if night.monitoring:
        click.echo(night.monitoring, err=not night.monitoring.ok)
    if not night:
        raise click.exceptions.Exit(night.alarms[0].value)


_THIS_COMPUTER = ("127.0.0.1", "::1", "localhost")
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@options.command("serve")
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=8000,
    show_default=True,
    help="0 takes any that is free.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--certificate", type=_FILE, help="Serve HTTPS with this PEM chain and private key.")
@click.option(
    "--user-header",
    metavar="HEADER",
    help='The header in which a sign-on proxy, with the token named "proxy", names the person.',
)
@review_options.day
@review_options.worklist_rule
@review_options.rising_rule
@review_options.labs_rule
@options.source
@options.reading
def serve(
    centre: "waitlist.Centre", port: int, host: str, certificate: Path | None, **given: Any
) -> None:
    """Serve the team's pages, and take results and give forecasts over HTTP.

    On its own it prints a private link, for you on this computer. For a team, WAITLIST_TOKENS names
    each person or program and its secret, and WAITLIST_READERS those who may only read. Options for
    reading apply to every body and upload. /openapi.json describes the routes for programs.

    \b
    Examples:
      waitlist serve
      WAITLIST_TOKENS="lab:$SECRET" waitlist serve --port 8000
    """
    import ssl

    try:
        import uvicorn
    except ImportError:
        raise MissingExtra("The service", "server") from None

    link = ""
    is_for_a_team = "WAITLIST_TOKENS" in os.environ or "WAITLIST_READERS" in os.environ
    if not is_for_a_team and host in _THIS_COMPUTER:
        secret = secrets.token_urlsafe()
        given |= {"tokens": {centre.store.author: secret}, "by_link": True}
        link = f"/sign-in?key={secret}\nThat link is private: it opens every patient's page."
    app = waitlist.asgi_app(centre, **review_options.with_rules(given))
    try:
        # Loading the model now also refuses a database that is absent or of an older format.
        centre.workspace.models.current()
    except NoWaitingList:
        if not link:
            raise
        link += "\nThere is no waiting list here yet. Your first upload will start one."
    # The readers are loaded now, so that the first message need not wait for them.
    _ = centre.adapters.reader
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("waitlist").setLevel(logging.INFO)
    # uvicorn's own log of requests would show the identifiers in their paths.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, ws="none", ssl_certfile=certificate
    )
    try:
        config.load()
    except ssl.SSLError:
        raise InvalidValue(f"{certificate} must hold a PEM certificate and its key.") from None
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"[{host}]" if ":" in host else host
        scheme, port = "https" if certificate else "http", listener.getsockname()[1]
        click.echo(f"Serving on {scheme}://{address}:{port}{link}", err=True)
        uvicorn.Server(config).run([listener])


@options.command("fhir")
@review_options.run
@review_options.on
@click.option("--patient-system", metavar="URI", help="The identifier system of patient_id.")
def fhir(centre: "waitlist.Centre", **which: Any) -> None:
    """Print the list's forecasts as a FHIR R4 Bundle of RiskAssessments.

    \b
    Examples:
      waitlist fhir > forecasts.json
      waitlist fhir --run 12 --patient-system urn:oid:2.999.1
    """
    click.echo(json.dumps(centre.fhir(**which)))


@options.command("export")
@options.out
@options.choice("--format", "csv", "xlsx", "parquet")
@options.cohort
@click.option("--run", "runs", type=int, multiple=True, help="Only this run; may be repeated.")
def export(centre: "waitlist.Centre", out: Path, runs: tuple[int, ...], **given: Any) -> None:
    """Write the stored listings, updates, runs and forecasts as four files.

    \b
    Examples:
      waitlist export --out tables
      waitlist export --out mash --cohort mash --format parquet
      waitlist export --out review --run 12 --format xlsx
    """
    for path in centre.export(out, runs=runs or None, **given):
        click.echo(f"Wrote {path}", err=True)


@click.group("db", cls=options.Group)
def database() -> None:
    """Upgrade, back up and restore the database.

    \b
    Examples:
      waitlist db backup backups/2021-03-02.db
      waitlist db upgrade
      waitlist db restore backups/2021-03-02.db --db postgresql://host/centre
    """


@database.command()
def upgrade(centre: "waitlist.Centre") -> None:
    """Bring the database to this version's format, or create it."""
    from waitlist.domain.extract import CARRIED_OVER

    before, after = centre.upgrade()
    click.echo(f"The database is {'already' if before == after else 'now'} in format {after}.")
    for batch in centre.store.batches() if before != after else ():
        if batch.format == CARRIED_OVER:
            click.echo(f"\nThe contract of {batch.source}, from what was remembered of its files:")
            click.echo(centre.contract(batch.source).as_toml(), nl=False)


@database.command()
@click.argument("path", type=options.PATH)
def backup(centre: "waitlist.Centre", path: Path) -> None:
    """Copy the whole record to a new SQLite file, even during writes."""
    centre.backup(path)
    click.echo(path)


@database.command()
@click.argument("path", type=options.PATH)
def restore(centre: "waitlist.Centre", path: Path) -> None:
    """Fill an empty database from a backup."""
    centre.restore(path)
    click.echo("Restored. Check it with: waitlist audit verify")


@database.command()
def scrub(centre: "waitlist.Centre") -> None:
    """Finish an interrupted erasure by rewriting the database's files."""
    centre.scrub()
    click.echo("Nothing erased remains in the database's files.")
