"""The root command: finds subcommands, sets up logging and turns refusals into exit code 1."""

import pkgutil
import sys
import warnings
from importlib import import_module
from typing import Any

import click

import waitlist
from waitlist.domain.errors import WaitlistError
from waitlist_adapters.cli import commands

_BY_USER = {
    "To try it": ("demo", "simulate", "template", "meld"),
    "For coordinators": ("update", "correct", "withdraw", "merge", "listings", "due", "forecast"),
    "For the selection meeting": ("report", "waiting", "worklist", "rising", "candidate", "whatif"),
    "For those who run it": ("ingest", "score", "nightly", "serve", "fhir", "export", "db"),
    "For those who answer for the model": ("train", "models", "recalibrate", "monitor", "card"),
    "For auditors": ("audit", "record", "erase"),
    "For researchers": ("cohort", "rows", "evaluate", "study", "allocate"),
}


class _Root(click.Group):
    """Each module of `commands` holds the `command` of the same name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command = import_module(f"{commands.__name__}.{cmd_name}").command
        for each in (command, *getattr(command, "commands", {}).values()):
            each.short_help = each.get_short_help_str(sys.maxsize)  # or click would cut it
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for users, names in _BY_USER.items():
            found = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(users):
                formatter.write_dl([(f"{n:11}", c.short_help or "") for n, c in found.items() if c])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WaitlistError as error:
            click.echo(error, err=True)
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            click.echo(f"{place}{error.strerror or error}", err=True)
        raise click.exceptions.Exit(1)


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(waitlist.__version__, prog_name="waitlist")
@click.option("-v", "--verbose", is_flag=True, help="Log each step to standard error.")
@click.option(
    "--lock-timeout",
    type=click.FloatRange(0, 86_400),
    default=60,
    envvar="WAITLIST_LOCK_TIMEOUT",
    metavar="SECONDS",
    show_default=True,
    help="How long a write waits for another.",
)
def main(verbose: bool, lock_timeout: float) -> None:
    """Forecast death and transplant on a liver waiting list, and keep every forecast for audit.

    \b
    Examples:
      waitlist demo
      waitlist ingest listings.csv updates.csv
      waitlist train
      waitlist score --format csv > today.csv
      waitlist audit show L17

    Exit codes: 0 done, 1 refused or a failed check, 2 wrong usage; nightly has three more.
    """
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    if verbose:
        import logging

        logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(message)s")
        logging.getLogger("waitlist").setLevel(logging.INFO)
