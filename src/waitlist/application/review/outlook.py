"""What the model says about candidates beyond their stored forecast: curves, ranges and reasons."""

import attrs
import numpy as np

from waitlist.application.review.snapshot import Snapshot, features_of
from waitlist.application.review.what_if import usual_scenarios, with_update
from waitlist.application.serving import Served
from waitlist.domain.forecast import Chances, chance_column, chances_of
from waitlist.domain.review import explanation
from waitlist.domain.review.inputs import inputs_of
from waitlist.domain.table import TEXT, Floats, Ints, Table, is_missing, positions

#: A range holds the middle 90% of the forecasts that the training data supports.
RANGE = (0.05, 0.95)
#: Effects under a twentieth of a percentage point would show as 0.0.
SMALLEST_EFFECT = 0.0005

_CURVE_POINTS = 14
_ROWS_DRAWN_AT_ONCE = 2000
_EXPLAINED = ("death", "transplant")


@attrs.frozen(eq=False)
class Outlook:
    """Each method gives a table whose `row` is a candidate's position in `now`."""

    now: Snapshot
    served: Served
    day: int

    def forecast(self) -> Table:
        """The stored chances, a row per candidate and day, with their ranges."""
        stored, days = self.now.forecasts, self.now.run.days
        chances = {
            name: np.column_stack([stored[chance_column(name, day)] for day in days])
            for name in ("death", "transplant", "deceased_donor", "other", "waiting")
            if chance_column(name, self.day) in stored
        }
        return _by_day(chances | self._ranges(), np.array(days))

    def curves(self) -> Table:
        """The days are closest together at first, where the curves bend most."""
        spread = max(self.now.run.days) * np.linspace(0, 1, _CURVE_POINTS + 1)[1:] ** 2
        days = np.union1d(np.ceil(spread).astype(np.int64), self.day)
        chances = chances_of(self.served.model.incidence(self.now.features, days.tolist()))
        return _by_day(chances, days).select(["row", "day", "death", "transplant", "other"])

    def drivers(self, peers: Table) -> Table:
        inputs = [one for one in inputs_of(self.served.model.features) if one.name != "era"]
        return _largest_first(explanation.drivers(self._chances, inputs, self.now.features, peers))

    def moves(self, before: Snapshot) -> Table:
        """Why each forecast differs from an earlier run’s, which may have had another model."""
        place = positions(self.now.keys, before.keys)
        rows = np.flatnonzero(place >= 0)
        names = [chance_column(name, self.day) for name in _EXPLAINED]
        if not len(rows) or names[0] not in before.forecasts:
            return Table()
        before = before.take(place[rows])
        then = features_of(before.history, before.run.on, self.served)
        inputs = inputs_of(self.served.model.features)
        found = [explanation.moves(self._chances, inputs, then, self.now.features.take(rows))]
        if before.run.model_id != self.served.id:
            effect = self._chances(then) - np.column_stack([before.forecasts[n] for n in names])
            was, has = (np.full(len(rows), str(s.run.model_id), TEXT) for s in (before, self.now))
            every = np.arange(len(rows))
            found.append(explanation.effects(every, "Model", effect, before=was, now=has))
        moves = Table.concat(found)
        return _largest_first(moves.assign(row=rows[moves["row"]]))

    def scenarios(self) -> Table:
        now = self.now
        parts = [self._scenario("The values on record", np.arange(len(now)), now.features)]
        for text, values in usual_scenarios(now.features):
            rows = np.flatnonzero(~is_missing(values[values.names[0]]))
            supposed = with_update(now.history.take(rows), now.run.on, values.take(rows))
            parts.append(self._scenario(text, rows, features_of(supposed, now.run.on, self.served)))
        return Table.concat(parts)

    def _scenario(self, text: str, rows: Ints, features: Table) -> Table:
        named = {
            "row": rows,
            "scenario": np.full(len(rows), text, TEXT),
            "meld3": features["meld3"],
        }
        return Table(named | dict(zip(_EXPLAINED, self._chances(features).T, strict=True)))

    def _chances(self, features: Table) -> Floats:
        chances = chances_of(self.served.model.incidence(features, [self.day]))
        return np.hstack([chances[name] for name in _EXPLAINED])

    def _ranges(self) -> dict[str, Floats]:
        model, days = self.served.model, self.now.run.days
        if not model.offers("draws"):
            return {}
        bounds = np.empty((len(_EXPLAINED), len(RANGE), len(self.now), len(days)))
        for start in range(0, len(self.now), _ROWS_DRAWN_AT_ONCE):
            rows = slice(start, start + _ROWS_DRAWN_AT_ONCE)
            drawn = chances_of(model.draws(self.now.features.take(rows), days).swapaxes(1, 2))
            bounds[:, :, rows] = [np.quantile(drawn[name], RANGE, axis=1) for name in _EXPLAINED]
        return {
            f"{name}_{end}": bound
            for name, both in zip(_EXPLAINED, bounds, strict=True)
            for end, bound in zip(("low", "high"), both, strict=True)
        }


def _by_day(chances: Chances, days: Ints) -> Table:
    count = len(chances["death"])
    places = {"row": np.arange(count).repeat(len(days)), "day": np.tile(days, count)}
    return Table(places | {name: values.ravel() for name, values in chances.items()})


def _largest_first(effects: Table) -> Table:
    """Death is the rarer outcome and the graver, so a point of it counts for three."""
    death, transplant = abs(effects.get("death")), abs(effects.get("transplant"))
    order = np.argsort(-np.maximum(3 * death, transplant), kind="stable")
    return effects.take(order[np.maximum(death, transplant)[order] >= SMALLEST_EFFECT])
