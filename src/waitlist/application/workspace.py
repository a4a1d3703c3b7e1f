"""What use cases work with: a store, the adapters around it, and the model last loaded."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, Protocol, Self

import attrs

from waitlist.application.models import LoadedModel, ModelCache, model_entry
from waitlist.domain.after_transplant import with_patients_follow_up
from waitlist.domain.candidate import Listing, Patient
from waitlist.domain.candidate_tables import extract_of
from waitlist.domain.cohorts import BUILT_IN, Cohort
from waitlist.domain.errors import InvalidValue
from waitlist.domain.events import CONTACT, GRAFT_FAILURE
from waitlist.domain.extract import Extract
from waitlist.domain.history import History
from waitlist.domain.ports.exports import Exports, FhirExport, NightlyFiles, ScoreFiles
from waitlist.domain.ports.models import Backends
from waitlist.domain.ports.pages import Pages
from waitlist.domain.ports.progress import Progress
from waitlist.domain.ports.reader import Reader, ReadOptions
from waitlist.domain.table import Ints, Table
from waitlist.domain.typed_values import as_date
from waitlist.record.ports import RecordStore

#: A built-in cohort's name, the path of a TOML file, or the cohort itself.
CohortName = str | Path | Cohort


class Adapters(Protocol):
    """The outside world. Each adapter is imported when it is first asked for."""

    @property
    def backends(self) -> Backends: ...

    @property
    def reader(self) -> Reader: ...

    @property
    def pages(self) -> Pages: ...

    @property
    def exports(self) -> Exports: ...

    @property
    def fhir(self) -> FhirExport: ...

    @property
    def score_files(self) -> ScoreFiles: ...

    def today(self) -> date: ...

    def now(self) -> datetime:
        """The time on the centre's own clock."""

    def nightly_files(self, inputs: Sequence[object], out: Path, heads: Path) -> NightlyFiles: ...


@attrs.frozen
class Workspace:
    """Its methods turn what a caller names into what a use case takes."""

    store: RecordStore
    adapters: Adapters
    progress: Progress
    models: ModelCache = attrs.field(kw_only=True)
    #: The list's typical values, by day and model, against which a forecast is explained.
    typical: dict[tuple[date, int | None], Table] = attrs.field(
        kw_only=True, factory=dict, eq=False, repr=False
    )

    @models.default
    def _models(self) -> ModelCache:
        return ModelCache(self.store, lambda weights: self.adapters.backends.load(weights))

    def by(self, author: str | None) -> Self:
        """The same, with another author for what is written."""
        return attrs.evolve(self, store=self.store.by(author))

    def day(self, on: date | str | None = None) -> date:
        """The day asked for, by default today. The future is refused."""
        today = self.adapters.today()
        day = today if on is None else as_date(on, "on")
        if day > today:
            raise InvalidValue(f"{day} is in the future; give today or an earlier day")
        return day

    def keys(self, identifier: str, source: str | None) -> Ints:
        """The key of a listing, or of a patient's current one."""
        return self.store.find([str(identifier)], source)["key"]

    def model(self, model_id: int | None) -> LoadedModel:
        """A stored model, by default the current one. Raises `NotFound`."""
        loaded = self.models.numbered(model_entry(self.store, model_id).id)
        assert loaded
        return loaded

    def cohort(self, cohort: CohortName) -> Cohort:
        if not isinstance(cohort, str | Path):
            return cohort
        return BUILT_IN.get(str(cohort).lower()) or self.adapters.reader.cohort(cohort)

    def history(self, cohort: CohortName | None = None, until: date | None = None) -> History:
        rules = cohort and self.cohort(cohort)
        history = self.store.history()
        # A cohort may leave out the listing that holds a recipient's death, so join that first.
        keys, kinds = history.listings["key"], (CONTACT.name, GRAFT_FAILURE.name)
        events = Table.concat([self.store.events(keys, kind=kind) for kind in kinds])
        history = with_patients_follow_up(history, events)
        if until is not None:
            history = history.until(as_date(until, "until"))
        return rules.select(history).history if rules else history

    def extract(
        self, inputs: Sequence[object], options: ReadOptions, *, unstored: bool = False
    ) -> Extract:
        reader = self.adapters.reader
        return extract_from(inputs, options, reader.candidates if unstored else reader.read)

    def publisher(
        self, template: str, out: Path | str | None, about: str = ""
    ) -> Callable[..., Any]:
        """What writes a result, and any data, to `out`. A folder that is taken is refused now."""
        if out is None:
            return lambda *_: None
        pages, folder = self.adapters.pages, Path(out)
        pages.check_free(template, folder, about)
        return lambda result, data=None: pages.publish(template, result, folder, data, about)


def extract_from(
    inputs: Sequence[object],
    options: ReadOptions,
    read: Callable[[Sequence[object], ReadOptions], Extract],
) -> Extract:
    """Gather `Patient` and `Listing` objects, or `read` anything else."""
    items = [item for given in inputs for item in _items(given)]
    candidates = [item for item in items if isinstance(item, Patient | Listing)]
    if candidates and len(candidates) == len(items):
        if options.units == "si":
            raise InvalidValue("the labs of an Update are in US units; convert them first")
        extract = extract_of(candidates)
    elif len(items) == 1 and isinstance(items[0], Extract):
        extract = items[0]
    else:
        return read(items, options)
    return attrs.evolve(
        extract,
        source=options.source or extract.source,
        extracted_on=options.extracted_on or extract.extracted_on,
    )


def _items(given: object) -> Sequence[object]:
    """A list stands for its items, unless they are the rows or resources of one parsed document."""
    if not isinstance(given, list | tuple):
        return [given]
    return [list(given)] if given and all(isinstance(one, Mapping) for one in given) else given
