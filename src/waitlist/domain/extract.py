"""What one import brings: listings, updates and withdrawals, read and checked but not stored."""

from collections.abc import Mapping
from datetime import date

import attrs
import numpy as np

from waitlist.domain.table import DATE, Table

DEFAULT_SOURCE = "centre"

#: The `format` of what a person typed, as opposed to an extract of another system.
TYPED = "typed"

#: The `second` of an update that has no time of day. It precedes that day's timed updates.
UNTIMED = -1


@attrs.frozen
class ReadNotes:
    """What a reader passed over, for the import summary. Each mapping counts by reason."""

    ignored_columns: tuple[str, ...] = ()
    left_out: Mapping[str, int] = attrs.field(factory=dict)
    made_missing: Mapping[str, int] = attrs.field(factory=dict)
    unknown_codes: Mapping[str, int] = attrs.field(factory=dict)
    #: The place and the fault of each row that `skip_bad` left out.
    skipped: tuple[str, ...] = ()


@attrs.frozen
class Extract:
    """Facts from one source, in stored units, with every value within its field's limits.

    `listings` has one row per `listing_id`, with `listed_on` and any other listing fields.
    `updates` has `listing_id` (or else `patient_id`), `date`, optionally `second` (of the day;
    NaN if untimed), and any update fields and lab notes. Rows that share a listing, date and
    second are successive draws. Either table may hold kept columns, and `file` and `line` for
    messages. `withdrawals` names values to take back: the keys of `updates`, `field`, and
    optionally the sender's `reference`. With neither date nor reference it is a listing's field.
    """

    listings: Table = attrs.field(factory=Table)
    updates: Table = attrs.field(factory=Table)
    withdrawals: Table = attrs.field(factory=Table)
    #: Whose identifiers these are. The same identifier in two sources is two listings.
    source: str = DEFAULT_SOURCE
    format: str = "centre"
    #: The day up to which the source vouches for its listings, if it says.
    extracted_on: date | None = None
    #: None where the input cannot tell, as in a feed of labs.
    simulated: bool | None = None
    #: Rows that the user cannot mend, such as a registry's, are left out instead of refused.
    lenient: bool = False
    notes: ReadNotes = ReadNotes()

    @property
    def latest_date(self) -> date | None:
        """The latest date of any fact."""
        dates = np.concatenate(
            [
                self.listings.get("listed_on", DATE),
                self.listings.get("removed_on", DATE),
                self.updates.get("date", DATE),
                self.withdrawals.get("date", DATE),
            ]
        )
        return np.fmax.reduce(dates).item() if len(dates) else None
