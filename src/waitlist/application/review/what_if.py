"""The forecast under other labs or status. Nothing is stored."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

import attrs
import numpy as np

from waitlist.application.rows import Rows
from waitlist.application.score import forecast_unstored
from waitlist.application.serving import Served
from waitlist.domain.candidate import table_of
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import LAB_FIELDS, LAB_NOTES, UPDATE_FIELDS, kept
from waitlist.domain.history import History
from waitlist.domain.table import DATE, TEXT, Table, blank, is_blank, is_missing

CAVEAT = (
    "This is what happens to candidates who have such values: an association, not the effect of "
    "a treatment. It is not stored as a forecast."
)


def what_if(
    history: History,
    served: Served | None,
    on: date,
    days: tuple[int, ...],
    values: Mapping[str, Any],
) -> Rows:
    """Two rows for one listing: "as recorded", and "what if" `values` were measured on `on`."""
    allowed = [*UPDATE_FIELDS, *kept(history.updates.names)]
    if not values or any(name not in allowed or is_blank(v) for name, v in values.items()):
        raise InvalidValue(f"give a value for one or more of: {', '.join(allowed)}")
    recorded = forecast_unstored(history, served, on, days)
    supposed = with_update(history.until(on), on, table_of([values], UPDATE_FIELDS))
    both = Table.concat([recorded, forecast_unstored(supposed, served, on, days)]).drop("run_id")
    return Rows({"scenario": np.array(["as recorded", "what if"], dtype=TEXT), **both.columns})


def with_update(history: History, on: date, values: Table) -> History:
    """Give each listing its row of `values` on the last day of `history`.

    As with a real update, a value takes the place of one from the same day.
    """
    updates = history.updates
    that_day = updates["date"] == np.datetime64(on)
    for name, column in values.columns.items():
        replaced = that_day & ~is_missing(column)[updates["listing"]]
        own = updates.select([name, *LAB_NOTES.get(name, ())]).columns
        updates = updates.assign(
            **{n: np.where(replaced, blank(1, c.dtype), c) for n, c in own.items()}
        )
    added = values.assign(listing=np.arange(len(history)), date=np.full(len(history), on, DATE))
    updates = Table.concat([updates, added])
    return attrs.evolve(
        history, updates=updates.take(np.argsort(updates["listing"], kind="stable"))
    )


def usual_scenarios(state: Table) -> Iterator[tuple[str, Table]]:
    """The what-ifs of every candidate's page. A value is missing where one does not apply."""
    for text, lab, supposed in (
        ("Bilirubin doubled", "bilirubin", 2 * state["bilirubin"]),
        ("Creatinine doubled", "creatinine", 2 * state["creatinine"]),
        ("INR 0.5 higher", "inr", state["inr"] + 0.5),
        ("Sodium 5 mmol/L lower", "sodium", state["sodium"] - 5),
    ):
        yield text, Table({lab: np.where(LAB_FIELDS[lab].implausible(supposed), np.nan, supposed)})
    for text, name, value in (
        ("Dialysis", "dialysis", 1.0),
        ("Inactive status", "active", 0.0),
        ("Active status", "active", 1.0),
    ):
        yield text, Table({name: np.where(state[name] == value, np.nan, value)})
