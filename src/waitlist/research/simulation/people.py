"""Who is listed, where and when."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from waitlist.domain.outcomes import Outcome
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import TEXT, Bools, Floats, Table, Texts
from waitlist.research.simulation.settings import SimulationSettings


class _Diagnosis(NamedTuple):
    share: float
    age: float
    women: float
    bmi: float
    diabetes: float
    #: Typical liver damage at listing, in standard deviations of the whole list.
    liver: float
    #: Bilirubin beyond what that damage explains, on a log scale.
    cholestasis: float = 0


_DIAGNOSES = {
    "MASH": _Diagnosis(0.17, 59, 0.50, 33, 0.55, 0.1),
    "MetALD": _Diagnosis(0.02, 55, 0.30, 31, 0.35, 0.1),
    "cryptogenic": _Diagnosis(0.05, 57, 0.45, 29, 0.33, -0.1),
    "alcohol": _Diagnosis(0.26, 52, 0.28, 28, 0.13, 0.25, 0.1),
    "HBV": _Diagnosis(0.02, 53, 0.25, 26, 0.20, -0.3),
    "HCV": _Diagnosis(0.14, 57, 0.30, 28, 0.23, -0.4),
    "HCC": _Diagnosis(0.13, 62, 0.23, 29, 0.35, -1.5),
    "other_malignancy": _Diagnosis(0.01, 53, 0.35, 26, 0.12, -1.6, 0.4),
    "acute_liver_failure": _Diagnosis(0.03, 41, 0.62, 28, 0.08, -0.4),
    "autoimmune": _Diagnosis(0.03, 49, 0.75, 28, 0.18, 0),
    "PBC": _Diagnosis(0.025, 58, 0.87, 27, 0.14, -0.4, 0.6),
    "PSC": _Diagnosis(0.04, 46, 0.33, 25, 0.11, -0.6, 0.8),
    "metabolic": _Diagnosis(0.02, 51, 0.33, 29, 0.18, -0.1),
    "graft_failure": _Diagnosis(0.02, 51, 0.37, 26, 0.30, 0.2, 0.5),
    "other": _Diagnosis(0.035, 50, 0.50, 27, 0.17, -0.5),
}
_BLOOD_TYPES = {"O": 0.46, "A": 0.375, "B": 0.125, "AB": 0.04}
_RACES = {"White": 0.70, "Hispanic": 0.16, "Black": 0.08, "Asian": 0.045, "Other": 0.015}
_SECONDARY = {None: 0.87, "alcohol": 0.04, "HCC": 0.045, "HCV": 0.02, "other": 0.025}

#: What stays the same when a patient is listed again.
_PERSONAL = ("patient", "sex", "race", "blood_type", "height_cm", "diabetes")


def simulate_people(
    count: int, last_day: int, settings: SimulationSettings, rng: Generator
) -> Table:
    """New patients with their listing fields, and `listed` in days from 1970."""
    shares = {name: kind.share for name, kind in _DIAGNOSES.items()}
    diagnosis = _choose({"MASH": 1} if settings.mash_only else shares, count, rng)
    mixed = not settings.mash_only
    secondary = _choose(_SECONDARY if mixed else {None: 1}, count, rng)
    secondary[secondary == diagnosis] = None

    def has(condition: str) -> Floats:
        return ((diagnosis == condition) | (secondary == condition)).astype(float)

    def some(share: float | Floats) -> Bools:
        return rng.random(count) < share

    female = some(typical(diagnosis, "women"))
    age = np.clip(typical(diagnosis, "age") + 19 - rng.gamma(4.5, 4.2, count), 18, 79)
    age = np.where(some(0.008 * mixed), rng.uniform(12, 18, count), age)
    height = np.round(rng.normal(np.where(female, 162, 177), 7) - 3 * np.maximum(17 - age, 0))
    bmi = np.clip(typical(diagnosis, "bmi") * rng.lognormal(-0.015, 0.17, count), 15, 60)
    span = settings.years * DAYS_PER_YEAR
    return Table(
        {
            "patient": np.arange(count),
            "listed": last_day - np.floor(span * rng.random(count) ** 1.1),
            "age": np.floor(age),
            "sex": np.where(female, "F", "M").astype(TEXT),
            "race": _choose(_RACES, count, rng),
            "blood_type": _choose(_BLOOD_TYPES, count, rng),
            "height_cm": height,
            "bmi": np.round(bmi, 1),
            "diagnosis": diagnosis,
            "secondary_diagnosis": secondary,
            "diabetes": some(typical(diagnosis, "diabetes")).astype(float),
            "hypertension": some(typical(diagnosis, "diabetes") / 2 + age / 400).astype(float),
            "hbv": has("HBV"),
            "hcv": has("HCV"),
            "hcc": has("HCC"),
            "previous_transplant": has("graft_failure"),
            "multi_organ": _choose(
                {"none": 0.93, "kidney": 0.06 * mixed, "other": 0.01 * mixed}, count, rng
            ),
        }
    )


def list_again(
    people: Table, earlier: Table, last_day: int, settings: SimulationSettings, rng: Generator
) -> Table:
    """Turn `people` into second listings of `earlier` ones that ended alive, as far as those go."""
    again = earlier["ended"] + np.ceil(rng.exponential(500, len(earlier)))
    grafted = (earlier["outcome"] == Outcome.TRANSPLANT) & (not settings.mash_only)
    left = (earlier["outcome"] == Outcome.OTHER) | (earlier["outcome"] == Outcome.IMPROVED)
    rows = rng.permutation(np.flatnonzero((grafted | left) & (again <= last_day)))[: len(people)]
    first, second = earlier.take(rows), people.take(slice(len(rows)))
    illness = first.select(["secondary_diagnosis", "hbv", "hcv", "hcc"])
    second = second.assign(
        **first.select(_PERSONAL).columns,
        **illness.columns,
        listed=again[rows],
        age=np.floor(first["age"] + (again[rows] - first["listed"]) / DAYS_PER_YEAR),
        diagnosis=np.where(grafted[rows], "graft_failure", first["diagnosis"]),
        previous_transplant=np.maximum(grafted[rows], first["previous_transplant"]),
    )
    return Table.concat([second, people.take(slice(len(rows), None))])


def simulate_centres(count: int, settings: SimulationSettings, rng: Generator) -> Table:
    """Centres of unequal size, each with its own supply of organs and its own habits."""
    region = np.arange(count) % 11
    size = rng.lognormal(0, 0.6, count)
    share = size / size.sum()
    scarcity = 2.6 * rng.normal(size=11)[region] + 2.6 * rng.normal(size=count)
    return Table(
        {
            "centre": np.array([f"C{number + 1}" for number in range(count)], dtype=TEXT),
            "region": (region + 1).astype(str).astype(TEXT),
            "share": share,
            "scarcity": settings.centre_effect * (scarcity - share @ scarcity),
            "phase": rng.uniform(0, 2 * np.pi, count),
            "boldness": np.exp(settings.centre_effect * rng.normal(-0.1, 0.45, count)),
            "living_programme": np.where(np.arange(count) % 5 < 2, 2.2, 0.2),
        }
    )


def typical(diagnosis: Texts, trait: str) -> Floats:
    """The usual value of a trait for each diagnosis."""
    usual = {name: getattr(kind, trait) for name, kind in _DIAGNOSES.items()}
    return np.array([usual[name] for name in diagnosis], dtype=float)


def _choose(shares: Mapping[Any, float], count: int, rng: Generator) -> Texts:
    weights = np.array(list(shares.values()))
    return rng.choice(np.array(list(shares), dtype=TEXT), count, p=weights / weights.sum())
