"""What a model knows about a candidate on a day. Training and scoring both come through here."""

import re
from collections.abc import Sequence

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import ANNOUNCES_OUTCOME, LABS, kept, recorded
from waitlist.domain.history import History
from waitlist.domain.race import is_race, recodes
from waitlist.domain.scores import CAP, MELD_FAMILY, meld3_points
from waitlist.domain.smoothing import (
    STEP_EDGES,
    EarlierDraws,
    by_step,
    day_of_current_labs,
    mean_over_time,
    trends,
)
from waitlist.domain.state import last_recorded, state_on
from waitlist.domain.table import (
    NUMBER,
    Column,
    Dates,
    Floats,
    Ints,
    Table,
    days_between,
    is_missing,
    pick,
)
from waitlist.domain.written_later import at_listing, follows_outcome

#: Days over which the weight of an earlier result halves.
HALF_LIFE_DAYS = 120
#: In a usual value, the current one counts as if it were to stand for this many more days.
_DAYS_AHEAD = 60
_SCORE_RISES = {"recent_score_rise": 20, "lasting_score_rise": 2000}
_URGENCY_RISES = {"recent_urgency_rise": 20, "lasting_urgency_rise": 2000}

_GRADES = ("ascites", "encephalopathy", "karnofsky")
_TREND, _USUAL, _LOW, _LONG_RUN = "_trend", "_usual", "_recent_low", "_long_run"
#: These rise in a flare and then settle, so their recent low tells of the lasting disease. It is
#: the lower of the latest result and a power mean with this exponent, half-life and days ahead.
_FLARING = ("bilirubin", "inr", "creatinine")
_LOW_EXPONENT, _LOW_HALF_LIFE_DAYS, _LOW_DAYS_AHEAD = -3, 45, 8
#: One reading of these is a noisy sign of something slow, so they are also averaged over years.
_SLOW, _LONG_HALF_LIFE_DAYS = (*_GRADES, "creatinine"), 600
_OVER_TIME = (*(name + _LOW for name in _FLARING), *(name + _LONG_RUN for name in _SLOW))

#: Stand-ins, typical of a waiting list, that let `severity` rank a candidate who lacks a value.
_TYPICAL = {
    "bilirubin": 2.5,
    "inr": 1.4,
    "creatinine": 1.0,
    "sodium": 136.0,
    "albumin": 3.1,
    "female": 0.4,
}

#: Left out on purpose: race, identifiers, registries' own codes, and `multi_organ`, which a
#: registry may set after the day of listing.
_RECORDED = (
    *LABS,
    "dialysis",
    *_GRADES,
    "active",
    "exception",
    "status_1",
    "age",
    "female",
    "blood_type",
    "height_cm",
    "weight_kg",
    "bmi",
    "diagnosis",
    "diabetes",
    "hypertension",
    "bacterial_peritonitis",
    "variceal_bleed",
    "hbv",
    "hcv",
    "hcc",
    "previous_transplant",
    "medical_condition",
    "centre",
)
#: Features only for a user who names them as predictors.
_ON_REQUEST = ("sex", "age_at_listing", "secondary_diagnosis", "region", "allocation_score")
SEVERITIES = ("severity", "severity_smoothed")
#: The scores that the default model starts from.
POINTS = ("urgency_points", "points_recent_low")
#: Models of release 0.2.0 read this in place of the second. A high past sodium can lower it.
_EARLIER_POINTS = "urgency_points_usual"
#: Both a low and a high sodium are dangerous, so each side of this limit is a feature of its own.
HIGHEST_NORMAL_SODIUM = 145
_SODIUM_SIDES = ("sodium_deficit", "sodium_excess")
#: The columns that `with_severity` computes from the others.
COMPUTED = (
    *SEVERITIES,
    *POINTS,
    _EARLIER_POINTS,
    *_SODIUM_SIDES,
    "priority_points",
    "allocation_priority",
)
#: The columns that carry the sequence of earlier draws, step by step from the newest.
SEQUENCE = tuple(
    f"{name}_earlier_{step}" for step in range(1, len(STEP_EDGES)) for name in ("draw", *LABS)
)
#: What only the default model is given, as it only recasts other features for that model's use.
FOR_DEFAULT_MODEL = (*_SODIUM_SIDES, "allocation_priority", "median_lab_age")
#: 1 or -1 for each feature that can only rise, or only fall, when any result, past or present, is
#: worse. A trend or a rise is not among them, as a worse past lowers it.
WORSE = {
    **dict.fromkeys(("bilirubin", "inr", "creatinine", "dialysis", "ascites", "encephalopathy"), 1),
    **dict.fromkeys(("albumin", "karnofsky"), -1),
    **dict.fromkeys((*POINTS, *_SODIUM_SIDES, *SEVERITIES, *MELD_FAMILY), 1),
}
WORSE |= {
    name + suffix: WORSE[name]
    for name in (*LABS, *_GRADES)
    for suffix in (_USUAL, _LOW, _LONG_RUN)
    if name in WORSE
}
#: The features that compare the present with the past.
RISES = (*_SCORE_RISES, *_URGENCY_RISES, *(name + _TREND for name in (*LABS, *_GRADES)))

