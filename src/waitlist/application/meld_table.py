"""Score each row of a table of labs on its own, with no store."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from waitlist.application.rows import Rows
from waitlist.domain.fields import LABS, kept
from waitlist.domain.flags import as_flags, score_flags
from waitlist.domain.forecast import PUBLISHED_DAYS, chance_columns, published_chances
from waitlist.domain.scores import EUROPEAN_SCORES, MELD_FAMILY, Score, child_pugh
from waitlist.domain.state import person_on
from waitlist.domain.table import DATE, Table


def score_each_row(
    lab_rows: Table, today: date, *, capped: bool = True, more: Mapping[str, Score] | None = None
) -> Rows:
    """The MELD family, UKELD, reMELD-Na, any `more`, and Child-Turcotte-Pugh if it can be had."""
    drawn_on, listed_on = lab_rows.get("date", DATE), lab_rows.get("listed_on", DATE)
    on = np.where(np.isnat(drawn_on), listed_on, drawn_on)
    on = np.where(np.isnat(on), np.datetime64(today), on)
    state = person_on(lab_rows.assign(listed_on=np.where(np.isnat(listed_on), on, listed_on)), on)

    scores = {
        n: score(state, capped=capped) for n, score in {**MELD_FAMILY, **(more or {})}.items()
    }
    scores |= {name: score(state) for name, score in EUROPEAN_SCORES.items()}
    if "ascites" in lab_rows and "encephalopathy" in lab_rows:
        scores["child_pugh"] = child_pugh(state)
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
