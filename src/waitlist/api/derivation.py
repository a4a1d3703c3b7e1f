"""Derive and validate a score."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waitlist.api.base import Connected
from waitlist.domain.candidate import as_date

if TYPE_CHECKING:
    from waitlist.domain.cohorts import Cohort
    from waitlist.research.meld3.study import Meld3Study


class Derivation(Connected):
    """Derive and validate a score."""

    def study_meld3(
        self,
        out: str | Path | None = None,
        *,
        cohort: "str | Path | Cohort" = "meld3",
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
        from waitlist.api.score_files import save_scores
        from waitlist.research.meld3.page import study_page
        from waitlist.research.meld3.plan import DerivationPlan
        from waitlist.research.meld3.study import study_meld3

        checked = DerivationPlan(**plan)
        study = study_meld3(
            self.history(),
            self._cohort(cohort),
            checked,
            later_from=None if later_from is None else as_date(later_from, "later_from"),
            seed=seed,
            progress=self.progress,
        )
        if out is not None:
            self.adapters.pages.write(study_page(study), study.results(), Path(out))
            save_scores({name: each.score for name, each in study.derived.items()}, Path(out))
        return study
