"""A model's card, and how its forecasts differ from another's, as text for a terminal."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from waitlist_adapters.cli.output import print_rows, printable

if TYPE_CHECKING:
    from waitlist import Centre
    from waitlist.application.models import ModelComparison
    from waitlist.domain.ledger import ModelEntry

make_current = click.option(
    "--current/--no-current",
    default=True,
    help="Score with the new model from now on, or only store it. [default: current]",
)


def store_and_compare(
    centre: "Centre", store: Callable[[], "ModelEntry"]
) -> tuple["ModelEntry", "ModelComparison | None"]:
    """The model that `store` adds, and how it differs from the one that was current, if any."""
    from waitlist.domain.errors import WaitlistError

    before = centre.store.current_model_id()
    entry = store()
    if before is not None:
        try:
            return entry, centre.compare_models(entry.id, before)
        except WaitlistError as error:  # the new model may be there to replace an unusable one
            click.echo(f"Not compared with model {before}: {error}", err=True)
    return entry, None


def print_model(
    entry: "ModelEntry", row_format: str, comparison: "ModelComparison | None" = None
) -> None:
    """The card and its held-out figures; as JSON the whole card, and as CSV only the figures."""
    import attrs
    import numpy as np

    from waitlist.domain.table import Table

    if row_format == "json":
        card = attrs.asdict(entry.card, filter=attrs.filters.exclude("trained_on"))
        whole = {"model_id": entry.id, "current": entry.current, **card}
        whole |= {"comparison": comparison_as_json(comparison)} if comparison else {}
        click.echo(json.dumps(whole, default=str))
        return
    figures = entry.card.validation.get("figures", [])
    if row_format == "table":
        click.echo("\n".join(map(printable, _description(entry))))
        figures = [_with_intervals_in_words(figure) for figure in figures]
    if figures:
        columns = {name: np.array([f[name] for f in figures], object) for name in figures[0]}
        print_rows(Table(columns), row_format, sideways=True)
    if row_format == "table" and (after := entry.card.data.get("after_transplant")):
        _print_after_transplant(after)
    print_comparison(comparison, aside=row_format != "table")


def _print_after_transplant(after: Mapping[str, Any]) -> None:
    from waitlist.domain.table import Table

    if why := after.get("refused"):
        click.echo(f"\nLife after transplant is not learned, as {printable(why)}.")
        return
    counts = (f"{n.replace('_', ' ')} {v}" for n, v in after.items() if isinstance(v, int))
    click.echo(f"\nLife after transplant: {', '.join(counts)}.")
    click.echo(printable(f"It starts from the {after['starts_from']}."))
    if after["figures"]:
        click.echo("Death after transplant, by cross-validation:")
        print_rows(Table.of_records(map(_with_intervals_in_words, after["figures"])), sideways=True)


def print_comparison(comparison: "ModelComparison | None", *, aside: bool = False) -> None:
    """With `aside` it goes to standard error, as standard output holds data for a program."""
    if comparison is None:
        return
    with contextlib.redirect_stdout(sys.stderr if aside else sys.stdout):
        models = f"Model {comparison.after} against model {comparison.before}"
        if not comparison.listings:
            click.echo(f"\n{models}: nobody is waiting, so no forecast changes.")
            return
        click.echo(
            f"\n{models}: chances within {comparison.day} days, for the "
            f"{comparison.listings:,} waiting on {comparison.on}."
        )
        print_rows(comparison.summary)
        click.echo("\nThose who move most:" if comparison.moved else "\nNo forecast changes.")
        if comparison.moved:
            print_rows(comparison.moved, brief="listing_id|meld3|(death|transplant)_(before|after)")


def comparison_as_json(comparison: "ModelComparison") -> dict[str, Any]:
    import attrs

    tables = {"summary": list(comparison.summary), "moved": list(comparison.moved)}
    return attrs.asdict(comparison, recurse=False) | tables


def _with_intervals_in_words(figure: Mapping[str, Any]) -> dict[str, Any]:
    def words(name: str) -> Any:
        value, low, high = (figure.get(name + end) for end in ("", "_low", "_high"))
        if not isinstance(value, float):
            return value
        return f"{value:.3f}" + ("" if low is None else f" ({low:.3f}-{high:.3f})")

    return {name: words(name) for name in figure if not name.endswith(("_low", "_high"))}


def _source(source: Mapping[str, Any]) -> str:
    return f"{source['file']}: {source.get('listings', 'some')} listings until {source['until']}"


def _description(entry: "ModelEntry") -> Iterator[str]:
    from waitlist.domain.features import SEQUENCE

    card, cohort = entry.card, entry.card.cohort or "all"
    notes = [card.backend, "current" if entry.current else "not current"]
    notes += ["simulated data"] * card.simulated
    counts = {k: v for k, v in card.data.items() if isinstance(v, int | str)}
    features = [name for name in card.features if name not in SEQUENCE]
    features += ["the sequence of earlier labs"] * (len(features) < len(card.features))
    yield f"Model {entry.id} ({', '.join(notes)}) forecasts up to day {card.horizon}."
    yield f"Trained on {cohort} listings until {card.trained_until}, seed {card.seed}."
    yield "Data: " + ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in counts.items()) + "."
    if source := card.data.get("imported_from"):
        yield f"Imported from {_source(source)}."
    for source in card.data.get("sources", ()):
        yield f"Pooled with {_source(source)}."
    for name, reason in card.data.get("passed_over", {}).items():
        yield f"Not pooled: {name}, as {reason}."
    yield f"Features: {', '.join(features)}."
    for name, reason in card.data.get("left_out", {}).items():
        yield f"Left out: {name}, as {reason}."
    if card.settings:
        yield "Settings: " + ", ".join(f"{k}={v}" for k, v in card.settings.items()) + "."
    if figures := card.validation.get("figures"):
        compared = any(figure["meld3_brier"] is not None for figure in figures)
        rival = "beside MELD 3.0 alone" if compared else "with too few labs for MELD 3.0"
        yield ""
        yield f"On {card.validation['patients']} held-out patients, {rival}."
        yield "A higher AUC and a lower Brier score are better. Intervals are 95%, by patient."
