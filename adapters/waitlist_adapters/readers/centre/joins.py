"""What one table of a delivery explains of another: codes of tests, and other identifiers."""

from collections.abc import Sequence

import attrs
import polars as pl

from waitlist.domain.contract import TableContract, TableKind
from waitlist.domain.vocabulary import OTHER_TEST
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.cells import distinct
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.kinds import OWNERS
from waitlist_adapters.readers.reading import Reading


def joined(bindings: Sequence[Binding], reading: Reading) -> list[Binding]:
    """The tables, with what the delivery's dictionaries and listings explain of them."""
    dictionaries = [binding for binding in bindings if binding.kind is TableKind.DICTIONARY]
    listings = [binding for binding in bindings if binding.kind is TableKind.LISTINGS]
    names = {code: name for one in dictionaries for code, name in _labs_in(one).items()}

    def explained(binding: Binding) -> Binding:
        if names and "code" in binding:
            rules = TableContract(values={"code": names}).overruled_by(binding.rules)
            binding = attrs.evolve(binding, rules=rules)
        return (
            _by_stored_identifier(binding, listings, reading) if "other_id" in binding else binding
        )

    return list(map(explained, bindings))


def _labs_in(dictionary: Binding) -> dict[str, str]:
    """The name of each code that may be a lab. The contract keeps them for later nights."""
    code, test, specimen = (dictionary.columns.get(role) for role in ("code", "test", "specimen"))
    if code is None or test is None:
        return {}
    specimens = specimen.text() if specimen else [None] * len(dictionary.table)
    return {
        own: OTHER_TEST
        if terminology.specimen_of(fluid or "") == terminology.OTHER_SPECIMEN
        else name
        for own, name, fluid in zip(code.identifiers(), test.text(), specimens, strict=True)
        if own and name and terminology.resembles_lab(name)
    }


def _by_stored_identifier(
    binding: Binding, listings: Sequence[Binding], reading: Reading
) -> Binding:
    """Turn a patient's other identifier, which the listings also give, into the stored one."""
    own = binding.columns["other_id"]
    for table in listings:
        role = next(filter(table.__contains__, reversed(OWNERS)), None)
        if role and (other := table.table.column(own.header)):
            pairs = (column.cells.cast(pl.String) for column in (other, table.columns[role]))
            stored_as, (codes, texts) = dict(zip(*pairs, strict=True)), distinct(own.cells)
            # One that the listings lack must not pass for somebody's stored identifier.
            meant = [stored_as.get(text, f"{other.header} {text}") for text in texts]
            cells = pl.Series([*meant, None], dtype=pl.String).gather(codes)
            return attrs.evolve(binding, derived={role: own.holding(cells)})
    reading.problems.refusals.append(
        f"{binding.table.name}: names patients by {own.header!r}, but they are stored by another "
        "identifier. Add that column, or give the listings too."
    )
    return attrs.evolve(binding, kind=TableKind.SKIP)
