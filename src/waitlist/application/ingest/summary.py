"""What an import did."""

from collections.abc import Iterator, Mapping
from datetime import date

import attrs
import numpy as np

from waitlist.application.rows import Rows
from waitlist.domain.contract import ListKind
from waitlist.domain.extract import Extract
from waitlist.domain.fields import AT_LISTING_FIELDS, FORMER_IDS, LABS, kept, recorded
from waitlist.domain.moments import moment_of
from waitlist.domain.outcomes import WAITING
from waitlist.domain.problems import Problems, ReadNotes
from waitlist.domain.table import Ints, Table, distinct, is_missing, run_starts, unequal
from waitlist.record.fingerprints import fingerprints, is_repeated, shares
from waitlist.record.identity import OWNERS
from waitlist.record.intake import is_revision
from waitlist.record.lab_values import in_doubt, stand_in, stated_values
from waitlist.record.placing import placed
from waitlist.record.revision import Arrival, Revision

_MOST_NAMED = 20
_MOMENT = [*OWNERS, "date", "second", "test"]


@attrs.frozen
class Counts:
    """Rows of one kind. `overruled` rows had a value that lost to a later one in the store."""

    new: int = 0
    changed: int = 0
    unchanged: int = 0
    overruled: int = 0

    def __str__(self) -> str:
        return f"{self.new:,} new, {self.changed:,} changed, {self.unchanged:,} unchanged"


@attrs.frozen(kw_only=True, eq=False)
class ImportSummary:
    """`batch` is None after a dry run, or when the store already knew everything."""

    batch: int | None = None
    dry_run: bool = False
    format: str
    extracted_on: date
    listings: Counts = Counts()
    updates: Counts
    #: Holds, treatments, exceptions and decisions that it added or took back.
    events: int = 0
    #: Listings and moments that lost a value.
    withdrawn: int = 0
    #: The identifiers of the listings that were waiting, and that it ended.
    ended: tuple[str, ...] = attrs.field(default=(), repr=False)
    #: Listings that had been removed and are waiting again, and patients who took another number.
    restored: int = 0
    merged: int = 0
    #: What kind of list it held, if that mattered, and how many of those waiting the list lacks.
    list_kind: ListKind | None = None
    lacking: int = 0
    #: What is wrong with each row that it held back, and each question that it went on without.
    held: tuple[str, ...] = attrs.field(default=(), repr=False)
    #: The identifiers and the keys of the listings for which it stored anything.
    changed: tuple[str, ...] = attrs.field(repr=False)
    changed_keys: Ints = attrs.field(repr=False)
    #: The keys of all that it spoke of.
    keys: Ints = attrs.field(repr=False)
    #: The identifiers of the patients who have rows in it and no listing.
    unmatched: tuple[str, ...] = attrs.field(default=(), repr=False)
    #: The listings whose row of the list differs from what stands, as after a typed correction.
    contradicted: tuple[str, ...] = attrs.field(default=(), repr=False)
    #: The listings with a new value that differs from their last by the factor between two units.
    jumped: tuple[str, ...] = attrs.field(repr=False)
    #: The date of its latest lab, new or not.
    latest_on: date | None
    notes: ReadNotes = attrs.field(factory=ReadNotes)
    #: By listing year, the share of the new listings with no value of each field.
    missingness: Rows = attrs.field(factory=Rows)

    @property
    def absent(self) -> int:
        """How many waiting listings this whole list does not hold."""
        return self.lacking if self.list_kind is ListKind.WHOLE else 0

    def __str__(self) -> str:
        return "\n".join([*self._lines(), *self._note_lines(), *self._missingness_lines()])

    def _lines(self) -> Iterator[str]:
        if self.dry_run:
            yield "Dry run: nothing was stored."
        elif self.batch is None:
            yield "Nothing was new."
        else:
            yield f"Stored batch {self.batch} ({self.format}, extracted on {self.extracted_on})."
        yield f"Listings: {self.listings}."
        yield f"Updates: {self.updates}."
        if self.events:
            yield f"Events added or taken back: {self.events:,}."
        if self.withdrawn:
            yield f"Withdrawn: {self.withdrawn:,}."
        if self.ended:
            yield f"Ended: {len(self.ended):,} listings ({_some(self.ended)})."
        if self.restored:
            yield f"Removed before, and waiting again: {self.restored:,} listings."
        if self.merged:
            yield f"Merged or renumbered: {self.merged:,} patients."
        if self.changed:
            yield f"Listings that changed: {_some(self.changed)}."
        if self.jumped:
            yield f"Check the unit, as a lab has jumped and is flagged: {_some(self.jumped)}."
        if self.unmatched:
            yield f"Patients with no listing: {_some(self.unmatched)}."
        if overruled := self.listings.overruled + self.updates.overruled:
            yield (
                f"Not applied: values in {overruled:,} rows, which a later extract or a correction "
                "contradicts. If this extract is the newer, give its date with --extracted-on."
            )
        if self.contradicted:
            yield f"Listings that stand otherwise than this list says: {_some(self.contradicted)}."
        if self.absent:
            yield f"Waiting but not in this extract, and now flagged: {self.absent:,} listings."
        elif self.lacking and self.list_kind is ListKind.PART:
            yield (
                f"Taken as part of the list, which says nothing of {self.lacking:,} others who are "
                "waiting. If it is more, pass --whole-list or --changes-only."
            )
        if self.held:
            yield "Held until someone answers (see waitlist held):"
            yield from (f"  {problem}" for problem in self.held[:_MOST_NAMED])

    def _note_lines(self) -> Iterator[str]:
        notes = self.notes
        for question in notes.accepted:
            assert question.proposal
            yield f"{question.text}\n  Accepted: {question.proposal.label}."
        for table, roles in notes.roles.items():
            read = (h if h == role else f"{h} = {role}" for h, role in roles.items())
            yield f"Read from {table}: {', '.join(read)}."
        yield from _counted("Left out", notes.left_out)
        yield from (f"  {row}" for row in notes.skipped)
        yield from _counted("Impossible values stored as missing", notes.made_missing)
        yield from _counted("Unknown codes", notes.unknown_codes)
        if notes.ignored_columns:
            yield f"Columns not stored (see --keep): {', '.join(notes.ignored_columns)}."

    def _missingness_lines(self) -> Iterator[str]:
        table = self.missingness
        gappy = [name for name in table.drop("year", "listings").names if table[name].any()]
        if gappy:
            width = max(map(len, gappy))
            yield "New listings with no value, in % by listing year:"
            yield " " * (width + 2) + "".join(f"{year:5d}" for year in table["year"])
            for name in gappy:
                cells = ("<1" if 0 < s < 0.01 else f"{100 * s:.0f}" for s in table[name])
                yield f"  {name:{width}}" + "".join(cell.rjust(5) for cell in cells)


