"""Marks the patients about whom an import has a question that nobody has answered."""

import attrs
import numpy as np

from waitlist.domain.history import History
from waitlist.domain.ports.store import Store
from waitlist.record.identity import OWNERS, Register


def with_held(history: History, store: Store) -> History:
    """The history with `is_held` on every listing of such a patient, from which flags follow.

    Held rows are not part of the record, so this is true of now, whatever batch was read.
    """
    held = store.held()
    if not len(held):
        return history
    is_held = np.zeros(len(history))
    for source in set(held["source"]):
        rows = np.flatnonzero(history.listings["source"] == source)
        register = Register(history.listings.take(rows))
        questions = held.take(held["source"] == source)
        for owner in OWNERS:
            _, named = register.pairs(questions.select([owner]))
            patients = register.patient_number
            is_held[rows[np.isin(patients, patients[named])]] = 1
    return attrs.evolve(history, listings=history.listings.assign(is_held=is_held))
