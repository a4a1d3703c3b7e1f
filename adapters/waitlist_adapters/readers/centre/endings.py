"""How and when each listing ended, from wherever a delivery says it."""

import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import Bools, Dates, Ints, Table, Texts, is_missing, pick
from waitlist.domain.vocabulary.phrases import ELSEWHERE, OPEN_STATUSES, REMOVED
from waitlist_adapters.readers.centre import statuses
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.kinds import ENDINGS, OWNERS
from waitlist_adapters.readers.centre.statuses import OUTCOMES, TRANSPLANTED, is_any
from waitlist_adapters.readers.centre.table import CentreTable

#: Marks, until a listing's rows are joined, that one of them says it is still waiting.
SAYS_WAITING = "_waiting"

_NEVER = np.datetime64("NaT", "D")


def with_endings(table: CentreTable, rows: Table, endings: Table) -> tuple[Table, Texts]:
    """Listings with their outcomes, and each one's status. `endings` are those of other tables."""
    sheet, listed_on, said = table.sheet, rows["listed_on"], statuses.statuses_in(table)
    if not len(endings) and not table.has_any(*ENDINGS, "status", "urgency", "vital_status"):
        return rows, said
    removed_on = sheet.dates("removed_on")
    removed = statuses.has_ended(said) | (is_missing(said) & ~np.isnat(removed_on))
    reason = statuses.reasons_in(table, said, removed)
    state = np.where(is_missing(said), reason, said)
    waiting = is_any(state, OPEN_STATUSES)
    stated_in = next(filter(table.__contains__, ("status", "urgency")), "outcome")

    def believed(role: str, days: Dates) -> Dates:
        against = waiting & ~np.isnat(days)
        # A status lags behind the news of a death, if the column is known to hold that.
        likely = role == "death_date" == role_of(sheet[role].header)
        wrong = table.disbelieved(role, against, stated_in, likely=likely)
        return np.where(wrong, _NEVER, days)

    removed_on = believed("removed_on", removed_on)
    died_on = believed("death_date", sheet.dates("death_date"))
    transplanted_on = believed("transplant_date", _transplant_days(table, listed_on))
    reason[table.disbelieved("outcome", waiting & statuses.has_ended(reason), stated_in)] = None
    outcome = np.where(is_any(reason, OUTCOMES), reason, state)
    outcome[~is_any(outcome, OUTCOMES)] = None
    outcome, removed_on = _completed(outcome, removed_on, endings, rows)

    # A transplant comes first, as a death after it is not on the list.
    for day, outcomes in ((transplanted_on, TRANSPLANTED), (died_on, [Outcome.DEATH.value])):
        outcome[is_missing(outcome) & ~np.isnat(day) & ~(removed_on < day)] = outcomes[0]
        removed_on = np.where(np.isnat(removed_on) & is_any(outcome, outcomes), day, removed_on)
    undated = np.isnat(removed_on) & ~is_missing(outcome)
    removed_on = np.where(undated, sheet.dates("status_date"), removed_on)
    _check(table, outcome, removed_on, (state == REMOVED) | (reason == REMOVED))
    sheet.flag("removed_on", removed_on < listed_on, "is before the listing date. Correct one.")

    columns = {"removed_on": removed_on, SAYS_WAITING: np.where(waiting, 1, np.nan)}
    if "death_date" in table:
        columns["died_on"] = died_on
    if "transplant_date" in table:
        theirs = is_any(outcome, TRANSPLANTED) & (transplanted_on <= removed_on)
        columns["transplanted_on"] = np.where(theirs, transplanted_on, _NEVER)
    return rows.assign(**statuses.ending_columns(table, outcome), **columns), state


def _transplant_days(table: CentreTable, listed_on: Dates | np.datetime64) -> Dates:
    """A transplant before the listing was an earlier one, and one after the extract is booked."""
    days = table.sheet.dates("transplant_date")
    booked = days > np.datetime64(table.reading.day)
    table.reading.problems.left_out["transplant dates that are still to come"] += int(booked.sum())
    return np.where(booked | (days < listed_on), _NEVER, days)


def _completed(
    outcome: Texts, removed_on: Dates, endings: Table, rows: Table
) -> tuple[Texts, Dates]:
    """With the earliest ending that another table gives, or the earliest that says why."""
    if not len(endings):
        return outcome, removed_on
    ends, earliest = listing_of(endings, rows), np.full(len(rows), -1)
    for at in np.lexsort((endings["removed_on"], is_missing(endings["outcome"])))[::-1]:
        earliest[ends[at] : ends[at] + 1] = at
    how = np.where(recorded(endings, "transplanted_elsewhere") == 1, ELSEWHERE, endings["outcome"])
    ended_on = pick(endings["removed_on"], earliest)
    outcome = np.where(is_missing(outcome) & ~(removed_on < ended_on), pick(how, earliest), outcome)
    return outcome, np.where(np.isnat(removed_on), ended_on, removed_on)


def _check(table: CentreTable, outcome: Texts, removed_on: Dates, removed: Bools) -> None:
    sheet, ended, dated = table.sheet, ~is_missing(outcome), ~np.isnat(removed_on)
    role, sound = (
        next(filter(table.__contains__, ("outcome", "reason", "status")), "outcome"),
        ~sheet.bad,
    )
    sheet.flag("removed_on", ended & ~dated & sound, "is empty, but an outcome needs its date.")
    why = "is empty or says waiting, but there is a removal date. Say why the listing ended."
    sheet.flag(role, dated & ~ended & sound, why)
    why = "says that the listing ended. Say when and why."
    sheet.flag("status" if "status" in table else role, removed & ~dated & ~ended & sound, why)
    dead = sheet["vital_status"].meanings("vital_status") == 1
    why = "says that a candidate who still waits has died. Give the date of death."
    sheet.flag("vital_status", dead & ~ended & ~sheet.bad, why)


def endings_apart(table: CentreTable) -> dict[str, np.ndarray]:
    """The `removed_on` and `outcome` of each row of a table that holds no listings."""
    said, removed_on = statuses.statuses_in(table), table.sheet.dates("removed_on")
    reason = statuses.reasons_in(table, said, statuses.has_ended(said) | ~np.isnat(removed_on))
    outcome = np.where(is_any(reason, OUTCOMES), reason, said)
    outcome[~is_any(outcome, OUTCOMES)] = None
    transplanted_on = _transplant_days(table, _NEVER)
    outcome[is_missing(outcome) & ~np.isnat(transplanted_on)] = TRANSPLANTED[0]
    removed_on = np.where(np.isnat(transplanted_on), removed_on, transplanted_on)
    table.require(
        "removed_on", removed_on, ~is_missing(outcome) & ~table.sheet["death_date"].filled
    )
    return {"removed_on": removed_on, **statuses.ending_columns(table, outcome)}


def listing_of(rows: Table, listings: Table) -> Ints:
    """For each ending, the latest of its owner's listings that began by then; or -1."""
    found = np.full(len(rows), -1)
    order = np.argsort(recorded(listings, "listed_on"), kind="stable").tolist()
    for name in (name for name in reversed(OWNERS) if name in rows and name in listings):
        owned: dict[str, list[int]] = {}
        for listing in order:
            owned.setdefault(listings[name][listing], []).append(listing)
        for row, (owner, day) in enumerate(zip(rows[name], rows["removed_on"], strict=True)):
            theirs = owned.get(owner, ()) if owner else ()
            begun = [one for one in theirs if listings["listed_on"][one] <= day]
            found[row] = begun[-1] if begun else found[row]
    return found
