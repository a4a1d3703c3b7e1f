"""A model's card as text for a terminal."""

from typing import TYPE_CHECKING

import click

from waitlist_adapters.cli.output import print_rows

if TYPE_CHECKING:
    from waitlist.domain.ledger import ModelEntry


def print_model(entry: "ModelEntry", row_format: str) -> None:
    """The card and its held-out figures; as JSON the whole card, and as CSV only the figures."""
    import json

    import attrs
    import numpy as np

    from waitlist.domain.table import Table

    if row_format == "json":
        whole = {"model_id": entry.id, "current": entry.current, **attrs.asdict(entry.card)}
        click.echo(json.dumps(whole, default=str))
        return
    figures = entry.card.validation.get("figures", [])
    kinds: dict[str, type] = {"outcome": object, "day": int, "events": int}
    names = figures[0] if figures else ()
    table = Table({n: np.array([f[n] for f in figures], kinds.get(n, float)) for n in names})
    if row_format == "table":
        click.echo("\n".join(_description(entry)))
    if figures:
        print_rows(table, row_format)


def _description(entry: "ModelEntry") -> list[str]:
    card = entry.card
    notes = [card.backend, *["current"] * entry.current, *["simulated data"] * card.simulated]
    lines = [
        f"Model {entry.id} ({', '.join(notes)}) forecasts up to day {card.horizon}.",
        f"Trained on {card.cohort or 'all'} listings until {card.trained_until}, seed {card.seed}.",
        "Data: " + ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in card.data.items()) + ".",
        f"Features: {', '.join(card.features)}.",
    ]
    if card.settings:
        lines.append("Settings: " + ", ".join(f"{k}={v}" for k, v in card.settings.items()) + ".")
    if figures := card.validation.get("figures"):
        compared = any(figure["meld3_brier"] is not None for figure in figures)
        rival = "beside MELD 3.0 alone" if compared else "with too few labs for MELD 3.0"
        lines += [
            "",
            f"On {card.validation['patients']} held-out patients, {rival}. "
            "A higher AUC and a lower Brier score are better.",
        ]
    return [line if line.isprintable() else repr(line)[1:-1] for line in lines]
