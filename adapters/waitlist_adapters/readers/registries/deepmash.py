"""The input template of DeepMASH: one row for each candidate with MASH, as known at listing.

It borrows SRTR's column names, but its labs are in SI units and its codes are its own.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np

from waitlist.domain.extract import Extract
from waitlist.domain.fields import FIELDS
from waitlist.domain.outcomes import Outcome
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import DATE, TEXT, Column, Floats, Table, blank, is_missing
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.schema import SIMULATED, FieldColumn, Layout
from waitlist_adapters.readers.registries.statuses import FINDINGS
from waitlist_adapters.readers.registries.table import RegistryTable, has_role
from waitlist_adapters.readers.rows import group_numbers
from waitlist_adapters.readers.sources import Source

#: Where a template has outcomes, everyone is listed on the first day of the paper's period.
NOMINAL_LISTING_DATE = date(2002, 3, 1)
MOST_MONTHS = 280

_ID, _MELD, _EVENT, _MONTHS = "PX_ID", "CAN_INIT_ACT_STAT_CD", "event", "wl_to_event"
_CREATININE = FieldColumn("creatinine", "CANHX_SERUM_CREAT", unit="umol/L")
_YES_NO = codes.FLAG | {"0.5": None}
_ONE_HOT: dict[str, dict[str, object]] = {
    "blood_type": {f"CAN_ABO_{group}": group for group in FIELDS["blood_type"].levels},
    "dialysis": {"CAN_DIAL_1.0": 0.0, "CAN_DIAL_2.0": 1.0},
    "karnofsky": {f"CAN_FUNCTN_STAT_{level}.0": k for level, k in codes.ASSISTANCE.items()},
}
_TEMPLATE = Layout(
    "template.csv",
    roles={"listing_id": _ID, "status": _MELD, "outcome": _EVENT, "months": _MONTHS}
    | {field: " ".join(columns) for field, columns in _ONE_HOT.items()},
    fields=(
        FieldColumn("age", "CAN_AGE_AT_LISTING"),
        FieldColumn("sex", "CAN_GENDER", {"1": "F", "0": "M"} | codes.SEXES),
        # The template's 2 is anyone not in an ICU, and most of those are at home.
        FieldColumn("medical_condition", "CAN_MED_COND", {"1": "icu", "2": "home", "0.5": None}),
        FieldColumn("ascites", "CAN_ASCITES", _YES_NO),
        FieldColumn("encephalopathy", "CAN_ENCEPH", _YES_NO),
        FieldColumn("bacterial_peritonitis", "CAN_BACTERIA_PERIT", _YES_NO),
        FieldColumn("diabetes", "CAN_DIAB", _YES_NO),
        FieldColumn("variceal_bleed", "CAN_VARICEAL_BLEEDING", _YES_NO),
        FieldColumn("hypertension", "CAN_DRUG_TREAT_HYPERTEN", _YES_NO),
        FieldColumn("weight_kg", "CAN_WGT_KG"),
        FieldColumn("bmi", "CAN_BMI"),
        FieldColumn("bilirubin", "CANHX_BILI", unit="umol/L"),
        FieldColumn("inr", "CANHX_INR"),
        _CREATININE,
        FieldColumn("sodium", "CANHX_SERUM_SODIUM"),
        FieldColumn("albumin", "CANHX_ALBUMIN", unit="g/L"),
    ),
    keepable=".+",
)
_OUTCOMES = {
    word: outcome.value
    for code, outcome in enumerate([Outcome.CENSORED, Outcome.DEATH, Outcome.TRANSPLANT])
    for word in (str(code), outcome.value.upper())
}


def is_template(source: Source, reading: Reading) -> bool:
    age, *labs = (has_role(r, source, _TEMPLATE, reading) for r in ("age", "bilirubin", "inr"))
    return age and any(labs)


def read_templates(sources: Sequence[Source], reading: Reading) -> Extract:
    rows = Table.concat([_read_rows(source, reading) for source in sources])
    repeated = group_numbers(rows, ["listing_id"]) != np.arange(len(rows))
    reading.problems.refusals += [
        f"{row['file']}, line {row['line']}, {_ID}: {row['listing_id']!r} is given twice."
        for row in rows.take(np.flatnonzero(repeated)[:5]).records()
    ]
    updates = rows.select(["listing_id", *FINDINGS]).assign(date=rows["listed_on"])
    simulated = bool((rows[SIMULATED] == 1).any())
    return Extract(rows.drop(*FINDINGS, SIMULATED), updates, simulated=simulated)


def _read_rows(source: Source, reading: Reading) -> Table:
    table = RegistryTable.load(source, _TEMPLATE, reading, lenient=False)
    measured = dict(table.fields().columns)
    numbered = np.arange(1, len(table) + 1).astype(str).astype(TEXT)
    listing_id = table[_ID].identifiers() if _ID in table else numbered
    if _ID not in table and not reading.candidates:
        reading.problems.refusals.append(f"{source.name}: needs a {_ID} column to be stored.")
    table.require(_ID, listing_id)
    if "creatinine" in measured and not (table.unit(_CREATININE) or reading.options.units):
        # The authors converted with a factor of 88.42, where ours is 88.4.
        measured["creatinine"] = np.round(measured["creatinine"] * (88.4 / 88.42), 12)
    rows = {
        "listing_id": listing_id,
        **_follow_up(table, reading),
        "diagnosis": np.full(len(table), "MASH", TEXT),
        "allocation_score": _meld(table),
        **measured,
        **{field: _one_hot(table, field) for field in _ONE_HOT},
        SIMULATED: table[SIMULATED].yes_no(),
    }
    return table.sound(table.with_own_columns(Table(rows)).columns)


def _one_hot(table: RegistryTable, field: str) -> Column:
    values = blank(len(table), FIELDS[field].dtype)
    for name, meaning in _ONE_HOT[field].items():
        marked = table.decoded(name, _YES_NO) == 1
        table.flag(name, marked & ~is_missing(values), f"is a second {field}. Mark only one.")
        values[marked] = meaning
    return values


def _meld(table: RegistryTable) -> Floats:
    """A plain score or SRTR's status code, of which only some stand for a score."""
    given = table.numbers(_MELD)
    score = np.where(given > 6000, codes.score_of(given), given)
    return table.within(_MELD, score, FIELDS["allocation_score"])


def _follow_up(table: RegistryTable, reading: Reading) -> dict[str, Column]:
    """Dates that carry the template's durations and nothing else."""
    if reading.candidates or not (_EVENT in table or _MONTHS in table):
        return {"listed_on": np.full(len(table), reading.day, DATE)}
    outcome = table.decoded(_EVENT, _OUTCOMES, TEXT)
    months = table.numbers(_MONTHS)
    table.require(_EVENT, outcome)
    table.require(_MONTHS, months)
    absurd = (months < 0) | (months > MOST_MONTHS)
    table[_MONTHS].flag(absurd, f"is not from 0 to {MOST_MONTHS} months.")
    months = np.where(table.bad, 0, months)
    if (months % 1 == 0).all():
        months = months + 0.5  # cut down to whole months, so the middle of the month errs least
    listed_on = np.full(len(table), NOMINAL_LISTING_DATE, DATE)
    days = np.round(months * DAYS_PER_YEAR / 12).astype("timedelta64[D]")
    return {"listed_on": listed_on, "removed_on": listed_on + days, "outcome": outcome}
