"""What a delivery of results adds to, changes in and takes from the record.

Most results have one version, and pass through as whole columns. The few that share an identifier
or a draw with another are put to `Result.replaces`, two at a time.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from itertools import permutations

import attrs
import numpy as np

from waitlist.domain.dialysis import DERIVED, TREATMENT, derive_dialysis
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import UNTIMED, Extract
from waitlist.domain.fields import LABS
from waitlist.domain.result import OTHER_SPECIMEN, RANK, WHOLE_BLOOD, Result, Status
from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Bools,
    Column,
    Ints,
    Table,
    blank,
    factorize,
    is_missing,
    pick,
    rank_in_run,
    run_starts,
)
from waitlist.domain.vocabulary import OTHER_TEST

_STATED = {"date": DATE} | dict.fromkeys(("test", "specimen", "status", "reference"), TEXT)
_STATED |= dict.fromkeys(("second", "value", "bound", "version", "changed", "issued"), NUMBER)
_OWNERS = ("listing_id", "patient_id")
_REVISED = "{}_revised"

#: More rows than this under one identifier are not the versions of one result.
_MOST_VERSIONS = 256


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
    rows = _complete(Table.concat([extract.results, treatments.drop("hours")]))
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
    stored = _identified(_complete(stored))
    arriving = _identified(arriving.select(["key", *_STATED]))
    latest = np.fmax.reduce(stored.get("stated_on", DATE), initial=np.datetime64("1900-01-01"))
    delivery = np.datetime64(extracted_on or latest, "D"), stored.get("turn").max(initial=0) + 1
    known = Table.concat([_unremembered(arriving, stored, recorded), stored])
    versions = _each_once(known, arriving, *delivery)

    verdict = _Verdict.on(versions, redated=extracted_on is not None, delivery=delivery)
    draw, restated = versions["draw"], versions["restated"]
    counts = _counts(versions)
    stands = counts & ~verdict.replaced
    if (whole := stands & (versions["specimen"] == WHOLE_BLOOD)).any():
        stands &= ~(whole & np.isin(draw, draw[stands & ~whole]))

    revised = np.isin(draw, draw[verdict.fallen | verdict.prevailing])
    shown = stands & (versions["test"] != TREATMENT) & (restated | versions["remembered"])
    shown &= restated | revised | np.isin(draw, draw[restated & verdict.contested])
    fallen = versions.take(verdict.fallen & counts & (versions["test"] != TREATMENT))
    same_draws = versions.take(stands & revised)
    fallen = fallen.take(~np.isin(_drawn_value(fallen), _drawn_value(same_draws)))

    telling = _is_notable(versions) & (counts | _claims_revision(versions))
    keep = ((telling | verdict.contested) & ~versions["remembered"]) | verdict.prevailing
    kept = Table.concat([verdict.delivered.take(keep & (versions["key"] >= 0)), verdict.markers])
    left_out = Counter(
        {
            "results since corrected or cancelled": int(
                (restated & counts & verdict.replaced).sum()
            ),
            "whole-blood results beside one of serum": int((restated & whole & ~stands).sum()),
            "exact repeat of another row": len(arriving) - int(restated.sum()),
        }
    )
    return Settled(
        _joined(beside, _panels(versions.assign(revised=revised).take(shown))),
        fallen.select(["key", "date", "second", "value"]).assign(field=fallen["test"]),
        _in_stored_order(kept.select(["key", *_STATED, "stated_on", "turn"])),
        +left_out,
    )


def standing_treatments(versions: Table) -> Table:
    """The treatments that stand among remembered `versions`."""
    versions = _identified(_complete(versions))
    versions = versions.assign(restated=np.zeros(len(versions), dtype=bool))
    replaced = _Verdict.on(versions.assign(known=~versions["restated"])).replaced
    return versions.take(_counts(versions) & ~replaced & (versions["test"] == TREATMENT))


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


@attrs.frozen(eq=False)
class _Verdict:
    """For each version, how it fared against the others."""

    contested: Bools
    replaced: Bools
    #: It was on record, and this import ends it; it is a version by which this import does so.
    fallen: Bools
    prevailing: Bools
    #: The versions, with a repeat that prevails afresh counted to this import.
    delivered: Table
    #: A version with no value for each result that has left its patient or test.
    markers: Table

    @classmethod
    def on(
        cls,
        versions: Table,
        *,
        redated: bool = False,
        delivery: tuple[np.datetime64, int] = (np.datetime64(0, "D"), 0),
    ) -> "_Verdict":
        contested, replaced, fallen, prevailing, succeeded = np.zeros((5, len(versions)), bool)
        groups = list(_rivals(versions))
        contested[np.concatenate([np.empty(0, np.int64), *groups])] = True
        now = dict(_results(versions, np.flatnonzero(contested)))
        known, today = versions["known"], (int(delivery[0].astype(int)), int(delivery[1]))
        before = {
            row: attrs.evolve(result, restated=False) if result.restated else result
            for row, result in now.items()
            if known[row]
        }
        for row, result in before.items():  # a later extract vouches for what it repeats
            if (
                redated
                and now[row].restated
                and today[0] > result.delivery[0]
                and result.delivery[1]
            ):
                now[row] = attrs.evolve(now[row], delivery=today)

        moves: dict[int, int] = {}
        for one, other in (pair for rows in groups for pair in permutations(rows.tolist(), 2)):
            if now[one].replaces(now[other]):
                replaced[other] = True
                stays = (now[one].key, now[one].test) == (now[other].key, now[other].test)
                succeeded[other] |= stays
                settled_before = known[one] and (
                    other not in before or before[one].replaces(before[other])
                )
                if now[one].restated and not settled_before:
                    prevailing[one], fallen[other] = True, known[other]
                    moves[other] = one

        delivered = versions.assign(
            stated_on=np.where(prevailing, delivery[0], versions["stated_on"]),
            turn=np.where(prevailing, delivery[1], versions["turn"]),
        )
        left = [other for other in moves if not succeeded[other] and now[other].key >= 0]
        places = versions.select(["key", "test", "date", "second"]).take(np.array(left, np.int64))
        markers = delivered.take(np.array([moves[other] for other in left], np.int64))
        markers = markers.assign(**places.columns, value=blank(len(left), NUMBER))
        return cls(contested, replaced, fallen, prevailing, delivered, markers)


def _rivals(versions: Table) -> Iterator[Ints]:
    """Groups of rows that share a reference, or share a draw with one that is out of the usual."""
    named, draw = np.flatnonzero(versions["identity"]), versions["draw"]
    yield from (g for g in _groups(named, versions["identity"]) if len(g) <= _MOST_VERSIONS)
    at_notable = np.isin(draw, draw[_is_notable(versions)]) & (versions["key"] >= 0)
    for rows in _groups(np.flatnonzero(at_notable), draw):
        if len(rows) > _MOST_VERSIONS:
            raise InvalidValue(
                f"a patient has more than {_MOST_VERSIONS} results of {versions['test'][rows[0]]} "
                f"on {versions['date'][rows[0]]} that no time of day tells apart; add their times"
            )
        yield rows


def _groups(rows: Ints, labels: Column) -> Iterator[Ints]:
    rows = rows[np.argsort(labels[rows], kind="stable")]
    edges = np.append(np.flatnonzero(run_starts(labels[rows])), len(rows))
    return (rows[edges[at] : edges[at + 1]] for at in np.flatnonzero(np.diff(edges) > 1))


def _results(versions: Table, rows: Ints) -> Iterator[tuple[int, Result]]:
    picked = versions.take(rows)
    stated = picked.select(["key", "restated", *_STATED]).drop("bound").records()
    days, turns = picked["stated_on"].astype(np.int64).tolist(), picked["turn"].tolist()
    for row, day, turn, columns in zip(rows.tolist(), days, turns, stated, strict=True):
        yield row, Result(**columns, delivery=(day, turn), row=row)


def _counts(rows: Table) -> Bools:
    """Which versions have a value to give, unless they are replaced."""
    void = (rows["status"] == Status.CANCELLED) | (rows["status"] == Status.SUPERSEDED)
    void |= (rows["test"] == OTHER_TEST) | (rows["specimen"] == OTHER_SPECIMEN)
    return np.asarray(
        ~(void | np.isnan(rows["value"]) | np.isnat(rows["date"]) | (rows["key"] < 0))
    )


def _is_notable(rows: Table) -> Bools:
    """Which versions say more than the record's updates can hold."""
    unusual = (rows["specimen"] == WHOLE_BLOOD) | (rows["specimen"] == OTHER_SPECIMEN)
    unusual |= (rows["status"] != Status.FINAL) | (rows["test"] == TREATMENT)
    return np.asarray(unusual | (rows["identity"] != 0) | ~np.isnan(rows["version"]))


