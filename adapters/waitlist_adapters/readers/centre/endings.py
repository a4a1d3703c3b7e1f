"""How and when each listing ended, from wherever a delivery says it."""

import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.outcomes import ELSEWHERE, Outcome
from waitlist.domain.questions import Choice, Question
from waitlist.domain.table import Bools, Column, Dates, Ints, Table, Texts, is_missing, pick
from waitlist.domain.vocabulary.phrases import OPEN_STATUSES, REMOVED
from waitlist_adapters.readers.centre import statuses
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.kinds import END_DATES, OWNERS
from waitlist_adapters.readers.centre.samples import with_values
from waitlist_adapters.readers.centre.statuses import TRANSPLANTED, has_ended, is_any
from waitlist_adapters.readers.centre.table import CentreTable

#: Marks, until a listing's rows are joined, that one of them says it is still waiting.
SAYS_WAITING = "_waiting"

_STATED_IN = ("status", "urgency", "outcome")
_NEVER = np.datetime64("NaT", "D")


def with_endings(table: CentreTable, rows: Table, endings: Table) -> tuple[Table, Texts]:
    """Listings with their outcomes, and each one's status. `endings` are those of other tables."""
    listed_on, said = rows["listed_on"], statuses.statuses_in(table)
    if not len(endings) and not table.has_any(*END_DATES, *_STATED_IN, "vital_status"):
        return rows, said
    removed_on, stated_in = table.dates("removed_on"), table.first_of(*_STATED_IN)
    removed = has_ended(said) | (is_missing(said) & ~np.isnat(removed_on))
    reason = statuses.reasons_in(table, said, removed)
    state = np.where(is_missing(said), reason, said)
    waiting = is_any(state, OPEN_STATUSES)

    def believed(role: str, days: Dates) -> Dates:
        # A status lags behind the news of a death, if the column is known to hold that.
        likely = role == "death_date" == role_of(table[role].header)
        wrong = table.disbelieved(role, waiting & ~np.isnat(days), stated_in, likely=likely)
        return np.where(wrong, _NEVER, days)

    removed_on = believed("removed_on", removed_on)
    died_on = believed("death_date", table.dates("death_date"))
    transplanted_on = believed("transplant_date", _transplant_days(table, listed_on))
    reason[table.disbelieved("outcome", waiting & has_ended(reason), stated_in)] = None
    outcome = statuses.outcomes_of(said, reason)
    if len(endings):
        how, ended_on = _earliest(endings, rows)
        outcome = np.where(is_missing(outcome) & ~(removed_on < ended_on), how, outcome)
        removed_on = np.where(np.isnat(removed_on), ended_on, removed_on)

    # A transplant comes first, as a death after it is not on the list.
    for day, outcomes in ((transplanted_on, TRANSPLANTED), (died_on, [Outcome.DEATH.value])):
        outcome[is_missing(outcome) & ~np.isnat(day) & ~(removed_on < day)] = outcomes[0]
        removed_on = np.where(np.isnat(removed_on) & is_any(outcome, outcomes), day, removed_on)
    undated = np.isnat(removed_on) & ~is_missing(outcome)
    removed_on = np.where(undated, table.dates("status_date"), removed_on)
    _check(table, outcome, removed_on, (state == REMOVED) | (reason == REMOVED))
    table.flag("removed_on", removed_on < listed_on, "is before the listing date. Correct one.")

    columns = {"removed_on": removed_on, SAYS_WAITING: np.where(waiting, 1, np.nan)}
    if "death_date" in table:
        columns["died_on"] = died_on
    if "transplant_date" in table:
        theirs = is_any(outcome, TRANSPLANTED) & (transplanted_on <= removed_on)
        columns["transplanted_on"] = np.where(theirs, transplanted_on, _NEVER)
    return rows.assign(**statuses.ending_columns(table, outcome), **columns), state