#: Built only for a model that asks for one of them.
FROM_DRAWS = frozenset(
    [*SEQUENCE, *_URGENCY_RISES, *_OVER_TIME, POINTS[1], _EARLIER_POINTS]
    + [name + _USUAL for name in (*LABS, *_GRADES, "sodium_deficit")]
)
_DERIVED = (
    *COMPUTED,
    *_SCORE_RISES,
    *FROM_DRAWS,
    *("points_above_labs", "days_waited", "lab_age", "median_lab_age", "era", "female"),
)
_OF_THE_PAST = re.compile(r"(.+)_(?:trend|usual|recent_low|long_run|earlier_\d+)")
_ROWS_AT_ONCE = 50_000


def features_on(history: History, rows: Ints, days: Dates, needed: Sequence[str] = ()) -> Table:
    """Every column of `state_on`, and these:

    - `<name>_trend`, for each lab, grade and kept number: the last result less the smoothed one;
    - `severity`: unrounded, uncapped MELD 3.0, with a typical value for any missing input;
    - `severity_smoothed`: the same from the smoothed labs;
    - `recent_score_rise` and `lasting_score_rise`: how far `severity` stands above its level
      of the last weeks, and of the last years;
    - `points_above_labs`: what an exception adds to the score on record; 0 if not known;
    - `era`: the day itself;
    - `urgency_points`: as `severity`, but never lower for a worse lab;
    - `priority_points`: `urgency_points` with `points_above_labs`;
    - `allocation_priority`: that capped at 40, as allocation caps it, and 40 for status 1;
    - `sodium_deficit` and `sodium_excess`: how far sodium is below, and above, 145 mmol/L;
    - `median_lab_age`: the median of the days since each lab's last result. With none of the
      five labs it is the days since the last update, which may hold kept labs;
    - `transplant_pending`: whether the listing is inactive only because a transplant is at hand.

    Pass a model's features as `needed`. A kept column that nobody in `history` has is then given
    as missing, and if any of these is needed they are all added:

    - `<name>_usual`, for each lab and grade: its mean over time, the recent counting most;
    - `sodium_deficit_usual`: how far the usual sodium is below 145, with any higher result
      counted as 145, so that a high one cannot make up for a low one;
    - `<lab>_recent_low`, for bilirubin, INR and creatinine: about its lowest of the last months;
    - `<name>_long_run`, for each grade and creatinine: its mean over years;
    - `points_recent_low`: `urgency_points` from those lows, the usual albumin and that deficit;
    - `recent_urgency_rise` and `lasting_urgency_rise`: as the rises of the score;
    - `SEQUENCE`: for each step back, `draw_earlier_<step>` is the log of 1 + the days by which
      it precedes the current labs, and `<lab>_earlier_<step>` the log of the lab's value then
      over its typical value. Each is 0 where there is none.

    A row depends neither on other listings nor on anything after its day.
    """
    updates, span = history.updates, (history.first_update[rows], history.last_update(rows, days))
    half_lives = (HALF_LIFE_DAYS, *_SCORE_RISES.values())
    of_labs = np.array([trends(updates, lab, *span, half_lives) for lab in LABS]).swapaxes(0, 1)
    usual = dict(zip(LABS, of_labs[0], strict=True))
    usual |= {n: trends(updates, n, *span, half_lives[:1])[0] for n in _smoothed_besides(updates)}

    state = state_on(history, rows, days)
    now, smoothed, *earlier = _severities(state, of_labs)
    features = state.assign(
        **{name + _TREND: trend for name, trend in usual.items()},
        **{name: now - level for name, level in zip(_SCORE_RISES, earlier, strict=True)},
        severity=now,
        severity_smoothed=smoothed,
        points_above_labs=np.fmax(state["allocation_score"] - now, 0) * state["exception"],
        era=days,
        median_lab_age=_median_lab_age(state, pick(updates["date"], span[1])),
    )
    pending = (
        pick(recorded(updates, ANNOUNCES_OUTCOME), last_recorded(updates, "active", *span)) == 1
    )
    features = features.assign(transplant_pending=pending & (state["active"] == 0))
    if not FROM_DRAWS.isdisjoint(needed):
        parts = (slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(rows) or 1, _ROWS_AT_ONCE))
        past = Table.concat([_past(history, rows[p], days[p], state.take(p)) for p in parts])
        features = features.assign(**past.columns, **_over_time(history, rows, state, span[1]))
    absent = [name for name in needed if name not in features and name not in COMPUTED]
    return _with_urgency(features).assign(
        **{name: np.full(len(rows), 0.0 if name.endswith(_TREND) else np.nan) for name in absent}
    )


