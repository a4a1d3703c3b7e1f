"""Which field a header names, and in what unit."""

import enum
import re
from collections import defaultdict
from functools import lru_cache
from itertools import product

import attrs

from waitlist.domain.fields import ANNOUNCES_OUTCOME, FIELDS, LABS
from waitlist_adapters.readers.cells import key, tidy
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.sources import Source
from waitlist_adapters.readers.units import DIVISORS, unit_key

#: Other names of each column. Those after a semicolon yield to any better header in the table.
SYNONYMS = {
    "listing_id": "listing no, listing number, registration id, waitlist id, wl id; "
    "candidate id, case id, listing, id",
    "patient_id": "mrn, medical record number, patient no, patient number, person id, pat id; "
    "subject id, hospital number, nhs number",
    "listed_on": "listing date, date listed, date of listing, list date, listed date, "
    "registration date, date of registration, waitlist date, date added; listed",
    "age": "age at listing, listing age, age in years",
    "birth_date": "date of birth, dob, born on; born, birthday",
    "sex": "sex at birth, birth sex; gender",
    "female": "is female",
    "race": "race ethnicity; ethnicity",
    "blood_type": "blood group, abo, abo group, abo type, abo blood group, abo blood type, abo rh",
    "height_cm": "height, body height; ht",
    "weight_kg": "weight, body weight; wt",
    "bmi": "body mass index",
    "diagnosis": "primary diagnosis, diagnosis 1, liver disease, aetiology, etiology; "
    "dx, indication, disease",
    "secondary_diagnosis": "second diagnosis, diagnosis 2",
    "diabetes": "diabetes mellitus, diabetic; dm",
    "hypertension": "htn",
    "bacterial_peritonitis": "spontaneous bacterial peritonitis",
    "variceal_bleed": "variceal bleeding",
    "hbv": "hepatitis b",
    "hcv": "hepatitis c",
    "hcc": "hepatocellular carcinoma",
    "previous_transplant": "prior transplant, retransplant",
    "karnofsky": "karnofsky score, karnofsky performance status, kps",
    "centre": "center, centre id, center id, transplant centre, transplant center; hospital, site",
    "removed_on": "removal date, date removed, date of removal, removed date, outcome date, "
    "date of outcome, delisting date, date delisted; end date, event date",
    "outcome": "removal reason, reason for removal, reason removed, waitlist outcome; "
    "status, event",
    "death_date": "date of death, died on",
    "transplant_date": "date of transplant, transplanted on, tx date",
    "date": "lab date, labs date, date of labs, collection date, date collected, collected on, "
    "collected at, draw date, date drawn, sample date, specimen date, test date, update date, "
    "visit date, date time; collected, result date, timestamp",
    "time": "collection time, time collected, draw time, sample time",
    "bilirubin": "total bilirubin, bilirubin total, bili, total bili, bili total, t bili, tbil, "
    "t bilirubin",
    "inr": "pt inr, inr pt, international normalized ratio, international normalised ratio",
    "creatinine": "creat, crea, cr",
    "sodium": "na",
    "albumin": "alb",
    "dialysis": "on dialysis, dialysis prior week, dialysis in prior week, dialysis past week, "
    "dialysis in past week, dialysis last week, dialysis twice, dialysis status, rrt, "
    "renal replacement therapy, hemodialysis, haemodialysis; hd, crrt",
    "ascites": "ascites grade",
    "encephalopathy": "hepatic encephalopathy, encephalopathy grade, enceph, he grade; he",
    "active": "is active, active status",
    "exception": "meld exception",
    "test": "test name, lab name, lab test, analyte, component, component name; "
    "lab, parameter, loinc, loinc code, test code",
    "value": "result value, lab value, test result; result",
    "unit": "units, result unit, result units, uom, unit of measure",
}

_HELPERS = [f"{lab}_{part}" for lab in LABS for part in ("unit", "bound")]
COLUMNS = tuple(dict.fromkeys([*SYNONYMS, *FIELDS, *_HELPERS, ANNOUNCES_OUTCOME, "simulated"]))

_BRACKETED = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]\W*")
#: A note that says how values are written, as in "(Y/N)", and not that they are something else.
_HOW_WRITTEN = re.compile(r"[/\d]|^$|yy|week|grade|text|iso|abo|utc", re.IGNORECASE)


