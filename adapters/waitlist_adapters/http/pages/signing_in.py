"""Signing in with a token or by the private link, and signing out."""

from fastapi import APIRouter, Response

from waitlist.application import log
from waitlist_adapters.http.pages.site import Anyone, PageRoute, SignedIn, Site

routes = APIRouter(route_class=PageRoute)


@routes.get("/sign-in")
def sign_in_page(site: Anyone, key: str = "") -> Response:
    """A team's secrets are never taken from a link, which a proxy might log."""
    return _signed_in(site, key) if key and site.access.by_link else site.page("sign_in")


@routes.post("/sign-in")
def sign_in(site: Anyone) -> Response:
    return _signed_in(site, site.form["secret"])


@routes.post("/sign-out")
def sign_out(site: SignedIn) -> Response:
    site.access.sign_out(site.request)
    reply = site.go_to("/sign-in")
    reply.delete_cookie(site.access.cookie, site.url("/"))
    return reply


def _signed_in(site: Site, secret: str) -> Response:
    if not (found := site.access.sign_in(secret)):
        log.info("refused", route="sign_in", status=401)
        return site.page("sign_in", status=401, wrong=True)
    user, cookie = found
    log.info("signed in", by=user.name)
    site.access.sign_out(site.request)
    reply, is_https = site.go_to("/"), site.request.url.scheme == "https"
    reply.set_cookie(site.access.cookie, cookie, path=site.url("/"), secure=is_https, httponly=True)
    return reply
