"""The designs of a validation: cross-validation by patient or centre, a backtest, or external."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial

import attrs
import numpy as np

from waitlist.application.evaluation.result import Caveat
from waitlist.application.models import LoadedModel
from waitlist.application.training.folds import in_parallel, run_folds
from waitlist.application.training.plan import ROWS, TrainingPlan
from waitlist.domain.cohorts import Cohort
from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.features import features_on
from waitlist.domain.fields import kept, recorded
from waitlist.domain.history import History
from waitlist.domain.landmarks import Landmarks, TrainingRows, listing_rows
from waitlist.domain.ports.models import Backends, CompetingRiskModel
from waitlist.domain.ports.progress import Progress
from waitlist.domain.review.inputs import inputs_of
from waitlist.domain.table import DATE, TEXT, Bools, Dates, Ints, Table, factorize, is_missing
from waitlist.survival.folds import fold_numbers

BY_PATIENT, BY_CENTRE = "cross-validation", "leave-one-centre-out"
BACKTEST, EXTERNAL = "backtest", "external validation"

#: More rows than this are sampled. Their patients, not their number, set the intervals' width.
MOST_TEST_ROWS = 40_000
#: A backtest forecasts the whole list this often, or less often if that gives too many rows.
CENSUS_DAYS = 30
USUAL_FOLDS = 5
#: More centres than this are held out several at a time, unless more folds are asked for.
MOST_CENTRE_FOLDS = 20

_IDENTIFYING = ("listed_on", "sex", "blood_type", "age")


@attrs.frozen
class ModelsToTrain:
    """The models to train, by name. None may learn from the kept columns of `rivals`."""

    backends: Backends
    plans: Mapping[str, TrainingPlan]
    rivals: Sequence[str] = ()

    def rows_of(self, history: History, plan: TrainingPlan) -> TrainingRows:
        own, hidden = kept([*history.listings.names, *history.updates.names]), []
        for rival in self.rivals:
            stems = (f"{rival}_death_", f"{rival}_transplant_")
            if not (columns := [name for name in own if name == rival or name.startswith(stems)]):
                raise InvalidValue(
                    f"no kept column is named {rival} or {rival}_death_30 and the like; "
                    "store a rival's columns with `waitlist ingest --keep`"
                )
            hidden += columns
        blind = attrs.evolve(
            history, listings=history.listings.drop(*hidden), updates=history.updates.drop(*hidden)
        )
        return plan.rows_of(self.backends, blind)

    def trained_on(self, history: History) -> dict[str, CompetingRiskModel]:
        return {
            name: plan.train(self.backends, self.rows_of(history, plan))
            for name, plan in self.plans.items()
        }


@attrs.frozen(eq=False)
class Fold:
    """Models by name, and the rows of the validation that they never saw."""

    models: Mapping[str, CompetingRiskModel]
    tested: Ints
    #: In a backtest, the last day that the models knew of.
    trained_until: date | None = None


@attrs.frozen(eq=False)
class Validation:
    """Test rows with their features. Each row belongs to one fold."""

    method: str
    rows: Landmarks
    features: Table
    folds: Sequence[Fold]
    caveats: Sequence[Caveat] = ()


def sampled(offered: Landmarks, plan: TrainingPlan) -> tuple[Landmarks, list[Caveat]]:
    """The rows to test, and the caveat if they are not all of those `offered`."""
    rows = offered.sample(MOST_TEST_ROWS, plan.seed).cut(plan.horizon)
    if len(rows) == len(offered):
        return rows, []
    listings = len(np.unique(offered.listing))
    return rows, [Caveat("sampled", tested=len(rows), offered=len(offered), listings=listings)]


def cross_validation(
    to_train: ModelsToTrain,
    history: History,
    *,
    folds: int | None,
    seed: int,
    progress: Progress,
    by_centre: bool = False,
) -> Validation:
    """Train on all folds of patients, or of centres, but one and test on that one, in turn."""
    check_has_events(history)
    caveats: list[Caveat] = []
    if by_centre:
        history, fold, caveats = _folds_of_centres(history, folds)
    else:
        count = USUAL_FOLDS if folds is None else folds
        fold = fold_numbers(history.cause, count, patient=history.patient, seed=seed)
    first = next(iter(to_train.plans.values()))
    rows, thinned = sampled(ROWS[first.rows](history), first)
    numbers, trained = range(fold.max() + 1), {}
    for name, plan in to_train.plans.items():
        training_rows = to_train.rows_of(history, plan)
        trainer, own = partial(plan.train, to_train.backends), fold[training_rows.about["listing"]]
        (trained[name],) = run_folds(
            [trainer], training_rows, own, held_out=numbers, progress=progress
        )
    rounds = [
        Fold({n: each[k] for n, each in trained.items()}, np.flatnonzero(fold[rows.listing] == k))
        for k in numbers
    ]
    features = rows.features(_needed(rounds))
    return Validation(
        BY_CENTRE if by_centre else BY_PATIENT, rows, features, rounds, caveats + thinned
    )


def _folds_of_centres(history: History, folds: int | None) -> tuple[History, Ints, list[Caveat]]:
    """Each listing's fold. A patient counts at their first centre alone, so none is seen twice."""
    centre = recorded(history.listings, "centre")
    by_date = np.argsort(history.listings["listed_on"], kind="stable")
    first = by_date[np.unique(history.patient[by_date], return_index=True)[1]]
    stays = ~is_missing(centre) & (centre == centre[first[history.patient]])
    codes, centres = factorize(centre[stays])
    if len(centres) < 2:
        raise InvalidValue(
            f"holding out a centre takes listings of two or more, and these name {len(centres)}; "
            "store a `centre` column"
        )
    count = min(len(centres), MOST_CENTRE_FOLDS if folds is None else max(folds, 2))
    by_size = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    caveats = [Caveat("no one centre", listings=int((~stays).sum()))] * (not stays.all())
    caveats += [Caveat("centres grouped", centres=len(centres), folds=count)] * (
        count < len(centres)
    )
    return history.take(stays), (by_size % count)[codes], caveats


