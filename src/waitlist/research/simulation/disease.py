"""The hidden disease: how it starts, how it moves, and what a clinic sees of it.

`liver` is lasting damage and `portal` is portal hypertension, each in standard deviations of the
list. A `flare` adds to the liver's damage and an `injury` to the kidneys' until they fade.
"""

import numpy as np
from numpy.random import Generator

from waitlist.domain.fields import LAB_FIELDS
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import Bools, Floats, Table
from waitlist.research.simulation.people import typical
from waitlist.research.simulation.settings import SimulationSettings

_DECIMALS = {"bilirubin": 1, "inr": 1, "creatinine": 2, "sodium": 0, "albumin": 1}


def at_listing(people: Table, settings: SimulationSettings, rng: Generator) -> Table:
    """Each person's hidden state on the day of listing, which often follows a flare."""
    count, diagnosis = len(people), people["diagnosis"]
    acute = diagnosis == "acute_liver_failure"
    liver = typical(diagnosis, "liver") - 0.4 * (people["secondary_diagnosis"] == "HCC")
    liver = liver + rng.normal(0, 0.78, count)
    flaring = rng.random(count) < 0.7 * settings.acuity * logistic(1.5 * liver)
    size = 0.42 * np.sqrt(settings.acuity)
    flare = np.where(acute, rng.gamma(14, 0.19, count), flaring * rng.gamma(2, size, count))
    kidney = rng.normal(0.16 * people["diabetes"] + 0.005 * (people["age"] - 55), 0.24)
    kidney += (people["multi_organ"] == "kidney") * rng.gamma(6, 0.17, count)
    return Table(
        {
            "liver": liver,
            "pace": rng.normal(np.where(diagnosis == "alcohol", 0.05, 0.2), 0.25) / DAYS_PER_YEAR,
            "flare": flare,
            "portal": rng.normal(np.where(acute, -1.5, 0), 0.9),
            "kidney": kidney,
            "injury": _kidney_injury(flare, rng),
            "frailty": rng.normal(0.25 * people["diabetes"] + 0.06 * _thinness(people), 0.9),
            "cholestasis": rng.normal(typical(diagnosis, "cholestasis"), 0.42),
            "clotting": rng.normal(0, 0.28, count),
            "nutrition": rng.normal(0, 0.4, count),
            "female": (people["sex"] == "F").astype(float),
            "age_at_listing": people["age"],
            "tumour": np.maximum(people["hcc"], diagnosis == "other_malignancy"),
        }
    )


def progress(
    state: Table, days: Floats, settings: SimulationSettings, rng: Generator
) -> tuple[Table, Bools]:
    """Move the disease on by `days`. Also says who has just flared."""
    count = len(state)
    wander = rng.standard_normal((2, count)) * np.sqrt(days)
    proneness = logistic(state["liver"] + 0.5 * state["portal"] - 0.3)
    flared = rng.random(count) < settings.flares * 0.0065 * proneness * days
    jump, injury = np.zeros((2, count))
    jump[flared] = rng.gamma(2, 0.36, flared.sum())
    injury[flared] = _kidney_injury(jump[flared], rng)
    drift = settings.drift * (state["pace"] * days + 0.014 * wander[0])
    fading = np.exp(-days / 32)
    moved = state.assign(
        liver=np.clip(state["liver"] + drift + 0.2 * jump, -2.6, 3.5),
        flare=state["flare"] * fading + jump,
        portal=state["portal"] * (1 - days / 500) + 0.055 * wander[1],
        kidney=state["kidney"] + 0.12 * injury,
        injury=state["injury"] * fading + injury,
    )
    return moved, flared


def severity(state: Table) -> Floats:
    """How badly the liver works today."""
    return state["liver"] + state["flare"]


def examine(state: Table, settings: SimulationSettings, rng: Generator) -> Table:
    """Labs, rounded as a laboratory reports them, and dialysis."""
    sick, portal = 4 * np.tanh(severity(state) / 4), state["portal"]
    noise = settings.lab_noise * rng.standard_normal((5, len(state)))
    renal = renal_failure(state)
    fluid = np.logaddexp(0, 1.1 * portal + 1.2 * np.minimum(sick, 1.2))
    labs = {
        "bilirubin": np.exp(1.0 + 0.85 * sick + state["cholestasis"] + 0.16 * noise[0]),
        "inr": 0.9 + np.exp(-0.55 + 0.56 * sick + state["clotting"] + 0.14 * noise[1]),
        "creatinine": np.exp(renal - 0.2 * state["female"] + 0.11 * noise[2]),
        "sodium": 140.2 - 4.3 * fluid + 2.1 * noise[3],
        "albumin": 3.1 - 0.45 * np.tanh(sick) - 0.15 * portal + state["nutrition"] + 0.2 * noise[4],
    }
    highest = {"bilirubin": 70, "inr": 15, "creatinine": 15, "sodium": 160, "albumin": 5.6}
    lowest = {"bilirubin": 0.2, "inr": 0.8, "creatinine": 0.2, "sodium": 108, "albumin": 0.9}
    reported = {
        lab: np.round(np.clip(labs[lab], lowest[lab], highest[lab]), _DECIMALS[lab])
        for lab in LAB_FIELDS
    }
    return Table(reported).assign(dialysis=(renal + 0.15 * noise[2] > 1.25).astype(float))


def assess(state: Table, rng: Generator) -> Table:
    """What a clinician grades at the bedside."""
    sick, frailty = severity(state), state["frailty"]
    noise = rng.standard_normal((3, len(state)))
    ascites = 0.6 * sick + 0.7 * state["portal"] + 0.5 * noise[0]
    confusion = 0.5 * sick + 0.5 * state["flare"] + 0.3 * frailty + 0.6 * noise[1]
    fitness = 6.4 - 0.8 * sick - 1.1 * state["flare"] - 0.8 * frailty + noise[2]
    return Table(
        {
            "ascites": np.digitize(ascites, [-0.7, 0.7]).astype(float),
            "encephalopathy": np.digitize(confusion, [-0.1, 1.7]).astype(float),
            "karnofsky": 10 * np.clip(np.round(fitness), 1, 10),
        }
    )


def renal_failure(state: Table) -> Floats:
    """The log of a man's creatinine. A failing liver takes the kidneys with it."""
    strain = np.maximum(severity(state) + 0.5 * state["portal"], 0)
    return state["kidney"] + state["injury"] + 0.13 * strain - 0.08


def logistic(values: Floats) -> Floats:
    return 1 / (1 + np.exp(-values))


def _kidney_injury(flare: Floats, rng: Generator) -> Floats:
    return np.tanh(flare) * rng.exponential(0.42, len(flare))


def _thinness(people: Table) -> Floats:
    return np.maximum(24 - people["bmi"], 0)
