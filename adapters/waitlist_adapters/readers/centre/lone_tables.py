"""Tables that are read on their own and never stored: labs to score, and donors."""

import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.fields import LABS
from waitlist.domain.table import Column, Table
from waitlist_adapters.readers.centre.format import holds_results
from waitlist_adapters.readers.centre.headers import LAB_PARTS, find_columns
from waitlist_adapters.readers.centre.table import CentreTable, share_date_order
from waitlist_adapters.readers.centre.updates import (
    RESULT_COLUMNS,
    result_values,
    standing_results,
    update_values,
)
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import as_panels
from waitlist_adapters.readers.sources import Source

_PERSON = ["patient_id", "sex", "age", "birth_date", "listed_on"]
_PANEL = [*LABS, "dialysis", "ascites", "encephalopathy"]

PANEL_COLUMNS = ["listing_id", "date", *_PERSON, *_PANEL, *(f"{lab}_bound" for lab in LABS)]


def has_labs(source: Source, reading: Reading) -> bool:
    found = find_columns(source, reading)
    return holds_results(found) or any(lab in found for lab in LABS)


def read_panels(source: Source, reading: Reading) -> Table:
    """Every row, in order. A row skipped as bad keeps its place, but none of its labs."""
    by_result = holds_results(find_columns(source, reading))
    labs = RESULT_COLUMNS if by_result else (*_PANEL, *LAB_PARTS, "unit", "cvvhd")
    table = _load(source, ["listing_id", "date", "female", *_PERSON, *labs], reading)
    table = standing_results(table)
    sheet = table.sheet
    person: dict[str, Column] = {}
    person |= {"listing_id": sheet.identifiers("listing_id")} if "listing_id" in table else {}
    person |= {"date": sheet.dates("date")} if "date" in table else {}
    person |= table.fields(_PERSON) | table.kept()
    values, tests = result_values(table) if by_result else (update_values(table, _PANEL), None)
    if not values and len(sheet):
        raise BadInput([f"{source.name}: none of its tests is a lab ({', '.join(LABS)})."])
    if sheet.bad.any():
        values = {name: np.where(sheet.bad, np.nan, column) for name, column in values.items()}
    rows = Table(person | values)
    return rows if tests is None else as_panels(rows.take(tests >= 0), tests[tests >= 0])


def read_donors(source: Source, reading: Reading) -> Table:
    table = _load(source, ["date", "blood_type", "centre", "region"], reading)
    absent = [name for name in ("date", "blood_type") if name not in table]
    if absent:
        raise BadInput([f"{source.name}: has no {name} column. Add one." for name in absent])
    table = table.without_empty_rows()
    donors = {"date": table.sheet.dates("date")} | table.fields(["blood_type", "centre", "region"])
    table.require("date", donors["date"])
    table.require("blood_type", donors["blood_type"])
    return Table(donors).take(~table.sheet.bad)


def _load(source: Source, wanted: list[str], reading: Reading) -> CentreTable:
    return share_date_order([CentreTable.load(source, wanted, reading)])[0]
