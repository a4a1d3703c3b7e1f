"""Who was transplanted, for how long they were then followed, and how that ended."""

from datetime import date

import attrs
import numpy as np

from waitlist.domain.events import CONTACT, GRAFT_FAILURE
from waitlist.domain.features import features_on
from waitlist.domain.fields import DEATHS_KNOWN_UNTIL, recorded
from waitlist.domain.history import History
from waitlist.domain.landmarks import without_hindsight
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import (
    DATE,
    NUMBER,
    Bools,
    Dates,
    Floats,
    Ints,
    Table,
    blank,
    days_between,
    factorize,
    find_sorted,
    run_starts,
)

#: The chance of being alive by days after the operation, from which every model starts.
PUBLISHED_SURVIVAL = {91: 0.953, 365: 0.899, 1826: 0.773, 3653: 0.708}
PUBLISHED_SOURCE = (
    "OPTN/SRTR Annual Report, Table 9.14b: unadjusted patient survival after living-donor liver "
    "transplants in the United States, 1996 to 2006"
)

#: The features of a recipient that a model of life after transplant is given. Race is not one.
INPUTS = (
    *("on", "age", "female", "bmi", "diagnosis", "diabetes", "hcc", "hcv", "previous_transplant"),
    *("bilirubin", "inr", "creatinine", "sodium", "albumin", "dialysis", "median_lab_age"),
    *("ascites", "encephalopathy", "karnofsky", "medical_condition", "status_1", "exception"),
    *("urgency_points", "severity_smoothed", "lasting_score_rise", "days_waited"),
)

#: Registries ask for a visit each year, and it may come a little late.
_LONGEST_BETWEEN_VISITS = 400
_FEWEST_TO_TELL, _A_LIFETIME = 10, 40_000
_NEVER = np.datetime64("NaT", "D")


def transplants(history: History, on: date | None = None) -> Table:
    """A row for each transplant, with its follow-up as known at the close of `on`.

    | Column | Meaning |
    |---|---|
    | `listing` | Its row in `history.listings` |
    | `transplanted_on`, `living_donor`, `donor_age`, `dcd` | The operation |
    | `days`, `died` | Days to death, or else to the last day known alive |
    | `graft_days`, `graft_lost` | Likewise, to the first of failure, retransplant and death |
    | `missed_days` | Days for which a living recipient should have been seen, and was not |
    | `followed` | False where the source does not follow its recipients |

    Nobody is alive beyond their last contact. Where the source declares its deaths complete until
    a date, everyone is followed to that date and no further. A source that declares none, and has
    no contact for most of those who lived, would show only its deaths. Its rows have 0 days and no
    events. A transplant that closed two listings of one patient has one row.
    """
    listings, last = with_patients_follow_up(history).listings, np.datetime64(on, "D")
    rows = np.flatnonzero(_is_transplanted(listings) & ~(recorded(listings, "removed_on") > last))
    operated = recorded(listings, "removed_on")
    rows = rows[np.lexsort((recorded(listings, "transplanted_elsewhere")[rows] == 1, operated[rows],
                            history.patient[rows]))]  # fmt: skip
    rows = np.sort(rows[run_starts(history.patient[rows], operated[rows])])
    listings, operated = listings.take(rows), operated[rows]
    died_on, failed_on = recorded(listings, "died_on"), recorded(listings, "graft_failed_on")
    seen_on, declared = recorded(listings, "last_seen_on"), recorded(listings, DEATHS_KNOWN_UNTIL)

    source, lived = factorize(listings["source"])[0], np.isnat(died_on)
    in_contact = np.bincount(source, lived & (seen_on > operated))
    followed = ~np.isnat(declared) | (2 * in_contact > np.bincount(source, lived))[source]
    end = np.where(
        np.isnat(declared), np.where(lived, seen_on, died_on), np.fmin(declared, died_on)
    )
    end = np.where(followed & (end >= operated), end, operated)
    missed = np.zeros(len(rows), np.int64)
    for own in (np.isnat(declared) & (source == one) for one in np.unique(source)):
        reach, missed[own & lived] = _reach(operated[own & lived], end[own & lived])
        end[own] = np.minimum(end[own], operated[own] + reach)
    end = np.fmin(end, last)
    died = followed & (died_on <= end)
    lost = died | (followed & (failed_on <= end))
    return Table(
        {
            "listing": rows,
            "transplanted_on": operated,
            "living_donor": recorded(listings, "outcome") == Outcome.LIVING_DONOR.value,
            **{name: _numbers(listings, name) for name in ("donor_age", "dcd")},
            "days": days_between(operated, end).astype(np.int64),
            "died": died,
            "graft_days": days_between(operated, np.fmin(end, failed_on)).astype(np.int64),
            "graft_lost": lost,
            "followed": followed,
            "missed_days": missed,
        }
    )


