"""`waitlist allocate`: replay the stored list under several allocation policies."""

from datetime import date
from pathlib import Path
from typing import Any

import click

from waitlist_adapters.cli import options

_SHOWN = (
    *("policy", "group", "deaths", "deaths_difference", "deaths_low", "deaths_high"),
    *("deaths_verdict", "transplants"),
)


@click.command("allocate")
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
@options.db
def command(
    out: Path,
    policies: tuple[str, ...],
    donors: Path | None,
    start: date | None,
    end: date | None,
    replications: int,
    cohort: str | None,
    seed: int,
    row_format: str,
    db: str,
    **rules: Any,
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
    from waitlist.research.allocation.rules import OfferRules
    from waitlist_adapters.cli.output import print_rows
    from waitlist_adapters.reporting.labels import in_sentence, label

    result = options.open_centre(db).allocate(
        *([policies] if policies else []),
        out=out,
        donors=donors,
        start=start,
        end=end,
        cohort=cohort,
        replications=replications,
        rules=OfferRules(**{name: value for name, value in rules.items() if value is not None}),
        seed=seed,
    )
    print_rows(
        result.summary.select(_SHOWN) if row_format == "table" else result.summary, row_format
    )
    for row in result.summary:
        if row["group"] == "all" and row["deaths_verdict"]:
            pair = f"{label(row['policy'])} against {in_sentence(result.policies[0])}"
            click.echo(f"{pair}, on waitlist deaths: {row['deaths_verdict']}.", err=True)
    if replications == 1:
        click.echo("One replication gives no interval; ask for more to get a verdict.", err=True)
    for warning in result.warnings:
        click.echo(warning, err=True)
    click.echo(
        f"Replayed {result.candidates:,} {'simulated ' * result.simulated}candidates and "
        f"{result.donors:,} donors from {result.plan.start} to {result.plan.end}. "
        f"Wrote {out / 'index.html'}.",
        err=True,
    )
