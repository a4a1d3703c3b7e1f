"""Recognise a user's own column of race or ethnicity, which is never a feature."""

import re

import numpy as np

from waitlist.domain.table import TEXT, Column, factorize, is_blank, is_missing

_IN_A_NAME = re.compile(
    r"race|raci[ae]l|ethni|ethcat|ethgr|etni|etnisc|hispanic|latin[oax]|caucasian|ancestry"
    r"|skin ?colou?r|african ?american|\b(eth|rasse|raza|raça|razza|black|asian)\b"
    r"|^(is |non ?)?white( \d+)?$"
)
#: Words that only happen to hold the letters of "race".
_ORDINARY_WORDS = re.compile(
    r"\b(trace[drs]?|traceab\w*|grace|brace\w*|terrace|racemic|(pa|int|ext|cont)race\w+)\b"
)
#: The groups of a census, each with its names and the CDC's code, which HL7 and FHIR use.
_GROUPS = (
    *("white", "caucasian", "2106 3"),
    *("black", "african american", "african", "2054 5"),
    *("asian", "2028 9"),
    *("hispanic", "latino", "latina", "latinx", "2135 2"),
    *("american indian", "1002 5"),
    *("pacific islander", "islander", "2076 8"),
)
_IN_A_VALUE = re.compile(rf"\b(no[nt] ?)?({'|'.join(_GROUPS)})\b")
#: A recoding of race removes at least this share of the errors made in guessing it without.
_SHARE_EXPLAINED = 0.8


def is_race(name: str, values: Column | None = None) -> bool:
    """By its name, such as `PatientRace`, or by its values: words, or codes like W and B."""
    if _IN_A_NAME.search(_ORDINARY_WORDS.sub("", _words(name))):
        return True
    if values is None or values.dtype != TEXT:
        return False
    labels = [_words(str(value)) for value in factorize(values)[1] if not is_blank(value)]
    named = [found[0] for found in map(_IN_A_VALUE.search, labels) if found]
    if len(set(named)) >= 2 and 3 * len(named) >= len(labels):
        return True
    # A, B and C are also Child-Pugh classes, so codes count only with a clear one for white.
    coded = [label for label in labels if any(_abbreviates(label, name) for name in _GROUPS)]
    white = any(label[0] == "w" or label.startswith("cau") for label in coded)
    return white and len(coded) >= 2 and 2 * len(coded) >= len(labels)


def recodes(values: Column, race: Column) -> bool:
    """Whether `values` all but tell who is in some group of the recorded `race`, by any codes.

    This is Goodman and Kruskal's lambda. Each distinct value counts as one error more, so that a
    column of unique values explains nothing.
    """
    known = ~is_missing(values) & ~is_missing(race)
    (value, levels), (group, groups) = factorize(values[known]), factorize(race[known])
    inside = np.zeros((len(levels), len(groups)))
    np.add.at(inside, (value, group), 1)
    outside = inside.sum(axis=1, keepdims=True) - inside
    blind = np.minimum(inside.sum(axis=0), outside.sum(axis=0))
    errors = np.minimum(inside, outside).sum(axis=0) + len(inside)
    return bool(np.any(errors < (1 - _SHARE_EXPLAINED) * blind))


def _abbreviates(code: str, name: str) -> bool:
    """As W, WH and WHT do "white", and AA does "african american"."""
    letters = ".*".join(map(re.escape, code))
    return 0 < len(code) <= 4 and name[0].isalpha() and bool(re.match(letters, name))


def _words(text: str) -> str:
    """In lower case, with one space wherever a capital, a number or a mark starts a new word."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced))
