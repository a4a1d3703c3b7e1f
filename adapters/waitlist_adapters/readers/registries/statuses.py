"""Rows of a registry's history, and its approved exceptions, as updates."""

from datetime import date

import numpy as np

from waitlist.domain import vocabulary
from waitlist.domain.fields import ANNOUNCES_OUTCOME, LAB_NOTES, LABS, recorded
from waitlist.domain.moments import UNTIMED
from waitlist.domain.table import NUMBER, Bools, Floats, Table, factorize, is_missing, run_starts
from waitlist_adapters.readers.dates import read_times
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.cells import RegistryCells, code_of
from waitlist_adapters.readers.registries.columns import any_yes, filled, read_fields
from waitlist_adapters.readers.registries.schema import (
    ADDED_TO_HISTORY,
    ExceptionColumns,
    HistoryColumns,
    Registry,
    StatusColumns,
)

#: Columns that travel with the updates until the rows are in order, and are not stored.
STATUS, EDITED, SEQUENCE, HCC_EXCEPTION = WORKING = ("_status", "_edited", "_sequence", "_hcc")

_BOUNDS = [bound for bound, *_ in LAB_NOTES.values()]
_LOWEST_MELD = 6
_KNOWN_STATUSES = {
    str(code): code
    for code in (*codes.SCORED_STATUSES, *codes.STATUS_1, *codes.UNSCORED_STATUSES, codes.INACTIVE)
}


def read_history(cells: RegistryCells, registry: Registry) -> Table:
    """An update for each row that has a listing and a date, in the order of the file."""
    columns = registry.history
    date, second = cells.moments(columns.date)
    if columns.moment in cells:
        second = cells.moments(columns.moment)[1]
    if columns.time in cells:
        second = read_times(cells.sheet[columns.time])
    listing_id = cells.identifiers(registry.listing_id)
    facts = filled(read_fields(cells, ADDED_TO_HISTORY), read_statuses(cells, columns.status))
    rows = Table({"listing_id": listing_id, "date": date, SEQUENCE: _sequence(cells, columns)})
    rows = rows.assign(**facts.columns, **cells.kept_columns())
    rows = rows.assign(second=second) if (second > 0).any() else rows
    unplaced = is_missing(listing_id) | np.isnat(date)
    cells.reading.problems.left_out["history rows without a listing or a date"] += int(
        unplaced.sum()
    )
    return rows.take(~unplaced) if unplaced.any() else rows


def read_statuses(cells: RegistryCells, columns: StatusColumns) -> Table:
    """Labs and findings, and what the status code says."""
    facts = read_fields(cells, columns.fields)
    announces = []
    if columns.status in cells:
        status = cells.decoded(columns.status, _KNOWN_STATUSES, NUMBER)
        facts = facts.assign(**_of_status(status), **{STATUS: status})
        if columns.lab_score in cells:
            lab_score = np.maximum(cells.whole_numbers(columns.lab_score), _LOWEST_MELD)
            facts = facts.assign(exception=np.sign(facts["allocation_score"] - lab_score).clip(0))
    if columns.inactive_reason in cells:
        at_hand = np.isin(cells.whole_numbers(columns.inactive_reason), codes.TRANSPLANT_AT_HAND)
        announces.append(at_hand & (facts["active"] != 1) if "active" in facts else at_hand)
    if columns.change in cells:
        change = cells.codes(columns.change)
        facts = facts.assign(**{EDITED: (~is_missing(change)).astype(NUMBER)})
        announces.append(change == "D")
    if np.any(announces):
        facts = facts.assign(**{ANNOUNCES_OUTCOME: np.where(np.any(announces, axis=0), 1, np.nan)})
    if any(name in cells for name in columns.hcc_exceptions):
        facts = facts.assign(**{HCC_EXCEPTION: any_yes(cells, columns.hcc_exceptions) * 1.0})
    return facts


def _of_status(status: Floats) -> dict[str, Floats]:
    known, scored = ~np.isnan(status), np.isin(status, codes.SCORED_STATUSES)
    return {
        "active": np.where(known, status != codes.INACTIVE, np.nan),
        "status_1": np.where(known, np.isin(status, codes.STATUS_1), np.nan),
        "allocation_score": np.where(scored, status - codes.SCORE_OFFSET, np.nan),
    }


def _sequence(cells: RegistryCells, columns: HistoryColumns) -> Floats:
    if columns.serial in cells:
        return cells.sheet.numbers(columns.serial)
    ended_on = cells.dates(columns.ended_on, ahead=True)
    return np.where(np.isnat(ended_on), np.nan, ended_on.astype(np.int64))


