"""Importing what a source delivers, answering its questions, and mending a delivery's date."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import attrs
import numpy as np

from waitlist.application.ingest import held
from waitlist.application.ingest.screening import Screen
from waitlist.application.ingest.storing import Import
from waitlist.application.ingest.summary import ImportSummary
from waitlist.application.rows import Rows
from waitlist.application.workspace import Workspace
from waitlist.domain.contract import Contract
from waitlist.domain.errors import BadInput, InvalidValue, NotFound
from waitlist.domain.extract import ANSWER, DEFAULT_SOURCE, REDATED, REGISTRY_SOURCES, Extract
from waitlist.domain.moments import HAPPENED_ON
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.questions import DISCARDED
from waitlist.domain.table import Table
from waitlist.record.intake import statements_in
from waitlist.record.ports import Facts
from waitlist.record.statements import Statements


def import_inputs(
    work: Workspace,
    inputs: Sequence[object],
    given: ReadOptions,
    *,
    covers_from: date | None = None,
    changes_only: bool | None = None,
    reason: str | None = None,
    dry_run: bool = False,
) -> ImportSummary:
    """Read the inputs by their source's contract, and store them."""
    work.progress("Importing", 0, 2)
    sources = [given.source] if given.source else [DEFAULT_SOURCE, *REGISTRY_SOURCES]
    with work.store.facts(dry_run=True) as facts:
        contracts = {source: facts.contract(source) for source in sources}
    given = attrs.evolve(
        given, contract=contracts[sources[0]], contracts=contracts, today=work.adapters.today()
    )
    extract = work.extract(inputs, given)
    contract = contracts.get(extract.source, given.contract)
    extract = attrs.evolve(
        extract,
        covers_from=covers_from or extract.covers_from,
        changes_only=extract.changes_only if changes_only is None else changes_only,
        reason=reason or extract.reason,
        contract=None if extract.contract == contract else extract.contract,
    )
    work.progress("Importing", 1, 2)
    with work.store.facts(dry_run=dry_run) as facts:
        summary = _imported(facts, extract, given).run(dry_run=dry_run)
        may_apply = summary.listings.new or facts.contract(extract.source) != contract
        if may_apply and not dry_run:
            _apply_held(work, facts, extract.source, given)
    work.progress("Importing", 2, 2)
    return summary


def _imported(facts: Facts, extract: Extract, given: ReadOptions) -> Import:
    assert given.today
    said, left_out = statements_in(extract)
    screen = Screen(
        skip_bad=given.skip_bad or extract.lenient,
        accept=given.accept,
        hold=given.hold,
        most_skipped=10,
        left_out=left_out,
    )
    return Import(facts, extract, said, given.today, screen)


def answer(
    work: Workspace,
    given: ReadOptions,
    discard: Sequence[int],
    only: Sequence[int] | None,
    reason: str | None,
) -> list[ImportSummary]:
    """Amend a source's contract, and apply the held rows that can now be read.

    The answer is to every held question, or to those with the ids in `only`.
    """
    source, today = given.source or DEFAULT_SOURCE, work.adapters.today()
    with work.store.together(create=False), work.store.facts() as facts:
        waiting, contract = facts.held(source), facts.contract(source)
        if unknown := {*discard, *(only or ())} - set(waiting["id"].tolist()):
            raise NotFound(
                f"No row {min(unknown)} is held. To see those that are, run: waitlist held"
            )
        answered = np.isin(waiting["id"], discard)
        dropped = held.as_discarded(waiting.take(answered))
        questions, merges = (waiting["form"] == held.QUESTION) & ~answered, Table()
        if only is not None:
            questions &= np.isin(waiting["id"], only)
        if given.accept:
            mapping, merges = held.proposed(waiting.take(questions))
            contract, answered = contract.amended(mapping), answered | questions
        if given.mapping:
            answered = answered | (questions & ~held.last_for_a_patient(waiting))
            contract = work.adapters.reader.contract(attrs.evolve(given, contract=contract))
        facts.hold(source, dropped, waiting["id"][answered])

        extract = Extract(source=source, format=ANSWER, contract=contract, reason=reason)
        summary = Import(facts, extract, Statements(merges=merges), today).run()
        given = attrs.evolve(given, today=today)
        applied = _apply_held(work, facts, source, given, reason, only if given.accept else None)
    return [summary, *applied] if summary.batch or not applied else applied


