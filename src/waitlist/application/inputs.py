"""Whatever a caller gives as input, as one extract."""

from collections.abc import Callable, Mapping, Sequence

import attrs

from waitlist.domain.candidate import Listing, Patient, extract_of
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.ports.reader import ReadOptions


def extract_from(
    inputs: Sequence[object],
    options: ReadOptions,
    read: Callable[[Sequence[object], ReadOptions], Extract],
) -> Extract:
    """Gather `Patient` and `Listing` objects, or `read` anything else."""
    items = [item for given in inputs for item in _items(given)]
    candidates = [item for item in items if isinstance(item, Patient | Listing)]
    if candidates and len(candidates) == len(items):
        if options.units == "si":
            raise InvalidValue("the labs of an Update are in US units; convert them first")
        extract = extract_of(candidates)
    elif len(items) == 1 and isinstance(items[0], Extract):
        extract = items[0]
    else:
        return read(items, options)
    return attrs.evolve(
        extract,
        source=options.source or extract.source,
        extracted_on=options.extracted_on or extract.extracted_on,
    )


def _items(given: object) -> Sequence[object]:
    """A list stands for its items, unless they are the rows or resources of one parsed document."""
    if not isinstance(given, list | tuple):
        return [given]
    return [list(given)] if given and all(isinstance(one, Mapping) for one in given) else given
