"""How well continued futures stand in for real ones, and how fast a national replay runs.

python -m benchmarks.allocation            # everything
python -m benchmarks.allocation --timing   # speed alone
"""

import argparse
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import attrs
import numpy as np

from benchmarks.measuring import print_table
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause
from waitlist.domain.scores import meld, meld3, meld3_no_albumin, meld_na
from waitlist.domain.table import DATE
from waitlist.record.unstored import history_of
from waitlist.research.allocation.policies import AtRandom, ByScore
from waitlist.research.allocation.replication import Replication
from waitlist.research.allocation.rules import OfferRules
from waitlist.research.allocation.scenario import Scenario
from waitlist.research.allocation.study import AllocationPlan, allocate
from waitlist.research.simulation import PRESETS, simulate
from waitlist_adapters.reporting import HtmlPages

END = date(2024, 12, 31)
START = END - timedelta(days=3 * 365 - 1)
POLICIES = {
    "meld_na": ByScore(meld_na),
    "meld3": ByScore(meld3),
    "meld": ByScore(meld),
    "random": AtRandom(),
}


def complete_world(candidates, donors, *, seed, preset="registry"):
    """Histories that no transplant cuts short, and donors like the candidates in type and place."""
    settings = attrs.evolve(PRESETS[preset], transplant_rate=0, years=4)
    history = history_of(
        simulate(round(candidates * 1.07), seed=seed, until=END, settings=settings).extract
    )
    rng = np.random.default_rng(seed)
    like = history.listings.take(rng.integers(len(history), size=donors))
    day = np.datetime64(START) + rng.integers((END - START).days + 1, size=donors)
    return history, like.select(["blood_type", "centre", "region"]).assign(date=day)


def as_a_registry_sees_it(scenario, replayed):
    """The scenario's history with the replay's transplants in it, and all that followed hidden."""
    history = scenario.spells.history
    transplanted = replayed.cause == Cause.TRANSPLANT
    day = np.full(len(history), None, dtype=DATE)
    day[scenario.listing[transplanted]] = replayed.ended[transplanted]
    listings, updates = history.listings, history.updates
    return History(
        listings.assign(
            removed_on=np.where(np.isnat(day), listings["removed_on"], day),
            outcome=np.where(np.isnat(day), listings["outcome"], "transplant"),
        ),
        updates.take(~(updates["date"] > day[updates["listing"]])),
        simulated=True,
    )


def mean_deaths(scenario, policies, donors, rules, replications):
    points = [policy.points(scenario.spells) for policy in policies]
    draws = (Replication.of(scenario, rules, donors, seed=1, number=n) for n in range(replications))
    return np.mean(
        [[(draw.play(each).cause == Cause.DEATH).sum() for each in points] for draw in draws],
        axis=0,
    )


def complete_and_continued(history, donors, policies, rules, replications=3):
    """Deaths under each policy, from complete histories and from a list made by the first."""
    complete = Scenario.of(history, start=START, end=END)
    made = Replication.of(complete, rules, donors).play(policies[0].points(complete.spells))
    hidden = Scenario.of(as_a_registry_sees_it(complete, made), start=START, end=END)
    return [mean_deaths(each, policies, donors, rules, replications) for each in (complete, hidden)]


def accuracy():
    cases = [
        ("National", "registry", 40_000, 21_000, OfferRules()),
        ("Half the size", "registry", 20_000, 10_500, OfferRules()),
        ("Every offer accepted", "registry", 20_000, 10_500, OfferRules(acceptance=1)),
        ("No locality", "registry", 20_000, 10_500, OfferRules(region_points=0, centre_points=0)),
        ("Half the organs", "registry", 20_000, 5_250, OfferRules()),
        ("Volatile disease", "volatile", 20_000, 10_500, OfferRules()),
        ("MASH only", "mash", 20_000, 10_500, OfferRules()),
    ]

    def row(seed, name, preset, candidates, livers, rules):
        history, donors = complete_world(candidates, livers, seed=seed, preset=preset)
        true, continued = complete_and_continued(history, donors, list(POLICIES.values()), rules)
        pairs = zip(continued, true, strict=True)
        cells = [f"{c:,.0f} / {t:,.0f} ({c / t - 1:+.1%})" for c, t in pairs]
        return [name, f"{(history.end >= np.datetime64(START)).sum():,}", f"{livers:,}", *cells]

    rows = (row(seed, *case) for seed, case in enumerate(cases, start=100))
    print_table(["List", "Candidates", "Donors", *POLICIES], rows)


def small_lists(count=20):
    errors = []
    for seed in range(200, 200 + count):
        history, donors = complete_world(2_000, 1_050, seed=seed, preset="single_centre")
        policies = list(POLICIES.values())
        true, continued = complete_and_continued(history, donors, policies, OfferRules())
        errors.append(continued / true - 1)
    rows = [
        ["Mean error", *(f"{error:+.1%}" for error in np.mean(errors, axis=0))],
        ["SD", *(f"{error:.1%}" for error in np.std(errors, axis=0, ddof=1))],
        ["Within 5%", *(np.abs(errors) <= 0.05).sum(axis=0)],
    ]
    print_table([f"Over {count} lists of one centre", *POLICIES], rows)


def timing():
    history, donors = complete_world(40_000, 21_000, seed=0)
    complete = Scenario.of(history, start=START, end=END)
    made = Replication.of(complete, OfferRules(), donors).play(
        POLICIES["meld_na"].points(complete.spells)
    )
    history = as_a_registry_sees_it(complete, made)
    policies = {score.__name__: ByScore(score) for score in (meld_na, meld3, meld3_no_albumin)}

    wall, processor = time.perf_counter(), time.process_time()
    result = allocate(history, policies, AllocationPlan(start=START, end=END))
    with tempfile.TemporaryDirectory() as folder:
        HtmlPages().publish("allocation/page", result, Path(folder))
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print_table(
        ["Candidates", "Donors", "Policies × replications", "Wall time", "CPU time"],
        [
            [
                f"{result.candidates:,}",
                f"{result.donors:,}",
                "3 × 10",
                f"{wall:.0f} s",
                f"{processor:.0f} s",
            ]
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timing", action="store_true", help="measure speed alone")
    timing_only = parser.parse_args().timing
    timing()
    if not timing_only:
        accuracy()
        small_lists()
