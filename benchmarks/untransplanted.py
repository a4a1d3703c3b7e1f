"""How near `evaluate`'s observed risk of death without a transplant comes to the simulator's truth.

python -m benchmarks.untransplanted
"""

from datetime import date
from itertools import product

import attrs
import numpy as np

import waitlist
from benchmarks.measuring import print_table
from waitlist.application.evaluation.untransplanted import MOST_UNMATCHED, untransplanted
from waitlist.domain.landmarks import listing_rows
from waitlist.domain.outcomes import Cause, any_donor
from waitlist.record.unstored import history_of
from waitlist.research.simulation.settings import PRESETS
from waitlist.survival.metrics.follow_up import Horizon

DAY = 365
#: By size, how many lists are averaged. One list's estimate is off by 10% to 20% through chance.
LISTS = {700: 100, 6000: 40}


def one_list(preset: str, size: int, seed: int) -> list[float]:
    """The true risk from listing, its two estimates, and the share that was unmatched."""
    made = waitlist.simulate(size, seed=seed, until=date(2024, 12, 31), settings=PRESETS[preset])
    rows = listing_rows(attrs.evolve(history_of(made.extract), grouping=any_donor()))
    truth = made.incidence_at_listing([DAY], paths=4, transplants=False)[:, 0, 0].mean()
    (found,) = untransplanted(rows, [DAY])
    reweighted = Horizon(found.follow_up, Cause.DEATH, DAY).observed.value
    cause = np.where(rows.cause == Cause.TRANSPLANT, Cause.CENSORED, rows.cause)
    censored = waitlist.metrics.aalen_johansen(rows.days, cause, [DAY])[0, 0]
    return [truth, reweighted, censored, found.unmatched]


def summary(preset: str, size: int) -> list[str]:
    lists = [one_list(preset, size, seed) for seed in range(31, 31 + LISTS[size])]
    truth, reweighted, censored, unmatched = np.transpose(lists)
    ratio, shown = reweighted / truth, unmatched <= MOST_UNMATCHED
    means = [
        f"{each.mean():.2f} ± {each.std(ddof=1) / len(each) ** 0.5:.2f}"
        for each in (ratio[shown], ratio, censored / truth)
    ]
    spread, withheld = f"{ratio.std(ddof=1):.2f}", f"{(~shown).sum()} of {len(lists)}"
    return [preset, f"{size:,}", *means, spread, withheld]


def main() -> None:
    header = ["List", "Listings", "Where given", "All", "Transplants censored", "SD", "Withheld"]
    print_table(header, (summary(*each) for each in product(("registry", "scarce"), LISTS)))


if __name__ == "__main__":
    main()
