"""What a model leans on, and in which direction. These are associations, not causes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from waitlist.application.rows import Rows, as_table, named_columns
from waitlist.application.training.fit import Forecaster
from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.review.inputs import Input
from waitlist.domain.table import NUMBER, TEXT, Column, Floats, Table, factorize, is_missing
from waitlist.survival.hazards import single_cause_risk
from waitlist.survival.metrics import ranking
from waitlist.survival.metrics.follow_up import FollowUp, Horizon, cause_name

SHUFFLES = 20
_QUANTILES = np.linspace(0.05, 0.95, 10)
_MOST_LEVELS = 8

#: Each row's chance of each cause by some days, in the shape (rows, causes, days).
RiskOf = Callable[[Table], Floats]


@attrs.frozen
class ColumnGroup(Input):
    """Columns that are exchanged as they stand, with nothing recomputed from them."""

    def exchanged(self, features: Table, other: Table) -> Table:
        return features.assign(**other.select(self.columns).columns)


def importance(
    model: Forecaster,
    X: Any,
    days: ArrayLike,
    cause: ArrayLike,
    day: int,
    *,
    groups: Mapping[str, Sequence[str]] | None = None,
    shuffles: int = SHUFFLES,
    seed: int = 0,
) -> Rows:
    """How far Harrell's C by `day` drops when a feature is shuffled, for each cause.

    Use rows that `model` was not trained on. A text column is shuffled whole. So are the columns
    of each of `groups`, and one-hot columns that share a name up to the last underscore.
    """
    features, follow_up = _features(model, X), FollowUp.of(days, cause)
    if len(features) != len(follow_up):
        raise InvalidValue(f"X has {len(features)} rows and days has {len(follow_up)}")
    inputs = _grouped(features, groups or {})
    risk_of = partial(censoring_others, model.incidence, day)
    return shuffled_drops(risk_of, inputs, features, follow_up, [day], shuffles, seed)


def effect_curves(model: Forecaster, X: Any, day: int) -> Rows:
    """The mean chance of each cause by `day` if every row had each value of each feature."""
    features = _features(model, X)
    inputs = {name: ColumnGroup((name,)) for name in features.names}
    return mean_effects(lambda rows: model.incidence(rows, [day]), inputs, features)


def censoring_others(
    incidence: Callable[[Table, list[int]], Floats], day: int, rows: Table
) -> Floats:
    """Each cause's risk by `day` with the others censored, as a C-index counts it."""
    return single_cause_risk(incidence(rows, sorted({max(day // 4, 1), day})))[..., -1:]


def shuffled_drops(
    risk_of: RiskOf,
    inputs: Mapping[str, Input],
    features: Table,
    follow_up: FollowUp,
    days: Sequence[int],
    shuffles: int = SHUFFLES,
    seed: int = 0,
    progress: Progress = silent,
) -> Rows:
    """Columns: `feature`, `cause`, `mean` and `sd` of the drop, and the `reason` if it is missing.

    The drop is in the time-dependent C-index over `days`, which for one day is Harrell's. Within
    a cause, the largest comes first.
    """
    if shuffles < 2:
        raise InvalidValue(f"a standard deviation needs at least 2 shuffles, not {shuffles}")
    actual, random = risk_of(features), np.random.default_rng(seed)
    causes = range(1, actual.shape[1] + 1)
    horizons = [Horizon(follow_up.censoring_all_but(of), of, days[-1]) for of in causes]

    def concordances(risks: Floats) -> list[tuple[float, str | None]]:
        return [_concordance(horizon, risks[:, horizon.of - 1], days) for horizon in horizons]

    intact, reasons = zip(*concordances(actual), strict=True)
    orders = [random.permutation(len(features)) for _ in range(shuffles)]

    drops = np.empty((len(inputs), len(causes), shuffles))
    for place, one in enumerate(inputs.values()):
        own = features.select(one.columns)
        for shuffle, order in enumerate(orders):
            left = concordances(risk_of(one.exchanged(features, own.take(order))))
            drops[place, :, shuffle] = np.subtract(intact, [c for c, _ in left])
        progress("Shuffling features", place + 1, len(inputs))

    mean = drops.mean(axis=2).ravel()
    of = np.tile(np.arange(len(causes)), len(inputs))
    table = {
        "feature": np.repeat(np.array(list(inputs), TEXT), len(causes)),
        "cause": np.array([cause_name(each) for each in causes], TEXT)[of],
        "mean": mean,
        "sd": drops.std(axis=2, ddof=1).ravel(),
        "reason": np.array(reasons, TEXT)[of],
    }
    return Rows(table).take(np.lexsort((-mean, of)))


def leading(drops: Table, count: int = 6) -> list[str]:
    """The features with the largest drop for any cause."""
    return list(dict.fromkeys(drops["feature"][np.argsort(-drops["mean"], kind="stable")]))[:count]


def mean_effects(risk_of: RiskOf, inputs: Mapping[str, Input], features: Table) -> Rows:
    """Columns: `feature`, a number's `value` or a text's `level`, and a mean chance per cause.

    The chances are those by the last of the days that `risk_of` gives. A feature that no row has
    is left out.
    """
    parts = []
    for name, one in inputs.items():
        if not len(values := _probes(features[one.name])):
            continue
        settings = (
            features.assign(**{one.name: np.repeat(v, len(features))}) for v in values[:, None]
        )
        means = np.array([risk_of(one.exchanged(features, each)).mean(axis=0) for each in settings])
        numeric = values.dtype == NUMBER
        columns = {
            "feature": np.full(len(values), name, TEXT),
            "value": values if numeric else np.full(len(values), np.nan),
            "level": np.full(len(values), None) if numeric else values.astype(str).astype(TEXT),
        }
        parts.append(
            Table(columns | {cause_name(of): m for of, m in enumerate(means[..., -1].T, 1)})
        )
    return Rows.concat(parts)


def _concordance(horizon: Horizon, risks: Floats, days: Sequence[int]) -> tuple[float, str | None]:
    try:
        return ranking.time_dependent_c(horizon, risks, np.array(days)).value, None
    except TooFewEvents as reason:
        return np.nan, str(reason)


def _probes(column: Column) -> Column:
    """The commonest levels of text; else values from the 5th to the 95th percentile."""
    known = column[~is_missing(column)]
    if column.dtype == TEXT:
        codes, levels = factorize(known)
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS]
        return np.array(levels, TEXT)[commonest]
    if len(distinct := np.unique(known)) <= _MOST_LEVELS:
        return distinct
    return np.unique(np.sort(known)[(_QUANTILES * len(known)).astype(np.int64)])


def _features(model: Forecaster, X: Any) -> Table:
    columns = named_columns(X, model.columns)
    return as_table({name: columns[name] for name in model.features if name in columns})


def _grouped(features: Table, groups: Mapping[str, Sequence[str]]) -> dict[str, Input]:
    """The caller's groups, then one-hot groups, then every other column alone."""
    named = [name for columns in groups.values() for name in columns]
    if unknown := [name for name in named if name not in features]:
        raise InvalidValue(f"groups names {unknown[0]!r}, which is not a feature of the model")
    stems: dict[str, list[str]] = defaultdict(list)
    for name in features.drop(*named).names:
        binary = features[name].dtype == NUMBER and np.isin(features[name], (0, 1)).all()
        stems[name.rpartition("_")[0] if binary else ""].append(name)

    found = dict(groups)
    for stem, names in stems.items():
        one_hot = (
            stem and len(names) > 1 and np.sum([features[n] for n in names], axis=0).max() <= 1
        )
        found |= {f"{stem}_*": names} if one_hot else {name: [name] for name in names}
    return {name: ColumnGroup(tuple(columns)) for name, columns in found.items()}
