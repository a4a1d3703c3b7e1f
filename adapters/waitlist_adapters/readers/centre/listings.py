"""A centre's listings: one row each, with an outcome only where it has a date."""

from collections.abc import Mapping

import attrs
import numpy as np

from waitlist.domain.fields import (
    AT_LISTING_FIELDS,
    EXCEPTION_UNTIL,
    LABS,
    LISTING_FIELDS,
    PERSONAL_FIELDS,
    STATUS_FIELDS,
    UPDATE_FIELDS,
)
from waitlist.domain.outcomes import TRANSPLANTS, WAITING
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import (
    DATE,
    TEXT,
    Column,
    Ints,
    Table,
    Texts,
    blank,
    days_between,
    is_missing,
    pick,
    positions,
)
from waitlist.domain.vocabulary import WORDS, YES_NO, key
from waitlist_adapters.readers.centre.headers import Rank
from waitlist_adapters.readers.centre.survey import ENDINGS, OWNERS
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.centre.updates import (
    OUTCOMES,
    Part,
    deaths_in,
    of_livers,
    read_updates,
    state_values,
    update_values,
    with_plain_labs,
)
from waitlist_adapters.readers.problems import BAD_ROWS, REPEATED_ROWS, Problems
from waitlist_adapters.readers.rows import PLACE, coalesce, first_known, group_numbers, has_values

_SHORTEST_ADULTS_CM = 100
_TRANSPLANTS = np.array([outcome.value for outcome in sorted(TRANSPLANTS, reverse=True)], TEXT)
_OPEN = ["waiting", "active", "inactive", "status_1"]
_EXCEPTION = ["exception", "allocation_score"]
_DEAD = {"dead", "deceased", "died", "expired", *(word for word, yes in YES_NO.items() if yes)}
#: Marks, until a listing's rows are joined, that one of them says it is still waiting.
_SAYS_WAITING = "_waiting"


def read_listings(table: CentreTable, elsewhere: Part) -> Part:
    """Listings, completed by the `details` and `endings` of other tables, and their values."""
    table = of_livers(table)
    for role in filter(table.__contains__, ("status", "phase")):
        unlisted = table.sheet[role].parse(_is_unlisted, np.dtype(bool), blank=False)
        unlisted &= table.sheet["listed_on"].cells.is_null().to_numpy()
        table = table.without(unlisted, "people who are not listed", role)
    identifiers = next(iter(table.owner().values()))
    if "listing_id" in table:
        table.require("listing_id", identifiers)

    names = [
        n for n in LISTING_FIELDS if n != "outcome" and not ("date" in table and n in UPDATE_FIELDS)
    ]
    facts = _person(table, names) | ({} if "date" in table else table.kept())
    rows = table.placed({"listing_id": identifiers} | facts)
    if "listed_on" not in rows:
        rows = rows.assign(listed_on=np.full(len(rows), table.reading.options.extracted_on, DATE))
    if _has_dates(table):  # REDCap and others leave a listing's own columns blank on its later rows
        listed_on, same = rows["listed_on"], group_numbers(rows, ["listing_id"])
        rows = rows.assign(
            listed_on=np.where(
                np.isnat(listed_on), listed_on[first_known(listed_on, same)], listed_on
            )
        )
    table.require("listed_on", rows["listed_on"])

    said = table.sheet["status"].meanings("status")
    # A column that is just a "reason" also says why those who still wait are inactive.
    vague = "outcome" in table and table.survey.found["outcome"].rank is Rank.BY_VALUES
    asked, reason = ~(np.isin(said, _OPEN) & vague), blank(len(table), TEXT)
    reason[asked] = table.sheet["outcome"].take(asked).meanings("status")
    state = np.where(is_missing(said), reason, said)
    rows = _with_endings(
        table, _with_details(rows, elsewhere.details), state, reason, elsewhere.endings
    )
    _check_bodies(table, rows)
    values = _values(table, rows, state)
    return attrs.evolve(values, listings=rows.take(~table.sheet.bad))