def backtest(
    to_train: ModelsToTrain,
    history: History,
    *,
    start: date | None,
    trainings: int,
    progress: Progress,
    as_known_on: Callable[[History, date], History] = lambda history, _: history,
) -> Validation:
    """From `start` on, retrain at even intervals, and forecast everyone waiting.

    Each model and each forecast is made from values `as_known_on` its day, as in live use.
    """
    if trainings < 1:
        raise InvalidValue(f"a backtest must train at least once, not {trainings} times")
    check_has_events(history)

    def known_on(listings: History, day: date) -> History:
        """The listings as they were known on a day, less the updates that announce an outcome."""
        return listing_rows(as_known_on(listings, day)).history.until(day)

    census = _census_days(history, start)
    periods = [days.tolist() for days in np.array_split(census, trainings) if len(days)]
    pasts = [known_on(history, days[0]) for days in periods]
    check_has_events(pasts[0], f" by {periods[0][0]}; start the backtest later")
    tasks = [partial(to_train.trained_on, past) for past in pasts]
    trained = in_parallel(tasks, len(pasts[0].updates), progress, "Backtesting")

    rounds, listings, tables, count = [], [], [], 0
    for days, models in zip(periods, trained, strict=True):
        needed = [name for model in models.values() for name in model.features]
        waiting = [np.flatnonzero(_followed_from(history, day)) for day in days]
        for rows, day in zip(waiting, days, strict=True):
            known, on = known_on(history.take(rows), day), np.full(len(rows), day, DATE)
            tables.append(features_on(known, np.arange(len(rows)), on, needed))
        listings += waiting
        tested = np.arange(count, count := count + sum(map(len, waiting)))
        rounds.append(Fold(models, tested, days[0]))
    features = Table.concat(tables)
    tested_rows = Landmarks.at(history, np.concatenate(listings), features["on"])
    return Validation(BACKTEST, tested_rows, features, rounds)


def check_has_events(history: History, advice: str = "; ingest some, or widen the cohort") -> None:
    if not len(history) or not history.cause.any():
        raise TooFewEvents(f"there are no listings with an outcome{advice}")


def _needed(rounds: Sequence[Fold]) -> list[str]:
    return [name for each in rounds for model in each.models.values() for name in model.features]


def _census_days(history: History, start: date | None) -> Dates:
    """Evenly spaced days from `start`, by default the day by which half the listings were made."""
    entered = history.entry
    first = np.sort(entered)[len(history) // 2] if start is None else np.datetime64(start, "D")
    last = history.end.max()
    waited = (history.end - np.maximum(entered, first)).astype(np.int64).clip(0).sum()
    if not waited:
        raise InvalidValue(f"follow-up ends on {last}, so a backtest cannot start on {first}")
    step = max(CENSUS_DAYS, -(-int(waited) // MOST_TEST_ROWS))
    return np.arange(first, last, step, dtype=DATE)


def _followed_from(history: History, day: date) -> Bools:
    return (history.entry <= np.datetime64(day)) & (history.end > np.datetime64(day))


def external_validation(
    loaded: LoadedModel, whole: History, plan: TrainingPlan, *, cohort: Cohort | None, home: History
) -> Validation:
    """Test a model stored at `home` as it is, without the rows of patients that it was trained on.

    Such a patient is known by any listing of the `whole` list, be it outside the `cohort`.
    """
    history = cohort.select(whole).history if cohort else whole
    check_has_events(history)
    loaded.refuse_if_unfit_for(history)
    until, model = loaded.card.trained_until, loaded.model
    saw = loaded.card.saw(home.listings["key"])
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

    all_known = not (loaded.card.data.get("imported") or loaded.card.parent)
    at_home = all_known and also_in(history, home).all()
    caveats = [*input_caveats(model.features, features, trained_on), *thinned]
    caveats = [each for each in caveats if not (at_home and each.kind == "centres shared")]
    if seen.any():
        caveats.append(Caveat("seen", rows=int(seen.sum())))
    if (earlier & ~seen).any() and not at_home:
        caveats.append(Caveat("maybe seen", until=until))
    rounds = [Fold({f"model {loaded.id}": model}, np.arange(len(tested)))]
    return Validation(EXTERNAL, tested, features, rounds, caveats)


def also_in(history: History, other: History) -> Bools:
    """Which listings are in both. Two lists may share identifiers, so more must agree."""

    def identities(listings: Table) -> list[str]:
        columns = (recorded(listings, name).tolist() for name in _IDENTIFYING)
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
    return zip(recorded(listings, "source"), recorded(listings, "centre"), strict=True)
