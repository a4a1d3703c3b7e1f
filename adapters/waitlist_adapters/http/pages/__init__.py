"""The team's pages: the report's templates, served with plain forms."""

from fastapi import APIRouter

from waitlist_adapters.http.pages import candidates, imports, lists, signing_in

routes = APIRouter(include_in_schema=False)
for _module in (signing_in, lists, candidates, imports):
    routes.include_router(_module.routes)
