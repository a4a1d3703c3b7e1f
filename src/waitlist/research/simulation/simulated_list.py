"""Simulate a waiting list, record it with a centre's gaps, and give the true risks behind it."""

from collections.abc import Mapping, Sequence
from datetime import date

import attrs
import numpy as np
from numpy.random import Generator

from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.fields import LISTING_FIELDS
from waitlist.domain.table import DATE, TEXT, Column, Floats, Ints, Table, blank
from waitlist.research.simulation import course, grafts, hazards
from waitlist.research.simulation.course import follow
from waitlist.research.simulation.people import list_again, simulate_centres, simulate_people
from waitlist.research.simulation.settings import PRESETS, SimulationSettings

MOST_LISTINGS = 2_000_000
_EARLIEST_END = date(1950, 1, 1)
_LISTED_AGAIN = 0.03

#: The share of each field's values that go unrecorded.
_LISTING_GAPS = {
    "height_cm": 0.005,
    "weight_kg": 0.01,
    "bmi": 0.01,
    "diabetes": 0.015,
    "hypertension": 0.1,
    "karnofsky": 0.04,
}
_UPDATE_GAPS = {
    "bilirubin": 0.002,
    "inr": 0.002,
    "creatinine": 0.002,
    "sodium": 0.012,
    "albumin": 0.02,
    "ascites": 0.05,
    "encephalopathy": 0.05,
    "karnofsky": 0.6,
}

_CAUSES = 4
_PATHS_AT_ONCE = 16_000  # few enough to stay in the processor's cache
_NEGLIGIBLE = 1e-4


@attrs.frozen(eq=False)
class SimulatedList:
    """A simulated extract, and the true risks behind it.

    True incidence has the shape (rows, causes, days), with the four causes of `Cause`. It knows
    the hidden disease, so no model can reach it. Its noise falls with the root of `paths`.
    With `transplants=False` no organ ever comes, though people still leave for other reasons.
    """

    extract: Extract
    settings: SimulationSettings
    seed: int
    _at_listing: Table
    _at_end: Table

    @property
    def waiting(self) -> Ints:
        """The rows of `extract.listings` that still wait on the last day, in rising order."""
        return self._at_end["row"]

    def incidence_at_listing(
        self,
        days: Sequence[int],
        *,
        rows: Column | None = None,
        paths: int = 100,
        transplants: bool = True,
    ) -> Floats:
        """The true incidence from the day of listing, for all listings or for `rows`."""
        state = self._at_listing if rows is None else self._at_listing.take(rows)
        return self._incidence(state, days, paths, transplants)

    def incidence_at_end(
        self, days: Sequence[int], *, paths: int = 100, transplants: bool = True
    ) -> Floats:
        """The true incidence from the last day, for the rows in `waiting`."""
        return self._incidence(self._at_end, days, paths, transplants)

    def days_gained_at_end(
        self, days: int, *, living: bool = True, donor_age: float = 37, paths: int = 100
    ) -> Floats:
        """The true gain in mean days alive from a graft on the last day, for the rows in `waiting`.

        It is against waiting for a later graft. A deceased donor gave after brain death.
        """
        state, rng = self._at_end, np.random.default_rng([self.seed, 3])
        if self.settings.sham_transplants:
            return np.zeros(len(state))
        donor = {"living_donor": living, "donor_age": donor_age, "dcd": 0}
        donors = Table({name: np.full(len(state), value) for name, value in donor.items()})
        futures = state.take(np.arange(len(state)).repeat(paths))
        parts = (
            slice(at, at + _PATHS_AT_ONCE) for at in range(0, len(futures) or 1, _PATHS_AT_ONCE)
        )
        waiting = [
            grafts.days_alive_waiting(futures.take(p), days, self.settings, rng) for p in parts
        ]
        grafted = grafts.days_alive(state, donors, np.full(len(state), days))
        return grafted - np.concatenate(waiting).reshape(-1, paths).mean(axis=1)

    def _incidence(
        self, state: Table, days: Sequence[int], paths: int, transplants: bool
    ) -> Floats:
        world = self.settings if transplants else attrs.evolve(self.settings, transplant_rate=0)
        return true_incidence(state, days, paths, world, np.random.default_rng([self.seed, 1]))


