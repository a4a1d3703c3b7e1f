"""The versions of many results, known and arriving, judged against one another.

Most results have one version, and pass through as whole columns. The few that share an identifier
or a draw with another are put to `Result.replaces`, two at a time.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain.dialysis import TREATMENT
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import UNTIMED
from waitlist.domain.result import OTHER_SPECIMEN, WHOLE_BLOOD, Result, Status
from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Bools,
    Column,
    Ints,
    Table,
    blank,
    is_missing,
    run_starts,
)
from waitlist.domain.vocabulary import OTHER_TEST

#: What a source states of a result.
STATED: dict[str, np.dtype[Any]] = {
    "date": DATE,
    **dict.fromkeys(("test", "specimen", "status", "reference"), TEXT),
    **dict.fromkeys(("second", "value", "bound", "version", "changed", "issued"), NUMBER),
}
#: The import that stated a version: the date of its extract, and its turn among imports.
DELIVERY = ("stated_on", "turn")

#: More rows than this under one identifier are not the versions of one result.
_MOST_VERSIONS = 256


def complete(rows: Table) -> Table:
    """Results with every column of `STATED`."""
    rows = rows.assign(**{name: rows.get(name, dtype) for name, dtype in STATED.items()})
    return rows.assign(
        status=np.where(
            is_missing(rows["status"]), np.array(Status.FINAL.value, TEXT), rows["status"]
        ),
        second=np.where(rows["second"] == UNTIMED, np.nan, rows["second"]),
    )


def identified(rows: Table) -> Table:
    """Add to `complete` results what tells them apart, and what kind of version each is.

    `identity` numbers the reference (0 for none), `draw` the listing, test and moment, and
    `content` all that a version says. It `counts` if it has a value to give, unless replaced. It is
    `notable` if it says more than the record's updates can hold.
    """
    keys, named = rows.get("key").astype(np.int64), ~is_missing(rows["reference"])
    identity = np.zeros(len(rows), np.int64)
    identity[named] = fingerprint(rows["reference"][named]) | 1
    draw = fingerprint(keys, rows["test"], rows["date"], rows["second"])

    status, specimen = rows["status"], rows["specimen"]
    not_of_blood = specimen == OTHER_SPECIMEN
    notable = named | not_of_blood | (specimen == WHOLE_BLOOD) | ~np.isnan(rows["version"])
    notable |= (status != Status.FINAL.value) | (rows["test"] == TREATMENT)
    void = not_of_blood | np.isnan(rows["value"]) | np.isnat(rows["date"]) | (keys < 0)
    void[notable] |= np.isin(status[notable], [Status.CANCELLED.value, Status.SUPERSEDED.value])
    void[notable] |= rows["test"][notable] == OTHER_TEST

    remarks = np.zeros(len(rows), np.int64)
    said = rows.select(["status", "specimen", "version", "changed", "issued"]).take(notable)
    remarks[notable] = fingerprint(*said.columns.values())
    content = fingerprint(draw, identity, rows["value"], rows["bound"], remarks)
    return rows.assign(
        key=keys, identity=identity, draw=draw, content=content, counts=~void, notable=notable
    )


def fingerprint(*columns: Column) -> Ints:
    """64 bits that two rows share if they are equal in these columns."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if column.dtype == TEXT:
            mixed += np.fromiter(map(hash, column.tolist()), np.int64, len(column)).view(np.uint64)
        elif column.dtype == NUMBER:
            mixed += np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        else:
            mixed += column.view(np.uint64)
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # those of SplitMix64
            mixed ^= mixed >> 30
            mixed *= np.uint64(factor)
    return mixed.view(np.int64)


def among(fingerprints: Ints, others: Ints) -> Bools:
    """As `np.isin`, and much quicker on numbers that are spread so widely."""
    if not len(others):
        return np.zeros(len(fingerprints), dtype=bool)
    others = np.sort(others)
    return np.asarray(
        others.take(np.searchsorted(others, fingerprints), mode="clip") == fingerprints
    )


def each_once(known: Table, arriving: Table) -> Table:
    """Every distinct version, as last stated. A repeat keeps the delivery that it had.

    A version is `restated` if it is among the `arriving`, and `known` if it was so before.
    """
    rows = Table.concat([known.select(arriving.names), arriving])
    order = np.argsort(rows["content"], kind="stable")
    starts, was_known = run_starts(rows["content"][order]), order < len(known)
    last = order[np.roll(starts, -1)]
    last_known = np.full(len(rows), -1)
    last_known[last[(np.cumsum(starts) - 1)[was_known]]] = order[was_known]
    last.sort()
    last_known = last_known[last]
    first_heard = rows.select([*DELIVERY, "remembered"]).take(
        np.where(last_known < 0, last, last_known)
    )
    return (rows if len(last) == len(rows) else rows.take(last)).assign(
        **first_heard.columns, restated=last >= len(known), known=last_known >= 0
    )


