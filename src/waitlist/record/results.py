"""Which results stand. Most have no rival and stand as they are; `versions` judges the rest."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np

from waitlist.domain.fields import LAB_NOTES, NOTES, value_names
from waitlist.domain.moments import SECONDS_PER_DAY, UNTIMED, moment_of
from waitlist.domain.result import OTHER_SPECIMEN, WHOLE_BLOOD, Status
from waitlist.domain.table import (
    Bools,
    Table,
    copies,
    factorize,
    is_missing,
    run_starts,
)
from waitlist.domain.vocabulary import OTHER_TEST
from waitlist.record.deliveries import Deliveries, date_of
from waitlist.record.draws import PLACE
from waitlist.record.fingerprints import among, fingerprints, is_repeated
from waitlist.record.intake import RESULT_COLUMNS, is_revision
from waitlist.record.placing import NO_LISTING
from waitlist.record.versions import Version, what_stands

_PROVENANCE = ["serial", "batch", "said_on", "patient"]
#: The column of a field's value. Its own name may be a user's, such as "status" or "test".
_CELL = "#cell"


def standing_values(panels: Table, results: Table, deliveries: Deliveries) -> list[Table]:
    """The values that stand, as parts for `draws.as_updates`.

    Each statement has the `key` and the `patient` number of the listing that it belongs to.
    """
    disputed: list[Table] = []
    parts = []
    by_test = dict(_by_test(results))
    if len(results):
        placed = (results["key"] != NO_LISTING) & (results["test"] != OTHER_TEST)
        disputed.append(results.take(~placed | is_missing(results["test"])))
    shared = _at_shared_moments(panels, results)
    names = value_names(panels) if shared.any() else []
    for name in dict.fromkeys([*names, *by_test]):
        cells = panels.take(shared & ~is_missing(panels[name])) if name in names else Table()
        stated = _as_results(cells, name) if len(cells) else Table()
        rows = Table.concat([stated, by_test.get(name, Table())])
        if not len(rows):
            continue
        has_rival = _has_rival(rows, name)
        disputed.append(rows.take(has_rival))
        parts.append(_as_part(rows, name).take(~has_rival & _counts(rows)))
    winners = judged([rows.completed(RESULT_COLUMNS) for rows in disputed], deliveries)
    parts += [_as_part(rows, rows["test"][0]) for rows in winners if _CELL in rows]
    return [panels.take(~shared), *parts]


def _as_part(results: Table, name: str) -> Table:
    return results.select([*PLACE, *NOTES.get(name, ())]).assign(**{name: results[_CELL]})


def _by_test(results: Table) -> Iterator[tuple[str, Table]]:
    """The placed results of each test, with their notes under that test's name."""
    if not len(results):
        return
    results = results.assign(revised=has_other_versions(results))
    codes, tests = factorize(results["test"])
    for code, test in enumerate(tests):
        if test not in (None, OTHER_TEST):
            rows = results.take((codes == code) & (results["key"] != NO_LISTING))
            columns = {_CELL: rows["value"]}
            if test in LAB_NOTES:
                bound, delay = LAB_NOTES[test]
                days = rows["issued"] // SECONDS_PER_DAY - rows["date"].astype(np.int64)
                notes = {bound: rows["bound"], delay: np.where(days > 0, days, np.nan)}
                columns |= {n: column for n, column in notes.items() if not np.isnan(column).all()}
            yield test, rows.assign(**columns)


def has_other_versions(results: Table) -> Bools:
    """Which results share their identifier with another that could be the same result."""
    found = np.zeros(len(results), dtype=bool)
    rows = np.flatnonzero(~is_missing(results["reference"]))
    reference = fingerprints(results.select(["reference"]).take(rows), ["reference"])
    rows, reference = (column[is_repeated(reference)] for column in (rows, reference))
    if len(rows):
        twice = results.take(rows)
        related = is_revision(twice) | is_repeated(fingerprints(twice, _SAME_DAY))
        related |= is_repeated(fingerprints(twice, _SAME_VALUE))
        related |= twice.filled(twice.select(["is_keyed"]).names)
        found[rows] = among(reference, reference[related])
    return found


_SAME_DAY = ["reference", "test", "date"]
_SAME_VALUE = ["reference", "patient", "test", "value"]


