"""What changed between two runs."""

import numpy as np

from waitlist.application.audit import run_entry
from waitlist.application.rows import Rows
from waitlist.domain.errors import NotFound
from waitlist.domain.fields import LABS
from waitlist.domain.flags import as_flags
from waitlist.domain.ports.store import Store
from waitlist.domain.table import TEXT, Ints, Table, pick, positions
from waitlist.domain.versions.precedence import differ

_REASONS = {name: name for name in (*LABS, "dialysis", "active")} | {"model": "model_id"}


def changes(store: Store, before: int | None, after: int | None) -> Rows:
    """A row per listing in either run, by default the last two runs of the whole list.

    `status` is "both", "added" or "dropped", and `changed` names the inputs that differ. MELD 3.0
    and each chance of death or transplant come with their value before and their change.
    """
    if before is None or after is None:
        whole = [run.id for run in store.runs() if run.whole_list]
        after = after or max(whole, default=0)
        before = before or max((number for number in whole if number < after), default=0)
        if not before:
            raise NotFound("There are not yet two runs of the whole list to compare.")
    old, new = (store.forecasts(runs=[run_entry(store, n).id]) for n in (before, after))
    keys = np.union1d(old["key"], new["key"])
    old, new = _aligned(old, keys), _aligned(new, keys)

    added, dropped = np.isnan(old["key"]), np.isnan(new["key"])
    reasons = {why: differ(old, new, [name]) & ~added & ~dropped for why, name in _REASONS.items()}
    columns = {
        "listing_id": np.where(dropped, old["listing_id"], new["listing_id"]),
        "status": np.select([added, dropped], ["added", "dropped"], "both").astype(TEXT),
        "changed": as_flags(reasons),
    }
    for name in new.names:
        if name in old and (name == "meld3" or name.startswith(("death_", "transplant_"))):
            columns |= {
                f"{name}_before": old[name],
                name: new[name],
                f"{name}_change": new[name] - old[name],
            }
    return Rows(columns | {"source": np.where(dropped, old["source"], new["source"])})


def _aligned(forecasts: Table, keys: Ints) -> Table:
    row = positions(keys, forecasts["key"])
    return Table({name: pick(column, row) for name, column in forecasts.columns.items()})
