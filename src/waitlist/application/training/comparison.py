"""How one model's forecasts differ from another's, for those who are waiting."""

from datetime import date

import attrs
import numpy as np

from waitlist.application.rows import Rows
from waitlist.application.serving import Served
from waitlist.domain.features import features_on
from waitlist.domain.ports.store import Store
from waitlist.domain.table import DATE, TEXT, Floats, Table

DAY = 91
MOST_MOVED = 10
#: A change of this much in a chance is counted as large.
LARGE = 0.05
_OUTCOMES = ("death", "transplant", "death_without_transplant")


@attrs.frozen(eq=False)
class ModelComparison:
    """Two models' chances within `day` days of `on`, for the `listings` then waiting."""

    before: int
    after: int
    on: date
    day: int
    listings: int
    #: For each outcome that both give: `mean_before`, `mean_after`, the mean and the largest size
    #: of a change, and how many chances rise and fall by 5 points or more.
    summary: Rows
    #: Those whose chance of death or of transplant changes most, largest first.
    moved: Rows


def compare_models(store: Store, before: Served, after: Served, today: date) -> ModelComparison:
    """Compare on the last day on which the list is known, and store nothing."""
    history = store.history(waiting_on=today)
    on = min(today, history.end.max().item()) if len(history) else today
    history, day = history.until(on), min(DAY, before.model.horizon, after.model.horizon)
    needed = [*before.model.features, *after.model.features]
    features = features_on(
        history, np.arange(len(history)), np.full(len(history), on, DATE), needed
    )
    old, new = (served.model.chances(features, [day]) for served in (before, after))
    outcomes = [name for name in _OUTCOMES if name in old and name in new and len(history)]

    moved, size = features.select(["listing_id", "source", "meld3"]), np.zeros(len(history))
    for name in outcomes:
        moved = moved.assign(
            **{f"{name}_before": old[name][:, 0], f"{name}_after": new[name][:, 0]}
        )
        if name in _OUTCOMES[:2]:
            size = np.maximum(size, abs(new[name] - old[name])[:, 0])
    summary = Table.concat([_summary(name, old[name], new[name]) for name in outcomes])
    moved = moved.take(np.argsort(-size, kind="stable")[: min(MOST_MOVED, np.count_nonzero(size))])
    return ModelComparison(
        before.id, after.id, on, day, len(history), Rows.of(summary), Rows.of(moved)
    )


def _summary(outcome: str, old: Floats, new: Floats) -> Table:
    change = new - old
    figures = {
        "mean_before": old.mean(),
        "mean_after": new.mean(),
        "mean_absolute_change": abs(change).mean(),
        "largest_change": abs(change).max(),
        "up_5_points": np.count_nonzero(change >= LARGE),
        "down_5_points": np.count_nonzero(change <= -LARGE),
    }
    return Table({"outcome": np.array([outcome], TEXT)} | {n: np.r_[v] for n, v in figures.items()})