def read_patients(table: CentreTable) -> Part:
    """Facts of patients or of their listings' ends, which belong with listings given elsewhere."""
    table = of_livers(table)
    sheet, owner = table.sheet, table.owner()
    facts = _person(table, [n for n in AT_LISTING_FIELDS if n != "patient_id"]) | table.kept()
    outcome = sheet["outcome" if "outcome" in table else "status"].meanings("outcome")
    transplanted = sheet.dates("transplant_date")
    removed_on = np.where(np.isnat(transplanted), sheet.dates("removed_on"), transplanted)
    outcome = np.where(is_missing(outcome) & ~np.isnat(transplanted), _TRANSPLANTS[0], outcome)
    outcome = _by_donor(table, outcome)
    table.require(
        "removed_on", removed_on, ~is_missing(outcome) & np.isnat(sheet.dates("death_date"))
    )
    endings = table.sound(
        owner | {"removed_on": removed_on, "outcome": outcome}, ~np.isnat(removed_on)
    )
    details = table.sound(owner | facts) if facts else Table()
    return Part(details=details, endings=endings, deaths=deaths_in(table, owner))


def one_row_each(listings: Table, problems: Problems, *, count_repeats: bool) -> Table:
    """Join the rows of each listing. They may leave blanks, but not disagree."""
    if not len(listings):
        return listings.drop(_SAYS_WAITING)
    by_patient = listings["listing_id"] == listings.get("patient_id", TEXT)
    relisted = listings.assign(day=np.where(by_patient, listings["listed_on"], blank(1, DATE)))
    groups = group_numbers(relisted, ["listing_id", "day"])
    repeated, disputed = groups != np.arange(len(groups)), np.zeros(len(listings), dtype=bool)
    file, line = (listings[name] for name in PLACE)
    for name, column in listings.drop(*PLACE).columns.items() if repeated.any() else ():
        first = first_known(column, groups)
        rows = np.flatnonzero((column != column[first]) & ~is_missing(column))

        def describe(row: int, name: str = name, first: Ints = first) -> str:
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
    listings = coalesce(listings, groups).take(~doubtful[~repeated])
    waiting = (listings.get(_SAYS_WAITING) == 1) & is_missing(listings.get("outcome", TEXT))
    if waiting.any():
        listings = listings.assign(
            outcome=np.where(waiting, WAITING, listings.get("outcome", TEXT))
        )
    return listings.drop(_SAYS_WAITING)


def listing_of(rows: Table, listings: Table) -> Ints:
    """For each ending, the latest of its owner's listings that began by then; or -1."""
    found = np.full(len(rows), -1)
    order = np.argsort(listings.get("listed_on", DATE), kind="stable").tolist()
    for name in (name for name in reversed(OWNERS) if name in rows and name in listings):
        owned: dict[str, list[int]] = {}
        for listing in order:
            owned.setdefault(listings[name][listing], []).append(listing)
        for row, (owner, day) in enumerate(zip(rows[name], rows["removed_on"], strict=True)):
            begun = [
                one for one in owned.get(owner, ()) if owner and listings["listed_on"][one] <= day
            ]
            found[row] = begun[-1] if begun else found[row]
    return found


def _is_unlisted(text: str) -> bool:
    return bool(WORDS["status"].get(key(text)) == "unlisted")


def _person(table: CentreTable, names: list[str]) -> dict[str, Column]:
    facts = table.fields(names)
    facts |= {name: table.sheet.text(name) for name in PERSONAL_FIELDS if name in table}
    if "birth_year" in table and "birth_date" not in table and "age" not in table:
        facts["birth_year"] = table.sheet.numbers("birth_year")
    if "organ" in table and "multi_organ" not in table:
        organs = table.sheet["organ"].meanings("organ")
        more = {"liver_kidney": "kidney", "liver_other": "other"}
        if any(organ in more for organ in set(organs)):
            facts["multi_organ"] = np.array([more.get(organ) for organ in organs], dtype=TEXT)
    return facts


def _with_details(rows: Table, details: Table) -> Table:
    """Fill a listing's blanks from a table of patients."""
    for owner in (name for name in OWNERS if name in details and name in rows):
        named = details.take(~is_missing(details[owner]))
        named = coalesce(named, group_numbers(named, [owner]))
        row = positions(rows[owner], named[owner])
        for name, column in named.drop(*OWNERS, *PLACE).columns.items():
            own = rows.get(name, column.dtype)
            rows = rows.assign(**{name: np.where(is_missing(own), pick(column, row), own)})
    if "birth_year" in rows:
        year = rows["listed_on"].astype("datetime64[Y]").astype(np.int64) + 1970
        unknown = np.isnan(rows.get("age")) & np.isnat(rows.get("birth_date", DATE))
        rows = rows.assign(age=np.where(unknown, year - rows["birth_year"], rows.get("age")))
    return rows.drop("birth_year")


