"""Replay a stored list under several policies, and compare the deaths and transplants."""

from collections.abc import Iterator, Mapping
from datetime import date

import attrs
import numpy as np
from joblib import Parallel, delayed

from waitlist.application.log import log
from waitlist.application.rows import Rows
from waitlist.domain.errors import InvalidValue
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import TEXT, Floats, Table, is_missing
from waitlist.research.allocation.comparison import compare, tally
from waitlist.research.allocation.policies import Policy
from waitlist.research.allocation.replay import UNUSED, Replication, within
from waitlist.research.allocation.rules import OfferRules
from waitlist.research.allocation.scenario import Scenario
from waitlist.research.allocation.stand_ins import POOR_MATCH_POINTS

MOST_REPLICATIONS = 1_000

#: With fewer real deaths than this, stand-ins show too little of what waiting leads to.
_FEW_DEATHS = 100
_NOTABLE_SHARE = 0.05


@attrs.frozen(kw_only=True)
class AllocationPlan:
    """What to replay. Dates left as None give the list's last three years."""

    start: date | None = None
    end: date | None = None
    replications: int = attrs.field(default=10)
    seed: int = 0
    rules: OfferRules = attrs.field(factory=OfferRules)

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
    candidates: int
    donors: int
    donors_generated: bool
    #: Mean counts by policy and group, and paired differences with 95% limits and p-values.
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
) -> AllocationResult:
    """Play every policy on each replication. Without `donors`, they come at the observed rate."""
    if not policies:
        raise InvalidValue("Name at least one policy to replay.")
    task, steps = "Replaying allocation", plan.replications + 1
    progress(task, 0, steps)
    scenario = Scenario.of(history, start=plan.start, end=plan.end, seed=plan.seed)
    supply = _supply(scenario, donors)
    points = {name: policy.points(scenario.spells) for name, policy in policies.items()}
    progress(task, 1, steps)

    jobs = (delayed(_replicate)(scenario, points, plan, donors, n) for n in range(steps - 1))
    tallies = []
    for done, counts in enumerate(Parallel(return_as="generator")(jobs), start=2):
        tallies.append(counts)
        progress(task, done, steps)
    replications = Rows.concat(tallies)
    log.info("allocation replayed", candidates=len(scenario), donors=supply, policies=len(points))
    return AllocationResult(
        plan=attrs.evolve(plan, start=scenario.start, end=scenario.end),
        simulated=history.simulated,
        policies=tuple(policies),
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
