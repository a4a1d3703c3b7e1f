"""Compare forecasts and scores on arrays, with no database."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from waitlist.application.evaluation import measures
from waitlist.application.evaluation.findings import Group
from waitlist.application.evaluation.measures import Rival
from waitlist.application.evaluation.result import ALL, UNKNOWN, Evaluation, Finding
from waitlist.domain.errors import InvalidValue
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Floats, Ints, factorize, is_blank
from waitlist.survival.metrics.checks import checked_days, checked_thresholds
from waitlist.survival.metrics.follow_up import FollowUp
from waitlist.survival.metrics.intervals import Resamples

THRESHOLDS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
FEWEST_REPLICATES, MOST_REPLICATES = 20, 20_000


def evaluate(
    forecasts: Mapping[str, ArrayLike],
    days: ArrayLike,
    cause: ArrayLike,
    at: ArrayLike,
    *,
    bootstrap: int = 1000,
    patient: ArrayLike | None = None,
    grid: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    subgroups: Mapping[str, ArrayLike] | None = None,
    metrics: Iterable[str] | None = None,
    competing: bool | None = None,
    thresholds: ArrayLike = THRESHOLDS,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Measure each forecast at each day of `at`, and each against the others.

    Args:
        forecasts: By name, chances as (rows, causes, days), chances of death as (rows, days), or a
            score for death, such as MELD, as (rows,). NaN marks a row without a forecast.
        days: Days to the event or to censoring.
        cause: 0 censored, 1 death, 2 transplant, 3 other.
        at: The horizons, in days.
        bootstrap: How many times patients are resampled; 0 for no intervals.
        patient: An identifier per row. Rows that share one are resampled together.
        grid: The rising days of the forecasts' last axis, if finer than `at`. Adds the
            time-dependent C-index and competing event coherence.
        weight: How many rows each row stands for.
        subgroups: By name, such as "sex", a label per row. Each label is measured apart as well.
        metrics: Only these; all by default.
        competing: Whether other causes compete or are censored. By default the C-indices censor
            them and the rest let them compete.
        thresholds: The risks at which net benefit is measured.

    What cannot be estimated is NaN, with a `reason`.
    """
    follow_up = FollowUp.of(days, cause, weight)
    horizons, axis = _checked_axis(at, grid)
    rivals = _checked_rivals(forecasts, len(follow_up), axis)
    check_bootstrap(bootstrap)
    patients = _patients(patient, len(follow_up))
    groups = [(ALL, np.arange(len(follow_up))), *_groups(subgroups, len(follow_up))]
    overall = measures.chosen(
        metrics,
        competing=competing,
        has_grid=grid is not None,
        thresholds=checked_thresholds(thresholds),
    )
    no_curves = [m for m in overall if m.name not in (measures.CURVE, measures.NET_BENEFIT)]
    causes_and_days = list(itertools.product(range(1, max(r.causes for r in rivals) + 1), horizons))

    findings: list[Finding] = []
    done, total = 0, sum(len(rows) for _, rows in groups) * len(causes_and_days)
    for subgroup, rows in groups:
        resamples = Resamples.of(patients[rows], bootstrap, seed) if bootstrap else None
        entered = rivals if subgroup is ALL else [rival.take(rows) for rival in rivals]
        group = Group(follow_up.take(rows), patients[rows], entered, resamples, subgroup)
        for of, day in causes_and_days:
            findings += group.findings(overall if subgroup is ALL else no_curves, of, float(day))
            progress("Measuring", done := done + len(rows), total)
    return Evaluation(findings, bootstrap, seed)


def _checked_axis(at: ArrayLike, grid: ArrayLike | None) -> tuple[Floats, Floats]:
    """The horizons, and the days along the forecasts' last axis."""
    horizons = checked_days(at, "at")
    if len(np.unique(horizons)) < len(horizons):
        raise InvalidValue("at names a day twice")
    if grid is None:
        return horizons, horizons
    axis = checked_days(grid, "grid")
    if (np.diff(axis) <= 0).any():
        raise InvalidValue("the days of grid must rise")
    if len(absent := np.setdiff1d(horizons, axis)):
        raise InvalidValue(
            f"day {absent[0]:g} of at is not in grid; forecast on numpy.union1d(grid, at)"
        )
    return horizons, axis


def _checked_rivals(forecasts: Mapping[str, ArrayLike], rows: int, axis: Floats) -> list[Rival]:
    if not isinstance(forecasts, Mapping) or not forecasts:
        raise InvalidValue('give one or more forecasts by name, as in {"my model": risk}')
    if taken := {"", measures.NO_MODEL, measures.EVERYONE} & set(forecasts):
        raise InvalidValue(f"{min(taken)!r} cannot name a forecast; choose another name")
    return [Rival.of(str(name), values, rows, axis) for name, values in forecasts.items()]


def check_bootstrap(bootstrap: int) -> None:
    whole = isinstance(bootstrap, int | np.integer)
    if not whole or not (bootstrap == 0 or FEWEST_REPLICATES <= bootstrap <= MOST_REPLICATES):
        raise InvalidValue(
            f"bootstrap must be {FEWEST_REPLICATES} to {MOST_REPLICATES:,} replicates, "
            f"or 0 for no intervals, not {bootstrap!r}"
        )


def _patients(patient: ArrayLike | None, rows: int) -> Ints:
    if patient is None:
        return np.arange(rows)
    codes, distinct = _labels(patient, "patient", rows)
    if None in distinct:
        raise InvalidValue("patient is missing in some rows; give each row an identifier")
    return codes


def _groups(
    subgroups: Mapping[str, ArrayLike] | None, rows: int
) -> Iterator[tuple[tuple[str, str], Ints]]:
    for name, labels in () if subgroups is None else subgroups.items():
        codes, distinct = _labels(labels, f"subgroup {name}", rows)
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        levels = [UNKNOWN if label is None else str(label) for label in distinct]
        for code in sorted(range(len(levels)), key=levels.__getitem__):
            yield (name, levels[code]), members[code]


def _labels(values: ArrayLike, name: str, rows: int) -> tuple[Ints, list[object]]:
    """Number the labels, with every spelling of missing as None."""
    given = np.asarray(values, dtype=object)
    if given.shape != (rows,):
        raise InvalidValue(f"{name} has the shape {given.shape}; give one for each of {rows} rows")
    codes, distinct = factorize(given)
    merged, labels = factorize(None if is_blank(label) else label for label in distinct)
    return merged[codes], labels
