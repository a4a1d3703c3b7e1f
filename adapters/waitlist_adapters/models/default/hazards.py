"""The additive hazards of all causes: fitted to this centre's rows, then pooled with others."""

from functools import cached_property

import attrs
import numpy as np

from waitlist.domain.model_card import FEWEST_PATIENTS
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Bools, Column, Floats
from waitlist_adapters.models.backend import Arrays, TrainingData
from waitlist_adapters.models.default import knowledge, summary
from waitlist_adapters.models.default.additive import Additive
from waitlist_adapters.models.default.basis import Basis, groups_of
from waitlist_adapters.models.default.fading import Design
from waitlist_adapters.models.default.intervals import Intervals
from waitlist_adapters.models.default.parameters import LEVEL, SHARED
from waitlist_adapters.models.default.pooling import (
    Columns,
    Contribution,
    pooled_prior,
    translation,
)
from waitlist_adapters.models.default.prior import Kind, Prior
from waitlist_adapters.models.default.screening import promising_pairs
from waitlist_adapters.models.default.serving import Ensemble
from waitlist_adapters.models.default.steps import Chain
from waitlist_adapters.models.default.summary import UNTREATED, Disclosure, Summary
from waitlist_adapters.models.default.untreated import without_transplant
from waitlist_adapters.models.sources import Source

_SCREENING_ROUNDS = 2
_CHUNK = 4096


