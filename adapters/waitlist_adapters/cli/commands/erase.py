import click

from waitlist_adapters.cli import options


@click.command("erase")
@click.argument("patient_id")
@options.db
@options.source
@click.option("--readmit", is_flag=True, help="Let imports bring this erased patient back.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def command(patient_id: str, db: str, source: str | None, readmit: bool, yes: bool) -> None:
    """Erase a patient for good, and keep them out of later imports.

    The record still verifies. A listing that has no patient_id is erased by its listing_id.

    \b
    Examples:
      waitlist erase P17 --yes
      waitlist erase P17 --readmit
    """
    centre = options.open_centre(db)
    if readmit:
        centre.readmit(patient_id, source=source)
        click.echo("The next import that holds this patient will store them again.")
        return
    if not yes:
        click.confirm("Erase this patient's listings, labs and forecasts for good?", abort=True)
    count = centre.erase(patient_id, source=source)
    click.echo(f"Listings erased: {count}. Backups, exports and reports still hold them.")
