"""One candidate's page with its forms, and the forecast of a referral who is not stored."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Annotated, Any

import attrs
import numpy as np
from fastapi import APIRouter, Path, Response

from waitlist.application.ingest.summary import ImportSummary
from waitlist.application.ingest.typed import correctable_results
from waitlist.application.receiving import forecast_after
from waitlist.application.review.course import listings_like
from waitlist.application.review.referrals import referral_details
from waitlist.domain.candidate import Listing, Patient, Update
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.events import REFERRAL
from waitlist.domain.extract import DEFAULT_SOURCE
from waitlist.domain.fields import (
    EVENT_FIELDS,
    EXCEPTION_UNTIL,
    FIELDS,
    LABS,
    LISTING_FIELDS,
    UPDATE_FIELDS,
    Field,
)
from waitlist.domain.outcomes import Outcome
from waitlist.domain.typed_values import as_date, as_moment, read_values
from waitlist_adapters.http.pages.forms import Form
from waitlist_adapters.http.pages.site import Done, PageRoute, SignedIn, Site

routes = APIRouter(route_class=PageRoute)
Key = Annotated[int, Path(gt=0, lt=2**31)]

_OF_AN_UPDATE = (*UPDATE_FIELDS, EXCEPTION_UNTIL)
_OF_A_REFERRAL = ("age", "sex", "blood_type", "diagnosis", "height_cm", "weight_kg", "diabetes")


@attrs.frozen
class _Candidate:
    """The listing whose page was asked for. Each of its forms is a method."""

    site: Site
    key: int
    listing_id: str
    source: str
    #: The unit of each lab that is typed without one.
    units: Mapping[str, str]
    removed_on: date | None

    @classmethod
    def of(cls, site: Site, key: int) -> "_Candidate":
        store = site.centre.store
        for row in store.history(keys=np.array([key])).listings.records():
            units = store.contract(row["source"]).units
            return cls(site, key, row["listing_id"], row["source"], units, row.get("removed_on"))
        raise NotFound("There is no such listing.")

    @property
    def form(self) -> Form:
        return self.site.form

    def page(self, **answers: Any) -> Response:
        site, centre = self.site, self.site.centre
        details = centre.candidate(
            self.listing_id, run=site.run, rules=site.rules, source=self.source
        )
        return site.page(
            "candidate",
            details,
            [self.key],
            key=self.key,
            results=correctable_results(centre.store, self.key),
            today=centre.workspace.day(),
            answers=answers,
        )

    def decide(self) -> Done:
        self._require_waiting()
        values = _typed(self.form, EVENT_FIELDS, [REFERRAL.name], {})
        if not values:
            self.form.faults[REFERRAL.name] = "Choose a decision."
        return self._saved(self.site.centre.update, **values)

    def enter(self) -> Done:
        self._require_waiting()
        day = self.form.read("date", self.site.centre.workspace.day, needed="Give the day.")
        clock = self.form.read("time", _time)
        moment = datetime.combine(day, clock) if day and clock else day
        values, until = self._update(), self.form.read(EXCEPTION_UNTIL, as_date)
        if day and until and until < day:
            self.form.faults[EXCEPTION_UNTIL] = f"That is before {day}, when it would begin."
        return self._saved(self.site.centre.update, date=moment, **values)

    def amend(self) -> Done:
        """Correct a stored result or, with the other button, withdraw it."""
        form, centre = self.form, self.site.centre
        lab, moment = form.read("result", _result, needed="Choose a result.") or (None, None)
        form.read("reason", needed="Say why, for the audit.")
        if form["withdraw"]:
            return self._saved(centre.withdraw, lab, date=moment)
        form.read("value", needed="Give the right value, or withdraw the result.")
        with form.blaming("value"):
            if lab and form["value"] and not read_values({lab: form["value"]}, FIELDS, self.units):
                raise InvalidValue("Give a number, or withdraw the result.")
        return self._saved(centre.update, date=moment, **{lab or "": form["value"]})

    def remove(self) -> Done:
        """Record how the listing ended or, with the other form's button, take that back."""
        if self.form["withdraw"]:
            self.form.read("reason", needed="Say why, for the audit.")
            return self._saved(self.site.centre.withdraw, "outcome")
        self._require_waiting()
        self.form.read("outcome", needed="Choose how the listing ended.")
        day = self.form.read("removed_on", self.site.centre.workspace.day, needed="Give the day.")
        values = _typed(self.form, LISTING_FIELDS, ["outcome"], {})
        for _, update in correctable_results(self.site.centre.store, self.key)[:1]:
            if day and self.form["outcome"] == Outcome.DEATH and day < as_date(update.date):
                self.form.faults["removed_on"] = (
                    f"They have a lab of {as_date(update.date)}, after that day. Correct either."
                )
        return self._saved(self.site.centre.correct, removed_on=day, **values)

    def what_if(self) -> Any:
        values = self._update()
        self.form.check()
        rules, centre = self.site.rules, self.site.centre
        return centre.what_if(self.listing_id, days=[rules.day], source=self.source, **values)

    def past(self) -> Any:
        day = self.form.read("on", self.site.centre.workspace.day, needed="Give a day.")
        self.form.check()
        return self.site.centre.known(self.listing_id, day, source=self.source)

    def _require_waiting(self) -> None:
        """The page may have been opened before someone else recorded a removal."""
        if self.removed_on:
            raise InvalidValue(f"This listing ended on {self.removed_on}, so that was not saved.")

    def _update(self) -> dict[str, Any]:
        values = _typed(self.form, UPDATE_FIELDS, _OF_AN_UPDATE, self.units)
        if not values:
            self.form.faults[LABS[0]] = "Fill in at least one lab or status."
        return values

    def _saved(self, amend: Callable[..., ImportSummary], *fields: Any, **values: Any) -> Done:
        self.form.check()
        given = values | {"source": self.source, "reason": self.form["reason"] or None}
        change = forecast_after(
            self.site.centre.workspace,
            np.array([self.key]),
            lambda: amend(self.listing_id, *fields, **given),
            self.site.rules.day,
        )
        stored = f"Saved by {self.site.name}." if change.summary.batch else "That was on record."
        return Done(f"/candidates/{self.key}", stored, change)


