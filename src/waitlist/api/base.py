"""What every group of `Centre` methods works with."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import attrs

from waitlist.application.inputs import extract_from
from waitlist.application.serving import ModelShelf
from waitlist.domain.candidate import as_date
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.history import History
from waitlist.domain.ports.exports import Exports
from waitlist.domain.ports.models import Backends
from waitlist.domain.ports.progress import Progress
from waitlist.domain.ports.reader import Reader, ReadOptions
from waitlist.domain.ports.store import Store
from waitlist.domain.table import Table

if TYPE_CHECKING:
    from waitlist.application.nightly import NightlyFiles
    from waitlist.application.review.views import FhirExport, Typical
    from waitlist.domain.cohorts import Cohort
    from waitlist.domain.ports.pages import Pages
    from waitlist.research.meld3.formula import ScoreFiles

    #: A built-in cohort's name, the path of a TOML file, or the cohort itself.
    CohortName = str | Path | Cohort


class Adapters(Protocol):
    """The outside world. Each adapter is imported when it is first asked for."""

    @property
    def backends(self) -> Backends: ...

    @property
    def reader(self) -> Reader: ...

    @property
    def pages(self) -> "Pages": ...

    @property
    def exports(self) -> Exports: ...

    @property
    def fhir(self) -> "FhirExport": ...

    @property
    def score_files(self) -> "ScoreFiles": ...

    def today(self) -> date: ...

    def nightly_files(self, inputs: Sequence[object], out: Path, heads: Path) -> "NightlyFiles": ...


@attrs.frozen
class Connected:
    """A store and the adapters around it."""

    store: Store
    adapters: Adapters
    progress: Progress
    shelf: ModelShelf = attrs.field(kw_only=True)
    typical: "Typical" = attrs.field(kw_only=True, factory=dict, eq=False, repr=False)

    @shelf.default
    def _shelf(self) -> ModelShelf:
        return ModelShelf(self.store, lambda weights: self.adapters.backends.load(weights))

    def history(self, cohort: "CohortName | None" = None, until: date | None = None) -> History:
        """Every stored listing, or those of a cohort, with everything after `until` hidden."""
        rules = cohort and self._cohort(cohort)
        history = self.store.history()
        if until is not None:
            history = history.until(as_date(until, "until"))
        return rules.select(history).history if rules else history

    def _extract(
        self, inputs: Sequence[object], options: ReadOptions, *, unstored: bool = False
    ) -> Extract:
        reader = self.adapters.reader
        return extract_from(inputs, options, reader.candidates if unstored else reader.read)

    def _listing(self, listing_id: str, source: str | None) -> Table:
        return self.store.find([str(listing_id)], source)

    def _cohort(self, cohort: "CohortName") -> "Cohort":
        return self.adapters.reader.cohort(cohort) if isinstance(cohort, str | Path) else cohort

    def _day(self, on: date | str | None) -> date:
        """The day asked for, by default today. The future is refused."""
        today = self.adapters.today()
        day = today if on is None else as_date(on, "on")
        if day > today:
            raise InvalidValue(f"{day} is in the future; give today or an earlier day")
        return day