def with_severity(features: Table) -> Table:
    """Compute the `COMPUTED` columns afresh, as after changing a lab."""
    now, smoothed = _severities(features, np.array([[features[lab + _TREND] for lab in LABS]]))
    return _with_urgency(features.assign(severity=now, severity_smoothed=smoothed))


def model_inputs(history: History, features: Table) -> Table:
    """The columns of `features` that a model should learn from: those that hold any value."""
    own = _own(history)
    given = [name for name in (*_RECORDED, *own) if not is_missing(features[name]).all()]
    trends = features.select(name + _TREND for name in own).columns
    derived = [name for name, trend in trends.items() if trend.any()]
    if derived or set(LABS) & set(given):
        derived += ["median_lab_age"]
    derived += ["days_waited"]
    if "sodium" in given:
        derived += _SODIUM_SIDES
    if set(LABS) & set(given):
        derived += ["urgency_points", "allocation_priority", "lab_age"]
        if features["points_above_labs"].any():
            derived += ["points_above_labs", "priority_points"]
        if SEQUENCE[0] in features and features[SEQUENCE[0]].any():
            usual = [name for name in (*LABS, *_GRADES) if name in given]
            derived += [name.replace("sodium", "sodium_deficit") + _USUAL for name in usual]
            derived += [name for name in _OVER_TIME if made_from(name) in given]
            derived += [POINTS[1], *_URGENCY_RISES, *SEQUENCE]
    if len(np.unique(history.listings["listed_on"])) > 1:  # else the date is only a placeholder
        derived += ["era"]
    return features.select([*given, *derived])


def chosen_inputs(history: History, features: Table, names: Sequence[str]) -> Table:
    """The columns of `features` that a user names. Nothing that is never a feature may be one."""
    fields = [*_RECORDED, *_own(history), *_ON_REQUEST]
    allowed = [*fields, *_DERIVED, *MELD_FAMILY, *(name + _TREND for name in fields)]
    usable = [
        n for n in dict.fromkeys(allowed) if n in features and not is_missing(features[n]).all()
    ]
    if wrong := [name for name in names if name not in usable]:
        choices = ", ".join(sorted(set(usable) - set(SEQUENCE)))
        raise InvalidValue(f"{wrong[0]!r} cannot be a predictor here; choose from {choices}")
    return features.select(names)


