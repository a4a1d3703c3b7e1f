"""Choosing, among a table's identifiers, those that tie it to the other tables of its source."""

from collections.abc import Sequence

import attrs
import polars as pl

from waitlist.domain.source import SourceProfile
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.cells import distinct
from waitlist_adapters.readers.centre.contents import ColumnSample
from waitlist_adapters.readers.centre.headers import Rank
from waitlist_adapters.readers.centre.survey import OWNERS, Found, Survey, TableKind


def link(surveys: Sequence[Survey], profile: SourceProfile) -> None:
    """Settle each table's `listing_id` and `patient_id`."""
    listings = [survey for survey in surveys if survey.kind is TableKind.LISTINGS]
    known = {
        role: {
            key(t.columns[role])
            for t in profile.tables
            if t.kind == TableKind.LISTINGS and role in t.columns
        }
        for role in OWNERS
    }
    for survey in sorted(surveys, key=lambda survey: survey not in listings):
        others = [other for other in surveys if other is not survey]
        if offered := survey.identifiers():
            survey.found["patient_id"] = max(
                offered, key=lambda found: _preference(found, others, known["patient_id"])
            )
        if not survey.has_any(*OWNERS):
            _by_headers_elsewhere(survey, others, known)
        if survey in listings:
            for role in filter(survey.__contains__, OWNERS):
                known[role].add(key(survey[role].header))
            continue
        if not survey.has_any(*OWNERS):
            _by_values_in(survey, listings)
        if not survey.has_any(*OWNERS):
            _by_a_shared_key(survey, listings)
        if survey.has_all(*OWNERS) and (own := survey.found["listing_id"]).rank <= Rank.LOOSE:
            # Among results an "id" may number the rows, and an episode be a stay in hospital.
            of_listings = key(own.column.header) in known["listing_id"] - {"id"}
            if survey.kind is TableKind.RESULTS or not of_listings:
                del survey.found["listing_id"]
                survey.ties.pop("listing_id", None)
        if "patient_id" in survey:
            _translate(survey, listings)


def _preference(found: Found, others: Sequence[Survey], known: set[str]) -> tuple[object, ...]:
    header = key(found.column.header)
    shared = any(header in map(key, other.contents.headers) for other in others)
    is_mrn = found.column.says("mrn|medical|hospital")
    sure = found.rank if found.rank >= Rank.OWN else 0
    return found.rank is Rank.MAPPED, header in known, sure, shared, is_mrn, found.rank, header


def _by_headers_elsewhere(
    survey: Survey, others: Sequence[Survey], known: dict[str, set[str]]
) -> None:
    """An unknown header identifies the listings if every other table has it, with their values."""
    for column in survey.unread:
        header = key(column.header)
        role = next((role for role in OWNERS if header in known[role]), None)
        twins = [c for other in others for c in other.unread if key(c.header) == header]
        if not role and survey.kind is TableKind.LISTINGS and _may_identify(column):
            nearly_unique = column.cells.n_unique() > 0.7 * len(column.cells)
            if twins and nearly_unique and all(_are_among(twin, column) for twin in twins):
                role = "patient_id"
        if role and role not in survey and not survey.declines(role):
            survey.found[role] = Found(column, Rank.BY_VALUES)


def _by_values_in(survey: Survey, listings: Sequence[Survey]) -> None:
    """Take the one column whose values are the listings' identifiers."""
    for role in reversed(OWNERS):
        held = [table[role] for table in listings if role in table]
        fitting = [
            c for c in survey.unread if _may_identify(c) and any(_are_among(c, h) for h in held)
        ]
        if len(fitting) == 1 and min(map(len, fitting[0].counts)) > 2:
            survey.found[role] = Found(fitting[0], Rank.BY_VALUES)
            return


def _by_a_shared_key(survey: Survey, listings: Sequence[Survey]) -> None:
    """A column that tells new listings apart, and that this table has too, is their identifier."""
    for table in (t for t in listings if not t.before and not t.declines("listing_id")):
        for theirs in () if "listing_id" in table else filter(_may_identify, table.unread):
            own = [c for c in survey.unread if key(c.header) == key(theirs.header)]
            unique = theirs.cells.is_unique().all() and theirs.says("id|key|ref|code")
            if own and unique and _are_among(own[0], theirs):
                table.found["listing_id"] = Found(theirs, Rank.BY_VALUES)
                survey.found["listing_id"] = Found(own[0], Rank.BY_VALUES)
                return


def _translate(survey: Survey, listings: Sequence[Survey]) -> None:
    """Turn a patient's other identifier, which the listings also give, into the stored one."""
    own = survey.found["patient_id"]
    for table in (table for table in listings if "patient_id" in table):
        for other in table.unread:
            if key(other.header) == key(own.column.header):
                stored = table["patient_id"].cells.cast(pl.String)
                stored_as = dict(zip(other.cells.cast(pl.String), stored, strict=True))
                codes, texts = distinct(own.column.cells)
                # One that the listings lack must not pass for somebody's stored identifier.
                meant = [stored_as.get(text, f"{other.header} {text}") for text in texts]
                cells = pl.Series([*meant, None], dtype=pl.String).gather(codes)
                survey.translates["patient_id"] = attrs.evolve(own.column, cells=cells)
                return


def _may_identify(column: ColumnSample) -> bool:
    return (
        bool(column.counts)
        and not column.has_dates
        and " " not in "".join(column.counts).strip(" 0123456789")
    )


def _are_among(column: ColumnSample, identifiers: ColumnSample) -> bool:
    held = set(identifiers.cells.cast(pl.String))
    return column.share(held.__contains__) > 0.5
