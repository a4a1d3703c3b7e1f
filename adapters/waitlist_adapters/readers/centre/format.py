"""Reading all of a centre's tables that come together, and joining them into an extract."""

from collections.abc import Collection, Sequence
from datetime import date

import numpy as np

from waitlist.domain.extract import DEFAULT_SOURCE, Extract
from waitlist.domain.fields import LABS
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import TEXT, Table, is_missing, positions
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre import memory
from waitlist_adapters.readers.centre.contents import Contents
from waitlist_adapters.readers.centre.doubts import is_of_no_account, refuse_if_unclear
from waitlist_adapters.readers.centre.headers import COLUMNS, match_header
from waitlist_adapters.readers.centre.linking import link
from waitlist_adapters.readers.centre.listings import (
    listing_of,
    one_row_each,
    read_listings,
    read_patients,
)
from waitlist_adapters.readers.centre.survey import OWNERS, Survey, TableKind
from waitlist_adapters.readers.centre.table import CentreTable, kept_names, with_date_orders
from waitlist_adapters.readers.centre.updates import (
    Part,
    people_in,
    read_exceptions,
    read_statuses,
    read_treatments,
    read_updates,
)
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import without_repeats
from waitlist_adapters.readers.sources import Source
from waitlist_adapters.readers.zones import on_one_clock


def is_of_a_centre(source: Source) -> bool:
    """Whether the headers alone show a table to be a centre's."""
    named = {match.field for match in map(match_header, source.headers) if match}
    placed = named & set(OWNERS) and named & {"listed_on", "date"}
    return bool(placed or named & set(LABS) or named >= {"test", "value"})


def read_centre(
    sources: Sequence[Source], reading: Reading, *, needed: Collection[Source]
) -> Extract:
    """Read tables of any kinds. One that is not `needed` is passed over if it changes no score."""
    reading = memory.still_keeping(reading)
    problems, alone = reading.problems, reading.candidates and len(sources) == 1
    surveys: list[Survey] = []
    skipped: list[Survey] = []
    for survey, origin in survey_all(sources, reading, alone=alone):
        quiet = survey.has_any(*OWNERS) and not len(survey.contents.faults.lines)
        wanted = origin in needed and survey.kind is not TableKind.SKIP and not quiet
        (surveys if alone or wanted or not is_of_no_account(survey) else skipped).append(survey)
    problems.ignored_columns += [f"all of {survey.contents.name}" for survey in skipped]
    link(surveys, reading.options.profile)
    for survey in surveys:
        refuse_if_unclear(survey, problems, alone=alone)
        memory.refuse_if_changed(survey, reading.options.profile, problems)
    problems.raise_any()

    tables = with_date_orders([CentreTable.of(survey, reading) for survey in surveys])
    listed = [table for table in tables if table.survey.kind is TableKind.LISTINGS]
    parts = [_READERS[table.survey.kind](table) for table in tables if table not in listed]
    elsewhere = Part(details=_joined(parts, "details"), endings=_joined(parts, "endings"))
    parts = [read_listings(table, elsewhere) for table in listed] + parts
    simulated, source = _simulated(tables, reading), _source(tables, reading)
    extracted_on = _followed_until(tables, reading) or _stated_day(listed)
    for name in ("listings", "updates"):
        _check_kinds_agree([getattr(part, name) for part in parts], reading)
    problems.raise_any()

    flat = any("date" in table or "status_date" in table for table in listed)
    listings = one_row_each(_joined(parts, "listings"), problems, count_repeats=not flat)
    deaths = Table.concat([_joined(parts, "deaths"), _without_listings(parts, listings, reading)])
    unread = _other_listings(listed, listings)

    def rows(name: str) -> Table:
        table = _joined(parts, name)
        if not len(unread) or "listing_id" not in table:
            return table
        theirs = positions(table["listing_id"], unread) >= 0
        if name not in ("snapshot", "at_listing"):
            problems.left_out["rows of listings that were left out"] += int(theirs.sum())
        return table.take(~theirs)

    return Extract(
        listings,
        without_repeats(on_one_clock(rows("updates"), reading), problems),
        results=on_one_clock(rows("results"), reading),
        treatments=on_one_clock(rows("treatments"), reading),
        snapshot=rows("snapshot"),
        at_listing=rows("at_listing"),
        deaths=deaths,
        people=Table.concat([people_in(table) for table in tables if table not in listed]),
        withdrawals=rows("withdrawals"),
        merges=_joined(parts, "merges"),
        source=source,
        extracted_on=extracted_on,
        simulated=simulated,
        presumed_units=tuple(sorted({lab for table in tables for lab in table.settled.presumed})),
        profile=memory.learned(tables, skipped, reading),
    )


def survey_all(
    sources: Sequence[Source], reading: Reading, *, alone: bool
) -> list[tuple[Survey, Source]]:
    """Survey each table, once any dictionary of tests has been joined to those that it explains."""
    _check_mapping(reading)
    whole = {Contents.load(source, reading): source for source in sources}
    for codebook in [contents for contents in whole if contents.is_codebook]:
        whole = {c.labelled_by(codebook): s for c, s in whole.items() if c is not codebook}
    loaded = {f.with_titled_test(): s for contents, s in whole.items() for f in contents.forms()}
    for dictionary in [contents for contents in loaded if _is_dictionary(contents)]:
        joined = {c: c.explained_by(dictionary) for c in loaded if not _is_dictionary(c)}
        if any(joined.values()):
            loaded = {joined.get(c) or c: s for c, s in loaded.items() if c is not dictionary}
    return [(memory.survey_of(c, reading, alone=alone), source) for c, source in loaded.items()]


