"""The page's account of how the scores did on candidates held back."""

from waitlist.application import wording
from waitlist.application.evaluation.result import ALL, Evaluation, Finding
from waitlist.domain.ports.pages import (
    Axis,
    Block,
    CategoryChart,
    Cell,
    Estimates,
    Figure,
    Rule,
    Section,
    Strong,
    TextTable,
)
from waitlist.research.meld3 import published
from waitlist.research.meld3.labels import label
from waitlist.research.meld3.population import DAYS, LATER, VALIDATION
from waitlist.research.meld3.study import BY_DIAGNOSIS, DERIVED, Meld3Study
from waitlist.research.meld3.validation import (
    C_INDICES,
    FEWEST_DEATHS_PER_DIAGNOSIS,
    POOLED,
    TIERS,
    Moves,
    Reclassification,
)

_C_NAMES = ["Harrell's C", "Uno's C"]


def discrimination(study: Meld3Study) -> Section:
    evaluation = study.discrimination[VALIDATION]
    blocks: list[Block] = [
        f"In the validation set, {verdict(evaluation)}",
        _c_indices(evaluation, "Concordance in the validation set", beside_paper=True),
        _differences(evaluation, "Paired differences in the validation set"),
        _calibration(study),
    ]
    return Section("Validation", blocks)


def reclassification(study: Meld3Study) -> Section:
    tables = study.reclassification[DERIVED]
    rows: list[list[Cell]] = []
    for name, groups in study.reclassification.items():
        rows.append([label(name)])
        for group, table in groups.items():
            deaths, others = table.of_deaths, table.of_others
            theirs = wording.percent(published.NET_RECLASSIFIED[group]) if name == "meld3" else ""
            counts = [deaths.total, deaths.up, deaths.down]
            rows.append([group.capitalize(), *counts, _net(deaths), theirs, _net(others)])
    summary = TextTable(
        "Moves from the MELD-Na tier, in the validation set",
        ["", "Deaths", "Up", "Down", "Net up (95% CI)", published.HEADING, "Net up (95% CI)"],
        rows,
        spans=[("", 1), ("Those who died", 5), ("Everyone else", 1)],
        note="A score that merely runs higher moves both groups up; a better one moves up more of "
        f"those who died. {published.NOTE}",
    )
    crossed = [_crossed(group, table) for group, table in tables.items()]
    return Section("Reclassification", [moves(tables["all"].of_deaths), summary, *crossed])


def later_period(study: Meld3Study) -> Section:
    if LATER not in study.sets:
        return Section(LATER, ["Nobody was listed late enough to make a later period."])
    group, evaluation = study.sets[LATER], study.discrimination[LATER]
    blocks: list[Block] = [
        f"Among {group.candidates:,} candidates listed from {group.first_listed}, with "
        f"{group.deaths:,} deaths, {verdict(evaluation)}",
        _c_indices(evaluation, "Concordance in the later period", beside_paper=False),
        _differences(evaluation, "Paired differences in the later period"),
    ]
    return Section(LATER, blocks)


def by_diagnosis(study: Meld3Study) -> Section:
    evaluation = study.discrimination[BY_DIAGNOSIS]
    sizes = {f.level: f.events for f in evaluation.findings if f.subgroup == "diagnosis"}
    levels = sorted(sizes, key=lambda level: (level == POOLED, -sizes[level]))
    names = [level[0].upper() + level[1:].replace("_", " ") for level in levels]
    scores = [name for name in _scores(evaluation) if name in (DERIVED, "meld3", "meld_na", "meld")]
    rows: list[list[Cell]] = []
    gains = []
    for level, name in zip(levels, names, strict=True):
        group = ("diagnosis", level)
        found = [evaluation.figure(score, "harrell_c", DAYS, subgroup=group) for score in scores]
        gains.append(_gain(evaluation, "meld_na", "harrell_c", group))
        estimates = [each.estimate for each in found]
        rows.append([name, found[0].rows, found[0].events, *estimates, _signed(gains[-1])])
    values, low, high = zip(*((g.estimate, g.low, g.high) for g in gains), strict=True)
    series = [Estimates(label(DERIVED), values, low, high)]
    chart = CategoryChart("", names, series, Axis("Difference in Harrell's C"), [Rule(x=0)])
    blocks: list[Block] = [
        "All candidates held back from the derivation were grouped by primary diagnosis. "
        f"Diagnoses with fewer than {FEWEST_DEATHS_PER_DIAGNOSIS} deaths are pooled. "
        "These intervals are not corrected for the number of groups.",
        TextTable(
            "Harrell's C by diagnosis",
            ["Diagnosis", "Candidates", "Deaths", *map(label, scores), "Derived less MELD-Na"],
            rows,
        ),
        Figure("The derived score less MELD-Na, by diagnosis, with paired 95% intervals", [chart]),
    ]
    return Section(BY_DIAGNOSIS, blocks)


