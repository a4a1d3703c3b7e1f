"""The statements of listings, deaths and merges that explain the stored versions of listings."""

import json

import attrs
import numpy as np

from waitlist.domain.fields import FORMER_IDS, LISTING_FIELDS, PERSONAL_FIELDS, kept, recorded
from waitlist.domain.moments import EARLIEST_DATE
from waitlist.domain.outcomes import WAITING, Outcome
from waitlist.domain.table import DATE, TEXT, Table, copies, is_missing, run_ends, run_starts
from waitlist.record.intake import with_blanks_as_waiting
from waitlist.record.listings import ENDING
from waitlist.record.statements import Statements
from waitlist_adapters.sql.carrying.files import Files
from waitlist_adapters.sql.carrying.headers import Headers
from waitlist_adapters.sql.carrying.stored import Edits

#: 0.2.0 took two reports of an ending that are this many days apart, or fewer, for one.
_HEARD_WITHIN = 7


def of_listings(versions: Table, headers: Headers, files: Files) -> Statements:
    versions = versions.completed({"died_on": DATE})
    by_files, typed = _without_typed_changes(versions)
    by_files, deaths = _without_deaths_from_outside(by_files, versions, headers, files)
    by_files = with_blanks_as_waiting(by_files)

    # A typed change stands against what the lists had said by its day, so that is said first.
    first_typed = typed.take(run_starts(typed["key"]))
    earlier = by_files.take(np.searchsorted(by_files["key"], first_typed["key"]))
    earlier = earlier.assign(said_on=np.minimum(earlier["said_on"], first_typed["said_on"]))

    retired = _with_retired_numbers(by_files, first_day=versions["said_on"].min() - 1)
    latest = by_files.assign(said_on=headers.last_said(by_files))
    listings = Table.concat([retired.listings, earlier, latest, typed.drop("batch")])
    return attrs.evolve(retired, listings=listings, deaths=deaths)


def _without_typed_changes(versions: Table) -> tuple[Table, Table]:
    """Each listing as the files left it, and the statements of what people have typed since."""
    imported_on = np.where(versions["typed"], EARLIEST_DATE, versions["said_on"])
    said_on = np.maximum.reduceat(imported_on, np.flatnonzero(run_starts(versions["key"])))
    versions = versions.assign(typed=versions["typed"] & ~versions["is_merge"]).drop("is_merge")
    latest = versions.take(run_ends(versions["key"])).drop("batch", "typed").assign(said_on=said_on)

    names = versions.select([*LISTING_FIELDS, *PERSONAL_FIELDS, *kept(versions.names)]).names
    statements = []
    for fact in [ENDING, *([name] for name in names if name not in ENDING)]:
        edits = Edits.of(versions, versions["key"], fact)
        latest = latest.assign(**edits.by_files.columns)
        rows = versions.select(["key", "batch", "said_on", *fact]).take(edits.stands)
        given = rows.filled(edits.before.names)
        before = edits.before.take(edits.stands).take(~given)
        statements += [rows.take(given), _taking_back(rows.take(~given), before)]
    typed = Table.concat(statements)
    typed = typed.take(np.lexsort((typed["batch"], typed["key"])))
    return latest, typed.assign(typed=np.ones(len(typed)))


def _taking_back(emptied: Table, before: Table) -> Table:
    """The statements by which people made a fact blank that had been as `before`."""
    count = len(emptied)
    if "removed_on" in before:
        day, rejects = before["removed_on"], before["outcome"]
        emptied = emptied.assign(outcome=copies(WAITING, count))
    elif "died_on" in before:
        day, rejects = before["died_on"], copies(Outcome.DEATH.value, count)
    else:
        return emptied.assign(withdrawn=copies(before.names[0], count))
    through = np.maximum(day, np.minimum(day + _HEARD_WITHIN, emptied["said_on"]))
    return emptied.assign(rejects=rejects, through=through)


def _without_deaths_from_outside(
    listings: Table, versions: Table, headers: Headers, files: Files
) -> tuple[Table, Table]:
    """A death that no list told of is a statement of its own, which a lagging list leaves alone."""
    edits = Edits.of(versions, versions["key"], ["died_on"])
    reported = versions.select(["key", "batch", "said_on", "died_on"])
    reported = reported.take(edits.changed & ~edits.typed)
    reported = reported.take(run_ends(reported["key"]))
    if not (roles := files.roles("listings")) or "death_date" in roles:
        reported = reported.take(
            ~np.isin(reported["batch"], [h.id for h in headers.imports if h.listed])
        )
    deaths = reported.drop("batch").take(~np.isnat(reported["died_on"]))

    outside = np.isin(listings["key"], deaths["key"])
    ended_by_it = outside & (listings["outcome"] == Outcome.DEATH.value)
    ended_by_it &= listings["removed_on"] == listings["died_on"]
    ended_by_it &= is_missing(recorded(listings, "removal_code"))
    return listings.blanked(ENDING, ended_by_it).blanked(["died_on"], outside), deaths


def _with_retired_numbers(listings: Table, first_day: np.datetime64) -> Statements:
    """The merges that retired record numbers, and the listings under those that a list changed."""
    found = Table.of_records(
        {"row": row, "number": number, "by_merge": by_merge}
        for row in np.flatnonzero(~is_missing(listings[FORMER_IDS])).tolist()
        for number, by_merge in json.loads(listings[FORMER_IDS][row]).items()
    )
    if not len(found):
        return Statements()
    now = listings.take(found["row"])
    then = now.assign(patient_id=found["number"], said_on=np.full(len(now), first_day))
    merges = now.select(["key", "said_on"]).assign(
        patient_id=found["number"], into=now["patient_id"]
    )
    return Statements(
        listings=then.take(~found["by_merge"]),
        merges=merges.completed({"status": TEXT}).take(found["by_merge"]),
    )
