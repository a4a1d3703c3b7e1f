"""`waitlist fhir`."""

import json
from typing import Any

import click

from waitlist_adapters.cli import options, review_options


@click.command()
@review_options.run
@review_options.on
@click.option("--patient-system", metavar="URI", help="The identifier system of patient_id.")
@options.db
def command(db: str, **which: Any) -> None:
    """Print the list's forecasts as a FHIR R4 Bundle of RiskAssessments.

    \b
    Examples:
      waitlist fhir > forecasts.json
      waitlist fhir --run 12 --patient-system urn:oid:2.999.1
    """
    click.echo(json.dumps(options.open_centre(db).fhir(**which)))
