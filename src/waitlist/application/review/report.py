"""The team's report: every view on one page, with a page for each candidate behind it."""

from datetime import date
from pathlib import Path
from typing import Any

from waitlist.application.log import log
from waitlist.application.models import model_entry
from waitlist.application.monitoring.monitor import Monitoring, monitor
from waitlist.application.monitoring.monitoring_section import monitoring_section
from waitlist.application.review import rosters
from waitlist.application.review.board import Board
from waitlist.application.review.card import card_section
from waitlist.application.review.dossier import dossier
from waitlist.domain.ports.pages import Block, Callout, Cell, Facts, Page, Pages
from waitlist.domain.ports.progress import Progress
from waitlist.domain.ports.store import Store
from waitlist.domain.review.dossier import Dossier
from waitlist.domain.review.rules import OVERDUE

#: A run older than this many days is pointed out at the top of the report.
FRESH_DAYS = 7

_TASK, _STEPS = "Writing the report", 3


def write_report(
    store: Store, pages: Pages, board: Board, folder: Path, today: date, progress: Progress
) -> Path:
    """With no trained model the report shows the scores, rising MELD and the labs that are due."""
    run, served = board.snapshot.run, board.snapshot.served
    views = {"waiting": board.waiting(), "labs_due": board.labs_due(), "rising": board.rising()}
    results: dict[str, Any] = {"run": run, "since": board.since, "rules": board.rules}
    sections = [rosters.the_list(board), rosters.labs_due(board), rosters.rising(board)]
    monitoring = None
    progress(_TASK, 0, _STEPS)
    if served:
        monitoring, entry = monitor(store), model_entry(store, served.id)
        sections.insert(1, rosters.worklist(board))
        sections += [monitoring_section(monitoring), card_section(entry)]
        views["worklist"] = board.worklist()
        results |= {"model": entry, "monitoring": monitoring.results}
    progress(_TASK, 1, _STEPS)
    candidates = dossier(store, board)
    progress(_TASK, 2, _STEPS)
    simulated = board.snapshot.history.simulated
    page = Page(
        "Liver waiting list",
        sections,
        simulated=simulated,
        subtitle=_made_from(candidates),
        summary=_summary(board, monitoring, today),
        dossier=candidates,
    )
    rows = {name: view.drop("key") for name, view in views.items()}
    path = pages.write(page, {"simulated": simulated} | results | rows, folder)
    progress(_TASK, _STEPS, _STEPS)
    log.info("report written", run=run.id, listings=len(board.table))
    return path


def candidate_page(found: Dossier) -> Page:
    title = f"Listing {found.summary['listing_id'][0]}"
    return Page(title, [], simulated=found.simulated, subtitle=_made_from(found), dossier=found)


def _made_from(found: Dossier) -> str:
    model = f"model {found.model_id}" if found.model_id else "no trained model"
    return f"As of {found.on}, from run {found.run_id} with {model}"


def _summary(board: Board, monitoring: Monitoring | None, today: date) -> list[Block]:
    headlines: dict[str, Cell] = {"Waiting": len(board.table)}
    if monitoring:
        headlines["On the living-donor worklist"] = len(board.worklist())
    headlines["With labs overdue"] = int((board.table["labs"] == OVERDUE).sum())
    if board.since:
        headlines["With rising risk"] = len(board.rising())
    if monitoring:
        headlines["Monitoring"] = monitoring.verdict.capitalize()

    blocks: list[Block] = [Facts(headlines, large=True)]
    if (age := (today - board.snapshot.run.on).days) > FRESH_DAYS:
        blocks.append(Callout(f"This is the list as it stood {age:,} days ago.", "warning"))
    if not board.snapshot.run.whole_list:
        blocks.append(Callout("This run holds only some of those waiting.", "warning"))
    if monitoring is None:
        blocks.append(Callout("There is no trained model, so this report shows scores and labs."))
    elif not monitoring.ok:
        blocks.append(Callout(str(monitoring), "warning"))
    return blocks
