"""Replay a stored list under several policies, and compare the deaths and transplants."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

import attrs
import numpy as np
from joblib import Parallel, delayed
from scipy.special import stdtr, stdtrit

from waitlist.application.log import log
from waitlist.application.rows import Rows
from waitlist.domain.candidate import as_date
from waitlist.domain.cohorts import Cohort
from waitlist.domain.errors import InvalidValue
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import TEXT, Column, Floats, Ints, Table, Texts, is_missing
from waitlist.research.allocation.policies import Policy
from waitlist.research.allocation.replay import UNUSED, Replication, within
from waitlist.research.allocation.rules import OfferRules
from waitlist.research.allocation.scenario import Scenario
from waitlist.research.allocation.stand_ins import POOR_MATCH_POINTS
from waitlist.survival.verdict import verdict

MOST_REPLICATIONS = 1_000

#: The name of the count of each way in which a candidate's period can end.
COUNTS = {
    "deaths": Cause.DEATH,
    "transplants": Cause.TRANSPLANT,
    "living_donor": Cause.LIVING_DONOR,
    "other_removals": Cause.OTHER,
    "still_waiting": Cause.CENSORED,
}
#: Each group's sex. Candidates of unknown sex count in "all" alone.
GROUPS = {"all": None, "women": "F", "men": "M"}
COMPARED = ("deaths", "transplants")

#: With fewer real deaths than this, stand-ins show too little of what waiting leads to.
_FEW_DEATHS = 100
_NOTABLE_SHARE = 0.05
#: With a mean count below this under both policies, their difference gets no interval.
_FEWEST_EVENTS = 5


def _usual_if_none(rules: OfferRules | None) -> OfferRules:
    return rules or OfferRules()


def _optional_date(day: date | str | None) -> date | None:
    return None if day is None else as_date(day, "start or end")


@attrs.frozen(kw_only=True)
class AllocationPlan:
    """What to replay. Dates left as None give the list's last three years."""

    start: date | None = attrs.field(default=None, converter=_optional_date)
    end: date | None = attrs.field(default=None, converter=_optional_date)
    replications: int = attrs.field(default=10)
    seed: int = 0
    rules: OfferRules = attrs.field(default=None, converter=_usual_if_none)

    @replications.validator
    def _is_feasible(self, _: object, value: int) -> None:
        if not 1 <= value <= MOST_REPLICATIONS:
            raise InvalidValue(f"replications must be from 1 to {MOST_REPLICATIONS}, not {value}")


@attrs.frozen(kw_only=True, eq=False)
class AllocationResult:
    """Counts only: it holds no candidate's identifier or values."""

    #: With the dates that were replayed.
    plan: AllocationPlan
    simulated: bool
    #: The first is the one that the others are compared with.
    policies: tuple[str, ...]
    cohort: str | None
    candidates: int
    donors: int
    donors_generated: bool
    #: Mean counts by policy and group, and paired differences with 95% limits and p-values, and
    #: the verdict on deaths.
    summary: Rows
    #: The counts of each replication, by policy and group, and the livers left unused.
    replications: Rows
    #: The same counts for what really happened.
    recorded: Rows
    warnings: tuple[str, ...]


def allocate(
    history: History,
    policies: Mapping[str, Policy],
    plan: AllocationPlan,
    donors: Table | None = None,
    progress: Progress = silent,
    cohort: Cohort | None = None,
) -> AllocationResult:
    """Play every policy on each replication. Without `donors`, they come at the observed rate."""
    if not policies:
        raise InvalidValue("Name at least one policy to replay.")
    if cohort:  # its members, but not its limit on follow-up, which would hide their futures
        history = history.take(cohort.members(history))
    task, steps = "Replaying allocation", plan.replications + 1
    progress(task, 0, steps)
    scenario = Scenario.of(history, start=plan.start, end=plan.end, seed=plan.seed)
    supply = _supply(scenario, donors)
    points = {name: policy.points(scenario.spells) for name, policy in policies.items()}
    progress(task, 1, steps)

    jobs = (delayed(_replicate)(scenario, points, plan, donors, n) for n in range(steps - 1))
    tallies = []
    for done, counts in enumerate(Parallel(return_as="generator", max_nbytes=None)(jobs), start=2):
        tallies.append(counts)
        progress(task, done, steps)
    replications = Rows.concat(tallies)
    log.info("allocation replayed", candidates=len(scenario), donors=supply, policies=len(points))
    return AllocationResult(
        plan=attrs.evolve(plan, start=scenario.start, end=scenario.end),
        simulated=history.simulated,
        policies=tuple(policies),
        cohort=cohort.name if cohort else None,
        candidates=len(scenario),
        donors=supply,
        donors_generated=donors is None,
        summary=Rows(compare(replications, list(policies)).columns),
        replications=replications,
        recorded=Rows(tally(scenario.candidates, scenario.recorded).columns),
        warnings=(
            *_supply_warnings(supply, float(np.nanmean(replications["unused_livers"]))),
            *_list_warnings(scenario),
            *(
                f"{name} {text}"
                for name, each in policies.items()
                for text in each.caveats(scenario)
            ),
        ),
    )


def _supply(scenario: Scenario, donors: Table | None) -> int:
    if donors is None:
        return int((scenario.recorded == Cause.TRANSPLANT).sum())
    if count := len(within(scenario, donors)):
        return count
    raise InvalidValue(
        f"No donor is dated from {scenario.start} to {scenario.end}. "
        "Give donors of that period, or choose another start and end."
    )


