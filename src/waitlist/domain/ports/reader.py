"""How files and data frames become checked facts."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import attrs

from waitlist.domain.contract import Contract
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.table import Table

if TYPE_CHECKING:
    from waitlist.domain.cohorts import Cohort

_CHOICES = {"units": ("us", "si"), "date_order": ("dmy", "mdy"), "decimal": ("point", "comma")}


def _is_a_choice(_: object, option: "attrs.Attribute[str | None]", value: str | None) -> None:
    choices = _CHOICES[option.name]
    if value is not None and value not in choices:
        raise InvalidValue(f"{option.name} must be {' or '.join(choices)}, not {value!r}")


def _column_names(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


@attrs.frozen(kw_only=True)
class ReadOptions:
    """What the user says about input that cannot speak for itself."""

    #: "us" or "si", for labs whose unit is not stated. None is "us", checked more warily.
    units: str | None = attrs.field(default=None, validator=_is_a_choice)
    #: "dmy" or "mdy". None takes the order from dates that only one order can read.
    date_order: str | None = attrs.field(default=None, validator=_is_a_choice)
    #: "point" or "comma". None takes the mark from numbers that only one mark can read.
    decimal: str | None = attrs.field(default=None, validator=_is_a_choice)
    #: The user's own columns to store beside the built-in fields.
    keep: tuple[str, ...] = attrs.field(default=(), converter=_column_names)
    #: A TOML file, or its tables, to amend the contract with.
    mapping: Path | str | Mapping[str, Any] | None = None
    #: Answer each question that has a proposal with that proposal.
    accept: bool = False
    #: Hold back rows with bad values, and give the rest.
    hold: bool = False
    #: Leave out rows with bad values instead of refusing the input.
    skip_bad: bool = False
    #: Take results that the laboratory has not confirmed.
    preliminary: bool = False
    #: The system of the FHIR identifiers that the centre stores as `patient_id`.
    identifier_system: str | None = None
    source: str | None = None
    extracted_on: date | None = None
    encoding: str | None = None
    #: The one sheet of a workbook to read.
    sheet: str | None = None
    #: The source's stored contract. The options above overrule it.
    contract: Contract = attrs.field(factory=Contract)
    #: The stored contract of each source that the input may turn out to be of, as a registry's is.
    contracts: Mapping[str, Contract] = attrs.field(factory=dict)
    #: The day of the import. Readers have no clock of their own.
    today: date = attrs.field(factory=date.today)


class Reader(Protocol):
    """An input is a file, a folder, a pandas or polars frame, or a `Table`.

    Its format is recognised from its columns. Every method refuses with `BadInput`, which names
    all the problems found.
    """

    def read(self, inputs: Sequence[object], options: ReadOptions) -> Extract:
        """Read listings, updates or both."""

    def candidates(self, inputs: Sequence[object], options: ReadOptions) -> Extract:
        """Read like `read`, but let a lone table do without identifiers and listing dates.

        Rows are then numbered from 1, and listed on `options.extracted_on`.
        """

    def lab_rows(self, given: object, options: ReadOptions) -> Table:
        """Every row of a table of labs, in order, needing no identifier or date.

        Columns are whichever it has of `listing_id`, `patient_id`, `date`, `sex`, `age`,
        `birth_date`, `listed_on`, the labs and their bounds, `dialysis`, `ascites` and
        `encephalopathy`, and kept columns. Rows that `skip_bad` passes over are warned of.
        """

    def donors(self, given: object, options: ReadOptions) -> Table:
        """One row per donor: `date`, `blood_type`, and `centre` and `region` if it has them."""

    def contract(self, options: ReadOptions) -> Contract:
        """The contract of `options`, as its mapping amends it."""

    def cohort(self, name_or_path: Path | str) -> "Cohort":
        """The cohort that a TOML file defines."""
