"""What a person typed, set over what the sources said."""

import json
from collections import defaultdict
from datetime import date
from typing import Any

import numpy as np

from waitlist.domain.fields import (
    LISTING_FIELDS,
    NOTES,
    PERSONAL_FIELDS,
    SUPERSEDED,
    UPDATE_FIELDS,
    kept,
)
from waitlist.domain.moments import UNTIMED, day_of, slot_of
from waitlist.domain.outcomes import WAITING, Outcome
from waitlist.domain.table import DATE, NUMBER, TEXT, Table, find_sorted
from waitlist.record.deliveries import date_of
from waitlist.record.listings import ENDING
from waitlist.record.versions import alike

Row = dict[str, Any]


def corrected_listings(standing: Table, said: Table, typed: Table) -> Table:
    """Listings, in the order of their stays, with each typed change applied in turn.

    A person's value stands until an extract of a later date gives a value that is new.
    """
    standing = standing.drop(*TYPED_ONLY).completed({"alive_until": DATE})
    if not len(typed):
        return standing
    typed = typed.sorted_by(typed["serial"]).completed(TYPED_ONLY)
    given = typed.drop(*TYPED_ONLY)
    names = given.select([*LISTING_FIELDS, *PERSONAL_FIELDS, *kept(given.names)]).names
    standing = standing.completed({name: typed[name].dtype for name in names})
    order = np.argsort(standing["key"])
    stays = order[find_sorted(typed["key"], standing["key"][order])]

    columns = {name: column.copy() for name, column in standing.columns.items()}
    for stay, change in zip(stays.tolist(), typed.records(), strict=True):
        (listing,) = Table(columns).take(slice(stay, stay + 1)).records()
        by_files = said.take(slice(*np.searchsorted(said["listing"], [stay, stay + 1])))
        _correct(listing, change, names, by_files)
        for name, column in columns.items():
            column[stay] = listing[name]
    return Table(columns)


#: The columns by which a person takes a fact of a listing back.
TYPED_ONLY = {"withdrawn": TEXT, "rejects": TEXT, "through": DATE}


def _correct(listing: Row, change: Row, names: list[str], by_files: Table) -> None:
    values = {name: change[name] for name in names if change[name] is not None}
    if change["withdrawn"] in listing:
        values[change["withdrawn"]] = None
    outcome = values.pop("outcome", None)

    if outcome == WAITING:
        # It takes back the ending that the person saw, and leaves room for the real one.
        seen = listing["outcome"] == change["rejects"]
        if seen and listing["removed_on"] <= change["through"]:
            listing |= dict.fromkeys(ENDING)
    elif outcome and not _has_news(by_files, ["outcome", "removed_on"], change["said_on"]):
        listing |= {name: values.get(name) for name in ENDING} | {"outcome": outcome}
    if change["rejects"] == Outcome.DEATH:
        listing["alive_until"] = change["through"]
        if listing["died_on"] and listing["died_on"] <= change["through"]:
            listing["died_on"] = None

    for name, value in values.items():
        if outcome and name in ENDING:
            continue
        overtaken = _has_news(by_files, [name], change["said_on"])
        listing[name] = listing[name] if overtaken else value
        listing[SUPERSEDED] = _past_corrected(listing[SUPERSEDED], name, value, change["said_on"])


def _has_news(by_files: Table, names: list[str], day: date) -> bool:
    """Whether the lists' last word on some fields is not what they had said by a day."""
    if names[0] not in by_files:
        return False
    told = by_files.take(by_files.filled(names[:1]) & (by_files[names[0]] != WAITING))
    values, later = list(told.select(names).records()), date_of(told["rank"]) > np.datetime64(day)
    return bool(later.any() and (later.all() or values[-1] != values[later.argmax() - 1]))


def _past_corrected(superseded: str | None, name: str, value: Any, day: date) -> str | None:
    """A correction holds for every day until an extract changes the field again."""
    earlier = json.loads(superseded or "[]")
    others = [e for e in earlier if e[0] != name]
    since = sorted((e for e in earlier if e[0] == name and e[1] > str(day)), key=lambda e: e[1])
    if since:
        since[0][2] = value
    return json.dumps([*others, *since], default=str) if others or since else None


