"""Cohorts, evaluations and studies."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import click

import waitlist
from waitlist_adapters.cli import options
from waitlist_adapters.cli.output import print_rows, say_written


@options.command("cohort")
@click.argument("name", metavar="NAME|FILE")
@options.row_format
def cohort_flow(centre: "waitlist.Centre", name: str, row_format: str) -> None:
    """Show how many listings each rule of a cohort removes.

    The cohort is mash, meld3, or a TOML file of rules. "undecided" counts the listings for which
    a missing value could have changed the rule's answer.

    \b
    Examples:
      waitlist cohort mash
      waitlist cohort older-women.toml --format csv
    """

    print_rows(centre.cohort(name), row_format)


@options.command("rows")
@click.option("--out", required=True, type=options.FILE, help="A .csv, .xlsx or .parquet file.")
@options.rows
@click.option("--model", help="The kind of model whose inputs to give. [default: default]")
@options.predictors
@options.cohort
@options.until
@click.option("--horizon", type=int, help="Censor each row after this many days. [default: 1826]")
@options.seed
def training_rows(centre: "waitlist.Centre", out: Path, **choices: Any) -> None:
    """Write the rows that a model trains on.

    Each has what was known on its day, and the days until it ended by its cause: 0 censored,
    1 death, 2 deceased donor, 3 other, 4 living donor.

    \b
    Examples:
      waitlist rows --out landmarks.parquet
      waitlist rows --rows listing --cohort meld3 --out listings.csv
    """
    rows = centre.training_rows(out=out, **choices)
    click.echo(f"Wrote {len(rows):,} rows to {out}", err=True)


_PRINTED_COLUMNS = ["cause", "day", "metric", "model", "estimate", "low", "high"]
_PRINTED = ("auc", "brier", "observed_expected")


@options.command("evaluate")
@options.out
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="A kind of model to train and test: default, cox, rsf, deephit, meld3. Repeatable. "
    "[default: the current model's kind, settings and cohort]",
)
@click.option("--backtest", is_flag=True, help="Test on later days instead of cross-validating.")
@click.option(
    "--from",
    "start",
    type=options.DATE,
    help="Backtest from this day. [default: when half the listings were made]",
)
@click.option("--by-centre", is_flag=True, help="Hold out whole centres, and pool their figures.")
@options.external
@options.model_id
@click.option(
    "--score",
    "scores",
    multiple=True,
    default=("meld3", "meld_na"),
    show_default=True,
    metavar="NAME|FILE",
    help="A score to compare with. Repeatable.",
)
@click.option(
    "--rival",
    "rivals",
    multiple=True,
    metavar="COLUMN",
    help="A kept column with another's score, or the stem of COLUMN_death_30 and the like.",
)
@options.predictors
@click.option(
    "--subgroup",
    "subgroups",
    multiple=True,
    metavar="NAME",
    callback=lambda _, __, given: options.names(",".join(given)) or None,
    help="A column to measure apart, such as height, or two crossed, as sex:height. Repeatable. "
    "[default: sex, age, race, diagnosis, blood_type, centre, era]",
)
@options.cohort
@options.days
@click.option(
    "--rows",
    type=click.Choice(["landmark", "listing"]),
    help="Days throughout each wait, or the day of listing alone. [default: as the model]",
)
@click.option(
    "--folds",
    type=int,
    help="Or how often a backtest trains. [default: 5; by centre, one each up to 20]",
)
@click.option(
    "--forecasts",
    type=options.FILE,
    help="Also write each held-out forecast to this .csv, .xlsx or .parquet file.",
)
@click.option("--bootstrap", type=int, default=1000, show_default=True, help="Replicates.")
@click.option(
    "--competing/--censored",
    default=None,
    help="How every metric treats other causes. Calibration needs them to compete. "
    "[default: C-indices censor, the rest compete]",
)
@options.seed
@options.row_format
def evaluate(
    centre: "waitlist.Centre",
    out: Path,
    row_format: str,
    forecasts: Path | None,
    backtest: bool,
    start: date | None,
    external: tuple[str, ...],
    **choices: Any,
) -> None:
    """Test forecasts against outcomes that the model has not seen, beside MELD.

    Cross-validates by default. Writes index.html and results.json, and prints the main figures;
    as CSV or JSON, all of them.

    \b
    Examples:
      waitlist evaluate --out evaluation
      waitlist evaluate --out evaluation --model default --model cox --cohort mash
      waitlist evaluate --out backtest --backtest --from 2019-01-01
      waitlist evaluate --out centres --by-centre --forecasts held_out.csv
      waitlist evaluate --out external --external other_centre.db
    """
    import numpy as np

    found = centre.evaluate(
        out, backtest=start or backtest, external=options.open_external(external), **choices
    )
    if forecasts:
        centre.adapters.exports.write_table(found.forecasts, forecasts, "held-out forecasts")
    figures = found.figures
    if row_format == "table":
        figures = figures.take(
            np.isin(figures["metric"], _PRINTED) & (figures["subgroup"] == "all")
        )
        figures = figures.select(_PRINTED_COLUMNS)
    print_rows(figures, row_format)
    if row_format == "table" and len(found.pooled):
        click.echo(
            "\nThose figures mix centres that differ. These are measured within each centre, and "
            "then pooled:"
        )
        print_rows(found.pooled.select(_PRINTED_COLUMNS), row_format)
    for line in centre.adapters.pages.lines("evaluation/caveats", found):
        click.echo(line, err=True)
    say_written(out)


@click.group("study", cls=options.Group)
def study() -> None:
    """Repeat a published study on the stored candidates.

    \b
    Examples:
      waitlist study meld3 --out meld3-study
      waitlist study deepmash --out deepmash-study
    """


@study.command("deepmash")
@options.out
@options.cohort
@options.external
@click.option("--quick", is_flag=True, help="A small version, to see that it runs.")
@click.option(
    "--authors",
    is_flag=True,
    help="Train DeepHit for the authors' 50,000 steps instead of tuning it, which is slower.",
)
@options.seed
def deepmash(
    centre: "waitlist.Centre",
    out: Path,
    cohort: str | None,
    external: tuple[str, ...],
    **choices: Any,
) -> None:
    """Run the DeepMASH study: DeepHit, a forest and CoxPH against MELD and the default model.

    Uses the mash cohort unless told otherwise, and needs the research extra. Writes index.html
    and results.json.

    \b
    Examples:
      waitlist study deepmash --out study --quick
      waitlist study deepmash --out study --external other_centre.db --seed 1
    """
    centre.study_deepmash(
        out, cohort=cohort or "mash", external=options.open_external(external), **choices
    )
    say_written(out)


def _by_variable(
    name: str, example: str, read: Callable[[str], object], what: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """An option that fixes one thing about each variable that it names."""
    pairs = options.assignments(example, lambda text: read(text.strip().lower()))
    return click.option(
        f"--{name}", f"{name}s", multiple=True, help=f"Fix {what}. Repeatable.", **pairs
    )


def _bound(text: str) -> float | None:
    return None if text == "none" else float(text)


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator)]


@study.command("meld3")
@options.out
@options.cohort
@click.option(
    "--variables",
    metavar="NAMES",
    help="The score's variables: numbers or yes/no facts, kept columns included. "
    "[default: female,bilirubin,inr,creatinine,sodium,albumin]",
)
@_by_variable("floor", "sodium=125 or sodium=none", _bound, "a lower bound, or none")
@_by_variable("ceiling", "creatinine=3 or inr=none", _bound, "an upper bound, or none")
@_by_variable("scale", "inr=log or inr=natural", str, "a scale, log or natural")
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
    centre: "waitlist.Centre",
    out: Path,
    variables: str | None,
    interactions: str | None,
    **choices: Any,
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
    study = centre.study_meld3(out, **given)
    notes = centre.adapters.pages.lines("meld3/formula", study)
    for (name, derived), note in zip(study.derived.items(), notes, strict=False):
        click.echo(f"{name} = {derived.score}")
        click.echo(note, err=True)
    say_written(out)


_SHOWN = (
    *("policy", "group", "deaths", "deaths_difference", "deaths_low", "deaths_high"),
    *("deaths_verdict", "transplants"),
)


@options.command("allocate")
@options.out
@click.option(
    "--policy",
    "policies",
    multiple=True,
    metavar="NAME|FILE",
    help="meld, meld_na, meld3, meld3_no_albumin, a score file, model, model:N or random. Repeat "
    "it; each is compared with the first. [default: meld_na, meld3, meld3_no_albumin]",
)
@click.option(
    "--donors",
    type=options.PATH,
    help="A table of date, blood_type and any centre and region. [default: the observed rate]",
)
@click.option("--start", type=options.DATE, help="[default: three years before the end]")
@click.option("--end", type=options.DATE, help="[default: the last listing or removal]")
@click.option("--replications", type=click.IntRange(min=1), default=10, show_default=True)
@click.option("--acceptance", type=float, help="Chance that an offer is accepted. [default: 0.3]")
@click.option("--most-offers", type=int, help="Offers before a liver goes unused. [default: 100]")
@click.option("--region-points", type=float, help="For the donor's region. [default: 10]")
@click.option("--centre-points", type=float, help="More for the donor's centre. [default: 3]")
@click.option(
    "--exception-score", type=float, help="For an exception with no score on record. [default: 28]"
)
@options.cohort
@options.seed
@options.row_format
def allocate(
    centre: "waitlist.Centre", policies: tuple[str, ...], row_format: str, **given: Any
) -> None:
    """Replay allocation under each policy, and compare waitlist deaths and transplants.

    Writes index.html and results.json, and prints the means with each policy's paired difference
    in deaths from the first, and whether it is better or worse.

    \b
    Examples:
      waitlist allocate --out replay
      waitlist allocate --policy meld3 --policy study/derived.toml --policy model --out replay
      waitlist allocate --donors donors.csv --start 2016-01-15 --end 2018-12-31 --out replay
    """
    from waitlist_adapters.reporting.labels import in_sentence, label

    rules = options.gathered(given, waitlist.OfferRules)
    result = centre.allocate(*([policies] if policies else []), rules=rules, **given)
    print_rows(
        result.summary.select(_SHOWN) if row_format == "table" else result.summary, row_format
    )
    for row in result.summary:
        if row["group"] == "all" and row["deaths_verdict"]:
            pair = f"{label(row['policy'])} against {in_sentence(result.policies[0])}"
            click.echo(f"{pair}, on waitlist deaths: {row['deaths_verdict']}.", err=True)
    if result.plan.replications == 1:
        click.echo("One replication gives no interval; ask for more to get a verdict.", err=True)
    for warning in result.warnings:
        click.echo(warning, err=True)
    click.echo(
        f"Replayed {result.candidates:,} {'simulated ' * result.simulated}candidates and "
        f"{result.donors:,} donors from {result.plan.start} to {result.plan.end}. "
        f"Wrote {given['out'] / 'index.html'}.",
        err=True,
    )
