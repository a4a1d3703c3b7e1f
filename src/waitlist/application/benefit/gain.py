"""What a graft today would gain each candidate, against waiting for a later one."""

from statistics import NormalDist
from typing import Self

import attrs
import numpy as np

from waitlist.application.models import LoadedModel
from waitlist.application.score import More
from waitlist.domain.errors import InvalidValue, NotFound, TooFewEvents
from waitlist.domain.fields import AFTER_TRANSPLANT_FIELDS
from waitlist.domain.flags import as_flags
from waitlist.domain.forecast import as_days
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.models import AfterTransplantModel, HasPosterior, after_transplant_of
from waitlist.domain.table import Floats, Table, Texts, as_numbers
from waitlist.survival import two_courses
from waitlist.survival.hazards import hazards_of

#: Three years.
USUAL_DAYS = 1096
#: The results that are mean days.
IN_DAYS = (
    *("days_gained", "days_gained_low", "days_gained_high"),
    *("days_alive_transplanted", "days_alive_waiting"),
)
DONORS = ("living", "deceased")
#: Like every range here, that of the gain holds the middle 90%.
_RANGE_IN_DEVIATIONS = NormalDist().inv_cdf(0.95)
_ROWS_AT_ONCE = 500
#: A source that misses more of its recipients' time may be hearing mostly of those who die.
_MOST_MISSED = 0.2
#: Where hardly anyone still waits, hazards would be ratios of rounding errors. This keeps a few.
_NEVER_ALL = 1 - 1e-5


