"""The steps of an import that judge its results and treatments against the record."""

from typing import Protocol

import attrs
import numpy as np

from waitlist.domain.dialysis import TREATMENT, WINDOW_DAYS, derive_dialysis
from waitlist.domain.extract import Extract
from waitlist.domain.ports.facts import Facts
from waitlist.domain.result import UNLISTED, UNNAMED, Status
from waitlist.domain.standing import Settled, screened, settle, standing_treatments
from waitlist.domain.table import TEXT, Table, distinct, is_missing
from waitlist.domain.versions.draws import slot_of
from waitlist.domain.vocabulary import OTHER_TEST


class Keyed(Protocol):
    def __call__(self, rows: Table, *, quiet: bool = False) -> Table:
        """Each row once for every listing that it belongs to, with that listing's `key`.

        Rows that belong to none are reported, unless `quiet`.
        """


def settle_results(extract: Extract, facts: Facts, keyed: Keyed) -> Settled:
    """What the results and treatments of `extract`, whose updates have keys, come to."""
    if not len(extract.results) and not len(extract.treatments):
        return Settled(extract.updates)
    rows, left_out = screened(extract)
    rows = _with_keys(rows, keyed)
    references = rows["reference"][~is_missing(rows["reference"])]
    settled = settle(
        rows,
        extract.updates,
        stored=facts.results(extract.source, distinct(rows["key"]), references),
        recorded=lambda keys: facts.update_versions(keys).current.rows,
        extracted_on=extract.extracted_on,
    )
    return attrs.evolve(settled, left_out=left_out + settled.left_out)


def with_dialysis(updates: Table, settled: Settled, facts: Facts) -> Table:
    """New versions of `updates`, and of stored ones, with `dialysis` as the treatments give it."""
    new = settled.versions
    new = new.take(new.get("test", TEXT) == TREATMENT)
    keys = distinct(*(table["key"] for table in (updates, new) if len(table)), np.empty(0, int))
    versions = Table.concat([facts.treatments(keys), new]) if len(keys) else new
    if not len(versions):
        return updates
    treated = distinct(versions["key"])
    rows = Table.concat([facts.update_versions(treated).current.rows, updates])
    _, from_end = np.unique(slot_of(rows)[::-1], return_index=True)
    latest = len(rows) - 1 - from_end
    rows, is_new = rows.take(latest), latest >= len(rows) - len(updates)

    theirs = np.isin(rows["key"], treated)
    derived, changed = derive_dialysis(rows.take(theirs), standing_treatments(versions))
    rows = Table.concat([rows.take(~theirs), derived.take(is_new[theirs] | changed)])
    return rows.take(np.argsort(slot_of(rows), kind="stable"))


def _with_keys(rows: Table, keyed: Keyed) -> Table:
    """A row that reaches no listing stays if it has a reference, to take its result back."""
    rows = rows.assign(number=np.arange(len(rows)))
    named = ~(is_missing(rows.get("listing_id", TEXT)) & is_missing(rows.get("patient_id", TEXT)))
    revising = (rows["status"] != Status.FINAL) | (rows["version"] > 1)
    wanted = (rows["test"] != OTHER_TEST) & ~np.isnat(rows["date"]) & ~np.isnan(rows["value"])
    wanted &= named & (rows["status"] != Status.CANCELLED)
    parts = [keyed(rows.take(wanted))]
    if (others := named & ~wanted & (revising | (rows["test"] != OTHER_TEST))).any():
        parts.append(keyed(rows.take(others), quiet=True))

    # A treatment also counts for a listing that begins within its week.
    if len(treatments := rows.take(named & (rows["test"] == TREATMENT))):
        later = keyed(treatments.assign(date=treatments["date"] + WINDOW_DAYS - 1), quiet=True)
        both = Table.concat([part.select(["number", "key"]) for part in parts])
        met = np.isin((later["number"] << 32) + later["key"], (both["number"] << 32) + both["key"])
        parts.append(later.assign(date=rows["date"][later["number"]]).take(~met))

    matched = np.zeros(len(rows), dtype=bool)
    for part in parts:
        matched[part["number"]] = True
    stray = ~matched & ~is_missing(rows["reference"])
    parts.append(rows.assign(key=np.where(named, UNLISTED, UNNAMED)).take(stray))
    rows = Table.concat(parts)
    in_order = (np.diff(rows["number"]) >= 0).all()
    return rows if in_order else rows.take(np.argsort(rows["number"], kind="stable"))
