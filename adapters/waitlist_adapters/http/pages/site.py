"""What every page shares: who is asking, the checks on a form, and the headers of the reply."""

from base64 import b64encode
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import Annotated, Any
from urllib.parse import urlencode

import attrs
from fastapi import Depends, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException as Unparsable
from starlette.requests import ClientDisconnect

from waitlist.application import log
from waitlist.centre import Centre
from waitlist.domain.errors import InvalidValue, NotFound, NoWaitingList, WaitlistError
from waitlist.domain.review.rules import ReviewRules
from waitlist_adapters.http.access import Access, Visit, refuse_other_sites
from waitlist_adapters.http.pages.forms import Form, Refused
from waitlist_adapters.reporting import html

UPLOAD_MIB, MOST_FILES = 200, 200
#: The most bytes of a form that has no file, and of any one of its fields.
_FORM_BYTES, _FIELD_BYTES = 2**20, 2**16
_REMEMBERED_FORMS = 50


@attrs.frozen
class Done:
    """What a form did: the page to go on to, and what to say there."""

    path: str
    message: str
    #: The summaries of some imports, or a forecast before and after a change.
    details: Any = None


@attrs.define
class Site:
    """One request for a page. Templates know it as `site`."""

    request: Request
    visit: Visit | None = None
    form: Form = attrs.field(factory=Form)
    #: The stored run that is being looked back at. Links then stay within it.
    run: int | None = None

    @property
    def access(self) -> Access:
        return self.request.app.state.access

    @property
    def rules(self) -> ReviewRules:
        return self.request.app.state.rules

    @property
    def options(self) -> Mapping[str, Any]:
        """Those of `ingest`, with which the service was started."""
        return self.request.app.state.options

    @property
    def source(self) -> str | None:
        return self.options.get("source")

    @property
    def has_a_list(self) -> bool:
        with suppress(NoWaitingList):
            return self.centre.store.last_batch() > 0
        return False

    @property
    def name(self) -> str | None:
        return self.visit.user.name if self.visit else None

    @property
    def may_write(self) -> bool:
        return self.visit is not None and self.visit.user.may_write

    @property
    def centre(self) -> Centre:
        assert self.name
        return self.request.app.state.centre.by(self.name)

    @property
    def done(self) -> Done | None:
        """What the form that led to this page did."""
        return (
            self.visit.done.get(self.request.query_params.get("done", "")) if self.visit else None
        )

    def url(self, path: str, **query: object) -> str:
        """A link within the site, wherever that is mounted. It never holds an identifier."""
        asked = urlencode({name: value for name, value in query.items() if value is not None})
        return self.request.scope.get("root_path", "") + path + (asked and f"?{asked}")

    def candidate_url(self, key: object) -> str:
        return self.url(f"/candidates/{key}", run=self.run)

    def form_named(self, name: str) -> Form:
        """That form as it was just sent, or else empty."""
        return self.form if self.form.name == name else Form({"form": name})

    def page(
        self,
        template: str,
        result: Any = None,
        keys: Iterable[int] = (),
        status: int = 200,
        **more: Any,
    ) -> Response:
        """`keys` are the store's own numbers for the listings that it shows."""
        if self.visit:
            route = self.request.scope["route"].name
            log.info("read", by=self.name, route=route, keys=",".join(map(str, sorted(set(keys)))))
        more.setdefault("simulated", getattr(result, "simulated", False))
        text = html.render(f"site/{template}", result, site=self, **more)
        return HTMLResponse(text, 422 if self.form.faults else status, _headers())

    def go_to(self, path: str, **query: object) -> Response:
        return RedirectResponse(self.url(path, **query), 303, _headers())

    def change(self, make: Callable[[], Done], again: Callable[[], Response]) -> Response:
        """Make the change that the form asks for, once. If it is refused, show the form `again`."""
        assert self.visit
        self.require_writer()
        done, fingerprint = self.visit.done, self.form.fingerprint
        with self.visit.turn:
            if fingerprint not in done and (made := self.attempt(make)):
                done[fingerprint] = made
                log.info("changed", by=self.name, route=self.request.scope["route"].name)
                for old in list(done)[:-_REMEMBERED_FORMS]:
                    del done[old]
            made = done.get(fingerprint)
        return self.go_to(made.path, done=fingerprint) if made else again()

    def attempt(self, work: Callable[[], Any]) -> Any:
        """The result of some work, or None if it is refused. The form then has the fault."""
        try:
            with log.context(by=self.name):
                return work()
        except WaitlistError as error:
            log.info("refused", by=self.name, cause=type(error).__name__)
            if not isinstance(error, Refused):
                self.form.faults[""] = str(error)
            return None

    def require_writer(self) -> None:
        if not self.may_write:
            raise HTTPException(403, "You may read these pages, but not change anything.")