def _claims_revision(rows: Table) -> Bools:
    revising = (rows["status"] == Status.CORRECTED) | (rows["status"] == Status.CANCELLED)
    return np.asarray(revising | (rows["version"] > 1))


def _complete(rows: Table) -> Table:
    rows = rows.assign(**{name: rows.get(name, dtype) for name, dtype in _STATED.items()})
    return rows.assign(
        status=np.where(is_missing(rows["status"]), Status.FINAL.value, rows["status"]),
        second=np.where(rows["second"] == UNTIMED, np.nan, rows["second"]),
    )


def _identified(rows: Table) -> Table:
    """Add a number for each version's reference (0 for none), its draw, and all that it says."""
    keys = rows["key"] if "key" in rows else np.empty(0, np.int64)
    identity = np.where(is_missing(rows["reference"]), 0, _fingerprint(rows["reference"]) | 1)
    draw = _fingerprint(keys, rows["test"], rows["date"], rows["second"])
    rows = rows.assign(key=keys, identity=identity, draw=draw)
    # An ordinary result is remembered only as an update, which has no specimen or time of issue.
    remarks = _fingerprint(
        *rows.select(["specimen", "version", "changed", "issued"]).columns.values()
    )
    said = rows["status"], rows["value"], rows["bound"], remarks * _is_notable(rows)
    return rows.assign(content=_fingerprint(draw, identity, *said))


