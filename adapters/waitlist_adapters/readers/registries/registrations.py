"""A registry's registrations as listings, each with its status and labs on the day of listing."""

import numpy as np

from waitlist.domain.fields import LABS
from waitlist.domain.problems import Problems
from waitlist.domain.table import TEXT, Bools, Column, Table, Texts, is_missing, positions
from waitlist.record.fingerprints import fingerprints, first_of_each
from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.follow_up import read_follow_up
from waitlist_adapters.readers.registries.removals import other_organs_awaited, read_removals
from waitlist_adapters.readers.registries.statuses import read_statuses
from waitlist_adapters.readers.registries.table import RegistryTable, filled


def read_registrations(table: RegistryTable, *, with_history: bool) -> tuple[Table, Table]:
    """The registrations for a liver, and those for other organs."""
    organ = table.codes("organ")
    for_liver = is_missing(organ) | (organ == "LI") | (organ == "LIVER")
    # "L" is the recipient of a living donor's organ, who may never have waited.
    never_listed = is_missing(table.identifiers("listing_id")) | (table.codes("origin") == "L")
    others = table.take(~for_liver & ~never_listed)
    other_organs = {
        "patient_id": others.identifiers("patient_id"),
        "organ": others.codes("organ"),
        "listed_on": others.dates("listed_on"),
        "removed_on": others.first_dates("removed_on", "followed_until"),
    }
    table = table.without(~for_liver, "registrations for another organ")
    table = table.without(never_listed[for_liver], "recipients who were never listed")
    in_error = table.codes("removal_code") == codes.LISTED_IN_ERROR
    table = table.without(in_error, "registrations made in error")

    rows = {"listing_id": table.identifiers("listing_id"), "listed_on": table.dates("listed_on")}
    facts = _with_diagnoses(read_statuses(table).assign(**rows), table)
    facts = _since_meld(facts, table.reading.problems)
    if "centre_type" in table and "centre" in facts:
        parts = zip(facts["centre"], table["centre_type"].text(), strict=True)
        joined = [f"{code}-{kind}" if code and kind else code for code, kind in parts]
        facts = facts.assign(centre=np.array(joined, TEXT))
    if "awaits_kidney" in table or "awaits_other_organ" in table:
        awaited = table.any_yes("awaits_kidney"), table.any_yes("awaits_other_organ")
        facts = facts.assign(multi_organ=_multi_organ(*awaited))
    # A yes or no waits for the history, or it would overwrite a grade that is in the store.
    for finding in ("ascites", "encephalopathy") if with_history else ():
        if f"ungraded_{finding}" in table:
            facts = facts.assign(**{finding: table.decoded(f"ungraded_{finding}", codes.YES_NO)})
    facts = facts.assign(**read_removals(table) | dict(read_follow_up(table).columns))
    return table.with_own_columns(facts), Table(other_organs)


def usable(listings: Table, problems: Problems) -> Table:
    """The registrations that can be followed, once each."""
    undated = np.isnat(listings["removed_on"]) & ~is_missing(listings["outcome"])
    undated |= np.isnat(listings["listed_on"])
    reason = "registrations without a date of listing or of removal"
    listings = problems.leave_out(listings, undated, reason)
    early = listings["removed_on"] < listings["listed_on"]
    listings = problems.leave_out(listings, early, "registrations removed before they were made")
    # STAR repeats a registration for each transplant. The one that ended the wait came first.
    by_end = np.argsort(listings["removed_on"], kind="stable")
    repeated = ~first_of_each(fingerprints(listings, ["listing_id"])[by_end])[np.argsort(by_end)]
    return problems.leave_out(listings, repeated, "further rows of one registration")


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


def _since_meld(facts: Table, problems: Problems) -> Table:
    """No panel was collected before MELD, so an earlier listing's "initial" labs came later."""
    early = facts["listed_on"] < codes.MELD_BEGAN
    for lab, values in facts.select(LABS).columns.items():
        lost = int((early & ~np.isnan(values)).sum())
        problems.made_missing[f"{lab} at a listing before {codes.MELD_BEGAN}"] += lost
    return facts.blanked(LABS, early)


def _with_diagnoses(facts: Table, table: RegistryTable) -> Table:
    """Both diagnoses with their codes, and what the codes imply. An unknown code is "other"."""
    groups = {**codes.DIAGNOSES, **table.reading.contract.words("diagnosis")}
    found: dict[str, Column] = {}
    given = []
    for field in filter(table.__contains__, ("diagnosis", "secondary_diagnosis")):
        code, group = table.codes(field), table.decoded(field, groups, TEXT, open_ended=True)
        group[is_missing(group) & ~is_missing(code)] = "other"
        found |= {field: group, f"{field}_code": code}
        given.append(code)
    for field, implying in codes.IMPLIED_BY_DIAGNOSIS.items() if given else ():
        implied = np.any([positions(code, np.array(implying, TEXT)) >= 0 for code in given], axis=0)
        said = np.where(is_missing(given[0]) & ~implied, np.nan, implied)
        found[field] = np.fmax(said, facts[field]) if field in facts else said
    return facts.assign(**found)


def _multi_organ(kidney: Bools, other: Bools) -> Texts:
    return np.select([other, kidney], ["other", "kidney"], "none").astype(TEXT)
