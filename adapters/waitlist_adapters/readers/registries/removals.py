"""How and when each registration ended."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import DATE, TEXT, Bools, Dates, Table, Texts, blank, is_missing
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.cells import RegistryCells
from waitlist_adapters.readers.registries.schema import DONOR_TYPE, ListingColumns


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
    regrouped: Mapping[str, str] = cells.reading.mapping.values.get("outcome", {})
    if wrong := set(regrouped.values()) - set(Outcome):
        choices = ", ".join(Outcome)
        raise BadInput([f"{cells.reading.mapping.file}: {min(wrong)!r} is not one of {choices}."])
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
