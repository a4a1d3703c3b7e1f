"""Test a stored model on another list, and tell what the two lists have in common."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from waitlist.application.evaluation.trials import MOST_TEST_ROWS, Round, Trial, check_has_events
from waitlist.application.serving import Served
from waitlist.application.training.training_set import TrainingPlan, training_rows
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import FIELDS
from waitlist.domain.history import History
from waitlist.domain.review.inputs import inputs_of, label
from waitlist.domain.table import TEXT, Bools, Table, is_missing

_IDENTIFYING = ("listed_on", "sex", "blood_type", "age", "weight_kg")


def external_validation(
    served: Served, history: History, plan: TrainingPlan, *, trained_on: History | None
) -> Trial:
    """Test a stored model as it is. Rows that it was trained on, in `trained_on`, are left out."""
    check_has_events(history)
    served.refuse_if_unfit_for(history)
    until, model = served.card.trained_until, served.model
    if trained_on is not None:
        history = with_own_centres(history, trained_on)
    offered = training_rows(history, plan)
    earlier = offered.on <= np.datetime64(until)
    seen = earlier & (trained_on is not None and also_in(history, trained_on)[offered.listing])
    if seen.all():
        raise InvalidValue(
            f"the model was trained on these very listings, up to {until}; "
            "give another list, or cross-validate instead"
        )
    tested = offered.take(~seen).sample(MOST_TEST_ROWS, plan.seed)
    features = tested.features(model.features)

    notes = list(input_notes(model.features, features, trained_on))
    if seen.any():
        notes.append(f"{seen.sum():,} rows that the model was trained on were left out.")
    if (earlier & ~seen).any():
        notes.append(
            f"The model was trained on data up to {until}. If that data held these patients "
            "under any identifiers, as a national registry would, the figures flatter it."
        )
    rounds = [Round({f"model {served.id}": model}, np.arange(len(tested)))]
    return Trial("external validation", tested, features, rounds, notes)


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


def input_notes(reads: Sequence[str], features: Table, trained_on: History | None) -> Iterator[str]:
    """How a model that `reads` those columns took an external list's `features`."""
    absent = [one.name for one in inputs_of(reads) if is_missing(features[one.name]).all()]
    if absent:
        yield f"Never recorded in the external list, so imputed: {', '.join(map(label, absent))}."
    if "centre" not in reads or "centre" in absent:
        return
    if trained_on is None:
        yield "A centre whose label the model met in training is forecast as that centre."
    elif shared := {centre for _, centre in _centres(trained_on) if centre} & {*features["centre"]}:
        yield (
            "Centre labels that both lists use are taken as the same centres, with the access to "
            f"organs that the model learned for them ({len(shared)}, such as {min(shared)}). "
            "Relabel any that are not."
        )


def _centres(history: History) -> Iterator[tuple[str, str | None]]:
    listings = history.listings
    return zip(listings.get("source", TEXT), listings.get("centre", TEXT), strict=True)
