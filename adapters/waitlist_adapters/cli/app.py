"""The root command: finds subcommands, sets up logging and turns refusals into exit code 1."""

import sys
import warnings
from importlib import import_module
from typing import Any

import click

import waitlist
from waitlist.domain.errors import WaitlistError
from waitlist_adapters.cli import commands

#: Each module of `commands`, with its heading in `--help` and its commands.
_BY_USER = {
    "trial": ("To try it", "demo simulate template meld"),
    "coordinator": (
        "For coordinators",
        "update correct withdraw merge unmerge listings due forecast",
    ),
    "meeting": (
        "For the selection meeting",
        "report waiting worklist rising decisions meetings candidate whatif",
    ),
    "director": ("For the programme's director", "programme"),
    "benefit": ("For the talk with a candidate", "benefit"),
    "importing": ("For those who feed it", "ingest contract held answer imports redate"),
    "operations": ("For those who run it", "score nightly serve fhir export db"),
    "modelling": ("For those who answer for the model", "train models recalibrate monitor card"),
    "auditor": ("For auditors", "audit record erase"),
    "researcher": ("For researchers", "cohort rows evaluate study allocate"),
}
_MODULE_OF = {name: module for module, (_, names) in _BY_USER.items() for name in names.split()}


class _Root(click.Group):
    """Imports only the module of the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in _MODULE_OF else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _BY_USER.values():
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{n:11}", _command(n).short_help or "") for n in names.split()]
                )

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


def _command(name: str) -> click.Command:
    defined = vars(import_module(f"{commands.__name__}.{_MODULE_OF[name]}")).values()
    (command,) = (one for one in defined if isinstance(one, click.Command) and one.name == name)
    for each in (command, *getattr(command, "commands", {}).values()):
        # click would otherwise cut the sentence short.
        each.short_help = each.get_short_help_str(sys.maxsize)
    return command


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

    Exit codes: 0 done, 1 refused or a failed check, 2 wrong usage; nightly has four more.
    """
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    if verbose:
        import logging

        from waitlist.application import log

        logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(message)s")
        logging.getLogger("waitlist").setLevel(logging.INFO)
        context = click.get_current_context()
        context.with_resource(log.context(command=context.invoked_subcommand))
