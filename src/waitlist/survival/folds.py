"""Splits that keep each patient on one side and spread every outcome evenly."""

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Bools, Column, Ints, factorize


def fold_numbers(cause: Ints, folds: int, *, patient: Column | None = None, seed: int = 0) -> Ints:
    """Each row's fold, from 0. Folds differ by at most one patient, overall and in each outcome."""
    turn, patients = _turns(cause, patient, seed)
    if not 2 <= folds <= patients:
        raise InvalidValue(f"cannot make {folds} folds of {patients} patients; 2 are the fewest")
    return turn % folds


def held_out(cause: Ints, share: float, *, patient: Column | None = None, seed: int = 0) -> Bools:
    """Mark the rows of about `share` of the patients with each outcome."""
    if not 0 < share < 1:
        raise InvalidValue(f"the share held out must be between 0 and 1, not {share:g}")
    turn, _ = _turns(cause, patient, seed)
    return np.floor((turn + 1) * share + 0.5) > np.floor(turn * share + 0.5)


def _turns(cause: Ints, patient: Column | None, seed: int) -> tuple[Ints, int]:
    """Line patients up by outcome, at random within it; give each row's place and their count.

    A patient's outcome is the lowest cause in their rows, so a death outranks the others.
    """
    codes = np.arange(len(cause)) if patient is None else factorize(patient)[0]
    patients, censored = int(codes.max(initial=-1)) + 1, np.iinfo(np.int64).max
    outcome = np.full(patients, censored)
    np.minimum.at(outcome, codes, np.where(cause > 0, cause.astype(np.int64), censored))
    order = np.lexsort((np.random.default_rng(seed).permutation(patients), outcome))
    return np.argsort(order)[codes], patients
