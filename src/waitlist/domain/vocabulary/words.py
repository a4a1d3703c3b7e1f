"""The words that centres use for sex, blood types, grades, and yes and no."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from waitlist.domain.fields import FIELDS, Kind
from waitlist.domain.outcomes import ELSEWHERE, Outcome
from waitlist.domain.vocabulary import phrases
from waitlist.domain.vocabulary.diagnoses import diagnosis_of
from waitlist.domain.vocabulary.spelling import (
    Unreadable,
    by_word,
    is_unknown,
    tidy,
    without_code,
    word_key,
)

YES_NO = by_word({1.0: "yes, y, true, t, 1, checked", 0.0: "no, n, false, f, 0, none, unchecked"})

GRADES = {
    "ascites": "absent, slight or moderate (0, 1 or 2)",
    "encephalopathy": "none, grade 1-2 or grade 3-4 (0, 1 or 2)",
}


def _themselves(words: Iterable[str]) -> dict[str, Any]:
    return {word_key(word): str(word) for word in words}


def _yes_no(yes: str = "yes", no: str = "no") -> dict[str, Any]:
    return YES_NO | by_word({1.0: yes, 0.0: no, None: "u"})


_RHESUS = ["", "pos", "neg", "positive", "negative", "rh", "rhpos", "rhneg", "ve"]
_RHESUS += ["rhpositive", "rhnegative", "rhd", "rhdpos", "rhdneg", "rhdpositive", "rhdnegative"]
_BLOOD_GROUPS = by_word(
    {"O": "o, 0", "A": "a, a1, a2, a non-a1", "B": "b", "AB": "ab, a1b, a2b, ab non-a1b"}
)

#: The words of each field that takes only certain values. None means that nothing is recorded.
WORDS: Mapping[str, Mapping[str, Any]] = {
    "sex": by_word({"F": "f, female, woman, w, 8532", "M": "m, male, man, 8507", None: "u"})
    | by_word({None: "8551"}),
    "blood_type": {
        before + word + rh: group
        for word, group in _BLOOD_GROUPS.items()
        for rh in _RHESUS
        for before in ("", "group", "type", "bloodgroup")
    },
    "multi_organ": by_word(
        {"none": "none, no, liver only", "kidney": "kidney, liver-kidney, slk", "other": "other"}
    ),
    "medical_condition": by_word(
        {
            "icu": "icu, itu, intensive care, in intensive care unit, in icu",
            "hospital": "hospital, hospitalised, hospitalized, inpatient, hospitalized not in icu",
            "home": "home, outpatient, not hospitalised, not hospitalized",
        }
    ),
    "ascites": by_word(
        {
            0.0: "0, absent, none, no, n, false",
            1.0: "1, slight, mild, controlled, present, yes, y, true",
            2.0: "2, moderate, severe, moderate to severe, refractory, tense",
        }
    ),
    "encephalopathy": by_word(
        {
            0.0: "0, absent, none, no, n, false, grade 0",
            1.0: "1, grade 1, grade 2, grade 1-2, 1-2, i, ii, i-ii, grade i, grade ii, "
            "grade i-ii, mild, controlled, present, yes, y, true",
            2.0: "2, grade 3, grade 4, grade 3-4, 3-4, iii, iv, iii-iv, grade iii, grade iv, "
            "grade iii-iv, severe, refractory",
        }
    ),
    "dialysis": _yes_no(
        "hd, ihd, haemodialysis, hemodialysis, crrt, cvvh, cvvhd, cvvhdf, on dialysis, yes - hd",
        "no dialysis, not on dialysis",
    ),
    "diabetes": _yes_no("type 1, type 2, type i, type ii, t1dm, t2dm, insulin", "no diabetes"),
    "active": _yes_no("active", "inactive, on hold, suspended"),
    "exception": _yes_no(
        "approved, granted, active, hcc, hps, poph, exception", "denied, expired, no exception"
    ),
    "dcd": _yes_no("dcd", "dbd"),
    "hbv": _yes_no("positive, pos", "negative, neg"),
    "hcv": _yes_no("positive, pos", "negative, neg"),
    "cancelled": _yes_no("d, delete, deleted", "i, u, insert, inserted, update, upsert"),
    "vital_status": _yes_no("dead, deceased, died, expired", "alive, living, a"),
}

_NAMED_FREELY = ("diagnosis", "secondary_diagnosis")


def meaning(field: str, text: str) -> Any:
    """The stored value that a word means for a field; None if it says that nothing is known."""
    text = tidy(text)
    if field in _NAMED_FREELY:
        return None if is_unknown(text) else diagnosis_of(text)
    levels = FIELDS[field].levels if field in FIELDS else phrases.meanings_of(field)
    words = _words_for(field, levels)
    for spelt in (text, without_code(text)):
        if word_key(spelt) in words:
            return words[word_key(spelt)]
        if is_unknown(spelt):
            return None
        if meant := phrases.meaning_of("status" if field == "outcome" else field, spelt):
            if field != "outcome" or meant in set(Outcome):
                return meant
            if meant != phrases.REMOVED:
                return Outcome.TRANSPLANT.value if meant == ELSEWHERE else None
    expected = GRADES.get(field) or (f"one of {', '.join(levels)}" if levels else "yes or no")
    raise Unreadable(f"is not {expected}.")


def takes_words(field: str) -> bool:
    """Whether `meaning` reads a stored field."""
    known = FIELDS.get(field)
    worded = known is not None and (known.kind is Kind.YES_NO or bool(known.levels))
    return worded or field in (*WORDS, *_NAMED_FREELY)


@cache
def _words_for(field: str, levels: tuple[str, ...]) -> dict[str, Any]:
    return {**_themselves(levels), **WORDS.get(field, {} if levels else _yes_no())}
