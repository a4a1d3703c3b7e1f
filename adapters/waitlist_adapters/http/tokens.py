"""Who may call the service."""

import hmac
import re
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Self

import attrs

from waitlist.domain.errors import InvalidValue

SHORTEST, FEWEST_DISTINCT = 20, 8
_MAKE_ONE = 'make one with: python -c "import secrets; print(secrets.token_urlsafe())"'

#: `name:secret,...`, or secrets by name. A name may have several, to change over.
Secrets = str | Mapping[str, str]


@attrs.frozen
class User:
    name: str
    may_write: bool


@attrs.frozen
class Tokens:
    """The user behind each secret's digest. No message repeats what may be a secret."""

    _users: Mapping[bytes, User] = attrs.field(repr=False)

    @classmethod
    def of(cls, writers: Secrets, readers: Secrets = "") -> Self:
        users = {}
        for given, may_write in ((writers, True), (readers, False)):
            for called, name, secret in _checked(given, "Token" if may_write else "Reader"):
                if _digest(secret) in users:
                    raise InvalidValue(f"{called} repeats a secret; give each caller its own.")
                users[_digest(secret)] = User(name, may_write)
        if not users:
            raise InvalidValue(f'The service needs WAITLIST_TOKENS="name:secret,..."; {_MAKE_ONE}')
        return cls(users)

    @property
    def names(self) -> set[str]:
        return {user.name for user in self._users.values()}

    def user_of(self, secret: str) -> User | None:
        """The time taken depends neither on which secret matches, nor on how much of it."""
        offered = _digest(secret)
        found = [user for known, user in self._users.items() if hmac.compare_digest(known, offered)]
        return found[0] if found else None


def _checked(given: Secrets, noun: str) -> Iterator[tuple[str, str, str]]:
    """What a message calls each entry, with its name and its secret."""
    if isinstance(given, str):
        pairs = [text.partition(":")[::2] for text in given.split(",") if text.strip()]
    else:
        pairs = list(given.items())
    for number, pair in enumerate(pairs, 1):
        called, (name, secret) = f"{noun} {number}", (part.strip() for part in pair)
        if not (name and name.isprintable() and re.fullmatch("[!-~]+", secret)):
            raise InvalidValue(f"{called} is not name:secret, with no space in the secret.")
        if len(secret) < SHORTEST or len(set(secret)) < FEWEST_DISTINCT:
            raise InvalidValue(
                f"{called} is weak: a secret needs {SHORTEST} characters or more, chosen at "
                f"random; {_MAKE_ONE}"
            )
        yield called, name, secret


def _digest(secret: str) -> bytes:
    return sha256(secret.encode(errors="replace")).digest()