@attrs.frozen(eq=False)
class Standings:
    """How each of some versions fared against the others."""

    contested: Bools
    replaced: Bools
    #: It was known, and the import in hand ends it.
    fallen: Bools
    #: The import in hand ends another by it.
    prevailing: Bools
    #: For each version that has left its listing or test, the row of the one that moved it.
    moves: dict[int, int]

    @classmethod
    def on(cls, versions: Table, extracted_on: np.datetime64 | None = None) -> Self:
        """Judge the rows of `each_once`. An extract with a date vouches anew for its repeats."""
        contested, replaced, fallen, prevailing, succeeded = np.zeros((5, len(versions)), bool)
        groups, known = list(_rivals(versions)), versions["known"]
        contested[np.concatenate([np.empty(0, np.int64), *groups])] = True
        results = _results(versions, np.flatnonzero(contested), extracted_on)
        pairs = {pair for rows in groups for pair in permutations(rows.tolist(), 2)}
        named: dict[str | None, list[Result]] = {}
        for result in results.values():
            named.setdefault(result.reference, []).append(result)

        moves: dict[int, int] = {}
        for later, earlier in sorted(pairs, key=lambda p: results[p[0]].leaves(results[p[1]])):
            one, other = results[later], results[earlier]
            leaves = one.leaves(other)
            stale = leaves and succeeded[later] and one.status == Status.FINAL and not one.version
            if stale or not one.replaces(other):
                continue
            shared = one.reference and one.reference == other.reference and not leaves
            if shared and one.spares(other, [r for r in named[one.reference] if not r.leaves(one)]):
                continue
            replaced[earlier] = True
            succeeded[earlier] |= not leaves
            old_news = known[later] and (not known[earlier] or one.before.replaces(other.before))
            if one.restated and not old_news:
                prevailing[later], fallen[earlier] = True, known[earlier]
                if not succeeded[earlier] and other.key >= 0:
                    moves[earlier] = later
        return cls(contested, replaced, fallen, prevailing, moves)

    def left_behind(self, versions: Table) -> Table:
        """For each move, a version with no value where the result was, so that it stays gone."""
        earlier, later = np.array(list(self.moves.items()), np.int64).reshape(-1, 2).T
        places = versions.select(["key", "test", "date", "second"]).take(earlier)
        number = np.fmax(versions["version"][later], versions["version"][earlier])
        emptied = {"value": blank(len(later), NUMBER), "version": number}
        return versions.take(later).assign(**places.columns, **emptied)


def _rivals(versions: Table) -> Iterator[Ints]:
    """Groups of rows that share a reference, or share a draw with a notable one."""
    named, draw = np.flatnonzero(versions["identity"]), versions["draw"]
    yield from (g for g in _groups(named, versions["identity"]) if len(g) <= _MOST_VERSIONS)
    for rows in _groups(np.flatnonzero(versions["key"] >= 0), draw):
        if not versions["notable"][rows].any() or versions["test"][rows[0]] == OTHER_TEST:
            continue
        if len(rows) > _MOST_VERSIONS:
            raise InvalidValue(
                f"a patient has more than {_MOST_VERSIONS} results of {versions['test'][rows[0]]} "
                f"on {versions['date'][rows[0]]} that no time of day tells apart; add their times"
            )
        yield rows


def _groups(rows: Ints, labels: Column) -> Iterator[Ints]:
    rows = rows[np.argsort(labels[rows])]
    edges = np.append(np.flatnonzero(run_starts(labels[rows])), len(rows))
    return (rows[edges[at] : edges[at + 1]] for at in np.flatnonzero(np.diff(edges) > 1))


def _results(versions: Table, rows: Ints, extracted_on: np.datetime64 | None) -> dict[int, Result]:
    if not len(rows):
        return {}
    picked = versions.take(rows)
    day = vouched_on = picked["stated_on"]
    if extracted_on is not None:
        vouched_on = np.where(picked["restated"], np.maximum(day, extracted_on), day)
    picked = picked.select(["key", "restated", *STATED, *DELIVERY]).drop("bound")
    records = picked.assign(row=rows, vouched_on=vouched_on).records()
    return {record["row"]: Result(**record) for record in records}
