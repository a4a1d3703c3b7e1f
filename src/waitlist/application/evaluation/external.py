"""Test a stored model on another list, and tell what the two lists have in common."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from waitlist.application.evaluation.caveats import Caveat
from waitlist.application.evaluation.trials import EXTERNAL, Round, Trial, check_has_events, sampled
from waitlist.application.serving import Served
from waitlist.application.training.plan import ROWS, TrainingPlan
from waitlist.domain.cohorts import Cohort
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import FIELDS
from waitlist.domain.history import History
from waitlist.domain.review.inputs import inputs_of
from waitlist.domain.table import TEXT, Bools, Table, is_missing

_IDENTIFYING = ("listed_on", "sex", "blood_type", "age")


def external_validation(
    served: Served, whole: History, plan: TrainingPlan, *, cohort: Cohort | None, home: History
) -> Trial:
    """Test a model stored at `home` as it is, without the rows of patients that it was trained on.

    Such a patient is known by any listing of the `whole` list, be it outside the `cohort`.
    """
    history = cohort.select(whole).history if cohort else whole
    check_has_events(history)
    served.refuse_if_unfit_for(history)
    until, model = served.card.trained_until, served.model
    saw = served.card.saw(home.listings["key"])
    trained_on = home.take(saw) if saw.any() else None
    offered = ROWS[plan.rows](with_own_centres(history, trained_on) if trained_on else history)
    earlier, known = offered.on <= np.datetime64(until), np.zeros(len(offered), dtype=bool)
    if trained_on is not None:
        familiar = np.isin(whole.patient, whole.patient[also_in(whole, trained_on)])
        known = also_in(history, whole.take(familiar))[offered.listing]
    if (seen := earlier & known).all():
        raise InvalidValue(
            f"the model was trained on these very listings, up to {until}; "
            "give another list or cohort, or cross-validate instead"
        )
    tested, thinned = sampled(offered.take(~seen), plan)
    features = tested.features(model.features)

    all_known = not (served.card.data.get("imported") or served.card.parent)
    at_home = all_known and also_in(history, home).all()
    caveats = [*input_caveats(model.features, features, trained_on), *thinned]
    caveats = [each for each in caveats if not (at_home and each.kind == "centres shared")]
    if seen.any():
        caveats.append(Caveat("seen", rows=int(seen.sum())))
    if (earlier & ~seen).any() and not at_home:
        caveats.append(Caveat("maybe seen", until=until))
    rounds = [Round({f"model {served.id}": model}, np.arange(len(tested)))]
    return Trial(EXTERNAL, tested, features, rounds, caveats)


def also_in(history: History, other: History) -> Bools:
    """Which listings are in both. Two lists may share identifiers, so more must agree."""

    def identities(listings: Table) -> list[str]:
        columns = (listings.get(name, FIELDS[name].dtype).tolist() for name in _IDENTIFYING)
        return list(map(str, zip(listings["listing_id"], *columns, strict=True)))

    known = set(identities(other.listings))
    return np.array([identity in known for identity in identities(history.listings)], dtype=bool)


def with_own_centres(history: History, trained_on: History) -> History:
    """Rename each centre whose label the training list uses for a centre of another source.

    Like any identifier, a label means something only within its source.
    """
    known = set(_centres(trained_on))
    taken = {centre for _, centre in known if centre}
    centres = [
        f"{centre} ({source})" if centre in taken and (source, centre) not in known else centre
        for source, centre in _centres(history)
    ]
    return attrs.evolve(history, listings=history.listings.assign(centre=np.array(centres, TEXT)))


def input_caveats(
    reads: Sequence[str], features: Table, trained_on: History | None
) -> Iterator[Caveat]:
    """How a model that `reads` those columns took an external list's `features`."""
    absent = [one.name for one in inputs_of(reads) if is_missing(features[one.name]).all()]
    if absent:
        yield Caveat("imputed", names=absent)
    if "centre" not in reads or "centre" in absent:
        return
    if trained_on is None:
        yield Caveat("centres by label")
    elif shared := {centre for _, centre in _centres(trained_on) if centre} & {*features["centre"]}:
        yield Caveat("centres shared", count=len(shared), example=min(shared))


def _centres(history: History) -> Iterator[tuple[str, str | None]]:
    listings = history.listings
    return zip(listings.get("source", TEXT), listings.get("centre", TEXT), strict=True)
