"""What an import did."""

from collections.abc import Iterator, Mapping
from datetime import date

import attrs
import numpy as np

from waitlist.application.rows import Rows
from waitlist.domain.fields import AT_LISTING_FIELDS, LABS, kept
from waitlist.domain.problems import ReadNotes
from waitlist.domain.table import Ints, Table, is_missing
from waitlist.domain.versions.precedence import Merged

_MOST_NAMED = 20


@attrs.frozen
class Counts:
    """Rows of one kind. `overruled` rows had a value that lost to a later one in the store."""

    new: int = 0
    changed: int = 0
    unchanged: int = 0
    overruled: int = 0

    @classmethod
    def of(cls, merged: Merged) -> "Counts":
        new, changed = int(merged.new.sum()), int(merged.changed.sum())
        return cls(new, changed, len(merged.new) - new - changed, int(merged.overruled.sum()))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(attrs.astuple(self), attrs.astuple(other), strict=True)))

    def __str__(self) -> str:
        return f"{self.new:,} new, {self.changed:,} changed, {self.unchanged:,} unchanged"


@attrs.frozen(kw_only=True, eq=False)
class ImportSummary:
    """`batch` is None after a dry run, or when the store already knew everything."""

    batch: int | None = None
    dry_run: bool = False
    format: str
    extracted_on: date
    listings: Counts = Counts()
    updates: Counts
    withdrawn: int = 0
    #: Listings that had been removed and are waiting again, and patients who took another number.
    restored: int = 0
    merged: int = 0
    #: Waiting listings that this full extract does not hold.
    absent: int = 0
    #: The day to which it has put back extracts whose date proved too late.
    redated_to: date | None = None
    #: The identifiers and the keys of the listings for which it stored anything.
    changed: tuple[str, ...] = attrs.field(repr=False)
    changed_keys: Ints = attrs.field(repr=False)
    #: The keys of all that it spoke of.
    keys: Ints = attrs.field(repr=False)
    #: The identifiers of the patients who have rows in it and no listing.
    unmatched: tuple[str, ...] = attrs.field(default=(), repr=False)
    #: The listings with a new value that differs from their last by the factor between two units.
    jumped: tuple[str, ...] = attrs.field(repr=False)
    #: The date of its latest lab, new or not.
    latest_on: date | None
    notes: ReadNotes = attrs.field(factory=ReadNotes)
    #: By listing year, the share of listings with no value of each field.
    missingness: Rows = attrs.field(factory=Rows)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        if self.dry_run:
            yield "Dry run: nothing was stored."
        elif self.batch is None:
            yield "Nothing was new."
        else:
            yield f"Stored batch {self.batch} ({self.format}, extracted on {self.extracted_on})."
        yield f"Listings: {self.listings}."
        yield f"Updates: {self.updates}."
        if self.withdrawn:
            yield f"Withdrawn: {self.withdrawn:,}."
        if self.redated_to:
            yield f"An earlier import was dated too late. Follow-up now ends on {self.redated_to}."
        if self.restored:
            yield f"Removed before, and waiting again: {self.restored:,} listings."
        if self.merged:
            yield f"Merged or renumbered: {self.merged:,} patients."
        if self.changed:
            yield f"Listings that changed: {_some(self.changed)}."
        if self.jumped:
            yield f"Check the unit, as a lab has jumped and is flagged: {_some(self.jumped)}."
        if self.unmatched:
            yield f"Patients with no listing: {_some(self.unmatched)}."
        if overruled := self.listings.overruled + self.updates.overruled:
            yield (
                f"Not applied: values in {overruled:,} rows, which a later extract or a correction "
                "contradicts. If this extract is the newer, give its date with --extracted-on."
            )
        if self.absent:
            yield f"Waiting but not in this extract, and now flagged: {self.absent:,} listings."
        notes = self.notes
        yield from _counted("Left out", notes.left_out)
        yield from (f"  {row}" for row in notes.skipped)
        yield from _counted("Impossible values stored as missing", notes.made_missing)
        yield from _counted("Unknown codes", notes.unknown_codes)
        if notes.ignored_columns:
            yield f"Columns not stored (see --keep): {', '.join(notes.ignored_columns)}."
        yield from self._missingness_lines()

    def _missingness_lines(self) -> Iterator[str]:
        table = self.missingness
        gappy = [name for name in table.drop("year", "listings").names if table[name].any()]
        if gappy:
            width = max(map(len, gappy))
            yield "Listings with no value, in % by listing year:"
            yield " " * (width + 2) + "".join(f"{year:5d}" for year in table["year"])
            for name in gappy:
                cells = ("<1" if 0 < s < 0.01 else f"{100 * s:.0f}" for s in table[name])
                yield f"  {name:{width}}" + "".join(cell.rjust(5) for cell in cells)


def missingness(listings: Table, *updates: Table) -> Rows:
    """By listing year, the share of `listings` that lack each field, or each lab in `updates`."""
    if "listed_on" not in listings or not len(listings):
        return Rows()
    years, year = np.unique(listings["listed_on"].astype("datetime64[Y]"), return_inverse=True)
    counts = np.bincount(year)
    fields = listings.select([*AT_LISTING_FIELDS, *kept(listings.names)])
    lacking = {name: is_missing(column) for name, column in fields.columns.items()}
    for lab in LABS:
        measured = np.concatenate([rows["key"][~np.isnan(rows.get(lab))] for rows in updates])
        lacking[lab] = ~np.isin(listings["key"], measured)
    shares = {name: np.bincount(year, lacks) / counts for name, lacks in lacking.items()}
    shares = {name: share for name, share in shares.items() if name not in ("year", "listings")}
    return Rows({"year": years.astype(int) + 1970, "listings": counts, **shares})


def _some(names: tuple[str, ...]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _counted(title: str, counts: Mapping[str, int]) -> Iterator[str]:
    if counts:
        yield f"{title}:"
        yield from (f"  {count:,} {reason}" for reason, count in counts.items())
