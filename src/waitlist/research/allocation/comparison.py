"""Count what a replay did, and compare policies over paired replications."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr, stdtrit

from waitlist.domain.outcomes import Cause
from waitlist.domain.table import TEXT, Floats, Ints, Table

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
        tests = [paired_t_test(counts(p, g, name) - counts(policies[0], g, name)) for p, g in keys]
        names = [f"{name}_{part}" for part in ("difference", "low", "high", "p")]
        columns.update(zip(names, np.array(tests).T, strict=True))
    return Table(columns)


def paired_t_test(differences: Floats) -> tuple[float, float, float, float]:
    """The mean, its 95% limits and the two-sided p-value. One replication gives the mean alone."""
    mean, freedom = float(differences.mean()), len(differences) - 1
    if not freedom:
        return mean, np.nan, np.nan, np.nan
    error = float(differences.std(ddof=1) / np.sqrt(len(differences)))
    if not error:
        return mean, mean, mean, np.nan if mean else 1.0
    margin = error * stdtrit(freedom, 0.975)
    return mean, mean - margin, mean + margin, 2 * stdtr(freedom, -abs(mean) / error)
