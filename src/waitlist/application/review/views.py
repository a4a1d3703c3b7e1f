"""Gathers what each of the team's views needs from the store."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING

import attrs

from waitlist.application.models import LoadedModel
from waitlist.application.review.candidate import (
    CandidateDetails,
    candidate_details,
    typical_inputs,
)
from waitlist.application.review.scored_list import (
    ScoredList,
    Since,
    features_of,
    list_to_compare,
    list_to_show,
)
from waitlist.application.review.worklists import ListReview, decisions
from waitlist.application.units import units_of
from waitlist.application.workspace import Workspace
from waitlist.domain.history import History
from waitlist.domain.ports.progress import Progress
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.table import Ints, Table

if TYPE_CHECKING:
    from waitlist.application.review.report import TeamReport

#: People who are not stored are compared with each other only if they are at least this many.
FEWEST_PEERS = 20


@attrs.frozen
class Views:
    """Each view is of a stored `run`, or of the list `on` a day: see `list_to_show`."""

    _work: Workspace

    def scored(
        self, run: int | None, on: date | None, day: int | None = None, keys: Ints | None = None
    ) -> ScoredList:
        return list_to_show(
            self._work.store,
            self._work.models,
            run=run,
            on=on and self._work.day(on),
            today=self._work.day(None),
            day=day,
            keys=keys,
        )

    def review(
        self,
        run: int | None,
        on: date | None,
        since: Since | None,
        rules: ReviewRules,
        keys: Ints | None = None,
    ) -> ListReview:
        now = self.scored(run, on, rules.day, keys)
        before = list_to_compare(self._work.store, self._work.models, now, since, rules.day, keys)
        return ListReview(now, before, rules, decisions(self._work.store, now, rules.day))

    def report(self, review: ListReview, progress: Progress) -> "TeamReport":
        from waitlist.application.review.report import team_report  # it loads the statistics

        now = review.now
        whole = now.run is None or now.run.whole_list
        usual = typical_inputs(now.features, now.loaded) if whole else self._typical_of_list(now)
        units = self.units(now.history)
        return team_report(self._work.store, review, usual, units, self._work.day(None), progress)

    def candidate(self, review: ListReview) -> CandidateDetails:
        now = review.now
        usual, units = self._typical_of_list(now), self.units(now.history)
        return candidate_details(review, usual, units, self._work.store)

    def referrals(
        self,
        history: History,
        loaded: LoadedModel | None,
        on: date,
        days: Sequence[int],
        units: Mapping[str, str],
    ) -> CandidateDetails:
        """The details of people who are not stored, for the usual day if it is among `days`."""
        usual_day = ReviewRules().day
        rules = ReviewRules(day=min(days, key=lambda day: abs(day - usual_day)))
        now = ScoredList.unstored(history, loaded, on, days)
        usual = self._typical_of_list(now)
        if not len(usual) and len(now) >= FEWEST_PEERS:
            usual = typical_inputs(now.features, now.loaded)
        return candidate_details(ListReview(now, None, rules), usual, units, None)

    def units(self, history: History) -> Mapping[str, str]:
        return units_of(self._work.store, history)

    def _typical_of_list(self, now: ScoredList) -> Table:
        """Of everyone waiting that day. It is kept, so that one more candidate costs little."""
        usual = self._work.typical.get((now.on, now.model_id), Table())
        if now.loaded and not len(usual):
            peers = self._work.store.history(waiting_on=now.on).until(now.on)
            usual = typical_inputs(features_of(peers, now.on, now.loaded), now.loaded)
            self._work.typical.clear()
            self._work.typical[now.on, now.model_id] = usual
        return usual
