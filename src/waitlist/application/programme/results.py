"""Deaths and transplants over a period, on the list and after a transplant."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.models import LoadedModel
from waitlist.application.programme.expected import (
    Benchmark,
    Origin,
    expected_after_transplant,
    expected_on_the_list,
)
from waitlist.application.programme.measures import Cusum, Measure, Period
from waitlist.application.rows import Rows
from waitlist.application.workspace import Workspace
from waitlist.domain.after_transplant import transplants
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import recorded
from waitlist.domain.history import History
from waitlist.domain.outcomes import ELSEWHERE, TRANSPLANTS, Outcome
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import TEXT, Table, copies, is_missing, run_starts
from waitlist.domain.time_at_risk import time_at_risk, time_inactive
from waitlist.domain.typed_values import as_date
from waitlist.survival.rates import kaplan_meier

#: Each measure of the list, with the endings that it counts.
_ENDINGS = {
    "death_or_too_sick": (Outcome.DEATH, Outcome.TOO_SICK),
    "transplant": TRANSPLANTS,
    "death": (Outcome.DEATH,),
    "too_sick": (Outcome.TOO_SICK,),
    "deceased_donor": (Outcome.TRANSPLANT,),
    "living_donor": (Outcome.LIVING_DONOR,),
    "other_removal": (Outcome.IMPROVED, Outcome.OTHER, Outcome.TRANSFERRED, ELSEWHERE),
}
#: The outcome of a forecast that a measure is compared with.
_FORECAST_AS = {"death_or_too_sick": "death", "transplant": "transplant"}
_IN_FIRST_YEAR = {"patient": "first_year_death", "graft": "first_year_graft_loss"}
_YEAR = 365
_SURVIVAL_DAYS = (30, 90, _YEAR, 3 * _YEAR)


@attrs.frozen(eq=False, kw_only=True)
class Programme(Rows):
    """A row for each measure over the whole period. A `rate` is per 100 person-years."""

    simulated: bool
    period: Period
    #: The same rows for each calendar `quarter`, or for the part of it that is in the period.
    quarters: Rows
    #: The survival `of` the patients and the grafts of the period's transplants, on each `day`.
    curves: Table
    cusums: dict[str, Cusum]
    people: int
    inactive_years: float
    #: What a reader of these figures must be told, as sentences.
    notes: list[str]

    @property
    def survival(self) -> Rows:
        """The `curves` at 30 and 90 days, and at one and three years."""
        return Rows.of(self.curves.take(np.isin(self.curves["day"], _SURVIVAL_DAYS)))

    @property
    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        names = ("simulated", "period", "people", "inactive_years", "notes", "quarters", "survival")
        parts = {name: getattr(self, name) for name in (*names, "cusums")}
        return {"measures": Table(self.columns)} | parts


def programme(
    work: Workspace, first: date | str | None, last: date | str | None, model_id: int | None
) -> Programme:
    """The results from the day `first` to the day `last`. It stores nothing."""
    history = work.history()
    spells = time_at_risk(history)
    if not len(spells):
        raise InvalidValue("No listing has been followed yet, so there are no results.")
    followed_until = np.fmax(history.listings["followed_until"], history.end).astype(np.int64)
    known = Period.spanning(spells["start"].min(), followed_until.max())
    first, last = (None if day is None else as_date(day, "period") for day in (first, last))
    period = Period.asked(first, last, known)

    benchmark, recipients = Benchmark.chosen(work, model_id, period.first), _recipients(history)
    loaded = work.model(benchmark.model_id) if benchmark else None
    if loaded:
        loaded.refuse_if_unfit_for(history)
    measures = dict(_measures(history, spells, recipients, period, loaded))
    compared = [name for name, measure in measures.items() if measure.expected is not None]

    def labelled(name: str, row: dict[str, Any]) -> dict[str, Any]:
        model: dict[str, Any] = {"model_id": np.nan, "model_learned_from": None}
        if benchmark and name in compared:
            model = {"model_id": benchmark.model_id, "model_learned_from": benchmark.origin.value}
        return {"measure": name} | row | model

    listed = spells.take((spells["stop"] >= period.days[0]) & (spells["start"] <= period.days[-1]))
    notes = [*_gaps(history, listed, period, recipients["graft"]), *_cautions(benchmark)]
    if (first and first < known.first) or (last and last > known.last) or not len(listed):
        notes.insert(0, f"The list is known only from {known.first} to {known.last}.")
    log.info("programme's results made", days=len(period.days))
    return Programme(
        Table.of_records(labelled(name, one.row()) for name, one in measures.items()).columns,
        simulated=history.simulated,
        period=period,
        quarters=Rows.of_records(
            labelled(name, row) for name, one in measures.items() for row in one.quarterly_rows()
        ),
        curves=Table.concat([_curve(of, theirs, period) for of, theirs in recipients.items()]),
        cusums={name: measures[name].cusum() for name in compared if name != "transplant"},
        people=len(np.unique(history.patient[listed["listing"]])),
        inactive_years=period.total(*time_inactive(history, spells)).sum() / DAYS_PER_YEAR,
        notes=notes,
    )


def _measures(
    history: History,
    spells: Table,
    recipients: dict[str, Table],
    period: Period,
    loaded: LoadedModel | None,
) -> Iterator[tuple[str, Measure]]:
    """Those of the list, and then those after a transplant, if any recipient is followed."""
    expected = expected_on_the_list(loaded, history, spells, period) if loaded else {}
    for name, endings in _ENDINGS.items():
        event = np.isin(spells["ending"], np.array(endings, TEXT))
        yield name, Measure.of(period, spells, event, expected.get(_FORECAST_AS.get(name, "")))
    for of, theirs in recipients.items():
        if theirs["followed"].any():
            last = np.minimum(theirs["start"] + _YEAR, _closing_day(recipients["graft"]))
            end = theirs["start"] + theirs["days"]
            year = theirs.assign(stop=np.minimum(end, last))
            event, deaths = theirs["event"] & (end <= last), None
            if loaded and of == "patient":
                deaths = expected_after_transplant(loaded, history, year, period)
            yield _IN_FIRST_YEAR[of], Measure.of(period, year, event, deaths)


def _recipients(history: History) -> dict[str, Table]:
    """This programme's own transplants. A patient counts from their first, so as to die once."""
    grafts = transplants(history)
    patient = history.patient[grafts["listing"]]
    order = np.lexsort((grafts["transplanted_on"], patient))
    grafts = grafts.assign(start=grafts["transplanted_on"].astype(np.int64)).take(order)
    listing = grafts["listing"]
    own = recorded(history.listings, ELSEWHERE)[listing] != 1
    # A source that begins late holds earlier transplants only by chance.
    own &= grafts["transplanted_on"] >= history.entry[listing]
    return {
        "patient": grafts.assign(event=grafts["died"]).take(own & run_starts(patient[order])),
        "graft": grafts.assign(event=grafts["graft_lost"], days=grafts["graft_days"]).take(own),
    }


