"""The routes for programs. The log names only callers, routes and the store's own keys."""

import json
import re
from collections.abc import Callable, Coroutine, Mapping, Sequence
from datetime import UTC, datetime
from email.message import Message
from functools import partial
from io import BytesIO
from typing import Annotated, Any

import attrs
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ConfigDict
from starlette.requests import ClientDisconnect

import waitlist
from waitlist.application import log
from waitlist.application.receiving import keys_of
from waitlist.application.rows import Rows
from waitlist.centre import Centre
from waitlist.domain.errors import BadInput, InvalidValue, NotFound, WaitlistError
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.review.rules import ReviewRules
from waitlist_adapters.http import pages
from waitlist_adapters.http.access import Access, refuse_other_sites
from waitlist_adapters.http.acknowledgements import acknowledged, headers_in
from waitlist_adapters.readers.files import File, unpacked

BODY_MIB = 10
HL7_TYPES = (
    "application/hl7-v2",
    "application/hl7-v2+er7",
    "x-application/hl7-v2",
    "x-application/hl7-v2+er7",
    "application/edi-hl7",
    "text/hl7v2",
)
#: The content of a body decides how it is read, so the vague types of some engines are taken too.
MEDIA_TYPES = (
    *("application/fhir+json", "application/json+fhir", "application/json"),
    *("application/fhir+ndjson", "application/ndjson", "application/x-ndjson"),
    *HL7_TYPES,
    *("text/csv", "text/plain", "application/octet-stream"),
)
_PACKED_TABLES = (b"PK\x03\x04", b"PK\x05\x06", b"PAR1")


class Forecast(BaseModel):
    """A row of `waitlist score`. It also has the labs used, and chances such as `death_91`."""

    model_config = ConfigDict(extra="allow", protected_namespaces=())
    run_id: int | None
    listing_id: str
    on: str
    meld3: int | None
    model_id: int | None
    flags: str | None


class Receipt(BaseModel):
    forecasts: list[Forecast]
    batch: int | None
    unmatched: list[str]
    left_out: dict[str, int]
    summary: str


class Refusal(BaseModel):
    detail: str
    problems: list[str] = []


def create_app(
    centre: Centre, access: Access, rules: ReviewRules, options: Mapping[str, Any]
) -> FastAPI:
    """`options` are those of `ReadOptions`, for every body that is posted and every upload."""
    ReadOptions(**options)
    app = FastAPI(
        title="waitlist",
        version=waitlist.__version__,
        description="Forecasts of death and transplant for a liver waiting list.",
        docs_url=None,  # these pages would fetch scripts from another site
        redoc_url=None,
    )
    app.state.centre, app.state.access = centre, access
    app.state.rules, app.state.options = rules, options
    app.include_router(_routes)
    app.include_router(pages.routes)
    return app


class _Route(APIRoute):
    """Turns each refusal into a status, and keeps any message out of the server's log."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                return await handle(request)
            except Exception as error:
                reply = _refusal(error)
                by, cause = getattr(request.state, "caller", None), type(error).__name__
                log.info("refused", by=by, route=self.name, status=reply.status_code, cause=cause)
                if isinstance(error, BadInput | InvalidValue):
                    problems = error.problems if isinstance(error, BadInput) else [str(error)]
                    return _acknowledgement(request, problems) or reply
                return reply

        return answer


@attrs.frozen
class _Caller:
    name: str
    centre: Centre
    source: str | None
    route: str
    rules: ReviewRules

    def reads(self, rows: Rows) -> Rows:
        keys = ",".join(map(str, keys_of(self.centre.store, rows)))
        log.info("read", by=self.name, route=self.route, keys=keys)
        return rows


async def _caller(
    request: Request,
    _scheme: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    source: Annotated[str | None, Query(description="Whose identifiers these are.")] = None,
) -> _Caller:
    state = request.app.state
    user = state.access.bearer(request)
    if user is None:
        challenge = {"WWW-Authenticate": "Bearer"}
        raise HTTPException(401, "Send a token as: Authorization: Bearer SECRET", challenge)
    request.state.caller = name = user.name
    if request.method == "POST":
        refuse_other_sites(request)  # a sign-on proxy adds its token to whatever a browser sends
        if not user.may_write:
            raise HTTPException(403, "This token may read, but not write.")
    if "\0" in "".join([source or "", *request.path_params.values()]):
        raise NotFound("No identifier holds a NUL character.")
    source = source or state.options.get("source")
    return _Caller(name, state.centre.by(name), source, request.scope["route"].name, state.rules)


Caller = Annotated[_Caller, Depends(_caller)]
_routes = APIRouter(route_class=_Route, responses={"default": {"model": Refusal}})


@_routes.get("/health")
def health(request: Request) -> Response:
    """Whether the database answers. It needs no token."""
    try:
        request.app.state.centre.store.require()
    except WaitlistError:
        return _json({"status": "unavailable"}, 503)
    return _json({"status": "ok"})


@_routes.post(
    "/results",
    response_model=Receipt,
    openapi_extra={"requestBody": {"required": True, "content": {t: {} for t in MEDIA_TYPES}}},
)
async def results(request: Request, caller: Caller) -> Response:
    """Store FHIR, HL7 v2 or CSV, re-score whom it changed, and give the forecasts of all in it.

    A sender of HL7 whose `Accept` header names an HL7 type gets an acknowledgement instead.
    """
    options = {**request.app.state.options, "source": caller.source}
    if charset := _charset(request):
        options["encoding"] = charset
    request.state.body = await _body(request)
    with log.context(by=caller.name):
        receipt = await run_in_threadpool(caller.centre.receive, request.state.body, **options)
    summary = receipt.summary
    keys, changed = (",".join(map(str, k)) for k in (summary.keys, summary.changed_keys))
    log.info("received", by=caller.name, batch=summary.batch, keys=keys, changed=changed)
    return _acknowledgement(request) or _json(
        {
            "forecasts": receipt.forecasts,
            "batch": summary.batch,
            "unmatched": summary.unmatched,
            "left_out": dict(summary.notes.left_out),
            "summary": str(summary),
        }
    )


@_routes.get("/listings/{id:path}/forecast", response_model=Forecast)
def forecast(id: str, caller: Caller) -> Response:
    """Today's forecast. The identifier is a listing's or a patient's."""
    (row,) = caller.reads(caller.centre.current_forecast(id, source=caller.source))
    return _json(row)


