"""Which listings each dated statement belongs to."""

import numpy as np

from waitlist.domain.events import EVENT_KINDS
from waitlist.domain.fields import EXCEPTION_UNTIL, STATUS_FIELDS
from waitlist.domain.moments import listing_day
from waitlist.domain.table import Bools, Ints, Table, is_missing, run_ends
from waitlist.record.identity import OWNERS, Register

#: The `key` of a version that belongs to no listing. It can still take another back.
NO_LISTING = -1

#: What concerns one stay on the list, and so does not pass to the patient's next listing.
_OF_ONE_STAY = [*STATUS_FIELDS, *(kind.name for kind in EVENT_KINDS.values() if kind.of_listing)]
_AFTER_TRANSPLANT = [kind.name for kind in EVENT_KINDS.values() if kind.after_transplant]


def placed(statements: Table, register: Register) -> Table:
    """Each statement once for every listing that it belongs to, with its `key` and `patient`."""
    return _placed(statements, register)[0] if len(statements) else statements


def placed_panels(panels: Table, register: Register) -> Table:
    """Likewise. Any `test` or `kind` among their columns is a user's own."""
    return _placed(panels, register, are_panels=True)[0] if len(panels) else panels


def placed_or_not(versions: Table, register: Register) -> Table:
    """Likewise, and then those that reach no listing but have an identifier to take back."""
    if not len(versions):
        return versions
    rows, row = _placed(versions, register)
    stray = ~is_missing(versions["reference"])
    stray[row] = False
    strays = versions.take(stray)
    patient = np.append(register.patient_number, -1)[register.place_of(strays.drop("key"))]
    patient = np.where(strays.filled(strays.select(OWNERS).names), patient, np.nan)
    strays = strays.assign(key=np.full(len(strays), NO_LISTING), patient=patient)
    return Table.concat([rows, strays])


def _placed(
    statements: Table, register: Register, *, are_panels: bool = False
) -> tuple[Table, Ints]:
    row, listing, is_before = register.routes(statements)
    subject = [] if are_panels else statements.select(["test", "kind"]).names
    if subject and is_before.any():
        wanted = ~is_before
        wanted[is_before] = ~np.isin(statements[subject[0]][row[is_before]], _OF_ONE_STAY)
        row, listing = row[wanted], listing[wanted]
    if subject and (later := _follow_a_transplant(statements)).any():
        # These belong to the last listing that had begun by then.
        each, theirs = register.pairs(statements)
        begun = later[each] & (register.listings["listed_on"][theirs] <= statements["date"][each])
        each, theirs, last = each[begun], theirs[begun], run_ends(each[begun])
        listing = np.append(listing[~later[row]], theirs[last])
        row = np.append(row[~later[row]], each[last])

    in_place = len(row) == len(statements) and (row == np.arange(len(row))).all()
    rows = (statements if in_place else statements.take(row)).assign(
        key=register.listings["key"][listing], patient=register.patient_number[listing]
    )
    if not subject and is_before.any():
        rows = rows.blanked([*STATUS_FIELDS, EXCEPTION_UNTIL], is_before)
    if "listed_on" in rows:
        rows = _on_the_day_of_listing(rows, listing, register)
    return rows, row


def _follow_a_transplant(rows: Table) -> Bools:
    return np.isin(rows["kind"], _AFTER_TRANSPLANT) if "kind" in rows else np.zeros(0, dtype=bool)


def _on_the_day_of_listing(rows: Table, listing: Ints, register: Register) -> Table:
    """A value that is dated only by its `listed_on` moves when that date is corrected.

    One of a duplicate keeps its day, as the duplicate keeps its listing date.
    """
    listed_on = register.listings["listed_on"]
    standing = listing_day(register.patient_number, listed_on)
    corrected = ~np.isnat(rows["listed_on"])
    corrected[corrected] = ~np.isin(
        listing_day(rows["patient"][corrected], rows["listed_on"][corrected]), standing
    )
    return rows.drop("listed_on").assign(date=np.where(corrected, listed_on[listing], rows["date"]))