async def _anyone(request: Request) -> Site:
    site = request.state.site = Site(request)
    if request.method == "POST":
        refuse_other_sites(request)
        site.form = await _form(request, _FORM_BYTES)
    return site


async def _signed_in(request: Request) -> Site:
    """The body is not read until its sender is known."""
    site = request.state.site = Site(request, request.app.state.access.visit(request))
    if site.visit is None:
        raise HTTPException(401)
    if request.method == "POST":
        refuse_other_sites(request)
        if has_files := request.headers.get("Content-Type", "").startswith("multipart/"):
            site.require_writer()
        site.form = await _form(request, UPLOAD_MIB * 2**20 if has_files else _FORM_BYTES)
        if not site.visit.gave(site.form["token"]):
            raise HTTPException(
                403, "That form was from an earlier sign-in, so nothing was stored."
            )
    return site


Anyone = Annotated[Site, Depends(_anyone)]
SignedIn = Annotated[Site, Depends(_signed_in)]


async def _form(request: Request, most_bytes: int) -> Form:
    if "Transfer-Encoding" in request.headers:
        raise HTTPException(411, "A form must state its length.")
    if int(request.headers.get("Content-Length", 0)) > most_bytes:
        raise HTTPException(413, f"That is over the limit of {most_bytes // 2**20} MiB.")
    async with request.form(max_files=MOST_FILES, max_part_size=_FIELD_BYTES) as sent:
        parts = sent.multi_items()
        uploads = [part for _, part in parts if isinstance(part, UploadFile)]
        files = [(part.filename, await part.read()) for part in uploads if part.filename]
    typed = {name: part for name, part in parts if isinstance(part, str)}
    if any("\0" in text or len(text) > _FIELD_BYTES for text in typed.values()):
        raise HTTPException(400, "A field is too long, or holds a character that is not text.")
    return Form(typed, files)


class PageRoute(APIRoute):
    """Turns each refusal into a page, and keeps any message out of the server's log."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                return await handle(request)
            except Exception as error:
                site = getattr(request.state, "site", None) or Site(request)
                (status, message), cause = _refusal(error), type(error).__name__
                log.info("refused", by=site.name, route=self.name, status=status, cause=cause)
                template = "site/sign_in" if status == 401 else "site/refused"
                text = html.render(template, message, site=site, simulated=False)
                challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
                return HTMLResponse(text, status, {**_headers(), **challenge})

        return answer


def _refusal(error: Exception) -> tuple[int, str]:
    match error:
        case Unparsable():
            return error.status_code, error.detail
        case NotFound():
            return 404, str(error)
        case RequestValidationError():
            return 404, "There is no such page."
        case InvalidValue():
            return 422, str(error)
        case ClientDisconnect():
            return 400, "The form was cut short."
        case WaitlistError():
            return 503, str(error)
        case _:
            log.error("failed", error=error)
            return 500, "The service failed; its log says where."


@cache
def _headers() -> Mapping[str, str]:
    """Only the package's own scripts may run, and a page may reach nothing but this service."""
    digests = (b64encode(sha256(text.encode()).digest()).decode() for text in html.scripts())
    scripts = " ".join(f"'sha256-{digest}'" for digest in digests)
    return {
        "Cache-Control": "no-store",
        "Content-Security-Policy": (
            f"default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; img-src data:; "
            "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
        ),
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "DENY",
    }
