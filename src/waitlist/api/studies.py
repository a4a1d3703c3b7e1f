"""Repeat the published studies, and replay allocation."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from waitlist.api.evaluation import Evaluation

if TYPE_CHECKING:
    from waitlist.api.base import CohortName
    from waitlist.research.allocation.policies import Policies
    from waitlist.research.allocation.rules import OfferRules
    from waitlist.research.allocation.study import AllocationResult
    from waitlist.research.deepmash.study import DeepMashStudy
    from waitlist.research.meld3.study import Meld3Study


class Studies(Evaluation):
    """Repeat the published studies, and replay allocation."""

    def study_deepmash(
        self,
        out: str | Path | None = None,
        *,
        cohort: "CohortName" = "mash",
        external: object = None,
        quick: bool = False,
        authors: bool = False,
        seed: int = 0,
    ) -> "DeepMashStudy":
        """Run the DeepMASH paper's protocol on the stored cohort. Needs the `research` extra.

        Args:
            out: A folder for `index.html` and `results.json`.
            external: A second cohort to test on: another `Centre`, or files or frames.
            quick: A small version, to see that it runs.
            authors: Train DeepHit for the authors' 50,000 steps instead of tuning it.
        """
        from waitlist.research.deepmash.protocol import Protocol
        from waitlist.research.deepmash.study import study_deepmash

        publish = self._publisher("deepmash/page", out)
        study = study_deepmash(
            self.adapters.backends,
            self.history(),
            self._cohort(cohort),
            Protocol.of(quick=quick, authors=authors),
            external=None if external is None else self._elsewhere(external),
            seed=seed,
            progress=self.progress,
        )
        publish(study, study.results())
        return study

    def study_meld3(
        self,
        out: str | Path | None = None,
        *,
        cohort: "CohortName" = "meld3",
        later_from: date | str | None = None,
        seed: int = 0,
        **plan: Any,
    ) -> "Meld3Study":
        """Derive a score from the stored candidates as MELD 3.0 was derived, and validate it.

        Args:
            out: A folder for `index.html`, `results.json` and a TOML file per derived score.
            cohort: A built-in name, a file of rules or a `Cohort`.
            later_from: The first day of the later period; by default the last 15% of listings.
            seed: Picks the 70/30 split.
            plan: Any of `variables`, `floors`, `ceilings`, `scales`, `interactions` and `alpha`,
                as in `ceilings={"creatinine": 3}`. See `DerivationPlan`.
        """
        from waitlist.research.meld3.plan import DerivationPlan
        from waitlist.research.meld3.study import study_meld3

        publish = self._publisher("meld3/page", out)
        given = self.history(), self._cohort(cohort), DerivationPlan(**plan)
        study = study_meld3(*given, later_from=later_from, seed=seed, progress=self.progress)
        if out is not None:
            self.adapters.score_files.save_scores(study.score_files, Path(out))
        publish(study, study.results())
        return study

    def allocate(
        self,
        policies: "Policies" = ("meld_na", "meld3", "meld3_no_albumin"),
        *,
        out: Path | str | None = None,
        donors: object = None,
        start: date | None = None,
        end: date | None = None,
        cohort: "CohortName | None" = None,
        replications: int = 10,
        rules: "OfferRules | None" = None,
        seed: int = 0,
    ) -> "AllocationResult":
        """Replay the stored list under each policy, and compare each with the first.

        `policies` may map names of your own to policies. `donors` is a file or frame with `date`,
        `blood_type` and any `centre` and `region`; without it, donors come at the observed rate.
        The period is by default the list's last three years. With `out`, also write `index.html`
        and `results.json` there.
        """
        from waitlist.domain.ports.reader import ReadOptions
        from waitlist.research.allocation.policies import policies_of
        from waitlist.research.allocation.study import AllocationPlan, allocate

        publish = self._publisher("allocation/page", out)
        plan = AllocationPlan(
            start=start, end=end, replications=replications, seed=seed, rules=rules
        )
        supply = None if donors is None else self.adapters.reader.donors(donors, ReadOptions())
        history = self.history()
        chosen = policies_of(policies, history, self.adapters.score_files, self.shelf)
        result = allocate(
            history, chosen, plan, supply, self.progress, self._cohort(cohort) if cohort else None
        )
        warnings = self.adapters.pages.lines("allocation/caveats", result)
        result = attrs.evolve(result, warnings=tuple(warnings))
        publish(result, result)
        return result

    def _publisher(self, template: str, out: str | Path | None) -> Callable[[Any, Any], object]:
        """What writes a result and its data. A folder that is taken is refused before any work."""
        if out is None:
            return lambda *_: None
        self.adapters.pages.check_free(template, Path(out))
        return lambda result, data: self.adapters.pages.publish(template, result, Path(out), data)
