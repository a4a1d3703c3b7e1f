"""Rows that cannot be stored: those dated in the future, and those that belong to nobody."""

from datetime import date

import attrs
import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract
from waitlist.domain.problems import Problems
from waitlist.domain.table import DATE, Bools, Table, is_missing
from waitlist.domain.versions.draws import EARLIEST_DATE


def refuse(table: Table, faulty: Bools, column: str, fault: str, fix: str) -> None:
    """Stop at faults that leaving rows out would not mend."""
    strict = Problems()
    strict.without(table, faulty, column, fault, fix)
    strict.raise_any()


def with_possible_dates(extract: Extract, today: date, screen: Problems) -> Extract:
    """The extract without rows dated in the future or before 1900."""
    if extract.extracted_on and extract.extracted_on > today:
        raise BadInput([f"The extract date {extract.extracted_on} is in the future."])
    if extract.covers_from and extract.covers_from > (extract.extracted_on or today):
        raise BadInput([f"The extract cannot cover from {extract.covers_from}, after its date."])

    def screened(table: Table, *columns: str) -> Table:
        for column in table.select(columns).names:
            future = table[column] > np.datetime64(today)
            table = screen.without(table, future, column, "is in the future", "correct it")
            ancient = table[column] < EARLIEST_DATE
            table = screen.without(table, ancient, column, "is before 1900", "correct it")
        return table

    return attrs.evolve(
        extract,
        listings=screened(extract.listings, "listed_on", "removed_on", "died_on"),
        results=screened(extract.results, "date"),
        treatments=screened(extract.treatments, "date"),
        deaths=screened(extract.deaths, "died_on"),
        updates=screened(extract.updates, "date"),
        withdrawals=screened(extract.withdrawals, "date"),
    )


def refuse_impossible_listings(listings: Table) -> None:
    """Check listings as they would stand in the store, where they cannot be skipped singly."""
    removed_on = listings.get("removed_on", DATE)
    unpaired = np.isnat(removed_on) != is_missing(listings.get("outcome"))
    if unpaired.any():
        raise BadInput(["An outcome needs its date (removed_on), and a removal date its outcome."])
    listed_on = listings.get("listed_on", DATE)
    for column in ("removed_on", "died_on"):
        early = listings.get(column, DATE) < listed_on
        refuse(listings, early, column, "is before the listing date", "correct either")
    unborn = listings.get("birth_date", DATE) > listed_on
    refuse(listings, unborn, "birth_date", "is after the listing date", "correct either")
