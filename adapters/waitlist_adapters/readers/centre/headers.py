"""The role that a header is known by, with the unit and the time that it states."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache

import attrs

from waitlist.domain.contract import TableKind
from waitlist.domain.fields import AT_LISTING_FIELDS, LABS
from waitlist.domain.result import WHOLE_BLOOD
from waitlist.domain.vocabulary import DIVISORS, is_unit, key, tidy, unit_key
from waitlist.domain.vocabulary.spelling import expanded
from waitlist_adapters.readers.centre import names
from waitlist_adapters.readers.terminology import test_named

_USUAL = {word: usual for usual, words in names.SAME_WORDS.items() for word in words.split()}
_SMALL_WORDS = {"of", "the", "in", "at", "on", "for", "is", "has"}
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|[\W_]+")
_BRACKETED = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]\W*")
#: The words of a note that only says how values are written, as in "(Y/N)" or "(dd/mm/yyyy)".
_HOW_WRITTEN = {"y", "n", "yes", "id", "m", "f", "d", "dd", "mm", "mmm", "yy", "yyyy", "hh", "ss"}
_HOW_WRITTEN |= {"iso", "utc", "text", "grade", "abo", "twice", "previous", "last", "week"}

#: What databases add to the name of a column. Of such twins, the one with words is read.
_ENDINGS = {
    **dict.fromkeys(["c name", "name", "cd disp", "disp", "display", "desc", "description"], -1),
    **dict.fromkeys(["c", "cd"], 9),
}
_YES_NO_ENDINGS = ("yn", "y n", "ind", "flag")
_WORDED = {"status", "outcome", "reason", "organ", "sex", "blood_type", "diagnosis", "specimen"}
_WORDED |= {"unit", "result_status", "order_status", "modality", "decision", "race", "phase"}
_YES_NO = {"dialysis", "cvvhd", "active", "inactive", "exception", "status_1", "diabetes", "hcc"}
_YES_NO |= {"cancelled", "corrected", "superseded", "hypertension", "previous_transplant"}

_TIMES = {
    "listing": ("at listing", "at registration", "listing", "initial", "init"),
    "current": ("most recent", "current", "latest", "last", "recent"),
}
_LAB_PARTS = {
    "unit": ("unit", "uom"),
    "bound": ("bound", "comparator", "operator", "qualifier", "modifier", "sign"),
    "date": ("collection date", "draw date", "date", "datetime"),
    "status": ("status",),
}


@attrs.frozen
class Known:
    """One role that a header can give its column."""

    role: str
    #: Of several columns for one role, the lowest is read: by its place in the list, then its form.
    rank: tuple[int, int] = (0, 0)
    unit: str | None = None
    #: "at_listing" or "current", if the header says which day a listing's field is of.
    when: str | None = None


def written_words(text: str) -> list[str]:
    return _CAMEL_CASE.sub(" ", text).lower().split()


@lru_cache(maxsize=16384)
def words_of(header: str) -> tuple[str, ...]:
    """A header in its usual words. "Listed on" and "Wait List Dt" are both "listing date"."""
    text = tidy(header)[:200].replace("%", " percent").replace("#", " id ")
    text = f" {' '.join(written_words(text))} "
    for phrase, word in names.SAME_PHRASES.items():
        text = text.replace(f" {phrase} ", f" {word} ")
    words = [_USUAL.get(word, word) for word in text.split()]
    return (*words[:-1], "date") if words[1:] and words[-1] in ("on", "at") else tuple(words)


@lru_cache(maxsize=16384)
def known_roles(header: str, kind: TableKind) -> tuple[Known, ...]:
    """The roles that a whole header is listed for in a kind of table."""
    header = tidy(header)[:200]
    found = _listed(header, kind) or _lab(header) or _qualified(header, kind)
    return tuple(known for known in found if known.role in names.HEADERS[kind])


def role_of(header: str) -> str | None:
    """The role of a header in the first kind of table that knows it."""
    return next((known.role for kind in TableKind for known in known_roles(header, kind)), None)


def is_among(text: str, phrases: str) -> bool:
    """Whether a header or a table's name is, in whole, one of some listed phrases."""
    return not _spellings(text).isdisjoint(_all_spellings(phrases))


def unit_in(header: str) -> str | None:
    """The unit that a header states, whatever it names."""
    if (bracketed := _BRACKETED.fullmatch(tidy(header)[:200])) and is_unit(bracketed[2]):
        return bracketed[2]
    return next((known.unit for known in known_roles(header, TableKind.LISTINGS)), None)


def _spellings(text: str) -> set[object]:
    return {key(text), _word_set(text)}


@cache
def _all_spellings(phrases: str) -> set[object]:
    return set().union(*map(_spellings, expanded(phrases)))


