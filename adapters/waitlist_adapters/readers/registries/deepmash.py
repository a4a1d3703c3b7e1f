"""The input template of DeepMASH: one row for each candidate with MASH, as known at listing.

It borrows SRTR's column names, but its labs are in SI units and its codes are its own.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np

from waitlist.domain.extract import Extract
from waitlist.domain.fields import FIELDS, LAB_NOTES, UPDATE_FIELDS
from waitlist.domain.outcomes import Outcome
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import DATE, NUMBER, TEXT, Column, Floats, Table, blank, is_missing
from waitlist.domain.vocabulary import WORDS, YES_NO
from waitlist_adapters.readers.centre.values import read_kept
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.columns import (
    Columns,
    Measured,
    load_cells,
    names_of,
    read_fields,
    with_units_of,
)
from waitlist_adapters.readers.registries.schema import SIMULATED
from waitlist_adapters.readers.rows import group_numbers
from waitlist_adapters.readers.sheet import Sheet
from waitlist_adapters.readers.sources import Source

#: Where a template has outcomes, everyone is listed on the first day of the paper's period.
NOMINAL_LISTING_DATE = date(2002, 3, 1)
MOST_MONTHS = 280

_ID, _SEX, _CONDITION, _MELD = "PX_ID", "CAN_GENDER", "CAN_MED_COND", "CAN_INIT_ACT_STAT_CD"
_EVENT, _MONTHS = "event", "wl_to_event"

_MEASURED: Columns = {
    "age": (Measured("CAN_AGE_AT_LISTING"),),
    "weight_kg": (Measured("CAN_WGT_KG"),),
    "bmi": (Measured("CAN_BMI"),),
    "bilirubin": (Measured("CANHX_BILI", "umol/L"),),
    "inr": (Measured("CANHX_INR"),),
    "creatinine": (Measured("CANHX_SERUM_CREAT", "umol/L", rescale=88.4 / 88.42),),
    "sodium": (Measured("CANHX_SERUM_SODIUM"),),
    "albumin": (Measured("CANHX_ALBUMIN", "g/L"),),
}
_YES_NO = {
    "ascites": "CAN_ASCITES",
    "encephalopathy": "CAN_ENCEPH",
    "bacterial_peritonitis": "CAN_BACTERIA_PERIT",
    "diabetes": "CAN_DIAB",
    "variceal_bleed": "CAN_VARICEAL_BLEEDING",
    "hypertension": "CAN_DRUG_TREAT_HYPERTEN",
}
_ONE_HOT: dict[str, dict[str, object]] = {
    "blood_type": {f"CAN_ABO_{group}": group for group in FIELDS["blood_type"].levels},
    "dialysis": {"CAN_DIAL_1.0": 0.0, "CAN_DIAL_2.0": 1.0},
    "karnofsky": {f"CAN_FUNCTN_STAT_{level}.0": k for level, k in codes.ASSISTANCE.items()},
}
_NAMES = (
    *(_ID, _SEX, _CONDITION, _MELD, _EVENT, _MONTHS, SIMULATED),
    *names_of(_MEASURED),
    *_YES_NO.values(),
    *(name for columns in _ONE_HOT.values() for name in columns),
)
_OUTCOMES = {
    word: outcome.value
    for code, outcome in enumerate([Outcome.CENSORED, Outcome.DEATH, Outcome.TRANSPLANT])
    for word in (str(code), outcome.value)
}
_SEXES = {**WORDS["sex"], "1": "F", "0": "M"}


class DeepMashFormat:
    name = "deepmash"

    def recognises(self, source: Source, reading: Reading) -> bool:
        reading = with_units_of(source, reading)
        has_labs = reading.has(source, "CANHX_BILI") or reading.has(source, "CANHX_INR")
        return has_labs and reading.has(source, "CAN_AGE_AT_LISTING")

    def read(self, sources: Sequence[Source], reading: Reading) -> Extract:
        rows = Table.concat([_read_rows(source, reading) for source in sources])
        repeated = group_numbers(rows, ["listing_id"]) != np.arange(len(rows))
        reading.problems.refusals += [
            f"{row['file']}, line {row['line']}, {_ID}: {row['listing_id']!r} is given twice."
            for row in rows.take(np.flatnonzero(repeated)[:5]).records()
        ]
        findings = [name for name in UPDATE_FIELDS if name != "karnofsky"]
        findings += [bound for bound, *_ in LAB_NOTES.values()]
        updates = rows.select(["listing_id", *findings]).assign(date=rows["listed_on"])
        return Extract(
            rows.drop(*findings, SIMULATED),
            updates,
            source=self.name,
            format=self.name,
            simulated=bool((rows[SIMULATED] == 1).any()),
        )


def _read_rows(source: Source, reading: Reading) -> Table:
    cells = load_cells(source, [*_NAMES, *reading.kept], _MEASURED, reading, lenient=False)
    sheet = cells.sheet
    numbered = np.arange(1, len(sheet) + 1).astype(str).astype(TEXT)
    listing_id = sheet.identifiers(_ID) if _ID in sheet else numbered
    if _ID not in sheet and not reading.candidates:
        reading.problems.refusals.append(f"{source.name}: needs a {_ID} column to be stored.")
    sheet.flag(_ID, is_missing(listing_id) & ~sheet.bad, "is empty. Fill it in.")
    rows = Table(
        {
            "listing_id": listing_id,
            **_follow_up(sheet, reading),
            "diagnosis": np.full(len(sheet), "MASH", TEXT),
            "sex": sheet[_SEX].words(_SEXES, TEXT, "1 or 0"),
            # The template's 2 is anyone not in an ICU, and most of those are at home.
            "medical_condition": sheet[_CONDITION].words(
                {"1": "icu", "2": "home", "0.5": None}, TEXT, "1, 2 or 0.5"
            ),
            "allocation_score": _meld(sheet),
            **read_fields(cells, _MEASURED).columns,
            **{field: _yes_no(sheet, name) for field, name in _YES_NO.items()},
            **{field: _one_hot(sheet, field) for field in _ONE_HOT},
            **{name: read_kept(sheet, name) for name in reading.kept if name in sheet},
            SIMULATED: sheet.yes_no(SIMULATED),
            "file": np.full(len(sheet), source.name, TEXT),
            "line": sheet.lines,
        }
    )
    return rows.take(~sheet.bad)


def _yes_no(sheet: Sheet, name: str) -> Floats:
    return sheet[name].words({**YES_NO, "0.5": None}, NUMBER, "1, 0 or 0.5 for unknown")


def _one_hot(sheet: Sheet, field: str) -> Column:
    values = blank(len(sheet), FIELDS[field].dtype)
    for name, meaning in _ONE_HOT[field].items():
        marked = _yes_no(sheet, name) == 1
        sheet.flag(name, marked & ~is_missing(values), f"is a second {field}. Mark only one.")
        values[marked] = meaning
    return values


def _meld(sheet: Sheet) -> Floats:
    """A plain score or SRTR's status code, of which only some stand for a score."""
    given = sheet.numbers(_MELD)
    is_code = given > 6000
    scored = (given >= codes.SCORED_STATUSES.start) & (given < codes.SCORED_STATUSES.stop)
    score = np.select([scored, is_code], [given - codes.SCORE_OFFSET, np.nan], given)
    return sheet.within(_MELD, score, FIELDS["allocation_score"])


