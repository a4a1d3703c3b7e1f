"""Blank files in a centre's layout."""

from pathlib import Path

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import FIELDS, LABS, SI_PER_US_UNIT, Kind
from waitlist.domain.table import TEXT, Table, blank
from waitlist.domain.vocabulary import GRADES, OTHER_UNIT
from waitlist_adapters.exports.tables import write_table

_COLUMNS = {
    "listings": (
        *("listing_id", "patient_id", "listed_on", "age", "sex", "blood_type", "height_cm"),
        *("weight_kg", "diagnosis", "diabetes", "karnofsky", "centre", "removed_on", "outcome"),
        *("donor_age", "dcd", "last_seen_on", "graft_failed_on", "death_date"),
    ),
    "updates": (
        *("listing_id", "date", *LABS, "dialysis", "ascites", "encephalopathy"),
        *("active", "exception"),
    ),
}

_NOTES = GRADES | {
    "listing_id": "required; any text, unique to the listing",
    "patient_id": "any text; the same for every listing of one person",
    "listed_on": "required; a date, like 2021-03-02",
    "date": "required; the day of the blood draw, with its time if there are two",
    "diagnosis": "MASH, alcohol, HCV, HCC or any other text",
    "removed_on": "a date; empty while still waiting",
    "dcd": "yes if the donor gave after circulatory death",
    "last_seen_on": "after a transplant, the last day on which the patient was known to be alive",
    "graft_failed_on": "a date; empty while the graft works",
    "death_date": "a date, on the list or after it",
    "dialysis": "yes if twice in the week before the labs, or for 24 hours on CVVHD",
}


def write_templates(folder: Path, suffix: str, *, si: bool) -> list[Path]:
    paths = {folder / f"{table}.{suffix}": names for table, names in _COLUMNS.items()}
    for path in filter(Path.exists, paths):
        raise InvalidValue(f"{path} exists already. Move it, or name another folder with --out.")
    for path, names in paths.items():
        write_table(Table({_header(name, si): blank(0, TEXT) for name in names}), path)
    return list(paths)


def column_guide(*, si: bool) -> str:
    """What goes in each column."""
    lines = []
    for table, names in _COLUMNS.items():
        lines += ["", table, *(f"  {name:16}{_note(name, si)}" for name in names)]
    return "\n".join(lines)


def _header(name: str, si: bool) -> str:
    return f"{name} ({OTHER_UNIT[name]})" if si and name in SI_PER_US_UNIT else name


def _note(name: str, si: bool) -> str:
    if name in _NOTES:
        return _NOTES[name]
    if si and name in SI_PER_US_UNIT:
        return OTHER_UNIT[name]
    field = FIELDS[name]
    if field.kind is Kind.NUMBER:
        return field.limits
    return "yes or no" if field.kind is Kind.YES_NO else ", ".join(field.levels) or "any text"
