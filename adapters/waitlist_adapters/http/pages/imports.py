"""Uploading the hospital's files, and answering what an import asks or has held."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import attrs
from fastapi import APIRouter, Response

from waitlist.application.ingest.held import matters_held
from waitlist.application.ingest.summary import ImportSummary
from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.fields import PERSONAL_FIELDS
from waitlist.domain.questions import Question, combined
from waitlist_adapters.http.pages.forms import Form
from waitlist_adapters.http.pages.site import Done, PageRoute, SignedIn, Site
from waitlist_adapters.readers.files import read_toml

routes = APIRouter(route_class=PageRoute)

#: The choices of the form that are passed to `ingest` as they are.
_OPTIONS = ("source", "units", "date_order", "decimal")
_TYPED = "typed"


@attrs.define
class Upload:
    """Files that are not stored yet, with what has been answered about them so far."""

    #: The fingerprint of the form that brought them.
    number: str
    files: Form
    mapping: Mapping[str, Any] = attrs.field(factory=dict)
    #: A proposal that amends no contract has been chosen, which only `accept` can carry out.
    accept: bool = False
    #: The rest is to be stored, and whatever has a fault or a question held.
    hold: bool = False
    #: What the last trial asked, what else it found wrong, and otherwise what it would store.
    questions: Sequence[Question] = ()
    problems: Sequence[str] = ()
    summary: ImportSummary | None = None

    def ingest(self, site: Site, *, dry_run: bool) -> ImportSummary:
        form = self.files
        options = {**site.options, **{n: form[n] for n in _OPTIONS if form[n]}}
        options["keep"] = [*options.get("keep", ()), *(n for n in PERSONAL_FIELDS if form[n])]
        options["accept"] = self.accept or options.get("accept", False)
        given = options.get("mapping") or {}
        given = given if isinstance(given, Mapping) else read_toml(Path(given))
        options["mapping"] = combined(given, self.mapping)
        with TemporaryDirectory() as folder:
            paths = form.saved_in(Path(folder))
            return site.centre.ingest(
                paths[0] if len(paths) == 1 else folder,
                extracted_on=form.read("extracted_on", site.centre.workspace.day),
                dry_run=dry_run,
                hold=self.hold,
                **options,
            )

    def try_out(self, site: Site) -> None:
        self.questions, self.problems, self.summary = (), (), None
        try:
            self.summary = self.ingest(site, dry_run=True)
        except BadInput as refusal:
            self.questions = refusal.questions
            self.problems = refusal.problems[: len(refusal.problems) - len(self.questions)]
        except InvalidValue as refusal:
            self.problems = [str(refusal)]


@routes.get("/imports")
def imports(site: SignedIn) -> Response:
    if not site.has_a_list:
        return site.page("imports", [], matters=[], contracts={})
    centre, stored = site.centre, site.centre.imports()
    contracts = {name: centre.contract(name) for name in sorted({row["source"] for row in stored})}
    return site.page("imports", stored, matters=matters_held(centre.store), contracts=contracts)


@routes.post("/imports")
def imports_form(site: SignedIn) -> Response:
    act = {"upload": _upload, "forget": _forget}.get(site.form.name, _answer_held)
    return site.change(lambda: act(site), lambda: imports(site))


def _upload(site: Site) -> Done:
    assert site.visit
    form = site.form
    form.read("extracted_on", site.centre.workspace.day)
    if not form.files:
        form.faults["files"] = "Choose one or more files."
    form.check()
    site.visit.upload = upload = Upload(form.fingerprint, form)
    upload.try_out(site)
    return Done("/imports/upload", "")


def _forget(site: Site) -> Done:
    """Take one entry out of a source's contract. The form gives the path to it, as JSON."""
    source = site.form["source"]
    document = part = site.centre.contract(source).as_document()
    with suppress(LookupError, TypeError, ValueError):  # it has been forgotten already
        *path, name = json.loads(site.form["forget"])
        for step in path:
            part = part[step]
        del part[name]
    site.centre.answer(document, only=(), source=source)
    return Done("/imports", f"Forgotten by {site.name}.")


def _answer_held(site: Site) -> Done:
    form, centre = site.form, site.centre
    matter = next((m for m in matters_held(centre.store) if form.name == f"held-{m.name}"), None)
    if matter is None:
        return Done("/imports", "That has been settled already.")
    how: dict[str, Any] = {"source": matter.source, "reason": form["reason"] or None}
    rows = matter.rows["id"].tolist()
    if form["discard"]:
        centre.answer(discard=rows, **how)
        return Done("/imports", f"Dropped by {site.name}.")
    mapping = _answer_to(matter.question, form, "answer")
    form.check()
    summaries = centre.answer(mapping or None, accept=not mapping, only=rows, **how)
    return Done("/imports", f"Answered by {site.name}.", summaries)


def _answer_to(question: Question, form: Form, field: str) -> Mapping[str, Any] | None:
    """The part of a mapping that an answer gives. It is empty if only `accept` can give it."""
    chosen, typed = form[field], form[f"{field}-{_TYPED}"]
    if typed and question.takes_typed_answer:
        return question.filled_in(typed)
    for choice in question.choices:
        if chosen == choice.label.strip():
            return choice.mapping
    form.faults[field] = "Give an answer."
    return None


@routes.get("/imports/upload")
def upload(site: SignedIn) -> Response:
    assert site.visit
    return site.page("check", site.visit.upload) if site.visit.upload else site.go_to("/imports")


@routes.post("/imports/upload")
def upload_form(site: SignedIn) -> Response:
    visit, form = site.visit, site.form
    assert visit

    def go_on() -> Done:
        waiting: Upload | None = visit.upload
        if waiting is None or waiting.number != form["upload"]:
            return Done("/imports", "Those files are no longer waiting. Upload them again.")
        if form["cancel"]:
            visit.upload = None
            return Done("/imports", "Nothing was stored.")
        if form.name == "store":
            summary, visit.upload = waiting.ingest(site, dry_run=False), None
            return Done("/", f"The files were imported by {site.name}.", [summary])
        answers = [_answer_to(q, form, f"answer-{n}") for n, q in enumerate(waiting.questions)]
        if form["hold"]:  # what is not answered is then held
            waiting.hold, form.faults = True, {}
        form.check()
        given = [answer for answer in answers if answer is not None]
        waiting.mapping = reduce(combined, given, waiting.mapping)
        waiting.accept |= not all(given)
        waiting.try_out(site)
        return Done("/imports/upload", "")

    return site.change(go_on, lambda: upload(site))
