"""Approved requests for exception points as updates."""

from datetime import date

import numpy as np

from waitlist.domain import vocabulary
from waitlist.domain.table import NUMBER, Table, factorize, is_missing, run_starts
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.cells import RegistryCells, code_of
from waitlist_adapters.readers.registries.schema import ExceptionColumns
from waitlist_adapters.readers.registries.statuses import HCC_EXCEPTION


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
