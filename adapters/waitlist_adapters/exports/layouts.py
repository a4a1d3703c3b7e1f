"""Writes a list as the files that a centre or a registry would deliver."""

from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.fields import FIELDS, Kind
from waitlist.domain.table import TEXT, Floats, Table, Texts
from waitlist_adapters.exports.hospital_layout import hospital_tables
from waitlist_adapters.exports.registry_layouts import write_registry
from waitlist_adapters.exports.tables import write_table
from waitlist_adapters.readers.registries.srtr import SRTR
from waitlist_adapters.readers.registries.star import STAR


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


_LAYOUTS: dict[str, Callable[[Extract, Path], list[Path]]] = {
    "centre": _write_centre,
    "hospital": write_hospital,
    "srtr": partial(write_registry, SRTR),
    "star": partial(write_registry, STAR),
}
