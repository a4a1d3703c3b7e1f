"""How and when each registration ended, and what follows from one person holding several."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.fields import recorded
from waitlist.domain.outcomes import DATES_MAY_DIFFER_BY, ELSEWHERE, Outcome, is_transplant
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import TEXT, Bools, Column, Ints, Table, is_missing, positions
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.table import RegistryTable

_NO_DAY = np.datetime64("NaT", "D")


def read_removals(table: RegistryTable) -> dict[str, Column]:
    """What each row says of its end. `with_ends` settles it."""
    regrouped = table.reading.contract.words("outcome")
    if wrong := set(regrouped.values()) - set(Outcome):
        raise BadInput([f"The mapping: {min(wrong)!r} is not one of {', '.join(Outcome)}."])
    outcomes = {code: str(outcome) for code, outcome in {**codes.REMOVALS, **regrouped}.items()}
    outcome = table.decoded("removal_code", outcomes, TEXT)
    living = is_transplant(outcome) & (table.codes("donor_type") == "L")
    outcome[living] = Outcome.LIVING_DONOR.value
    days = ("removed_on", "followed_until", "transplanted_on", "died_on")
    ends = {role: table.first_dates(role) for role in days}
    return ends | {"outcome": outcome, "removal_code": table.codes("removal_code")}


def with_ends(rows: Table) -> tuple[Table, date | None]:
    """The listings with how and when each ended, and the day up to which the rest still wait.

    A delivery follows all who wait to one day, and anyone else was lost from sight. Where most do
    not share a day, the latest stands.
    """
    outcome, until, died_on = rows["outcome"].copy(), rows["followed_until"], rows["died_on"]
    removed = ~is_missing(rows["removal_code"]) | ~np.isnat(rows["removed_on"])
    removed_on = np.where(np.isnat(rows["removed_on"]), until, rows["removed_on"])
    outcome[removed & is_missing(outcome)] = Outcome.OTHER.value
    days, counts = np.unique(until[~removed & ~np.isnat(until)], return_counts=True)
    last = days[-1] if len(days) else _NO_DAY
    if 2 * counts.max(initial=0) > counts.sum():
        last = days[counts.argmax()]
        outcome[~removed & (until < last)] = Outcome.CENSORED.value

    # A person's dates of transplant and death may belong to an earlier or a later registration.
    transplanted = is_transplant(outcome)
    event = np.where(transplanted, rows["transplanted_on"], died_on)
    while_listed = (event >= rows["listed_on"]) & ~(event > removed_on)
    while_listed &= ~np.isnat(removed_on) | ~removed | transplanted | (outcome == Outcome.DEATH)
    outcome[while_listed & ~transplanted] = Outcome.DEATH.value
    removed_on = np.where(while_listed, event, removed_on)
    removed_on[is_missing(outcome)] = _NO_DAY
    died_on = np.where(died_on >= removed_on, died_on, _NO_DAY)
    rows = rows.drop("followed_until", "transplanted_on")
    return rows.assign(removed_on=removed_on, outcome=outcome, died_on=died_on), last.item()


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
        older_by = (started_on - listed_on).astype(float) / DAYS_PER_YEAR
        listings = listings.assign(age=listings["age"] + older_by)
    return listings.assign(listed_on=started_on)


def with_transplants_counted_once(listings: Table) -> Table:
    """A registration closed for a transplant that another one records ends as an other removal.

    It is not censored: the person can no longer die waiting, and censoring would say they could.
    Where none records it, it stays a transplant, and is marked as another centre's.
    """
    listed_on, code = listings["listed_on"], listings["removal_code"]
    outcome, removed_on = listings["outcome"].copy(), listings["removed_on"].copy()
    elsewhere = positions(code, np.array(codes.TRANSPLANTED_ELSEWHERE, TEXT)) >= 0
    elsewhere &= is_transplant(outcome)
    counted = is_transplant(outcome) & ~elsewhere
    for row, others in _same_person(listings, elsewhere):
        days = removed_on[others[counted[others]]]
        since_listing = (days > listed_on[row]) | (days == removed_on[row])
        days = days[since_listing & (days <= removed_on[row] + DATES_MAY_DIFFER_BY)]
        if len(days):
            outcome[row], removed_on[row] = Outcome.OTHER.value, min(days.min(), removed_on[row])
        else:
            counted[row] = True
    marked = {ELSEWHERE: np.where(elsewhere & counted, 1, np.nan)} if elsewhere.any() else {}
    return listings.assign(outcome=outcome, removed_on=removed_on, **marked)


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