def endings_apart(table: CentreTable) -> dict[str, Column]:
    """The `removed_on` and `outcome` of each row of a table that holds no listings."""
    said, removed_on = statuses.statuses_in(table), table.dates("removed_on")
    reasons = statuses.reasons_in(table, said, has_ended(said) | ~np.isnat(removed_on))
    outcome, transplanted_on = statuses.outcomes_of(said, reasons), _transplant_days(table, _NEVER)
    outcome[is_missing(outcome) & ~np.isnat(transplanted_on)] = TRANSPLANTED[0]
    removed_on = np.where(np.isnat(transplanted_on), removed_on, transplanted_on)
    table.require("removed_on", removed_on, ~is_missing(outcome) & ~table["death_date"].filled)
    return {"removed_on": removed_on, **statuses.ending_columns(table, outcome)}


def listing_of(endings: Table, listings: Table) -> Ints:
    """For each ending, the latest of its owner's listings that began by then; or -1."""
    found = np.full(len(endings), -1)
    order = np.argsort(recorded(listings, "listed_on"), kind="stable").tolist()
    for name in (name for name in reversed(OWNERS) if name in endings and name in listings):
        owned: dict[str, list[int]] = {}
        for listing in order:
            owned.setdefault(listings[name][listing], []).append(listing)
        for row, (owner, day) in enumerate(zip(endings[name], endings["removed_on"], strict=True)):
            begun = [at for at in owned.get(owner, ()) if listings["listed_on"][at] <= day]
            found[row] = begun[-1] if begun and owner else found[row]
    return found


def _earliest(endings: Table, listings: Table) -> tuple[Texts, Dates]:
    """The outcome and day of each listing's earliest ending, or of the earliest that says why."""
    ends, earliest = listing_of(endings, listings), np.full(len(listings), -1)
    for at in np.lexsort((endings["removed_on"], is_missing(endings["outcome"])))[::-1]:
        earliest[ends[at] : ends[at] + 1] = at
    how = np.where(recorded(endings, ELSEWHERE) == 1, ELSEWHERE, endings["outcome"])
    return pick(how, earliest), pick(endings["removed_on"], earliest)


def _transplant_days(table: CentreTable, listed_on: Dates | np.datetime64) -> Dates:
    """A transplant before the listing was an earlier one, and one after the extract is booked."""
    days = table.dates("transplant_date")
    booked = days > np.datetime64(table.reading.day)
    table.count(booked, "transplant dates that are still to come")
    return np.where(booked | (days < listed_on), _NEVER, days)


def _columns_for_the_reason(table: CentreTable) -> tuple[Choice, ...]:
    binding = table.binding
    unread = [] if table.has_any("outcome", "reason") else with_values(binding.unread)
    return tuple(
        binding.choice(repr(one.header), columns={"outcome": one.header})
        for one in unread
        if one.shape != "dates"
    )


def _check(table: CentreTable, outcome: Texts, removed_on: Dates, removed: Bools) -> None:
    ended, dated, sound = ~is_missing(outcome), ~np.isnat(removed_on), ~table.bad
    role = table.first_of("outcome", "reason", "status", "outcome")
    table.flag("removed_on", ended & ~dated & sound, "is empty, but an outcome needs its date.")
    unexplained = dated & ~ended & sound
    if unexplained.any() and (choices := _columns_for_the_reason(table)):
        why = "gives no reason for a removal. Which column says why a listing ended?"
        table.rows.flag(table[role].header, unexplained, why, Question("", choices))
    else:
        why = "gives no reason, but there is a removal date. Say why the listing ended."
        table.flag(role, unexplained, why)
    why = "says that the listing ended. Say when and why."
    table.flag(table.first_of("status", role), removed & ~dated & ~ended & sound, why)
    dead = table["vital_status"].meanings("vital_status") == 1
    why = "says that a candidate who still waits has died. Give the date of death."
    table.flag("vital_status", dead & ~ended & ~table.bad, why)
