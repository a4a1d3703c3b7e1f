"""The page's first sections: who was studied, and each variable on its own."""

import numpy as np

from waitlist.application import wording
from waitlist.domain.ports.pages import (
    Axis,
    Block,
    Cell,
    Figure,
    Line,
    LineChart,
    Section,
    TextTable,
)
from waitlist.research.baseline import baseline_block, flow_block
from waitlist.research.meld3.form import Effect
from waitlist.research.meld3.labels import label, unit
from waitlist.research.meld3.population import DAYS, DEVELOPMENT, LATER
from waitlist.research.meld3.screening import Screened, SexOrHeight
from waitlist.research.meld3.study import Group, Meld3Study


def candidates(study: Meld3Study) -> Section:
    everyone = study.sets["All"]
    later = (
        f"Those listed from {study.sets[LATER].first_listed} were set aside as a later period. "
        "The rest"
        if LATER in study.sets
        else "Nobody was listed late enough to make a later period. They"
    )
    text = (
        f"Of {study.flow['remaining'][0]:,} listings, {everyone.candidates:,} entered the study. "
        f"{later} were split 70/30 by patient into a development set and a validation set. "
        f"Within {DAYS} days {everyone.deaths:,} died or were removed as too sick; both count as "
        "deaths below. Transplants and other removals are censored, so every risk on this page is "
        "a risk without transplant."
    )
    sets: list[list[Cell]] = [
        [
            name,
            f"{group.first_listed} to {group.last_listed}",
            group.candidates,
            group.deaths,
            wording.percent(group.survival[DAYS]),
        ]
        for name, group in study.sets.items()
    ]
    by_set = {name: group for name, group in study.sets.items() if name != "All"}
    by_tier = {f"MELD-Na {name}": group for name, group in study.tiers.items()}
    return Section(
        "Candidates",
        [
            text,
            flow_block(study.flow, study.cohort),
            TextTable(
                "The sets of the study",
                ["Set", "Listed", "Candidates", "Deaths", f"{DAYS}-day survival"],
                sets,
            ),
            baseline_block(study.baseline, "Candidates on the day of listing"),
            Figure(
                "Kaplan-Meier survival without transplant",
                [_survival("By set", by_set), _survival("By MELD-Na at listing", by_tier)],
            ),
        ],
    )


def single_variables(study: Meld3Study) -> Section:
    rows: list[list[Cell]] = [
        [
            label(each.variable) + ("" if each.among == "all" else f", among {each.among}"),
            _step(each),
            each.candidates,
            each.deaths,
            hazard_ratio(each.effect),
            wording.p_value(each.effect.p_value),
        ]
        for each in study.univariable
    ]
    columns = ["Variable", "Compared", "Candidates", "Deaths", "Hazard ratio (95% CI)", "p"]
    blocks: list[Block] = [
        f"Each variable was first fitted alone, in the {DEVELOPMENT.lower()} set.",
        TextTable("Univariable Cox models of death", columns, rows),
    ]
    if study.sex_or_height:
        blocks += _sex_or_height(study.sex_or_height)
    return Section("Single variables", blocks)


def hazard_ratio(effect: Effect | None) -> str:
    if effect is None:
        return ""
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp([effect.coefficient, effect.low, effect.high])
    return wording.interval(ratio, low, high, 2)


def _survival(title: str, groups: dict[str, Group]) -> LineChart:
    days = np.arange(DAYS + 1)
    return LineChart(
        title,
        [Line(name, days, group.survival, style="steps") for name, group in groups.items()],
        x=Axis("Days from listing", 0, DAYS, ticks=[0, 30, 60, 90]),
        y=Axis("Survival", high=1, percent=True),
    )


def _step(screened: Screened) -> str:
    if screened.step is None:
        return "per doubling"
    if screened.variable == "female":
        return "against male"
    return f"per {screened.step:g} {unit(screened.variable)}".strip()


def _sex_or_height(models: list[SexOrHeight]) -> list[Block]:
    sex, height, _ = models
    better = "sex explained more than height" if sex.gain > height.gain else "height explained more"
    rows: list[list[Cell]] = [
        [name, hazard_ratio(each.female), hazard_ratio(each.height), wording.number(each.gain, 1)]
        for name, each in zip(("Sex", "Height", "Both"), models, strict=True)
    ]
    return [
        "Women are shorter on average, so sex and height compete to explain one difference. "
        f"Beside the score's other terms, {better}.",
        TextTable(
            "Sex or height, added to the score's other terms",
            ["Added", "Female sex", "Height, per 10 cm", "Gain in log-likelihood"],
            rows,
            spans=[("", 1), ("Hazard ratio (95% CI)", 2), ("", 1)],
        ),
    ]
