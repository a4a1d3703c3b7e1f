"""Writes a list as the files that a centre or a registry would deliver."""

from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.fields import FIELDS, LABS, UPDATE_FIELDS, Kind, recorded
from waitlist.domain.history import History
from waitlist.domain.scores import meld
from waitlist.domain.state import state_on
from waitlist.domain.table import TEXT, Column, Floats, Ints, Table, Texts, is_missing
from waitlist.record.unstored import history_of
from waitlist_adapters.exports.hospital_layout import hospital_tables
from waitlist_adapters.exports.tables import frame_of, write_table
from waitlist_adapters.private_file import private_file
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.columns import Coded, Columns
from waitlist_adapters.readers.registries.schema import (
    ADDED_TO_HISTORY,
    ADDED_TO_LISTINGS,
    SIMULATED,
    Registry,
    StatusColumns,
)
from waitlist_adapters.readers.registries.srtr import SRTR
from waitlist_adapters.readers.registries.star import STAR

_DIAGNOSES = ("diagnosis", "secondary_diagnosis")


def write_extract(extract: Extract, folder: Path, layout: str = "centre") -> list[Path]:
    """Write the files of a layout into `folder`, and give their paths."""
    if layout not in _LAYOUTS:
        raise InvalidValue(f"The layout must be one of {', '.join(_LAYOUTS)}, not {layout!r}")
    return _LAYOUTS[layout](extract, folder)


def _write_centre(extract: Extract, folder: Path) -> list[Path]:
    tables = {folder / "listings.csv": extract.listings, folder / "updates.csv": extract.updates}
    for path, table in tables.items():
        flags = [
            name for name in table.names if name in FIELDS and FIELDS[name].kind is Kind.YES_NO
        ]
        table = table.drop("file", "line").assign(**{name: _yes_no(table[name]) for name in flags})
        write_table(_marked(table, extract), path)
    return list(tables)


def write_hospital(extract: Extract, folder: Path, day: date | None = None) -> list[Path]:
    """Write a hospital's delivery of `day`, by default the extract's last."""
    tables = hospital_tables(extract, day or extract.extracted_on or date.today())
    for name, table in tables.items():
        write_table(_marked(table, extract), folder / name)
    return [folder / name for name in tables]


def _marked(table: Table, extract: Extract) -> Table:
    return table.assign(simulated=np.full(len(table), "yes", TEXT)) if extract.simulated else table


def _yes_no(values: Floats) -> Texts:
    return np.array(["no", "yes", None], dtype=TEXT)[np.nan_to_num(values, nan=2).astype(int)]


def write_registry(registry: Registry, extract: Extract, folder: Path) -> list[Path]:
    history = history_of(extract)
    tables = {
        folder / registry.listings.file: _registrations(history, registry),
        folder / registry.history.file: _status_history(history, registry),
    }
    written = []
    for path, table in tables.items():
        if extract.simulated:
            table = table.assign(**{SIMULATED: np.full(len(table), "Y", TEXT)})
        if path.suffix == ".DAT":
            written.append(_write_column_list(table, path.with_suffix(".htm")))
            _write_headerless(table, path)
        else:
            write_table(table, path)
        written.append(path)
    return written


def _registrations(history: History, registry: Registry) -> Table:
    listings, columns = history.listings, registry.listings
    table = {
        registry.listing_id: listings["listing_id"],
        columns.listed_on: listings["listed_on"],
        **_cells(listings, columns.fields),
    }
    for field, name in zip(_DIAGNOSES, columns.diagnoses, strict=True):
        table[name] = Coded(name, codes.DIAGNOSES).write(recorded(listings, field), field)
    first_status = _on_days(history, np.arange(len(history)), listings["listed_on"])
    table |= _statuses(first_status, columns.first_status)
    outcome = recorded(listings, "outcome")
    table[columns.removal_code] = Coded(columns.removal_code, codes.REMOVALS).write(
        outcome, "outcome"
    )
    table[columns.removed_on] = recorded(listings, "removed_on")
    table[columns.followed_until] = history.end
    return Table(table | _cells(listings.drop(*columns.fields, *_DIAGNOSES), ADDED_TO_LISTINGS))


def _status_history(history: History, registry: Registry) -> Table:
    updates, columns = history.updates, registry.history
    state = _on_days(history, updates["listing"], updates["date"])
    drawn = {name: recorded(updates, name) for name in columns.status.fields}
    # The code for inactive hides status 1 and the score on record, so those are added beside it.
    hidden = np.where(
        np.isin(state["status"], codes.SCORED_STATUSES),
        np.nan,
        recorded(updates, "allocation_score"),
    )
    added = updates.drop(*columns.status.fields, "active").assign(allocation_score=hidden)
    return Table(
        {
            registry.listing_id: state["listing_id"],
            columns.date: updates["date"],
            **_statuses(state.assign(**drawn), columns.status),
            **_cells(added, ADDED_TO_HISTORY),
        }
    )


def _on_days(history: History, rows: Ints, days: Column) -> Table:
    """The state on each day, with the `status` code that goes with it."""
    state = state_on(history, rows, days)
    lab_score = meld(state.select([*LABS, "dialysis"]))
    score = np.where(state["exception"] == 1, state["allocation_score"], lab_score)
    status = np.select(
        [state["active"] == 0, state["status_1"] == 1, np.isnan(score)],
        [codes.INACTIVE, codes.STATUS_1[0], codes.UNSCORED_STATUSES[0]],
        score + codes.SCORE_OFFSET,
    )
    return state.select(["listing_id", *UPDATE_FIELDS]).assign(status=status.astype(np.int64))


def _statuses(state: Table, columns: StatusColumns) -> dict[str, Column]:
    return {columns.status: state["status"], **_cells(state, columns.fields)}


def _cells(facts: Table, columns: Columns) -> dict[str, Column]:
    return {
        choices[0].name: choices[0].write(facts[field], field)
        for field, choices in columns.items()
        if field in facts and not is_missing(facts[field]).all()
    }


def _write_headerless(table: Table, path: Path) -> None:
    with private_file(path) as file:
        frame_of(table).write_csv(
            file,
            include_header=False,
            separator="\t",
            quote_style="never",
            null_value=".",
            date_format="%m/%d/%Y",
        )


def _write_column_list(table: Table, path: Path) -> Path:
    rows = [f"<tr><th>{n}</th><td>{name}</td></tr>" for n, name in enumerate(table.names, start=1)]
    page = ["<html><body><table>", "<tr><th>Obs</th><th>LABEL</th></tr>", *rows]
    with private_file(path) as file:
        file.write("\n".join([*page, "</table></body></html>\n"]).encode())
    return path


_LAYOUTS: dict[str, Callable[[Extract, Path], list[Path]]] = {
    "centre": _write_centre,
    "hospital": write_hospital,
    "srtr": partial(write_registry, SRTR),
    "star": partial(write_registry, STAR),
}
