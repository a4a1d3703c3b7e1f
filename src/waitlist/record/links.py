"""What ties the statements of different patients together, and what is kept of the unlisted.

To derive a patient's record, the store must find every statement that bears on it: a merge with
another record, or a later version of a result under somebody else's name. So each statement is
filed with *links*, which are digests of the identifiers that it mentions.

A withdrawal or a merge may name people who are on no list. It is then kept with digests in place of
identifiers and with no value, under a negative key of its own, until its subject arrives.
"""

from collections.abc import Iterable
from hashlib import blake2b

import attrs
import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.table import TEXT, Table, Texts, factorize, is_missing, positions
from waitlist.record.fingerprints import among, fingerprints, first_of_each
from waitlist.record.identity import OWNERS, Register
from waitlist.record.results import has_other_versions
from waitlist.record.statements import Statements

#: How each kind of link begins. That of a result is followed only from a new result.
PATIENT, TIE, RESULT = "#p", "#q", "#r"

#: Stands for the identifier of somebody who is on no list.
_SOMEBODY = "#"

_KEPT_OF_THE_UNLISTED = (
    "test",
    "kind",
    "date",
    "second",
    "status",
    "version",
    "is_keyed",
    "changed",
    "issued",
)


def digests(source: str, kind: str, identifiers: Iterable[str]) -> Texts:
    """The link of each identifier. One that is a link already stays as it is."""
    prefix = f"{source}\0".encode()
    return np.array(
        [
            one
            if one.startswith(kind)
            else kind + blake2b(prefix + one.encode(), digest_size=10).hexdigest()
            for one in identifiers
        ],
        TEXT,
    )


def anonymous_versions(source: str, rows: Table) -> Table:
    """Versions of results or events, with just what is needed to take an earlier one back."""
    named = rows.filled(rows.select(OWNERS).names)
    unknown = rows.drop(*_KEPT_OF_THE_UNLISTED, "draw", "batch", "serial", "key", "said_on")
    return rows.blanked(unknown.names, np.ones(len(rows), dtype=bool)).assign(
        reference=digests(source, RESULT, rows["reference"]),
        patient_id=np.where(named, _SOMEBODY, np.array(None)),
    )


def anonymous_merges(source: str, merges: Table) -> Table:
    return merges.assign(**{n: digests(source, PATIENT, merges[n]) for n in ("patient_id", "into")})


def to_look_up(source: str, said: Statements) -> Texts:
    """The links by which the store may know other versions of some results and events."""
    versions = (rows for rows in (said.results, said.events) if len(rows))
    references = {reference for rows in versions for reference in rows["reference"].tolist()}
    return digests(source, RESULT, filter(None, references))


def with_identifiers(source: str, statements: Statements, *others: Statements) -> Statements:
    """The statements, with each digest replaced by its identifier if they or `others` show it."""

    def revealed(rows: Table, column: str, kind: str, known: Iterable[str | None]) -> Table:
        names = [name for name in set(known) if name and not name.startswith(kind)]
        plain = dict(zip(digests(source, kind, names), names, strict=True))
        return rows.assign(**{column: np.array([plain.get(v, v) for v in rows[column]], TEXT)})

    changed = {}
    for kind, rows in statements:
        if not (rows["key"] < 0).any():
            continue
        if kind == "merges":
            known = statements.names.union(*(other.names for other in others))
            rows = revealed(revealed(rows, "patient_id", PATIENT, known), "into", PATIENT, known)
        else:
            rows = revealed(rows, "reference", RESULT, rows["reference"].tolist())
        changed[kind] = rows
    return attrs.evolve(statements, **changed)


def links_of(source: str, new: Statements, everything: Statements, register: Register) -> Table:
    """The `key` and `link` of each that `new` statements need, in order of `key`.

    A listing needs none for its own identifiers, by which the store finds it anyway.
    """
    found = []
    for rows in (new.results, new.events):
        if len(rows):
            rows = rows.take(~is_missing(rows["reference"]))
            found.append(_links(rows["key"], digests(source, RESULT, rows["reference"])))
    for name in ("patient_id", "into") if len(new.merges) else ():
        found.append(_links(new.merges["key"], digests(source, PATIENT, new.merges[name])))
    if len(everything.merges) and (len(new.merges) or len(new.listings)):
        # A merge that has no effect must still lead from either patient to the other.
        numbers = np.array(list(Statements(merges=everything.merges).names), TEXT)
        theirs = positions(register.patient, numbers) >= 0
        theirs &= bool(len(new.merges)) | np.isin(
            register.listings["key"], recorded(new.listings, "key")
        )
        keys = register.listings["key"][theirs]
        found.append(_links(keys, digests(source, PATIENT, register.patient[theirs])))
    if "patient_id" in new.listings:
        rows = new.listings.take(~is_missing(new.listings["patient_id"]))
        rows = rows.take(rows["patient_id"] != register.patient[register.rows_of(rows["key"])])
        found.append(_links(rows["key"], digests(source, PATIENT, rows["patient_id"])))
    for kind in ("results", "events"):
        if len(getattr(new, kind)):
            found.append(_ties(getattr(new, kind), getattr(everything, kind)))
    links = Table.concat(found)
    if not len(links):
        return links
    links = links.take(first_of_each(fingerprints(links, links.names)))
    return links.sorted_by(links["key"])


def _links(keys: np.ndarray, links: Texts) -> Table:
    return Table({"key": keys, "link": links})


def _ties(new: Table, versions: Table) -> Table:
    """One link for all the keys that hold versions of a result of which one is new."""
    versions = versions.select(
        ["key", "serial", "reference", "date", "second", "value", "status", "version", "is_keyed"]
    ).assign(test=versions["test" if "test" in versions else "kind"])
    versions = versions.take(has_other_versions(versions))
    reference = fingerprints(versions, ["reference"])
    versions = versions.take(
        among(reference, reference[np.isin(versions["serial"], new["serial"])])
    )
    code, distinct = factorize(versions["reference"])
    lowest, highest = np.full(len(distinct), 2**31), np.full(len(distinct), -(2**31))
    np.minimum.at(lowest, code, versions["key"])
    np.maximum.at(highest, code, versions["key"])
    shared = (lowest != highest)[code]
    ties = [
        f"{TIE}{low}:{high}"
        for low, high in zip(lowest[code][shared], highest[code][shared], strict=True)
    ]
    return _links(versions["key"][shared], np.array(ties, TEXT))
