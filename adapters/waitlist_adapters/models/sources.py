"""Other centres' models, laid beside this centre's encoding so that their effects can be compared.

Each centre standardises its features in its own way. To see how one centre's terms translate into
another's, both encode the same made-up reference rows.
"""

from collections.abc import Iterable, Mapping

import attrs
import numpy as np

from waitlist.domain.table import NUMBER, TEXT, Column, Floats, Table, blank
from waitlist_adapters.models.encoding import Encoding, Range, Term

#: The centres that another list names are not this list's centres, whatever they are called. Nor
#: does the supply of organs rise and fall in the same years everywhere.
_NEVER_SHARED = {"centre", "region", "era"}
_REFERENCE_ROWS = 3000
#: This share of each reference column is spread over all its levels, or over its known range.
_SPREAD_SHARE = 0.05


@attrs.frozen(eq=False)
class Source:
    """Another centre's model, as a backend that pools is given it."""

    arrays: Mapping[str, Column]
    terms: tuple[Term, ...]
    #: The features that both centres record, and record alike.
    shared: frozenset[str]
    #: The reference rows, in that centre's encoding and in this centre's.
    x: Floats
    own_x: Floats

    @classmethod
    def of(
        cls, arrays: Mapping[str, Column], theirs: Encoding, ours: Encoding, reference: Table
    ) -> "Source":
        # A number whose usual value lies outside the other's range is in another unit or era.
        medians = {number.name: number.median for number in ours.numbers}
        shared = {n.name for n in theirs.numbers if n.low <= medians.get(n.name, np.nan) <= n.high}
        shared |= {c.name for c in theirs.categories} & {c.name for c in ours.categories}
        shared -= _NEVER_SHARED
        unknown = {n: blank(len(reference), NUMBER) for n in theirs.features if n not in shared}
        x = theirs.apply(reference.assign(**unknown))
        return cls(arrays, theirs.terms, frozenset(shared), x, ours.apply(reference))


def levels_known_to(encodings: Iterable[Encoding]) -> dict[str, list[str]]:
    """By feature, the levels that any of these has an effect for, such as a rare blood type."""
    levels: dict[str, list[str]] = {}
    for category in (category for encoding in encodings for category in encoding.categories):
        if category.name not in _NEVER_SHARED:
            levels.setdefault(category.name, []).extend(category.levels)
    return {name: sorted(set(found)) for name, found in levels.items()}


def reference_rows(inputs: Table, encoding: Encoding, known_ranges: Mapping[str, Range]) -> Table:
    """Each feature is drawn on its own from this centre's rows, so none predicts another."""
    rng, columns = np.random.default_rng(0), {}
    every_value: dict[str, Column] = {c.name: np.array(c.levels, TEXT) for c in encoding.categories}
    every_value |= {name: np.array(ends) for name, ends in known_ranges.items()}
    for name in encoding.features:
        columns[name] = rng.choice(inputs[name], _REFERENCE_ROWS)
        if name in every_value:
            spread = rng.random(_REFERENCE_ROWS) < _SPREAD_SHARE
            columns[name][spread] = rng.choice(every_value[name], spread.sum())
    return Table(columns)
