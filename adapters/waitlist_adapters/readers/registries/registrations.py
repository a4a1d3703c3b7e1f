"""A registry's registrations as listings."""

from datetime import date

import attrs
import numpy as np

from waitlist.domain.fields import LABS
from waitlist.domain.table import (
    TEXT,
    Bools,
    Column,
    Dates,
    Table,
    Texts,
    is_missing,
    positions,
)
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.cells import RegistryCells
from waitlist_adapters.readers.registries.columns import any_yes, filled, read_fields
from waitlist_adapters.readers.registries.removals import other_organs_awaited, read_removals
from waitlist_adapters.readers.registries.schema import (
    ADDED_TO_LISTINGS,
    ORGAN,
    ListingColumns,
    Registry,
)
from waitlist_adapters.readers.registries.statuses import read_statuses
from waitlist_adapters.readers.rows import group_numbers


@attrs.frozen(eq=False)
class Registrations:
    """What one table of registrations holds."""

    listings: Table
    #: For each row of `listings`, its status and labs at listing; and its ungraded findings.
    first_status: Table
    ungraded: Table
    other_organs: Table
    #: Every identifier in the table, whether or not its row became a listing.
    identifiers: Texts
    extracted_on: date | None


def read_registrations(cells: RegistryCells, registry: Registry) -> Registrations:
    columns, identifiers = registry.listings, cells.identifiers(registry.listing_id)
    organ = cells.codes(ORGAN)
    for_liver = is_missing(organ) | (organ == "LI") | (organ == "LIVER")
    never_listed = is_missing(identifiers) | (cells.codes(columns.origin) == "L")
    other_organs = _other_organs(cells.take(~for_liver & ~never_listed), columns)
    cells = cells.without(~for_liver, "registrations for another organ")
    cells = cells.without(never_listed[for_liver], "recipients who were never listed")
    in_error = cells.codes(columns.removal_code) == codes.LISTED_IN_ERROR
    listing_id = identifiers[for_liver & ~never_listed][~in_error]
    cells = cells.without(in_error, "registrations made in error")

    listed_on = cells.dates(columns.listed_on)
    removals, extracted_on = read_removals(cells, columns, listed_on)
    listings = Table({"listing_id": listing_id, "listed_on": listed_on})
    listings = listings.assign(**_at_listing(cells, columns).columns)
    listings = listings.assign(**removals.columns, **cells.kept_columns())
    first_status = _since_meld(read_statuses(cells, columns.first_status), listed_on, cells)
    ungraded = read_fields(cells, columns.ungraded)
    return Registrations(listings, first_status, ungraded, other_organs, identifiers, extracted_on)


def unusable(listings: Table) -> dict[str, Bools]:
    """The rows that cannot be followed, by reason. No row has two reasons."""
    listed_on, removed_on = listings["listed_on"], listings["removed_on"]
    undated = np.isnat(listed_on) | (np.isnat(removed_on) & ~is_missing(listings["outcome"]))
    backwards = removed_on < listed_on
    # STAR repeats a registration for each transplant. The one that ended the wait came first.
    by_end = np.argsort(removed_on, kind="stable")
    by_end = by_end[~(undated | backwards)[by_end]]
    first = group_numbers(listings.select(["listing_id"]).take(by_end), ["listing_id"])
    repeated = np.zeros(len(listings), dtype=bool)
    repeated[by_end] = first != np.arange(len(first))
    return {
        "registrations without a date of listing or of removal": undated,
        "registrations removed before they were made": backwards,
        "further rows of one registration": repeated,
    }


def with_other_organs(listings: Table, others: Table) -> Table:
    """Fill in `multi_organ` from the same people's registrations for other organs.

    Intestine shares the liver's file, so only other organs' files can show that there is none.
    """
    if not len(others):
        return listings
    multi_organ = _multi_organ(*other_organs_awaited(listings, others))
    if (others["organ"] == "IN").all():
        multi_organ[multi_organ == "none"] = None
    return filled(listings, Table({"multi_organ": multi_organ}))


def _since_meld(first_status: Table, listed_on: Dates, cells: RegistryCells) -> Table:
    """No panel was collected before MELD, so an earlier listing's "initial" labs came later."""
    early, panel = listed_on < codes.MELD_BEGAN, first_status.select(LABS).columns
    for lab, values in panel.items():
        lost = int((early & ~np.isnan(values)).sum())
        cells.reading.problems.made_missing[f"{lab} at a listing before {codes.MELD_BEGAN}"] += lost
    return first_status.assign(**{lab: np.where(early, np.nan, v) for lab, v in panel.items()})


def _at_listing(cells: RegistryCells, columns: ListingColumns) -> Table:
    facts = read_fields(cells, columns.fields)
    diagnoses = _diagnoses(cells, columns)
    if "hcc" in facts and "hcc" in diagnoses:
        diagnoses = diagnoses.assign(hcc=np.fmax(facts["hcc"], diagnoses["hcc"]))
    facts = facts.assign(**diagnoses.columns)
    if columns.centre_type in cells and "centre" in facts:
        parts = zip(facts["centre"], cells.sheet.text(columns.centre_type), strict=True)
        joined = [f"{code}-{kind}" if code and kind else code for code, kind in parts]
        facts = facts.assign(centre=np.array(joined, TEXT))
    if any(name in cells for name in (*columns.kidney_flags, *columns.other_organ_flags)):
        awaited = any_yes(cells, columns.kidney_flags), any_yes(cells, columns.other_organ_flags)
        facts = facts.assign(multi_organ=_multi_organ(*awaited))
    return filled(read_fields(cells, ADDED_TO_LISTINGS), facts)


def _diagnoses(cells: RegistryCells, columns: ListingColumns) -> Table:
    """Both diagnoses with their codes, and what the codes imply. An unknown code is "other"."""
    table = {**codes.DIAGNOSES, **cells.reading.mapping.words("diagnosis")}
    found: dict[str, Column] = {}
    given = []
    for field, name in zip(("diagnosis", "secondary_diagnosis"), columns.diagnoses, strict=True):
        if name in cells:
            code, group = cells.codes(name), cells.decoded(name, table, TEXT, open_ended=True)
            group[is_missing(group) & ~is_missing(code)] = "other"
            found |= {field: group, f"{field}_code": code}
            given.append(code)
    for field, implying in codes.IMPLIED_BY_DIAGNOSIS.items() if given else ():
        implied = np.any([positions(code, np.array(implying, TEXT)) >= 0 for code in given], axis=0)
        found[field] = np.where(is_missing(given[0]) & ~implied, np.nan, implied)
    return Table(found)


def _multi_organ(kidney: Bools, other: Bools) -> Texts:
    return np.select([other, kidney], ["other", "kidney"], "none").astype(TEXT)


def _other_organs(cells: RegistryCells, columns: ListingColumns) -> Table:
    return Table(
        {
            "patient_id": cells.identifiers(columns.fields["patient_id"][0].name),
            "organ": cells.codes(ORGAN),
            "listed_on": cells.dates(columns.listed_on),
            "removed_on": cells.dates(columns.removed_on),
        }
    )
