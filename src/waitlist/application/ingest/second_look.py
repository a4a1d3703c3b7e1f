"""Questions and refusals that arise only when the effect of a delivery on the record is known."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import attrs
import numpy as np

from waitlist.application.ingest.resent import only_brings_back
from waitlist.domain.contract import Contract
from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.extract import TYPED, Extract
from waitlist.domain.fields import LABS, SI_PER_US_UNIT, UPDATE_FIELDS, recorded
from waitlist.domain.flags import jumps
from waitlist.domain.moments import UNTIMED, day_of
from waitlist.domain.questions import Choice, Question
from waitlist.domain.table import TEXT, Ints, Table, distinct, run_starts
from waitlist.domain.vocabulary import OTHER_UNIT
from waitlist.record.changes import Changes
from waitlist.record.corrections import TYPED_COLUMNS
from waitlist.record.deliveries import Deliveries
from waitlist.record.fingerprints import fingerprints, shares
from waitlist.record.identity import stems_of
from waitlist.record.lab_values import stand_in, stated_values
from waitlist.record.left_truncation import first_day_covered
from waitlist.record.links import with_identifiers
from waitlist.record.patients import join_two_people, standing_merges
from waitlist.record.placing import placed
from waitlist.record.revision import Arrival, Revision
from waitlist.record.statements import Statements
from waitlist.record.versions import alike

#: Where a value changes for fewer listings than this, those may be corrections.
_FEWEST_CHANGED = 3


@attrs.frozen(eq=False)
class Query:
    """A question, and what its proposal does besides amending the contract."""

    question: Question
    adds: Statements = attrs.field(factory=Statements)
    #: The date by which the delivery then ranks.
    ranks_on: date | None = None
    #: The proposal leaves the record as it is, so a night that gets no answer follows it.
    is_cautious: bool = False


def queries(arrival: Arrival, revision: Revision, contract: Contract) -> Iterator[Query]:
    yield from _refused_merges(revision, arrival.stored.deliveries)
    yield from _impossible_deaths(revision)
    if not len(arrival.stored.register.listings):
        yield from _left_truncation(revision, contract)
        return
    yield from _old_copy(arrival, revision)
    yield from _rising_ages(revision.changes, contract)
    yield from _changing_labs(arrival, revision, contract)
    yield from _changed_numbers(arrival, revision)
    yield from _returning_values(arrival, revision)


def _proposing(text: str, proposal: Choice, *others: Choice, about: Any = ()) -> Question:
    return Question(text, (proposal, *others), proposal, about=tuple(about))


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (" and others" if names[5:] else "")


def _refused_merges(revision: Revision, deliveries: Deliveries) -> Iterator[Query]:
    """A source's merge of two different people is stored, but has no effect."""
    changes = revision.changes
    if not len(revision.new.merges) and not changes.is_new.any():
        return
    register = changes.after.register
    for merge in _merges(revision, deliveries)[1].records():
        pair = merge["patient_id"], merge["into"]
        newcomers = register.patient[register.rows_of(changes.listings["key"][changes.is_new])]
        if merge["batch"] == revision.manifest.batch or np.isin(pair, newcomers).any():
            names = [name for one in pair for name in register.find(one)["listing_id"]]
            proposal = Choice("they stay two patients", {})
            yield Query(_proposing(_about_merge(merge), proposal, about=names))


def settled_merges(revision: Revision, deliveries: Deliveries) -> set[str]:
    """The text of the question about each merge that has since been undone, or has taken effect."""
    said, refused = _merges(revision, deliveries)
    return {*map(_about_merge, said.records())} - {*map(_about_merge, refused.records())}


def _merges(revision: Revision, deliveries: Deliveries) -> tuple[Table, Table]:
    """All that was said of merges of these patients, and those that stand but are refused."""
    after, stored = revision.changes.after, revision.stored
    said = Statements(merges=Table.concat([stored.statements.merges, revision.new.merges]))
    said = with_identifiers(stored.source, said, Statements(after.listings))
    merges = standing_merges(said.merges, deliveries.with_arriving(revision.manifest))
    if not len(merges):
        return said.merges, merges
    return said.merges, merges.take(join_two_people(merges, after.register.listings))


def _about_merge(merge: dict[str, Any]) -> str:
    return (
        f"{merge['patient_id']!r} is merged into {merge['into']!r}, but they differ in birth date "
        "and in other facts. If they are one person, mend those facts with waitlist correct, and "
        "the merge takes effect."
    )


def _impossible_deaths(revision: Revision) -> Iterator[Query]:
    """A new report of a death that leaves its patient waiting."""
    deaths, register = revision.new.deaths, revision.changes.after.register
    if not len(deaths):
        return
    row, listing = register.pairs(deaths)
    for died_on, waiting in zip(
        recorded(deaths, "died_on")[row], register.listings.take(listing).records(), strict=True
    ):
        if not waiting["removed_on"] and not died_on >= np.datetime64(waiting["listed_on"]):
            when = "with no date" if np.isnat(died_on) else f"on {died_on}, before being listed"
            text = (
                f"{waiting['listing_id']} is reported to have died {when}. If they have died, give "
                "the date with: waitlist correct"
            )
            proposal = Choice("they are still waiting", {})
            yield Query(_proposing(text, proposal, about=[waiting["listing_id"]]))