def _with_endings(
    table: CentreTable, rows: Table, state: Texts, reason: Texts, endings: Table
) -> Table:
    """Complete each outcome and its date from wherever they are given, and report what lacks."""
    sheet, listed_on = table.sheet, rows["listed_on"]
    if not len(endings) and not any(r in table for r in (*ENDINGS, "status", "vital_status")):
        return rows
    outcome = np.where(
        np.isin(reason, OUTCOMES), reason, np.where(np.isin(state, OUTCOMES), state, blank(1, TEXT))
    )
    removed = (state == "removed") | (reason == "removed")
    removed_on, died_on = rows.get("removed_on", DATE), sheet.dates("death_date")

    ends = listing_of(endings, rows) if len(endings) else np.empty(0, np.int64)
    earliest = np.full(len(rows), -1)
    for at in np.lexsort(
        (endings.get("removed_on", DATE), is_missing(endings.get("outcome", TEXT)))
    )[::-1]:
        earliest[ends[at] : ends[at] + 1] = at
    ended_on = pick(endings.get("removed_on", DATE), earliest)
    fits = ~(removed_on < ended_on)
    outcome = np.where(
        is_missing(outcome) & fits, pick(endings.get("outcome", TEXT), earliest), outcome
    )
    removed_on = np.where(np.isnat(removed_on), ended_on, removed_on)

    # A transplant comes first, as a death after it is not on the list.
    for day, outcomes in ((sheet.dates("transplant_date"), _TRANSPLANTS), (died_on, OUTCOMES[:1])):
        relisted = (day < listed_on) & (outcomes is _TRANSPLANTS)
        day = np.where(relisted, blank(1, DATE), day)
        implied = is_missing(outcome) & ~np.isnat(day) & ~(removed_on < day)
        outcome = np.where(implied, outcomes[0], outcome)
        removed_on = np.where(np.isnat(removed_on) & np.isin(outcome, outcomes), day, removed_on)
    outcome = _by_donor(table, outcome)
    ended = ~is_missing(outcome)
    removed_on = np.where(np.isnat(removed_on) & ended, sheet.dates("status_date"), removed_on)

    dated, sound = ~np.isnat(removed_on), ~sheet.bad
    role = "outcome" if "outcome" in table or "status" not in table else "status"
    for needed, lacking in (("removed_on", ended & ~dated), ("outcome", dated & ~ended)):
        if (lacking & sound).any() and needed not in table:
            table.reading.problems.drafts[sheet.faults.file].lacking.append(needed)
    sheet.flag("removed_on", ended & ~dated & sound, "is empty, but an outcome needs its date.")
    why = "is empty or says waiting, but there is a removal date. Say why the listing ended."
    sheet.flag(role, dated & ~ended & sound, why)
    why = "says that the listing ended. Say when and why."
    sheet.flag("status" if "status" in table else role, removed & ~dated & ~ended & sound, why)
    sheet.flag("removed_on", removed_on < listed_on, "is before the listing date. Correct one.")
    dead = sheet["vital_status"].parse(lambda text: key(text) in _DEAD, np.dtype(bool), blank=False)
    why = "says that a candidate who still waits has died. Give the date of death."
    sheet.flag("vital_status", dead & ~ended & ~sheet.bad, why)

    waiting = np.isin(state, _OPEN)
    rows = rows.assign(outcome=outcome, removed_on=removed_on)
    rows = rows.assign(**{_SAYS_WAITING: np.where(waiting, 1, np.nan)})
    return rows.assign(died_on=died_on) if "death_date" in table else rows


def _by_donor(table: CentreTable, outcome: Texts) -> Texts:
    living = table.sheet["donor_type"].meanings("donor_type") == "living"
    return np.where(living & (outcome == _TRANSPLANTS[0]), _TRANSPLANTS[1], outcome)


