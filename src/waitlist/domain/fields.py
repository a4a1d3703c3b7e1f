"""The facts that can be recorded about a listing and in an update, with units and limits."""

import enum
from itertools import chain
from typing import Any

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.events import EVENT_KINDS
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import DATE, NUMBER, TEXT, Bools, Column, Floats, Table, blank


class Kind(enum.Enum):
    NUMBER = "number"
    YES_NO = "yes/no"
    TEXT = "text"
    DATE = "date"


@attrs.frozen
class Field:
    """One recordable fact. Text with `levels` takes only those values."""

    name: str
    kind: Kind
    low: float = -np.inf
    high: float = np.inf
    unit: str = ""
    levels: tuple[str, ...] = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        return TEXT if self.kind is Kind.TEXT else DATE if self.kind is Kind.DATE else NUMBER

    @property
    def limits(self) -> str:
        return f"{self.low:g}{' to ' if self.low < 0 else '-'}{self.high:g} {self.unit}".strip()

    def implausible(self, values: Floats) -> Bools:
        """Which values no patient could have. Missing values are plausible."""
        return (values < self.low) | (values > self.high)

    def check(self, values: Floats) -> None:
        """Refuse values that no patient could have, such as those in another unit."""
        extremes = np.array([f.reduce(values, None, initial=np.nan) for f in (np.fmin, np.fmax)])
        if (wrong := self.implausible(extremes)).any():
            raise InvalidValue(
                f"{self.name} {extremes[wrong][0]:g} is outside {self.limits}; "
                "correct it or its unit, or leave it empty if it is not known"
            )


def _number(name: str, low: float, high: float, unit: str = "") -> Field:
    return Field(name, Kind.NUMBER, low, high, unit)


def _yes_no(name: str) -> Field:
    return Field(name, Kind.YES_NO, 0, 1)


def _text(name: str, *levels: str) -> Field:
    return Field(name, Kind.TEXT, levels=levels)


def _by_name(*fields: Field) -> dict[str, Field]:
    return {field.name: field for field in fields}


#: MELD's five. Stored features such as `lab_age` read them all, so another lab is not added here
#: but to `UPDATE_FIELDS`.
LAB_FIELDS = _by_name(
    _number("bilirubin", 0.05, 100, "mg/dL"),
    _number("inr", 0.5, 30),
    _number("creatinine", 0.05, 30, "mg/dL"),
    _number("sodium", 90, 200, "mmol/L"),
    _number("albumin", 0.3, 10, "g/dL"),
)
LABS = tuple(LAB_FIELDS)

#: What a value in SI units (µmol/L, or g/L for albumin) is divided by to give the stored unit.
SI_PER_US_UNIT = {"bilirubin": 17.1, "creatinine": 88.4, "albumin": 10.0}

#: The usual diagnoses. Any other text is stored as it is.
DIAGNOSES = (
    "MASH",
    "MetALD",
    "cryptogenic",
    "alcohol",
    "HBV",
    "HCV",
    "HCC",
    "other_malignancy",
    "acute_liver_failure",
    "autoimmune",
    "PBC",
    "PSC",
    "metabolic",
    "biliary_atresia",
    "graft_failure",
    "other",
)

_KARNOFSKY = _number("karnofsky", 0, 100)
_MEDICAL_CONDITION = _text("medical_condition", "icu", "hospital", "home")

#: What is true of a listing on the day it is made.
AT_LISTING_FIELDS = _by_name(
    _text("patient_id"),
    Field("listed_on", Kind.DATE),
    _number("age", 0, 110, "years"),
    Field("birth_date", Kind.DATE),
    _text("sex", "F", "M"),
    _text("race"),
    _text("blood_type", "O", "A", "B", "AB"),
    _number("height_cm", 30, 250, "cm"),
    _number("weight_kg", 1, 400, "kg"),
    _number("bmi", 8, 100),
    _text("diagnosis"),
    _text("secondary_diagnosis"),
    _text("diagnosis_code"),
    _text("secondary_diagnosis_code"),
    _yes_no("diabetes"),
    _yes_no("hypertension"),
    _yes_no("bacterial_peritonitis"),
    _yes_no("variceal_bleed"),
    _yes_no("hbv"),
    _yes_no("hcv"),
    _yes_no("hcc"),
    _yes_no("previous_transplant"),
    _text("multi_organ", "none", "kidney", "other"),
    _MEDICAL_CONDITION,
    _KARNOFSKY,
    _text("centre"),
    _text("region"),
)

#: How a listing ended. `removal_code` is the registry's own code. `died_on` may follow a removal.
#: `transplanted_on` is only read: where it comes before a clerical removal, it is `removed_on`.
REMOVAL_FIELDS = _by_name(
    Field("removed_on", Kind.DATE),
    _text("outcome", *Outcome),
    _text("removal_code"),
    Field("died_on", Kind.DATE),
    Field("transplanted_on", Kind.DATE),
    _yes_no("transplanted_elsewhere"),
)

#: A transplant's donor, and what followed it. The kind of donor is the listing's `outcome`, and a
#: death is its `died_on`. No model of the waiting list reads any of these.
AFTER_TRANSPLANT_FIELDS = _by_name(
    _number("donor_age", 0, 110, "years"),
    _yes_no("dcd"),  # the donor gave after circulatory death
    Field("last_seen_on", Kind.DATE),
    Field("graft_failed_on", Kind.DATE),
)

