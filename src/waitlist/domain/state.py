"""A candidate as known on a given day: listing facts, values carried forward, and scores."""

import numpy as np

from waitlist.domain.fields import (
    AT_LISTING_FIELDS,
    EXCEPTION_UNTIL,
    LAB_NOTES,
    LABS,
    PERSONAL_FIELDS,
    PRESUMED,
    UPDATE_FIELDS,
    kept,
)
from waitlist.domain.history import History
from waitlist.domain.scores import MELD_FAMILY
from waitlist.domain.table import (
    NUMBER,
    Column,
    Dates,
    Ints,
    Table,
    blank,
    days_between,
    is_missing,
    pick,
)

DAYS_PER_YEAR = 365.25


def state_on(history: History, rows: Ints, days: Dates) -> Table:
    """One row for each listing `rows[i]` as known at the close of `days[i]`.

    Columns: `source`, `listing_id`, `on`, `days_waited`; every at-listing field, with `age` as of
    that day beside `age_at_listing` and `female`; the last value of every update field and kept
    column; `<lab>_age` and `dialysis_age` in days, with `lab_age` for the oldest lab; any
    `<lab>_bound`; and the MELD family, capped. Nothing dated after a row's day affects it.
    """
    # A listing has a `referral` only as a kept column of format 0001, which its models may read.
    own = [*AT_LISTING_FIELDS, *PERSONAL_FIELDS, "referral", *kept(history.listings.names)]
    state = person_on(history.listings_on(rows, days, ["source", "listing_id", *own]), days)
    updates, last = history.updates, history.last_update(rows, days)
    first = history.first_update[rows]

    carried: dict[str, Column] = {}
    for name in [*UPDATE_FIELDS, *kept(updates.names)]:
        dtype = UPDATE_FIELDS[name].dtype if name in UPDATE_FIELDS else NUMBER
        origin = last_recorded(updates, name, first, last)
        values = pick(updates[name], origin) if name in updates else blank(len(rows), dtype)
        if name in state:
            values = np.where(origin < 0, state[name], values)
        elif name in PRESUMED:
            values[origin < 0] = PRESUMED[name]
        carried[name] = values
        if name in LABS or name == "dialysis":
            carried[f"{name}_age"] = days_between(pick(updates["date"], origin), days)
        if name in LABS and (bound := LAB_NOTES[name][0]) in updates:
            carried[bound] = pick(updates[bound], origin)

    if EXCEPTION_UNTIL in updates:
        granted = last_recorded(updates, "exception", first, last)
        over = pick(updates[EXCEPTION_UNTIL], granted) < days
        scored_on = pick(updates["date"], last_recorded(updates, "allocation_score", first, last))
        carried["exception"][over] = 0
        carried["allocation_score"][
            over & (scored_on <= pick(updates[EXCEPTION_UNTIL], granted))
        ] = np.nan

    lab_age = np.fmax.reduce([carried[f"{lab}_age"] for lab in LABS])
    state = state.assign(**carried, lab_age=lab_age)
    return state.assign(**{name: score(state) for name, score in MELD_FAMILY.items()})


def last_recorded(updates: Table, name: str, first: Ints, last: Ints) -> Ints:
    """The latest row from `first[i]` to `last[i]` of `updates` that has a `name`, or -1."""
    if name not in updates or not len(updates):
        return np.full(len(last), -1)
    column, found = updates[name], np.maximum(last, -1)
    if len(gaps := is_missing(column[found]).nonzero()[0]):
        known = np.concatenate([[-1], (~is_missing(column)).nonzero()[0]])
        found[gaps] = known[known.searchsorted(found[gaps], "right") - 1]
    return np.where(found >= first, found, -1)


def person_on(facts: Table, days: Dates) -> Table:
    """Rows of at-listing `facts`, with every such field, as they stand on `days`."""
    facts = facts.completed({name: field.dtype for name, field in AT_LISTING_FIELDS.items()})
    listed_on, born, sex = facts["listed_on"], facts["birth_date"], facts["sex"]
    waited, dated = days_between(listed_on, days), ~np.isnat(born)
    computed_bmi = facts["weight_kg"] / (facts["height_cm"] / 100) ** 2
    return facts.assign(
        on=days,
        days_waited=waited,
        age=np.where(dated, _years_between(born, days), facts["age"] + waited / DAYS_PER_YEAR),
        age_at_listing=np.where(dated, _years_between(born, listed_on), facts["age"]),
        female=np.where(is_missing(sex), np.nan, sex == "F"),
        bmi=np.where(np.isnan(facts["bmi"]), computed_bmi, facts["bmi"]),
    )


def _years_between(born: Dates, days: Dates) -> Column:
    """Age in years, which is a whole number exactly on a birthday."""
    if np.isnat(born).all():
        return np.full(len(born), np.nan)
    born_month, month = born.astype("datetime64[M]"), days.astype("datetime64[M]")
    months = (month - born_month) / np.timedelta64(1, "M")
    day_of_month = days_between(month, days) - days_between(born_month, born)
    return (months + day_of_month / 31) / 12
