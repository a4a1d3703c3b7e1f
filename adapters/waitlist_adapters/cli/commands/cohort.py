"""`waitlist cohort`"""

import click

from waitlist_adapters.cli import options


@click.command("cohort")
@click.argument("name", metavar="NAME|FILE")
@options.row_format
@options.db
def command(name: str, row_format: str, db: str) -> None:
    """Show how many listings each rule of a cohort removes.

    The cohort is mash, meld3, or a TOML file of rules. "undecided" counts the listings for which
    a missing value could have changed the rule's answer.

    \b
    Examples:
      waitlist cohort mash
      waitlist cohort older-women.toml --format csv
    """
    from waitlist_adapters.cli.output import print_rows

    print_rows(options.open_centre(db).cohort(name), row_format)
