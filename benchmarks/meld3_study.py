"""Does the study recover MELD 3.0 from deaths simulated by its formula, and how fast?

python -m benchmarks.meld3_study            # recovery over 20 seeds, then the timing
python -m benchmarks.meld3_study --timing   # the timing alone
"""

import argparse
import resource
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

import attrs
import numpy as np

import waitlist
from benchmarks.measuring import WAITLIST, print_table, process_cost
from waitlist.domain.cohorts import MELD3
from waitlist.domain.extract import Extract
from waitlist.domain.scores import meld3_points
from waitlist.record.unstored import history_of
from waitlist.research.meld3 import published
from waitlist.research.meld3.derive import Derived, derive
from waitlist.research.meld3.form import Effect, Form, Sample
from waitlist.research.meld3.formula import TIMES
from waitlist.research.meld3.plan import USUAL, DerivationPlan
from waitlist.research.meld3.population import DAYS, DEVELOPMENT, VALIDATION, enrol
from waitlist.research.simulation import PRESETS, simulate

CANDIDATES = 29_410
LOG_HAZARD_PER_POINT = 0.17698
TRUTH = {term: LOG_HAZARD_PER_POINT * p for term, p in published.POINTS["derived"].items()}
TRUE_PAIRS = [term for term in TRUTH if TIMES in term]

DEFAULTS = DerivationPlan()
PUBLISHED_FORM = DerivationPlan(
    floors={name: low for name, (low, _) in published.BOUNDS.items()},
    ceilings={name: high for name, (_, high) in published.BOUNDS.items()},
    scales={name: variable.scale for name, variable in USUAL.items()},
    interactions=[term.split(TIMES) for term in TRUE_PAIRS],
)


@attrs.frozen
class Trial:
    """One seed's derivations."""

    deaths: int
    correlation: float
    chosen: Derived
    given_the_form: Derived
    #: From deaths with no interaction and no bound that the study tests for.
    from_straight_lines: Derived


def simulated_cohort(seed: int) -> Extract:
    """Exactly `CANDIDATES` members of the cohort, whose deaths follow the published formula."""
    everyone = simulate(36_000, seed=seed, until=date(2018, 12, 31), settings=PRESETS["plain"])
    extract = everyone.extract
    members = np.flatnonzero(MELD3.members(history_of(extract)))[:CANDIDATES]
    listings = extract.listings.take(members)
    ids = set(listings["listing_id"])
    updates = extract.updates.take(np.array([i in ids for i in extract.updates["listing_id"]]))
    return attrs.evolve(extract, listings=listings, updates=updates)


def with_straight_lines(sample: Sample, seed: int) -> Sample:
    """As many deaths, from a formula with only the bounds that the study takes for granted."""
    form = Form({"female": DEFAULTS.starting_point("female"), **USUAL})
    form = form.changing("sodium", high=137).changing("albumin", high=3.5)
    hazard = np.exp(form.design(sample.state) @ [0.24, 0.7, 1.6, 1.6, 0.07, 0.25])
    random = np.random.default_rng(seed)
    censored = np.minimum(random.exponential(150, len(sample)), DAYS)
    dying = random.exponential(1 / hazard)
    dying /= np.sort(dying / censored)[sample.deaths]
    days = np.ceil(np.minimum(dying, censored)).astype(np.int64)
    return attrs.evolve(sample, days=days, died=dying < censored)


def trial(seed: int) -> Trial:
    population = enrol(history_of(simulated_cohort(seed)), MELD3, DEFAULTS.variables, None, seed)
    development, unseen = population[DEVELOPMENT], population[VALIDATION].state
    chosen = derive(development, DEFAULTS, simulated=True)
    return Trial(
        development.deaths,
        float(np.corrcoef(chosen.score.unrounded(unseen), meld3_points(unseen))[0, 1]),
        chosen,
        derive(development, PUBLISHED_FORM, simulated=True),
        derive(with_straight_lines(development, seed), DEFAULTS, simulated=True),
    )