def corrected_updates(updates: Table, typed_values: Table) -> Table:
    """Updates, in order of their slots, with each typed value and withdrawal applied in turn.

    A typed value takes the place of those of its time. With no time, it takes that of the value
    that it `replaces`, or else follows the draws that had been made when it was typed. The value
    that it replaces or withdraws does not come back under another time of that day.
    """
    if not len(typed_values):
        return updates
    typed_values = typed_values.sorted_by(typed_values["serial"])
    touched = np.isin(day_of(updates), day_of(typed_values))
    days: dict[tuple[int, date], list[Row]] = defaultdict(list)
    for row in updates.take(touched).records():
        days[row["key"], row["date"]].append(row)
    dtypes = {name: column.dtype for name, column in updates.columns.items()}
    for typed in typed_values.records():
        values = _values_in(typed)
        _enter(days[typed["key"], typed["date"]], typed, values)
        dtypes = {n: _dtype(n, v) for n, v in values.items() if v is not None} | dtypes

    rows = [row for draws in days.values() for row in draws]
    entered = Table({n: np.array([row.get(n) for row in rows], t) for n, t in dtypes.items()})
    merged = Table.concat([updates.take(~touched), entered])
    return merged.sorted_by(slot_of(merged))


def _values_in(typed: Row) -> Row:
    """The field of a typed value and its notes, as the columns of an update."""
    name = typed["test"]
    notes: Row = dict.fromkeys(NOTES.get(name, ()))
    if notes:
        notes[NOTES[name][0]] = typed["ends_on"] or typed["bound"]
    return {name: typed["value"] if typed["text"] is None else typed["text"], **notes}


def _dtype(name: str, value: Any) -> np.dtype[Any]:
    if name in UPDATE_FIELDS:
        return UPDATE_FIELDS[name].dtype
    return TEXT if isinstance(value, str) else DATE if isinstance(value, date) else NUMBER


def _enter(draws: list[Row], typed: Row, values: Row) -> None:
    """Change one day's draws, which are in order, by one typed value."""
    name, second = typed["test"], typed["second"]
    replaces = typed["replaces"] if typed["replaces_text"] is None else typed["replaces_text"]
    withdraws = values[name] is None
    # A time names one draw. Only if the source has since moved that draw is it sought elsewhere.
    is_found = withdraws or any(d["second"] == second and d.get(name) is not None for d in draws)
    is_exact = is_found and second != UNTIMED
    in_reach = [d for d in draws if not is_exact or d["second"] in (second, UNTIMED)]
    replaced = [draw for draw in in_reach if alike(draw.get(name), replaces)]
    of_its_time = [d for d in draws if d["second"] == second != UNTIMED and not withdraws]
    for draw in (*replaced, *of_its_time):
        draw |= dict.fromkeys(values)
    if withdraws:
        return

    latest = np.inf if typed["changed"] is None else typed["changed"]
    made = [draw for draw in draws if draw["second"] <= latest]
    target = (of_its_time if second != UNTIMED else replaced or made)[-1:]
    if not target or not (target[0].get(name) is None or alike(target[0][name], values[name])):
        # A value that the person never saw is not theirs to replace, so theirs follows it.
        place = {"second": second, "draw": 0}
        if target:
            place = {"second": target[0]["second"], "draw": target[0]["draw"] + 1}
        target = [{"key": typed["key"], "date": typed["date"], **place}]
        draws += target
        draws.sort(key=lambda draw: (draw["second"], draw["draw"]))
    target[0] |= values


#: The columns that every typed value has. `changed` is the second of the last draw that it
#: follows, if that is known, and `ends_on` is the last day of an exception.
TYPED_COLUMNS = {
    **dict.fromkeys(["test", "text", "replaces_text"], TEXT),
    **dict.fromkeys(["value", "bound", "replaces", "changed"], NUMBER),
    "ends_on": DATE,
}
