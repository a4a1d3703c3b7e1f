"""Erasing a patient, so that nothing of theirs comes back under another's name."""

from datetime import date

import numpy as np

from waitlist.application import log
from waitlist.application.ingest.storing import Import
from waitlist.domain.extract import DELETIONS, Extract
from waitlist.domain.ledger import Erasure
from waitlist.domain.table import Ints, Table
from waitlist.record.fingerprints import shares
from waitlist.record.identity import Register
from waitlist.record.intake import as_deletions
from waitlist.record.lab_values import stand_in, stated_values
from waitlist.record.placing import placed
from waitlist.record.ports import RecordStore
from waitlist.record.statements import Statements


def erase(store: RecordStore, patient_id: str, source: str | None, today: date) -> Erasure:
    """A result that was moved to them is then stored as deleted, in case it is misfiled again."""
    keys = store.find_patient(patient_id, source)
    source = store.history(keys=keys).listings["source"][0]
    assert source
    deletions = as_deletions(_moved_to(keys, store, source))
    done = store.erase(keys)
    if len(deletions):
        with store.facts() as facts:
            extract = Extract(source=source, format=DELETIONS)
            Import(facts, extract, Statements(results=deletions), today).run()
    log.info("erased", erasure=done.id, listings=len(keys))
    return done


def _moved_to(keys: Ints, store: RecordStore, source: str) -> Table:
    """Their results whose identifier another patient's has too, unless that other one stands."""
    with store.facts(dry_run=True) as facts:
        listings, related = facts.related(source, [], [], keys)
        results, updates = facts.statements(related).results, facts.updates(listings["key"])
    if not len(results):
        return results
    theirs, others = (
        results.take(np.isin(results["key"], keys, invert=no)) for no in (False, True)
    )
    values = placed(stated_values(Statements(results=others)), Register(listings))
    standing = values.take(stand_in(values, updates))
    return theirs.take(
        shares(theirs, others, ["reference"]) & ~shares(theirs, standing, ["reference"])
    )