def recovery(trials: Sequence[Trial]) -> Iterator[tuple[str, str]]:
    chosen = [each.chosen for each in trials]
    straight = [each.from_straight_lines for each in trials]
    ceilings = np.array([d.score.variables["creatinine"].high or np.inf for d in chosen])
    correlations = np.array([each.correlation for each in trials])
    yield "Deaths in the development set", spread([each.deaths for each in trials], ",.0f")
    yield "Creatinine ceiling (true: 3)", spread(ceilings, ".1f")
    yield "Creatinine ceiling from 2.5 to 3.5", share(np.abs(ceilings - 3) <= 0.5)
    for name, true in (("sodium", 137), ("albumin", 3.5)):
        highs = [d.score.variables[name].high for d in chosen]
        yield f"{name.capitalize()} ceiling (true: {true})", spread(highs, ".4g")
    yield "Correlation with MELD 3.0 in the validation set", spread(correlations, ".4f")
    yield "Correlation above 0.99", share(correlations > 0.99)
    yield "All five scales right", share([has_true_scales(d) for d in chosen])
    for term in TRUE_PAIRS:
        yield f"Found {term}", share([term in d.effects for d in chosen])
    for name in ("sodium", "albumin"):
        yield f"Found the {name} floor", share([(name, "low") in tested(d) for d in chosen])
    false_pairs = [{*d.form.interactions} - {*TRUE_PAIRS} for d in chosen]
    false_bounds = [tested(d) & {("bilirubin", "high"), ("inr", "high")} for d in chosen]
    yield "Invented an interaction", share(false_pairs)
    yield "Invented a bound", share(false_bounds)
    yield "Straight lines: invented an interaction", share([d.form.interactions for d in straight])
    yield "Straight lines: invented a bound", share([tested(d) for d in straight])


def coverage(trials: Sequence[Trial]) -> Iterator[Sequence[str]]:
    columns = [
        [each.given_the_form.effects for each in trials],
        [each.chosen.effects_with_all_pairs for each in trials],
        [each.chosen.effects for each in trials],
    ]
    for term in TRUTH:
        yield term, *(share(covered(column, [term])) for column in columns)
    yield "All true terms", *(share(covered(column, list(TRUTH))) for column in columns)
    absent = [term for term in columns[1][0] if term not in TRUTH]
    yield "The 13 pairs whose true coefficient is 0", "", share(covered(columns[1], absent)), ""


def covered(models: Sequence[Mapping[str, Effect]], terms: Sequence[str]) -> list[bool]:
    """Whether each interval that was given holds the true coefficient."""
    effects = [
        (model[term], TRUTH.get(term, 0)) for model in models for term in terms if term in model
    ]
    return [effect.low <= true <= effect.high for effect, true in effects]


def tested(derived: Derived) -> set[tuple[str, str]]:
    return {(b.variable, b.side) for b in derived.bounds if b.kept and b.basis == "tested"}


def has_true_scales(derived: Derived) -> bool:
    return all(derived.score.variables[name].scale == USUAL[name].scale for name in USUAL)


def spread(values: Sequence[object] | np.ndarray, form: str) -> str:
    middle, least, most = (format(f(np.array(values)), form) for f in (np.median, np.min, np.max))
    return f"median {middle} ({least} to {most})"


def share(outcomes: Sequence[object] | np.ndarray) -> str:
    count = sum(map(bool, outcomes))
    return f"{count} of {len(outcomes)} ({count / max(len(outcomes), 1):.0%})"


def timing() -> Iterator[tuple[str, str]]:
    """The whole command, from a stored list to the page and the score files."""
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder) / "study.db"
        with waitlist.connect(database) as centre:
            centre.ingest(simulated_cohort(0))
        out = Path(folder) / "study"
        cost, _ = process_cost(WAITLIST, "study", "meld3", "--db", database, "--out", out)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    yield "Wall time", f"{cost.seconds:.1f} s"
    yield "CPU time", f"{usage.ru_utime + usage.ru_stime:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--timing", action="store_true", help="skip the recovery")
    arguments = parser.parse_args()
    if not arguments.timing:
        trials = [trial(seed) for seed in range(arguments.seeds)]
        print_table([f"Over {len(trials)} seeds", "Result"], recovery(trials))
        header = ["Term", "Published form fixed", "Defaults, every pair", "Defaults, in the score"]
        print_table(header, coverage(trials))
    print_table([f"`waitlist study meld3` on {CANDIDATES:,} candidates", "Result"], timing())


if __name__ == "__main__":
    main()
