"""Evaluate models on a stored list: choose the models and the kind of test, and run it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from waitlist.application.evaluation import designs
from waitlist.application.evaluation.assessment import Assessment, WhatToMeasure, assess
from waitlist.application.evaluation.designs import external_validation
from waitlist.application.evaluation.past_values import as_known_on
from waitlist.application.evaluation.result import Caveat
from waitlist.application.evaluation.score_names import file_names
from waitlist.application.models import LoadedModel
from waitlist.application.rows import Rows
from waitlist.application.subgroups import USUAL, subgroups_of
from waitlist.application.training.plan import LONGEST_HORIZON, USUAL_HORIZON, TrainingPlan
from waitlist.application.workspace import CohortName, Workspace
from waitlist.domain import calculators
from waitlist.domain.cohorts import BUILT_IN
from waitlist.domain.errors import InvalidValue
from waitlist.domain.history import History
from waitlist.domain.landmarks import Landmarks
from waitlist.domain.model_card import ModelCard
from waitlist.domain.ports.models import DEFAULT_MODEL
from waitlist.domain.scores import MELD_FAMILY, Score
from waitlist.domain.table import Floats, Table, as_numbers
from waitlist.domain.typed_values import as_date

#: A built-in score, a score file, or a function from `Rows` of features to a number for each.
GivenScore = str | Path | Callable[[Rows], Any]


def _several(given: Any) -> tuple[Any, ...]:
    """One name, path or function counts as a list of one."""
    return (given,) if isinstance(given, str | Path) or callable(given) else tuple(given)


def evaluate_list(
    work: Workspace,
    *,
    models: Sequence[str],
    backtest: bool | date | str,
    by_centre: bool,
    external: History | None,
    model_id: int | None,
    scores: Sequence[GivenScore] | Mapping[str, GivenScore],
    rivals: Sequence[str],
    predictors: Sequence[str],
    subgroups: Sequence[str] | None,
    cohort: CohortName | None,
    days: Sequence[int],
    rows: str | None,
    folds: int | None,
    bootstrap: int,
    competing: bool | None,
    seed: int,
) -> Assessment:
    """See `Centre.evaluate`."""
    if external is not None and (backtest or by_centre or models or predictors):
        raise InvalidValue(
            "external validation trains nothing; leave out backtest, centres, models and predictors"
        )
    if backtest and by_centre:
        raise InvalidValue("hold out later days or whole centres, not both")
    asked = WhatToMeasure(
        scores=_scores(work, scores),
        columns=_several(rivals),
        days=days,
        subgroups=USUAL if subgroups is None else _several(subgroups),
        bootstrap=bootstrap,
        competing=competing,
        seed=seed,
    )
    stored = None
    if external is not None or model_id is not None or (not models and work.models.current()):
        stored = work.model(model_id)
    card = stored.card if stored else None
    if not cohort and card and card.cohort in BUILT_IN:
        cohort = card.cohort
    rules = work.cohort(cohort) if cohort else None
    home = work.history()
    _check_subgroups(home if external is None else external, asked.subgroups)
    plans = _plans(_several(models), card, rows, _several(predictors), asked)
    to_train = designs.ModelsToTrain(work.adapters.backends, plans, asked.columns)
    plan, history = next(iter(plans.values())), rules.select(home).history if rules else home

    if stored and external is not None:
        validation = external_validation(stored, external, plan, cohort=rules, home=home)
    elif backtest:
        validation = designs.backtest(
            to_train,
            history,
            start=None if backtest is True else as_date(backtest, "backtest"),
            trainings=designs.USUAL_FOLDS if folds is None else folds,
            progress=work.progress,
            as_known_on=partial(as_known_on, work.store),
        )
    else:
        validation = designs.cross_validation(
            to_train, history, folds=folds, seed=seed, progress=work.progress, by_centre=by_centre
        )
    if stored:
        unlike = _unlike_stored(stored, has_cohort=bool(rules), retrained=external is None)
        validation = attrs.evolve(validation, caveats=[*unlike, *validation.caveats])
    return assess(
        validation, asked, plan, cohort=rules.name if rules else None, progress=work.progress
    )


def _scores(
    work: Workspace, given: Sequence[GivenScore] | Mapping[str, GivenScore]
) -> dict[str, Score]:
    """A function is known by its name and a file by `file_names`, unless `given` names them."""
    named = given.items() if isinstance(given, Mapping) else [("", one) for one in _several(given)]
    files = file_names(one for _, one in named if isinstance(one, str | Path))
    scores: dict[str, Score] = {}
    for name, one in named:
        own = getattr(one, "__name__", "score").strip("<>")
        if isinstance(one, str | Path):
            own, (score,) = files[one], work.adapters.score_files.load_scores(one).values()
        elif own in MELD_FAMILY and one is getattr(calculators, own, None):
            score = MELD_FAMILY[own]
        else:
            score = one if one in MELD_FAMILY.values() or hasattr(one, "simulated") else _Own(one)  # type: ignore[assignment]
        if scores.setdefault(name or own, score) != score:
            raise InvalidValue(
                f'two scores are named {name or own!r}; name them, as in scores={{"mine": ...}}'
            )
    return scores


@attrs.frozen
class _Own:
    """A user's function as a `Score`. It may do what it likes to the rows that it is given."""

    function: Callable[[Rows], Any]

    def __call__(self, state: Table, *, capped: bool = True) -> Floats:
        own = Rows({name: column.copy() for name, column in state.columns.items()})
        values = as_numbers(self.function(own), "what a score gives")
        if values.shape != (len(state),):
            raise InvalidValue(
                f"a score must give one number for each of {len(state)} rows, not {values.shape}"
            )
        return values


def _check_subgroups(history: History, names: Sequence[str]) -> None:
    """Refuse an unknown name before any time is spent on training."""
    first = np.arange(min(len(history), 1))
    if len(first):
        row = Landmarks.at(history, first, history.listings["listed_on"][first])
        subgroups_of(row.features(), first, names)


def _unlike_stored(stored: LoadedModel, *, has_cohort: bool, retrained: bool) -> Iterator[Caveat]:
    """How the test departs from the stored model that a reader would take it to be about."""
    card = stored.card
    if card.cohort and not has_cohort:
        yield Caveat("other cohort", model=stored.id, cohort=card.cohort)
    if retrained and (card.data.get("imported") or card.parent or "sources" in card.data):
        pooled = "sources" in card.data
        yield Caveat("retrained", model=stored.id, recalibrated=bool(card.parent), pooled=pooled)


def _plans(
    models: Sequence[str],
    card: ModelCard | None,
    rows: str | None,
    predictors: Sequence[str],
    asked: WhatToMeasure,
) -> dict[str, TrainingPlan]:
    """A training plan for a model like the stored one, and for each of `models`, by name."""
    stored = card.data if card else {}
    plan = TrainingPlan(
        rows=rows or stored.get("kind_of_rows") or "landmark",
        horizon=min(max(asked.days[-1], USUAL_HORIZON), LONGEST_HORIZON),
        seed=asked.seed,
        predictors=predictors or stored.get("predictors", ()),
    )
    settings: dict[str, Mapping[str, Any]] = {card.backend: card.settings} if card else {}
    settings |= {name: {} for name in models if name not in settings}
    return {
        f"{name}_fitted" if name in MELD_FAMILY else name: attrs.evolve(
            plan, model=name, settings=each
        )
        for name, each in (settings or {DEFAULT_MODEL: {}}).items()
    }
