"""Recognise a user's own column of race or ethnicity, which is never a feature."""

import re

from waitlist.domain.table import TEXT, Column, factorize, is_blank

_IN_A_NAME = re.compile(
    r"race|raci[ae]l|ethni|ethcat|ethgr|etni|etnisc|hispanic|latin[oax]|caucasian|ancestry"
    r"|skin ?colou?r|african ?american|\b(eth|rasse|raza|raça|razza|black|asian)\b"
    r"|^(is |non ?)?white$"
)
#: Words that only happen to hold the letters of "race".
_ORDINARY_WORDS = re.compile(
    r"\b(trace[drs]?|traceab\w*|grace|brace\w*|terrace|racemic|(pa|int|ext|cont)race\w+)\b"
)
_IN_A_VALUE = re.compile(
    r"\b(no[nt] ?)?"
    r"(white|black|asian|caucasian|african|hispanic|latin[oax]|american indian|islander)\b"
)


def is_race(name: str, values: Column | None = None) -> bool:
    """By its name, such as `PatientRace`, or by values of two groups, as White and Non-white."""
    if _IN_A_NAME.search(_ORDINARY_WORDS.sub("", _words(name))):
        return True
    if values is None or values.dtype != TEXT:
        return False
    labels = [_words(str(value)) for value in factorize(values)[1] if not is_blank(value)]
    groups = [found[0] for found in map(_IN_A_VALUE.search, labels) if found]
    return len(set(groups)) >= 2 and 3 * len(groups) >= len(labels)


def _words(text: str) -> str:
    """In lower case, with one space wherever a capital, a digit or a mark starts a new word."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return " ".join(re.findall(r"[^\W\d_]+", spaced))
