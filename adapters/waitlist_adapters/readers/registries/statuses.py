"""Rows of a registry's history as updates, and its approved exceptions as events."""

import numpy as np

from waitlist.domain import fields, vocabulary
from waitlist.domain.events import EXCEPTION
from waitlist.domain.fields import ANNOUNCES_OUTCOME, LAB_NOTES, LABS, UPDATE_FIELDS, recorded
from waitlist.domain.moments import UNTIMED
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Bools,
    Table,
    factorize,
    is_missing,
)
from waitlist_adapters.readers.dates import second_of_day
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.table import RegistryTable, code_of

#: Columns that travel with the updates until the rows are in order, and are not stored.
STATUS, EDITED, SEQUENCE, HCC_EXCEPTION = WORKING = ("_status", "_edited", "_sequence", "_hcc")

_BOUNDS = [bound for bound, *_ in LAB_NOTES.values()]
#: What a row of listings may also say of the day of listing, which belongs with the updates.
FINDINGS = [*(n for n in UPDATE_FIELDS if n not in fields.LISTING_FIELDS), *_BOUNDS, STATUS]
_LOWEST_MELD = 6


def read_history(table: RegistryTable) -> Table:
    """An update for each row that has a listing and a date, in the order of the file."""
    date, second = table.moments("date")
    if "date_and_time" in table:
        second = table.moments("date_and_time")[1]
    if "time" in table:
        second = table["time"].parse(second_of_day, NUMBER)
    # Rows of one moment are put in order by their serial number, or by the end of their period.
    if "serial" in table:
        sequence = table.numbers("serial")
    else:
        sequence = (table.dates("ends_on") - codes.MELD_BEGAN) / np.timedelta64(1, "D")
    whose = {"listing_id": table.identifiers("listing_id"), "date": date, SEQUENCE: sequence}
    rows = table.with_own_columns(read_statuses(table).assign(**whose))
    rows = rows.assign(second=second) if (second > 0).any() else rows
    reason = "history rows without a listing or a date"
    unplaced = is_missing(rows["listing_id"]) | np.isnat(date)
    return table.reading.problems.leave_out(rows, unplaced, reason)


def read_statuses(table: RegistryTable) -> Table:
    """The table's fields, and what its status code says."""
    facts, announces = dict(table.fields().columns), np.zeros(len(table), dtype=bool)
    if "status" in table:
        status = facts[STATUS] = table.decoded("status", codes.STATUSES)
        known, score = ~np.isnan(status), codes.score_of(status)
        facts["active"] = np.where(known, status != codes.INACTIVE, np.nan)
        facts["status_1"] = np.where(known, np.isin(status, codes.STATUS_1), np.nan)
        facts["allocation_score"] = score
        if "lab_score" in table:
            lab_score = table.decoded("lab_score", codes.WHOLE_NUMBERS).clip(_LOWEST_MELD)
            facts["exception"] = np.sign(score - lab_score).clip(0)
    if "inactive_reason" in table:
        reasons = table.decoded("inactive_reason", codes.WHOLE_NUMBERS)
        announces |= np.isin(reasons, codes.TRANSPLANT_AT_HAND) & (facts.get("active", 0) != 1)
    if "kind_of_change" in table:
        change = table.codes("kind_of_change")
        facts[EDITED] = ~is_missing(change) * 1.0
        announces |= change == "D"
    if announces.any():
        facts[ANNOUNCES_OUTCOME] = np.where(announces, 1, np.nan)
    if "hcc_exception" in table:
        facts[HCC_EXCEPTION] = table.any_yes("hcc_exception") * 1.0
    return Table(facts)


def in_order(rows: Table) -> Table:
    """By listing and time. Of rows with one moment, a period that has not ended comes last."""
    second = np.nan_to_num(recorded(rows, "second"), nan=UNTIMED)
    listing = factorize(rows["listing_id"])[0]
    sequence = rows.completed({SEQUENCE: NUMBER})[SEQUENCE]
    order = np.lexsort((sequence, second, rows["date"], listing))
    return rows if (np.diff(order) == 1).all() else rows.take(order)


def exact_repeats(rows: Table) -> Bools:
    """Which of the ordered rows say nothing that the row before does not."""
    return _as_before(rows, rows.drop(SEQUENCE).names)


def without_repeated_labs(rows: Table) -> Table:
    """Blank a panel that is only the last one again, so that labs keep their true age.

    A registry copies the panel onto the row for any other change. So a whole panel that is the
    same as before is a new draw only where the row shows no other reason for being there.
    """
    explained = ~_as_before(rows, [STATUS, ANNOUNCES_OUTCOME, "exception", "dialysis"])
    explained |= _as_before(rows, ["date"]) | (rows.completed({EDITED: NUMBER})[EDITED] == 1)
    repeated = explained & _as_before(rows, ["listing_id", *LABS])
    same_dialysis = repeated & _as_before(rows, ["dialysis"])
    return rows.blanked([*LABS, *_BOUNDS], repeated).blanked(["dialysis"], same_dialysis)


def _as_before(rows: Table, names: list[str]) -> Bools:
    same = np.arange(len(rows)) > 0
    for column in rows.select(names).columns.values():
        now, before = column[1:], column[:-1]
        same[1:] &= (now == before) | ((now != now) & (before != before))
    return same


def read_approvals(table: RegistryTable) -> Table:
    """An event for each approved exception."""
    if "decision" not in table:
        table["decision"].refuse("is needed, to tell approved exceptions from others.")
    approved = table["decision"].parse(_is_approved, NUMBER) == 1
    table = table.without(~approved, "requests for exception points that were not approved")
    rows = {
        "listing_id": table.identifiers("listing_id"),
        "kind": np.full(len(table), EXCEPTION.name, TEXT),
        "date": table.dates("date"),
        "ends_on": table.dates("ends_on"),
        HCC_EXCEPTION: table["diagnosis"].parse(_is_hcc, NUMBER),
    }
    unplaced = is_missing(rows["listing_id"]) | np.isnat(rows["date"])
    unplaced |= rows["ends_on"] < rows["date"]
    reason = "exceptions without a listing or a period"
    return table.reading.problems.leave_out(Table(rows), unplaced, reason)


def _is_approved(cell: str) -> bool:
    if (code := code_of(cell)).isdigit():
        return int(code) in codes.APPROVED_EXCEPTIONS
    return vocabulary.meaning("decision", cell) in ("granted", "ended")


def _is_hcc(cell: str) -> bool:
    code = code_of(cell)
    return int(code) in codes.HCC_EXCEPTIONS if code.isdigit() else code.startswith("HCC")
