"""Results that carry their sender's reference, which identifies one through all its revisions."""

import numpy as np

from waitlist.domain.fields import LABS
from waitlist.domain.table import TEXT, Floats, Table, is_missing
from waitlist.domain.versions.draws import IDENTITY


def has_references(updates: Table) -> bool:
    return any(f"{lab}_reference" in updates for lab in LABS)


def revised_by(updates: Table, stored: Table, lab: str) -> Floats:
    """How far each result's revision is past the highest stored for its reference; else NaN."""
    names = ["key", f"{lab}_reference", f"{lab}_revision"]
    if any(name not in table for name in names for table in (updates, stored)):
        return np.full(len(updates), np.nan)
    keys, references, revisions = (
        stored.select(names).take(np.argsort(stored[names[2]])).columns.values()
    )
    highest = {
        (k, r): n for k, r, n in zip(keys, references, revisions, strict=True) if r and n == n
    }
    arriving = zip(updates["key"], updates[names[1]], strict=True)
    return updates[names[2]] - np.array([highest.get(result, np.nan) for result in arriving])


def superseded(updates: Table, withdrawals: Table, current: Table) -> Table:
    """Withdrawals of `current` results that `updates` re-date or `withdrawals` take back."""
    taken_back = withdrawals.select(["key", "reference"]).records()
    gone = {(row["key"], row["reference"]): None for row in taken_back if row.get("reference")}
    found = []
    for lab in LABS:
        if (reference := f"{lab}_reference") in current:
            moment = gone | {
                (row["key"], row[reference]): (row["date"], row["second"])
                for row in updates.select([*IDENTITY, reference]).records()
                if row.get(reference)
            }
            held = current.select([*IDENTITY, reference]).take(~is_missing(current[reference]))
            moved = [
                moment.get((row["key"], row[reference]), here := (row["date"], row["second"]))
                != here
                for row in held.records()
            ]
            held = held.select(IDENTITY).take(np.array(moved, dtype=bool))
            found.append(held.assign(field=np.full(len(held), lab, dtype=TEXT)))
    return Table.concat(found)