def _apply_held(
    work: Workspace,
    facts: Facts,
    source: str,
    given: ReadOptions,
    reason: str | None = None,
    only: Sequence[int] | None = None,
) -> list[ImportSummary]:
    """Each night's rows are stored as of that night. One that still fails is held again."""
    waiting, summaries = facts.held(source), []
    waiting = waiting.take((waiting["form"] != held.QUESTION) & (waiting["problem"] != DISCARDED))
    if only is not None:
        waiting = waiting.take(np.isin(waiting["id"], only))
    for day in np.unique(waiting["extracted_on"]):
        rows = waiting.take(waiting["extracted_on"] == day)
        options = ReadOptions(
            source=source,
            extracted_on=day.item(),
            contract=facts.contract(source),
            today=given.today,
            accept=given.accept,
            preliminary=given.preliminary,
            hold=True,
        )
        extract = Extract(source=source, extracted_on=day.item())
        if len(cells := rows.take(rows["form"] == held.CELLS)):
            try:
                extract = work.adapters.reader.read([cells], options)
            except BadInput:
                continue  # They stay held, and must not stop the import or the answer.
        statements, people = held.statements_held(rows)
        extract = attrs.evolve(extract, reason=reason, simulated=None, people=people)
        again = _imported(facts, extract, options)
        again.said += statements
        again.retried = rows["id"].tolist()
        summaries.append(again.run())
    return summaries


def redate(work: Workspace, batch: int, day: date, reason: str | None) -> ImportSummary:
    """Give an import the extract date that it should have had."""
    with work.store.together(create=False), work.store.facts() as facts:
        found = work.store.batches([batch])
        if not found:
            raise NotFound(f"There is no batch {batch}. To see the imports, run: waitlist imports")
        if not found[0].is_import:
            raise InvalidValue(f"Batch {batch} is not an import, and so has no extract date.")
        source, wrong = found[0].source, found[0].extracted_on
        # An undated delivery counts as the newest, so later ones have taken over the wrong date.
        since = (one for one in work.store.batches() if one.is_import and one.id > batch)
        alike = [one.id for one in since if (one.source, one.extracted_on) == (source, wrong)]
        redates = {
            later.batch: (max(day, later.latest_lab or day),) * 2
            for later in facts.deliveries(source).numbered(np.array(alike, int)).values()
            if not later.dated
        }
        extract = Extract(source=source, format=REDATED, reason=reason)
        redates[batch] = (day, day)
        summary = Import(facts, extract, Statements(), work.adapters.today(), redates=redates).run()
        if (latest := _latest_standing_fact(facts, source, batch)) and latest > day:
            raise InvalidValue(
                f"Batch {batch} tells of {latest}, so it cannot have been extracted on {day}. Give "
                "that day or a later one, or first correct or withdraw what is wrongly dated."
            )
        return summary


def _latest_standing_fact(facts: Facts, source: str, batch: int) -> date | None:
    """The last day that a batch told of, on which the record of those patients still has a fact.

    A mistyped date that has since been mended is often why the batch was misdated.
    """
    listings = facts.identities(source)
    if not len(listings):
        return None
    repeats = facts.deliveries(source).numbered(np.array([batch]))[batch].repeats
    said = facts.statements(listings["key"])
    said = said.where(lambda rows: (rows["batch"] == batch) | repeats.holds(rows["serial"]))
    keys = said.filed_under

    def days_in(tables: Iterable[Table]) -> set[date]:
        columns = (days for rows in tables for days in rows.select(HAPPENED_ON).columns.values())
        return {day for days in columns for day in np.unique(days).tolist() if day}

    standing = (
        listings.take(np.isin(listings["key"], keys)),
        facts.updates(keys),
        facts.events(keys),
    )
    return max(days_in(rows for _, rows in said) & days_in(standing), default=None)


def contract_of(work: Workspace, source: str | None, version: int | None) -> Contract:
    work.store.require()
    return work.store.contract(source or DEFAULT_SOURCE, version)


def list_imports(work: Workspace) -> Rows:
    """The dates are those that hold after any `redate`."""
    rows: list[dict[str, Any]] = []
    with work.store.facts(dry_run=True) as facts:
        batches = [batch for batch in work.store.batches() if batch.is_import]
        for source in dict.fromkeys(batch.source for batch in batches):
            own = [batch for batch in batches if batch.source == source]
            manifests = facts.deliveries(source).numbered(np.array([batch.id for batch in own]))
            rows += [
                {
                    "batch": batch.id,
                    "source": source,
                    "format": batch.format,
                    "extracted_on": manifests[batch.id].extracted_on,
                    "list": manifests[batch.id].kind and str(manifests[batch.id].kind),
                    "made_by": batch.stamp.by,
                    "made_at": batch.stamp.at.isoformat(timespec="seconds"),
                }
                for batch in own
            ]
    return Rows.of_records(sorted(rows, key=lambda row: row["batch"]))
