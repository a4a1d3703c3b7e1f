"""Labs with a row for each value, so that statements can be compared with what stands."""

from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np

from waitlist.domain.fields import LABS
from waitlist.domain.moments import moment_of
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import DATE, Bools, Table, copies
from waitlist.record.fingerprints import among, shares
from waitlist.record.identity import OWNERS
from waitlist.record.statements import Statements

#: What a value keeps of its statement.
ABOUT = [*OWNERS, "key", "date", "second", "table", "serial", "reference"]


def values_in(rows: Table, tests: Iterable[str] = LABS) -> Table:
    """The `test` and `value` of each cell in some updates or panels, with its owner and moment."""
    return Table.concat(
        [
            rows.select([*ABOUT, "listed_on"])
            .assign(test=copies(test, len(rows)), value=rows[test])
            .take(~np.isnan(rows[test]))
            for test in rows.select(tests).names
        ]
    )


def stated_values(statements: Statements, tests: Sequence[str] = LABS) -> Table:
    """Likewise for the panels of some statements, and their results that could stand."""
    results = statements.results
    if len(results):
        final = (results["status"] == Status.FINAL) | (results["status"] == Status.CORRECTED)
        counts = final & (results["specimen"] != OTHER_SPECIMEN) & ~np.isnan(results["value"])
        counts &= np.isin(results["test"], tests) & ~np.isnat(results["date"])
        results = results.select([*ABOUT, "listed_on", "test", "value"]).take(counts)
    return Table.concat([values_in(statements.panels, tests), results])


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
    return panels.take(~shares(panels, updates, ["key", "date", "second", *LABS]))


def stand_in(values: Table, updates: Table) -> Bools:
    """Which `placed` values are among those of some updates."""
    if not len(values):
        return np.zeros(0, dtype=bool)
    updates = updates.take(among(moment_of(updates), moment_of(values)))
    standing = values_in(updates, set(values["test"].tolist()))
    return shares(values, standing, ["key", "date", "second", "test", "value"])
