import click

from waitlist_adapters.cli import options


@click.command("erase")
@click.argument("patient_id")
@options.db
@options.source
@click.confirmation_option(prompt="Erase this patient's listings, labs and forecasts for good?")
def command(patient_id: str, db: str, source: str | None) -> None:
    """Erase a patient for good; the record still verifies.

    A listing that has no patient_id is erased by its listing_id.

    \b
    Examples:
      waitlist erase P17 --yes
    """
    count = options.open_centre(db).erase(patient_id, source=source)
    click.echo(f"Listings erased: {count}. Backups, exports and reports still hold them.")
