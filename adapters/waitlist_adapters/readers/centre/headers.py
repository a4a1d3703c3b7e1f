"""What a header names by its spelling alone, and in what unit."""

import enum
import re
from functools import lru_cache

import attrs

from waitlist.domain.fields import ANNOUNCES_OUTCOME, FIELDS, LABS
from waitlist.domain.vocabulary import DIVISORS, key, tidy, unit_key
from waitlist.domain.vocabulary.spelling import phrase
from waitlist_adapters.readers.centre.synonyms import SYNONYMS, words_of
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.terminology import test_named

#: Columns that describe the value of one lab in a table with a column for each.
LAB_PARTS = [f"{lab}_{part}" for lab in LABS for part in ("unit", "bound", "date", "status")]
#: Labs whose header says when they held, among listings.
TIMED_LABS = [f"{when}_{lab}" for when in ("listing", "current") for lab in LABS]
_MARKS = (ANNOUNCES_OUTCOME, "simulated", "source", "followed_until")
#: Everything that a column can hold.
COLUMNS = tuple(
    name
    for name in dict.fromkeys([*SYNONYMS, *FIELDS, *LAB_PARTS, *TIMED_LABS, *_MARKS])
    if name != "died_on"
)

#: The keys of the headers by which a REDCap data dictionary is read.
CODEBOOK = ("variablefieldname", "fieldlabel", "choicescalculationsorsliderlabels")

_BRACKETED = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]\W*")
#: A note that says how values are written, as in "(Y/N)", and not that they are something else.
_HOW_WRITTEN = re.compile(r"[/\d]|^$|yy|week|grade|text|iso|abo|utc", re.IGNORECASE)
_WHEN = {
    "listing": re.compile(r"\b(at )?(listing|registration|baseline|initial|init)\b"),
    "current": re.compile(r"\b(current|latest|last|(most )?recent|curr?)\b"),
}
_PARTS = {
    "unit": re.compile(r"\b(units?|uom)\b"),
    "bound": re.compile(r"\b(bound|comparator|operator|qualifier|modifier|sign)\b"),
    "date": re.compile(r"\b((collect\w*|drawn?) )?(date ?time|date|dt tm|dt|dttm)\b"),
    "status": re.compile(r"\bstatus\b"),
}


class Rank(enum.IntEnum):
    """How surely a column holds something. The surest column of a table is the one read."""

    QUALIFIED = 0  # followed by something in brackets that is not a known unit
    BY_VALUES = 1
    HINTED = 2  # by its values and a word of its header
    LOOSE = 3
    REWORDED = 4  # the words of a synonym, in another order or abbreviated
    SYNONYM = 5
    OWN = 6
    REMEMBERED = 7
    MAPPED = 8


@attrs.frozen
class Match:
    field: str
    rank: Rank
    unit: str | None = None


def _known_names() -> dict[str, Match]:
    names = {key(name): Match(name, Rank.OWN) for name in COLUMNS}
    for field, synonyms in SYNONYMS.items():
        for rank, group in zip((Rank.SYNONYM, Rank.LOOSE), synonyms.split(";"), strict=False):
            names |= {key(name): Match(field, rank) for name in group.split(",") if name}
    return names | {
        "heightcm": Match("height_cm", Rank.OWN, "cm"),
        "weightkg": Match("weight_kg", Rank.OWN, "kg"),
    }


_NAMES = _known_names()
_REWORDED = {
    words_of(name): Match(field, Rank.REWORDED)
    for field in COLUMNS
    for name in filter(None, [field, *SYNONYMS.get(field, "").partition(";")[0].split(",")])
    if field != "number" or len(name.split()) == 2  # "value as number" is no identifier
}


@lru_cache(maxsize=4096)
def match_header(header: str) -> Match | None:
    """The field that a header names, with any unit that follows the name."""
    header = tidy(header)[:200]
    whole, bracketed = key(header), _BRACKETED.fullmatch(header)
    if whole in _NAMES and not header.endswith(("%", "%)")):
        return _NAMES[whole]
    if found := _lab(header) or _REWORDED.get(words_of(header)):
        return found
    if bracketed and (named := match_header(bracketed[1])):
        note, other = bracketed[2], _NAMES.get(key(bracketed[2]))
        measured = named.field.removeprefix("listing_").removeprefix("current_")
        if other and other.field == named.field:
            return named
        if measured not in DIVISORS:
            return Match(named.field, Rank.QUALIFIED, note) if _HOW_WRITTEN.search(note) else None
        if test_named(header) and "/" not in note:
            return None  # another test, as in "Bilirubin (direct)"
        known = unit_key(note) in DIVISORS[measured]
        return Match(named.field, named.rank if known else Rank.QUALIFIED, note)
    for cut in range(min(len(whole), 60), 1, -1):
        named, unit = _NAMES.get(whole[:cut]), whole[cut:] + "%" * header.endswith("%")
        for spelt in (unit, unit.removeprefix("in")):  # "height in", but "height in cm"
            if named and spelt in DIVISORS.get(named.field, ()) and not spelt.isdigit():
                return attrs.evolve(named, unit=spelt)
    return None


def field_of(header: str, reading: Reading) -> str | None:
    """What a header names, by the user's mapping or else by its spelling."""
    mappings = [reading.mapping, *reading.mapping.files.values()]
    mapped = [name for m in mappings for name, own in m.columns.items() if key(own) == key(header)]
    mapped += [key(header)] if key(header) in CODEBOOK else []
    match = match_header(header)
    return mapped[0] if mapped else match.field if match else None


def unit_in(header: str) -> str | None:
    """The unit that a header states, whatever it names."""
    bracketed, match = _BRACKETED.fullmatch(tidy(header)[:200]), match_header(header)
    if bracketed and any(unit_key(bracketed[2]) in units for units in DIVISORS.values()):
        return bracketed[2]
    return match.unit if match and match.rank != Rank.QUALIFIED else None


def _lab(header: str) -> Match | None:
    """A lab, perhaps of a stated time as in "Latest INR", or a part of one as in "INR date"."""
    text = phrase(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header)) + " %" * ("%" in header)
    when = next((when for when, words in _WHEN.items() if words.search(text)), None)
    part = next((part for part, words in _PARTS.items() if words.search(text)), None)
    text = _WHEN[when].sub("", text) if when else text
    test = test_named(_PARTS[part].sub("", text) if part else text)
    if not test or test.name not in LABS or (part == "date" and when == "listing"):
        return None
    field = f"{test.name}_{part}" if part else f"{when}_{test.name}" if when else test.name
    return Match(field, Rank.LOOSE if test.specimen == "blood" else Rank.SYNONYM, test.unit)
