"""The pages of the whole list: today's, a meeting's, a past day's, and the model behind them."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fastapi import APIRouter, Response

from waitlist.application.audit import run_standing_on
from waitlist.application.ingest.held import matters_held
from waitlist.application.monitoring.monitor import Monitoring
from waitlist.application.review.course import those_who_left
from waitlist.application.review.meetings import meeting_numbered
from waitlist.application.review.report import TeamReport, overview
from waitlist.application.review.worklists import ListReview
from waitlist.domain.errors import InvalidValue
from waitlist.domain.ledger import Meeting
from waitlist.domain.review.rules import ReviewRules
from waitlist_adapters.http.pages.forms import whole_number
from waitlist_adapters.http.pages.site import Done, PageRoute, SignedIn, Site

routes = APIRouter(route_class=PageRoute)


@routes.get("/")
def today(site: SignedIn) -> Response:
    if not site.has_a_list:
        return site.go_to("/imports")
    work = site.centre.workspace
    review = ListReview.of(work, None, None, None, site.rules)
    report = overview(work, review, _monitoring(site) if review.now.loaded else None)
    return site.page(
        "list", report, _keys_in(report), meeting=None, held=len(matters_held(work.store))
    )


@routes.post("/")
def close_meeting(site: SignedIn) -> Response:
    def close() -> Done:
        run = whole_number(site.form["run"])
        meeting = site.centre.close_meeting(run=run, rules=site.rules)
        message = "The meeting is closed. The next will show all that changes from now on."
        return Done(f"/meetings/{meeting.id}", message)

    return site.change(close, lambda: today(site))


@routes.get("/meetings")
def meetings(site: SignedIn) -> Response:
    """The closed meetings. With `on`, it leads to the list as it was forecast on that day."""
    centre = site.centre
    if "on" in site.request.query_params:
        site.form.typed = {"form": "past", **site.request.query_params}
        day = site.form.read("on", centre.workspace.day, needed="Give a day.")
        if day and (run := run_standing_on(centre.store, day)):
            return site.go_to(f"/runs/{run.id}")
        site.form.faults.setdefault("on", "The whole list had not been forecast by that day.")
    return site.page("meetings", centre.meetings())


@routes.get("/meetings/{number}")
def meeting(number: int, site: SignedIn) -> Response:
    found, rules = meeting_numbered(site.centre.store, number)
    return _looking_back(site, found.run_id, rules, found)


@routes.get("/runs/{number}")
def run(number: int, site: SignedIn) -> Response:
    return _looking_back(site, number, site.rules, None)


def _looking_back(site: Site, run: int, rules: ReviewRules, meeting: Meeting | None) -> Response:
    work, site.run = site.centre.workspace, run
    report = overview(work, ListReview.of(work, run, None, None, rules), None)
    return site.page("list", report, _keys_in(report), meeting=meeting, held=0)


def _keys_in(report: TeamReport) -> Iterable[int]:
    return np.r_[report.waiting["key"], report.changes["key"]].tolist()


@routes.get("/left")
def left(site: SignedIn) -> Response:
    rows, simulated = those_who_left(site.centre.store, site.centre.workspace.day())
    return site.page("left", rows, rows["key"].tolist(), simulated=simulated)


@routes.get("/programme")
def programme(site: SignedIn) -> Response:
    centre, form = site.centre, site.form
    form.typed = {"form": "period", **site.request.query_params}
    first, last = (form.read(name, centre.workspace.day) for name in ("from", "to"))
    found = None if form.faults else site.attempt(lambda: centre.programme(first, last))
    return site.page("programme", found)


@routes.get("/model")
def model(site: SignedIn) -> Response:
    if site.centre.store.current_model_id() is None:
        return site.page("model")
    entry = site.centre.model()
    return site.page("model", entry, monitoring=_monitoring(site), simulated=entry.card.simulated)


@routes.post("/model")
def first_model(site: SignedIn) -> Response:
    """Replacing a model moves every forecast, so that is left to those who answer for it."""

    def get() -> Done:
        if site.centre.store.current_model_id() is not None:
            raise InvalidValue("There is a model already.")
        if site.form.name == "train":
            return Done("/model", f"Model {site.centre.train().id} is trained, and in use.")
        if len(site.form.files) != 1:
            site.form.faults["files"] = "Choose the model’s file."
        site.form.check()
        with TemporaryDirectory() as folder:
            (path,) = site.form.saved_in(Path(folder))
            return Done("/model", f"Model {site.centre.import_model(path).id} is in use.")

    return site.change(get, lambda: model(site))


def _monitoring(site: Site) -> Monitoring:
    """It reads every past forecast, so it is worked out only once for each model and day."""
    centre, state = site.centre, site.request.app.state
    asked = centre.store.model_hash(None), centre.workspace.day()
    if (kept := getattr(state, "monitoring", None)) is None or kept[0] != asked:
        kept = state.monitoring = asked, centre.monitor()
    return kept[1]