def _left_truncation(revision: Revision, contract: Contract) -> Iterator[Query]:
    listings = revision.changes.after.listings
    if contract.covers_from or not len(listings):
        return
    if day := first_day_covered(listings, revision.manifest.until):
        first = listings["listed_on"].min().item()
        text = (
            f"Listings begin on {first}, but hardly any is removed before {day}. A list that lacks "
            "those who left before some day makes waiting look safe. From when does it hold "
            "everyone?"
        )
        proposal = Choice(
            f"from {day}: earlier time is not time at risk", {"covers_from": str(day)}
        )
        always = Choice(f"from the start (covers_from = {first})", {"covers_from": str(first)})
        yield Query(_proposing(text, proposal, always))


def _old_copy(arrival: Arrival, revision: Revision) -> Iterator[Query]:
    """An undated list counts as the newest, so an old one would undo what has happened since."""
    manifest, changes, own = revision.manifest, revision.changes, arrival.said.latest_date
    if manifest.dated or not len(arrival.said.listings) or not own or own >= manifest.extracted_on:
        return
    undone = changes.restored
    if len(undone):
        was = changes.before.listings["removed_on"][changes.before.register.rows_of(undone["key"])]
        undone = undone.take(was > np.datetime64(own))
    if not len(revision.new) or only_brings_back(changes, arrival.stored):
        after = changes.after
        undone = after.listings.take(after.register.rows_of(changes.keys))
    if len(undone):
        names = undone["listing_id"].tolist()
        text = (
            f"The files have no extract date and end on {own}, but would undo later changes to "
            f"{some_of(names)}. If they are the newest, give their date with --extracted-on."
        )
        proposal = Choice(f"an old copy, of {own}: the later changes stand", {})
        yield Query(_proposing(text, proposal, about=names), ranks_on=own, is_cautious=True)


def _rising_ages(changes: Changes, contract: Contract) -> Iterator[Query]:
    if "age" in (*contract.current, *contract.at_listing) or not len(changes.listings):
        return
    now, was = changes.listings, changes.was
    aged = (recorded(now, "age") > recorded(was, "age")) & (now["listed_on"] == was["listed_on"])
    if aged.sum() >= _FEWEST_CHANGED:
        first = aged.argmax()
        text = (
            f"The age of {aged.sum():,} listings has risen, as of {now['listing_id'][first]} from "
            f"{was['age'][first]:g} to {now['age'][first]:g}. Of which day is it?"
        )
        current = Choice("on the day of the extract", {"current": ["age"]})
        at_listing = Choice('at listing (at_listing = ["age"])', {"at_listing": ["age"]})
        yield Query(_proposing(text, current, at_listing))


def _changing_labs(arrival: Arrival, revision: Revision, contract: Contract) -> Iterator[Query]:
    """Labs in a table of listings that change from one extract to the next are not of listing."""
    new, old = (said.snapshots for said in (revision.new, revision.stored.statements))
    labs = new.select(LABS).drop(*contract.current, *contract.at_listing).names
    if not labs or not len(old):
        return
    new, old = (
        rows.take((rows["draw"] == 0) & rows.filled(rows.select(labs).names)) for rows in (new, old)
    )
    listing = ["key", "listed_on"]
    changed = shares(new, old, listing) & ~shares(new, old, [*listing, *labs])
    if changed.sum() >= _FEWEST_CHANGED:
        text = (
            f"The labs in the table of listings ({', '.join(labs)}) have changed for "
            f"{changed.sum():,} listings. Of which day does this source give them?"
        )
        current = Choice("the latest, on the day of the extract", {"current": labs})
        at_listing = Choice("those of the day of listing (at_listing)", {"at_listing": labs})
        yield Query(_proposing(text, current, at_listing))


