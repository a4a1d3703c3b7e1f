"""The panels and typed values that explain the stored versions of updates."""

import numpy as np

from waitlist.domain.fields import EXCEPTION_UNTIL, bound_of, recorded, value_names
from waitlist.domain.moments import EARLIEST_DATE, UNTIMED, moment_of, slot_of
from waitlist.domain.table import TEXT, Table, copies, is_missing, run_ends, run_starts
from waitlist.record.corrections import TYPED_COLUMNS
from waitlist.record.draws import PLACE, with_notes
from waitlist.record.fingerprints import shares
from waitlist_adapters.sql.carrying.stored import Edits


def without_typed_changes(versions: Table) -> tuple[Table, Table]:
    """Each update as the files left it, and the values that people have typed over them.

    All the draws of a moment get one `said_on`, so that none is taken for a correction of another.
    """
    slot, first = slot_of(versions), run_starts(moment_of(versions))
    imported_on = np.where(versions["typed"], EARLIEST_DATE, versions["said_on"])
    said_on = np.maximum.reduceat(imported_on, np.flatnonzero(first))[np.cumsum(first) - 1]
    by_files = latest = versions.drop("batch", "typed").assign(said_on=said_on).take(run_ends(slot))
    if not versions["typed"].any():
        return latest, Table()
    found = []
    for name in value_names(versions):
        edits = Edits.of(versions, slot, with_notes(name))
        by_files = by_files.assign(**edits.by_files.columns)
        if edits.typed.any():
            found.append(_typed_values(name, versions, edits, latest))
    if not len(typed_values := Table.concat(found)):
        return by_files, Table()
    return by_files, typed_values.sorted_by(typed_values["batch"]).drop("batch")


def _typed_values(name: str, versions: Table, edits: Edits, latest: Table) -> Table:
    """One for each typed change of a field. The value that it ended never came back that day."""
    rows, ended = versions.take(edits.typed), edits.before[name][edits.typed]
    rows = rows.blanked(with_notes(name), ~edits.stands[edits.typed])
    withdraws, of_day = is_missing(rows[name]), ["key", "date", name]
    stands = shares(rows.assign(**{name: ended}), latest, of_day)
    value, replaces = ("text", "replaces_text") if ended.dtype == TEXT else ("value", "replaces")
    typed_values = rows.select([*PLACE, "batch", "said_on"]).assign(
        **{value: rows[name], replaces: ended},
        test=copies(name, len(rows)),
        # The value that it ended shows its place, unless another draw of the day still has that.
        second=np.where(is_missing(ended) | stands, rows["second"], UNTIMED),
        bound=bound_of(rows, name),
        ends_on=recorded(rows.select(with_notes(name)), EXCEPTION_UNTIL),
        changed=rows["second"].astype(float),  # so it stays before the day's later draws
        typed=np.ones(len(rows)),
    )
    typed_values = typed_values.blanked(
        [replaces], stands & ~(withdraws & (rows["second"] != UNTIMED))
    )
    return typed_values.take(typed_values.filled([value, replaces])).completed(TYPED_COLUMNS)