LISTING_FIELDS = AT_LISTING_FIELDS | REMOVAL_FIELDS | AFTER_TRANSPLANT_FIELDS

UPDATE_FIELDS = LAB_FIELDS | _by_name(
    _yes_no("dialysis"),
    _number("ascites", 0, 2),  # absent, slight, moderate
    _number("encephalopathy", 0, 2),  # none, grade 1-2, grade 3-4
    _KARNOFSKY,
    _yes_no("active"),
    _yes_no("exception"),
    _yes_no("status_1"),
    _number("allocation_score", -99, 99),  # the score on record, exception points included
    _MEDICAL_CONDITION,
    _number("growth_z", -15, 15),  # the lower of a child's z-scores for height and for weight
)

#: An event whose text is one of a closed list may also be a column of a table of updates.
EVENT_FIELDS = _by_name(*(_text(k.name, *k.levels) for k in EVENT_KINDS.values() if k.levels))

FIELDS = LISTING_FIELDS | UPDATE_FIELDS | EVENT_FIELDS

#: These are stored only where a centre asks to keep them, and no model reads them.
PERSONAL_FIELDS = _by_name(_text("name"), _text("coordinator"))

#: What belongs to one listing, and so does not pass to the patient's next.
STATUS_FIELDS = ("active", "exception", "status_1", "allocation_score")

#: What holds until an update says otherwise.
PRESUMED = {"dialysis": 0.0, "active": 1.0, "exception": 0.0, "status_1": 0.0}

#: The listing column that holds, as a JSON list, each field's earlier values: the field, the day
#: of the extract that changed it, and the value until then.
SUPERSEDED = "superseded"

#: The listing column that holds, as a JSON object, each identifier that its patient has retired,
#: and whether by a merge.
FORMER_IDS = "former_ids"

#: The listing column that says under which keys the lists hold it, where a merge or a split has
#: made that more than its own. It is a JSON list of each key, and the last date on which the key
#: meant this listing, if it has since meant another.
LISTED_AS = "listed_under_keys"

#: The listing column that holds the day until which its source has every death, if it says.
DEATHS_KNOWN_UNTIL = "deaths_known_until"

#: The last day on which the `exception` of the same update holds.
EXCEPTION_UNTIL = "exception_until"

#: 1 where the `allocation_score` of an update came with no date, so that its day is only presumed.
SCORE_UNDATED = "allocation_score_undated"

#: An update with 1 here gives the outcome away ("inactive, transplant pending", a removal row).
ANNOUNCES_OUTCOME = "announces_outcome"

#: A lab's `bound` is -1 for "<" and 1 for ">", and its `delay` the days until it was issued.
LAB_NOTES = {lab: (f"{lab}_bound", f"{lab}_delay") for lab in LABS}

#: By field, the columns that describe its value and are corrected or withdrawn with it.
NOTES: dict[str, tuple[str, ...]] = {
    **LAB_NOTES,
    "exception": (EXCEPTION_UNTIL,),
    "allocation_score": (SCORE_UNDATED,),
}

#: The type of each column that says whose a row is, when it holds and where it came from.
BOOKKEEPING = {
    **dict.fromkeys(["source", "listing_id", "file", "table"], TEXT),
    **dict.fromkeys([FORMER_IDS, LISTED_AS, SUPERSEDED], TEXT),
    **dict.fromkeys(["date", "said_on", "followed_until", "dropped_on", "entered_on"], DATE),
    **dict.fromkeys(["key", "listing", "patient", "merged_into", "batch", "serial"], NUMBER),
    **dict.fromkeys(["second", "draw", "rank", "line", "typed", "is_held", "is_carried"], NUMBER),
}

#: The type of every column that is built in.
_BUILT_IN = {
    **{name: field.dtype for name, field in (FIELDS | PERSONAL_FIELDS).items()},
    **{note: NUMBER for notes in LAB_NOTES.values() for note in notes},
    **BOOKKEEPING,
    EXCEPTION_UNTIL: DATE,
    DEATHS_KNOWN_UNTIL: DATE,
    SCORE_UNDATED: NUMBER,
    ANNOUNCES_OUTCOME: NUMBER,
}


def recorded(table: Table, name: str) -> Column:
    """A built-in column, which is blank where nobody has recorded it.

    Any other name is an error, so that a misspelt one cannot pass for missing data.
    """
    return table[name] if name in table else blank(len(table), _BUILT_IN[name])


def bound_of(table: Table, name: str) -> Floats:
    """-1 where a value is "<" and 1 where it is ">". It is blank for anything but a lab."""
    return recorded(table, LAB_NOTES[name][0]) if name in LABS else blank(len(table), NUMBER)


_NO_VALUES = {"patient_id", "listed_on", *BOOKKEEPING, *chain(*NOTES.values())}


def value_names(updates: Table) -> list[str]:
    """The columns of some updates that hold a value, and do not just describe or place one."""
    return [name for name in updates.columns if name not in _NO_VALUES]


def between(low: float, high: float, default: float | None) -> Any:
    """An attribute of a class of settings that refuses a value outside its limits, or NaN."""

    def check(_: object, setting: "attrs.Attribute[Any]", value: Any) -> None:
        if not (value is default is None or low <= value <= high):
            raise InvalidValue(f"{setting.name} must be from {low:g} to {high:g}, not {value}")

    return attrs.field(default=default, validator=check)


def kept(names: list[str]) -> list[str]:
    """Those of `names` that are the user's own columns."""
    return [name for name in names if name not in _BUILT_IN]
