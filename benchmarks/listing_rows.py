"""Simulated listing rows of 17 features, with the true incidence of those to be forecast."""

from datetime import date

import attrs
import numpy as np

from waitlist.domain.landmarks import listing_rows
from waitlist.domain.outcomes import Cause
from waitlist.record.unstored import history_of
from waitlist.research.simulation import PRESETS, simulate

DAYS = (30, 91, 183, 365)

_NUMBERS = (
    "age", "female", "height_cm", "bmi", "diabetes", "karnofsky", "ascites", "dialysis",
    "bilirubin", "inr", "creatinine", "sodium", "albumin", "meld",
)  # fmt: skip
_BLOOD_TYPES = ("A", "B", "AB")


@attrs.frozen(eq=False)
class Problem:
    """Rows to fit, with causes death, transplant and other, and new rows to forecast."""

    x: np.ndarray
    days: np.ndarray
    cause: np.ndarray
    x_new: np.ndarray
    #: Shape (new rows, 2, DAYS): death and transplant.
    truth: np.ndarray
    #: Each row's patient, where a patient has several rows.
    patient: np.ndarray | None = None

    def held_out(self, seed: int) -> np.ndarray:
        """The rows of a fifth of the patients, for early stopping."""
        patient = np.arange(len(self.x)) if self.patient is None else self.patient
        return (np.random.default_rng(seed).random(patient.max() + 1) < 0.2)[patient]

    def rmse(self, incidence: np.ndarray) -> np.ndarray:
        """For death and for transplant, over the new rows and `DAYS`."""
        return np.sqrt(np.mean((incidence[:, :2] - self.truth) ** 2, axis=(0, 2)))


def draw(preset: str, seed: int, rows: int = 17_551, new_rows: int = 4_000) -> Problem:
    """Missing values are filled with medians, as some of the peers take none."""
    simulated = simulate(
        rows + new_rows, seed=seed, until=date(2021, 3, 2), settings=PRESETS[preset]
    )
    listed = listing_rows(history_of(simulated.extract)).cut(3652)
    features = listed.features()
    x = np.column_stack(
        [features[name] for name in _NUMBERS]
        + [features["blood_type"] == name for name in _BLOOD_TYPES]
    )
    x = np.where(np.isnan(x), np.nanmedian(x, axis=0), x)
    cause = np.where(listed.cause == Cause.LIVING_DONOR, Cause.TRANSPLANT, listed.cause)

    old, new = np.split(np.random.default_rng(seed).permutation(len(x)), [rows])
    death, deceased_donor, _, living_donor = simulated.incidence_at_listing(
        DAYS, rows=new
    ).transpose(1, 0, 2)
    truth = np.stack([death, deceased_donor + living_donor], axis=1)
    return Problem(x[old], listed.days[old], cause[old], x[new], truth)
