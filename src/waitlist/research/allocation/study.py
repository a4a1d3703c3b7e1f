"""Replay a stored list under several policies, and compare the deaths and transplants."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import partial

import attrs
import numpy as np
from scipy.special import stdtr, stdtrit

from waitlist.application import log
from waitlist.application.evaluation.result import Caveat
from waitlist.application.rows import Rows
from waitlist.application.training.folds import in_parallel
from waitlist.domain.cohorts import Cohort
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import between, recorded
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import TEXT, Column, Floats, Ints, Table, Texts, is_missing
from waitlist.domain.typed_values import as_date
from waitlist.research.allocation.policies import Policy
from waitlist.research.allocation.replication import UNUSED, Replication, within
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
    replications: int = between(1, MOST_REPLICATIONS, 10)
    seed: int = 0
    rules: OfferRules = attrs.field(default=None, converter=_usual_if_none)


@attrs.frozen(kw_only=True, eq=False)
class AllocationResult:
    """Counts only: it holds no candidate's identifier or values."""

    #: The plan, with the dates that were replayed filled in.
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
    #: What a reader must know of the result, and the same in sentences once a page has worded them.
    caveats: tuple[Caveat, ...]
    warnings: Sequence[str] = ()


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
    # A cohort's limit on follow-up is not applied, as it would hide its members' futures.
    if cohort:
        history = history.take(cohort.members(history))
    task = "Replaying allocation"
    progress(task, 0, plan.replications)
    scenario = Scenario.of(history, start=plan.start, end=plan.end, seed=plan.seed)
    supply = _supply(scenario, donors)
    points = {name: policy.points(scenario.spells) for name, policy in policies.items()}
    replicate = partial(_replicate, scenario, points, plan, donors)
    jobs = [partial(replicate, number) for number in range(plan.replications)]
    # With no rows named, it takes one core unless `joblib.parallel_config` gives it more.
    replications = Rows.concat(in_parallel(jobs, 0, progress, task))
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
        caveats=(
            *_supply_caveats(supply, float(np.nanmean(replications["unused_livers"]))),
            *_list_caveats(scenario),
            *(caveat for name, each in policies.items() for caveat in each.caveats(name, scenario)),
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
    replication = Replication.of(scenario, plan.rules, donors, seed=plan.seed, number=number)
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


def _supply_caveats(supply: int, unused: float) -> Iterator[Caveat]:
    if not supply:
        yield Caveat("no donors")
    if unused > _NOTABLE_SHARE * supply:
        yield Caveat("unused livers", unused=unused, of=supply)


def _list_caveats(scenario: Scenario) -> Iterator[Caveat]:
    """Each way in which this list falls short of what a replay needs."""
    if (deaths := (scenario.spells.history.cause == Cause.DEATH).sum()) < _FEW_DEATHS:
        yield Caveat("few deaths", deaths=deaths)
    recipients = scenario.listing[scenario.recorded == Cause.TRANSPLANT]
    unmatched = scenario.stand_ins.shortfall[recipients] > POOR_MATCH_POINTS
    for kind, affected, tolerated in (
        ("no stand-in", unmatched, _NOTABLE_SHARE),
        ("no labs", np.isnan(scenario.last_known["meld3"]), _NOTABLE_SHARE),
        ("no blood type", is_missing(recorded(scenario.candidates, "blood_type")), 0),
    ):
        if affected.sum() > tolerated * len(affected):
            yield Caveat(kind, count=affected.sum(), of=len(affected))


def tally(candidates: Table, cause: Ints) -> Table:
    """A row per group: `candidates`, and the `COUNTS`, which add up to them."""
    sex = recorded(candidates, "sex")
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
    scarce = columns["deaths"] < _FEWEST_EVENTS
    verdicts = [
        verdict(*each, lower_is_better=True, few_events=replicated and few).value
        for each, few in zip(limits, scarce, strict=True)
    ]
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