def _changed_numbers(arrival: Arrival, revision: Revision) -> Iterator[Query]:
    """A new listing that is known only by a record number, and is just like one that has gone."""
    changes, register = revision.changes, arrival.stored.register
    traits = ["birth_date", "sex", "listed_on"]
    new = changes.listings.take(changes.is_new)
    if not len(new) or len(new.select(traits).names) < len(traits):
        return
    gone = register.listings.take(~np.isin(register.listings["key"], revision.listing_keys))
    gone = gone.take(~np.isin(gone["key"], changes.listings["key"]) & np.isnan(gone["merged_into"]))
    keys = gone["key"][stems_of(gone["listing_id"]) == gone["patient_id"]]
    gone = arrival.stored.around(Statements(), keys).register.listings
    gone = gone.take(np.isin(gone["key"], keys))
    alike_ones: dict[int, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate([gone, new]):
        by_number = stems_of(rows["listing_id"]) == rows["patient_id"]
        rows = rows.take(by_number & ~np.isnat(recorded(rows, "birth_date")))
        for mark, name in zip(fingerprints(rows, traits).tolist(), rows["patient_id"], strict=True):
            alike_ones[mark][side].append(name)
    pairs = [(old[0], now[0]) for old, now in alike_ones.values() if len(old) == len(now) == 1]
    if pairs:
        shown = some_of([f"{now} for {old}" for old, now in pairs])
        text = (
            "A new record number has the birth date, sex and listing date of one that this list "
            f"lacks: {shown}. If they are two people, import "
            "both in one file. If they are one, run: waitlist merge OLD NEW"
        )
        retired, into = (np.array(names, TEXT) for names in zip(*pairs, strict=True))
        merges = Table({"patient_id": retired, "into": into}).completed({"status": TEXT})
        proposal = Choice("one patient, whose number has changed", {})
        question = _proposing(text, proposal, about=[*retired, *into])
        yield Query(question, adds=Statements(merges=merges))


def _returning_values(arrival: Arrival, revision: Revision) -> Iterator[Query]:
    """A value that a person withdrew, which comes again dated to before the withdrawal."""
    typed_values, register = (
        revision.stored.statements.typed_values,
        revision.changes.after.register,
    )
    if len(typed_values):
        typed_values = typed_values.take(
            np.isnan(typed_values["value"]) & ~np.isnan(typed_values["replaces"])
        )
    if not len(typed_values):
        return
    values = placed(
        stated_values(revision.new.where(lambda r: np.isin(r["key"], typed_values["key"]))),
        register,
    )
    values = values.take(~stand_in(values, revision.changes.before.updates))
    for typed in typed_values.records() if len(values) else ():
        same = (values["key"] == typed["key"]) & (values["test"] == typed["test"])
        same &= values["date"] <= np.datetime64(typed["said_on"])
        days = (typed_values["key"] == typed["key"]) & (typed_values["test"] == typed["test"])
        for row in values.take(
            same & ~np.isin(values["date"], typed_values["date"][days])
        ).records():
            if alike(row["value"], typed["replaces"]):
                name = register.listings["listing_id"][register.rows_of(np.array([row["key"]]))[0]]
                text = (
                    f"{name}: the {typed['test']} of {row['value']:g} that was withdrawn from "
                    f"{typed['date']} has come again for {row['date']}. If it is right for that "
                    "day, type it with: waitlist update"
                )
                again = typed | {"date": row["date"], "second": UNTIMED, "replaces": row["value"]}
                wanted = ["key", "date", "second", "typed", "said_on", "test", "replaces"]
                adds = Table.of_records([again]).select(wanted).completed(TYPED_COLUMNS)
                question = _proposing(text, Choice("it stays withdrawn", {}), about=[name])
                yield Query(question, adds=Statements(typed_values=adds), is_cautious=True)


def _results_of(lab: str, updates: Table) -> Table:
    rows = updates.select(["key", "date"]).assign(**{lab: recorded(updates, lab)})
    return rows.take(rows.filled([lab]))


def unit_jumps(extract: Extract, changes: Changes) -> Ints:
    """The keys of those whose new value of a lab jumps from their last, as if in another unit.

    Unless the unit is stated, it stops a file in which most do, and a typed number that was
    converted but is nearer to the last value if taken in US units.
    """
    before, found = changes.before.updates, []
    for lab in changes.updates.select(SI_PER_US_UNIT).names if len(before) else ():
        if not len(given := _results_of(lab, changes.updates)):
            continue
        held = _results_of(lab, before)
        given = given.take(~shares(given, held, given.names))
        if not len(given := given.take(run_starts(given["key"]))):
            continue
        last = held.pick(np.searchsorted(day_of(held), day_of(given)) - 1)
        compared = last["key"] == given["key"]
        jumped = np.flatnonzero(compared & jumps(lab, given, last))
        found.append(given["key"][jumped])
        if lab not in extract.presumed_units or extract.lenient:
            continue
        unit, si = UPDATE_FIELDS[lab].unit, OTHER_UNIT[lab]
        fallen = compared & (last[lab] / given[lab] > SI_PER_US_UNIT[lab] ** 0.5)
        if extract.format == TYPED and fallen.any():
            raise InvalidValue(
                f"Read in this source's unit, {lab} would fall from {last[lab][0]:.3g} to "
                f"{given[lab][0]:.3g} {unit}. Give the unit with the number: {unit} or {si}."
            )
        if len(jumped) > max(1, compared.sum() / 2):
            was, now = last[lab][jumped[0]], given[lab][jumped[0]]
            problem = (
                f"{lab}: {len(jumped):,} of {compared.sum():,} patients' values jump as if the "
                f"unit had changed, such as from {was:.3g} to {now:.3g} {unit}. State the unit, "
                f'with --units or in the header, as in "{lab} ({si})".'
            )
            raise BadInput([problem])
    return distinct(*found)
