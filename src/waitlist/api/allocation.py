"""Replay allocation under other policies."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from waitlist.api.base import Connected
from waitlist.domain.candidate import as_date
from waitlist.domain.errors import NotFound
from waitlist.domain.history import History
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.scores import Score
from waitlist.research.allocation.rules import OfferRules

if TYPE_CHECKING:
    from waitlist.api.base import CohortName
    from waitlist.research.allocation.policies import Policy
    from waitlist.research.allocation.study import AllocationResult

#: A built-in score, a score file, "random", "model" (the current one), "model:3", or a `Score`.
PolicySpec = str | Path | Score
Policies = PolicySpec | Sequence[PolicySpec] | Mapping[str, PolicySpec]

DEFAULT_POLICIES = ("meld_na", "meld3", "meld3_no_albumin")


class Allocation(Connected):
    """Replay allocation under other policies."""

    def allocate(
        self,
        policies: Policies = DEFAULT_POLICIES,
        *,
        out: Path | str | None = None,
        donors: object = None,
        start: date | None = None,
        end: date | None = None,
        cohort: "CohortName | None" = None,
        replications: int = 10,
        rules: OfferRules | None = None,
        seed: int = 0,
    ) -> "AllocationResult":
        """Replay the stored list under each policy, and compare each with the first.

        `policies` may map names of your own to policies. `donors` is a file or frame with `date`,
        `blood_type` and any `centre` and `region`; without it, donors come at the observed rate.
        The period is by default the list's last three years. With `out`, also write `index.html`
        and `results.json` there.
        """
        from waitlist.research.allocation.page import allocation_page
        from waitlist.research.allocation.study import AllocationPlan, allocate

        plan = AllocationPlan(
            start=None if start is None else as_date(start, "start"),
            end=None if end is None else as_date(end, "end"),
            replications=replications,
            seed=seed,
            rules=rules or OfferRules(),
        )
        supply = None if donors is None else self.adapters.reader.donors(donors, ReadOptions())
        history = self.history()
        if cohort is not None:  # its members, but not its limit on follow-up, which hides futures
            history = history.take(self._cohort(cohort).members(history))
        chosen = {name: self._policy(spec, history) for name, spec in _named(policies).items()}
        result = allocate(history, chosen, plan, supply, self.progress)
        if out is not None:
            self.adapters.pages.write(allocation_page(result), result, Path(out))
        return result

    def _policy(self, spec: PolicySpec, history: History) -> "Policy":
        from waitlist.api.score_files import load_scores
        from waitlist.research.allocation.policies import AtRandom, ByRisk, ByScore

        if not isinstance(spec, str | Path):
            return ByScore(spec)
        if spec == "random":
            return AtRandom()
        if isinstance(spec, str) and (named := re.fullmatch(r"model(?::([0-9]{1,9}))?", spec)):
            served = self.shelf.numbered(int(named[1])) if named[1] else self.shelf.current()
            if served is None:
                raise NotFound("There is no model to rank by. Run `waitlist train` first.")
            served.refuse_if_unfit_for(history)
            return ByRisk(served.model, served.card.trained_until)
        (score,) = load_scores(spec).values()
        return ByScore(score)


def _named(policies: Policies) -> Mapping[str, PolicySpec]:
    """A file is named by its stem and a function by its name; a repeat is numbered."""
    if isinstance(policies, Mapping):
        return policies
    if isinstance(policies, str) or not isinstance(policies, Sequence):
        policies = [policies]
    named: dict[str, PolicySpec] = {}
    for place, spec in enumerate(policies, start=1):
        name = (
            Path(spec).stem if isinstance(spec, str | Path) else getattr(spec, "__name__", "score")
        )
        named[f"{name} ({place})" if name in named else name] = spec
    return named