def _replicate(
    scenario: Scenario,
    points: Mapping[str, Floats | None],
    plan: AllocationPlan,
    donors: Table | None,
    number: int,
) -> Table:
    replication = Replication.draw(scenario, plan.rules, donors, seed=plan.seed, number=number)
    tallies = []
    for name, each in points.items():
        replayed = replication.play(each)
        counts = tally(scenario.candidates, replayed.cause)
        keys = {
            "replication": np.full(len(counts), number + 1),
            "policy": np.full(len(counts), name, dtype=TEXT),
        }
        unused = np.where(counts["group"] == "all", (replayed.recipient == UNUSED).sum(), np.nan)
        tallies.append(Table({**keys, **counts.columns, "unused_livers": unused}))
    return Table.concat(tallies)


def _supply_warnings(supply: int, unused: float) -> Iterator[str]:
    if not supply:
        yield (
            "No deceased-donor transplant is recorded in this period, so there were no livers to "
            "allocate. Choose other dates, or give a file of donors."
        )
    if unused > _NOTABLE_SHARE * supply:
        yield (
            f"On average {unused:,.1f} of {supply:,} livers found no taker, which adds deaths "
            "under every policy. A short list needs a higher chance of acceptance."
        )


def _list_warnings(scenario: Scenario) -> Iterator[str]:
    """Each way in which this list falls short of what a replay needs."""
    spells, count = scenario.spells, len(scenario)
    recipients = scenario.listing[scenario.recorded == Cause.TRANSPLANT]
    deaths = (spells.history.cause == Cause.DEATH).sum()
    unmatched = (scenario.stand_ins.shortfall[recipients] > POOR_MATCH_POINTS).sum()
    unscored = np.isnan(scenario.last_known["meld3"]).sum()
    untyped = is_missing(scenario.candidates.get("blood_type", TEXT)).sum()
    checks = {
        f"The list records few deaths ({deaths}) to continue futures from. A difference between "
        "policies may be peculiar to these candidates.": deaths < _FEW_DEATHS,
        f"For {unmatched:,} of {len(recipients):,} recipients nobody as sick kept waiting, so "
        "their futures are too kind.": unmatched > _NOTABLE_SHARE * len(recipients),
        f"{unscored:,} of {count:,} candidates never had all that MELD 3.0 needs. A value that "
        "was never recorded earns no points.": unscored > _NOTABLE_SHARE * count,
        f"{untyped:,} of {count:,} candidates have no blood type, and count as type O.": untyped,
    }
    return (warning for warning, applies in checks.items() if applies)


def tally(candidates: Table, cause: Ints) -> Table:
    """A row per group: `candidates`, and the `COUNTS`, which add up to them."""
    sex = candidates.get("sex", TEXT)
    causes = [cause if wanted is None else cause[sex == wanted] for wanted in GROUPS.values()]
    counts = np.array([np.bincount(each, minlength=len(Cause)) for each in causes])
    return Table(
        {
            "group": np.array(list(GROUPS), dtype=TEXT),
            "candidates": counts.sum(axis=1),
            **{name: counts[:, code] for name, code in COUNTS.items()},
        }
    )


def compare(tallies: Table, policies: Sequence[str]) -> Table:
    """A row per policy and group: mean counts, and paired differences from the first policy.

    `tallies` has a `policy` column, and each policy's replications in the same order.
    """

    def counts(policy: str, group: str, name: str) -> Floats:
        return tallies[name][(tallies["policy"] == policy) & (tallies["group"] == group)]

    keys = [(policy, group) for policy in policies for group in GROUPS]
    columns = dict(zip(("policy", "group"), np.array(keys, dtype=TEXT).T, strict=True))
    for name in ("candidates", *COUNTS):
        columns[name] = np.array([counts(*key, name).mean() for key in keys])
    for name in COMPARED:
        tests = [paired_t_test(counts(p, g, name), counts(policies[0], g, name)) for p, g in keys]
        names = [f"{name}_{part}" for part in ("difference", "low", "high", "p")]
        columns.update(zip(names, np.array(tests).T, strict=True))
    return Table(columns).assign(deaths_verdict=_verdicts(columns, len(tallies) > len(keys)))


def _verdicts(columns: Mapping[str, Column], replicated: bool) -> Texts:
    """How each policy did on deaths against the first. None for the first itself."""
    limits = zip(
        *(columns[f"deaths_{part}"] for part in ("difference", "low", "high")), strict=True
    )
    verdicts = [verdict(*each, lower_is_better=True, tested=replicated).value for each in limits]
    return np.array([None] * len(GROUPS) + verdicts[len(GROUPS) :], dtype=TEXT)


def paired_t_test(own: Floats, other: Floats) -> tuple[float, float, float, float]:
    """The mean difference, its 95% limits and the two-sided p-value.

    Replications that cannot show its spread, such as a single one, give the mean alone.
    """
    differences = own - other
    mean, freedom = float(differences.mean()), len(differences) - 1
    if not np.ptp(differences) or max(own.mean(), other.mean()) < _FEWEST_EVENTS:
        return mean, np.nan, np.nan, np.nan
    error = float(differences.std(ddof=1) / np.sqrt(len(differences)))
    margin = error * stdtrit(freedom, 0.975)
    return mean, mean - margin, mean + margin, 2 * stdtr(freedom, -abs(mean) / error)
