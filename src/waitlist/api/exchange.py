"""Cut cohorts and export what is stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from waitlist.api.base import Connected
from waitlist.application.rows import Rows
from waitlist.domain.errors import InvalidValue

if TYPE_CHECKING:
    from waitlist.api.base import CohortName

_FORMATS = ("csv", "xlsx", "parquet")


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
        from waitlist.application.export import export_tables

        if format not in _FORMATS:
            raise InvalidValue(f"format must be one of {', '.join(_FORMATS)}, not {format!r}")
        chosen = None if cohort is None else self._cohort(cohort)
        tables = export_tables(self.store, cohort=chosen, runs=runs)
        files = {Path(folder, f"{name}.{format}"): table for name, table in tables.items()}
        self.adapters.exports.write_export(files)
        return list(files)