def summarise(
    extract: Extract,
    arrival: Arrival,
    revision: Revision,
    problems: Problems,
    *,
    unmatched: set[str],
    jumped: Ints,
) -> ImportSummary:
    """The summary of an import that has not been stored yet."""
    changes, manifest = revision.changes, revision.manifest
    register, told = changes.after.register, (revision.new, arrival.repeated)

    def names(keys: Ints) -> tuple[str, ...]:
        return tuple(register.listings["listing_id"][register.rows_of(keys)].tolist())

    new, changed = int(changes.is_new.sum()), int((~changes.is_new).sum())
    unchanged = int((~np.isin(distinct(revision.listing_keys), changes.listings["key"])).sum())
    fresh = changes.moments["is_new"].astype(bool)
    dated = [rows for some in told for rows in (some.panels, some.results, some.typed_values)]
    stated = distinct(*(moment_of(rows)[rows["key"] > 0] for rows in dated if len(rows)))
    is_first = not len(arrival.stored.keys)
    former = recorded(changes.listings, FORMER_IDS)
    merged = unequal(former, recorded(changes.was, FORMER_IDS)) & ~is_missing(former)
    contradicted = _overruled_listings(arrival, revision)
    return ImportSummary(
        format=extract.format,
        extracted_on=manifest.extracted_on,
        listings=Counts(new, changed, unchanged, len(contradicted)),
        contradicted=contradicted,
        updates=Counts(
            int(fresh.sum()),
            int((~fresh).sum()),
            0 if is_first else max(len(stated) - len(fresh), 0),
            _overruled_values(arrival, revision),
        ),
        events=len(changes.events),
        withdrawn=int(changes.moments["lost"].sum()) + _withdrawn_facts(revision),
        ended=tuple(changes.ended["listing_id"].tolist()),
        restored=len(changes.restored),
        merged=len(set(changes.listings["patient_id"][merged].tolist())),
        list_kind=manifest.kind,
        changed=names(changes.keys),
        changed_keys=changes.keys,
        keys=_keys_named(arrival, revision),
        unmatched=tuple(sorted(unmatched)),
        jumped=names(jumped),
        latest_on=manifest.latest_lab,
        notes=problems.notes(extract.notes),
        missingness=_missingness(changes.listings.take(changes.is_new), changes.after.updates),
    )


