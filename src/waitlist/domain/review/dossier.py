"""All that a candidate's page shows."""

from datetime import date

import attrs

from waitlist.domain.table import Table


@attrs.frozen(kw_only=True)
class Dossier:
    """Tables about one candidate or many, each in order of its `key` column.

    Chances are those within `day` days unless a table has a `day` of its own. With no trained
    model, the tables about the forecast are empty.
    """

    run_id: int
    on: date
    model_id: int | None
    simulated: bool
    day: int
    #: The date of the run that `moves` compares with.
    since: date | None
    #: Each candidate's row of the list.
    summary: Table
    #: The stored chances by each `day`, with `death_low`, `death_high` and the like if known.
    forecast: Table
    #: `death`, `transplant` and `other` on a finer grid of days.
    curves: Table
    #: The inputs that matter most: `value`, `typical`, and the effect on each chance.
    drivers: Table
    #: The inputs that changed: `before`, `now`, and their share of each chance's change.
    moves: Table
    #: `meld3`, `death` and `transplant` under each `scenario`.
    scenarios: Table
    #: Dated results, with the `meld3` at the close of their day.
    updates: Table
    #: Forecasts of this and earlier runs.
    past: Table
    #: Each `input` with its `value`, its `date` and the `origin` of that value.
    sources: Table

    @property
    def tables(self) -> dict[str, Table]:
        parts = attrs.asdict(self, recurse=False)
        return {name: part for name, part in parts.items() if isinstance(part, Table)}