class AdditiveHazards:
    """A model for each cause, over one basis. `data.terms` describe the `additive` columns of x."""

    def __init__(
        self, data: TrainingData, additive: Bools, intervals: Intervals, caution: float
    ) -> None:
        self._data, self._additive, self._group = data, additive, groups_of(data.terms)
        self._known_pairs = knowledge.known_products(data)
        basis = Basis.fit(data.x, additive, knowledge.in_points(data))
        self.basis = attrs.evolve(basis, pairs=self._known_pairs)
        self.design = self.design_of(data.x)
        self._theirs = [summary.from_stored(source.arrays) for source in data.sources]
        self._common = summary.held_by_enough(self._terms, data.patient)
        causes = range(1, data.causes + 1)
        self._events = [len(np.unique(data.patient[data.cause == cause])) for cause in causes]
        self.models = [self._started(cause, intervals, caution) for cause in causes]
        self.untreated: Additive | None = None
        self.improve(steps=5)

    def design_of(self, x: Floats) -> Design:
        fades = self.basis.in_columns(knowledge.fading_terms(self._data))
        age = knowledge.age_of_labs(self._data)
        design = Design(np.empty((len(fades), len(x)), np.float32), fades, np.empty(len(x)))
        for start in range(0, len(x), _CHUNK):
            rows = slice(start, start + _CHUNK)
            terms = x[rows, self._additive].astype(float)
            normalised = self.basis.normalised(terms).astype(np.float32)
            design.columns[:, rows] = self.basis.columns(normalised)
            design.age[rows] = terms @ age[:-1] + age[-1]
        return design

    def improve(self, steps: int) -> None:
        for model in self.models:
            model.improve(self.design, steps)

    def add_products(self, most: int) -> None:
        """Add the products of two terms that pass a score test, at `most` so many in a round."""
        for _ in range(_SCREENING_ROUNDS):
            models = [
                m for m, n in zip(self.models, self._events, strict=True) if n >= FEWEST_PATIENTS
            ]
            pairs = promising_pairs(
                models, self.basis, self._terms, self._group, self._data.patient, most
            )
            if not len(pairs):
                return
            self.basis = attrs.evolve(self.basis, pairs=np.vstack([self.basis.pairs, pairs]))
            self.design = self.design_of(self._data.x)
            for cause, model in enumerate(self.models, 1):
                self._extend(model, cause, Prior.of(Kind.PRODUCT, np.arange(len(pairs))))
            self.improve(steps=2)

    def pool(self) -> None:
        """Fit each cause again, under the prior that the other centres' summaries give.

        A way off the list that is all but unknown here stays so, whatever its rate elsewhere.
        """
        for cause, (model, events) in enumerate(zip(self.models, self._events, strict=True), 1):
            others = self._contributions(cause, model)
            if others and (events >= FEWEST_PATIENTS or cause == Cause.DEATH):
                ours = Summary(model.score, model.information, model.values, events)
                own = Contribution.of(ours, np.eye(len(model.values)), self.design.fades)
                between = knowledge.variance_between_centres(cause, model.prior)
                model.prior, pooled = pooled_prior(model.prior, between, own, others, model.caution)
                model.pooled = pooled.holding(~model.learned)
                model.improve(self.design, steps=8)

    def add_death_without_transplant(self, last_x: Floats, intervals: Intervals) -> None:
        death, chain = self.models[Cause.DEATH - 1], Chain.of(self._data)
        others = self._contributions(UNTREATED, death)
        self.untreated = without_transplant(
            death, self.design, self.design_of(last_x), chain, intervals, others
        )

    def summaries(self) -> Arrays:
        """Of this centre's own rows, whether or not the fit was pooled, so nobody counts twice."""
        data = self._data
        disclosure = Disclosure.of(
            self.basis, self._terms, self._group, data.patient, len(self._known_pairs)
        )
        found = {
            cause: summary.summarise(model, events, disclosure, np.zeros_like(model.values))
            for cause, (model, events) in enumerate(zip(self.models, self._events, strict=True), 1)
        }
        # The difference between the two hazards of death comes from those who were transplanted.
        if self.untreated and (events := self._events[Cause.TRANSPLANT - 1]) >= FEWEST_PATIENTS:
            death = self.models[Cause.DEATH - 1].values
            found[UNTREATED] = summary.summarise(self.untreated, events, disclosure, death)
        return summary.stored(found)

    def _contributions(self, hazard: int, model: Additive) -> list[Contribution]:
        """The other centres say nothing of the baseline's steps, or of a fixed parameter.

        One with too few events gives only a rate, which cannot be set beside a fitted hazard's.
        """
        steps, free = [SHARED] * (model.first_coefficient - SHARED), model.prior.variance > 0
        return [
            Contribution.of(theirs[hazard], np.insert(matrix, steps, 0, axis=1) * free, fades)
            for (matrix, fades), theirs in zip(self._translations, self._theirs, strict=True)
            if hazard in theirs and theirs[hazard].events
        ]

    @cached_property
    def _translations(self) -> list[tuple[Floats, Bools]]:
        training = self.design.take(np.arange(0, len(self._data), 1 + len(self._data) // 20_000))
        both = zip(self._data.sources, self._theirs, strict=True)
        return [self._translation(source, theirs, training) for source, theirs in both]

    @property
    def _terms(self) -> Column:
        return self.design.columns[: len(self._group)]

    def _started(self, cause: int, intervals: Intervals, caution: float) -> Additive:
        data = self._data
        deaths = self._events[0] + sum(theirs[Cause.DEATH].events for theirs in self._theirs)
        caution *= knowledge.shrinkage_factor(data, cause, deaths)
        shared = knowledge.shared_prior(data, cause, intervals.log_rate(cause), deaths)
        model = Additive(intervals, cause, shared, caution)
        if self._events[cause - 1] < FEWEST_PATIENTS:
            # Any effect fitted to so few would describe those patients, so only the rate is.
            model.learned = np.arange(len(model.values)) == LEVEL
        prior = knowledge.prior_of_terms(data, self._group, cause, deaths)
        prior += Prior.of(Kind.BEND, self.basis.bent)
        self._extend(model, cause, prior + Prior.of(Kind.PRODUCT, np.arange(len(self.basis.pairs))))
        sign = knowledge.effects_on_death(data)[0]
        if cause == Cause.DEATH and sign.any():
            model.hold(self.basis.extreme_slopes(sign))
        return model

    def _extend(self, model: Additive, cause: int, prior: Prior) -> None:
        """Give a model the last columns of the design, which `prior` describes."""
        basis, last = self.basis, slice(len(self.design.fades) - len(prior.mean), None)
        if cause == Cause.DEATH:
            sign, acts = knowledge.effects_on_death(self._data)
            barred = basis.in_columns(~acts)
            # A product could reverse the direction of a term that may act only one way.
            barred[len(barred) - len(basis.pairs) :] |= sign[basis.pairs].any(axis=1)
            prior = prior.only(~barred[last])
        enough_events = self._events[cause - 1] >= FEWEST_PATIENTS
        model.extend(prior, ~basis.in_columns(~self._common)[last] & enough_events)

    def _translation(
        self, source: Source, theirs: dict[int, Summary], training: Design
    ) -> tuple[Floats, Bools]:
        """The matrix that turns our parameters into a source's, and which of its columns fade."""
        model = Ensemble.from_arrays(source.arrays)
        design = model.design(source.x)
        features = np.array([term.feature for term in source.terms])[model.additive]
        summarised = np.any(
            [each.information.diagonal()[SHARED:] > 0 for each in theirs.values()], axis=0
        )
        usable = summarised & ~model.basis.in_columns(~np.isin(features, list(source.shared)))

        # A feature is shared only if it fades at both centres, or at neither.
        lines = slice(len(features))
        found = set(zip(features[usable[lines]], design.fades[lines][usable[lines]], strict=True))
        own = zip(self._data.terms, self.design.fades, strict=False)
        lacking = np.array([(term.feature, fades) not in found for term, fades in own])
        ours = Columns(self.design_of(source.own_x), ~self.basis.in_columns(lacking))
        return translation(Columns(design, usable), ours, training), design.fades
