"""Tables of what happened: dialysis treatments, exceptions, changes of status, or several kinds."""

import numpy as np

from waitlist.domain.contract import TableKind
from waitlist.domain.events import CONTINUOUS_DIALYSIS, DIALYSIS, EVENT_KINDS, EXCEPTION, HOLD
from waitlist.domain.extract import Extract
from waitlist.domain.fields import UPDATE_FIELDS, recorded
from waitlist.domain.result import Status
from waitlist.domain.table import TEXT, Bools, Column, Floats, Table, Texts, blank, run_starts
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre import statuses
from waitlist_adapters.readers.centre.headers import words_of
from waitlist_adapters.readers.centre.kinds import OWNERS
from waitlist_adapters.readers.centre.results import marked_by
from waitlist_adapters.readers.centre.table import CentreTable, seconds_of
from waitlist_adapters.readers.rows import group_numbers, has_values, in_dispute

_NO_EVENT = "other"
_BY_MODALITY = {"continuous": CONTINUOUS_DIALYSIS.name, "none": _NO_EVENT}
_TAKEN_BACK = {"test": "active", "status": Status.CANCELLED.value}
_OF_STATUS = ("status", "urgency", "active", "inactive")


def read_events(table: CentreTable) -> Extract:
    """A row for each event. One that did not happen takes back what was said of its day before."""
    table, kinds = _with_kinds(statuses.of_livers(table))
    ended = (table["decision"].meanings("decision") == "ended") & (kinds == EXCEPTION.name)
    hours = np.fmax(table.numbers("hours"), table.numbers("minutes") / 60)
    void = did_not_happen(table) | (ended & ~table["date"].filled) | (hours == 0)
    table.count(void, "events that were missed, refused or cancelled")
    over = (table.dates("ends_on") <= np.datetime64(table.reading.day)) | table["days"].filled
    why = "says that the exception has ended, but not when. Give its last day."
    table["decision"].flag(ended & ~over & ~void, why)

    if table.binding.kind is TableKind.DIALYSIS:
        _check_single(table, (kinds == DIALYSIS.name) & np.isnan(hours) & ~void)
    value, continuous = table.numbers("value"), kinds == CONTINUOUS_DIALYSIS.name
    value = np.where(continuous, _hours_of_runs(table, np.fmax(value, hours)), value)
    if "exception_score" in table:
        value[~void] = statuses.exception_scores(table.take(~void))
    more = {"value": value, "text": blank(len(table), TEXT)}
    for kind in (kind for kind in EVENT_KINDS.values() if kind.levels):
        rows = kinds == kind.name
        more["text"][rows] = table["text"].take(rows).meanings(kind.name)
        table.require("text", more["text"], rows)
    more |= {"reference": table["event_id"].identifiers()} if "event_id" in table else {}
    return Extract(events=_as_events(table, kinds, void, **more))


def _with_kinds(table: CentreTable) -> tuple[CentreTable, Texts]:
    """The rows that are events of a known kind, and the kind of each."""
    if table.binding.kind is TableKind.EXCEPTIONS:
        return table, np.full(len(table), EXCEPTION.name, TEXT)
    if table.binding.kind is TableKind.DIALYSIS:
        modalities = table["modality"].meanings("modality").tolist()
        kinds = np.array([_BY_MODALITY.get(one, DIALYSIS.name) for one in modalities], dtype=TEXT)
    else:
        names = {key(name): name for name in (*EVENT_KINDS, _NO_EVENT)}
        expected = f"one of {', '.join(names.values())}"
        kinds = table["event"].words(lambda text: names.get(key(text)), expected)
        table.require("event", kinds)
    other, role = kinds == _NO_EVENT, table.first_of("event", "modality")
    return table.without(other, "other kinds of treatment or event", role), kinds[~other]


def _check_single(table: CentreTable, treatments: Bools) -> None:
    when, (last_day, last_second) = table.when(), table.moments("ends_on")
    lasted = seconds_of(last_day, last_second) - seconds_of(when["date"], when.get("second"))
    owners = np.unique(group_numbers(Table(table.owner()), OWNERS))
    only_starts = "start" in words_of(table["date"].header) and len(owners) == len(table)
    goes_on = np.isnat(last_day) & np.isnan(when.get("second", np.nan))
    goes_on &= "ends_on" in table or only_starts
    why = (
        "begins a period of dialysis, not one treatment. Give a row for each treatment, or if "
        'it counts throughout, give its end and translate the modality to "continuous".'
    )
    table["date"].flag(treatments & ((lasted > 24 * 3600) | goes_on), why)


