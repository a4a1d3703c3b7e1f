"""Learn life after transplant beside a model of the list, and say on its card how well it did."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from waitlist.application.training.validation import FOLDS, with_interval
from waitlist.domain.after_transplant import (
    INPUTS,
    PUBLISHED_SOURCE,
    at_operation,
    closing_day,
    published_hazard,
    transplants,
)
from waitlist.domain.history import History
from waitlist.domain.landmarks import TrainingRows, landmark_rows
from waitlist.domain.ports.models import (
    AfterTransplantModel,
    Backends,
    CompetingRiskModel,
    after_transplant_of,
)
from waitlist.domain.table import Table, find_sorted
from waitlist.survival.folds import fold_numbers
from waitlist.survival.metrics import accuracy, ranking
from waitlist.survival.metrics.follow_up import FollowUp, Horizon
from waitlist.survival.metrics.intervals import Resamples

#: With fewer recipients, a forecast would be the published survival and nothing of this centre's.
FEWEST_RECIPIENTS = 20
#: No programme has this many times fewer deaths than were published.
_TIMES_FEWER = 10
_DAYS = (91, 365, 1096)
_MOST_WAITS, _REPLICATES = 30_000, 200


def with_life_after_transplant(
    backends: Backends,
    model: CompetingRiskModel,
    history: History,
    sources: Sequence[CompetingRiskModel],
    seed: int,
) -> tuple[CompetingRiskModel, dict[str, Any]]:
    """The model with one of death after transplant if the data allow, and what its card says."""
    others = [other for other in map(after_transplant_of, sources) if other]
    operations = transplants(history, closing_day(transplants(history)))
    followed = (operations["days"] > 0) | operations["died"]
    count, pooled = int(followed.sum()), sum(other.recipients for other in others)
    if why := _why_not(operations, count + pooled):
        return model, {"refused": why}

    inputs = at_operation(history, operations)
    recipients = TrainingRows(
        inputs=inputs,
        days=operations["days"],
        cause=operations["died"].astype(np.int64),
        patient=history.patient[operations["listing"]],
    ).take(followed)
    recipients = recipients.in_canonical_order() if count else recipients
    train = partial(backends.train_after_transplant, sources=others, seed=seed)
    after = train(recipients, _waits(history, operations, inputs, seed))
    missed = operations["missed_days"].sum()
    note = {
        "recipients": count,
        "deaths": int(recipients.cause.sum()),
        "living_donors": int(operations["living_donor"][followed].sum()),
        "not_followed": len(operations) - count,
        "share_missed": round(float(missed / max(missed + operations["days"].sum(), 1)), 2),
        "pooled_recipients": pooled,
        "horizon": after.horizon,
        "starts_from": PUBLISHED_SOURCE,
        "figures": _figures(recipients, train, seed) if count >= FEWEST_RECIPIENTS else [],
    }
    return backends.with_after_transplant(model, after), note


def _why_not(operations: Table, recipients: int) -> str | None:
    """Why survival cannot be learned from these transplants, and what to do about it."""
    expected = published_hazard(operations["days"]).sum()
    if expected >= _TIMES_FEWER and operations["died"].sum() * _TIMES_FEWER < expected:
        return (
            "the recipients have under a tenth of the deaths that published survival would give, "
            "so their deaths seem not to be recorded. Add death_date to past listings"
        )
    if recipients >= FEWEST_RECIPIENTS:
        return None
    if not operations["followed"].all():
        return (
            "most living recipients have no last_seen_on, and deaths alone cannot give a chance "
            "of survival. Add that column, or name the one that holds it in a --mapping file. If "
            "every death is known, say until when with deaths_known_until in that file"
        )
    return (
        f"fewer than {FEWEST_RECIPIENTS} recipients have any follow-up. Add death_date and "
        "last_seen_on to past listings, or pool with other centres (waitlist models pool)"
    )


def _waits(history: History, operations: Table, inputs: Table, seed: int) -> TrainingRows | None:
    """Recipients on earlier days of their wait, each beside their state at the operation."""
    waits = landmark_rows(history)
    waits = waits.take(np.isin(waits.listing, operations["listing"])).sample(_MOST_WAITS, seed)
    if not len(waits):
        return None
    features = waits.features()
    rows = waits.with_inputs(features.select(INPUTS), features)
    about = rows.about.assign(listing=find_sorted(waits.listing, operations["listing"]))
    return attrs.evolve(rows, about=about, last_inputs=inputs).in_canonical_order()


def _figures(
    recipients: TrainingRows, train: "partial[AfterTransplantModel]", seed: int
) -> list[dict[str, Any]]:
    """By cross-validation over patients, in the form of the figures for the list."""
    fold = fold_numbers(recipients.cause, FOLDS, patient=recipients.patient, seed=seed)
    models = [train(recipients.take(fold != number), None) for number in range(FOLDS)]
    days = [day for day in _DAYS if day <= min(model.horizon for model in models)]
    risks = np.empty((len(recipients), len(days)))
    for number, model in enumerate(models if days else ()):
        held = fold == number
        risks[held] = -np.expm1(-model.cumulative_hazard(recipients.inputs.take(held), days))

    seen = FollowUp(recipients.days.astype(float), recipients.cause, recipients.weight)
    resamples, figures = Resamples.of(recipients.patient, _REPLICATES, seed), []
    for day, risk in zip(days, risks.T, strict=True):
        horizon = Horizon(seen, 1, day)
        figure: dict[str, Any] = {"day": day, "events": int(horizon.cases.sum())}
        for name, measure in {
            "auc": partial(ranking.auc, horizon, risk),
            "brier": partial(accuracy.brier, horizon, risk),
            "no_model_brier": partial(accuracy.brier_null, horizon),
            "expected": partial(accuracy.expected, horizon, risk),
            "observed": partial(getattr, horizon, "observed"),
        }.items():
            names = (name, f"{name}_low", f"{name}_high")
            figure |= zip(names, with_interval(measure, resamples), strict=True)
        figures.append(figure)
    return figures
