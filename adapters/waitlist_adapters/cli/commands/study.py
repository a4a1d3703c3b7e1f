"""`waitlist study`: repeat a published study on the stored candidates."""

import pkgutil
from importlib import import_module

import click

from waitlist_adapters.cli import studies


@click.group("study")
def command() -> None:
    """Repeat a published study on the stored candidates.

    \b
    Examples:
      waitlist study meld3 --out meld3-study
      waitlist study deepmash --out deepmash-study
    """


for _study in pkgutil.iter_modules(studies.__path__):
    command.add_command(import_module(f"{studies.__name__}.{_study.name}").command, _study.name)