def simulate(
    listings: int, *, seed: int, until: date, settings: SimulationSettings = PRESETS["registry"]
) -> SimulatedList:
    """Simulate `listings` listings, followed to the close of `until`."""
    if not 1 <= listings <= MOST_LISTINGS:
        raise InvalidValue(f"listings must be from 1 to {MOST_LISTINGS:,}, not {listings:,}")
    if until < _EARLIEST_END:
        raise InvalidValue(f"until must be {_EARLIEST_END} or later, not {until}")
    rng = np.random.default_rng(seed)
    last_day = int(np.datetime64(until, "D").astype(int))
    centres = simulate_centres(settings.centres or min(120, -(-listings // 300)), settings, rng)
    centre = rng.choice(len(centres), listings, p=centres["share"])
    people = simulate_people(listings, last_day, settings, rng)
    people = people.assign(**centres.take(centre).columns, row=np.arange(listings))

    new = listings - int(_LISTED_AGAIN * listings)
    first = follow(people.take(slice(new)), last_day, settings, rng)
    returning = list_again(people.take(slice(new, None)), first.listings, last_day, settings, rng)
    second = follow(returning, last_day, settings, rng)

    everyone = Table.concat([first.listings, second.listings])
    by_date = np.argsort(everyone["listed"], kind="stable")
    new_row = np.argsort(by_date)

    def in_order(*parts: Table) -> Table:
        table = Table.concat(parts)
        table = table.assign(row=new_row[table["row"]])
        return table.take(np.argsort(table["row"], kind="stable"))

    updates, everyone = in_order(first.updates, second.updates), everyone.take(by_date)
    # Life after transplant has a stream of its own, so that it changes nothing on the list.
    at_removal, later = (
        in_order(first.at_removal, second.at_removal),
        np.random.default_rng([seed, 2]),
    )
    after = grafts.follow_up(everyone, at_removal, last_day, settings, later)
    return SimulatedList(
        _record(everyone.assign(**after.columns), updates, until, settings, rng),
        settings,
        seed,
        in_order(first.at_listing, second.at_listing),
        in_order(first.at_end, second.at_end),
    )


def _record(
    people: Table, updates: Table, until: date, settings: SimulationSettings, rng: Generator
) -> Extract:
    listing_id = _identifiers("L", np.arange(len(people)))
    facts = people.assign(
        patient_id=_identifiers("P", people["patient"]),
        listed_on=people["listed"].astype(DATE),
        removed_on=people["ended"].astype(DATE),
        weight_kg=np.round(people["bmi"] * (people["height_cm"] / 100) ** 2, 1),
    ).select(LISTING_FIELDS)
    facts = _with_gaps(facts, _LISTING_GAPS, settings, rng)
    findings = _with_gaps(updates.drop("row", "day"), _UPDATE_GAPS, settings, rng)
    keys = Table({"listing_id": listing_id[updates["row"]], "date": updates["day"].astype(DATE)})
    return Extract(
        listings=Table({"listing_id": listing_id, **facts.columns}),
        updates=keys.assign(**findings.columns),
        extracted_on=until,
        simulated=True,
    )


def _with_gaps(
    table: Table, gaps: Mapping[str, float], settings: SimulationSettings, rng: Generator
) -> Table:
    def thinned(column: Column, share: float) -> Column:
        lost = rng.random(len(column)) < 1 - (1 - share) ** settings.missing
        return np.where(lost, blank(1, column.dtype), column)

    return table.assign(**{name: thinned(table[name], share) for name, share in gaps.items()})


def _identifiers(prefix: str, numbers: Ints) -> Column:
    return np.array([f"{prefix}{number + 1}" for number in numbers.tolist()], dtype=TEXT)


def true_incidence(
    state: Table, days: Sequence[int], paths: int, settings: SimulationSettings, rng: Generator
) -> Floats:
    """Average `paths` futures of each row, in the shape (rows, causes, days).

    No future draws an outcome. Each adds up its exact chance of every outcome instead, so that
    only the course of the disease is left to chance.
    """
    result = np.zeros((len(state), _CAUSES, len(days)))
    step = max(1, _PATHS_AT_ONCE // paths)
    for first in range(0, len(state), step):
        rows = np.arange(first, min(first + step, len(state)))
        futures = _incidence(state.take(np.repeat(rows, paths)), days, settings, rng)
        result[rows] = (
            futures.reshape(len(days), len(rows), paths, _CAUSES).mean(2).transpose(1, 2, 0)
        )
    return result


def _incidence(
    state: Table, days: Sequence[int], settings: SimulationSettings, rng: Generator
) -> Floats:
    """Incidence along one future of each row, in the shape (days, rows, causes)."""
    count = len(state)
    result = np.zeros((len(days), count, _CAUSES))
    state = state.assign(path=np.arange(count), origin=state["day"], waiting=np.ones(count))
    so_far = np.zeros((_CAUSES, count))
    while len(state):
        rates = hazards.daily_rates(state, settings)
        total = rates.sum(axis=0)
        at_stake = rates * (state["waiting"] / total)
        begins, ends = state["day"] - state["origin"], state["turn"] - state["origin"]
        staying = np.exp(-total * (ends - begins))
        spent = state["waiting"] * staying < _NEGLIGIBLE
        for index, day in enumerate(days):
            rows = np.flatnonzero((begins < day) & ((day <= ends) | spent))
            left = -np.expm1(-total[rows] * (day - begins[rows]))
            result[index, state["path"][rows]] = (so_far[:, rows] + at_stake[:, rows] * left).T
        so_far += at_stake * (1 - staying)
        state = state.assign(waiting=state["waiting"] * staying)
        going_on = np.flatnonzero((ends < max(days)) & ~spent)
        if len(going_on) < len(state):
            state, so_far = state.take(going_on), so_far[:, going_on]
        state = course.take_turn(state, settings, rng)[0]
    return result
