"""Who may call the service."""

import hmac
import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Self

import attrs

from waitlist.domain.errors import InvalidValue

SHORTEST, FEWEST_DISTINCT = 20, 8
_MAKE_ONE = 'make one with: python -c "import secrets; print(secrets.token_urlsafe())"'


@attrs.frozen
class Tokens:
    """The name behind each secret's digest. No message repeats what may be a secret."""

    _names: Mapping[bytes, str] = attrs.field(repr=False)

    @classmethod
    def of(cls, given: str | Mapping[str, str]) -> Self:
        """From `name:secret,...`, or secrets by name. A name may have several, to change over."""
        if isinstance(given, str):
            pairs = [text.partition(":")[::2] for text in given.split(",") if text.strip()]
        else:
            pairs = list(given.items())
        if not pairs:
            raise InvalidValue(f'The service needs WAITLIST_TOKENS="name:secret,..."; {_MAKE_ONE}')
        names = {}
        for number, pair in enumerate(pairs, 1):
            name, secret = (part.strip() for part in pair)
            if not (name and name.isprintable() and re.fullmatch("[!-~]+", secret)):
                raise InvalidValue(
                    f"Token {number} is not name:secret, with no space in the secret."
                )
            if len(secret) < SHORTEST or len(set(secret)) < FEWEST_DISTINCT:
                raise InvalidValue(
                    f"Token {number} is weak: a secret needs {SHORTEST} characters or more, chosen "
                    f"at random; {_MAKE_ONE}"
                )
            if _digest(secret) in names:
                raise InvalidValue(f"Token {number} repeats a secret; give each caller its own.")
            names[_digest(secret)] = name
        return cls(names)

    def name_of(self, secret: str) -> str | None:
        """The time taken depends neither on which secret matches, nor on how much of it."""
        offered = _digest(secret)
        found = [name for known, name in self._names.items() if hmac.compare_digest(known, offered)]
        return found[0] if found else None


def _digest(secret: str) -> bytes:
    return sha256(secret.encode()).digest()