def left_out(history: History) -> dict[str, str]:
    """The columns that a model might be expected to learn from and does not, each with why."""
    reasons = dict.fromkeys(
        history.overwritten, "the source overwrites it, so its value at listing is not known"
    )
    for table in (history.listings, history.updates):
        for name in kept(table.names):
            values = table[name]
            of_listings = values if table is history.listings else at_listing(history, values)
            if is_race(name, values) or recodes(of_listings, recorded(history.listings, "race")):
                reasons[name] = "race is never a feature"
            elif values.dtype.kind == "M":
                reasons[name] = "a kept date is often written after the day that it describes"
            elif follows_outcome(history, of_listings):
                reasons.setdefault(name, "it seems to be filled in only once a listing has ended")
    return reasons


def made_from(name: str) -> str | None:
    """The recorded value whose past a feature describes, such as `inr` for `inr_usual`."""
    found = _OF_THE_PAST.fullmatch(name)
    return found[1] if found else None


def own_columns(features: Sequence[str]) -> list[str]:
    """Those of a model's features that are the user's kept columns."""
    made = {*_DERIVED, *MELD_FAMILY, *(name + _TREND for name in features)}
    return kept([name for name in features if name not in made])


def _own(history: History) -> list[str]:
    """The kept columns that may be features."""
    names, unused = kept([*history.listings.names, *history.updates.names]), left_out(history)
    return [name for name in dict.fromkeys(names) if name not in unused]


def _smoothed_besides(updates: Table) -> list[str]:
    """What is smoothed besides the labs."""
    return [*_GRADES, *(name for name in kept(updates.names) if updates[name].dtype == NUMBER)]


def _severities(state: Table, lab_trends: Floats) -> Floats:
    """MELD 3.0 points now, and then with each of (smoothings, labs, rows) taken off the labs."""
    now = {n: np.where(np.isnan(state[n]), value, state[n]) for n, value in _TYPICAL.items()}
    factors = np.exp(-np.concatenate([np.zeros_like(lab_trends[:1]), lab_trends]))
    labs = {lab: now[lab] * factors[:, place] for place, lab in enumerate(LABS)}
    return meld3_points(state.select(["dialysis", "age_at_listing"]).assign(**now | labs))


def _past(history: History, rows: Ints, days: Dates, state: Table) -> Table:
    """The features that come from earlier draws, but for the points."""
    # The current value counts as if it stood for a while yet. So a new result moves the usual
    # value only by how it differs from the last, whatever its day and whichever labs came with it.
    path = EarlierDraws.before(days, history, rows, days)
    weights = path.time_in_force(HALF_LIFE_DAYS) / (2 ** (_DAYS_AHEAD / HALF_LIFE_DAYS) - 1)

    def usual(name: str, highest: float = np.inf) -> Floats:
        values, known = path.carried(name, replaced=False)
        now = np.log(state[name]) if name in LABS else state[name]
        total = np.minimum(now, highest) + _dot(weights, np.minimum(values, highest))
        mean = total / (1 + _dot(weights, known))
        return np.exp(mean) if name in LABS else mean

    past = {name + _USUAL: usual(name) for name in (*LABS, *_GRADES)}
    capped = usual("sodium", np.log(HIGHEST_NORMAL_SODIUM))
    past["sodium_deficit_usual"] = HIGHEST_NORMAL_SODIUM - capped

    draws = EarlierDraws.before(_day_of_labs(state), history, rows, days)
    labs = {name: draws.carried(name, replaced=True) for name in (*LABS, "dialysis")}
    urgency = _urgency(state)
    for name, half_life in _URGENCY_RISES.items():
        weights = draws.weights(half_life)
        with np.errstate(invalid="ignore"):  # a lab with no earlier result is missing
            means = {n: _dot(weights, v) / _dot(weights, known) for n, (v, known) in labs.items()}
        then = {lab: np.exp(means[lab]) for lab in LABS}
        earlier = _urgency(state.assign(**then, dialysis=means["dialysis"].round()))
        past[name] = (urgency - earlier) * (1 - 1 / (1 + weights.sum(axis=1)))

    steps = [np.log1p(by_step(draws.age, draws.found))]
    steps += [by_step(labs[lab][0] - np.log(_TYPICAL[lab]), labs[lab][1]) for lab in LABS]
    in_order = np.stack(steps, axis=1).reshape(len(SEQUENCE), len(rows))
    return Table(past | dict(zip(SEQUENCE, in_order, strict=True)))


