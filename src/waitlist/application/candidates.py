"""Candidates who are read for a forecast and never stored."""

import warnings
from datetime import date

from waitlist.application.ingest.screening import Screen
from waitlist.application.serving import Served
from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.fields import LABS
from waitlist.domain.history import History
from waitlist.domain.standing import without_store
from waitlist.domain.table import TEXT, is_missing, positions


def candidates_in(extract: Extract, served: Served | None, on: date, *, skip_bad: bool) -> History:
    """The history of an extract. Whatever will get no forecast is refused or warned of."""
    extract = without_store(extract)
    given = {*extract.updates.names, *extract.at_listing.names, *extract.snapshot.names}
    # A whole column of labs is more often misnamed than unmeasured, so it is not imputed.
    read = served.model.features if served and extract.format == "centre" else ()
    if absent := [lab for lab in LABS if lab in read and lab not in given]:
        raise InvalidValue(
            f"The model reads {', '.join(absent)}, which the table lacks; "
            "add each as a column, empty where it was not measured."
        )
    screen = Screen(skips=skip_bad or extract.lenient)
    owners, listed = (
        table.get("listing_id", TEXT) for table in (extract.updates, extract.listings)
    )
    orphans = (positions(owners, listed) < 0) & ~is_missing(owners)
    screen.without(extract.updates, orphans, "listing_id", "is not a candidate", "correct it")
    screen.refuse_faults()

    history = History.of(extract)
    notes = screen.added_to(extract.notes)
    passed_over = list(notes.skipped)
    if not extract.lenient:
        passed_over += [f"{reason}: {count:,}" for reason, count in notes.left_out.items()]
    if gone := int((~history.waiting_on(on)).sum()):
        passed_over.append(f"{gone:,} of {len(history):,} listings were not waiting on {on}.")
    if passed_over:
        warnings.warn("\n  ".join(["Left out:", *passed_over]), stacklevel=3)
    return history
