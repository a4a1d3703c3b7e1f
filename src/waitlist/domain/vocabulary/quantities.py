"""Numbers as laboratories and people write them, with their bounds and units."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache

from waitlist.domain.fields import SI_PER_US_UNIT
from waitlist.domain.vocabulary.spelling import Unreadable, by_word, is_unknown, key, phrase, tidy


def _units(*groups: tuple[str, float]) -> dict[str, float]:
    return {unit: divisor for names, divisor in groups for unit in names.split()}


def _mass_or_molar(lab: str) -> dict[str, float]:
    molar = SI_PER_US_UNIT[lab]
    return _units(("mgdl mg100ml mg%", 1), ("mgl", 10), ("umoll um", molar)) | {
        "mmoll": molar / 1000
    }


#: For each field, what a value in a unit is divided by to give the stored unit, by `unit_key`.
DIVISORS: Mapping[str, Mapping[str, float]] = {
    "bilirubin": _mass_or_molar("bilirubin"),
    "creatinine": _mass_or_molar("creatinine"),
    "albumin": _units(("gdl g100ml g%", 1), ("gl", SI_PER_US_UNIT["albumin"]), ("mgdl", 1000))
    | {"umoll": 1e7 / 66_500},  # a mole of albumin weighs 66.5 kg
    "sodium": _units(("mmoll meql mm", 1)),
    "inr": _units(("inr ratio inrratio 1 11 unitless nounit nounits", 1)),
    "height_cm": _units(("cm", 1), ("m", 0.01), ("in inch inches ini inus", 1 / 2.54)),
    "weight_kg": _units(
        ("kg kgs", 1),
        ("g", 1000),
        ("lb lbs pound pounds lbav", 1 / 0.45359237),
        ("oz ozav ounces", 16 / 0.45359237),
    ),
    "bmi": _units(("kgm2", 1)),
    "age": _units(("years year yrs yr y a yo yearsold", 1), ("months mo", 12), ("days", 365.25)),
    "karnofsky": _units(("% 0100 10100", 1)),
}

#: The other unit that each field is often in.
OTHER_UNIT = {
    "bilirubin": "umol/L",
    "creatinine": "umol/L",
    "albumin": "g/L",
    "weight_kg": "lb",
    "height_cm": "in",
}

_SPELT_OUT = {
    r"micro|^mc(?=mol|g)": "u",
    r"milli": "m",
    r"deci": "d",
    r"centi": "c",
    r"kilo": "k",
    r"gram(me)?s?|gms?(?=dl|l|100|%|$)": "g",
    r"moles?": "mol",
    r"equivalents?": "eq",
    r"lit(er|re)s?": "l",
    r"met(er|re)s?": "m",
    r"per(?!cent)": "",
}
#: The concepts by which OMOP names units.
_OMOP_UNITS = by_word(
    {"mgdl": "8840", "mgl": "8751", "gdl": "8713", "gl": "8636", "umoll": "8749"}
    | {"mmoll": "8753", "meql": "9557", "ratio": "8523"}
)
#: The numbers among these are OMOP's concepts.
_BOUNDS = by_word(
    {
        -1.0: "<, <=, =<, ≤, -1, lt, le, less than, less than or equal to, below, under, "
        "4171756, 4171754",
        1.0: ">, >=, =>, ≥, 1, gt, ge, greater than, greater than or equal to, more than, above, "
        "over, 4172704, 4171755",
        math.nan: "=, 0, e, eq, equal, equals, equal to, 4172703",
    }
)
_MEASUREMENT = re.compile(
    r"(?P<bound>[<>≤≥]=?|=[<>]?|(less|greater|more) than( or equal to)?|above|below|over|under)?"
    r" ?(?P<number>[-+]?(\d[\d.,' ]*)?[.,]?\d+\.?(e[-+]?\d+)?) ?(?P<unit>([^\W\d]|[%{\[]).*)?",
    re.IGNORECASE | re.ASCII,
)
_HIGH_OR_LOW = re.compile(  # a lab's flag
    r"(?:(?<=\d) ?| )(C?HH?|C?LL?|(?i:hi|high|low?|\((hh?|ll?|hi|high|low?|a|c|!)\))|[*!↑↓]+)[*!]?$"
)
_PLAIN_SIGNS = str.maketrans("−μ’", "-u'")
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}(?P<gap>[.,' ])\d{3}((?P=gap)\d{3})*)([.,]\d+)?")
#: A number whose one mark may be a decimal mark or may group thousands.
EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
NOT_A_NUMBER = "is not a number. Correct it, or leave it empty if it is not known."

#: Epic writes 9999999 for a result that is not a number. No lab reaches the others either.
_NO_VALUE_CODE = re.compile(r"(9{4,}|-9+|-8{2,}|-1)(\.0*)?")
_NO_VALUE_WORDS = re.compile(
    r"\b(ha?emoly[sz]\w*|icteri\w+|lipa?emi\w+|clot\w*|qns|tnp|npd|dnr|insuff\w*|contaminat\w+|"
    r"cancel\w*|canc|pending|see|refer to|comments?|note|unable|unsuitable|reject\w*|invalid|"
    r"error|not|no|interfer\w+|underfill\w*|leak\w*|lost|spurious|recollect\w*|redraw\w*|"
    r"duplicate|credit\w*|in progress|to follow|unavailable|insufficient|mislabel\w+|old|text|"
    r"ha?em|ha?emol|lip|ict|ins|insuf|pend|pnd|inv|nr|np|err|void\w*|delet\w+|withdrawn|disregard|"
    r"wrong|unlabell?ed|inadequate|unsat\w*|refused|declined|awaited|missed|failed|sent)\b"
)


@lru_cache(maxsize=1024)
def unit_key(unit: str) -> str:
    """A unit however it is written: "µmol/L", "micromole per liter" and "umol/l" have one key."""
    text = key(re.sub(r"(?<=.)\{[^}]*\}", "", unit))  # UCUM's annotations change nothing
    for words, symbol in _SPELT_OUT.items():
        text = re.sub(words, symbol, text)
    return _OMOP_UNITS.get(text, text) + "%" * unit.strip(" )]").endswith("%")


def is_unit(text: str) -> bool:
    """Whether text is a unit of some field, and not merely a letter or a number."""
    name = unit_key(text)
    return len(name) > 1 and not name.isdigit() and any(name in of for of in DIVISORS.values())


def divisor(field: str, unit: str) -> float:
    """What a value of `field` in `unit` is divided by to give the stored unit."""
    found = DIVISORS.get(field, {}).get(unit_key(unit))
    if found is None:
        raise Unreadable(f"is not in a known unit of {field}. Convert it, or correct the unit.")
    return found


def bound_of(text: str) -> float:
    """-1 for "<", 1 for ">" and NaN for "=", however they are written."""
    text = tidy(text).removesuffix(".0")
    bound = _BOUNDS.get(text, _BOUNDS.get(key(text)))
    if bound is None:
        raise Unreadable("is not < or >.")
    return bound


def is_no_value(text: str) -> bool:
    """Whether a laboratory's text stands for a result that could not be measured."""
    if re.match(r"\W*\d", text) or _MEASUREMENT.fullmatch(text):
        return bool(_NO_VALUE_CODE.fullmatch(text.strip()))
    return is_unknown(text) or not phrase(text) or bool(_NO_VALUE_WORDS.search(phrase(text)))


def measurement(text: str) -> tuple[float, float, str | None]:
    """The number in text such as ">10" or "34 umol/L", its bound or NaN, and its unit if any."""
    digits, bound, unit = measurement_parts(text)
    return number_of(digits), bound, unit


def measurement_parts(text: str) -> tuple[str, float, str | None]:
    """Like `measurement`, with the digits left as written."""
    found = _MEASUREMENT.fullmatch(_HIGH_OR_LOW.sub("", tidy(text)).translate(_PLAIN_SIGNS))
    if not found:
        raise Unreadable(NOT_A_NUMBER)
    return found["number"], bound_of(found["bound"] or "="), found["unit"]


def number_of(digits: str) -> float:
    """A lone point or comma is the decimal mark; other marks must group thousands."""
    grouped = _GROUPED.fullmatch(digits)
    if grouped and not re.match(EITHER_WAY, digits):
        fraction = digits[grouped.end(1) :]
        if not fraction.startswith(grouped["gap"]):
            digits = grouped[1].replace(grouped["gap"], "") + fraction
    try:
        number = float(digits.removesuffix(".").replace(",", "."))
    except ValueError:
        number = math.inf
    if not math.isfinite(number):
        raise Unreadable(NOT_A_NUMBER)
    return number
