"""The extracts of SRTR and OPTN, and the DeepMASH template."""

from collections.abc import Sequence

import attrs

from waitlist.domain.extract import Extract
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries.deepmash import is_template, read_templates
from waitlist_adapters.readers.registries.format import layout_of, read_tables
from waitlist_adapters.readers.registries.srtr import SRTR
from waitlist_adapters.readers.registries.star import STAR
from waitlist_adapters.readers.sources import Source

_REGISTRIES = {registry.name: registry for registry in (SRTR, STAR)}


def registry_of(source: Source, reading: Reading) -> str | None:
    """The name of the registry, or "deepmash", if the headers are those of one of its tables."""
    names = (name for name, known in _REGISTRIES.items() if layout_of(source, known, reading))
    return next(names, None) or ("deepmash" if is_template(source, reading) else None)


def read_registry(name: str, sources: Sequence[Source], reading: Reading) -> Extract:
    if name in _REGISTRIES:
        extract = read_tables(sources, _REGISTRIES[name], reading)
    else:
        extract = read_templates(sources, reading)
    contract = None if reading.candidates else reading.contract
    return attrs.evolve(extract, source=name, format=name, contract=contract)
