"""Which field a header names, and in what unit."""

import enum
import re
from collections import defaultdict
from functools import lru_cache
from itertools import product

import attrs

from waitlist.domain.fields import ANNOUNCES_OUTCOME, FIELDS, LABS
from waitlist_adapters.readers.cells import key, tidy
from waitlist_adapters.readers.centre.synonyms import SYNONYMS, words_of
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.sources import Source
from waitlist_adapters.readers.units import DIVISORS, unit_key

LAB_PARTS = [f"{lab}_{part}" for lab in LABS for part in ("unit", "bound")]
_MARKS = (ANNOUNCES_OUTCOME, "simulated", "source", "followed_until")
COLUMNS = tuple(dict.fromkeys([*SYNONYMS, *FIELDS, *LAB_PARTS, *_MARKS]))

_BRACKETED = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]\W*")
#: A note that says how values are written, as in "(Y/N)", and not that they are something else.
_HOW_WRITTEN = re.compile(r"[/\d]|^$|yy|week|grade|text|iso|abo|utc", re.IGNORECASE)
#: What laboratories add to the name of a blood test, as in "Sodium [Moles/volume] in Serum".
_SPECIMEN = re.compile(
    r"(\[m\w+/volume\] )?in (serum|plasma|blood|platelet poor plasma)\b[ a-z()]*$"
    r"|(?<=[(\[])(serum|plasma|total)[,; ]+",
    re.IGNORECASE,
)


class Rank(enum.IntEnum):
    """How surely a header names its field. The surest header of a table is the one read."""

    QUALIFIED = 0  # followed by something in brackets that is not a known unit
    LOOSE = 1
    REWORDED = 2  # the words of a synonym, in another order or abbreviated
    SYNONYM = 3
    OWN = 4


@attrs.frozen
class Match:
    field: str
    rank: Rank
    unit: str | None = None


def _known_names() -> dict[str, Match]:
    names = {key(name): Match(name, Rank.OWN) for name in COLUMNS}
    for field, synonyms in SYNONYMS.items():
        for rank, group in zip((Rank.SYNONYM, Rank.LOOSE), synonyms.split(";"), strict=False):
            names |= {key(name): Match(field, rank) for name in group.split(",")}
    labs = [(name, match.field) for name, match in names.items() if match.field in LABS]
    sample, first = ["", "serum", "plasma"], ["listing", "baseline", "initial", "init"]
    for (name, lab), before in product(labs, [*sample, *first, "s", "p", "lab"]):
        for after in [*sample, *first, "value", "result", "level", "atlisting"]:
            names.setdefault(before + name + after, Match(lab, Rank.SYNONYM))
        for after in ["unit", "units"]:
            names.setdefault(before + name + after, Match(f"{lab}_unit", Rank.SYNONYM))
    return names | {
        "heightcm": Match("height_cm", Rank.OWN, "cm"),
        "weightkg": Match("weight_kg", Rank.OWN, "kg"),
    }


_NAMES = _known_names()
_REWORDED = {
    words_of(name): Match(field, Rank.REWORDED)
    for field in COLUMNS
    for name in filter(None, [field, *SYNONYMS.get(field, "").partition(";")[0].split(",")])
}


def _named(text: str) -> Match | None:
    return _NAMES.get(key(text)) or _REWORDED.get(words_of(text))


@lru_cache(maxsize=4096)
def match_header(header: str) -> Match | None:
    """The field that a header names, with any unit that follows the name."""
    header = _SPECIMEN.sub("", tidy(header)[:200]).strip()
    whole, bracketed = key(header), _BRACKETED.fullmatch(header)
    if whole in _NAMES and not header.endswith(("%", "%)")):
        return _NAMES[whole]
    if reworded := _REWORDED.get(words_of(header)):
        return reworded
    if bracketed and (named := _named(bracketed[1])):
        note, other = bracketed[2], _NAMES.get(key(bracketed[2]))
        if other and other.field == named.field:
            return named
        if named.field not in DIVISORS:
            return Match(named.field, Rank.QUALIFIED, note) if _HOW_WRITTEN.search(note) else None
        known = unit_key(note) in DIVISORS[named.field]
        return Match(named.field, named.rank if known else Rank.QUALIFIED, note)
    for cut in range(min(len(whole), 60), 1, -1):
        named, unit = _NAMES.get(whole[:cut]), unit_key(header)[cut:]
        for spelt in (unit, unit.removeprefix("in")):  # "height in", but "height in cm"
            if named and spelt in DIVISORS.get(named.field, ()) and spelt != "1":
                return attrs.evolve(named, unit=spelt)
    return None


def field_of(header: str, reading: Reading) -> str | None:
    """What a header names, by the user's mapping or else by its spelling."""
    mapped = [name for name, own in reading.mapping.columns.items() if key(own) == key(header)]
    match = match_header(header)
    return mapped[0] if mapped else match.field if match else None


def find_columns(source: Source, reading: Reading) -> dict[str, list[tuple[int, str | None]]]:
    """For each field, the position and unit of its surest header, or of those that tie."""
    mapping = reading.mapping
    mapped = {
        name: key(mapping.header_for(name)) for name in COLUMNS if key(name) in mapping.columns
    }
    ranked: dict[str, dict[int, list[tuple[int, str | None]]]] = defaultdict(dict)
    for at, header in enumerate(source.headers):
        match = match_header(header)
        claims = [name for name, own in mapped.items() if own and own == key(header)]
        for name in claims:
            ranked[name].setdefault(Rank.OWN + 1, []).append((at, _bracketed_unit(header)))
        if match and not claims and mapped.get(match.field) != "":
            ranked[match.field].setdefault(match.rank, []).append((at, match.unit))
    if "patient_id" in ranked and "listed_on" not in ranked and not reading.candidates:
        ranked["listing_id"].pop(Rank.LOOSE, None)  # among results, "id" may number the rows
    if "listed_on" not in ranked and "test" in ranked and "outcome" in ranked:
        ranked.setdefault("result_status", ranked.pop("outcome"))  # a plain "status"
    return {name: by_rank[max(by_rank)] for name, by_rank in ranked.items() if by_rank}


def _bracketed_unit(header: str) -> str | None:
    bracketed, match = _BRACKETED.fullmatch(tidy(header)[:200]), match_header(header)
    if bracketed and any(unit_key(bracketed[2]) in units for units in DIVISORS.values()):
        return bracketed[2]
    return match.unit if match and match.rank != Rank.QUALIFIED else None
