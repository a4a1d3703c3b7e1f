"""Tables of events: dialysis treatments, exceptions, or several kinds together."""

import numpy as np

from waitlist.domain.events import CONTINUOUS_DIALYSIS, DIALYSIS, EVENT_KINDS, EXCEPTION
from waitlist.domain.extract import Extract
from waitlist.domain.result import Status
from waitlist.domain.table import TEXT, Bools, Column, Floats, Table, Texts, blank
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre.headers import words_of
from waitlist_adapters.readers.centre.results import marked_by
from waitlist_adapters.readers.centre.statuses import exception_scores, of_livers
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.dates import SECONDS_PER_DAY
from waitlist_adapters.readers.rows import group_numbers

_NO_EVENT = "other"


def as_events(table: CentreTable, kind: str | Texts, **more: Column) -> Table:
    """Each row as an event from its date to its end, which may be given as a length in days."""
    if not len(table):
        return Table()
    kinds, when = np.full(len(table), kind, TEXT), table.moments()
    ends_on, ends_second = table.sheet.moments("ends_on")
    if "days" in table:
        # An exception ends on its last day, and anything else on the day after that.
        days = table.sheet.numbers("days") - (kinds == EXCEPTION.name)
        ends_on = np.where(np.isnat(ends_on), when["date"] + days.astype("m8[D]"), ends_on)
    table.settled.required |= {r for r in ("ends_on", "days") if table.sheet[r].filled.any()}
    ending = "ends_on" if "ends_on" in table else "days"
    table.sheet[ending].flag(ends_on < when["date"], "ends before the start. Correct one.")
    columns = {"kind": kinds, "ends_on": ends_on, "ends_second": ends_second, **more}
    void = columns.get("status", blank(len(table), TEXT)) == Status.CANCELLED.value
    table.require("date", when["date"], ~void)
    ahead = when["date"] > np.datetime64(table.reading.day)
    table.reading.problems.left_out["events that have yet to begin"] += int((ahead & ~void).sum())
    return table.sound(table.owner() | when | columns, ~np.isnat(when["date"]) & ~ahead)


def read_treatments(table: CentreTable) -> Extract:
    """A row for each dialysis treatment, or for each run of continuous filtration."""
    modality = table.sheet["modality"].meanings("modality")
    table = table.without(modality == "none", "treatments other than dialysis", "modality")
    sheet, continuous = table.sheet, modality[modality != "none"] == "continuous"
    missed = _refused(table, sheet["decision"].meanings("decision"), "treatments not given")
    when, (last_day, last_second) = table.moments(), sheet.moments("ends_on")
    untimed = np.isnan(when.get("second", np.nan))
    stated = np.fmax(sheet.numbers("hours"), sheet.numbers("minutes") / 60)
    hours = (
        seconds_of(last_day, last_second) - seconds_of(when["date"], when.get("second"))
    ) / 3600

    owner = group_numbers(table.placed(table.owner()), ["listing_id", "patient_id"])
    only_starts = "start" in words_of(sheet["date"].header) and len(set(owner)) == len(table)
    goes_on = np.isnat(last_day) & untimed & ("ends_on" in table or only_starts)
    why = (
        "begins a period of dialysis, not one treatment. Give a row for each treatment, or if "
        'it counts throughout, give its end and translate the modality to "continuous".'
    )
    sheet["date"].flag(((hours > 24) | goes_on) & np.isnan(stated) & ~continuous & ~missed, why)

    value = np.where(continuous, _hours_of_runs(table, stated), np.nan)
    kinds = np.where(continuous, CONTINUOUS_DIALYSIS.name, DIALYSIS.name).astype(TEXT)
    return Extract(events=as_events(table, kinds, value=value, status=_statuses(missed)))


def _hours_of_runs(table: CentreTable, stated: Floats) -> Floats:
    """A run of filtration that has no end yet has lasted to the end of the extract's day."""
    when = table.moments()
    running = ~table.sheet["ends_on"].filled & np.isnan(stated) & ("ends_on" in table)
    tomorrow = np.full(len(table), np.datetime64(table.reading.day) + 1)
    so_far = (seconds_of(tomorrow, None) - seconds_of(when["date"], when.get("second"))) / 3600
    return np.where(running & ~table.sheet["days"].filled, so_far, stated)


def read_exceptions(table: CentreTable) -> Extract:
    """A row for each exception, from the day on which it holds."""
    table = of_livers(table)
    sheet, decision = table.sheet, table.sheet["decision"].meanings("decision")
    decision[(decision == "ended") & ~sheet["date"].filled] = "refused"
    refused = _refused(table, decision, "exceptions that were not granted")
    over = (sheet.dates("ends_on") <= np.datetime64(table.reading.day)) | sheet["days"].filled
    why = "says that the exception has ended, but not when. Give its last day."
    sheet["decision"].flag((decision == "ended") & ~over & ~refused, why)
    scores = np.full(len(table), np.nan)
    if "exception_score" in table:
        scores[~refused] = exception_scores(table.take(~refused))
    return Extract(events=as_events(table, EXCEPTION.name, value=scores, status=_statuses(refused)))


def read_events(table: CentreTable) -> Extract:
    """A row for each event, with a column that names its kind."""
    names = [*EVENT_KINDS, _NO_EVENT]
    expected = f"one of {', '.join(names)}"
    kinds = table.sheet["event"].words({key(name): name for name in names}, TEXT, expected)
    table.require("event", kinds)
    table = table.without(kinds == _NO_EVENT, "other kinds of event", "event")
    kinds, text = kinds[kinds != _NO_EVENT], blank(len(table), TEXT)
    for kind in (kind for kind in EVENT_KINDS.values() if kind.levels):
        rows = kinds == kind.name
        text[rows] = table.sheet["text"].take(rows).meanings(kind.name)
        table.require("text", text, rows)
    void = _refused(table, table.sheet["decision"].meanings("decision"), "cancelled rows")
    value = table.sheet.numbers("value")
    value = np.where(kinds == CONTINUOUS_DIALYSIS.name, _hours_of_runs(table, value), value)
    more = {"reference": table.sheet.identifiers("event_id")} if "event_id" in table else {}
    events = as_events(table, kinds, value=value, text=text, status=_statuses(void), **more)
    return Extract(events=events)


def _refused(table: CentreTable, decision: Texts, reason: str) -> Bools:
    """The rows that did not happen. They take back what an earlier delivery said of their day."""
    refused = (decision == "refused") | marked_by(table, "cancelled") | marked_by(table, "stands")
    if refused.any():
        table.settled.required |= {"decision", "cancelled", "stands"}
        table.reading.problems.left_out[reason] += int(refused.sum())
    return np.asarray(refused)


def _statuses(cancelled: Bools) -> Texts:
    return np.where(cancelled, Status.CANCELLED.value, blank(1, TEXT))


def seconds_of(days: Column, seconds: Floats | None) -> Floats:
    """The seconds since 1970, at the start of the day where there is no time."""
    whole = np.where(np.isnat(days), np.nan, days.astype(np.int64) * float(SECONDS_PER_DAY))
    return whole + (0 if seconds is None else np.nan_to_num(seconds))
