"""The statements of listings, deaths and merges that explain the stored versions of listings."""

import json
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise

import numpy as np

from waitlist.domain.fields import FORMER_IDS, LISTING_FIELDS, PERSONAL_FIELDS, kept, recorded
from waitlist.domain.moments import EARLIEST_DATE
from waitlist.domain.outcomes import WAITING, Outcome
from waitlist.domain.table import DATE, TEXT, Table, is_missing, pick, run_ends, run_starts, unequal
from waitlist.record.corrections import TYPED_ONLY
from waitlist.record.listings import ENDING
from waitlist.record.statements import Statements
from waitlist_adapters.sql.carrying.headers import Headers
from waitlist_adapters.sql.carrying.rows import Row, as_table, dtypes_of, grouped

#: 0.2.0 took two reports of an ending that are this close for one.
_HEARD_WITHIN = timedelta(7)


def of_listings(versions: Table, headers: Headers) -> Statements:
    """`versions` are stamped, and in order of key and batch."""
    versions = versions.completed({FORMER_IDS: TEXT, "died_on": DATE})
    by_files, typed = _without_typed_changes(versions)
    by_files, deaths = _without_deaths_from_outside(by_files, versions, headers)

    # A typed change stands against what the lists had said by its day, so that is said first.
    first_typed = typed.take(run_starts(typed["key"]))
    earlier = by_files.take(np.searchsorted(by_files["key"], first_typed["key"]))
    earlier = earlier.assign(said_on=np.minimum(earlier["said_on"], first_typed["said_on"]))

    last_said = np.fmax(by_files["said_on"], headers.last_listed(by_files["key"]))
    retired = _retired_numbers(by_files)
    renumbered = retired.take(~retired["by_merge"])
    as_first_numbered = by_files.take(renumbered["row"]).assign(
        patient_id=renumbered["patient_id"],
        said_on=np.full(len(renumbered), versions["said_on"].min() - 1),
    )
    merged = retired.take(retired["by_merge"])
    merges = by_files.select(["key", "said_on"]).take(merged["row"])
    return Statements(
        listings=Table.concat(
            [as_first_numbered, earlier, by_files.assign(said_on=last_said), typed]
        ),
        deaths=deaths,
        merges=merges.assign(
            patient_id=merged["patient_id"],
            into=by_files["patient_id"][merged["row"]],
            status=np.full(len(merges), None, TEXT),
        ),
    )


def _without_typed_changes(versions: Table) -> tuple[Table, Table]:
    """Each listing as the files left it, and the statements of what people have typed since."""
    latest = versions.take(run_ends(versions["key"])).drop("batch", "typed")
    imported_on = np.where(versions["typed"], EARLIEST_DATE, versions["said_on"])
    said_on = np.maximum.reduceat(imported_on, np.flatnonzero(run_starts(versions["key"])))
    latest = latest.assign(said_on=said_on)

    touched = np.isin(versions["key"], versions["key"][versions["typed"]])
    names = versions.select([*LISTING_FIELDS, *PERSONAL_FIELDS, *kept(versions.names)]).names
    facts = [[name] for name in names if name not in ENDING]
    facts.append([name for name in ENDING if name in names])
    restored, typed = [], []
    for own in grouped(versions.take(touched), "key"):
        changes = [found for fact in facts if (found := _typed_change(own, fact))]
        changes.sort(key=lambda change: change[1]["said_on"])
        restored.append(own[-1] | {n: v for before, _ in changes for n, v in before.items()})
        typed += [
            statement | {"key": own[0]["key"], "said_on": now["said_on"], "typed": 1.0}
            for before, now in changes
            if (statement := _statement_of(before, now))
        ]

    rows = np.searchsorted(latest["key"], [row["key"] for row in restored])
    columns = {name: latest[name].copy() for name in names}
    for name, column in as_table(restored, dtypes_of(latest.select(names))).columns.items():
        columns[name][rows] = column
    dtypes = dtypes_of(latest.select(["key", "said_on", *names])) | TYPED_ONLY
    return latest.assign(**columns), as_table(typed, dtypes | {"typed": np.dtype(float)})


def _typed_change(versions: list[Row], names: list[str]) -> tuple[Row, Row] | None:
    """If a person had the last word on a fact: its values by the files, and the typed version."""
    found = None
    for before, after in pairwise(versions):
        if any(before[name] != after[name] for name in names):
            is_merge = after[FORMER_IDS] not in (None, before[FORMER_IDS])
            by_files: Row = found[0] if found else {name: before[name] for name in names}
            found = (by_files, after) if after["typed"] and not is_merge else None
    return found


def _statement_of(by_files: Row, typed: Row) -> Row | None:
    values = {name: typed[name] for name in by_files}
    if any(value is not None for value in values.values()):
        return values
    if not (day := by_files.get("removed_on") or by_files.get("died_on")):
        return None if "outcome" in by_files else {"withdrawn": next(iter(by_files))}
    through = max(day, min(day + _HEARD_WITHIN, typed["said_on"]))
    if "died_on" in by_files:
        return {"rejects": Outcome.DEATH.value, "through": through}
    return {"outcome": WAITING, "rejects": by_files["outcome"], "through": through}


def _without_deaths_from_outside(
    listings: Table, versions: Table, headers: Headers
) -> tuple[Table, Table]:
    """A death that no list told of is a statement of its own, which a lagging list leaves alone."""
    previous = np.where(run_starts(versions["key"]), -1, np.arange(len(versions)) - 1)
    changed = unequal(versions["died_on"], pick(versions["died_on"], previous))
    news = versions.select(["key", "batch", "said_on", "died_on"]).take(
        changed & ~versions["typed"]
    )
    news = news.take(run_ends(news["key"]))
    columns = headers.columns_of("listings")
    if not columns or "death_date" in columns:
        news = news.take(~np.isin(news["batch"], [header.id for header in headers.lists]))
    deaths = news.drop("batch").take(~np.isnat(news["died_on"]))

    outside = np.isin(listings["key"], deaths["key"])
    ended_by_it = outside & (listings["outcome"] == Outcome.DEATH.value)
    ended_by_it &= listings["removed_on"] == listings["died_on"]
    ended_by_it &= is_missing(recorded(listings, "removal_code"))
    return listings.blanked(ENDING, ended_by_it).blanked(["died_on"], outside), deaths


def _retired_numbers(listings: Table) -> Table:
    """Each `patient_id` that the listing in some `row` once had, and whether it went `by_merge`."""

    def numbers() -> Iterator[Row]:
        for row in np.flatnonzero(~is_missing(listings[FORMER_IDS])):
            for number, by_merge in json.loads(listings[FORMER_IDS][row]).items():
                yield {"row": row, "patient_id": number, "by_merge": by_merge}

    dtypes = {"row": np.dtype(np.int64), "patient_id": TEXT, "by_merge": np.dtype(bool)}
    return as_table(list(numbers()), dtypes)