def verdict(evaluation: Evaluation) -> str:
    """The rest of a sentence: how the derived score ranked against MELD-Na and MELD 3.0."""
    own = evaluation.figure(DERIVED, "harrell_c", DAYS)
    if own.reason:
        return f"Harrell's C could not be estimated with an interval: {own.reason}."
    claims = []
    for rival in [name for name in ("meld_na", "meld3") if name in _scores(evaluation)]:
        gain = _gain(evaluation, rival, "harrell_c")
        rank = (
            "above" if gain.low > 0 else "below" if gain.high < 0 else "not clearly different from"
        )
        margin = _signed(gain).replace(" (", "; 95% CI ")
        claims.append(f"{rank} that of {label(rival)} ({margin.removesuffix(')')})")
    ranks = ", and ".join(claims)
    return f"the derived score's Harrell's C was {_with_interval(own)}. It was {ranks}."


def moves(of_deaths: Moves) -> str:
    return (
        f"Of the {of_deaths.total:,} who died in the validation set, the derived score put "
        f"{of_deaths.up:,} in a higher tier than MELD-Na did and {of_deaths.down:,} in a lower "
        f"one: a net {_net(of_deaths)}."
    )


def _scores(evaluation: Evaluation) -> list[str]:
    return list(dict.fromkeys(evaluation.figures["model"]))


def _gain(evaluation: Evaluation, rival: str, metric: str, group: tuple[str, str] = ALL) -> Finding:
    return evaluation.difference(DERIVED, rival, metric, DAYS, subgroup=group)


def _with_interval(found: Finding) -> str:
    return wording.interval(found.estimate, found.low, found.high)


def _signed(found: Finding) -> str:
    return wording.interval(found.estimate, found.low, found.high, 4, signed=True)


def _net(moved: Moves) -> str:
    return wording.interval(moved.net, moved.low, moved.high, 1, as_percent=True, signed=True)


def _c_indices(evaluation: Evaluation, caption: str, *, beside_paper: bool) -> TextTable:
    rows: list[list[Cell]] = []
    for name in _scores(evaluation):
        ours = [_with_interval(evaluation.figure(name, metric, DAYS)) for metric in C_INDICES]
        theirs = [wording.number(c, 4) for c in published.C_INDICES.get(name, ())] or ["", ""]
        rows.append([label(name), *ours, *(theirs if beside_paper else [])])
    reasons = "".join(f" Not estimated: {why}." for why in {*evaluation.figures["reason"]} if why)
    note = f"Whole scores without the cap of 40, over {DAYS} days, with 95% intervals.{reasons}"
    if not beside_paper:
        return TextTable(caption, ["Score", *_C_NAMES], rows, note)
    spans = [("", 1), ("This study", 2), (published.HEADING, 2)]
    return TextTable(caption, ["Score", *_C_NAMES * 2], rows, f"{note} {published.NOTE}", spans)


def _differences(evaluation: Evaluation, caption: str) -> TextTable:
    rows: list[list[Cell]] = []
    for rival in _scores(evaluation):
        if rival != DERIVED:
            gains = [_gain(evaluation, rival, metric) for metric in C_INDICES]
            cells = [cell for g in gains for cell in (_signed(g), wording.p_value(g.p_value))]
            rows.append([label(rival), *cells])
    return TextTable(
        caption,
        ["Derived score less", *["Difference (95% CI)", "p"] * 2],
        rows,
        spans=[("", 1), *((name, 2) for name in _C_NAMES)],
    )


def _calibration(study: Meld3Study) -> TextTable:
    rows: dict[str, list[Cell]] = {}
    for each in study.calibration:
        row = rows.setdefault(each.tier, [each.tier, each.candidates, each.deaths])
        row += [wording.percent(each.predicted), wording.percent(each.observed)]
    return TextTable(
        "Predicted and observed mortality in the validation set",
        ["Derived score", "Candidates", "Deaths", *["Predicted", "Observed"] * 2],
        list(rows.values()),
        spans=[("", 3), ("30 days", 2), (f"{DAYS} days", 2)],
        note="Observed is 1 − Kaplan-Meier. It rests on few candidates in the highest tiers, "
        "where most are transplanted within days.",
    )


def _crossed(group: str, table: Reclassification) -> TextTable:
    panels = {
        "Candidates": [[f"{count:,}" for count in row] for row in table.patients],
        "Deaths": [[f"{count:,}" for count in row] for row in table.deaths],
        "Share who died": [[wording.percent(rate) for rate in row] for row in table.death_rate],
    }
    rows: list[list[Cell]] = []
    for heading, panel in panels.items():
        rows.append([heading])
        for old, texts in enumerate(panel):
            shown = [
                text if count else ""
                for text, count in zip(texts, table.patients[old], strict=True)
            ]
            rows.append(
                [TIERS[old], *(Strong(t) if new == old else t for new, t in enumerate(shown))]
            )
    return TextTable(
        f"MELD-Na against the derived score: {'all candidates' if group == 'all' else group}",
        ["MELD-Na", *TIERS],
        rows,
        spans=[("", 1), (label(DERIVED), len(TIERS))],
        note="Those who keep their tier are in bold. Cells to their right moved up.",
    )
