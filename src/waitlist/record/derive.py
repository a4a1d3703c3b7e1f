"""The one function that says what stands: listings first, then what belongs to each of them."""

import attrs
import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.fields import LABS, LISTED_AS
from waitlist.domain.outcomes import with_true_endings
from waitlist.domain.table import Ints, Table, find_sorted
from waitlist.record import patients, snapshots
from waitlist.record.corrections import corrected_listings, corrected_updates
from waitlist.record.deliveries import Deliveries
from waitlist.record.draws import PLACE, as_updates, tidied
from waitlist.record.events import (
    standing_events,
    statuses_from,
    with_dialysis,
    without_outdated_ends,
)
from waitlist.record.identity import OWNERS, Register
from waitlist.record.lab_values import stand_in, stated_values
from waitlist.record.listings import in_order_of_rank, standing_fields
from waitlist.record.placing import placed, placed_or_not, placed_panels
from waitlist.record.results import standing_values
from waitlist.record.statements import UNFILED, Statements, is_typed
from waitlist.record.stays import identities, listed_as, stays_of


@attrs.frozen(eq=False)
class Record:
    """What stands for some patients. Each table is in order of `key`, and then of time."""

    register: Register
    updates: Table
    events: Table

    @property
    def listings(self) -> Table:
        return self.register.listings


def derive(statements: Statements, deliveries: Deliveries, contract: Contract) -> Record:
    """What stands, given every statement about some patients and the deliveries that made them.

    An import takes the two steps itself, as it files its results between them.
    """
    register, _ = derive_listings(statements, deliveries, contract, Register(Table()), next_key=1)
    return derive_updates(statements, deliveries, contract, register)


def derive_updates(
    statements: Statements, deliveries: Deliveries, contract: Contract, register: Register
) -> Record:
    """The updates and the events of the listings in `register`."""
    panels = _without_names(placed_panels(statements.panels, register))
    results = _without_names(placed_or_not(statements.results, register))
    at_listing = later = events = Table()
    if len(statements.events):
        events = standing_events(statements.events, register, deliveries)
    values = standing_values(without_outdated_ends(panels, events), results, deliveries)
    if len(statements.snapshots):
        at_listing, later = snapshots.dated(statements.snapshots, register, deliveries, contract)
    updates = as_updates([at_listing, *values])
    if len(statements.events):
        listed = Table.concat([rows.select([*PLACE, "active"]) for rows in (at_listing, later)])
        updates = as_updates([updates, *statuses_from(events, updates, listed)])
    if len(later):
        fallen = _fallen(statements, later, updates, register)
        updates = as_updates([updates, snapshots.news_in(later, updates, fallen)])
    updates = corrected_updates(updates, placed(statements.typed_values, register))
    if len(events):
        updates = with_dialysis(updates, events, register)
    return Record(register, tidied(updates), events)


def _fallen(statements: Statements, later: Table, updates: Table, register: Register) -> Table:
    """The labs that were stated and do not stand, if the lists show any labs."""
    if not later.select(LABS).names or not len(values := stated_values(statements)):
        return Table()
    values = placed(values, register)
    return values.take(~stand_in(values, updates))


def derive_listings(
    statements: Statements,
    deliveries: Deliveries,
    contract: Contract,
    known: Register,
    next_key: int,
) -> tuple[Register, Ints]:
    """The listings that stand, and the key of the one that each statement of a listing describes.

    `known` and `next_key` decide only which key and name each listing has.
    """
    typed = is_typed(statements.listings)
    rows = statements.listings.take(~typed)
    if not len(rows):
        return known, np.full(len(typed), UNFILED)
    stay = stays_of(rows, deliveries)
    named = identities(rows, stay, known, next_key)
    said = in_order_of_rank(rows, stay, deliveries)
    standing = standing_fields(said, deliveries, contract).assign(**named.columns)
    standing = _with_misdated_duplicates(standing, rows, named["key"][stay], known)
    standing = corrected_listings(standing, said, statements.listings.take(typed))
    standing = patients.with_patients_of_relistings(standing)
    standing = patients.with_merges(
        standing, statements.merges, said, rows.assign(listing=stay), deliveries
    )
    standing = standing.sorted_by(standing["key"])
    standing = patients.with_deaths(standing, statements.deaths, deliveries).drop("alive_until")
    standing = patients.without_duplicates(with_true_endings(standing))
    # Only a yes is kept, as most sources never say where a transplant was done.
    standing = standing.blanked(["transplanted_elsewhere"], standing["transplanted_elsewhere"] == 0)

    notes = listed_as(rows, named["key"][stay], standing, deliveries)
    standing = standing.assign(**{LISTED_AS: notes})

    keys = statements.listings["key"].copy()
    keys[~typed] = named["key"][stay]
    return Register(standing), keys


def _with_misdated_duplicates(standing: Table, rows: Table, keys: Ints, known: Register) -> Table:
    """A stored listing that has proved to be another under a wrong date is that one's duplicate."""
    leftover = known.listings.take(~np.isin(known.listings["key"], standing["key"]))
    filed = np.flatnonzero(rows["key"] != UNFILED)
    if not len(leftover) or not len(filed):
        return standing
    filed = filed[np.argsort(rows["key"][filed], kind="stable")]
    own = find_sorted(leftover["key"], rows["key"][filed])
    into = np.where(own >= 0, keys[filed[own]], leftover["merged_into"])
    return Table.concat([standing, leftover.assign(merged_into=into.astype(float))])


def _without_names(rows: Table) -> Table:
    return rows.drop(*OWNERS, "file", "line", "table")