def _word_set(text: str) -> frozenset[str]:
    words = words_of(text)
    return frozenset(words) - _SMALL_WORDS | {"in"}.intersection(words[-1:])  # which is inches


@cache
def _index(kind: TableKind) -> dict[object, dict[str, Known]]:
    """Each listed header, by its `key` and by its words in any order."""
    index: dict[object, dict[str, Known]] = {}
    for role, listed in names.HEADERS[kind].items():
        own = "" if role in names.ONLY_BY_MAPPING else role.replace("_", " ")
        for place, phrases in [(0, own), *enumerate(listed.split(";"))]:
            for spelling, form in _forms(phrases):
                index.setdefault(spelling, {})[role] = Known(role, (place, form))
    return index


@cache
def _forms(phrases: str) -> list[tuple[object, int]]:
    """A header that names a date may as well name a date with its time."""
    forms: list[tuple[object, int]] = []
    for phrase in expanded(phrases):
        words = words_of(phrase)
        for form, word in enumerate(("datetime", "time") if "date" in words[1:] else (), start=1):
            timed = " ".join(word if own == "date" else own for own in words)
            forms += [(spelling, form) for spelling in _spellings(timed)]
        forms += [(spelling, 0) for spelling in _spellings(phrase)]
    return forms


def _listed(header: str, kind: TableKind) -> list[Known]:
    index = _index(kind)
    found = "%" not in header and (index.get(key(header)) or index.get(_word_set(header)))
    return list(found.values()) if found else []


def _qualified(header: str, kind: TableKind) -> list[Known]:
    """A listed header with a unit, a time, a note or a database's ending besides."""
    if bracketed := _BRACKETED.fullmatch(header):
        note, named = bracketed[2], known_roles(bracketed[1], kind)
        if measured := [k for k in named if k.role in (*LABS, *names.TIMED_LABS, *DIVISORS)]:
            stated = "/" in note or any(unit_key(note) in units for units in DIVISORS.values())
            return [attrs.evolve(known, unit=note) for known in measured if stated]
        if all(word.isdigit() or word in _HOW_WRITTEN for word in words_of(note)):
            return list(named)
        return [known for known in named if known.role in {k.role for k in _listed(note, kind)}]
    for when, rest in _without(words_of(header), _TIMES):
        if named := tuple(k for k in known_roles(rest, kind) if k.role in AT_LISTING_FIELDS):
            # What was so at listing is worth more to a model.
            when, later = ("current", 3) if when == "current" else ("at_listing", 0)
            return [attrs.evolve(k, when=when, rank=(k.rank[0] + later, 0)) for k in named]
    spaced = " ".join(words_of(header))
    for ending, form in (*_ENDINGS.items(), *((ending, 0) for ending in _YES_NO_ENDINGS)):
        rest, roles = spaced.removesuffix(f" {ending}"), _WORDED if form else _YES_NO
        if rest != spaced and (named := tuple(k for k in _listed(rest, kind) if k.role in roles)):
            return [attrs.evolve(k, rank=(k.rank[0] + max(form, 0), form)) for k in named]
    return _with_unit(header, kind)


def _with_unit(header: str, kind: TableKind) -> list[Known]:
    """Such as "weight_lb", "HeightIn" or "Height in cm"."""
    whole = key(header)
    return [
        attrs.evolve(known, unit=unit)
        for cut in range(2, min(len(whole), 40) + 1)
        for known in _index(kind).get(whole[:cut], {}).values()
        for rest in [whole[cut:] + "%" * header.endswith("%")]
        for unit in (rest, rest.removeprefix("in"))
        if unit in DIVISORS.get(known.role, ()) and not unit.isdigit()
    ][:1]


def _lab(header: str) -> list[Known]:
    """A lab, perhaps of a stated time as in "Latest INR", or a part of one as in "INR date"."""
    if (test := test_named(header)) and test.name in LABS:
        return [Known(test.name, (int(test.specimen == WHOLE_BLOOD), 0), test.unit)]
    for when, rest in [("", " ".join(words_of(header))), *_without(words_of(header), _TIMES)]:
        for part, name in [("", rest), *_without(tuple(rest.split()), _LAB_PARTS)]:
            test = test_named(name.replace("patient", "pt").removeprefix("of "))
            if test and test.name in LABS and (when, part) not in (("", ""), ("listing", "date")):
                role = f"{test.name}_{part}" if part else f"{when}_{test.name}"
                return [Known(role, unit=test.unit)]
    return []


def _without(
    words: tuple[str, ...], endings: Mapping[str, tuple[str, ...]]
) -> Iterator[tuple[str, str]]:
    """For each of the phrases that the words have, its meaning and the words that are left."""
    text = f" {' '.join(words)} "
    for meant, phrases in endings.items():
        for phrase in (phrase for phrase in phrases if f" {phrase} " in text):
            yield meant, text.replace(f" {phrase} ", " ", 1).strip()
