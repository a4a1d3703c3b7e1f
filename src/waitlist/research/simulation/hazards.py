"""The daily rate of each way off the list.

Death is a sum of separate, saturating mechanisms in the hidden state. Transplant is a threshold
on the last *reported* score. Neither is proportional in anything a model is given.
"""

import numpy as np

from waitlist.domain.scores import meld3_mortality
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import Floats, Table
from waitlist.research.simulation.disease import logistic, renal_failure, severity
from waitlist.research.simulation.settings import SimulationSettings

#: Points of score that a blood type is spared, or must add, to get an offer.
_BLOOD_TYPE_POINTS = {"O": 1.0, "A": 0.3, "B": -2.5, "AB": -6.5}


def offer_threshold(people: Table, settings: SimulationSettings) -> Floats:
    """The score around which offers become common. Few organs fit a small body."""
    blood = np.array([_BLOOD_TYPE_POINTS[kind] for kind in people["blood_type"]])
    small = 3.5 * logistic((160 - people["height_cm"]) / 4)
    return settings.offer_score + people["scarcity"] + settings.matching_effect * (blood + small)


def daily_rates(state: Table, settings: SimulationSettings) -> Floats:
    """Rates until the next turn, in the shape (causes, rows) and in the order of `Cause`."""
    dying = _published_death(state) if settings.meld3_deaths else _death(state, settings)
    offered = settings.transplant_rate * state["active"]
    living = 1.15e-4 * state["living_programme"] * logistic((state["score"] - 11) / 2)
    living *= settings.living_donors * (0.4 + 1.6 * np.exp((state["listed"] - state["day"]) / 300))
    leaving = (
        0.8e-4 + 3.6e-4 * logistic(-3 * (severity(state) + 1.3)) + 5e-4 * (1 - state["active"])
    )
    return np.stack([dying, offered * _deceased_donor(state, settings), leaving, offered * living])


def shift_day(settings: SimulationSettings) -> float:
    """The last day before transplant rates shift."""
    if settings.shift_on is None:
        return np.inf
    return float(np.datetime64(settings.shift_on, "D").astype(int) - 1)


def _death(state: Table, settings: SimulationSettings) -> Floats:
    sick = severity(state)
    age = state["age_at_listing"] + (state["day"] - state["listed"]) / DAYS_PER_YEAR
    weakness = np.exp(settings.frailty_effect * (0.42 * state["frailty"] + 0.03 * (age - 57)))
    liver_failure = 0.04 * logistic(2.1 * (sick - 2.9))
    hepatorenal = 0.014 * logistic(4 * (renal_failure(state) - 0.95)) * logistic(2 * (sick - 1))
    sepsis = 0.0016 * state["flare"] * logistic(state["portal"])
    bleeding = 0.0007 * logistic(1.6 * (state["portal"] + sick - 1.6))
    cancer = 4.5e-4 * state["tumour"] * np.tanh((state["day"] - state["listed"]) / 300)
    return weakness * (liver_failure + hepatorenal + sepsis + bleeding + 1e-4) + cancer


def _published_death(state: Table) -> Floats:
    return -np.log1p(-np.minimum(meld3_mortality(state["first_points"], 90), 1 - 1e-15)) / 90


def _deceased_donor(state: Table, settings: SimulationSettings) -> Floats:
    supply = settings.centre_effect * 1.5 * np.sin(state["day"] / 520 + state["phase"])
    score = np.maximum(state["score"], state["exception_points"]) + 20 * state["status_1"]
    margin = score - state["threshold"] + supply
    at_the_top = 0.075 * logistic((margin - 5) / 2.8) + 0.12 * state["status_1"]
    declined_by_others = 0.0021 * state["boldness"] * logistic((margin + 11) / 2.5)
    shift = np.where(state["day"] >= shift_day(settings), settings.shift, 1)
    return shift * (at_the_top + settings.marginal_offers * declined_by_others)
