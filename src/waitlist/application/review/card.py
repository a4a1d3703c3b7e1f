"""A model's card as blocks of a page."""

from collections.abc import Mapping
from typing import Any

from waitlist.application.wording import number, percent
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.model_card import ModelCard
from waitlist.domain.ports.pages import Block, Bullets, Cell, Facts, Page, Section, TextTable
from waitlist.domain.review.inputs import inputs_of, label

_COUNTED = ("listings", "patients", "deaths", "transplants", "living_donors", "other_removals")

_LIMITS = Bullets(
    [
        "It describes the past of its training data. Chances of transplant change with organ "
        "supply and allocation policy, so watch its monitoring.",
        "It learns associations. It cannot say what a treatment or a referral would change.",
        "It knows only its inputs. Race is never one of them.",
    ]
)


def card_page(entry: ModelEntry) -> Page:
    sections = [
        Section("The model", [_facts(entry)]),
        Section("Validation", _validation(entry.card)),
        Section("Limits", [_LIMITS]),
    ]
    return Page(
        f"Model card of model {entry.id}",
        sections,
        simulated=entry.card.simulated,
        subtitle="It forecasts death, transplant and other removal on a liver waiting list.",
    )


def card_section(entry: ModelEntry) -> Section:
    return Section("Model card", [_facts(entry), *_validation(entry.card), _LIMITS])


def _facts(entry: ModelEntry) -> Facts:
    card, stamp = entry.card, entry.stamp
    counts = [f"{card.data[n]:,} {n.replace('_', ' ')}" for n in _COUNTED if n in card.data]
    facts: dict[str, Cell] = {
        "Model": f"Number {entry.id}, of the kind “{card.backend}”",
        "Recalibrates": card.parent
        and f"Model {card.parent}, to {card.data['recalibrated_on']:,} listings",
        "Stored": f"{stamp.at.date()} by {stamp.by}, with waitlist {stamp.version}",
        "Trained on": ", ".join(counts) + (" (simulated)" if card.simulated else ""),
        "Cohort": card.cohort,
        "Data until": str(card.trained_until),
        "Forecasts up to": f"{card.horizon:,} days",
        "Inputs": ", ".join(label(one.name) for one in inputs_of(card.features)),
        "Settings": ", ".join(
            f"{n} = {v}" for n, v in {**card.settings, "seed": card.seed}.items()
        ),
    }
    return Facts({name: value for name, value in facts.items() if value})


def _validation(card: ModelCard) -> list[Block]:
    figures = card.validation.get("figures")
    if not figures:
        return ["No validation is recorded for this model."]
    compared = ["Model", "MELD 3.0"]
    table = TextTable(
        f"Validation on {card.validation['patients']:,} patients held out from training.",
        ["Outcome", "Days", "Events", *compared, *compared, "No model", "Expected", "Observed"],
        [_row(figure) for figure in figures],
        note="A higher AUC and a lower Brier score are better. The held-out patients are from the "
        "same years and centres as the rest.",
        spans=[("", 3), ("AUC", 2), ("Brier score", 3), ("Share with the outcome", 2)],
    )
    return [table]


def _row(figure: Mapping[str, Any]) -> list[Cell]:
    return [
        figure["outcome"].capitalize(),
        number(figure["day"], 0),
        figure["events"],
        *(number(figure.get(name)) for name in ("auc", "meld3_auc")),
        *(number(figure.get(name), 4) for name in ("brier", "meld3_brier", "no_model_brier")),
        *(percent(figure.get(name)) for name in ("expected", "observed")),
    ]
