"""Importance and effect curves, as a page shows them."""

from collections.abc import Mapping

import numpy as np

from waitlist.application.evaluation.blocks import CAUSES
from waitlist.application.evaluation.inspection import SHUFFLES, leading
from waitlist.domain.fields import FIELDS
from waitlist.domain.ports.pages import (
    Axis,
    CategoryChart,
    Chart,
    Estimates,
    Figure,
    Line,
    LineChart,
)
from waitlist.domain.review.inputs import in_words, label
from waitlist.domain.table import TEXT, Table, is_missing, positions
from waitlist.survival.metrics.horizon import cause_name

_FEATURES_SHOWN = 12
#: A number with no more values than this is drawn like a category.
_FEW_VALUES = 3


def importance_figure(
    caption: str, by_model: Mapping[str, Table], shuffles: int = SHUFFLES
) -> Figure:
    """The leading features for each cause, with a series per model."""
    charts = []
    for of, cause in CAUSES.items():
        drops = {name: t.take(t["cause"] == cause_name(of)) for name, t in by_model.items()}
        features = np.array(leading(Table.concat(list(drops.values())), _FEATURES_SHOWN), TEXT)
        series = []
        for name, table in drops.items():
            own = table.take(positions(features, table["feature"]))
            mean, spread = own["mean"], own["sd"]
            series.append(Estimates(name, mean, mean - spread, mean + spread))
        names = [label(feature) for feature in features]
        axis = Axis("Drop in C-index")
        charts.append(CategoryChart(cause, names, series, axis, bars=len(series) == 1))
    note = (
        f"Mean and standard deviation of {shuffles} shuffles. All levels of a category are "
        "shuffled together. Features that stand in for one another share the credit."
    )
    return Figure(caption, charts, note)


def effects_figure(caption: str, effects: Table) -> Figure:
    features = dict.fromkeys(effects["feature"])
    charts = [_effect(name, effects.take(effects["feature"] == name)) for name in features]
    note = (
        "The mean forecast if every candidate had that value and all else stayed as it was. "
        "These are associations that the model learned, not effects of treatment."
    )
    return Figure(caption, charts, note, across=3)


def _effect(name: str, curve: Table) -> Chart:
    chance = Axis("Mean forecast", 0, percent=True)
    means = {cause: curve[cause_name(of)] for of, cause in CAUSES.items()}
    numeric = is_missing(curve["level"]).all()
    if numeric and len(curve) > _FEW_VALUES:
        lines = [Line(cause, curve["value"], mean) for cause, mean in means.items()]
        return LineChart(
            label(name), lines, Axis(FIELDS[name].unit if name in FIELDS else ""), chance
        )
    levels = in_words(name, curve["value"]) if numeric else curve["level"]
    series = [Estimates(cause, mean) for cause, mean in means.items()]
    return CategoryChart(label(name), levels.tolist(), series, chance)