def _check_bodies(table: CentreTable, rows: Table) -> None:
    age = days_between(rows.get("birth_date", DATE), rows["listed_on"]) / DAYS_PER_YEAR
    ages = LISTING_FIELDS["age"]
    table.sheet["birth_date"].flag(ages.implausible(age), f"gives an age outside {ages.limits}.")
    heights = rows.get("height_cm")[np.fmax(age, rows.get("age")) >= 18]
    if (heights < _SHORTEST_ADULTS_CM).sum() > (heights >= _SHORTEST_ADULTS_CM).sum():
        table.sheet["height_cm"].refuse(
            f"most adults are under {_SHORTEST_ADULTS_CM} cm. "
            'If heights are in inches, rename the column "height (in)".'
        )


def _values(table: CentreTable, rows: Table, state: Texts) -> Part:
    """The labs and statuses beside listings: of a stated day, of the listing's, or current."""
    listing = dict(rows.select(["listing_id", "listed_on"]).columns)
    by_patient = "listing_id" not in table and "patient_id" in table and _has_dates(table)
    whose = {"patient_id" if by_patient else "listing_id": rows["listing_id"]}
    current, changes = _statuses(table, rows, state, whose)
    table = table.dropping("inactive")
    if table.survey.has_any("exception_score", "ends_on"):
        current |= update_values(table, _EXCEPTION)
        table = table.dropping("exception_score", "ends_on", *_EXCEPTION)
    first = _timed_labs(table, "listing")
    table = table.dropping(*(f"listing_{lab}" for lab in LABS))
    updates = [_filled(table, whose | {"date": rows["listed_on"]}, first), changes]

    part = Part()
    undated: dict[str, Column] = {}
    others = [name for name in UPDATE_FIELDS if name not in (*LISTING_FIELDS, *LABS)]
    if "date" in table or table.survey.has_results:
        when = table.moments() if "date" in table else {"date": rows["listed_on"]}
        part = read_updates(table, whose | when)
    elif _has_dates(table):  # each lab has its own
        current |= update_values(table, others)
        labs = [
            role for role in table.sheet.columns if role.removeprefix("current_").startswith(LABS)
        ]
        only = table.holding(**{role: table.sheet[role] for role in labs})
        part = read_updates(only, whose | {"date": blank(len(rows), DATE)})
    else:
        latest = _timed_labs(table, "current")
        table = with_plain_labs(table.dropping(*(f"current_{lab}" for lab in LABS)))
        # What has no word for its time is of the other time than the labs that have one.
        (current if first else undated).update(table.fields(LABS))
        (current if first or latest else undated).update(update_values(table, others))
        current |= latest
    ended = ~np.isnat(rows.get("removed_on", DATE))
    snapshot = Table(current).blanked([*STATUS_FIELDS, EXCEPTION_UNTIL], ended)
    return attrs.evolve(
        part,
        updates=Table.concat([*updates, part.updates]),
        snapshot=_filled(table, listing, snapshot.columns),
        at_listing=_filled(table, listing, undated),
    )


def _has_dates(table: CentreTable) -> bool:
    """Whether the values beside the listings are dated."""
    dates = ("date", *(f"{lab}_date" for lab in LABS))
    return table.survey.has_any(*dates) or table.survey.has_results


def _statuses(
    table: CentreTable, rows: Table, state: Texts, whose: dict[str, Column]
) -> tuple[dict[str, Column], Table]:
    """The current status, unless a listing's rows are its history; and the dated changes."""
    values = state_values(table, state)
    active, same = values["active"], group_numbers(rows, ["listing_id", "listed_on"])
    is_history = bool((np.abs(active - active[first_known(active, same)]) > 0).any())
    role = "date" if is_history and "status_date" not in table else "status_date"
    if role not in table:
        return values, Table()
    since = table.moments(role)
    dated = Table(values).blanked(values, ~(since["date"] >= rows["listed_on"]))
    return {} if is_history else values, _filled(table, whose | since, dated.columns)


def _timed_labs(table: CentreTable, when: str) -> dict[str, Column]:
    labs = [lab for lab in LABS if f"{when}_{lab}" in table]
    return {n: column for lab in labs for n, column in table.field(lab, f"{when}_{lab}").items()}


def _filled(table: CentreTable, keys: Mapping[str, Column], values: Mapping[str, Column]) -> Table:
    given = has_values(table.placed(values))
    return table.sound({**keys, **values}, given) if given.any() else Table()
