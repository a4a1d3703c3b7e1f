"""What a delivery of results adds to, changes in and takes from the record."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date

import attrs
import numpy as np

from waitlist.domain.dialysis import DERIVED, TREATMENT, derive_dialysis
from waitlist.domain.extract import UNTIMED, Extract
from waitlist.domain.fields import LABS
from waitlist.domain.result import OTHER_SPECIMEN, RANK, WHOLE_BLOOD, Status
from waitlist.domain.result_versions import (
    STATED,
    Standings,
    among,
    complete,
    each_once,
    fingerprint,
    identified,
)
from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Bools,
    Ints,
    Table,
    distinct,
    factorize,
    is_missing,
    pick,
    rank_in_run,
    run_starts,
)
from waitlist.domain.vocabulary import OTHER_TEST

_OWNERS = ("listing_id", "patient_id")
_REVISED = "{}_revised"
_BEFORE_ANY_EXTRACT = np.datetime64("1900-01-01")


@attrs.frozen(eq=False)
class Settled:
    """What an import's results come to."""

    #: The import's other updates, joined by its results that stand.
    updates: Table
    #: `key`, `date`, `second`, `field` and `value` of each recorded result that has fallen.
    withdrawals: Table = attrs.field(factory=Table)
    #: The versions to remember, as later ones will be judged against them.
    versions: Table = attrs.field(factory=Table)
    left_out: Counter[str] = attrs.field(factory=Counter)


def screened(extract: Extract) -> tuple[Table, Counter[str]]:
    """The results and treatments that count or could take one back, and why others do not count."""
    treatments = extract.treatments
    treatments = treatments.assign(
        test=np.full(len(treatments), TREATMENT, TEXT), value=np.nan_to_num(treatments.get("hours"))
    )
    rows = complete(Table.concat([extract.results, treatments.drop("hours")]))
    status, valueless = rows["status"], np.isnan(rows["value"])
    unconfirmed = (status == Status.PRELIMINARY) & (not extract.preliminary)
    reasons = {
        "cancelled results": status == Status.CANCELLED,
        "other tests": rows["test"] == OTHER_TEST,
        "results that are not of blood": rows["specimen"] == OTHER_SPECIMEN,
        "results since corrected": status == Status.SUPERSEDED,
        "results with no value": valueless,
        "preliminary results (see --preliminary)": unconfirmed,
        "results with no day of collection": np.isnat(rows["date"]),
    }
    counted = ~is_missing(rows.get("set_aside", TEXT))
    left_out = Counter[str](rows.get("set_aside", TEXT)[counted].tolist())
    for reason, marked in reasons.items():
        left_out[reason] += int((marked & ~counted).sum())
        counted |= marked
    silent = unconfirmed | (valueless & (status != Status.CANCELLED) & (status != Status.CORRECTED))
    silent |= reasons["other tests"] | np.isnat(rows["date"])
    rows = rows.blanked(["value"], unconfirmed)
    return rows.take(~silent | ~is_missing(rows["reference"])), +left_out


def settle(
    arriving: Table,
    beside: Table,
    *,
    stored: Table,
    recorded: Callable[[Ints], Table],
    extracted_on: date | None,
) -> Settled:
    """Judge `screened` results, which have keys, among themselves and against `stored` versions.

    `beside` holds the import's other updates, and `recorded` gives the current updates of keys.
    """
    if not len(arriving):
        return Settled(beside)
    stored = _remembered(stored)
    latest = np.fmax.reduce(stored.get("stated_on", DATE), initial=_BEFORE_ANY_EXTRACT)
    day, turn = np.datetime64(extracted_on or latest, "D"), stored.get("turn").max(initial=0) + 1
    arriving = _delivered(identified(arriving.select(["key", *STATED])), day, turn)
    versions = each_once(Table.concat([_on_record(arriving, stored, recorded), stored]), arriving)
    verdict = Standings.on(versions, day if extracted_on else None)

    draw, restated, counts = versions["draw"], versions["restated"], versions["counts"]
    stands = counts & ~verdict.replaced
    whole = stands & (versions["specimen"] == WHOLE_BLOOD)
    stands &= ~(whole & _at_draws_of(stands & ~whole & verdict.contested, draw))
    revised = _at_draws_of(verdict.fallen | verdict.prevailing, draw)
    is_result = versions["test"] != TREATMENT

    # Draws are placed in order, so one that arrives brings those that stand at its moment.
    brought = _at_draws_of(stands & restated & verdict.contested, draw) | (whole & revised)
    shown = stands & is_result & (restated | (versions["remembered"] & brought))
    fallen = versions.take(verdict.fallen & counts & is_result)
    fallen = fallen.take(
        ~among(_drawn_value(fallen), _drawn_value(versions.take(stands & revised)))
    )
    left_out = {
        "results since corrected or cancelled": int((restated & counts & verdict.replaced).sum()),
        "whole-blood results beside one of serum": int((restated & whole & ~stands).sum()),
        "exact repeat of another row": len(arriving) - int(restated.sum()),
    }
    return Settled(
        _joined(beside, _panels(versions.assign(revised=revised).take(shown))),
        fallen.select(["key", "date", "second", "value"]).assign(field=fallen["test"]),
        _to_remember(versions, verdict, day, turn),
        +Counter(left_out),
    )


