"""Who is asking: a bearer of a token, someone whom a proxy names, or someone who has signed in."""

import hmac
import secrets
import threading
import time
from typing import Any

import attrs
from fastapi import HTTPException, Request

from waitlist.domain.errors import InvalidValue
from waitlist_adapters.http.tokens import Tokens, User

#: A sign-in ends after so many seconds without a page, and after so many in any case.
IDLE, LONGEST = 2 * 3600, 12 * 3600
#: The name of the tokens with which a sign-on proxy shows that a request has come through it.
PROXY = "proxy"
_LONGEST_NAME = 200


@attrs.define(eq=False)
class Visit:
    """One person's time on the pages. It is kept in memory, and goes when the service stops."""

    user: User
    began: float = attrs.field(factory=lambda: time.time())
    last_seen: float = attrs.field(factory=lambda: time.time())
    #: Their forms are taken one at a time, so that the second click of two finds the first done.
    turn: threading.Lock = attrs.field(factory=threading.Lock)
    #: By its fingerprint, what each of their latest forms did.
    done: dict[str, Any] = attrs.field(factory=dict)
    #: The files that they have uploaded and not yet stored.
    upload: Any = None
    _key: bytes = attrs.field(factory=secrets.token_bytes, repr=False)

    @property
    def is_over(self) -> bool:
        return time.time() > min(self.last_seen + IDLE, self.began + LONGEST)

    def form_token(self, nonce: str = "") -> str:
        """What a page's forms send back. No other site can read it, or make one."""
        nonce = nonce or secrets.token_urlsafe(12)
        return f"{nonce}.{hmac.new(self._key, nonce.encode(), 'sha256').hexdigest()}"

    def gave(self, token: str) -> bool:
        return token.isascii() and hmac.compare_digest(self.form_token(token.split(".")[0]), token)


@attrs.frozen
class Access:
    tokens: Tokens
    #: The header in which a sign-on proxy names the person. Only a token named `PROXY` may.
    user_header: str | None = attrs.field(default=None)
    #: Whether a secret may come in a link, as it does for one person on one computer.
    by_link: bool = False
    #: Browsers share cookies among a computer's ports, so each service names its own.
    cookie: str = attrs.field(factory=lambda: f"waitlist-{secrets.token_hex(4)}")
    _visits: dict[str | User, Visit] = attrs.field(factory=dict, repr=False)

    @user_header.validator
    def _has_a_proxy(self, _: object, header: str | None) -> None:
        if header and PROXY not in self.tokens.names:
            raise InvalidValue(
                f"A name in a header is believed only from the proxy, so add a token named {PROXY} "
                "and have the proxy send it with every request."
            )

    def bearer(self, request: Request) -> User | None:
        """Whose token the request carries or, if that is the proxy's, whom the proxy names."""
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        user = self.tokens.user_of(secret.strip()) if scheme.lower() == "bearer" else None
        if not (user and user.name == PROXY and self.user_header):
            return user
        names = request.headers.getlist(self.user_header)
        name = names[0].encode("latin-1").decode(errors="replace").strip() if names else ""
        is_one_name = len(names) == 1 and name.isprintable() and 0 < len(name) <= _LONGEST_NAME
        return User(name, user.may_write) if is_one_name else None

    def visit(self, request: Request) -> Visit | None:
        for name, visit in list(self._visits.items()):
            if visit.is_over:
                self._visits.pop(name, None)
        if user := self.bearer(request):
            found = self._visits.setdefault(user, Visit(user))
        elif (cookie := request.cookies.get(self.cookie, "")) in self._visits:
            found = self._visits[cookie]
        else:
            return None
        found.last_seen = time.time()
        return found

    def sign_in(self, secret: str) -> tuple[User, str] | None:
        """The user of a secret, and the value of their cookie."""
        user = self.tokens.user_of(secret.strip())
        if user is None or (user.name == PROXY and self.user_header):
            return None
        self._visits[cookie := secrets.token_urlsafe()] = Visit(user)
        return user, cookie

    def sign_out(self, request: Request) -> None:
        self._visits.pop(request.cookies.get(self.cookie, ""), None)


def refuse_other_sites(request: Request) -> None:
    """A browser says where a form was. This guards even those requests that carry no form token."""
    if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "That was sent from another site, so nothing was stored.")