def _reach(operated: Dates, seen_on: Dates) -> tuple[int, Ints]:
    """The days after a transplant for which a source sees most of its living; and those missed.

    Beyond that it would show its deaths and too few of its survivors, as if it saw nobody at all.
    """
    seen = (seen_on - operated).astype(np.int64)
    latest = seen_on.astype(np.int64).max(initial=0)
    due = latest - operated.astype(np.int64) - _LONGEST_BETWEEN_VISITS
    days = np.unique(seen[seen < due])
    could, did = (
        len(own) - np.searchsorted(np.sort(own), days, side="right")
        for own in (due, np.minimum(seen, due))
    )
    reach = int(days[(2 * did < could) & (could >= _FEWEST_TO_TELL)].min(initial=_A_LIFETIME))
    return reach, (np.minimum(due, reach) - seen).clip(0)


def published_hazard(days: Ints) -> Floats:
    """The cumulative hazard of `PUBLISHED_SURVIVAL`, at a constant rate between its days."""
    return np.interp(days, [0, *PUBLISHED_SURVIVAL], -np.log([1, *PUBLISHED_SURVIVAL.values()]))


def closing_day(operations: Table) -> date | None:
    """The last day up to which four in five of the recipients who still attend have been seen.

    A death is heard of at once, but the living only at their next visit. So the months after this
    day hold their deaths and too few of their survivors, and are no fair sample to learn from.
    """
    living = operations.take(~operations["died"] & (operations["days"] > 0))
    seen = np.sort(living["transplanted_on"] + living["days"])
    recent = seen[seen >= seen[-1] - _LONGEST_BETWEEN_VISITS] if len(seen) else seen
    return recent[len(recent) // 5].item() if len(recent) else None


def at_operation(history: History, operations: Table) -> Table:
    """The `INPUTS` and the donor of some rows of `transplants`.

    The recipient is as known on the day before, as a lab of that day may follow the operation.
    """
    rows = operations["listing"]
    eve = np.maximum(operations["transplanted_on"] - 1, history.listings["listed_on"][rows])
    donors = {
        name: operations[name].astype(NUMBER) for name in ("living_donor", "donor_age", "dcd")
    }
    return features_on(without_hindsight(history), rows, eve).select(INPUTS).assign(**donors)


def with_patients_follow_up(history: History, events: Table | None = None) -> History:
    """The history in which each transplanted listing has all that is known of its patient.

    A later listing shows that the patient was alive, and may hold their death. A retransplant ends
    the graft before it. `events` are the store's, of the listings in `history`.
    """
    listings, patient = history.listings, history.patient
    grafted = _is_transplanted(listings)
    if not grafted.any():
        return history
    ended, outcome = listings["removed_on"], listings["outcome"]
    operated = np.where(grafted, ended, _NEVER)
    failed_on = _since(recorded(listings, "graft_failed_on"), operated)
    seen_on = np.fmax(recorded(listings, "last_seen_on"), np.fmax(operated, listings["listed_on"]))
    if events is not None and len(events):
        row, kind = find_sorted(events["key"], listings["key"]), events["kind"]
        np.fmax.at(seen_on, row[kind == CONTACT.name], events["date"][kind == CONTACT.name])
        fails = (kind == GRAFT_FAILURE.name) & (events["date"] >= operated[row])
        np.fmin.at(failed_on, row[fails], events["date"][fails])

    order = np.flatnonzero(grafted)[np.lexsort((ended[grafted], patient[grafted]))]
    again = (np.diff(patient[order]) == 0) & (np.diff(ended[order]).astype(int) > 0)
    np.fmin.at(failed_on, order[:-1][again], ended[order[1:]][again])
    died_on = np.where(outcome == Outcome.DEATH.value, ended, recorded(listings, "died_on"))
    known = {
        "died_on": _since(_by_patient(np.fmin, died_on, patient), operated),
        "last_seen_on": _by_patient(np.fmax, np.fmax(seen_on, failed_on), patient),
        "graft_failed_on": failed_on,
    }
    if "last_seen_on" not in listings and not (events is not None and len(events)):
        del known["last_seen_on"]  # a source that records no contacts gains none here
    columns = {n: np.where(grafted, days, recorded(listings, n)) for n, days in known.items()}
    return attrs.evolve(history, listings=listings.assign(**columns))


def _is_transplanted(listings: Table) -> Bools:
    outcome = recorded(listings, "outcome")
    return (outcome == Outcome.TRANSPLANT.value) | (outcome == Outcome.LIVING_DONOR.value)


def _since(days: Dates, operated: Dates) -> Dates:
    """A date before the operation is not of this graft."""
    return np.where(days >= operated, days, _NEVER)


def _by_patient(choose: np.ufunc, days: Dates, patient: Ints) -> Dates:
    chosen = blank(patient.max() + 1, DATE)
    choose.at(chosen, patient, days)
    return chosen[patient]


def _numbers(listings: Table, name: str) -> np.ndarray:
    """Before these names were built in, a user's own text could be kept under them."""
    values = recorded(listings, name)
    return values if values.dtype == NUMBER else blank(len(values), NUMBER)