def _is_dictionary(contents: Contents) -> bool:
    fields = {match.field for match in map(match_header, contents.headers) if match}
    return not fields & {*OWNERS, "date", "value", "number"} and any(
        column.mentions("bilirubin|creatinine|sodium") for column in contents.columns
    )


def _read_merges(table: CentreTable) -> Part:
    retired, into = (table.sheet.identifiers(f"{age}_patient_id") for age in ("old", "new"))
    table.require("old_patient_id", retired)
    table.require("new_patient_id", into)
    return Part(merges=table.sound({"patient_id": retired, "into": into}))


_READERS = {
    TableKind.UPDATES: read_updates,
    TableKind.RESULTS: read_updates,
    TableKind.STATUSES: read_statuses,
    TableKind.DIALYSIS: read_treatments,
    TableKind.EXCEPTIONS: read_exceptions,
    TableKind.PATIENTS: read_patients,
    TableKind.MERGES: _read_merges,
    None: read_updates,
}


def _joined(parts: Sequence[Part], name: str) -> Table:
    return Table.concat([getattr(part, name) for part in parts])


def _other_listings(listed: Sequence[CentreTable], listings: Table) -> np.ndarray:
    """The identifiers of the listings that were left out, such as those for a kidney."""
    relied = [
        t
        for t in listed
        if "listing_id" in t and t.settled.relied_on & {"organ", "status", "phase"}
    ]
    given = {text for t in relied for text in t.sheet["listing_id"].cells.cast(str).drop_nulls()}
    return np.array(sorted(given - set(listings.get("listing_id", TEXT))), dtype=TEXT)


def _without_listings(parts: Sequence[Part], listings: Table, reading: Reading) -> Table:
    """The deaths among endings whose listings did not come too. Other such facts are refused."""
    problems, endings = reading.problems, _joined(parts, "endings")
    apart = endings.take(listing_of(endings, listings) < 0) if len(endings) else endings
    died = apart.get("outcome", TEXT) == Outcome.DEATH
    if len(listings):
        problems.left_out["removals of nobody among these listings"] += int((~died).sum())
    else:
        lone = [part.details for part in parts if not len(part.deaths)] + [apart.take(~died)]
        problems.refusals += [
            f"{rows['file'][0]}: has facts of listings, such as sex or removals, but no listed_on "
            "column. Give it together with the listings."
            for rows in lone
            if len(rows)
        ]
    deaths = apart.take(died)
    return (
        deaths.drop("outcome", "removed_on").assign(died_on=deaths["removed_on"])
        if len(deaths)
        else Table()
    )


def _source(tables: Sequence[CentreTable], reading: Reading) -> str:
    """The source that exported listings name, so that they are not stored a second time."""
    named = {name for t in tables if "source" in t for name in t.sheet.text("source") if name}
    if len(named) > 1:
        reading.problems.refusals.append(
            f"The listings are of several sources ({', '.join(sorted(named)[:5])}), whose "
            "identifiers may clash. Read the rows of one source at a time."
        )
    return min(named, default=DEFAULT_SOURCE)


def _followed_until(tables: Sequence[CentreTable], reading: Reading) -> date | None:
    """The extract date of exported listings. Nobody still waiting may gain follow-up by it."""
    sheets = [table.sheet for table in tables if "followed_until" in table]
    days = [sheet.dates("followed_until") for sheet in sheets]
    if reading.options.extracted_on or not sum(map(len, days)):
        return None
    last = np.fmax.reduce(np.concatenate(days))
    for sheet, until in zip(sheets, days, strict=True):
        if ((until < last) & sheet["removed_on"].cells.is_null().to_numpy()).any():
            sheet["followed_until"].refuse(
                f"some who still wait were not followed until {last}, as the others were. "
                "If they were waiting then, pass --extracted-on."
            )
    return None if np.isnat(last) else date.fromisoformat(str(last))


def _stated_day(listed: Sequence[CentreTable]) -> date | None:
    """The day on which a report says that it was made."""
    days = [day for t in listed if "extracted_on" in t for day in t.sheet.dates("extracted_on")[:1]]
    return max(filter(None, (day.item() for day in days)), default=None)


def _simulated(tables: Sequence[CentreTable], reading: Reading) -> bool | None:
    marks: set[bool] = set()
    for table in tables:
        if len(table) and ("simulated" in table or "listed_on" in table):
            marks.update(np.unique(table.sheet.yes_no("simulated") == 1).tolist())
    if len(marks) > 1:
        reading.problems.refusals.append(
            "Some rows are marked as simulated and some are not. Keep real listings apart."
        )
    return max(marks, default=False if reading.candidates else None)


def _check_kinds_agree(tables: Sequence[Table], reading: Reading) -> None:
    for name in kept_names(reading):
        columns = [table[name] for table in tables if name in table]
        if len({column.dtype for column in columns if not is_missing(column).all()}) > 1:
            reading.problems.refusals.append(
                f"{name}: has numbers in one table and text in another. Make them alike."
            )


def _check_mapping(reading: Reading) -> None:
    mapping, known = reading.mapping, set(map(key, [*COLUMNS, *kept_names(reading)]))
    for own in (mapping, *mapping.files.values()):
        reading.problems.refusals += [
            f"{mapping.file}: {name!r} is not a field, nor a column named by --keep. Correct it."
            for name in [*own.columns, *own.units, *own.values]
            if name not in known
        ]
        if own.kind not in (None, *TableKind):
            reading.problems.refusals.append(
                f"{mapping.file}: kind must be one of {', '.join(TableKind)}."
            )
    reading.problems.raise_any()
