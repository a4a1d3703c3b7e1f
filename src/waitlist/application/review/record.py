"""The audit extract: all that was ever stored about one listing, as data and as a page."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from typing import Any

import attrs
import numpy as np

from waitlist.application.audit import stored_forecasts
from waitlist.application.review.sources import origins
from waitlist.application.rows import Rows
from waitlist.application.wording import number, percent
from waitlist.domain.extract import UNTIMED
from waitlist.domain.fields import BOOKKEEPING, LABS
from waitlist.domain.ports.pages import Block, Cell, Page, Section, TextTable
from waitlist.domain.ports.store import Store
from waitlist.domain.review.inputs import label, value_in_words
from waitlist.domain.table import DATE, TEXT, Table


@attrs.frozen(eq=False)
class Record:
    """One listing's whole record."""

    listing_id: str
    simulated: bool
    #: Each value `recorded`, `corrected` or `withdrawn`, with its batch. Listing facts are undated.
    facts: Rows
    #: Every forecast given, with its inputs.
    forecasts: Rows


def record(store: Store, listing_id: str, key: int) -> Record:
    listing, updates = store.versions(key)
    draws = groupby(updates.records(), lambda row: (row["date"], row["second"], row["draw"]))
    edits = [
        *_edits(list(listing.records())),
        *(e for _, rows in draws for e in _edits(list(rows))),
    ]
    kinds: dict[str, Any] = {"date": DATE, "batch": np.int64}
    facts = {name: np.array([e[name] for e in edits], kinds.get(name, TEXT)) for name in edits[0]}
    batches = store.batches()
    return Record(
        listing_id,
        batches[0].simulated,
        Rows(facts | {"origin": origins(facts["batch"], batches)}),
        stored_forecasts(store, keys=np.array([key])),
    )


def _edits(versions: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """How each version of one row differs from the one before."""
    for before, after in zip([{}, *versions], versions, strict=False):
        second = after.get("second", UNTIMED)
        for name in (n for n in after if n not in BOOKKEEPING and after[n] != before.get(n)):
            old, new = before.get(name), after[name]
            yield {
                "date": after.get("date"),
                "time": None if second == UNTIMED else str(timedelta(seconds=int(second))),
                "field": str(name),
                "value": _text(name, new),
                "change": "recorded"
                if old is None
                else "withdrawn"
                if new is None
                else "corrected",
                "was": _text(name, old),
                "batch": after["batch"],
            }


def _text(name: str, value: object) -> str | None:
    return None if value is None else value_in_words(name, value)


def record_page(found: Record) -> Page:
    undated = np.isnat(found.facts["date"])
    sections = [
        Section("The listing", [_listing(found.facts.take(undated))]),
        Section("Updates", _updates(found.facts.take(~undated))),
        Section("Forecasts", _forecasts(found.forecasts)),
    ]
    return Page(
        f"Audit extract of listing {found.listing_id}",
        sections,
        simulated=found.simulated,
        subtitle="Every stored fact and forecast. Corrected and withdrawn values stay on record.",
    )


def _listing(facts: Table) -> TextTable:
    rows = [[label(row["field"]), _edit(row), row["origin"]] for row in facts.records()]
    return TextTable("Facts of the listing, as they arrived.", ["Fact", "Value", "Origin"], rows)


def _updates(facts: Table) -> list[Block]:
    rows: list[list[Cell]] = []
    versions = groupby(facts.records(), lambda row: (row["date"], row["time"], row["origin"]))
    for (day, time, origin), edits in versions:
        values = "; ".join(f"{label(edit['field'])}: {_edit(edit)}" for edit in edits)
        rows.append([f"{day} {time or ''}".strip(), values, origin])
    table = TextTable("Labs and status, by clinical date.", ["Date", "Values", "Origin"], rows)
    return [table if rows else "No update is stored."]


def _edit(edit: dict[str, Any]) -> str:
    if edit["was"] is None:
        return edit["value"]
    return f"{edit['value'] or 'withdrawn'} (was {edit['was']})"


def _forecasts(forecasts: Rows) -> list[Block]:
    if not len(forecasts):
        return ["No forecast has been given."]
    given: list[list[Cell]] = []
    chances: list[list[Cell]] = []
    days = sorted(
        {int(n[6:]) for n in forecasts.names if n.startswith("death_") and n[6:].isdigit()}
    )
    for row in forecasts:
        run = [str(row["run_id"]), str(row["on"])]
        made = f"{row['made_by']}, {row['made_at'][:10]}, version {row['version']}"
        labs = [row[lab] and f"{row[lab]:.4g}" for lab in LABS]
        given.append([*run, row["model_id"], *labs, number(row["meld3"], 0), made, row["flags"]])
        by_day = [
            percent(row.get(f"{name}_{day}")) for name in ("death", "transplant") for day in days
        ]
        chances.append([*run, *by_day])
    columns = ["Run", "On", "Model", *map(label, LABS), "MELD 3.0", "Made by", "Flags"]
    note = "results.json holds every input and chance unrounded."
    tables: list[Block] = [TextTable("What each run was given.", columns, given, note)]
    if days:
        spans = [
            ("", 2),
            ("Death or too sick, by day", len(days)),
            ("Transplant, by day", len(days)),
        ]
        headings = ["Run", "On", *map(str, 2 * days)]
        tables.append(TextTable("What each run forecast.", headings, chances, spans=spans))
    return tables