def _over_time(history: History, rows: Ints, state: Table, last: Ints) -> dict[str, Floats]:
    """The recent lows, and the means over the long run."""
    found, days = {}, state["on"]
    for name in _FLARING:
        powers = recorded(history.updates, name) ** _LOW_EXPONENT
        until = days + _LOW_DAYS_AHEAD
        mean = mean_over_time(history, powers, rows, until, last, _LOW_HALF_LIFE_DAYS)
        found[name + _LOW] = np.minimum(state[name], mean ** (1 / _LOW_EXPONENT))
    for name in _SLOW:
        values, until = recorded(history.updates, name), days + _DAYS_AHEAD
        values = np.log(values) if name in LABS else values
        mean = mean_over_time(history, values, rows, until, last, _LONG_HALF_LIFE_DAYS)
        found[name + _LONG_RUN] = np.exp(mean) if name in LABS else mean
    return found


def _day_of_labs(state: Table) -> Dates:
    return day_of_current_labs(state["on"], np.array([state[f"{lab}_age"] for lab in LABS]))


def _median_lab_age(state: Table, last_update: Dates) -> Floats:
    drawn = np.where(np.isnan(state["lab_age"]), last_update, _day_of_labs(state))
    return np.nan_to_num(days_between(drawn, state["on"]))


def _dot(weights: Floats, values: Column) -> Floats:
    return np.einsum("rd,rd->r", weights, values)


def _with_urgency(features: Table) -> Table:
    now = _urgency(features)
    priority = now + features["points_above_labs"]
    sodium = np.nan_to_num(features["sodium"], nan=_TYPICAL["sodium"]) - HIGHEST_NORMAL_SODIUM
    features = features.assign(
        urgency_points=now,
        priority_points=priority,
        allocation_priority=np.where(features["status_1"] == 1, CAP, np.minimum(priority, CAP)),
        sodium_deficit=np.maximum(-sodium, 0),
        sodium_excess=np.maximum(sodium, 0),
    )
    if LABS[0] + _USUAL not in features:
        return features
    usual = features.assign(**{lab: features[lab + _USUAL] for lab in LABS})
    low = usual.assign(
        sodium=HIGHEST_NORMAL_SODIUM - features["sodium_deficit_usual"],
        **{lab: features[lab + _LOW] for lab in _FLARING},
    )
    return features.assign(points_recent_low=_urgency(low), **{_EARLIER_POINTS: _urgency(usual)})


def _urgency(state: Table) -> Floats:
    """MELD 3.0 points, held where its products would make a low sodium or albumin protective.

    That is above a bilirubin of 30.4 and a creatinine of 2.74; beyond those, each counts alone.
    """
    now = {n: np.where(np.isnan(state[n]), value, state[n]) for n, value in _TYPICAL.items()}
    creatinine = np.where(state["dialysis"] == 1, 3, now["creatinine"])
    now["sodium"] = np.where(now["bilirubin"] > np.exp(0.82 / 0.24), 137, now["sodium"])
    now["albumin"] = np.where(creatinine > np.exp(1.85 / 1.83), 3.5, now["albumin"])
    return meld3_points(state.select(["dialysis", "age_at_listing"]).assign(**now))
