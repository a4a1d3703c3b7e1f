"""What a registry calls the columns that are read. Nothing else in its files is loaded.

A name that is empty stands for a column that the registry does not have.
"""

import re

import attrs

from waitlist.domain.fields import AT_LISTING_FIELDS, UPDATE_FIELDS, Kind
from waitlist_adapters.readers.registries.columns import Columns, added, names_of

ORGAN = "WL_ORG"
DONOR_TYPE = "DON_TY"
SIMULATED = "SIMULATED"

ADDED_TO_LISTINGS = added(name for name, f in AT_LISTING_FIELDS.items() if f.kind is not Kind.DATE)
ADDED_TO_HISTORY = added(UPDATE_FIELDS)


@attrs.frozen(kw_only=True)
class StatusColumns:
    """The columns that say how a candidate stood at one time."""

    fields: Columns
    status: str
    lab_score: str = ""
    inactive_reason: str = ""
    #: What kind of change made the row.
    change: str = ""
    hcc_exceptions: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        own = [self.status, self.lab_score, self.inactive_reason, self.change]
        return [*names_of(self.fields), *own, *self.hcc_exceptions]


@attrs.frozen(kw_only=True)
class ListingColumns:
    """The table with a row for each registration."""

    file: str
    listed_on: str
    #: What was known at listing. Nothing that is filled in or refreshed later belongs here.
    fields: Columns
    first_status: StatusColumns
    #: Yes or no for findings that the history grades, to use where it does not.
    ungraded: Columns = attrs.field(factory=dict)
    diagnoses: tuple[str, str]
    centre_type: str = ""
    #: Says "L" for the recipient of a living donor who was never listed.
    origin: str = ""
    kidney_flags: tuple[str, ...] = ()
    other_organ_flags: tuple[str, ...] = ()
    removal_code: str
    removed_on: str
    followed_until: str
    transplanted_on: str
    #: In order of trust.
    died_on: tuple[str, ...]
    #: The headers of columns that hold nothing from after the listing, and so may be kept.
    keepable: re.Pattern[str]

    @property
    def every_field(self) -> Columns:
        return {**self.fields, **self.first_status.fields}

    @property
    def dates(self) -> list[str]:
        ends = [self.removed_on, self.followed_until, self.transplanted_on, *self.died_on]
        return [self.listed_on, *ends]

    @property
    def names(self) -> list[str]:
        return [
            *self.dates,
            *names_of(self.fields),
            *names_of(self.ungraded),
            *names_of(ADDED_TO_LISTINGS),
            *self.first_status.names,
            *self.diagnoses,
            *self.kidney_flags,
            *self.other_organ_flags,
            *(self.centre_type, self.origin, self.removal_code, DONOR_TYPE),
        ]


@attrs.frozen(kw_only=True)
class HistoryColumns:
    """The table with a row for each status period or change."""

    file: str
    date: str
    #: One holds the day and the time, the other the time alone.
    moment: str = ""
    time: str = ""
    #: Rows of one moment are put in order by the end of their period, or by their serial number.
    ended_on: str = ""
    serial: str = ""
    status: StatusColumns
    keepable: re.Pattern[str]

    @property
    def every_field(self) -> Columns:
        return self.status.fields

    @property
    def dates(self) -> list[str]:
        return [self.date, self.moment, self.ended_on]

    @property
    def names(self) -> list[str]:
        return [
            *self.dates,
            self.time,
            self.serial,
            *self.status.names,
            *names_of(ADDED_TO_HISTORY),
        ]


@attrs.frozen(kw_only=True)
class ExceptionColumns:
    """The table with a row for each request for exception points."""

    began_on: str
    ended_on: str
    diagnosis: str
    decision: str

    @property
    def every_field(self) -> Columns:
        return {}

    @property
    def dates(self) -> list[str]:
        return [self.began_on, self.ended_on]

    @property
    def names(self) -> list[str]:
        return [*self.dates, self.diagnosis, self.decision]


@attrs.frozen(kw_only=True)
class Registry:
    #: Also the `source` of its identifiers.
    name: str
    listing_id: str
    listings: ListingColumns
    history: HistoryColumns
    exceptions: ExceptionColumns