def _follow_up(sheet: Sheet, reading: Reading) -> dict[str, Column]:
    """Dates that carry the template's durations and nothing else."""
    if reading.candidates or not (_EVENT in sheet or _MONTHS in sheet):
        return {"listed_on": np.full(len(sheet), reading.day, DATE)}
    outcome = sheet[_EVENT].words(_OUTCOMES, TEXT, "0 (censored), 1 (death) or 2 (transplant)")
    months = sheet.numbers(_MONTHS)
    for name, values in ((_EVENT, outcome), (_MONTHS, months)):
        sheet.flag(name, is_missing(values) & ~sheet.bad, f"is empty. Give {_EVENT} and {_MONTHS}.")
    absurd = (months < 0) | (months > MOST_MONTHS)
    sheet[_MONTHS].flag(absurd, f"is not from 0 to {MOST_MONTHS} months.")
    months = np.where(sheet.bad, 0, months)
    if (months % 1 == 0).all():
        months = months + 0.5  # cut down to whole months, so the middle of the month errs least
    listed_on = np.full(len(sheet), NOMINAL_LISTING_DATE, DATE)
    days = np.round(months * DAYS_PER_YEAR / 12).astype("timedelta64[D]")
    return {"listed_on": listed_on, "removed_on": listed_on + days, "outcome": outcome}