def standing_treatments(versions: Table) -> Table:
    """The treatments that stand among remembered `versions`."""
    if not len(versions):
        return versions
    versions = _remembered(versions)
    versions = versions.assign(known=versions["remembered"], restated=~versions["remembered"])
    stands = versions["counts"] & ~Standings.on(versions).replaced
    return versions.take(stands & (versions["test"] == TREATMENT))


def revisions(updates: Table) -> tuple[Table, dict[str, Bools]]:
    """`Settled.updates` without its marks, and by field the values that overrule stored ones."""
    marks = {name: _REVISED.format(name) for name in updates.names}
    revised = {name: updates[mark] == 1 for name, mark in marks.items() if mark in updates}
    return updates.drop(*(marks[name] for name in revised)), revised


def without_store(extract: Extract) -> Extract:
    """The extract with its results and treatments judged among themselves and made updates."""
    if not len(extract.results) and not len(extract.treatments):
        return extract
    rows, left_out = screened(extract)
    people = Table.concat([rows.select(_OWNERS), extract.updates.select(_OWNERS)]).select(_OWNERS)
    keys, _ = factorize(_one_name_each(people, extract.listings))
    settled = settle(
        rows.assign(key=keys[: len(rows)]),
        extract.updates.drop(*_OWNERS).assign(key=keys[len(rows) :]),
        stored=Table(),
        recorded=lambda _: Table(),
        extracted_on=None,
    )
    updates, _ = revisions(settled.updates)
    if len(treatments := standing_treatments(settled.versions)) and len(updates):
        updates = updates.take(np.argsort(_moments(updates), kind="stable"))
        derived, _ = derive_dialysis(updates, treatments)
        treated = np.isin(updates["key"], treatments["key"])
        updates = updates.assign(
            dialysis=np.where(treated, derived["dialysis"], updates.get("dialysis"))
        )
    owners = people.take(np.unique(keys, return_index=True)[1][updates["key"]])
    left_out += settled.left_out + Counter(extract.notes.left_out)
    return attrs.evolve(
        extract,
        updates=owners.assign(**updates.drop("key", DERIVED).columns),
        results=Table(),
        treatments=Table(),
        notes=attrs.evolve(extract.notes, left_out=dict(left_out)),
    )


def _remembered(stored: Table) -> Table:
    return identified(complete(stored)).assign(remembered=np.ones(len(stored), dtype=bool))


def _delivered(rows: Table, day: np.datetime64, turn: int) -> Table:
    count = len(rows)
    return rows.assign(
        stated_on=np.full(count, day),
        turn=np.full(count, turn, np.int64),
        remembered=np.zeros(count, dtype=bool),
    )


def _to_remember(versions: Table, verdict: Standings, day: np.datetime64, turn: int) -> Table:
    """Those that a later version may need to be judged against, in the order of their rows."""
    telling = versions["notable"] & ~versions["remembered"]
    status = versions["status"][telling]
    revising = (status == Status.CORRECTED.value) | (status == Status.CANCELLED.value)
    telling[telling] = revising | (versions["counts"] | (versions["version"] > 1))[telling]
    wanted = telling | (verdict.contested & ~versions["remembered"]) | verdict.prevailing
    versions = versions.select(["key", *STATED]).assign(
        stated_on=np.where(verdict.prevailing, day, versions["stated_on"]),
        turn=np.where(verdict.prevailing, turn, versions["turn"]).astype(np.int64),
    )
    rows = Table.concat(
        [versions.take(wanted & (versions["key"] >= 0)), verdict.left_behind(versions)]
    )
    rows = rows.take(np.argsort(rows["key"], kind="stable"))
    return rows.assign(row=rank_in_run(run_starts(rows["key"])))


def _at_draws_of(marked: Bools, draw: Ints) -> Bools:
    return among(draw, draw[marked])


def _drawn_value(rows: Table) -> Ints:
    return fingerprint(rows["draw"], rows["value"])


