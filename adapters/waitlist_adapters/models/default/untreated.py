"""The additive hazard of death without a transplant.

It starts from the hazard of death on the list, which is too low for the purpose, because those who
worsen are transplanted first. Each transplanted candidate is then carried on by the forecast from
their last day, the hazard is refitted to that completed follow-up, and the two steps are repeated.
"""

from collections.abc import Sequence

import numpy as np

from waitlist_adapters.models.default.additive import Additive
from waitlist_adapters.models.default.fading import Design
from waitlist_adapters.models.default.intervals import Intervals
from waitlist_adapters.models.default.pooling import Contribution, shifted_prior
from waitlist_adapters.models.default.prior import Prior
from waitlist_adapters.models.default.steps import AfterStep, Chain

_MOST_ROWS, _ROUNDS = 20_000, 6
#: More days than any listing lasts, so that one step follows each row to its end.
_UNTIL_THE_END = 10**6


def without_transplant(
    death: Additive,
    design: Design,
    last_days: Design,
    chain: Chain,
    intervals: Intervals,
    others: Sequence[Contribution],
) -> Additive:
    """`design` holds the training rows, and `last_days` each listing's last full day.

    The `others` summarise how this hazard differs from that of death at other centres.
    """
    count = len(design.age)
    every = 1 + count // _MOST_ROWS
    rows = np.arange(0, count, every)
    step = chain.step(rows, np.full(len(rows), _UNTIL_THE_END))
    after, design_rows = AfterStep.of(step, intervals.edges), design.take(rows)
    weight = (every * np.outer(intervals.discount, intervals.weight[rows])).astype(np.float32)
    both = design._replace(
        columns=np.hstack([design.columns, last_days.columns]), age=np.r_[design.age, last_days.age]
    )
    later = both.take(step.later)

    # While a candidate was seen, the fitted hazard stands in for the deaths themselves. Their noise
    # is then not fitted a second time, and what other centres have shown about death carries over.
    while_seen = death.hazards(design_rows) * after.seen.T
    prior = Prior.fixed(death.values, np.sqrt(death.prior.variance))
    model, pooled = death, shifted_prior(prior, others) if others else None
    for _ in range(_ROUNDS):
        deaths, exposure = after.without_transplant(model.hazards(later).T)
        model = model.fitting((while_seen + deaths.T) * weight, exposure.T * weight, prior, pooled)
        model.improve(design_rows, steps=1)
    return model
