"""Ways to rank candidates. Each gives points on the MELD scale, which exceptions also use."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import attrs
import numpy as np

from waitlist.application.evaluation.result import Caveat
from waitlist.application.evaluation.score_names import file_names
from waitlist.application.models import ModelCache
from waitlist.domain.errors import NotFound
from waitlist.domain.features import features_on
from waitlist.domain.history import History
from waitlist.domain.ports.exports import ScoreFiles
from waitlist.domain.ports.models import CompetingRiskModel
from waitlist.domain.scores import Score
from waitlist.domain.table import DATE, Floats, Table
from waitlist.research.allocation.scenario import Scenario
from waitlist.research.allocation.spells import Spells
from waitlist.research.meld3.formula import LOWEST_SCORE, DerivedScore
from waitlist.survival.hazards import hazards_of

#: A built-in score, a score file, "random", "model" (the current one), "model:3", or a `Score`.
PolicySpec = str | Path | Score
Policies = PolicySpec | Sequence[PolicySpec] | Mapping[str, PolicySpec]

#: Values that earn no points, for a candidate who has never had one recorded.
_NO_POINTS = {"bilirubin": 1, "inr": 1, "creatinine": 1, "sodium": 137, "albumin": 3.5, "female": 0}

_RISK_DAYS = (3, 7, 14, 30, 60, 90)
_ROWS_AT_ONCE = 50_000


class Policy(Protocol):
    def points(self, spells: Spells) -> Floats | None:
        """The points of each spell before exceptions, or None to leave the order to a lottery."""

    def caveats(self, name: str, scenario: Scenario) -> Iterator[Caveat]:
        """What a reader must know of this policy's result, which goes by `name`."""


@attrs.frozen
class ByScore:
    """Rank by a formula. Where it gives none, as for a child, the score on record stands."""

    score: Score

    def points(self, spells: Spells) -> Floats:
        points = self._scores(spells.state)
        on_record = np.nan_to_num(spells.state["allocation_score"], nan=LOWEST_SCORE)
        return np.where(np.isnan(points), on_record, points)

    def caveats(self, name: str, scenario: Scenario) -> Iterator[Caveat]:
        if unscored := np.isnan(self._scores(scenario.last_known)).sum():
            yield Caveat("no score", policy=name, count=unscored, of=len(scenario))
        real = not scenario.spells.history.simulated
        if real and isinstance(self.score, DerivedScore) and self.score.simulated:
            yield Caveat("score simulated", policy=name)

    def _scores(self, state: Table) -> Floats:
        filled = {name: np.nan_to_num(state[name], nan=value) for name, value in _NO_POINTS.items()}
        return self.score(state.assign(**filled))


@attrs.frozen
class ByRisk:
    """Rank by a model's risk of death within 90 days if no transplant came.

    Its plain forecast would not do: that is low for the sickest, *because* they get organs. The
    n-th highest risk gets the n-th highest MELD 3.0, unrounded and uncapped.
    """

    model: CompetingRiskModel
    trained_until: date

    def points(self, spells: Spells) -> Floats:
        hazard = np.empty(len(spells))
        for first, stop in pairwise([*range(0, len(spells), _ROWS_AT_ONCE), len(spells)]):
            rows, days = spells.listing[first:stop], spells.day[first:stop].astype(DATE)
            features = features_on(spells.history, rows, days, self.model.features)
            hazard[first:stop] = self._death_hazard(features)
        return np.sort(spells.state["severity"])[np.searchsorted(np.sort(hazard), hazard)]

    def caveats(self, name: str, scenario: Scenario) -> Iterator[Caveat]:
        if self.trained_until >= scenario.start:
            yield Caveat("model saw the period", policy=name, until=self.trained_until)

    def _death_hazard(self, features: Table) -> Floats:
        """Death's share of the hazard of leaving, summed over short steps."""
        days = sorted({min(day, self.model.horizon) for day in _RISK_DAYS})
        return hazards_of(self.model.incidence(features, days))[:, 0].sum(axis=1)


@attrs.frozen
class AtRandom:
    """Rank by a lottery, with no regard to labs or exceptions. Status 1 still comes first."""

    def points(self, spells: Spells) -> None:
        return None

    def caveats(self, name: str, scenario: Scenario) -> Iterator[Caveat]:
        return iter(())


def policies_of(
    specs: Policies,
    history: History,
    files: ScoreFiles,
    models: ModelCache,
) -> dict[str, Policy]:
    """Each policy by name, to be replayed on `history`."""

    def policy(spec: PolicySpec) -> Policy:
        if not isinstance(spec, str | Path):
            return ByScore(spec)
        if spec == "random":
            return AtRandom()
        if isinstance(spec, str) and (named := re.fullmatch(r"model(?::([0-9]{1,9}))?", spec)):
            loaded = models.numbered(int(named[1])) if named[1] else models.current()
            if loaded is None:
                raise NotFound("There is no model to rank by. Run `waitlist train` first.")
            loaded.refuse_if_unfit_for(history)
            return ByRisk(loaded.model, loaded.card.trained_until)
        return ByScore(*files.load_scores(spec).values())

    return {name: policy(spec) for name, spec in _named(specs).items()}


def _named(specs: Policies) -> Mapping[str, PolicySpec]:
    """Files are named by `file_names` and a function by its own name. A repeat is numbered."""
    if isinstance(specs, Mapping):
        return specs
    if isinstance(specs, str) or not isinstance(specs, Sequence):
        specs = [specs]
    named: dict[str, PolicySpec] = {}
    files = file_names(spec for spec in specs if isinstance(spec, str | Path))
    for place, spec in enumerate(specs, start=1):
        name = files[spec] if isinstance(spec, str | Path) else getattr(spec, "__name__", "score")
        named[f"{name} ({place})" if name in named else name] = spec
    return named
