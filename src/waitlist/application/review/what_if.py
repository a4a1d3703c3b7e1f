"""The forecast under other labs or status. Nothing is stored."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

import numpy as np

from waitlist.application.rows import Rows
from waitlist.application.score import features_of, forecast_unstored
from waitlist.application.units import units_of
from waitlist.application.workspace import Workspace
from waitlist.domain.candidate_tables import table_of
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import LAB_FIELDS, UPDATE_FIELDS, bound_of, kept, recorded
from waitlist.domain.flags import as_flags
from waitlist.domain.forecast import chance_names
from waitlist.domain.review.explanation import with_update
from waitlist.domain.table import TEXT, Ints, Table, is_blank
from waitlist.domain.typed_values import read_values

UNANSWERED = "the forecast does not respond to"
AS_EXCEPTION = "a score above MELD 3.0 is taken as an exception"


def what_if(
    work: Workspace, keys: Ints, on: date, days: tuple[int, ...], values: Mapping[str, Any]
) -> Rows:
    """Two rows for one listing: "as recorded", and "what if" `values` were measured on `on`.

    The second row's flags name each value that changes nothing, as one the model never saw.
    """
    history, loaded = work.store.history(keys=keys), work.models.current()
    units = units_of(work.store, history)
    allowed = [*UPDATE_FIELDS, *kept(history.updates.names)]
    if not values or any(name not in allowed or is_blank(v) for name, v in values.items()):
        raise InvalidValue(f"give a value for one or more of: {', '.join(allowed)}")
    on_record, known = forecast_unstored(history, loaded, on, days), history.until(on)

    def supposing(update: Table) -> Rows:
        return forecast_unstored(with_update(known, np.datetime64(on), update), loaded, on, days)

    given, now = table_of([read_values(values, UPDATE_FIELDS, units)]), features_of(known, on)
    if unknown := [name for name in values if name not in given]:
        raise InvalidValue(f"give a value for {', '.join(unknown)}")
    update = _with_priority(given, now, supposing(given)["meld3"][0]) if loaded else given
    supposed = supposing(update)
    notes = {AS_EXCEPTION: np.array([update.names != given.names])}
    for name in values:
        restated = supposing(update.assign(**{name: now[name]}))
        unmoved = np.allclose(_chances(restated), _chances(supposed), 0, 0, equal_nan=True)
        notes[f"{UNANSWERED} {name}"] = (given[name] != now[name]) & unmoved
    both = Table.concat([on_record, supposed.assign(flags=as_flags(notes, supposed["flags"]))])
    scenario = np.array(["as recorded", "what if"], dtype=TEXT)
    return Rows({"scenario": scenario, **both.drop("run_id").columns})


def usual_scenarios(state: Table) -> Iterator[tuple[str, Table]]:
    """The what-ifs of every candidate's page. A value is missing where one does not apply."""
    worse = {
        "bilirubin": 2 * state["bilirubin"],
        "creatinine": 2 * state["creatinine"],
        "inr": state["inr"] + 0.5,
        "sodium": state["sodium"] - 5,
    }
    for lab, values in worse.items():
        # Nobody knows what is twice ">10".
        unfit = LAB_FIELDS[lab].implausible(values) | (abs(bound_of(state, lab)) == 1)
        yield lab, Table({lab: np.where(unfit, np.nan, values)})
    yield "dialysis", Table({"dialysis": np.where(state["dialysis"] == 1, np.nan, 1.0)})
    yield "active", Table({"active": 1 - state["active"]})


def _with_priority(given: Table, now: Table, meld3: float) -> Table:
    """An exception and the score that it grants make sense to a model only together."""
    score = (given if "allocation_score" in given else now)["allocation_score"][0]
    if (
        recorded(given, "exception")[0] == 1
        and now["exception"][0] != 1
        and not score > np.fmax(meld3, 0)
    ):
        raise InvalidValue(
            "An exception acts through the score that it grants, so also give an allocation_score "
            "(the score on record) above the candidate's MELD 3.0."
        )
    implied = "allocation_score" in given and "exception" not in given and score > meld3
    return given.assign(exception=np.ones(1)) if implied and now["exception"][0] != 1 else given


def _chances(forecast: Table) -> list[float]:
    return [forecast[name][0] for name in chance_names(forecast)]
