"""Writes a list as the files that a centre or a registry would deliver."""

from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.fields import (
    AFTER_TRANSPLANT_FIELDS,
    FIELDS,
    LABS,
    UPDATE_FIELDS,
    Kind,
    recorded,
)
from waitlist.domain.history import History
from waitlist.domain.outcomes import TRANSPLANTS
from waitlist.domain.scores import meld
from waitlist.domain.state import state_on
from waitlist.domain.table import (
    TEXT,
    Column,
    Floats,
    Ints,
    Table,
    Texts,
    copies,
    factorize,
    is_missing,
)
from waitlist.domain.vocabulary import divisor
from waitlist.record.unstored import history_of
from waitlist_adapters.exports.hospital_layout import hospital_tables
from waitlist_adapters.exports.tables import frame_of, write_table
from waitlist_adapters.private_file import private_file
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.schema import SIMULATED, FieldColumn, Layout, Registry
from waitlist_adapters.readers.registries.srtr import SRTR
from waitlist_adapters.readers.registries.star import STAR

_HEADERS = {"died_on": "death_date"}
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
        named = Table({_HEADERS.get(name, name): column for name, column in table.columns.items()})
        write_table(_marked(named, extract), path)
    return list(tables)


def write_hospital(extract: Extract, folder: Path, day: date | None = None) -> list[Path]:
    """Write a hospital's delivery of `day`, by default the extract's last."""
    tables = hospital_tables(extract, day or extract.extracted_on or date.today())
    for name, table in tables.items():
        write_table(_marked(table, extract), folder / name)
    return [folder / name for name in tables]


def _marked(table: Table, extract: Extract) -> Table:
    return table.assign(simulated=copies("yes", len(table))) if extract.simulated else table


def _yes_no(values: Floats) -> Texts:
    return np.array(["no", "yes", None], dtype=TEXT)[np.nan_to_num(values, nan=2).astype(int)]


def write_registry(registry: Registry, extract: Extract, folder: Path) -> list[Path]:
    history = history_of(extract)
    tables = {
        folder / registry.listings.file: _registrations(history, registry.listings),
        folder / registry.history.file: _status_history(history, registry.history),
    }
    if layout := registry.transplants:
        grafted = np.isin(recorded(history.listings, "outcome"), TRANSPLANTS)
        operations = _follow_up(history.listings, layout).take(grafted)
        tables[folder / layout.file] = operations.assign(TRR_ID=np.arange(len(operations)) + 1)
    else:
        path, after = (
            folder / registry.listings.file,
            _follow_up(history.listings, registry.listings),
        )
        tables[path] = tables[path].assign(**after.columns)
    written = []
    for path, table in tables.items():
        if extract.simulated:
            table = table.assign(**{SIMULATED: copies("Y", len(table))})
        if path.suffix == ".DAT":
            written.append(_write_column_list(table, path.with_suffix(".htm")))
            _write_headerless(table, path)
        else:
            write_table(table, path)
        written.append(path)
    return written


def _registrations(history: History, layout: Layout) -> Table:
    listings, name = history.listings, layout.roles
    first_status = _on_days(history, np.arange(len(history)), listings["listed_on"])
    table = {
        name["listing_id"]: listings["listing_id"],
        name["listed_on"]: listings["listed_on"],
        **_cells(first_status.assign(**listings.columns), layout.fields),
        **{name[field]: _coded(recorded(listings, field), codes.DIAGNOSES) for field in _DIAGNOSES},
        name["status"]: first_status["status"],
        name["removal_code"]: _coded(recorded(listings, "outcome"), codes.REMOVALS),
        name.get("removed_on", name["followed_until"]): recorded(listings, "removed_on"),
    }
    table[name["followed_until"]] = history.end
    added = listings.drop(*(column.field for column in layout.fields), *_DIAGNOSES)
    return Table(table | _cells(added, layout.added))


def _follow_up(listings: Table, layout: Layout) -> Table:
    waited = ~np.isin(recorded(listings, "outcome"), TRANSPLANTS)
    known = listings.select(["listing_id", "died_on", *AFTER_TRANSPLANT_FIELDS]).assign(
        transplanted_on=recorded(listings, "removed_on"),
        dcd=_coded(recorded(listings, "dcd"), codes.YES_NO),
    )
    known = known.blanked(["transplanted_on"], waited)
    return Table({layout.names(role)[0]: column for role, column in known.columns.items()})


def _status_history(history: History, layout: Layout) -> Table:
    updates, name = history.updates, layout.roles
    state = _on_days(history, updates["listing"], updates["date"])
    # The code for inactive hides status 1 and the score on record, so those are added beside it.
    scored = np.isin(state["status"], codes.SCORED_STATUSES)
    added = updates.drop(*(column.field for column in layout.fields), "active")
    return Table(
        {
            name["listing_id"]: state["listing_id"],
            name["date"]: updates["date"],
            name["status"]: state["status"],
            **_cells(updates, layout.fields),
            **_cells(added.blanked(["allocation_score"], scored), layout.added),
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


def _cells(facts: Table, columns: Iterable[FieldColumn]) -> dict[str, Column]:
    """Each field that has values, in the first of the columns for it."""
    cells = {}
    for column in columns:
        if column.field in facts and not is_missing(values := facts[column.field]).all():
            values = values * divisor(column.field, column.unit) if column.unit else values
            cells[column.name] = _coded(values, column.codes) if column.codes else values
            facts = facts.drop(column.field)
    return cells


def _coded(values: Column, meanings: codes.Codes) -> Texts:
    usual = {meaning: code for code, meaning in reversed(list(meanings.items()))}
    cells, given = np.full(len(values), None, TEXT), ~is_missing(values)
    numbers, distinct = factorize(values[given])
    cells[given] = np.array([usual.get(meaning) for meaning in distinct], TEXT)[numbers]
    return cells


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
