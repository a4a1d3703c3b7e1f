"""Check stored forecasts against what then happened, and the list against the one trained on."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.monitoring.calibration import (
    CONFIDENCE,
    FEWEST_EVENTS,
    OWN_ERROR,
    TOLERANCE,
    Advice,
    Comparison,
    compare,
    spaced,
)
from waitlist.application.monitoring.drift import LARGE_SHIFT, Drift, drift
from waitlist.application.rows import Rows
from waitlist.application.subgroups import POOLED, subgroups_of
from waitlist.application.units import units_of
from waitlist.domain.errors import InvalidValue
from waitlist.domain.forecast import chance_in
from waitlist.domain.history import History
from waitlist.domain.ledger import RunEntry
from waitlist.domain.ports.store import Store
from waitlist.domain.state import state_on
from waitlist.domain.table import TEXT, Table, Texts, days_between, positions

#: The verdict rests on this many days of the latest forecasts, so a good past cannot hide a shift.
RECENT_DAYS = 183
#: Nightly runs are read only this many days apart, as `spaced` would drop most of their rows.
DAYS_BETWEEN_RUNS = 6

_SUBGROUPS = ("meld3", "age", "sex", "blood_type", "diagnosis", "race", "centre")
_THRESHOLDS = {
    "recent_days": RECENT_DAYS,
    "tolerance": TOLERANCE,
    "own_error": OWN_ERROR,
    "confidence": CONFIDENCE,
    "fewest_events": FEWEST_EVENTS,
    "large_shift": LARGE_SHIFT,
}


@attrs.frozen(kw_only=True)
class Monitoring:
    """How stored forecasts of the next `day` days turned out. `print` gives the verdict."""

    day: int
    model_id: int | None
    simulated: bool
    #: The current model's latest forecasts whose days have run out.
    recent: Comparison = attrs.field(factory=Comparison)
    #: The date of the last of them.
    judged_until: date | None = None
    #: Every model's forecasts, by "Period" and by subgroup, and then by level.
    groups: dict[str, dict[str, Comparison]] = attrs.field(factory=dict)
    #: The date of the list that the latest one is compared with.
    drift_since: date | None = None
    #: Its labs are in US units, and pages show them in the centre's `units`.
    drift: Sequence[Drift] = ()
    units: Mapping[str, str] = attrs.field(factory=dict)
    #: How many stored forecasts were left out, as they date from within their model's training.
    in_sample: int = 0
    thresholds: Mapping[str, float] = _THRESHOLDS

    @property
    def verdict(self) -> Advice:
        return self.recent.verdict

    @property
    def ok(self) -> bool:
        return self.verdict is not Advice.RECALIBRATE

    @property
    def rows(self) -> Rows:
        """One row for the forecasts behind the verdict, then one for each period and subgroup."""
        groups = {"Verdict": {str(self.verdict): self.recent}} | self.groups
        records = [
            {"group": group, "level": level} | _flat(comparison)
            for group, levels in groups.items()
            for level, comparison in levels.items()
        ]
        columns = {name: np.array([record[name] for record in records]) for name in records[0]}
        return Rows(columns | {name: columns[name].astype(TEXT) for name in ("group", "level")})

    @property
    def results(self) -> dict[str, object]:
        """What results.json holds."""
        findings = attrs.asdict(self, recurse=False)
        return {"verdict": self.verdict, "message": str(self)} | findings

    def __str__(self) -> str:
        sentences = [self._verdict_in_words()]
        if self.in_sample:
            sentences.append(
                "Forecasts dated within their model's training data are no test of it, and were "
                f"left out as in-sample: {self.in_sample:,}."
            )
        if drifted := dict.fromkeys(_named(one.input) for one in self.drift if one.drifted):
            sentences.append(f"Inputs have drifted: {', '.join(drifted)}.")
        return " ".join(sentences)

    def _verdict_in_words(self) -> str:
        if self.model_id is None:
            return "There is no trained model to monitor."
        if self.verdict is Advice.TOO_EARLY:
            return (
                f"Too early to tell: {self.recent.forecasts:,} stored forecasts of model "
                f"{self.model_id} have run their {self.day} days, too few to judge it by."
            )
        seen = " and ".join(
            f"{tally.observed:,.0f} {name}{'' if round(tally.observed, 0) == 1 else 's'} where "
            f"{tally.expected:,.1f} were expected (ratio "
            f"{tally.ratio:.2f}, {CONFIDENCE:.1%} interval {tally.low:.2f} to "
            f"{tally.high:.2f})"
            for name, tally in self.recent.tallies.items()
        )
        verdict = f"Recalibrate or retrain model {self.model_id}."
        if self.ok:
            verdict = (
                f"Model {self.model_id} holds. That means only that no error has shown yet that "
                "is both large and beyond chance."
            )
        return (
            f"{verdict} Its latest {self.day}-day forecasts, made up to "
            f"{self.judged_until}, were followed by {seen}."
        )


def monitor(store: Store, day: int | None = None) -> Monitoring:
    """Judge the forecasts for `day`: by default the nearest stored day, which runs out first.

    Runs dated within their model's training data are left out.
    """
    model_id = store.current_model_id()
    forecast = [run for run in store.runs() if run.model_id is not None]
    runs = [run for run in forecast if not run.in_sample]
    stored_days = sorted({each for run in runs for each in run.days})
    if day is None:
        day = min(max(runs, key=lambda run: run.id).days) if runs else 30
    elif runs and day not in stored_days:
        raise InvalidValue(f"No stored run forecasts day {day}; choose one of {stored_days}")
    simulated = any(batch.simulated for batch in store.batches([store.last_batch()]))
    in_sample = sum(run.listings for run in forecast if run.in_sample)
    result = Monitoring(day=day, model_id=model_id, simulated=simulated, in_sample=in_sample)
    if model_id is None or not runs:
        return result

    last_day = max(runs, key=lambda run: (run.listings > 0, run.on)).on
    latest = store.history(waiting_on=last_day)
    known_until = latest.listings["followed_until"].max().item() if len(latest) else date.min
    history, followed = _followed(store, [run for run in runs if day in run.days], day, known_until)
    counted = followed.take(spaced(followed["patient"], followed["on"], day))
    recent = _recent(followed.take(followed["model_id"] == model_id), day)
    since, earlier = _reference(store, model_id, runs)
    result = attrs.evolve(
        result,
        recent=compare(recent, day),
        judged_until=recent["on"].max().item() if len(recent) else None,
        groups={
            name: _by_level(counted, levels, day) for name, levels in _groups(history, counted)
        },
        units=units_of(store, latest),
        drift_since=since,
        drift=drift(
            state_on(earlier, *earlier.each_on(since)), state_on(latest, *latest.each_on(last_day))
        ),
    )
    log.info("monitored", verdict=str(result.verdict), forecasts=result.recent.forecasts)
    return result


def _followed(
    store: Store, runs: Sequence[RunEntry], day: int, known_until: date
) -> tuple[History, Table]:
    """Forecasts whose days had run out by `known_until`, with their listings and what followed."""
    ripe = [run for run in runs if run.on + timedelta(day) <= known_until]
    timely = {run.on for run in runs if run.whole_list and not run.look_back}
    # A look-back stands in where nothing was forecast at the time, and never displaces what was.
    ripe = [r for r in ripe if not r.look_back or all(abs(r.on - on).days >= day for on in timely)]
    stored = store.forecasts(runs=[run.id for run in _thinned(ripe)])
    history = store.history(keys=np.unique(stored["key"]).astype(np.int64))
    row, on = positions(stored["key"], history.listings["key"]), stored["on"]
    followed = Table(
        {
            "row": row,
            "on": on,
            "model_id": stored["model_id"],
            "meld3": stored["meld3"],
            "death": chance_in(stored, "death", day),
            "transplant": chance_in(stored, "transplant", day),
        }
    ).take(row >= 0)
    row = followed["row"]
    days = days_between(followed["on"], history.end[row])
    followed = followed.assign(patient=history.patient[row], days=days, cause=history.cause[row])
    # A removal can be reported after a run that still counted the person as waiting.
    return history, followed.take((days > 0) & ~np.isnan(followed["death"]))


def _thinned(runs: Sequence[RunEntry]) -> Iterator[RunEntry]:
    last_read: dict[int | None, date] = {}
    for run in sorted(runs, key=lambda run: (run.on, run.id)):
        if not run.whole_list:
            yield run
        elif (run.on - last_read.get(run.model_id, date.min)).days >= DAYS_BETWEEN_RUNS:
            last_read[run.model_id] = run.on
            yield run


def _recent(followed: Table, day: int) -> Table:
    if len(followed):
        followed = followed.take(days_between(followed["on"], followed["on"].max()) < RECENT_DAYS)
    return followed.take(spaced(followed["patient"], followed["on"], day))


def _groups(history: History, counted: Table) -> Iterator[tuple[str, Texts]]:
    if not len(counted):
        return
    months = counted["on"].astype("datetime64[M]").astype(np.int64)
    yield "Period", np.array([f"{1970 + m // 12} Q{m % 12 // 3 + 1}" for m in months], dtype=TEXT)
    state = state_on(history, counted["row"], counted["on"])
    state = state.assign(meld3=counted["meld3"])
    for name, levels in subgroups_of(state, counted["patient"], _SUBGROUPS).items():
        yield _named(name), levels


def _named(name: str) -> str:
    return {"meld3": "MELD 3.0", "inr": "INR", "bmi": "BMI"}.get(
        name, name.replace("_", " ").capitalize()
    )


def _by_level(counted: Table, levels: Texts, day: int) -> dict[str, Comparison]:
    named = {level for level in levels if level is not None}
    ordered = sorted(named, key=lambda text: (text == POOLED, text.lower()))
    return {level: compare(counted.take(levels == level), day) for level in ordered}


def _reference(store: Store, model_id: int, runs: Sequence[RunEntry]) -> tuple[date, History]:
    """The list on the last day of training or, if nobody here was waiting, at the first run."""
    trained_until = next(m.card.trained_until for m in store.models() if m.id == model_id)
    if len(waiting := store.history(waiting_on=trained_until)):
        return trained_until, waiting
    first = min(run.on for run in runs)
    return first, store.history(waiting_on=first)


def _flat(comparison: Comparison) -> dict[str, float]:
    flat: dict[str, float] = {}
    for name, part in attrs.asdict(comparison).items():
        flat |= (
            {f"{name}_{k}": v for k, v in part.items()} if isinstance(part, dict) else {name: part}
        )
    return flat
