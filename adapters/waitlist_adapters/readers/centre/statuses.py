"""What the words of a status say: whether a listing is open, and if it has ended, how."""

import re
from collections.abc import Collection

import numpy as np

from waitlist.domain.contract import UNDECIDED, TableKind
from waitlist.domain.outcomes import ELSEWHERE, Outcome
from waitlist.domain.questions import Question
from waitlist.domain.table import NUMBER, Bools, Column, Floats, Texts, is_missing
from waitlist.domain.vocabulary import meaning
from waitlist.domain.vocabulary.phrases import OPEN_STATUSES, REMOVED, split_score
from waitlist_adapters.readers.centre.table import CentreTable

OUTCOMES = [*(outcome.value for outcome in Outcome), ELSEWHERE]
ENDED = [*OUTCOMES, REMOVED]
TRANSPLANTED = [Outcome.TRANSPLANT.value, Outcome.LIVING_DONOR.value, ELSEWHERE]

_ACTIVE = {"active": 1.0, "exception": 1.0, "status_1": 1.0, "inactive": 0.0}
#: An urgency that is a score, or OPTN's code for one. A bare 7 is the status of being inactive.
_BARE_SCORE = re.compile(r"(?:62(?=\d\d)0?|(?!7$))([6-9]|[1-3]\d|40)")
#: An exception score that is set against the median MELD at transplant, such as "MMaT-3".
_BY_MEDIAN = r"(?i)^\s*mmat\s*(?:([-+])\s*(\d\d?))?\s*$"


def is_any(said: Texts, words: Collection[str]) -> Bools:
    return np.fromiter(map(set(words).__contains__, said.tolist()), bool, len(said))


def has_ended(said: Texts) -> Bools:
    return is_any(said, ENDED)


def of_livers(table: CentreTable) -> CentreTable:
    other = table["organ"].meanings("organ") == "other"
    return table.without(other, "rows of other organs' candidates", "organ")


def statuses_in(table: CentreTable) -> Texts:
    """Each row's status. An urgency such as "1A" or "7" says more of one who is on the list."""

    def meant(text: str) -> str | None:
        return "active" if _BARE_SCORE.fullmatch(text) else meaning("status", text)

    said = table["status"].meanings("status")
    if "urgency" in table:
        asked = is_missing(said) | is_any(said, ("waiting", "active"))
        urgency = table["urgency"].take(asked).translate(meant)
        said[asked] = np.where(is_missing(urgency), said[asked], urgency)
    return said


def reasons_in(table: CentreTable, said: Texts, removed: Bools) -> Texts:
    """What the columns of outcomes and of reasons say.

    A plain "reason" also tells why someone is inactive, so it is read only of the `removed`.
    While rows are being held, an unknown reason counts as censored, so that the listing still ends.
    """
    holding = table.rows.held is not None
    own = table.reporting_to(table.rows.unmarked()) if holding else table
    reasons = own["outcome"].meanings("status")
    if "reason" in table:
        vague = is_missing(reasons) & removed & ~is_any(said, OUTCOMES)
        reasons[vague] = own["reason"].take(vague).meanings("status")
        kinds = table.quietly()["reason"].meanings("status")
        detailed = is_missing(reasons) & (said == TRANSPLANTED[0]) & is_any(kinds, TRANSPLANTED)
        reasons[detailed] = kinds[detailed]
    reasons[own.bad & removed & holding] = Outcome.CENSORED.value
    return reasons


def outcomes_of(said: Texts, reasons: Texts) -> Texts:
    """How each listing ended, by its reason or else by its status."""
    outcome = np.where(is_any(reasons, OUTCOMES), reasons, said)
    outcome[~is_any(outcome, OUTCOMES)] = None
    return outcome


def ending_columns(table: CentreTable, outcome: Texts) -> dict[str, Column]:
    """`outcome` as it is stored, with the kind of donor and the place of a transplant."""
    elsewhere = outcome == ELSEWHERE
    outcome = np.where(elsewhere, TRANSPLANTED[0], outcome)
    if "donor_type" in table:
        grafted = outcome == TRANSPLANTED[0]
        living = table["donor_type"].take(grafted).meanings("donor_type") == "living"
        outcome[np.flatnonzero(grafted)[living]] = TRANSPLANTED[1]
    place = {ELSEWHERE: np.where(elsewhere, 1, np.nan)} if elsewhere.any() else {}
    return {"outcome": outcome, **place}


def state_values(table: CentreTable, said: Texts) -> dict[str, Column]:
    """`active` from the words of a status; and `status_1` or `exception`, if it ever says so."""
    if not table.has_any("status", "urgency", "outcome", "inactive"):
        return {"active": np.full(len(table), np.nan)}
    table.relies_on(inactive := said == "inactive", "status", "urgency")
    # Plain "waiting" means active only where others are said not to be.
    words = _ACTIVE | ({"waiting": 1.0} if table.marks_only_yes("inactive", inactive) else {})
    active = np.array([words.get(word) for word in said.tolist()], dtype=NUMBER)
    values = {"active": np.fmin(active, 1 - table.inactive()) if "inactive" in table else active}
    if "active" in table and table.binding.kind is TableKind.LISTINGS and "date" not in table:
        stated = table["active"].meanings("active", NUMBER)
        wrong = table.disbelieved("active", abs(stated - active) == 1, "status")
        values["active"] = np.where(wrong | np.isnan(stated), values["active"], stated)
    for name in ("status_1", "exception"):
        if name not in table and table.marks_only_yes(name, said == name):
            values[name] = np.where(np.isnan(active), np.nan, said == name)
    scores = np.fmax(*(_scores_in(table, role) for role in ("status", "urgency")))
    if not np.isnan(scores).all():
        values["allocation_score"] = np.where(is_any(said, OPEN_STATUSES), scores, np.nan)
    return values


def _scores_in(table: CentreTable, role: str) -> Floats:
    def score(text: str) -> str | None:
        bare = _BARE_SCORE.fullmatch(text) if role == "urgency" else None
        return bare[1] if bare else split_score(text)[1]

    return table.quietly()[role].parse(score, NUMBER)


def exception_scores(table: CentreTable) -> Floats:
    """The scores that were granted, which may be given against the median MELD at transplant."""
    column, median = table["exception_score"], table.reading.contract.median_meld
    relative, scores = column.matches(_BY_MEDIAN), np.full(len(table), np.nan)
    plain = table.take(~relative).field("allocation_score", "exception_score")
    scores[~relative] = plain["allocation_score"]

    def above_median(text: str) -> int:
        return int("".join(re.findall(_BY_MEDIAN, text)[0]) or 0)

    if median is not None:
        scores[relative] = median + column.take(relative).parse(above_median, NUMBER)
    else:
        why = "is set against the median MELD at transplant. What is your centre's median?"
        column.flag(relative, why, Question("", blank={"median_meld": UNDECIDED}))
    return scores
