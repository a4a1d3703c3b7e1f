"""What a delivery is: its date, and whether its list is whole. What nobody has said is asked."""

from datetime import date
from operator import attrgetter

import attrs
import numpy as np

from waitlist.application.ingest.screening import Screen
from waitlist.domain.contract import Contract, ListKind
from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract
from waitlist.domain.fields import LISTING_FIELDS, kept
from waitlist.domain.moments import HAPPENED_ON
from waitlist.domain.questions import Choice, Question
from waitlist.domain.table import Ints, Table
from waitlist.record.follow_up import are_listed, follow_up
from waitlist.record.lab_values import latest_lab
from waitlist.record.manifest import KeySet, Manifest
from waitlist.record.revision import Revision, Stored
from waitlist.record.statements import Statements

#: The last date of some files is asked about if the gap before it is this many times the five
#: gaps before that, and at least this many days.
_TIMES_THE_USUAL_GAP, _LEAST_GAP = 6, 28
#: Fewer dates than this show no usual gap.
_FEWEST_DATES = 12

_OF_LISTS = {
    ListKind.WHOLE: "the whole list: those that it lacks are flagged, and followed no further",
    ListKind.CHANGES: "all that changed: those that it lacks are followed up to its date",
    ListKind.PART: "part of the list: it says nothing of the others",
}


def declared(extract: Extract, contract: Contract, today: date) -> Contract:
    """The contract, with what the import's options say of every later delivery too."""
    if extract.extracted_on and extract.extracted_on > today:
        raise BadInput([f"The extract date {extract.extracted_on} is in the future."])
    if extract.covers_from and extract.covers_from > (extract.extracted_on or today):
        raise BadInput([f"The extract cannot cover from {extract.covers_from}, after its date."])
    return attrs.evolve(
        contract,
        list=contract.list or _stated_kind(extract),
        covers_from=extract.covers_from or contract.covers_from,
    )


def _stated_kind(extract: Extract) -> ListKind | None:
    if extract.changes_only is None:
        return None
    return ListKind.CHANGES if extract.changes_only else ListKind.WHOLE


def dated(
    extract: Extract, said: Statements, stored: Stored, today: date, screen: Screen
) -> Manifest:
    """A stated date is believed. Without one, a delivery is the newest, and of its latest fact."""
    about = Manifest(
        batch=stored.numbers.batch,
        extracted_on=extract.extracted_on or today,
        fields=tuple(said.listings.select([*LISTING_FIELDS, *kept(said.listings.names)]).names),
        latest_lab=latest_lab(said),
    )
    if extract.extracted_on:
        return about
    if len(said.listings):
        own = _latest_believed(said, screen) or today
        last = stored.deliveries.lists[-1] if stored.deliveries.lists else None
        restates = (stored.register.place_of(said.listings) >= 0).any()
        reached = last.extracted_on if last else None
        until = max(own, last.until) if last and restates else own
    else:
        own = until = said.latest_date or today
        reached = stored.facts.latest_date(stored.source)
    # Only labs date a delivery well enough for a status that has no date of its own.
    is_dated = reached is None or (about.latest_lab is not None and own > reached)
    return attrs.evolve(
        about,
        extracted_on=max(own, reached or own),
        dated=False,
        until=until,
        snapshot_on=own if is_dated else today,
    )


def _latest_believed(said: Statements, screen: Screen) -> date | None:
    """The latest date, unless it lies so far beyond the rest that it is asked about."""
    dates = [rows[n] for _, rows in said for n in rows.select(HAPPENED_ON).drop("died_on").names]
    numbers = np.concatenate([days[~np.isnat(days)].astype(np.int64) for days in dates])
    if not len(numbers):
        return None
    days = np.flatnonzero(np.bincount(numbers - numbers.min())) + numbers.min()
    if len(days) < _FEWEST_DATES:
        return said.latest_date
    if days[-1] - days[-2] <= max(_TIMES_THE_USUAL_GAP * (days[-2] - days[-7]), _LEAST_GAP):
        return said.latest_date
    before, last = (np.datetime64(int(day), "D").item() for day in days[-2:])
    proposal = Choice(f"follow the listings up to {before}", {})
    text = (
        f"The files have no extract date, and their latest date, {last}, lies far beyond all "
        f"others, which end on {before}. If it is right, give it with --extracted-on."
    )
    screen.ask(Question(text, (proposal,), proposal), postpone=screen.hold)
    return before


def listed(
    extract: Extract,
    revision: Revision,
    keys: Ints,
    stored: Stored,
    contract: Contract,
    screen: Screen,
) -> tuple[Manifest, int]:
    """The manifest with the `keys` of its list and its kind; and how many waiting it lacks."""
    kind, changed = _stated_kind(extract), revision.changes.listings
    has_a_list = len(keys) or ("listed_on" in extract.listings and extract.format != "objects")
    if not len(keys) and (kind or (has_a_list and contract.list)) != ListKind.CHANGES:
        return revision.manifest, 0

    manifest = attrs.evolve(revision.manifest, listed=KeySet.of(keys))
    expected = _expected(stored, manifest.extracted_on)
    lacking = expected.take(~are_listed(expected, manifest))
    found = are_listed(changed, manifest) | ~np.isnan(changed["merged_into"])
    lacking = lacking.take(~np.isin(lacking["key"], changed["key"][found]))
    if kind is None:
        is_part = 2 * len(lacking) > len(expected) or extract.format == "objects"
        if contract.list in (ListKind.CHANGES, ListKind.PART):
            kind = contract.list
        elif len(lacking) and is_part:
            kind = ListKind.PART
        elif contract.list or not len(lacking):
            kind = ListKind.WHOLE
        else:
            answer = screen.ask(_which_kind(lacking, len(expected)), postpone=screen.hold)
            kind = ListKind.WHOLE if answer else ListKind.PART
    return attrs.evolve(manifest, kind=kind), len(lacking)


def _expected(stored: Stored, day: date) -> Table:
    """The listings that were waiting on a day, and that no whole list had dropped by then."""
    register = (
        stored.register.listings if stored.is_whole else stored.facts.identities(stored.source)
    )
    if not len(register):
        return Table({"key": np.empty(0, np.int64)})
    on = np.datetime64(day)
    waiting = register.take((register["listed_on"] <= on) & ~(register["removed_on"] <= on))
    earlier = [m for m in reversed(stored.deliveries.lists) if m.extracted_on <= day]
    return waiting.take(np.isnat(follow_up(waiting, earlier)[1]))


def _which_kind(lacking: Table, expected: int) -> Question:
    choices = tuple(Choice(label, {"list": kind.value}) for kind, label in _OF_LISTS.items())
    text = (
        f"This list lacks {len(lacking):,} of the {expected:,} listings that were waiting, such as "
        f"{', '.join(lacking['listing_id'][:3])}. What do this source's lists hold?"
    )
    return Question(text, choices, choices[0], about=tuple(lacking["listing_id"].tolist()))


def says_more(manifest: Manifest, stored: Stored) -> bool:
    """Whether a delivery that changes nothing is worth a batch, for its date or whom it lists."""
    if manifest.dated and manifest.repeats:
        return True
    if not manifest.is_list and not manifest.complete:
        return False
    others = [m for m in stored.deliveries.extracts if m.is_list or m.complete]
    if not manifest.dated:  # it then outranks those of its date
        others = [m for m in others if m.extracted_on == manifest.extracted_on][-1:]
    told = attrgetter("extracted_on", "until", "listed", "kind", "complete", "measured")
    return told(manifest) not in map(told, others)