def _closing_day(grafts: Table) -> int:
    """The last day on which the living are as well known as the dead.

    A death is heard of at once, and survival only at the next visit, so the last round of visits
    would show deaths with too little time. A round is twice the median age of the last contacts.
    """
    end = grafts["start"] + grafts["days"]
    latest = end.max(initial=0)
    recent = ~grafts["event"] & grafts["followed"] & (grafts["start"] > latest - 2 * _YEAR)
    return int(latest - 2 * np.median(latest - end[recent])) if recent.any() else int(latest)


def _curve(of: str, recipients: Table, period: Period) -> Table:
    theirs = recipients.take(period.holds(recipients["start"]) & recipients["followed"])
    days = np.arange(_SURVIVAL_DAYS[-1] + 1 if len(theirs) else 0)
    curve = kaplan_meier(theirs["days"], theirs["event"], days)
    count = np.full(len(days), len(theirs))
    return Table({"of": copies(of, len(days)), "day": days, "transplants": count, **curve.columns})


def _gaps(history: History, listed: Table, period: Period, grafts: Table) -> Iterator[str]:
    """Where the record is incomplete, so that a rate may be too low."""
    listings = history.listings.take(listed["listing"])
    removed_on = recorded(listings, "removed_on")
    unended = is_missing(removed_on) & (listed["stop"] < period.days[-1])
    lost = unended | (listed["ending"] == Outcome.CENSORED)
    late = recorded(history.listings, "removed_on") > history.end
    end = grafts["start"] + grafts["days"]
    counts = {
        "Listings whose follow-up ends early with no known outcome, which count until then": (
            lost & (listed["stop"] <= period.days[-1])
        ),
        "Removals that are dated after the last list, which count once a newer list is in": late,
        "Deaths and lost grafts in the last round of visits, left out of first-year rates": (
            grafts["event"]
            & (grafts["days"] <= _YEAR)
            & period.holds(end)
            & (end > _closing_day(grafts))
        ),
        "Transplants with no follow-up, which are left out of survival": (
            period.holds(grafts["start"]) & (grafts["days"] == 0) & ~grafts["event"]
        ),
    }
    yield from (f"{text}: {rows.sum():,}." for text, rows in counts.items() if rows.any())


def _cautions(benchmark: Benchmark | None) -> Iterator[str]:
    if benchmark is None:
        yield "Expected events need a model trained elsewhere; see `waitlist models import`."
        return
    model = f"Model {benchmark.model_id}"
    if benchmark.origin is Origin.THIS_LIST:
        yield (
            f"{model} learned from this very list, so a ratio near 1 says little about the "
            "programme. Import a model that was trained elsewhere."
        )
    elif benchmark.origin is Origin.OWN_PAST:
        yield (
            f"{model} learned from this list before the period, so a ratio compares the "
            "programme with its own past, and not with others."
        )
    if benchmark.cohort:
        yield f"{model} learned from the cohort {benchmark.cohort}, but is used for everyone."