@attrs.frozen(eq=False, kw_only=True)
class Comparison:
    """The two courses over some `days`, under one model and for one donor."""

    loaded: LoadedModel
    after: AfterTransplantModel
    days: int
    living: bool
    donor_age: float
    dcd: bool

    @classmethod
    def of(
        cls,
        loaded: LoadedModel | None,
        days: int | None = None,
        donor: str = "living",
        donor_age: float | None = None,
        dcd: bool = False,
    ) -> Self:
        """By default over three years, or as far as the model goes, with a donor of usual age."""
        if donor not in DONORS:
            raise InvalidValue(f"donor must be {' or '.join(DONORS)}, not {donor!r}")
        if dcd and donor == "living":
            raise InvalidValue("only a deceased donor can be a DCD donor; give --donor deceased")
        if loaded is None:
            raise NotFound("there is no model yet; train one, or import one")
        if (after := after_transplant_of(loaded.model)) is None:
            why = loaded.card.data.get("after_transplant", {}).get("refused")
            raise TooFewEvents(
                f"Model {loaded.id} has not learned life after transplant, as "
                f"{why or 'an earlier version made it'}. Then train again."
            )
        horizon = min(after.horizon, loaded.model.horizon)
        (days,) = as_days([min(USUAL_DAYS, horizon) if days is None else days])
        if days > horizon:
            raise InvalidValue(
                f"day {days} is beyond the {horizon} days for which model {loaded.id} knows both "
                "the list and life after transplant; ask for fewer days"
            )
        living, ages = donor == "living", AFTER_TRANSPLANT_FIELDS["donor_age"]
        age = after.usual_donor_age(living) if donor_age is None else donor_age
        age = float(as_numbers(age, "donor_age"))
        if not ages.low <= age <= ages.high:
            raise InvalidValue(f"donor_age must be within {ages.limits}, not {age:g}")
        return cls(loaded=loaded, after=after, days=days, living=living, donor_age=age, dcd=dcd)

    @classmethod
    def behind(cls, run: Table, loaded: LoadedModel | None) -> More | None:
        """What gave the `stored` columns of a run's forecasts, if it has them."""
        if "benefit_flags" not in run:
            return None
        (row,) = run.take(slice(1)).records()
        donor = DONORS[not row["living_donor"]]
        return cls.of(loaded, row["within_days"], donor, row["donor_age"], bool(row["dcd"])).stored

    @property
    def steps(self) -> Floats:
        return two_courses.steps_until(self.days)

    def gains(self, features: Table, *, with_range: bool = True) -> Table:
        """A row of numbers for each candidate. The range costs some thirty times the rest."""
        starts = range(0, len(features) or 1, _ROWS_AT_ONCE)
        parts = (features.take(slice(at, at + _ROWS_AT_ONCE)) for at in starts)
        return Table.concat([self._gains(self._with_donor(part), with_range) for part in parts])

    def stored(self, features: Table) -> Table:
        """All that a run keeps of the comparison."""
        return self.gains(features).assign(benefit_flags=self.flags(features))

    def curves(self, features: Table) -> tuple[Floats, Floats]:
        """The chance of being alive on each of `steps`: with a graft now, and waiting."""
        rows = self._with_donor(features)
        now, waiting = self._courses(rows, self.loaded.model.incidence(rows, self._ends), 0)
        grafted = np.exp(-now @ two_courses.time_in_intervals(self.after.edges, self.steps).T)
        return grafted, np.pad(waiting.alive(), [(0, 0), (1, 0)], constant_values=1)

    def flags(self, features: Table) -> Texts:
        """How each candidate, or the donor, is unlike those who were transplanted."""
        narrow = np.full(len(features), not isinstance(self.loaded.model, HasPosterior))
        reasons = {"the range is too narrow, as this kind of model gives none for waiting": narrow}
        missed = self.loaded.card.data.get("after_transplant", {}).get("share_missed", 0)
        lost = "many recipients were lost to follow-up, so survival with a graft may be too low"
        reasons[lost] = np.full(len(features), missed > _MOST_MISSED)
        return as_flags(reasons, self.after.flags(self._with_donor(features)))

    @property
    def _ends(self) -> list[int]:
        return [int(day) for day in self.steps[1:]]

    def _with_donor(self, features: Table) -> Table:
        donor = {"living_donor": self.living, "donor_age": self.donor_age, "dcd": self.dcd}
        return features.assign(**{n: np.full(len(features), float(v)) for n, v in donor.items()})

    def _gains(self, rows: Table, with_range: bool) -> Table:
        model, lengths = (
            self.loaded.model,
            two_courses.time_in_intervals(self.after.edges, self.steps[-1]),
        )
        incidence = model.incidence(rows, self._ends)
        now, waiting = self._courses(rows, incidence, 0)
        days_now, days_waiting = two_courses.mean_days(now, lengths), waiting.mean_days()
        gained, limits = days_now - days_waiting, {}
        if with_range:
            lists = incidence[:, None]
            if isinstance(model, HasPosterior):
                lists = model.posterior_samples(rows, self._ends)
            samples = []
            for sample in range(self.after.samples):
                rates, other = self._courses(rows, lists[:, sample % lists.shape[1]], 1 + sample)
                samples.append(two_courses.mean_days(rates, lengths) - other.mean_days())
            # A gain is skewed, so each end has the deviation of the samples on its own side.
            errors = np.array(samples) - np.median(samples, axis=0)
            below, above = (
                np.sqrt(2 * np.mean(e**2, axis=0)) for e in (errors.clip(max=0), errors.clip(0))
            )
            limits = {
                "days_gained_low": np.maximum(gained - _RANGE_IN_DEVIATIONS * below, -self.days),
                "days_gained_high": np.minimum(gained + _RANGE_IN_DEVIATIONS * above, self.days),
            }
        return Table(
            {
                "alive_transplanted": np.exp(-now @ lengths),
                "alive_waiting": waiting.alive(slice(-1, None))[:, 0],
                "days_gained": gained,
                **limits,
                "days_alive_transplanted": days_now,
                "days_alive_waiting": days_waiting,
                "within_days": np.full(len(rows), float(self.days)),
                **rows.select(["living_donor", "donor_age", "dcd"]).columns,
            }
        )

    def _courses(
        self, rows: Table, incidence: Floats, sample: int
    ) -> tuple[Floats, two_courses.Waiting]:
        """The daily rates of death after a graft now, and the course of waiting.

        Removals other than by death or transplant are censored: their hazard is left out.
        """
        now, later = self.after.rates(rows, two_courses.middles(self.steps), sample)
        hazards = hazards_of(incidence * _NEVER_ALL)
        death = hazards[:, Cause.DEATH - 1]
        donors = [cause - 1 for cause in (Cause.TRANSPLANT, Cause.LIVING_DONOR)]
        graft = hazards[:, [at for at in donors if at < hazards.shape[1]]].sum(axis=1)
        return now, two_courses.Waiting(self.steps, death, graft, self.after.edges, later)