def _hours_of_runs(table: CentreTable, stated: Floats) -> Floats:
    """A run of filtration that has no end yet has lasted to the end of the extract's day."""
    when, tomorrow = table.when(), np.array([np.datetime64(table.reading.day) + 1])
    running = ~table["ends_on"].filled & ~table["days"].filled & ("ends_on" in table)
    so_far = (seconds_of(tomorrow) - seconds_of(when["date"], when.get("second"))) / 3600
    return np.where(running & np.isnan(stated), so_far, stated)


def did_not_happen(table: CentreTable) -> Bools:
    """The rows that are cancelled or were refused, in any table whose rows are acts."""
    void = marked_by(table, "cancelled") | marked_by(table, "stands")
    void |= table["decision"].meanings("decision") == "refused"
    table.relies_on(void, "cancelled", "stands", "decision")
    return void


def _as_events(table: CentreTable, kind: str | Texts, void: Bools, **more: Column) -> Table:
    """Each row as an event from its date to its end, which may be given as a length in days."""
    if not len(table):
        return Table()
    kinds, when = np.full(len(table), kind, TEXT), table.when()
    ends_on, ends_second = table.moments("ends_on")
    if "days" in table:
        # An exception ends on its last day, and anything else on the day after that.
        days = table.numbers("days") - (kinds == EXCEPTION.name)
        ends_on = np.where(np.isnat(ends_on), when["date"] + days.astype("m8[D]"), ends_on)
    for role in ("ends_on", "days"):
        table.relies_on(table[role].filled, role)
    why = "ends before the start. Correct one."
    table[table.first_of("ends_on", "days")].flag(ends_on < when["date"], why)
    stands, ahead = ~void, when["date"] > np.datetime64(table.reading.day)
    table.require("date", when["date"], stands)
    table.count(ahead & stands, "events that have yet to begin")
    more["status"] = np.where(void, Status.CANCELLED.value, blank(len(table), TEXT))
    columns = {"kind": kinds, "ends_on": ends_on, "ends_second": ends_second, **more}
    return table.sound(table.owner() | when | columns, ~np.isnat(when["date"]) & ~ahead)


def read_statuses(table: CentreTable) -> Extract:
    """A row for each change of status, or for each period of one.

    Its `listings` are the endings, for the listings of the same import. A row that is cancelled
    takes back what an earlier delivery said.
    """
    table = statuses.of_livers(table)
    void, said = did_not_happen(table), statuses.statuses_in(table)
    table.count(void, "cancelled rows")
    values = statuses.state_values(table, np.where(said == "waiting", "active", said))
    values |= table.fields(UPDATE_FIELDS)
    if not table.has_any(*_OF_STATUS):
        values["active"] = np.zeros(len(table))
    only_holds = table.binding.columns.keys().isdisjoint(_OF_STATUS) and "ends_on" in table
    periods = (values["active"] == 0) & (table["ends_on"].filled | only_holds)

    whose = table.owner() | table.when()
    ended, filled = statuses.has_ended(said) & ~void, has_values(table.placed(values)) & ~void
    table.require("date", whose["date"], filled | ended)
    table.require("status", said, ~filled & ~void & ~np.isnat(whose["date"]))
    order = _in_order(table, Table(whose), np.where(void, np.nan, values["active"]))
    reasons = blank(len(said), TEXT)
    reasons[ended] = statuses.reasons_in(table.take(ended), said[ended], ended[ended])
    ending = statuses.ending_columns(table, statuses.outcomes_of(said, reasons))
    events = _as_events(table.take(periods), HOLD.name, void[periods])
    taken_back = {name: np.full(len(table), text, TEXT) for name, text in _TAKEN_BACK.items()}
    return Extract(
        listings=table.sound(table.owner() | ending | {"removed_on": whose["date"]}, ended),
        updates=table.placed(whose | values).take(order[(filled & ~periods & ~table.bad)[order]]),
        results=table.sound(whose | taken_back | {"value": values["active"]}, void & ~periods),
        events=events,
    )


def _in_order(table: CentreTable, rows: Table, active: Floats) -> Column:
    """The rows from first to last. Changes of one moment follow the file, if it runs one way."""
    owner, moment = group_numbers(rows, OWNERS), seconds_of(rows["date"], recorded(rows, "second"))
    by_owner = np.argsort(owner, kind="stable")
    steps = np.diff(moment[by_owner])[~run_starts(owner[by_owner])[1:]]
    forwards, backwards = not (steps < 0).any(), not (steps > 0).any()
    if not forwards and not backwards:
        first = group_numbers(rows, [*OWNERS, "date", "second"])
        why = "has two statuses, and nothing says which came last. Add times, or sort the file."
        table["date"].flag(in_dispute(active, first), why)
    return np.arange(len(rows))[:: 1 if forwards else -1]
