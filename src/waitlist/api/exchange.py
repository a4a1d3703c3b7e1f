"""Cut cohorts and export what is stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from waitlist.api.base import Connected
from waitlist.application.rows import Rows

if TYPE_CHECKING:
    from waitlist.api.base import CohortName


class Exchange(Connected):
    """Cut cohorts and export what is stored."""

    def cohort(self, cohort: "CohortName") -> Rows:
        """The flow table of "mash", "meld3" or a TOML file: how many listings each rule removed.

        `undecided` counts the listings for which a missing value could have changed a rule's
        answer, and `note` says where the data lacks a field altogether.
        """
        return Rows(self._cohort(cohort).select(self.store.history()).flow.columns)

    def export(
        self,
        folder: Path | str,
        *,
        format: str = "csv",
        cohort: "CohortName | None" = None,
        runs: Sequence[int] | None = None,
    ) -> list[Path]:
        """Write `listings`, `updates`, `runs` and `forecasts` as "csv", "xlsx" or "parquet" files.

        `cohort` and `runs` narrow what is written. Only their owner can read the files.
        """
        from waitlist.application.export import export

        chosen = None if cohort is None else self._cohort(cohort)
        return export(self.store, self.adapters.exports, Path(folder), format, chosen, runs)

    def readmit(self, patient_id: str, *, source: str | None = None) -> None:
        """Let imports bring back a patient who was erased, as when they are listed again."""
        self.store.readmit(str(patient_id), source)

    def scrub(self) -> None:
        """Finish an erasure that left traces in the database's files."""
        self.store.scrub()