def in_order(rows: Table) -> Table:
    """By listing and time. Of rows with one moment, a period that has not ended comes last."""
    second = np.nan_to_num(recorded(rows, "second"), nan=UNTIMED)
    listing = factorize(rows["listing_id"])[0]
    order = np.lexsort(
        (rows.completed({SEQUENCE: NUMBER})[SEQUENCE], second, rows["date"], listing)
    )
    return rows if (np.diff(order) == 1).all() else rows.take(order)


def exact_repeats(rows: Table) -> Bools:
    """Which of the ordered rows say nothing that the row before does not."""
    return _as_before(rows, rows.drop(SEQUENCE).names)


def without_repeated_labs(rows: Table) -> Table:
    """Blank a panel that is only the last one again, so that labs keep their true age.

    A registry copies the panel onto the row for any other change. So a whole panel that is the
    same as before is a new draw only where the row shows no other reason for being there.
    """
    others = [STATUS, ANNOUNCES_OUTCOME, "exception", "dialysis"]
    explained = (
        ~_as_before(rows, others)
        | (rows.completed({EDITED: NUMBER})[EDITED] == 1)
        | _as_before(rows, ["date"])
    )
    repeated = explained & _as_before(rows, ["listing_id", *LABS])
    blanked = dict.fromkeys([*LABS, *_BOUNDS], repeated) | {
        "dialysis": repeated & _as_before(rows, ["dialysis"])
    }
    return rows.assign(
        **{name: np.where(at, np.nan, rows[name]) for name, at in blanked.items() if name in rows}
    )


def _as_before(rows: Table, names: list[str]) -> Bools:
    same = np.arange(len(rows)) > 0
    for column in rows.select(names).columns.values():
        now, before = column[1:], column[:-1]
        same[1:] &= (now == before) | ((now != now) & (before != before))
    return same


def read_approvals(cells: RegistryCells, listing_id: str, columns: ExceptionColumns) -> Table:
    """The `listing_id`, first `date` and `ended_on` of each approved exception."""
    if columns.decision not in cells:
        cells.sheet[columns.decision].refuse("is needed, to tell approved exceptions from others.")
    approved = cells.sheet.parse(columns.decision, _is_approved, NUMBER) == 1
    cells = cells.without(~approved, "requests for exception points that were not approved")
    for_hcc = cells.sheet.parse(columns.diagnosis, _is_hcc, NUMBER) == 1
    approvals = Table(
        {
            "listing_id": cells.identifiers(listing_id),
            "date": cells.dates(columns.began_on),
            "ended_on": cells.dates(columns.ended_on, ahead=True),
            HCC_EXCEPTION: for_hcc * 1.0,
        }
    )
    unplaced = is_missing(approvals["listing_id"]) | np.isnat(approvals["date"])
    unplaced |= approvals["ended_on"] < approvals["date"]
    cells.reading.problems.left_out["exceptions without a listing or a period"] += int(
        unplaced.sum()
    )
    return approvals.take(~unplaced)


def _is_approved(cell: str) -> bool:
    if (code := code_of(cell)).isdigit():
        return int(code) in codes.APPROVED_EXCEPTIONS
    return vocabulary.meaning("decision", cell) in ("granted", "ended")


def _is_hcc(cell: str) -> bool:
    code = code_of(cell)
    return int(code) in codes.HCC_EXCEPTIONS if code.isdigit() else code.startswith("HCC")


def exception_updates(approvals: Table, until: date) -> Table:
    """An update wherever an approval begins or lapses, up to a day. Approvals may overlap."""
    lapsed = approvals.take(~np.isnat(approvals["ended_on"]))
    listing_id = np.concatenate([approvals["listing_id"], lapsed["listing_id"]])
    day = np.concatenate([approvals["date"], lapsed["ended_on"] + np.timedelta64(1, "D")])
    step = np.repeat([1, -1], [len(approvals), len(lapsed)])
    listing = factorize(listing_id)[0]
    order = np.lexsort((day, listing))
    listing, day, step = listing[order], day[order], step[order]

    running = np.cumsum(step)
    in_force = running - (running - step)[run_starts(listing)][listing]
    closes_day = np.roll(run_starts(listing, day), -1)
    rows = Table({"listing_id": listing_id[order], "date": day, "exception": (in_force > 0) * 1.0})
    return rows.take(closes_day & (day <= np.datetime64(until)))
