"""What a host program or a scheduler calls."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs

from waitlist.api.records import Records
from waitlist.api.review import Review
from waitlist.application.receiving import Receipt, current_forecast, receive
from waitlist.application.rows import Rows

if TYPE_CHECKING:
    from waitlist.application.nightly import Night


class Service(Records, Review):
    """What a host program or a scheduler calls."""

    def by(self, user: str) -> Self:
        """The same connection and loaded model, with `user` as the author of what is written."""
        return attrs.evolve(self, store=self.store.by(user))

    def receive(self, *inputs: object, **options: Any) -> Receipt:
        """`ingest`, and re-score whom that changed, in one transaction.

        The result has the `summary`, and the `forecasts` of each waiting listing in the input.
        """
        today = self.adapters.today()
        return receive(self.store, self.shelf, lambda: self.ingest(*inputs, **options), today)

    def current_forecast(self, listing_id: str, *, source: str | None = None) -> Rows:
        """Today's forecast as one row of `score`. It is stored only if the last no longer holds."""
        keys = self._listing(listing_id, source)["key"]
        return current_forecast(self.store, self.shelf, keys, self.adapters.today())

    def nightly(
        self,
        *inputs: object,
        out: Path | str,
        heads: Path | str | None = None,
        stale_after: int = 7,
        **options: Any,
    ) -> "Night":
        """Verify against the last of `heads`, ingest, score, report and monitor.

        The result is false if the record was altered, the latest result in the input is over
        `stale_after` days old, or the model needs attention.
        """
        from waitlist.application.nightly import nightly

        return nightly(
            self.store,
            self.shelf,
            self.adapters.nightly_files(inputs, Path(out), Path(heads or Path(out, "heads.log"))),
            ingest=lambda: self.ingest(*inputs, **options),
            report=lambda run: self.report(Path(out, "report"), run=run),
            monitor=self.monitor,
            today=self.adapters.today(),
            stale_after=stale_after,
        )
