"""What one import brings: facts that are read and checked, but not yet stored."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from typing import Self, cast

import attrs
import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.problems import ReadNotes
from waitlist.domain.questions import HeldRow
from waitlist.domain.source import SourceProfile
from waitlist.domain.table import DATE, TEXT, Ints, Table

DEFAULT_SOURCE = "centre"

#: The `format` of what a person typed, as opposed to an extract of another system.
TYPED = "typed"

#: The `second` of an update that has no time of day. It precedes that day's timed updates.
UNTIMED = -1


@attrs.frozen
class Extract:
    """Facts from one source, in stored units, with every value within its field's limits.

    A row's *owner* is its `listing_id`, or else its `patient_id`, which stands for the listing
    open on the row's date. Any table may have `file` and `line`, for messages.
    """

    #: An owner, `listed_on`, and any listing fields and kept columns. An identifier may repeat
    #: with another `listed_on`. `outcome` is `WAITING` where the source says so.
    listings: Table = attrs.field(factory=Table)
    #: An owner, `date`, optionally `second` (of the day; NaN if untimed), and any update fields,
    #: notes and kept columns. Rows that share an owner, date and second are successive draws.
    updates: Table = attrs.field(factory=Table)
    #: Values to take back: the keys of `updates`, and `field`. With no date it is a listing's.
    withdrawals: Table = attrs.field(factory=Table)
    #: An owner, and the columns that `domain.result` describes.
    results: Table = attrs.field(factory=Table)
    #: An owner, and the `date` of a dialysis treatment.
    treatments: Table = attrs.field(factory=Table)
    #: An owner, and update fields that have no date. With `listed_on` a row names one listing.
    #: They are of the extract's day, and are stored where they differ from what then stood.
    snapshot: Table = attrs.field(factory=Table)
    #: Like `snapshot`, but a listing's first values are taken to be those of its day of listing.
    at_listing: Table = attrs.field(factory=Table)
    #: An owner, and `died_on`.
    deaths: Table = attrs.field(factory=Table)
    #: An owner, with the `birth_date` and `sex` that a feed gives them, to be checked only.
    people: Table = attrs.field(factory=Table)
    #: A `patient_id` that is retired, and the one that it is merged `into`.
    merges: Table = attrs.field(factory=Table)
    #: Whose identifiers these are. The same identifier in two sources is two listings.
    source: str = DEFAULT_SOURCE
    format: str = "centre"
    #: The day up to which the source vouches for its listings, if it says.
    extracted_on: date | None = None
    #: The day from which it holds everyone who waited, if it says.
    covers_from: date | None = None
    #: Whether `listings` holds only those that changed. None leaves it to be worked out.
    changes_only: bool | None = None
    #: None where the input cannot tell, as in a feed of labs.
    simulated: bool | None = None
    #: Rows that the user cannot mend, such as a registry's, are left out instead of refused.
    lenient: bool = False
    #: Results that the laboratory has not confirmed count too.
    preliminary: bool = False
    #: Labs whose unit neither the input nor the user stated.
    presumed_units: tuple[str, ...] = ()
    #: What reading it settled about the source, to be remembered.
    profile: SourceProfile | None = None
    #: The source's contract after this import's mapping, options and answers.
    contract: Contract | None = None
    held: tuple[HeldRow, ...] = ()
    #: Why the facts that it changes were changed.
    reason: str | None = None
    notes: ReadNotes = attrs.field(factory=ReadNotes)

    @property
    def typed(self) -> bool:
        return self.format == TYPED

    def described(
        self, covers_from: date | None, changes_only: bool | None, reason: str | None
    ) -> Self:
        """With what its sender says of it, which overrules what it says itself."""
        return attrs.evolve(
            self,
            covers_from=covers_from or self.covers_from,
            changes_only=self.changes_only if changes_only is None else changes_only,
            reason=reason or self.reason,
        )

    @cached_property
    def latest_date(self) -> date | None:
        """The latest date of any fact, passing over one listing's that is far beyond the rest."""
        dated = [
            (self.listings, "listed_on"),
            (self.listings, "removed_on"),
            (self.deaths, "died_on"),
        ]
        dated += [
            (t, "date") for t in (self.updates, self.withdrawals, self.results, self.treatments)
        ]
        dated = [(table, name) for table, name in dated if name in table]
        dates = np.concatenate([np.empty(0, DATE), *(table[name] for table, name in dated)])
        numbers = dates[~np.isnat(dates)].astype(np.int64)
        if not len(numbers):
            return None
        days = np.flatnonzero(np.bincount(numbers - numbers.min())) + numbers.min()
        latest: np.datetime64 = np.datetime64(int(days[-1]), "D")
        for day in _before_gaps(days):
            beyond = Table.concat([table.take(table[name] > day) for table, name in dated])
            owners = zip(
                beyond.get("listing_id", TEXT), beyond.get("patient_id", TEXT), strict=True
            )
            if len({listing or patient for listing, patient in owners}) <= 1 + len(days) // 500:
                latest = day
        return cast(date, latest.item())


def _before_gaps(days: Ints) -> Iterator[np.datetime64]:
    """Those of the last few `days` that are followed by a gap which chance does not explain."""
    for last in range(len(days) - 2, max(len(days) - 7, 1), -1):
        five_gaps = days[last] - days[max(last - 5, 0)]
        least = max(6 * five_gaps, 28 if last >= 10 else 600)
        if days[last + 1] - days[last] > least:
            yield np.datetime64(int(days[last]), "D")
