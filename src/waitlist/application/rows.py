"""Rows handed to a caller, who can turn them into a data frame."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from waitlist.domain.scores import MELD_FAMILY
from waitlist.domain.table import DATE, TEXT, Table, Texts, run_starts

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_WHOLE = frozenset([*MELD_FAMILY, "child_pugh", "lab_age", "model_id", "run_id"])


@attrs.frozen(eq=False)
class Rows(Table):
    """A result. Index it by column name, loop over its rows as dicts, or convert it."""

    #: Columns that hold whole numbers but may be missing, and so travel as floats.
    whole: frozenset[str] = attrs.field(default=_WHOLE, kw_only=True, repr=False)

    @staticmethod
    def of(table: Table) -> "Rows":
        """Any table as rows. One that already is keeps its `whole` columns."""
        return table if isinstance(table, Rows) else Rows(table.columns)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        whole = self.whole.intersection(self.names)
        for record in self.records():
            yield record | {name: int(record[name]) for name in whole if record[name] is not None}

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(dict(self.columns))

    def to_polars(self) -> "pl.DataFrame":
        import polars as pl

        def texts(name: str, column: Texts) -> pl.Series:
            """Where rows repeat the one above, as updates do their listing, convert it once."""
            if run_starts(column[:1000]).sum() > 300:
                return pl.Series(name, column.tolist(), dtype=pl.String, strict=False)
            starts = run_starts(column)
            once = pl.Series(name, column[starts].tolist(), dtype=pl.String, strict=False)
            return once.gather(np.cumsum(starts) - 1)

        def series(name: str) -> pl.Series:
            column = self[name]
            if column.dtype == TEXT:
                return texts(name, column)
            if column.dtype == DATE:
                return pl.Series(name, column, dtype=pl.Date)
            values = pl.Series(name, column, nan_to_null=True)
            return values.cast(pl.Int64) if name in self.whole else values

        return pl.DataFrame([series(name) for name in self.names])