class Rank(enum.IntEnum):
    """How surely a header names its field. The surest header of a table is the one read."""

    QUALIFIED = 0  # followed by something in brackets that is not a known unit
    LOOSE = 1
    SYNONYM = 2
    OWN = 3


@attrs.frozen
class Match:
    field: str
    rank: Rank
    unit: str | None = None


def _known_names() -> dict[str, Match]:
    names = {key(name): Match(name, Rank.OWN) for name in COLUMNS}
    for field, synonyms in SYNONYMS.items():
        for rank, group in zip((Rank.SYNONYM, Rank.LOOSE), synonyms.split(";"), strict=False):
            names |= {key(name): Match(field, rank) for name in group.split(",")}
    labs = [(name, match.field) for name, match in names.items() if match.field in LABS]
    for (name, lab), before in product(labs, ["", "serum", "plasma", "s", "p", "lab"]):
        for after in ["", "serum", "plasma", "value", "result", "level", "atlisting"]:
            names.setdefault(before + name + after, Match(lab, Rank.SYNONYM))
        for after in ["unit", "units"]:
            names.setdefault(before + name + after, Match(f"{lab}_unit", Rank.SYNONYM))
    return names | {
        "heightcm": Match("height_cm", Rank.OWN, "cm"),
        "weightkg": Match("weight_kg", Rank.OWN, "kg"),
    }


_NAMES = _known_names()


@lru_cache(maxsize=4096)
def match_header(header: str) -> Match | None:
    """The field that a header names, with any unit that follows the name."""
    whole = key(header)
    if whole in _NAMES and not header.endswith(("%", "%)")):
        return _NAMES[whole]
    bracketed = _BRACKETED.fullmatch(tidy(header)[:200])
    if bracketed and (named := _NAMES.get(key(bracketed[1]))):
        note, other = bracketed[2], _NAMES.get(key(bracketed[2]))
        if other and other.field == named.field:
            return named
        if named.field not in DIVISORS:
            return Match(named.field, Rank.QUALIFIED, note) if _HOW_WRITTEN.search(note) else None
        known = unit_key(note) in DIVISORS[named.field]
        return Match(named.field, named.rank if known else Rank.QUALIFIED, note)
    for cut in range(min(len(whole), 60), 1, -1):
        named, unit = _NAMES.get(whole[:cut]), unit_key(header)[cut:]
        if named and unit in DIVISORS.get(named.field, ()) and unit != "1":
            return attrs.evolve(named, unit=unit)
    return None


def field_of(header: str, reading: Reading) -> str | None:
    """What a header names, by the user's mapping or else by its spelling."""
    mapped = [name for name, own in reading.mapping.columns.items() if key(own) == key(header)]
    match = match_header(header)
    return mapped[0] if mapped else match.field if match else None


def find_columns(source: Source, reading: Reading) -> dict[str, list[tuple[int, str | None]]]:
    """For each field, the position and unit of its surest header, or of those that tie."""
    mapping = reading.mapping
    mapped = {
        name: key(mapping.header_for(name)) for name in COLUMNS if key(name) in mapping.columns
    }
    ranked: dict[str, dict[int, list[tuple[int, str | None]]]] = defaultdict(dict)
    for at, header in enumerate(source.headers):
        match = match_header(header)
        claims = [name for name, own in mapped.items() if own and own == key(header)]
        for name in claims:
            ranked[name].setdefault(Rank.OWN + 1, []).append((at, _bracketed_unit(header)))
        if match and not claims and mapped.get(match.field) != "":
            ranked[match.field].setdefault(match.rank, []).append((at, match.unit))
    if "patient_id" in ranked and "listed_on" not in ranked and not reading.candidates:
        ranked["listing_id"].pop(Rank.LOOSE, None)  # among results, "id" may number the rows
    return {name: by_rank[max(by_rank)] for name, by_rank in ranked.items() if by_rank}


def _bracketed_unit(header: str) -> str | None:
    bracketed, match = _BRACKETED.fullmatch(tidy(header)[:200]), match_header(header)
    if bracketed and any(unit_key(bracketed[2]) in units for units in DIVISORS.values()):
        return bracketed[2]
    return match.unit if match and match.rank != Rank.QUALIFIED else None
