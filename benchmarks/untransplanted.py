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
SIZES, SEEDS = (700, 6000), range(31, 47)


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
    lists = [one_list(preset, size, seed) for seed in SEEDS]
    truth, reweighted, censored, unmatched = np.transpose(lists)
    ratios = [
        f"{r.mean():.2f} (SD {r.std(ddof=1):.2f})" for r in (reweighted / truth, censored / truth)
    ]
    withheld = f"{(unmatched > MOST_UNMATCHED).sum()} of {len(lists)}"
    return [preset, f"{size:,}", *ratios, f"{unmatched.mean():.1%}", withheld]


def main() -> None:
    header = ["List", "Listings", "Reweighted / true", "Censored / true", "Unmatched", "Withheld"]
    print_table(header, (summary(*each) for each in product(("registry", "scarce"), SIZES)))


if __name__ == "__main__":
    main()
