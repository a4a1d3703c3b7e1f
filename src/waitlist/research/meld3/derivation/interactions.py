"""Choosing two-way interactions."""

import attrs

from waitlist.research.meld3.derivation.form import Form, Sample
from waitlist.research.meld3.derivation.formula import TIMES
from waitlist.research.meld3.derivation.plan import DerivationPlan
from waitlist.research.meld3.derivation.significance import holm, likelihood_ratio_p


@attrs.frozen
class InteractionTest:
    """What one pair gains in log-likelihood, beside the pairs that were kept before it."""

    term: str
    gain: float
    p_value: float
    adjusted_p_value: float
    kept: bool


def choose_interactions(
    sample: Sample, form: Form, plan: DerivationPlan
) -> tuple[Form, list[InteractionTest]]:
    """Add the best pair while it passes Holm's threshold, testing the rest again after each.

    Labs are correlated, so one real interaction makes its neighbours look significant until it
    is in the model. A plan that fixes the interactions gets those, untested.
    """
    if plan.interactions is not None:
        fixed = [{*pair} for pair in plan.interactions]
        terms = tuple(term for term in form.pairs if {*term.split(TIMES)} in fixed)
        return Form(form.variables, terms), []

    form, remaining = Form(form.variables), form.pairs
    kept: list[InteractionTest] = []
    while remaining:
        tests = _test_each(sample, form, remaining, plan.alpha)
        if not tests[0].kept:
            return form, kept + tests
        kept.append(tests[0])
        form = _adding(form, tests[0].term)
        remaining.remove(tests[0].term)
    return form, kept


def _test_each(sample: Sample, form: Form, terms: list[str], alpha: float) -> list[InteractionTest]:
    """Best first."""
    without = sample.fit(form).log_likelihood
    gains = [max(sample.fit(_adding(form, term)).log_likelihood - without, 0) for term in terms]
    p_values = [likelihood_ratio_p(gain, 1) for gain in gains]
    tests = [
        InteractionTest(term, gain, p_value, adjusted, adjusted < alpha)
        for term, gain, p_value, adjusted in zip(
            terms, gains, p_values, holm(p_values), strict=True
        )
    ]
    return sorted(tests, key=lambda test: -test.gain)


def _adding(form: Form, term: str) -> Form:
    return Form(form.variables, (*form.interactions, term))
