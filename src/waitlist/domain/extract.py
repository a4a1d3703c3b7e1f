"""What one import brings: facts that are read and checked, but not yet stored."""

from datetime import date

import attrs

from waitlist.domain.contract import Contract
from waitlist.domain.moments import latest_date
from waitlist.domain.problems import ReadNotes
from waitlist.domain.questions import HeldRow
from waitlist.domain.table import Table

DEFAULT_SOURCE = "centre"

#: An extract in one of these formats is of the source of that name, unless the user names another.
REGISTRY_SOURCES = ("srtr", "star", "deepmash")

#: The `format` of what a person typed, as opposed to an extract of another system.
TYPED = "typed"

#: The `format` of the batch that takes the facts of an earlier release over as statements.
CARRIED_OVER = "upgrade"

#: The `format` of a batch that mends the dates of earlier ones.
REDATED = "redated"

#: The `format` of a batch that only amends a contract.
ANSWER = "answer"

#: The `format` of a batch that holds only digests of the misfiled results of an erased patient.
DELETIONS = "deletions"

#: The formats that no source delivered.
NOT_IMPORTS = (TYPED, CARRIED_OVER, REDATED, ANSWER, DELETIONS)


@attrs.frozen
class Extract:
    """Facts from one source, in stored units, with every value within its field's limits.

    A row's *owner* is its `listing_id`, or else its `patient_id`, which stands for the listing
    open on the row's date. Any table may have `file` and `line`, for messages. Dated rows may have
    `table`, which is the name of their table in the contract.
    """

    #: An owner, `listed_on`, and any listing fields and kept columns. An identifier may repeat
    #: with another `listed_on`. `outcome` is `WAITING` where the source says so.
    listings: Table = attrs.field(factory=Table)
    #: An owner, `date`, optionally `second` (of the day; NaN if untimed), and any update fields,
    #: notes and kept columns. Rows that share an owner, date and second are successive draws.
    updates: Table = attrs.field(factory=Table)
    #: An owner, and the columns that `domain.result` describes.
    results: Table = attrs.field(factory=Table)
    #: An owner, the `kind` and `date` of an event, and optionally `second`, `ends_on`,
    #: `ends_second`, `value` and `text`. `status`, `reference` and `version` are as for results.
    events: Table = attrs.field(factory=Table)
    #: An owner, and update fields that have no date. With `listed_on` a row names one listing.
    #: They are of the extract's day, and are stored where they differ from what then stood.
    snapshot: Table = attrs.field(factory=Table)
    #: Like `snapshot`, but a listing's first values are taken to be those of its day of listing.
    at_listing: Table = attrs.field(factory=Table)
    #: An owner, and `died_on`.
    deaths: Table = attrs.field(factory=Table)
    #: An owner, with the `birth_date` and `sex` that a feed gives them, to be checked only.
    people: Table = attrs.field(factory=Table)
    #: A `patient_id` that is retired, and the one that it is merged `into`. A `status` of
    #: "cancelled" undoes the merge.
    merges: Table = attrs.field(factory=Table)
    #: Whose identifiers these are. The same identifier in two sources is two listings.
    source: str = DEFAULT_SOURCE
    format: str = "centre"
    #: The day on which the source made it, if that is stated.
    extracted_on: date | None = None
    #: The day from which it holds everyone who waited, if it says.
    covers_from: date | None = None
    #: Whether `listings` holds only those that changed. None leaves it to the contract.
    changes_only: bool | None = None
    #: None where the input cannot tell, as in a feed of labs.
    simulated: bool | None = None
    #: Rows that the user cannot mend, such as a registry's, are left out instead of refused.
    lenient: bool = False
    #: Results that the laboratory has not confirmed count too.
    preliminary: bool = False
    #: Labs whose unit neither the input nor the user stated.
    presumed_units: tuple[str, ...] = ()
    #: The source's contract after this import's mapping, options and answers.
    contract: Contract | None = None
    held: tuple[HeldRow, ...] = ()
    #: Why the facts that it changes were changed.
    reason: str | None = None
    notes: ReadNotes = attrs.field(factory=ReadNotes)

    @property
    def latest_date(self) -> date | None:
        return latest_date(getattr(self, name) for name in TABLES)


#: The names of an extract's tables.
TABLES = tuple(field.name for field in attrs.fields(Extract) if field.type is Table)