def _on_record(arriving: Table, stored: Table, recorded: Callable[[Ints], Table]) -> Table:
    """Values among the updates that a new version may speak of, and no stored version explains."""
    new = arriving.select(["key", "test", "identity", "draw", "content"])
    new = new.take(arriving["notable"] & (arriving["key"] >= 0))
    new = new.take(~among(new["content"], stored["content"]) & (new["test"] != TREATMENT))
    updates = recorded(distinct(new["key"])) if len(new) else Table()
    tests = updates.select(set(new["test"])).names if len(updates) else []
    if not tests:
        return Table()
    held = identified(complete(Table.concat([_as_results(updates, test) for test in tests])))
    named = (held["identity"] != 0) & among(held["identity"], new["identity"])
    held = held.take(named | among(held["draw"], new["draw"]))
    held = held.take(~among(_drawn_value(held), _drawn_value(stored)))
    return _delivered(held, _BEFORE_ANY_EXTRACT, turn=0)


def _as_results(updates: Table, test: str) -> Table:
    """Release 0.1.0 kept a result's reference and its status (1e10 for each step) beside it."""
    updates = updates.take(~is_missing(updates[test]))
    step = np.nan_to_num(updates.get(f"{test}_revision") // 1e10, nan=RANK[Status.FINAL])
    return updates.select(["key", "date"]).assign(
        second=updates["second"].astype(NUMBER),
        test=np.full(len(updates), test, TEXT),
        value=updates[test],
        bound=updates.get(f"{test}_bound"),
        reference=updates.get(f"{test}_reference", TEXT),
        status=np.array(list(RANK), TEXT)[step.astype(np.int64)],
    )


def _panels(results: Table) -> Table:
    """An update for each moment. A test done twice at one moment starts a second, the later."""
    moment, (test, tests) = _moments(results), factorize(results["test"])
    order = np.lexsort((test, moment))
    again = ~run_starts(moment[order], test[order])
    if (crowded := again | np.roll(again, -1)).any():
        rows = results.take(order[crowded])
        rank = np.array([RANK[status] for status in rows["status"]])
        times = (np.nan_to_num(rows[name]) for name in ("issued", "changed"))
        later = (rows["turn"], rows["stated_on"], *times, rank, np.cumsum(~again)[crowded])
        order[crowded] = order[crowded][np.lexsort(later)]
    repeat = rank_in_run(~again)
    by_panel = np.lexsort((repeat, moment[order]))
    order = order[by_panel]
    starts = run_starts(moment[order], repeat[by_panel])
    panel, test = np.cumsum(starts) - 1, test[order]

    panels = results.select(["key", "date", "second"]).take(order[starts])
    delay = np.maximum(results["issued"] // 86_400 - results["date"].astype(np.int64), 0)
    notes = {"{}_bound": results["bound"], "{}_delay": np.where(delay > 0, delay, np.nan)}
    marks = {"{}": results["value"], _REVISED: np.where(results["revised"], 1, np.nan)}
    for code, name in enumerate(tests):
        origin = np.full(len(panels), -1)
        origin[panel[test == code]] = order[test == code]
        for form, values in (marks | (notes if name in LABS else {})).items():
            if not np.isnan(column := pick(values, origin)).all():
                panels = panels.assign(**{form.format(name): column})
    return panels


def _joined(updates: Table, panels: Table) -> Table:
    """A moment's first panel joins its first other update, unless they disagree."""
    if not len(updates) or not len(panels):
        return updates if len(updates) else panels
    moments, own, first = np.intersect1d(_moments(updates), _moments(panels), return_indices=True)
    agree = np.ones(len(moments), dtype=bool)
    for name in set(updates.names).intersection(panels.names) - {"second"}:
        one, other = updates[name][own], panels[name][first]
        agree &= (one == other) | is_missing(one) | is_missing(other)
    origin, alone = np.full(len(updates), -1), np.ones(len(panels), dtype=bool)
    origin[own[agree]], alone[first[agree]] = first[agree], False
    for name in panels.drop("key", "date", "second").names:
        given = pick(panels[name], origin)
        updates = updates.assign(**{name: np.where(np.isnan(given), updates.get(name), given)})
    return Table.concat([updates, panels.take(alone)])


def _moments(rows: Table) -> Ints:
    """One integer that sorts by listing and then by time."""
    second = np.nan_to_num(rows.get("second"), nan=UNTIMED).astype(np.int64) - UNTIMED
    return np.asarray((((rows["key"] << 23) + rows["date"].astype(np.int64)) << 17) + second)


def _one_name_each(people: Table, listings: Table) -> Iterator[object]:
    """A listing's identifier, where rows name it or a patient who has it, or else the patient's."""
    listing_of = dict(zip(*(listings.get(name, TEXT) for name in _OWNERS[::-1]), strict=True))
    for listing, patient in zip(*(people.get(name, TEXT) for name in _OWNERS), strict=True):
        yield listing or listing_of.get(patient) or patient