@routes.get("/candidates/{key}")
def candidate(key: Key, site: SignedIn, run: int | None = None) -> Response:
    site.run = run
    return _Candidate.of(site, key).page()


@routes.post("/candidates/{key}")
def candidate_form(key: Key, site: SignedIn) -> Response:
    one, name = _Candidate.of(site, key), site.form.name
    questions = {"what_if": one.what_if, "past": one.past}
    if name in questions:
        return one.page(**{name: site.attempt(questions[name])})
    changes = {"decide": one.decide, "enter": one.enter, "amend": one.amend, "remove": one.remove}
    if name not in changes:
        raise NotFound("There is no such form.")
    return site.change(changes[name], one.page)


@routes.get("/candidates/{key}/record")
def record(key: Key, site: SignedIn) -> Response:
    one = _Candidate.of(site, key)
    return site.page(
        "record", site.centre.record(one.listing_id, source=one.source), [key], key=key
    )


@routes.post("/find")
def find(site: SignedIn) -> Response:
    """It is posted, so that no identifier stands in an address."""
    with suppress(NotFound, InvalidValue):  # as for a name, or a number of two sources
        (key,) = site.centre.workspace.keys(site.form["id"], site.source)
        return site.go_to(f"/candidates/{key}")
    found, simulated = listings_like(site.centre.store, site.form["id"])
    return site.page("found", found, found["key"].tolist(), simulated=simulated)


@routes.get("/referral")
@routes.post("/referral")
def referral(site: SignedIn) -> Response:
    work, form = site.centre.workspace, site.form
    source = site.source or DEFAULT_SOURCE
    units = work.store.contract(source).units
    is_practice = site.has_a_list and any(
        one.card.simulated for one in work.store.models() if one.current
    )

    def forecast() -> Any:
        for name in ("age", "sex", *LABS):
            form.read(name, needed="MELD 3.0 needs this.")
        if is_practice:
            form.read("made_up", needed="This model says nothing about real people.")
        facts = _typed(form, LISTING_FIELDS, _OF_A_REFERRAL, {})
        labs = _typed(form, UPDATE_FIELDS, _OF_AN_UPDATE, units)
        form.check()
        person = {name: facts.pop(name, None) for name in ("sex", "blood_type")}
        update = Update.of(work.day(), read_values(labs, UPDATE_FIELDS, units))
        listing = Listing.of("referral", facts | {"listed_on": work.day()}, updates=[update])
        patient = Patient("referral", listings=[listing], **person)
        return referral_details(work, patient, site.rules, source, made_up=is_practice)

    details = site.attempt(forecast) if form.name else None
    return site.page("referral", details, units=units, simulated=is_practice)


def _typed(
    form: Form, fields: Mapping[str, Field], names: Iterable[str], units: Mapping[str, str]
) -> dict[str, Any]:
    """Those of some fields that are filled in. Each is read alone, so that it has its own fault."""
    typed = {name: form[name] for name in names if form[name]}
    for name, text in typed.items():
        with form.blaming(name):
            read_values({name: text}, fields, units)
    return typed


def _time(text: str) -> time:
    try:
        return time.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        raise InvalidValue("Give a time such as 14:30, or none.") from None


def _result(text: str) -> tuple[str, date]:
    """A choice from the menu of results, such as "inr 2021-03-02"."""
    lab, _, moment = text.partition(" ")
    if lab not in LABS:
        raise InvalidValue("Choose a result.")
    return lab, as_moment(moment)
