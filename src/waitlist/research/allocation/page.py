"""An allocation replay as a page."""

from collections.abc import Mapping
from typing import Any

from waitlist.application.score_names import SCORE_NAMES
from waitlist.application.wording import interval, number, p_value
from waitlist.domain.ports.pages import (
    Axis,
    Block,
    Bullets,
    Callout,
    CategoryChart,
    Cell,
    Estimates,
    Facts,
    Figure,
    Line,
    LineChart,
    Page,
    Rule,
    Section,
    TextTable,
)
from waitlist.research.allocation.comparison import COUNTS, GROUPS
from waitlist.research.allocation.study import AllocationResult

_LABELS = {**SCORE_NAMES, "random": "Random order"}
_TITLES = {"deaths": "Waitlist deaths", "transplants": "Transplants"}

_LEFT_OUT = (
    "Outcomes after transplant: a death averted on the list is not weighed against one after it.",
    "Organ quality, size matching, split livers, travel, and acceptance that depends on them.",
    "Distance circles, paediatric priority and the other tiers of any one national policy.",
    "Any change in who is listed, or in how centres behave, under a new policy.",
)


def allocation_page(result: AllocationResult) -> Page:
    plan = result.plan
    headline = {
        "Candidates": result.candidates,
        "Donors": result.donors,
        "Replications": plan.replications,
    }
    return Page(
        "Allocation replay",
        [
            Section(_TITLES["deaths"], _compared(result, "deaths")),
            Section(_TITLES["transplants"], _compared(result, "transplants")),
            Section("Every candidate accounted for", [_accounts(result)]),
            Section("Method", _method(result)),
        ],
        simulated=result.simulated,
        subtitle=f"{plan.start} to {plan.end}",
        summary=[
            Facts(headline, large=True),
            Bullets(_findings(result)),
            *(Callout(warning, "warning") for warning in result.warnings),
        ],
    )


def _findings(result: AllocationResult) -> list[str]:
    """A sentence on the deaths under each policy."""
    first, *others = (row for row in result.summary if row["group"] == "all")
    sentences = [f"{_label(first['policy'])}: {number(first['deaths'], 1)} waitlist deaths."]
    sentences += [
        f"{_label(row['policy'])}: {number(row['deaths'], 1)}, "
        f"a difference of {_difference(row, 'deaths')}."
        for row in others
    ]
    return sentences


def _compared(result: AllocationResult, count: str) -> list[Block]:
    reference = _label(result.policies[0])
    rows: list[list[Cell]] = []
    for group in GROUPS:
        first, *others = (row for row in result.summary if row["group"] == group)
        rows += [[group.capitalize()], [reference, number(first[count], 1), None, None]]
        rows += [
            [
                _label(row["policy"]),
                number(row[count], 1),
                _difference(row, count),
                p_value(row[f"{count}_p"]),
            ]
            for row in others
        ]
    table = TextTable(
        f"{_TITLES[count]}, as a mean over the replications",
        ["Policy", "Mean", f"Difference from {reference} (95% interval)", "p"],
        rows,
        note="Paired t-tests. They measure the chance in the replay of this one list, and shrink "
        "as replications are added; they do not say how another list would fare.",
    )
    charts: list[CategoryChart | LineChart] = [_by_replication(result, count)]
    if len(result.policies) > 1:
        charts.insert(0, _differences(result, count))
    return [table, Figure(f"{_TITLES[count]} under each policy", charts)]


def _differences(result: AllocationResult, count: str) -> CategoryChart:
    def estimates(policy: str) -> Estimates:
        rows = result.summary.take(result.summary["policy"] == policy)
        parts = (rows[f"{count}_{part}"] for part in ("difference", "low", "high"))
        return Estimates(_label(policy), *parts)

    return CategoryChart(
        f"Difference from {_label(result.policies[0])}",
        [group.capitalize() for group in GROUPS],
        [estimates(policy) for policy in result.policies[1:]],
        x=Axis(_TITLES[count]),
        rules=[Rule(x=0)],
    )


def _by_replication(result: AllocationResult, count: str) -> LineChart:
    """Transplants are shown for women, as their total is set by the supply."""
    group = "all" if count == "deaths" else "women"
    rows = result.replications.take(result.replications["group"] == group)

    def line(policy: str) -> Line:
        own = rows.take(rows["policy"] == policy)
        return Line(_label(policy), own["replication"], own[count], style="marked")

    last = result.plan.replications
    return LineChart(
        f"{group.capitalize()}, in each replication",
        [line(policy) for policy in result.policies],
        x=Axis("Replication", ticks=range(1, last + 1, -(-last // 10))),
        y=Axis(_TITLES[count]),
    )


def _accounts(result: AllocationResult) -> TextTable:
    def means(row: Mapping[str, Any]) -> list[Cell]:
        return [_label(row["policy"]), *(number(row[name], 1) for name in COUNTS)]

    return TextTable(
        f"How the period ended for the {result.candidates:,} candidates",
        ["", "Died or too sick", "Deceased donor", "Living donor", "Other removal", "Waiting"],
        [
            ["As recorded", *(int(result.recorded[name][0]) for name in COUNTS)],
            *(means(row) for row in result.summary if row["group"] == "all"),
        ],
        note="The further the policy that was really in force lies from the recorded counts, the "
        "less the replay's rules resemble this list's. Trust differences more than totals.",
    )


def _method(result: AllocationResult) -> list[Block]:
    rules = result.plan.rules
    supply = "At the observed transplant rate" if result.donors_generated else "As given"
    return [
        "Each day's updates and removals come first, then its livers. A liver is offered to "
        "active candidates of a compatible blood type: status 1 first, then the donor's own type, "
        "each by score with any exception and locality points, and at equal points by time "
        "waited. Those who were really transplanted are continued from similar candidates who "
        "kept waiting. Within a replication every policy meets the same futures, donors and "
        "answers to offers.",
        Facts(
            {
                "Donors": supply,
                "Chance that an offer is accepted": f"{rules.acceptance:g}",
                "Offers before a liver goes unused": rules.most_offers,
                "Points for the donor's region": f"{rules.region_points:g}",
                "Further points for the donor's centre": f"{rules.centre_points:g}",
                "Score of an exception with none on record": f"{rules.exception_score:g}",
                "Seed": str(result.plan.seed),
            }
        ),
        "The replay leaves out:",
        Bullets(_LEFT_OUT),
    ]


def _difference(row: Mapping[str, Any], count: str) -> str:
    value, low, high = (row[f"{count}_{part}"] for part in ("difference", "low", "high"))
    return interval(value, low, high, 1, signed=True)


def _label(policy: str) -> str:
    return _LABELS.get(policy, policy)
