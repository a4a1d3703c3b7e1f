"""Give the gain from a graft now as a run, so that it is audited and replayed like any other."""

from collections.abc import Iterable
from datetime import date

from waitlist.application.benefit.gain import IN_DAYS, Comparison
from waitlist.application.score import Run, keys_named, score_list
from waitlist.application.workspace import Workspace
from waitlist.domain.flags import joined
from waitlist.domain.forecast import DEFAULT_DAYS

_GIVEN = (
    *("run_id", "listing_id", "meld3", "alive_transplanted", "alive_waiting"),
    *(*IN_DAYS, "within_days"),
    *("living_donor", "donor_age", "dcd", "flags", "on", "model_id", "source", "in_sample"),
)
_WHOLE = frozenset(["meld3", "within_days", "living_donor", "dcd", "model_id"])


def benefit(
    work: Workspace,
    named: str | Iterable[str] | None,
    source: str | None,
    on: date,
    comparison: Comparison,
) -> Run:
    """The two courses of everyone waiting, or of the `named` listings.

    The run also holds their usual forecasts. It never counts as a run of the whole list, so that
    it does not take the place of the night's in a report.
    """
    loaded = comparison.loaded
    days = tuple(sorted({min(day, loaded.model.horizon) for day in DEFAULT_DAYS}))
    keys = keys_named(work.store, named, source)
    run = score_list(
        work.store, loaded, on, days, keys, look_back=on < work.day(), more=comparison.stored
    )
    flags = joined(run["benefit_flags"], run["flags"])
    return Run(run.assign(flags=flags).select(_GIVEN).columns, whole=_WHOLE, entry=run.entry)
