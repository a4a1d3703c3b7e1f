"""`waitlist study`: repeat a published study on the stored candidates."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import external as other_list
from waitlist_adapters.cli import options


@click.group("study")
def command() -> None:
    """Repeat a published study on the stored candidates.

    \b
    Examples:
      waitlist study meld3 --out meld3-study
      waitlist study deepmash --out deepmash-study
    """


@command.command("deepmash")
@options.db
@options.out
@options.cohort
@other_list.option
@click.option("--quick", is_flag=True, help="A small version, to see that it runs.")
@click.option(
    "--authors",
    is_flag=True,
    help="Train DeepHit for the authors' 50,000 steps instead of tuning it, which is slower.",
)
@options.seed
def deepmash(
    db: str, out: Path, cohort: str | None, external: tuple[str, ...], **choices: Any
) -> None:
    """Run the DeepMASH study: DeepHit, a forest and CoxPH against MELD and the default model.

    Uses the mash cohort unless told otherwise, and needs the research extra. Writes index.html
    and results.json.

    \b
    Examples:
      waitlist study deepmash --out study --quick
      waitlist study deepmash --out study --external other_centre.db --seed 1
    """
    options.open_centre(db).study_deepmash(
        out, cohort=cohort or "mash", external=other_list.opened(external), **choices
    )
    click.echo(f"Wrote {out / 'index.html'}", err=True)


def _by_variable(read: Callable[[str], object], example: str) -> Callable[..., dict[str, object]]:
    """A callback that turns repeated NAME=VALUE into a mapping."""

    def callback(
        _: click.Context, __: click.Parameter, given: tuple[str, ...]
    ) -> dict[str, object]:
        values = {}
        for text in given:
            try:
                name, value = text.split("=")
                values[name.strip()] = read(value.strip().lower())
            except ValueError:
                raise click.BadParameter(f"{text!r} is not in the form {example}") from None
        if len(values) < len(given):
            raise click.BadParameter("a variable is named twice")
        return values

    return callback


def _bound(text: str) -> float | None:
    return None if text == "none" else float(text)


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator)]


@command.command("meld3")
@options.db
@options.out
@options.cohort
@click.option(
    "--variables",
    metavar="NAMES",
    help="The score's variables: numbers or yes/no facts, kept columns included. "
    "[default: female,bilirubin,inr,creatinine,sodium,albumin]",
)
@click.option(
    "--floor",
    "floors",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_by_variable(_bound, "sodium=125 or sodium=none"),
    help="Fix a lower bound, or none. Repeatable.",
)
@click.option(
    "--ceiling",
    "ceilings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_by_variable(_bound, "creatinine=3 or inr=none"),
    help="Fix an upper bound, or none. Repeatable.",
)
@click.option(
    "--scale",
    "scales",
    multiple=True,
    metavar="NAME=SCALE",
    callback=_by_variable(str, "inr=log or inr=natural"),
    help="Fix a scale, log or natural. Repeatable.",
)
@click.option(
    "--interactions",
    metavar="PAIRS",
    help="Fix the interactions, as in bilirubin:sodium,creatinine:albumin, or none.",
)
@click.option(
    "--alpha",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The level at which bounds and interactions are tested, after Holm's correction. "
    "[default: 0.05]",
)
@click.option(
    "--later-from",
    type=options.DATE,
    help="The first day of the later period. [default: the last 15% of listings]",
)
@options.seed
def meld3(
    db: str, out: Path, variables: str | None, interactions: str | None, **choices: Any
) -> None:
    """Derive a score as MELD 3.0 was derived, and validate it.

    Prints the formula. Writes index.html, results.json, and the score as derived.toml and
    derived_no_albumin.toml, which meld, evaluate and allocate take like a built-in score.

    \b
    Examples:
      waitlist study meld3 --out study
      waitlist study meld3 --out study --ceiling creatinine=3 --floor sodium=125
      waitlist study meld3 --out study --variables age,bilirubin,inr,creatinine,sodium
    """
    if variables is not None:
        choices["variables"] = _split(variables, ",")
    if interactions is not None:
        pairs = [] if interactions.lower() == "none" else _split(interactions, ",")
        choices["interactions"] = [_split(pair, ":") for pair in pairs]
    given = {name: value for name, value in choices.items() if value is not None}
    study = options.open_centre(db).study_meld3(out, **given)
    for name, derived in study.derived.items():
        click.echo(f"{name} = {derived.score}")
    click.echo(f"Wrote {out / 'index.html'}", err=True)
