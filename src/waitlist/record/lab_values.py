"""Labs with a row for each value, so that statements can be compared with what stands."""

from datetime import date

import numpy as np

from waitlist.domain.fields import LABS
from waitlist.domain.moments import moment_of
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import DATE, TEXT, Bools, Table
from waitlist.record.fingerprints import among, fingerprints
from waitlist.record.identity import OWNERS
from waitlist.record.statements import Statements

_ABOUT = [
    *OWNERS,
    "key",
    "date",
    "second",
    "table",
    "serial",
    "reference",
    "said_on",
    "file",
    "line",
]


def lab_values(rows: Table) -> Table:
    """The `test` and `value` of each lab in some updates or panels, beside its owner and moment."""
    return Table.concat(
        [
            rows.select(_ABOUT)
            .assign(test=np.full(len(rows), lab, TEXT), value=rows[lab])
            .take(~np.isnan(rows[lab]))
            for lab in rows.select(LABS).names
        ]
    )


def stated_values(statements: Statements) -> Table:
    """Likewise for the panels of some statements, and their results that could stand."""
    results = statements.results
    if len(results):
        final = (results["status"] == Status.FINAL) | (results["status"] == Status.CORRECTED)
        counts = final & (results["specimen"] != OTHER_SPECIMEN) & ~np.isnan(results["value"])
        counts &= np.isin(results["test"], LABS) & ~np.isnat(results["date"])
        results = results.select([*_ABOUT, "test", "value"]).take(counts)
    return Table.concat([lab_values(statements.panels), results])


def latest_lab(statements: Statements) -> date | None:
    """The day of the latest lab that some statements give."""
    panels, results = statements.panels, statements.results
    days = [np.empty(0, DATE)]
    if len(panels):
        days.append(panels["date"][panels.filled(panels.select(LABS).names)])
    if len(results):
        days.append(results["date"][~np.isnan(results["value"])])
    latest: date | None = np.fmax.reduce(np.concatenate(days), initial=np.datetime64("NaT")).item()
    return latest


def in_doubt(panels: Table, updates: Table) -> Table:
    """The filed panels whose labs do not all stand side by side in one of some updates."""
    names = ["key", "date", "second", *LABS]
    return panels.take(~among(fingerprints(panels, names), fingerprints(updates, names)))


def stand_in(values: Table, updates: Table) -> Bools:
    """Which `placed` values are among those of some updates."""
    names = ["key", "date", "second", "test", "value"]
    updates = updates.take(among(moment_of(updates), moment_of(values)))
    return among(fingerprints(values, names), fingerprints(lab_values(updates), names))