def _fingerprint(*columns: Column) -> Ints:
    """64 bits that two rows share if they are equal in these columns."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if column.dtype == TEXT:
            column = np.fromiter(map(hash, column.tolist()), np.int64, len(column))
        elif column.dtype == NUMBER:
            column = np.where(np.isnan(column), np.inf, column + 0.0)
        mixed += column.view(np.uint64)
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's finaliser
            mixed = (mixed ^ (mixed >> 30)) * np.uint64(factor) + 1
    return mixed.view(np.int64)


def _drawn_value(rows: Table) -> Ints:
    return _fingerprint(rows["draw"], rows["value"])


def _unremembered(arriving: Table, stored: Table, recorded: Callable[[Ints], Table]) -> Table:
    """Values on record that a new version may speak of, and that no stored version explains."""
    news = _is_notable(arriving) & ~np.isin(arriving["content"], stored["content"])
    new = arriving.take(news & (arriving["key"] >= 0) & (arriving["test"] != TREATMENT))
    updates = recorded(np.unique(new["key"])) if len(new) else Table()
    tests = [test for test in set(new["test"]) if test in updates and len(updates)]
    if not tests:
        return Table()
    held = _identified(_complete(Table.concat([_as_results(updates, test) for test in tests])))
    named = (held["identity"] != 0) & np.isin(held["identity"], new["identity"])
    held = held.take(named | np.isin(held["draw"], new["draw"]))
    held = held.take(~np.isin(_drawn_value(held), _drawn_value(stored)))
    return held.assign(stated_on=np.zeros(len(held), DATE), turn=np.zeros(len(held), np.int64))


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


def _each_once(known: Table, arriving: Table, day: np.datetime64, turn: int) -> Table:
    """Every distinct version, as last stated. A repeat keeps the delivery that it had."""
    count = len(arriving)
    arriving = arriving.assign(stated_on=np.full(count, day), turn=np.full(count, turn, np.int64))
    rows = Table.concat([known.select(arriving.names), arriving])
    order = np.argsort(rows["content"], kind="stable")
    starts = run_starts(rows["content"][order])
    last = order[np.roll(starts, -1)]
    last_known = np.full(len(last), -1)
    last_known[(np.cumsum(starts) - 1)[order < len(known)]] = order[order < len(known)]
    in_turn = np.argsort(last)
    last, last_known = last[in_turn], last_known[in_turn]
    delivered = rows.select(["stated_on", "turn"]).take(np.where(last_known < 0, last, last_known))
    return (rows if len(last) == len(rows) else rows.take(last)).assign(
        **delivered.columns,
        restated=last >= len(known),
        known=last_known >= 0,
        remembered=(last_known >= 0) & (delivered["turn"] > 0),
    )


def _in_stored_order(versions: Table) -> Table:
    versions = versions.take(np.argsort(versions["key"], kind="stable"))
    return versions.assign(row=rank_in_run(run_starts(versions["key"])))


def _panels(results: Table) -> Table:
    """An update for each moment. A test done twice at one moment starts a second, the later."""
    moment, (test, tests) = _moments(results), factorize(results["test"])
    rank = np.array([RANK[status] for status in results["status"].tolist()], np.int8)
    times = (np.nan_to_num(results[name]) for name in ("issued", "changed"))
    order = np.lexsort((results["turn"], results["stated_on"], *times, rank, test, moment))
    repeat = rank_in_run(run_starts(moment[order], test[order]))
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