def _keys_named(arrival: Arrival, revision: Revision) -> Ints:
    """A statement is filed under its patient's first listing, and may concern a later one."""
    register, filed = revision.changes.after.register, (*revision.new, *arrival.repeated)
    keys = distinct(*(rows["key"][run_starts(rows["key"])] for _, rows in filed))
    rows = register.rows_of(keys)
    theirs = np.isin(register.patient_number, register.patient_number[rows[rows >= 0]])
    return distinct(keys[keys > 0], register.listings["key"][theirs], revision.changes.keys)


def _withdrawn_facts(revision: Revision) -> int:
    """How many of the statements take back a fact of a listing, or an event."""
    listings, events = revision.new.listings, revision.new.events
    facts = listings.filled(listings.select(["withdrawn", "rejects"]).names).sum()
    return int(facts + ((events["status"] == "cancelled").sum() if len(events) else 0))


def _overruled_listings(arrival: Arrival, revision: Revision) -> tuple[str, ...]:
    """The listings whose rows of the list differ from what then stands."""
    register, said = revision.changes.after.register, arrival.said.listings
    if not len(said) or not len(revision.changes.before.listings):
        return ()
    place = register.rows_of(revision.listing_keys)
    said, standing = said.take(place >= 0), register.listings.take(place[place >= 0])
    differs = (recorded(said, "outcome") == WAITING) & ~np.isnat(standing["removed_on"])
    differs |= ~np.isnat(recorded(said, "removed_on")) & np.isnat(standing["removed_on"])
    for name in said.select(AT_LISTING_FIELDS).drop("patient_id", "age").names:
        differs |= ~is_missing(said[name]) & unequal(said[name], recorded(standing, name))
    return tuple(standing["listing_id"][differs & np.isnan(standing["merged_into"])].tolist())


def _overruled_values(arrival: Arrival, revision: Revision) -> int:
    """At how many moments a lab that it gives does not then stand."""
    changes, said = revision.changes, arrival.said
    if not len(changes.before.updates) or not (len(said.panels) or len(said.results)):
        return 0
    keys = changes.after.listings["key"]
    told = revision.new + arrival.repeated_under(keys)
    told = attrs.evolve(told, panels=in_doubt(told.panels, changes.after.updates))
    values = placed(stated_values(told).drop("key"), changes.after.register)
    lost = values.take(~stand_in(values, changes.after.updates))
    if len(lost) and len(told.results):
        # One that the delivery itself corrects or cancels has not lost to anything else.
        moment = fingerprints(told.results, _MOMENT)
        contested = shares(lost, told.results.take(is_repeated(moment)), _MOMENT)
        revised = shares(lost, told.results.take(is_revision(told.results)), ["reference", "test"])
        lost = lost.take(~contested & ~(revised & lost.filled(lost.select(["reference"]).names)))
    return len(distinct(moment_of(lost))) if len(lost) else 0


def _missingness(listings: Table, updates: Table) -> Rows:
    """By listing year, the share of `listings` that lack each field, or each lab in `updates`."""
    if not len(listings):
        return Rows()
    years, year = np.unique(listings["listed_on"].astype("datetime64[Y]"), return_inverse=True)
    counts = np.bincount(year)
    fields = listings.select([*AT_LISTING_FIELDS, *kept(listings.names)]).drop("patient_id")
    lacking = {name: is_missing(column) for name, column in fields.columns.items()}
    for lab in LABS:
        lacking[lab] = ~np.isin(listings["key"], updates["key"][~np.isnan(recorded(updates, lab))])
    shares = {name: np.bincount(year, lacks) / counts for name, lacks in lacking.items()}
    shares = {name: share for name, share in shares.items() if name not in ("year", "listings")}
    return Rows({"year": years.astype(int) + 1970, "listings": counts, **shares})


def _some(names: tuple[str, ...]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _counted(title: str, counts: Mapping[str, int]) -> Iterator[str]:
    if counts:
        yield f"{title}:"
        yield from (f"  {count:,} {reason}" for reason, count in counts.items())
