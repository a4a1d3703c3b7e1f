"""The one way in which facts are stored, whether a file, a feed or a person gave them."""

from collections.abc import Mapping, Sequence
from datetime import date

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.ingest import held, manifests, mistaken, screening
from waitlist.application.ingest.kept import with_settled_kinds
from waitlist.application.ingest.resent import as_heard_before
from waitlist.application.ingest.screening import Screen
from waitlist.application.ingest.second_look import queries, unit_jumps
from waitlist.application.ingest.summary import ImportSummary, summarise
from waitlist.application.ingest.vanished import vanished
from waitlist.domain.contract import Contract, ListKind
from waitlist.domain.errors import BadInput
from waitlist.domain.extract import NOT_IMPORTS, TYPED, Extract
from waitlist.domain.fields import Kind, recorded
from waitlist.domain.table import Table, copies, distinct
from waitlist.record.deliveries import rank
from waitlist.record.manifest import Manifest
from waitlist.record.ports import Facts, NewBatch
from waitlist.record.revision import Arrival, Revision, Stored, revise
from waitlist.record.statements import Statements


@attrs.define(eq=False)
class Import:
    """One delivery on its way into the record, under the store's write lock.

    `extract` says what the delivery is, and `said` holds its statements.
    """

    facts: Facts
    extract: Extract
    said: Statements
    today: date
    screen: Screen = attrs.field(factory=Screen)
    #: Earlier batches, each with the `extracted_on` and `until` that it should have had.
    redates: Mapping[int, tuple[date, date]] = attrs.field(factory=dict)
    #: The `id` of each held row that it tries again. It is then no list of its own.
    retried: Sequence[int] = ()
    #: What is stored about its patients, if that has been read already.
    known: Stored | None = None

    contract: Contract = attrs.field(init=False)
    manifest: Manifest = attrs.field(init=False)
    stored: Stored = attrs.field(init=False)
    _stored_contract: Contract = attrs.field(init=False)

    def run(self, *, dry_run: bool = False) -> ImportSummary:
        """Store whatever it adds or changes, all of it or none."""
        facts, extract, screen = self.facts, self.extract, self.screen
        source, simulated = extract.source, self._is_simulated()
        self._stored_contract = facts.contract(source)
        self.contract = manifests.declared(
            extract, extract.contract or self._stored_contract, self.today
        )

        said = screening.with_possible_dates(self.said, self.today, screen)
        barred: dict[str, str] = {}
        if self._is_delivered:
            said, barred = screening.without_erased(said, facts, source, screen)
        self.said, kinds = with_settled_kinds(said, facts, screen, typed=not self._is_delivered)
        self.stored = self.known or Stored.about(self.said, facts, source, extract.people)
        arrival, revision, lacking = self._delivered() if self._is_delivered else self._typed()
        awaited = held.listings_held(extract, screen)
        unmatched = mistaken.report_unmatched(revision.unmatched, self.stored, awaited, screen)
        screen.raise_any()
        jumped = unit_jumps(extract, revision.changes)

        waiting = held.held_rows(extract, screen, self.manifest.extracted_on)
        waiting = held.worth_holding(waiting, facts, source, revision.changes.after.register)
        may_settle = self._is_delivered or len(revision.changes.listings) or len(self.said.merges)
        held_before = facts.held(source) if may_settle else waiting
        still_open = held.not_discarded(waiting, held_before)
        summary = summarise(extract, arrival, revision, screen, unmatched=unmatched, jumped=jumped)
        summary = attrs.evolve(summary, lacking=lacking, held=held.problems_of(still_open))
        if dry_run:
            return attrs.evolve(summary, dry_run=True)

        number = self._append(revision, kinds, simulated) if self._is_news(revision) else None
        if barred:
            facts.bar(source, list(barred.values()), list(barred))
        settled = distinct(
            held.settled(held_before, waiting, arrival, self.retried, is_nightly=screen.hold)
            if self._is_delivered
            else np.empty(0, np.int64),
            held.lapsed(held_before, revision, self.stored.deliveries, amended=self._is_retimed),
        )
        if len(new := held.newly_held(waiting, held_before)) or len(settled):
            facts.hold(source, new, settled)
        counts = {name: len(getattr(revision.changes, name)) for name in ("listings", "updates")}
        log.info("ingested", batch=number, **counts)
        return attrs.evolve(summary, batch=number)

    def _append(self, revision: Revision, kinds: Mapping[str, Kind], simulated: bool) -> int:
        changes, reason = revision.changes, self.extract.reason
        reasons = {"key": changes.keys, "reason": copies(reason, len(changes.keys))}
        return self.facts.append(
            NewBatch(
                source=self.extract.source,
                format=self.extract.format,
                simulated=simulated,
                manifest=revision.manifest,
                statements=revision.new.map(lambda rows: rows.drop("file", "line")),
                links=revision.links,
                identities=revision.identities,
                kept=kinds,
                listings=changes.listings,
                updates=changes.updates,
                events=changes.events,
                reasons=Table(reasons if reason else {}),
                contract=self.contract if self.contract != self._stored_contract else None,
                redates=self.redates,
            )
        )

    @property
    def _is_delivered(self) -> bool:
        return self.extract.format not in NOT_IMPORTS

    def _typed(self) -> tuple[Arrival, Revision, int]:
        """What a person says needs no questions."""
        self.manifest = Manifest(batch=self.stored.numbers.batch, extracted_on=self.today)
        self.screen.raise_any()
        return *self._revised(), 0

    def _delivered(self) -> tuple[Arrival, Revision, int]:
        """The effect of a source's statements, after any answers; and how many its list lacks."""
        extract, screen, stored = self.extract, self.screen, self.stored
        arrival = Arrival(self.said, stored)
        said = mistaken.without_other_people(
            arrival, extract.people, screen, lenient=extract.lenient, retried=bool(self.retried)
        )
        said = screening.with_possible_listings(said, screen)
        if len(said) != len(self.said):
            self.said, arrival = said, Arrival(said, stored)
        self.manifest = manifests.dated(extract, self.said, stored, self.today, screen)

        # A row that was skipped may be any result, so none can be said to have vanished.
        skipped = extract.notes.skipped or screen.skipped
        if len(stored.keys) and not self.retried and not skipped:
            rows = held.held_rows(extract, screen, self.today)
            rows = rows.take(rows["form"] != held.QUESTION)
            gone, self.manifest = vanished(arrival, self.manifest, self.contract, rows, screen)
            arrival = Arrival(self.said + gone, stored) if len(gone) else arrival
        arrival = as_heard_before(arrival, self.manifest)
        self.said = arrival.said
        arrival, revision = self._revised(arrival)
        if self._asked(arrival, revision):
            arrival, revision = self._revised()
        if self.retried:
            return arrival, revision, 0

        keys = distinct(
            revision.listing_keys, held.listing_keys(held.listings_held(extract, screen), stored)
        )
        manifest, lacking = manifests.listed(extract, revision, keys, stored, self.contract, screen)
        self.contract = screen.amended(self.contract)
        if manifest.kind is ListKind.WHOLE and self._is_overtaken:
            # Who had left a whole list by its date decides whether a later listing is a new one.
            self.manifest = manifest
            arrival, revision = self._revised(everyone=True)
        return arrival, attrs.evolve(revision, manifest=manifest), lacking

    def _revised(
        self, arrival: Arrival | None = None, *, everyone: bool = False
    ) -> tuple[Arrival, Revision]:
        """Derive what would stand, without any row that would leave its listing impossible."""
        arrival = arrival or Arrival(self.said, self.stored)
        everyone |= self._is_retimed or bool(self.redates)
        revision = revise(
            arrival, self.manifest, self.contract, everyone=everyone, redates=self.redates
        )
        listings = revision.changes.listings
        for rule, broken in screening.broken_rules(listings):
            rows, after = self.said.listings, revision.changes.after.register
            place = after.place_of(rows)
            faulty = np.isin(place, after.rows_of(listings["key"][broken]))
            faulty |= np.isin(revision.listing_keys, listings["key"][broken])
            if not faulty.any() or not self._is_delivered:
                raise BadInput([f"{listings['listing_id'][broken][0]}: {rule}."])
            standing = recorded(after.listings, rule.field)[place]
            shown = rows if rule.field in rows else rows.assign(**{rule.field: standing})
            self.screen.reject("listings", shown, faulty, rule.field, rule.fault, rule.fix)
            self.screen.raise_any()
            self.said = attrs.evolve(self.said, listings=rows.take(~faulty))
            return self._revised(everyone=everyone)
        possible = screening.within_a_lifetime(self.said, revision.changes, self.screen)
        if len(possible) < len(self.said):
            self.screen.raise_any()
            self.said = possible
            return self._revised(everyone=everyone)
        return arrival, revision

    def _asked(self, arrival: Arrival, revision: Revision) -> bool:
        """Ask what the effect calls for, and say whether the answers change that effect."""
        if self.extract.format == "objects":
            return False
        matters = False
        for query in queries(arrival, revision, self.contract):
            answer = self.screen.ask(query.question, postpone=self.screen.hold)
            if not query.ranks_on:
                self.screen.lasting[query.question.text] = query.adds.merges
            if answer or (query.is_cautious and self.screen.hold):
                self.said += query.adds
                if query.ranks_on:
                    self.manifest = self.manifest.redated(query.ranks_on, query.ranks_on)
                matters |= len(self.stored.register.listings) > 0
        self.contract = self.screen.amended(self.contract)
        return matters

    @property
    def _is_retimed(self) -> bool:
        """Whether the contract now gives another day to some field."""
        new, old = ((c.current, c.at_listing) for c in (self.contract, self._stored_contract))
        return new != old

    @property
    def _is_overtaken(self) -> bool:
        return any(rank(other) > rank(self.manifest) for other in self.stored.deliveries.lists)

    def _is_news(self, revision: Revision) -> bool:
        if revision.changes or self.redates or self.contract != self._stored_contract:
            return True
        if self.extract.format == TYPED:
            return False
        return bool(len(revision.new)) or manifests.says_more(revision.manifest, self.stored)

    def _is_simulated(self) -> bool:
        stored, given = self.facts.simulated(), self.extract.simulated
        if None not in (stored, given) and stored != given:
            has, are = ("simulated", "real") if stored else ("real", "simulated")
            raise BadInput(
                [f"This store holds {has} listings and these are {are}; use another database."]
            )
        return bool(stored or given)
