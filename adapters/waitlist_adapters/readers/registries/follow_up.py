"""The donor of each transplant, and what a registry knows of the recipient afterwards."""

import numpy as np

from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import Table, positions
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.schema import FieldColumn
from waitlist_adapters.readers.registries.table import RegistryTable, filled


def read_follow_up(table: RegistryTable) -> Table:
    """Each row's `AFTER_TRANSPLANT_FIELDS` and `died_on`, as far as the table has them."""
    roles = table.layout.roles
    donor = (("donor_age", None), ("dcd", codes.YES_NO))
    found = table.fields(FieldColumn(n, roles[n], coded) for n, coded in donor if n in roles)
    days = [role for role in ("died_on", "last_seen_on", "graft_failed_on") if role in table]
    found = found.assign(**{role: table.first_dates(role) for role in days})
    for time, status, ending in (
        ("days_survived", "died", "died_on"),
        ("graft_days", "graft_failed", "graft_failed_on"),
    ):
        if time in table and status in table:
            until = table.dates("transplanted_on") + table.numbers(time).astype("timedelta64[D]")
            ends = Table({ending: until}).blanked([ending], table.codes(status) != "1")
            found = filled(found, ends.assign(last_seen_on=until))
    return found


def with_transplants(listings: Table, tables: list[RegistryTable]) -> Table:
    """Registrations, completed from tables that have a row for each transplant."""
    for table in tables:
        operations = read_follow_up(table).assign(
            listing_id=table.identifiers("listing_id"), living=table.codes("donor_type") == "L"
        )
        # Of a registration's transplants, the first one ended the wait.
        operations = operations.take(np.argsort(table.dates("transplanted_on"))[::-1])
        own = operations.pick(positions(listings["listing_id"], operations["listing_id"]))
        living = (own["living"] == 1) & (listings["outcome"] == Outcome.TRANSPLANT.value)
        listings = filled(listings, own.drop("listing_id", "living")).assign(
            outcome=np.where(living, Outcome.LIVING_DONOR.value, listings["outcome"])
        )
    return listings
