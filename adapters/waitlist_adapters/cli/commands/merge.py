from typing import Any

import click

from waitlist_adapters.cli import options
from waitlist_adapters.cli.change_options import accounted_for


@click.command("merge")
@click.argument("retired")
@click.argument("into")
@options.db
@options.source
@accounted_for
def command(retired: str, into: str, db: str, **how: Any) -> None:
    """Make two records of one patient into one.

    The patient is then known as INTO, which may be a new number. The RETIRED one still finds them.

    \b
    Examples:
      waitlist merge 0048213 0091377 --reason "Registered twice"
    """
    click.echo(options.open_centre(db).merge(retired, into, **how))
