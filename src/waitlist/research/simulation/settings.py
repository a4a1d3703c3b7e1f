"""What kind of waiting list to simulate."""

from collections.abc import Mapping
from datetime import date
from functools import partial

import attrs

from waitlist.domain.fields import between


@attrs.frozen(kw_only=True)
class SimulationSettings:
    """The world to simulate. A strength multiplies its effect, so 0 turns it off.

    Args:
        centres: By default one for every 300 listings, up to 120.
        years: Listings are spread over this many years before the last day.
        mash_only: Only listings that the `mash` cohort keeps.
        meld3_deaths: Deaths follow the published MELD 3.0 formula, on the labs of the listing day,
            unrounded.
        centre_effect: How much centres differ in the score that gets an offer, and how much that
            drifts.
        matching_effect: How much blood type and height matter to that score.
        frailty_effect: How much frailty and age, which no lab shows, matter to death.
        drift: How fast the liver drifts.
        flares: How often the disease flares.
        lab_noise: How far a lab result strays from the state of the organ.
        missing: How often a value goes unrecorded.
        acuity: How often people are listed during a flare, and how bad it is.
        offer_score: The score around which offers become common, at an average centre.
        marginal_offers: How often an organ that others declined goes to a lower score.
        living_donors: How often a living donor comes forward.
        transplant_rate: Multiplies every transplant rate. At 0 each history is complete: nobody is
            transplanted.
        shift: From `shift_on`, the rate of deceased-donor transplant is multiplied by `shift`.
        sham_transplants: A transplant does nothing, and the disease goes on after it. A method
            that finds a gain in this world is biased.
    """

    centres: int | None = between(1, 1000, None)
    years: float = between(0.01, 50, 10)
    mash_only: bool = False
    meld3_deaths: bool = False

    centre_effect: float = between(0, 5, 1)
    matching_effect: float = between(0, 5, 1)
    frailty_effect: float = between(0, 5, 1)
    drift: float = between(0, 5, 1)
    flares: float = between(0, 5, 1)
    lab_noise: float = between(0, 5, 1)
    missing: float = between(0, 5, 1)

    acuity: float = between(0, 5, 1.5)
    offer_score: float = between(6, 60, 23)
    marginal_offers: float = between(0, 5, 0.15)
    living_donors: float = between(0, 5, 1.6)
    transplant_rate: float = between(0, 100, 1)
    shift: float = between(0, 100, 1)
    shift_on: date | None = None
    sham_transplants: bool = False


#: Candidates are listed less sick and wait longer, as in the DeepMASH cohort of 2002 to 2021.
_slow = partial(SimulationSettings, acuity=1, offer_score=27.9, marginal_offers=1, living_donors=1)

#: Worlds that differ enough for a model tuned on one to be tested on the others.
PRESETS: Mapping[str, SimulationSettings] = {
    "registry": SimulationSettings(),
    "mash": _slow(mash_only=True),
    "single_centre": _slow(centres=1, years=15),
    "scarce": _slow(transplant_rate=0.35, centre_effect=1.8, matching_effect=2),
    "volatile": _slow(flares=2.5, drift=2, lab_noise=2, missing=4, frailty_effect=1.6),
    "plain": _slow(
        meld3_deaths=True, centre_effect=0, matching_effect=0, flares=0.3, missing=0, years=4
    ),
}
