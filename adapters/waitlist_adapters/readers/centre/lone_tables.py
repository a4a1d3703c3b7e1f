"""Tables that are read on their own and never stored: labs to score, and donors."""

import attrs
import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.fields import EVENT_FIELDS, LABS, UPDATE_FIELDS, recorded
from waitlist.domain.scores import SCORED_FIELDS
from waitlist.domain.table import TEXT, Table, positions
from waitlist.record.unstored import without_store
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.kinds import ANY_LAB, KEPT, has_results
from waitlist_adapters.readers.centre.table import tables_of
from waitlist_adapters.readers.centre.unread import report_unread
from waitlist_adapters.readers.centre.updates import read_updates
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import coalesce, group_numbers

_PERSON = ["patient_id", "sex", "age", "birth_date", "listed_on"]
_PANEL = [name for name in UPDATE_FIELDS if name in SCORED_FIELDS]
_ANY_DAY = np.datetime64("2000-01-01")

_UNSCORED = {*UPDATE_FIELDS, *EVENT_FIELDS, "exception_score", "ends_on"}.difference(_PANEL)
_BOUNDS = [f"{lab}_bound" for lab in LABS]

PANEL_COLUMNS = ["listing_id", "date", *_PERSON, *_PANEL, *_BOUNDS]


def has_labs(binding: Binding) -> bool:
    return has_results(binding.roles) or binding.has_any(*ANY_LAB)


def read_panels(binding: Binding, reading: Reading) -> Table:
    """Every row in order, or of a table of results a row for each person and moment.

    A row that is bad, or does not count, keeps its place but no lab.
    """
    (table,) = tables_of([binding], reading, every_row=True)
    person = {"listing_id": table["listing_id"].identifiers(), "date": table.dates("date")}
    people = Table(person).select(table.columns).assign(**table.fields(_PERSON), **table.kept())
    draw, when = np.arange(len(table)), {"date": np.full(len(table), _ANY_DAY)}
    if by_result := has_results(table.columns):
        when = table.when() if "date" in table else when
        draw = group_numbers(people.assign(**when), ["listing_id", "patient_id", *when])

    scored = table.dropping(*(r for r in table.columns if r in _UNSCORED or r.startswith(KEPT)))
    read = read_updates(scored, {"listing_id": draw.astype(str).astype(TEXT), **when})
    panels = without_store(attrs.evolve(read, preliminary=reading.options.preliminary)).updates
    report_unread([table], reading)
    first = recorded(panels, "listing_id").astype(np.int64)
    values = panels.select([*_PANEL, *_BOUNDS, *reading.keep])
    if not by_result:
        joined = group_numbers(panels, ["listing_id"])  # where each lab has a date of its own
        rows = positions(draw, first[np.unique(joined)])
        return people.assign(**coalesce(values, joined).pick(rows).columns)
    if not len(panels) and len(table) and not table.bad.any():
        raise BadInput([f"{binding.table.name}: none of its tests is a lab ({', '.join(LABS)})."])
    people = coalesce(people, draw).take(np.searchsorted(np.unique(draw), first))
    return people.assign(**values.columns).sorted_by(first)


def read_donors(binding: Binding, reading: Reading) -> Table:
    if absent := [role for role in ("date", "blood_type") if role not in binding]:
        raise BadInput([f"{binding.table.name}: has no {role} column. Add one." for role in absent])
    (table,) = tables_of([binding], reading)
    donors = {"date": table.dates("date")} | table.fields(["blood_type", "centre", "region"])
    table.require("date", donors["date"])
    table.require("blood_type", donors["blood_type"])
    report_unread([table], reading)
    return Table(donors).take(~table.bad)
