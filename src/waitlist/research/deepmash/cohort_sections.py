"""The page's account of who was studied, how models were chosen, and the settings."""

from collections.abc import Callable, Mapping
from typing import Any

from waitlist.application import wording
from waitlist.application.evaluation.blocks import model_label
from waitlist.domain.ports.pages import Block, Cell, Facts, Section, Strong, TextTable
from waitlist.domain.review.inputs import label
from waitlist.research.baseline import baseline_block, flow_block
from waitlist.research.deepmash import published
from waitlist.research.deepmash.population import Outline
from waitlist.research.deepmash.study import EXTERNAL, TEST, DeepMashStudy

_OUTLINE: Mapping[str, Callable[[Outline], Cell]] = {
    "Listings": lambda o: o.listings,
    "Women": lambda o: wording.percent(o.women),
    "MELD, mean": lambda o: wording.number(o.meld_mean, 1),
    "MELD, standard deviation": lambda o: wording.number(o.meld_sd, 1),
    "Transplanted": lambda o: wording.percent(o.transplanted),
    "Of those, from a deceased donor": lambda o: wording.percent(o.deceased_donor),
    "Died or too sick": lambda o: wording.percent(o.died),
    "Censored": lambda o: wording.percent(o.censored),
    "Events in the first month": lambda o: wording.percent(o.in_first_month, 0),
}


def cohort(study: DeepMashStudy) -> Section:
    own = study.populations[TEST]
    text = (
        f"Of {own.flow['remaining'][0]:,} listings, {own.outline.listings:,} met the rules of the "
        f"cohort {study.cohort}. Within follow-up {wording.percent(own.outline.transplanted)} were "
        f"transplanted, and {wording.percent(own.outline.died)} died or were removed as too sick; "
        "the last two both count as death below."
    )
    blocks: list[Block] = [
        text,
        flow_block(own.flow, study.cohort),
        _outlines(study),
        baseline_block(own.baseline, "Candidates on the day of listing, by outcome"),
    ]
    if other := study.populations.get(EXTERNAL):
        blocks += [
            f"The same rules kept {other.outline.listings:,} of the "
            f"{other.flow['remaining'][0]:,} external listings.",
            flow_block(other.flow, f"{study.cohort}, external"),
            baseline_block(other.baseline, "External candidates on the day of listing, by outcome"),
        ]
    return Section("Cohort", blocks)


def selection(study: DeepMashStudy) -> Section:
    folds = study.protocol.folds
    text = (
        f"Patients were split 90/10 within each outcome, into {study.development:,} listings for "
        f"development and {study.tested[TEST].listings:,} for testing. Each model’s settings were "
        f"chosen by the mean C-index over {folds} folds of the development set, and the model of "
        "the best fold was kept, as in the paper. The default model was not tuned. It was trained "
        "on as many patients, but on every recorded feature and on days throughout each wait."
    )
    rows: list[list[Cell]] = [
        [
            model_label(tried.model),
            _settings(tried.settings),
            *(
                Strong(wording.number(c)) if fold == tried.kept_fold else c
                for fold, c in enumerate(tried.c_by_fold, 1)
            ),
        ]
        for tried in study.tuning
    ]
    columns = ["Model", "Settings", *(f"Fold {fold + 1}" for fold in range(folds))]
    note = "Time-dependent C-index, the mean of death and transplant. Bold marks each model kept."
    return Section("Choice of models", [text, TextTable("Tuning", columns, rows, note)])


def settings(study: DeepMashStudy) -> Section:
    protocol = study.protocol
    facts: dict[str, Cell] = {
        "Seed": str(study.seed),
        "Folds": protocol.folds,
        "Settings tried per model": protocol.trials,
        "Bootstrap replicates": protocol.bootstrap,
        "Shuffles": protocol.shuffles,
        "Horizons, in days": ", ".join(map(str, study.days)),
        "Features": ", ".join(map(label, study.features)),
    }
    return Section("Settings", [Facts(facts), "results.json holds every figure at full precision."])


def _outlines(study: DeepMashStudy) -> TextTable:
    names = {TEST: "Stored", EXTERNAL: "External"}
    ours = {names[name]: each.outline for name, each in study.populations.items()}
    columns = ours | {"SRTR": published.SRTR, "Toronto": published.TORONTO}
    return TextTable(
        "This cohort beside the paper’s",
        ["", *columns],
        [[name, *map(cell, columns.values())] for name, cell in _OUTLINE.items()],
        f"Published columns are from {published.SOURCE}.",
        spans=[("", 1), ("This run", len(ours)), ("Published", 2)],
    )


def _settings(chosen: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in chosen.items()) or "defaults"
