"""Keeping erased patients out of later imports, by keyed digests of their identifiers."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.ledger import Stamp
from waitlist.domain.table import Bools, Texts, factorize
from waitlist.record.identity import OWNERS
from waitlist_adapters.sql import chain, lookup
from waitlist_adapters.sql.tables import ERASURE, batches, erasures

_ERASURES = sa.select(erasures).order_by(erasures.c.id)


class Name(NamedTuple):
    """An identifier, with the column, "listing_id" or "patient_id", in which a source gives it."""

    source: str
    column: str
    identifier: str


class _Scheme(NamedTuple):
    """How digests were made. Format 0002 dropped leading zeros, so its digests are not `exact`."""

    secret: str
    exact: bool

    def digest(self, source: str, column: str, identifier: str) -> str:
        message = "\0".join([source, column, identifier if self.exact else identifier.lstrip("0")])
        return blake2b(message.encode(), key=self.secret.encode(), digest_size=16).hexdigest()


def barred(connection: sa.Connection, source: str, column: str, identifiers: Texts) -> Bools:
    """Which values of `column` are an erased patient's."""
    if not (standing := _standing(connection)):
        return np.zeros(len(identifiers), dtype=bool)
    codes, values = factorize(identifiers)
    found = _erasures_of(connection, standing, source, column, filter(None, values))
    return np.array([value in found for value in values], bool)[codes]


def header(connection: sa.Connection, names: Iterable[Name]) -> dict[str, Any]:
    """The columns of an erasure that bar some names, under the store's one secret."""
    secret = next((scheme.secret for scheme in _standing(connection)), None)
    scheme = _Scheme(secret or secrets.token_hex(32), exact=True)
    digests = sorted({scheme.digest(*name) for name in names})
    return {"secret": scheme.secret, "barred": " ".join(digests), "exact": True}


def extend(
    connection: sa.Connection,
    source: str,
    erased: Sequence[str],
    others: Sequence[str],
    stamp: Stamp,
) -> None:
    """Bar each of `others` like the identifier beside it, unless a patient answers to it."""
    standing, further = _standing(connection), defaultdict(list)
    for column in OWNERS:
        known = _erasures_of(connection, standing, source, column, [*erased, *others])
        taken = lookup.in_use(connection, source, column, others)
        for old, new in zip(erased, others, strict=True):
            if old in known and new not in known and new not in taken:
                further[known[old]].append(Name(source, column, new))
    for number, names in further.items():
        columns = {"listings": 0, "extends": number, **header(connection, names)}
        chain.append(connection, ERASURE, stamp, columns)


def readmit(connection: sa.Connection, source: str | None, identifier: str, stamp: Stamp) -> None:
    """Let imports bring an erased patient back."""
    every_source = sa.select(batches.c.source).distinct()
    sources = [source] if source else connection.scalars(every_source).all()
    standing = _standing(connection)
    for column in ("patient_id", "listing_id"):
        found = {
            number
            for one in sources
            for number in _erasures_of(connection, standing, one, column, [identifier]).values()
        }
        if len(found) > 1:
            raise InvalidValue(f"{identifier!r} was erased in two sources; choose with --source.")
        if found:
            chain.append(connection, ERASURE, stamp, {"listings": 0, "lifts": found.pop()})
            return
    raise NotFound(f"No erased patient had the identifier {identifier!r}.")


def _standing(connection: sa.Connection) -> dict[_Scheme, dict[str, int]]:
    """The erasure for which each digest was made, unless it has been lifted."""
    rows = connection.execute(_ERASURES).all()
    lifted = {row.lifts for row in rows}
    standing: dict[_Scheme, dict[str, int]] = defaultdict(dict)
    for row in rows:
        if row.barred and (number := row.extends or row.id) not in lifted:
            scheme = _Scheme(row.secret, bool(row.exact))
            standing[scheme] |= dict.fromkeys(row.barred.split(), number)
    return standing


def _erasures_of(
    connection: sa.Connection,
    standing: dict[_Scheme, dict[str, int]],
    source: str,
    column: str,
    identifiers: Iterable[str],
) -> dict[str, int]:
    """The erasure that bars each of those identifiers that any does."""
    identifiers = list(identifiers)
    found: dict[str, int] = {}
    for scheme, erasure_of in standing.items():
        digests = ((one, scheme.digest(source, column, one)) for one in identifiers)
        matches = {one: erasure_of[digest] for one, digest in digests if digest in erasure_of}
        if matches and not scheme.exact:
            taken = lookup.in_use(connection, source, column, list(matches))
            matches = {one: number for one, number in matches.items() if one not in taken}
        found |= matches
    return found
