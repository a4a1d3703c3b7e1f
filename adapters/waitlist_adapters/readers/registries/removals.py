"""How and when each registration ended, and what follows from one person holding several."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.fields import recorded
from waitlist.domain.outcomes import Outcome
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import (
    DATE,
    TEXT,
    Bools,
    Dates,
    Ints,
    Table,
    Texts,
    blank,
    days_between,
    is_missing,
    positions,
)
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.cells import RegistryCells
from waitlist_adapters.readers.registries.schema import DONOR_TYPE, ListingColumns

#: How much later than another centre's removal a transplant may be dated and still be its cause.
_DATES_MAY_DIFFER_BY = np.timedelta64(30, "D")


def read_removals(
    cells: RegistryCells, columns: ListingColumns, listed_on: Dates
) -> tuple[Table, date | None]:
    """The fields that end a listing, and the day up to which the rest still wait."""
    code, outcome = cells.codes(columns.removal_code), _coded_outcomes(cells, columns)
    followed_until = cells.dates(columns.followed_until)
    removed_on, removed = followed_until, ~is_missing(code)
    if columns.removed_on != columns.followed_until:
        own = cells.dates(columns.removed_on)
        removed_on, removed = np.where(np.isnat(own), followed_until, own), removed | ~np.isnat(own)
    outcome[removed & is_missing(outcome)] = Outcome.OTHER.value
    extracted_on, lost = _extract_date(followed_until, ~removed)
    outcome[lost] = Outcome.CENSORED.value

    transplanted = is_transplant(outcome)
    outcome[transplanted & (cells.codes(DONOR_TYPE) == "L")] = Outcome.LIVING_DONOR.value
    # A person's dates of transplant and death may belong to an earlier or a later registration.
    died_on = _died_on(cells, columns)
    event = np.where(transplanted, cells.dates(columns.transplanted_on), died_on)
    while_listed = (event >= listed_on) & ~(event > removed_on)
    while_listed &= ~np.isnat(removed_on) | ~removed | transplanted | (outcome == Outcome.DEATH)
    outcome[while_listed & ~transplanted] = Outcome.DEATH.value
    removed_on = np.where(while_listed, event, removed_on)
    removed_on[is_missing(outcome)] = np.datetime64("NaT", "D")
    died_on[~(died_on >= removed_on)] = np.datetime64("NaT", "D")
    ends = {"removed_on": removed_on, "outcome": outcome, "removal_code": code, "died_on": died_on}
    return Table(ends), extracted_on


def is_transplant(outcome: Texts) -> Bools:
    return (outcome == Outcome.TRANSPLANT.value) | (outcome == Outcome.LIVING_DONOR.value)


def _coded_outcomes(cells: RegistryCells, columns: ListingColumns) -> Texts:
    regrouped = cells.reading.mapping.words("outcome")
    if wrong := set(regrouped.values()) - set(Outcome):
        choices = ", ".join(Outcome)
        raise BadInput([f"The mapping: {min(wrong)!r} is not one of {choices}."])
    table = {code: str(outcome) for code, outcome in {**codes.REMOVALS, **regrouped}.items()}
    return cells.decoded(columns.removal_code, table, TEXT)


def _extract_date(followed_until: Dates, waiting: Bools) -> tuple[date | None, Bools]:
    """The censoring date of those still waiting, and which of them were lost from sight before.

    A delivery gives them all one date. Where most do not share one, the latest stands.
    """
    known = followed_until[waiting & ~np.isnat(followed_until)]
    days, counts = np.unique(known, return_counts=True)
    if len(days) and 2 * counts.max() > len(known):
        return days[counts.argmax()].item(), waiting & (followed_until < days[counts.argmax()])
    return (days[-1].item() if len(days) else None), np.zeros_like(waiting)


def _died_on(cells: RegistryCells, columns: ListingColumns) -> Dates:
    died_on = blank(len(cells), DATE)
    for name in columns.died_on:
        died_on = np.where(np.isnat(died_on), cells.dates(name), died_on)
    return died_on


def with_transfers_followed(listings: Table) -> Table:
    """Start a registration that took over a transferred one's listing date on the day of transfer.

    Otherwise the time before the transfer would count twice, once as a wait that nobody can die in.
    """
    listed_on, removed_on = listings["listed_on"], listings["removed_on"]
    started_on = listed_on.copy()
    for row, others in _same_person(listings, listings["outcome"] == Outcome.TRANSFERRED.value):
        inherited = listed_on[others] == listed_on[row]
        later = others[inherited & ~(removed_on[others] < removed_on[row])]
        started_on[later] = np.maximum(started_on[later], removed_on[row])
    if "age" in listings:
        older_by = days_between(listed_on, started_on) / DAYS_PER_YEAR
        listings = listings.assign(age=listings["age"] + older_by)
    return listings.assign(listed_on=started_on)


def with_transplants_counted_once(listings: Table) -> Table:
    """A registration closed for a transplant that another one records ends as an other removal.

    It is not censored: the person can no longer die waiting, and censoring would say they could.
    """
    listed_on, code = listings["listed_on"], listings["removal_code"]
    outcome, removed_on = listings["outcome"].copy(), listings["removed_on"].copy()
    elsewhere = positions(code, np.array(codes.TRANSPLANTED_ELSEWHERE, TEXT)) >= 0
    elsewhere &= is_transplant(outcome)
    counted = is_transplant(outcome) & ~elsewhere
    for row, others in _same_person(listings, elsewhere):
        days = removed_on[others[counted[others]]]
        since_listing = (days > listed_on[row]) | (days == removed_on[row])
        days = days[since_listing & (days <= removed_on[row] + _DATES_MAY_DIFFER_BY)]
        if len(days):
            outcome[row], removed_on[row] = Outcome.OTHER.value, min(days.min(), removed_on[row])
        else:
            counted[row] = True
    return listings.assign(outcome=outcome, removed_on=removed_on)


def other_organs_awaited(listings: Table, others: Table) -> tuple[Bools, Bools]:
    """Who waited for a kidney on the day of their liver listing, and who for any other organ.

    `others` has the `patient_id`, `organ`, `listed_on` and `removed_on` of those registrations.
    """
    everyone = Table.concat([listings.select(["patient_id", "listed_on"]), others])
    matched = positions(recorded(listings, "patient_id"), others["patient_id"]) >= 0
    kidney, other = np.zeros((2, len(listings)), dtype=bool)
    for row, own in _same_person(everyone, matched):
        day, own = everyone["listed_on"][row], own[own >= len(listings)]
        open_then = (everyone["listed_on"][own] <= day) & ~(everyone["removed_on"][own] < day)
        is_kidney = everyone["organ"][own[open_then]] == "KI"
        kidney[row], other[row] = is_kidney.any(), not is_kidney.all()
    return kidney, other


def _same_person(listings: Table, chosen: Bools) -> Iterator[tuple[int, Ints]]:
    """Each chosen row, with the other rows of its person."""
    person = recorded(listings, "patient_id")
    rows = np.flatnonzero(chosen & ~is_missing(person[: len(chosen)]))
    rows_of = defaultdict(list)
    for row in np.flatnonzero(positions(person, person[rows]) >= 0).tolist():
        rows_of[person[row]].append(row)
    for row in rows.tolist():
        yield row, np.array([other for other in rows_of[person[row]] if other != row], np.int64)
