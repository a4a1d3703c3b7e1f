"""What a source's files gave, and in what form, as far as release 0.2.0 remembered them."""

import attrs
import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.fields import LABS, LISTING_FIELDS, UPDATE_FIELDS
from waitlist.domain.table import Table, copies, run_ends, run_starts
from waitlist.record.identity import OWNERS, Register

_LISTS = ("listings", "patients")
_DATES = {"date", *(f"{lab}_date" for lab in LABS)}


@attrs.frozen
class Files:
    contract: Contract
    #: Whether any list was a centre's own table. A registry's gives each value its date.
    has_own_lists: bool = True

    def roles(self, *kinds: str) -> set[str]:
        """Those of the columns in tables of some kinds, and what their columns of statuses said."""
        tables = (entry for entry in self.contract.files.values() if entry.kind in kinds)
        return {role for entry in tables for role in (*entry.columns, *entry.yes_only)}

    def lists_gave(self, *roles: str) -> bool:
        return not self.roles(*_LISTS).isdisjoint(roles)

    @property
    def has_only_holds(self) -> bool:
        """Whether each dated status was the start or the end of a hold."""
        roles = self.roles("statuses", "updates") | (self.roles("listings") & {"status_date"})
        return roles.isdisjoint(["status", "status_date", "active", "inactive"])

    @property
    def undated_fields(self) -> tuple[set[str], set[str]] | None:
        """Those that the lists gave with no word of their time, and as current. None if unknown."""
        tables = (entry for entry in self.contract.files.values() if entry.kind in _LISTS)
        if not (roles := {role for entry in tables for role in entry.columns}):
            return None if self.has_own_lists else (set(), set())
        if roles & _DATES:
            return set(), set()
        plain = roles & {*UPDATE_FIELDS} - {*LISTING_FIELDS}
        current = {lab for lab in LABS if f"current_{lab}" in roles}
        if roles & {f"listing_{lab}" for lab in LABS}:
            return set(), current | plain
        return plain, current

    def as_given(self, rows: Table, register: Register) -> Table:
        """Dated rows with the owner and name of the source's table of labs, if it has only one."""
        if not len(rows):
            return rows
        found = [
            (name, next((owner for owner in OWNERS if owner in entry.columns), "patient_id"))
            for name, entry in self.contract.files.items()
            if _DATES & {*entry.columns} and {*LABS, "value", "number"} & {*entry.columns}
        ]
        table, owner = found[0] if len(found) == 1 else (None, "listing_id")
        rows = rows.assign(table=copies(table, len(rows)))
        # Under the listing's name, a lab that came after a removal can still go to a relisting.
        for column in dict.fromkeys([owner, "listing_id"]):
            names = register.stem if column == "listing_id" else register.patient
            named = Table({"date": rows["date"], column: names[register.rows_of(rows["key"])]})
            row, listing, _ = register.routes(named)
            leads_back = register.listings["key"][listing] == rows["key"][row]
            sure = np.bincount(row, leads_back & run_starts(row) & run_ends(row), len(rows)) > 0
            sure &= ~rows.filled(rows.select(OWNERS).names)
            rows = rows.assign(**named.blanked([column], ~sure).columns)
        return rows
