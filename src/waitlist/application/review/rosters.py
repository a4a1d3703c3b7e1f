"""The list and the worklists as sections of the report, each with its rule in words."""

from waitlist.application.review.board import PUBLISHED_RISK, Board
from waitlist.application.wording import number
from waitlist.domain.ports.pages import Roster, RosterColumn, Section
from waitlist.domain.recertification import Recertification

_LISTING = RosterColumn("listing_id", "Listing", "listing")
_AGE = RosterColumn("age", "Age", "whole", minor=True)
_SEX = RosterColumn("sex", "Sex", "text", minor=True)
_BLOOD_TYPE = RosterColumn("blood_type", "Blood type", "text", choose="Blood type", minor=True)
_DIAGNOSIS = RosterColumn("diagnosis", "Diagnosis", "text", choose="Diagnosis", minor=True)
_STATUS = RosterColumn("status", "Status", "text", choose="Status", minor=True)
_MELD = RosterColumn("meld3", "MELD 3.0", "whole")
_MELD_CHANGE = RosterColumn("meld3_change", "MELD change", "signed", minor=True)
_FLAGS = RosterColumn("flags", "Flags", "flags")


def the_list(board: Board) -> Section:
    columns = [_LISTING, *_whose(board), _AGE, _SEX, _BLOOD_TYPE, _DIAGNOSIS, _STATUS, _MELD]
    if board.since:
        columns.append(_MELD_CHANGE)
    if board.snapshot.served:
        transplant = _chance(board, "transplant", "Transplant")
        columns += [_death(board), *_death_change(board), transplant]
        note = "Death includes removal as too sick, and transplant includes living donors."
    else:
        columns.append(
            RosterColumn(PUBLISHED_RISK, "Death in 90 days without transplant", "chance")
        )
        note = "The risk is the one published for MELD 3.0, were nobody transplanted."
    if board.since:
        note += f" Changes are since run {board.since.id} of {board.since.on}."
    note += " Choose a heading to sort, or a listing to open its page."
    roster = Roster("The list", board.waiting(), [*columns, _FLAGS], "Nobody is waiting.", note)
    return Section("The list", [roster])


def worklist(board: Board) -> Section:
    rules = board.rules
    columns = [
        *(_LISTING, *_whose(board), _AGE, _BLOOD_TYPE, _STATUS, _MELD, _death(board)),
        _chance(board, "meld3_risk", "MELD’s published risk", minor=True),
        _chance(board, "deceased_donor", "Deceased donor"),
        RosterColumn("referral", "Reason", "text", choose="Reason", minor=True),
        _FLAGS,
    ]
    rule = (
        f"Candidates whose chance of death within {rules.day} days is at least "
        f"{100 * rules.high_death:g}%, and who either have at most a {100 * rules.low_access:g}% "
        f"chance of a deceased-donor organ in that time, or have at least {rules.understated:g} "
        "times the risk published for their MELD 3.0."
    )
    note = (
        "Living donors do not count as access to an organ. The published risk is that of 90 days "
        f"without transplant, carried to {rules.day} days at a constant rate."
    )
    title = "Living-donor worklist"
    return Section(
        title, [rule, Roster(title, board.worklist(), columns, "Nobody meets the rule.", note)]
    )


def labs_due(board: Board) -> Section:
    columns = [
        *(_LISTING, *_whose(board), _STATUS, _MELD),
        RosterColumn("labs", "Labs", "text", choose="Labs"),
        RosterColumn("oldest_lab_on", "Oldest lab", "date", minor=True),
        RosterColumn("interval", "Valid for, days", "whole", minor=True),
        RosterColumn("due_on", "Due", "date"),
        RosterColumn("days_left", "Days left", "whole"),
    ]
    rule = (
        f"Labs that are overdue, are incomplete, or fall due within {board.rules.due_within} days, "
        "counted from the oldest of the five."
    )
    note = _intervals(board.rules.recertification)
    title = "Labs due"
    return Section(
        title, [rule, Roster(title, board.labs_due(), columns, "No labs are due.", note)]
    )


def rising(board: Board) -> Section:
    title, rules, since = "Rising risk", board.rules, board.since
    if since is None:
        return Section(title, ["There is no earlier run to compare with."])
    columns = [_LISTING, *_whose(board), _AGE, _DIAGNOSIS, _STATUS, _MELD, _MELD_CHANGE]
    rule = f"Since run {since.id} of {since.on}, MELD 3.0 has risen by {rules.meld3_rise} or more"
    note = ""
    if board.snapshot.served and since.model_id and rules.day in since.days:
        before = RosterColumn(
            f"{board.column('death')}_before", "Death before", "chance", minor=True
        )
        columns += [before, _death(board), *_death_change(board)]
        rule += (
            f", or the chance of death within {rules.day} days by at least "
            f"{number(100 * rules.rise, 1)} percentage points"
        )
        if since.model_id != board.snapshot.run.model_id:
            note = "That run had another model, which explains part of each change."
    roster = Roster(
        title, board.rising(), [*columns, _FLAGS], "Nobody’s risk has risen so far.", note
    )
    return Section(title, [f"{rule}.", roster])


def _whose(board: Board) -> list[RosterColumn]:
    """The source and the centre, where the list has several."""
    return [
        RosterColumn(name, name.capitalize(), "text", choose=name.capitalize(), minor=True)
        for name in ("source", "centre")
        if len(set(board.table[name])) > 1
    ]


def _chance(board: Board, outcome: str, heading: str, *, minor: bool = False) -> RosterColumn:
    heading = f"{heading} in {board.rules.day}\N{NO-BREAK SPACE}days"
    return RosterColumn(board.column(outcome), heading, "chance", minor=minor)


def _death(board: Board) -> RosterColumn:
    return _chance(board, "death", "Death")


def _death_change(board: Board) -> list[RosterColumn]:
    change = RosterColumn(f"{board.column('death')}_change", "Change, points", "change")
    return [change] if board.since else []


def _intervals(table: Recertification) -> str:
    bands = sorted(table.intervals.items(), reverse=True)
    valid = ", ".join(f"{days} days from MELD 3.0 of {lowest}" for lowest, days in bands)
    return (
        f"Labs are valid for {valid}; for {table.status_1} days in status 1; and otherwise for at "
        f"least {table.shortest_under_18} days under age 18."
    )
