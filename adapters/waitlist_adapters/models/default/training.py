"""Train the default model: additive hazards, pooled if there are sources, then networks."""

from statistics import NormalDist

import attrs
import numpy as np
from numpy.random import Generator

from waitlist.domain.errors import InvalidValue
from waitlist.domain.features import SEQUENCE
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Bools, Floats
from waitlist_adapters.models.backend import Arrays, TrainingData
from waitlist_adapters.models.default import Settings, knowledge
from waitlist_adapters.models.default.hazards import AdditiveHazards
from waitlist_adapters.models.default.intervals import Intervals
from waitlist_adapters.models.default.parameters import OFFSETS, RATES
from waitlist_adapters.models.default.serving import Ensemble

POSTERIOR_SAMPLES = 40
#: Time grows with the cube of the terms.
MOST_TERMS = 1000

#: With fewer patients who had an event, networks find nothing that holds up.
_FEWEST_FOR_NETWORKS = 500


def train(data: TrainingData, settings: Settings) -> Arrays:
    additive = np.array([term.name not in SEQUENCE for term in data.terms], dtype=bool)
    if additive.sum() > MOST_TERMS:
        raise InvalidValue(
            f"the default model takes at most {MOST_TERMS:,} numbers and category levels, and "
            f"these features make {additive.sum():,}; leave some out"
        )
    rng, intervals = np.random.default_rng(data.seed), Intervals.of(data)
    own = attrs.evolve(data, terms=tuple(t for t in data.terms if t.name not in SEQUENCE))
    hazards = AdditiveHazards(own, additive, intervals, settings.caution)
    hazards.add_products(settings.products)
    hazards.improve(steps=4)
    if data.sources:
        hazards.pool()
    if data.last_x is not None:
        hazards.add_death_without_transplant(data.last_x, intervals)
    ensemble = _ensemble(hazards, own, additive, intervals, rng)
    summaries = hazards.summaries() if len(data.about) and len(own.terms) else {}

    if settings.networks and _patients_with_an_event(data) >= _FEWEST_FOR_NETWORKS:
        from waitlist_adapters.models.default.learning import with_networks
        from waitlist_adapters.models.default.network_inputs import with_network_inputs

        parameters = np.array([model.effective_parameters for model in hazards.models])
        del hazards  # its design is the largest array, and the networks need as much again
        ensemble, roles = with_network_inputs(ensemble, own, data.terms, intervals)
        ensemble = with_networks(ensemble, data, intervals, roles, parameters, settings, rng)
    return {**ensemble.arrays(), **summaries}


def _ensemble(
    hazards: AdditiveHazards,
    data: TrainingData,
    additive: Bools,
    intervals: Intervals,
    rng: Generator,
) -> Ensemble:
    """The additive model as it is served, with samples of its posterior."""
    models, design = list(hazards.models), hazards.design
    death = models[Cause.DEATH - 1]
    errors = [model.posterior_errors(POSTERIOR_SAMPLES, rng) for model in models]
    if len(data.about):  # rows of the listing day alone can only censor at transplant
        models += [hazards.untreated or death]

    # Death without a transplant is as uncertain as death, and errs in the same direction.
    cause_of_hazard = np.arange(len(models)) % data.causes
    fitted = np.array([model.values for model in models])
    values = np.concatenate([fitted[None], fitted + np.stack(errors, axis=1)[:, cause_of_hazard]])
    links = np.array([[death.link(hazard) for hazard in sample] for sample in values])
    if len(data.about):
        of_form = _errors_of_form(data.causes, _patients_with_an_event(data), links.shape[-1], rng)
        links[1:] += of_form[:, cause_of_hazard]
    return Ensemble(
        basis=hazards.basis,
        edges=intervals.edges,
        links=links,
        coefficients=values[..., death.first_coefficient :],
        offsets=values[..., OFFSETS],
        rates=values[..., RATES],
        fades=design.fades,
        age=knowledge.age_of_labs(data),
        causes=data.causes,
        cumulative=True,
        relevance=np.zeros(data.causes),
        entering=np.zeros(0, np.int64),
        sums=np.zeros((0, len(design.fades))),
        additive=additive,
        additive_share=np.ones(len(models)),
        presumed=np.array([Cause.DEATH] * knowledge.starts_from_meld(data), np.int64),
    )


def _patients_with_an_event(data: TrainingData) -> int:
    return len(np.unique(data.patient[data.cause > 0]))


def _errors_of_form(causes: int, events: int, parts: int, rng: Generator) -> Floats:
    """For each sample, a shift and a tilt of each cause's link, as (samples, causes, 1, parts).

    A posterior supposes that the model has the right form, and on a waiting list it never quite
    has. The tilt turns about an index of 1, so it widens most the range of those at low risk.
    """
    evenly = [
        NormalDist().inv_cdf((rank + 0.5) / POSTERIOR_SAMPLES) for rank in range(POSTERIOR_SAMPLES)
    ]
    deviations = np.array(
        [knowledge.error_of_form(cause, events) for cause in range(1, causes + 1)]
    )
    shift, tilt = (
        rng.permuted(np.tile(np.c_[evenly], (2, 1, causes)), axis=1) * deviations.T[:, None]
    )
    errors = np.zeros((POSTERIOR_SAMPLES, causes, 1, parts))
    errors[:, :, 0, 0], errors[:, :, 0, 1] = shift - tilt, tilt
    return errors
