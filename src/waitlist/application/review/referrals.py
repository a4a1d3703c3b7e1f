"""Forecasts and pages for people who are not stored."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import attrs

from waitlist.application.models import LoadedModel
from waitlist.application.review.candidate import (
    CandidateDetails,
    candidate_details,
    typical_inputs,
    typical_of_list,
)
from waitlist.application.review.scored_list import ScoredList, usual_days
from waitlist.application.review.worklists import ListReview
from waitlist.application.rows import Rows
from waitlist.application.score import forecast_unstored
from waitlist.application.workspace import Workspace
from waitlist.domain.candidate import Patient
from waitlist.domain.candidate_tables import extract_of
from waitlist.domain.contract import Contract
from waitlist.domain.errors import InvalidValue, NoWaitingList
from waitlist.domain.extract import DEFAULT_SOURCE, Extract
from waitlist.domain.features import own_columns
from waitlist.domain.fields import LABS, PERSONAL_FIELDS, recorded
from waitlist.domain.forecast import main_day
from waitlist.domain.history import History
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.problems import Problems
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.table import is_missing, positions
from waitlist.record.unstored import history_of, without_store

#: People who are not stored are compared with each other only if they are at least this many.
FEWEST_PEERS = 20


def forecast_inputs(
    work: Workspace,
    inputs: Sequence[object],
    on: date,
    days: tuple[int, ...],
    out: Path | str | None,
    options: Mapping[str, Any],
) -> Rows:
    """See `Centre.forecast`."""
    given = ReadOptions(extracted_on=on, today=work.day(), **options)
    loaded, contract = _model_and_contract(work, given.source or DEFAULT_SOURCE)
    own = own_columns(loaded.model.features if loaded else ())
    keep = dict.fromkeys([*given.keep, *own, *(n for n in contract.keep if n in PERSONAL_FIELDS)])
    given = attrs.evolve(given, keep=tuple(keep), contract=contract)
    extract = work.extract(inputs, given, unstored=True)
    history = _candidates_in(extract, loaded, on, skip_bad=given.skip_bad)
    rows = forecast_unstored(history, loaded, on, days)
    if out is not None:
        now, rules = ScoredList.unstored(history, loaded, on, days), ReviewRules(day=main_day(days))
        details = _details(work, now, rules, (extract.contract or contract).units)
        work.publisher("review/candidates", out, about="referrals")(details)
    return rows


def referral_details(
    work: Workspace, patient: Patient, rules: ReviewRules, source: str, *, made_up: bool
) -> CandidateDetails:
    """The page of one person who would join the list today."""
    loaded, contract = _model_and_contract(work, source)
    history = attrs.evolve(history_of(extract_of([patient])), simulated=made_up)
    now = ScoredList.unstored(history, loaded, work.day(), usual_days(loaded, rules.day))
    return _details(work, now, rules, contract.units)


def _details(
    work: Workspace, now: ScoredList, rules: ReviewRules, units: Mapping[str, str]
) -> CandidateDetails:
    usual = typical_of_list(work, now)
    if not len(usual) and len(now) >= FEWEST_PEERS:
        usual = typical_inputs(now.features, now.loaded)
    return candidate_details(ListReview(now, None, rules), usual, units, None)


def _model_and_contract(work: Workspace, source: str) -> tuple[LoadedModel | None, Contract]:
    """A referral is read as the source's own files are. Before any import there is neither."""
    try:
        return work.models.current(), work.store.contract(source)
    except NoWaitingList:
        warnings.warn(
            "There is no waiting list here, and so no model: these are MELD 3.0's published risks.",
            stacklevel=4,
        )
        return None, Contract()


def _candidates_in(
    extract: Extract, loaded: LoadedModel | None, on: date, *, skip_bad: bool
) -> History:
    """The history of an extract. Whatever will get no forecast is refused or warned of."""
    extract = without_store(extract)
    given = {*extract.updates.names, *extract.at_listing.names, *extract.snapshot.names}
    # A whole column of labs is more often misnamed than unmeasured, so it is not imputed.
    read = loaded.model.features if loaded and extract.format == "centre" else ()
    if absent := [lab for lab in LABS if lab in read and lab not in given]:
        raise InvalidValue(
            f"The model reads {', '.join(absent)}, which the table lacks; "
            "add each as a column, empty where it was not measured, with at least one result."
        )
    screen = Problems(skip_bad=skip_bad or extract.lenient, most_skipped=10)
    owners, listed = (
        recorded(table, "listing_id") for table in (extract.updates, extract.listings)
    )
    orphans = (positions(owners, listed) < 0) & ~is_missing(owners)
    screen.without(extract.updates, orphans, "listing_id", "is not a candidate", "correct it")
    screen.raise_any()

    history = history_of(extract)
    notes = screen.notes(extract.notes)
    passed_over = list(notes.skipped)
    if not extract.lenient:
        passed_over += [f"{reason}: {count:,}" for reason, count in notes.left_out.items()]
    if gone := int((~history.waiting_on(on)).sum()):
        passed_over.append(f"{gone:,} of {len(history):,} listings were not waiting on {on}.")
    if passed_over:
        warnings.warn("\n  ".join(["Left out:", *passed_over]), stacklevel=4)
    return history
