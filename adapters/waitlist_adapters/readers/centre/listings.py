"""A centre's listings: one row each, with an outcome only where it has a date."""

import numpy as np

from waitlist.domain.fields import LISTING_FIELDS
from waitlist.domain.outcomes import Outcome
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import DATE, TEXT, Table, days_between, is_missing
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.problems import BAD_ROWS, REPEATED_ROWS, Problems
from waitlist_adapters.readers.rows import PLACE, coalesce, first_known, group_numbers

#: Columns that date an outcome. A transplant comes first, as a death after it is not on the list.
OUTCOME_DATES = {
    "transplant_date": (Outcome.TRANSPLANT, Outcome.LIVING_DONOR),
    "death_date": (Outcome.DEATH,),
}

_SHORTEST_ADULTS_CM = 100


def checked_listings(table: CentreTable, rows: Table) -> Table:
    """`rows` with outcomes completed, after reporting facts that contradict each other."""
    rows, sheet = _with_dated_outcomes(table, rows), table.sheet
    listed_on, removed_on = rows["listed_on"], rows.get("removed_on", DATE)
    table.require("listed_on", listed_on)

    ended, dated = ~is_missing(rows.get("outcome", TEXT)), ~np.isnat(removed_on)
    sound = ~sheet.bad
    sheet.flag("removed_on", ended & ~dated & sound, "is empty, but an outcome needs its date.")
    why = "is empty or says waiting, but there is a removal date. Say why the listing ended."
    sheet.flag("outcome", dated & ~ended & sound, why)
    sheet.flag("removed_on", removed_on < listed_on, "is before the listing date. Correct one.")

    age = days_between(rows.get("birth_date", DATE), listed_on) / DAYS_PER_YEAR
    ages = LISTING_FIELDS["age"]
    sheet["birth_date"].flag(ages.implausible(age), f"gives an age outside {ages.limits}.")
    heights = rows.get("height_cm")[np.fmax(age, rows.get("age")) >= 18]
    if (heights < _SHORTEST_ADULTS_CM).sum() > (heights >= _SHORTEST_ADULTS_CM).sum():
        sheet["height_cm"].refuse(
            f"most adults are under {_SHORTEST_ADULTS_CM} cm. "
            'If heights are in inches, rename the column "height (in)".'
        )
    return rows


def one_row_each(listings: Table, problems: Problems, *, count_repeats: bool) -> Table:
    """Join the rows of each listing. They may leave blanks, but not disagree."""
    groups = group_numbers(listings, ["listing_id"])
    repeated = groups != np.arange(len(groups))
    if not repeated.any():
        return listings
    disputed = np.zeros(len(listings), dtype=bool)
    file, line = (listings[name] for name in PLACE)
    for name, column in listings.drop(*PLACE).columns.items():
        first = first_known(column, groups)
        rows = np.flatnonzero((column != column[first]) & ~is_missing(column))

        def describe(row: int, name: str = name, first: np.ndarray = first) -> str:
            return (
                f"{file[row]}, line {line[row]}, {name}: differs from {file[first[row]]}, line "
                f"{line[first[row]]}, with the same listing_id. Make them agree, or renumber one."
            )

        problems.bad_rows(rows[~disputed[rows]], describe, name)
        disputed[rows] = True
    doubtful = np.isin(groups, groups[disputed])
    problems.left_out[BAD_ROWS] += int(doubtful.sum())
    if count_repeats:
        problems.left_out[REPEATED_ROWS] += int((repeated & ~doubtful).sum())
    return coalesce(listings, groups).take(~doubtful[~repeated])


def _with_dated_outcomes(table: CentreTable, rows: Table) -> Table:
    """Take an outcome, or its date, from columns such as "date of death"."""
    for name, outcomes in OUTCOME_DATES.items():
        if name in table:
            day = table.sheet.dates(name)
            outcome, removed_on = rows.get("outcome", TEXT), rows.get("removed_on", DATE)
            implied = is_missing(outcome) & ~np.isnat(day) & ~(removed_on < day)
            outcome = np.where(implied, outcomes[0].value, outcome)
            undated = np.isnat(removed_on) & np.isin(outcome, np.array(outcomes, dtype=TEXT))
            rows = rows.assign(outcome=outcome, removed_on=np.where(undated, day, removed_on))
    return rows