@_routes.get("/listings/{id:path}/explanation")
def explanation(id: str, caller: Caller) -> Response:
    """Today's forecast with its ranges, drivers, history and sources."""
    (row,) = caller.reads(caller.centre.current_forecast(id, source=caller.source))
    details = caller.centre.candidate(row["listing_id"], run=row["run_id"], source=row["source"])
    tables = {name: rows.drop("key") for name, rows in details.tables.items()}
    about = {name: row[name] for name in ("listing_id", "run_id", "on", "model_id")}
    return _json(about | {"day": details.day} | tables)


@_routes.get("/listings/{id:path}/audit", response_model=list[Forecast])
def audit(id: str, caller: Caller) -> Response:
    """Every forecast given for the listing, oldest first, with its inputs and author."""
    return _json(caller.reads(caller.centre.audit(id, source=caller.source)))


@_routes.get("/waiting")
def waiting(caller: Caller) -> Response:
    """Everyone waiting, riskiest first."""
    return _json(caller.reads(caller.centre.waiting(rules=caller.rules)))


@_routes.get("/worklist")
def worklist(caller: Caller) -> Response:
    """Those to consider for a living donor."""
    return _json(caller.reads(caller.centre.worklist(rules=caller.rules)))


@_routes.get("/rising")
def rising(caller: Caller) -> Response:
    """Those whose chance of death or MELD 3.0 has risen."""
    return _json(caller.reads(caller.centre.rising(rules=caller.rules)))


@_routes.get("/due")
def due(caller: Caller) -> Response:
    """What must be sent to the registry today."""
    return _json(caller.reads(caller.centre.labs_due(rules=caller.rules)))


def _charset(request: Request) -> str | None:
    header = Message()
    header["Content-Type"] = request.headers.get("Content-Type", "")
    if header.get_content_type() not in MEDIA_TYPES:
        raise HTTPException(415, f"Content-Type must be one of {', '.join(MEDIA_TYPES)}.")
    return header.get_content_charset()


async def _body(request: Request) -> bytes:
    limit, body = BODY_MIB * 2**20, bytearray()
    too_large = HTTPException(413, f"The body is over the limit of {BODY_MIB} MiB; split it.")
    if int(request.headers.get("Content-Length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    whole = bytes(body)
    if whole.startswith(_PACKED_TABLES) or unpacked(File("body", partial(BytesIO, whole))):
        raise HTTPException(415, "Send the body as uncompressed text.")  # it could pass the limit
    return whole


def _acknowledgement(request: Request, problems: Sequence[str] = ()) -> Response | None:
    """The reply to a sender of HL7 that asks for HL7. HL7 over HTTP sends even an error as 200."""
    accepted = re.split(r"\s*[,;]\s*", request.headers.get("Accept", "").lower())
    accepted += [HL7_TYPES[0]] if request.query_params.get("_format") == "hl7" else []
    wanted = next((kind for kind in accepted if kind in HL7_TYPES), None)
    if not wanted or not (headers := headers_in(getattr(request.state, "body", b""))):
        return None
    reply = acknowledged(headers, problems, datetime.now(UTC))
    return Response(reply, 200, {"Cache-Control": "no-store"}, wanted)


def _refusal(error: Exception) -> Response:
    match error:
        case HTTPException():
            return _json({"detail": error.detail}, error.status_code, error.headers)
        case NotFound():
            return _json({"detail": str(error)}, 404)
        case BadInput():
            problems = error.problems[: error.MOST_SHOWN]
            return _json({"detail": str(error), "problems": problems}, 422)
        case InvalidValue():
            return _json({"detail": str(error)}, 422)
        case ClientDisconnect():
            return _json({"detail": "The body was cut short."}, 400)
        case WaitlistError():
            return _json({"detail": str(error)}, 503, {"Retry-After": "5"})
        case _:
            log.error("failed", error=error)
            return _json({"detail": "The service failed; its log says where."}, 500)


def _json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """As `--format json` prints it."""
    text = json.dumps(value, default=lambda v: list(v) if isinstance(v, Rows) else str(v))
    headers = {"Cache-Control": "no-store", **(headers or {})}
    return Response(text, status, headers, "application/json")
