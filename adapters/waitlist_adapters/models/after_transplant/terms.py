"""What the model reads of a recipient and a donor, and what it believes before any data.

Every centre has the same terms on the same scales, so that their summaries can be added.
"""

from typing import NamedTuple

import numpy as np

from waitlist.domain.after_transplant import published_hazard
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import Floats, Table

#: The hazard is constant between these days after the operation.
EDGES = np.array([0, 7, 30, 91, 183, 365, 730, 1096, 1826, 3653])
#: Each term has a lasting effect, and an early one that has halved by this day.
_EARLY_HALVES_BY = 90
#: Shape (2, intervals): the weights of the lasting and of the early effect.
SHAPES = np.stack(
    [np.ones(len(EDGES) - 1), 1 / (1 + (EDGES[:-1] + EDGES[1:]) / 2 / _EARLY_HALVES_BY)]
)

PUBLISHED_LOG_RATES = np.log(np.diff(published_hazard(EDGES)) / np.diff(EDGES))


class Term(NamedTuple):
    """A term is (value − `typical`) / `unit`, and 0 where the value is not known.

    The rest is its prior, in log hazard ratios. Those are weak guesses at the direction and size of
    well-known risks, and no published estimates.
    """

    typical: float
    unit: float
    lasting: float = 0
    early: float = 0
    deviation: float = 0.1


TERMS = {
    "level": Term(0, 1, deviation=0.45),
    "age": Term(55, 10, 0.25, -0.1),
    "urgency_points": Term(20, 10, 0.03, 0.2, 0.15),
    "severity_smoothed": Term(20, 10),
    "points_below_15": Term(0, -5),
    "points_below_22": Term(0, -10),
    "points_above_30": Term(0, 10),
    "lasting_score_rise": Term(0, 5, deviation=0.05),
    "log_days_waited": Term(1, 1, deviation=0.05),
    "log_years_beyond_one": Term(0, 1),
    # A score says more of the lasting disease after a long wait than at listing.
    "points_by_wait": Term(0, 10, deviation=0.05),
    "log_creatinine": Term(0.1, 1, 0.15, deviation=0.15),
    "log_bilirubin": Term(1.3, 1, deviation=0.05),
    "log_inr": Term(0.5, 1),
    "sodium": Term(135, -5, deviation=0.05),
    "albumin": Term(3.1, -1),
    "log_lab_age": Term(0.5, 1, deviation=0.05),
    "ascites": Term(1, 1, deviation=0.07),
    "encephalopathy": Term(0.7, 1, deviation=0.07),
    "karnofsky": Term(60, -20, 0.05, 0.05),
    "bmi": Term(28, 5, deviation=0.05),
    "year": Term(2020, 10),
    "dialysis": Term(0, 1, 0.1, 0.1, 0.15),
    "intensive_care": Term(0, 1, 0, 0.2, 0.15),
    "status_1": Term(0, 1, 0, 0.2, 0.2),
    "previous_transplant": Term(0, 1, 0.3, 0.2, 0.2),
    "exception": Term(0, 1),
    "female": Term(0.4, 1),
    "diabetes": Term(0.25, 1, 0.15, -0.1),
    "hcc": Term(0, 1, 0.2, -0.2, 0.15),
    "hcv": Term(0, 1, deviation=0.15),
    "living_donor": Term(0, 1, deviation=0.2),
    "donor_age": Term(40, 10, 0.07, deviation=0.06),
    "dcd": Term(0, 1, 0.1, 0.1, 0.15),
}
TYPICAL, UNIT, _LASTING, _EARLY, _DEVIATION = np.array(list(TERMS.values())).T
#: The coefficients are the lasting effect of every term, and then the early one.
PRIOR_MEAN, PRIOR_DEVIATION = np.r_[_LASTING, _EARLY], np.r_[_DEVIATION, _DEVIATION * 1.3]
OF_THE_DONOR = np.isin(list(TERMS), ["living_donor", "donor_age", "dcd"])
#: MELD's points beyond these limits say no more.
_POINTS = (6, 50)


def terms_of(rows: Table) -> Floats:
    """In the shape (rows, terms). Rows that have no donor get 0 for the donor's terms."""
    points, on_dialysis = rows["urgency_points"].clip(*_POINTS), rows["dialysis"] == 1
    waited, lab_age = (np.log1p(rows[name] / 30) for name in ("days_waited", "median_lab_age"))
    values = {
        **rows.columns,
        "level": np.ones(len(rows)),
        "urgency_points": points,
        "severity_smoothed": rows["severity_smoothed"].clip(*_POINTS),
        "points_below_15": np.maximum(15 - points, 0),
        "points_below_22": np.maximum(22 - points, 0),
        "log_days_waited": waited,
        "points_by_wait": (points - 20) * (waited - 1),
        "log_years_beyond_one": np.log(np.maximum(rows["days_waited"] / DAYS_PER_YEAR, 1)),
        "points_above_30": np.maximum(points - 30, 0),
        "log_creatinine": np.log(np.where(on_dialysis, 4, rows["creatinine"].clip(0.6, 4))),
        "log_bilirubin": np.log(rows["bilirubin"].clip(1)),
        "log_inr": np.log(rows["inr"].clip(1, 6)),
        "log_lab_age": lab_age,
        # A child's risk is not that of an adult carried on downward.
        "age": rows["age"].clip(18),
        "year": 1970 + rows["on"].astype(float) / DAYS_PER_YEAR,
        "intensive_care": rows["medical_condition"] == "icu",
        "hcc": np.fmax(rows["hcc"], rows["diagnosis"] == "HCC"),
    }
    unknown = np.full(len(rows), np.nan)
    columns = np.column_stack([values.get(name, unknown) for name in TERMS])
    return np.nan_to_num((columns - TYPICAL) / UNIT)


def with_wait(terms: Floats, waited: Floats) -> Floats:
    """What foretells the state at a transplant after `waited` days. The arguments broadcast."""
    wait = np.log1p(waited / 30)[..., None] / 3
    own = np.broadcast_to(terms, np.broadcast_shapes(terms.shape, wait.shape))
    return np.concatenate([own, own * wait, own[..., :3] * wait**2], axis=-1)
