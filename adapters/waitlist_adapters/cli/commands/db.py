from pathlib import Path

import click

from waitlist_adapters.cli import options


@click.group("db")
def command() -> None:
    """Upgrade, back up and restore the database.

    \b
    Examples:
      waitlist db backup backups/2021-03-02.db
      waitlist db upgrade
      waitlist db restore backups/2021-03-02.db --db postgresql://host/centre
    """


@command.command()
@options.db
def upgrade(db: str) -> None:
    """Bring the database to this version's format, or create it."""
    before, after = options.open_centre(db).upgrade()
    click.echo(f"The database is {'already' if before == after else 'now'} in format {after}.")


@command.command()
@click.argument("path", type=options.PATH)
@options.db
def backup(path: Path, db: str) -> None:
    """Copy the whole record to a new SQLite file, even during writes."""
    options.open_centre(db).backup(path)
    click.echo(path)


@command.command()
@click.argument("path", type=options.PATH)
@options.db
def restore(path: Path, db: str) -> None:
    """Fill an empty database from a backup."""
    options.open_centre(db).restore(path)
    click.echo("Restored. Check it with: waitlist audit verify")


@command.command()
@options.db
def scrub(db: str) -> None:
    """Finish an interrupted erasure by rewriting the database's files."""
    options.open_centre(db).scrub()
    click.echo("Nothing erased remains in the database's files.")
