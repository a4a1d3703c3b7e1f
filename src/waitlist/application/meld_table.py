"""Score each row of a table of labs on its own, with no store."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from waitlist.application.rows import Rows
from waitlist.domain.fields import LABS, kept, recorded
from waitlist.domain.flags import as_flags
from waitlist.domain.forecast import PUBLISHED_DAYS, chance_columns, published_chances
from waitlist.domain.scores import (
    Score,
    score_flags,
    scores_of,
)
from waitlist.domain.state import person_on
from waitlist.domain.table import Table


def score_each_row(
    lab_rows: Table, today: date, *, capped: bool = True, more: Mapping[str, Score] | None = None
) -> Rows:
    """Every built-in score, and any `more`."""
    drawn_on, listed_on = recorded(lab_rows, "date"), recorded(lab_rows, "listed_on")
    on = np.where(np.isnat(drawn_on), listed_on, drawn_on)
    on = np.where(np.isnat(on), np.datetime64(today), on)
    state = person_on(lab_rows.assign(listed_on=np.where(np.isnat(listed_on), on, listed_on)), on)

    scores = dict(scores_of(state, capped=capped).columns)
    scores |= {name: score(state, capped=capped) for name, score in (more or {}).items()}
    return Rows(
        {
            **lab_rows.select(["listing_id", "patient_id", "date", *kept(lab_rows.names)]).columns,
            **scores,
            **chance_columns(published_chances(scores["meld3"]), PUBLISHED_DAYS),
            **lab_rows.select(LABS).columns,
            "flags": as_flags(score_flags(state.assign(**scores))),
        },
        whole=frozenset(scores),
    )