def _at_shared_moments(panels: Table, results: Table) -> Bools:
    """Which panels are of a moment of which a result, or another delivery's panel, also speaks."""
    if not len(panels):
        return np.zeros(0, dtype=bool)
    moment = moment_of(panels)
    order = np.argsort(moment, kind="stable")
    again = ~run_starts(moment[order]) & run_starts(panels["batch"][order])
    others = [moment[order][again], *([moment_of(results)] if len(results) else [])]
    return among(moment, np.concatenate(others))


def _as_results(panels: Table, name: str) -> Table:
    count = len(panels)
    return panels.select([*PLACE, *_PROVENANCE, *NOTES.get(name, ())]).assign(
        **{_CELL: panels[name]},
        test=copies(name, count),
        status=copies(Status.FINAL.value, count),
        revised=np.zeros(count, dtype=bool),
    )


def _has_rival(rows: Table, name: str) -> Bools:
    """Which values of one field need judging, together with all others of their moment.

    Those that are all alike need none, nor do plain draws that came in one delivery.
    """
    moment = moment_of(rows)
    several = np.flatnonzero(is_repeated(moment))
    several = several[np.argsort(moment[several], kind="stable")]
    some, again = rows.take(several), ~run_starts(moment[several])
    value = fingerprints(some, [_CELL, *NOTES.get(name, ())[:1], "draw"])
    of_two_batches = among(moment[several], moment[several][again & run_starts(some["batch"])])
    differs = again & run_starts(value) & of_two_batches
    if "specimen" in some:
        differs |= (some["specimen"] == WHOLE_BLOOD) | (some["specimen"] == OTHER_SPECIMEN)
        differs |= (some["status"] != Status.FINAL.value) | ~np.isnan(some["version"])
    return among(moment, np.concatenate([moment[several][differs], moment[rows["revised"]]]))


def _counts(rows: Table) -> Bools:
    """Which results that have no rival stand."""
    if "specimen" not in rows:
        return np.ones(len(rows), dtype=bool)
    final = (rows["status"] == Status.FINAL.value) | (rows["status"] == Status.CORRECTED.value)
    return np.asarray((final | (rows["admitted"] == 1)) & (rows["specimen"] != OTHER_SPECIMEN))


def judged(disputed: Sequence[Table], deliveries: Deliveries) -> list[Table]:
    """The rows that stand of some tables of results or of events, for each table that has any."""
    everyone = Table.concat([rows.select(_PROVENANCE) for rows in disputed if len(rows)])
    if not len(everyone):
        return []
    mentions = deliveries.mentions(everyone)
    made_by: list[set[tuple[date, int]]] = [set() for _ in range(len(everyone))]
    columns = (mentions["row"], date_of(mentions["rank"]), mentions["batch"])
    for row, day, batch in zip(*(column.tolist() for column in columns), strict=True):
        made_by[row].add((day, batch))

    places: dict[Version, tuple[int, int]] = {}
    for number, rows in enumerate(disputed):
        for place, row in enumerate(rows.records()):
            places[_version(row, frozenset(made_by[len(places)]))] = number, place
    standing: dict[int, list[int]] = defaultdict(list)
    for version in what_stands(list(places)):
        standing[places[version][0]].append(places[version][1])
    return [disputed[number].take(np.array(rows)) for number, rows in standing.items()]


def _version(row: dict[str, Any], made_by: frozenset[tuple[date, int]]) -> Version:
    test, is_event = row["test"], "kind" in row
    value: Hashable
    if is_event:
        value = row["value"], row["ends_on"], row["ends_second"], row["text"]
    elif (value := row.get(_CELL, row["value"])) is not None and test in NOTES:
        # A bound, or the end of an exception, is part of the value.
        value = (value, note) if (note := row.get(NOTES[test][0])) else value
    return Version(
        serial=row["serial"],
        patient=row["patient"],
        listing=None if row["key"] == NO_LISTING or test == OTHER_TEST else row["key"],
        test=None if test == OTHER_TEST and row["date"] is None else test,
        day=row["date"],
        second=None if row["second"] == UNTIMED else row["second"],
        draw=row["draw"],
        value=value,
        status=Status(row["status"]),
        admitted=row.get("admitted") == 1,
        is_event=is_event,
        specimen=row.get("specimen"),
        reference=row["reference"],
        number=row["version"],
        is_keyed=row.get("is_keyed") == 1,
        changed=row.get("changed"),
        issued=row.get("issued"),
        deliveries=made_by,
    )
