"""The words that centres use for sex, outcomes, diagnoses and grades."""

import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from waitlist.domain.fields import DIAGNOSES
from waitlist.domain.outcomes import Outcome
from waitlist_adapters.readers.cells import YES_NO, key, word_key


def _meanings(synonyms: Mapping[Any, str], own: Iterable[str] = ()) -> dict[str, Any]:
    """Each meaning by the `word_key` of its synonyms; `own` words mean themselves."""
    listed = {word_key(w.strip()): to for to, words in synonyms.items() for w in words.split(",")}
    return {word_key(word): str(word) for word in own} | listed


def _yes_no(yes: str, no: str) -> dict[str, Any]:
    return YES_NO | _meanings({1.0: yes, 0.0: no, None: "u"})


_DIAGNOSES = _meanings(
    {
        "MASH": "nash, nafld, masld, mafld, "
        "nonalcoholic steatohepatitis, metabolic dysfunction-associated steatohepatitis, "
        "nonalcoholic fatty liver disease, fatty liver, "
        "metabolic dysfunction-associated steatotic liver disease",
        "alcohol": "alcoholic, etoh, ald, arld, alcoholic liver disease, "
        "alcohol-related liver disease, alcohol-associated liver disease, alcoholic hepatitis",
        "HBV": "hepatitis b, hep b",
        "HCV": "hepatitis c, hep c",
        "HCC": "hepatocellular carcinoma, hepatoma",
        "other_malignancy": "cholangiocarcinoma, hepatoblastoma",
        "acute_liver_failure": "alf, fulminant hepatic failure, acute hepatic necrosis",
        "autoimmune": "aih, autoimmune hepatitis",
        "PBC": "primary biliary cholangitis, primary biliary cirrhosis",
        "PSC": "primary sclerosing cholangitis",
    },
    DIAGNOSES,
)

_ADDS_NOTHING = re.compile(r"\b((liver )?cirrhosis|chronic|related|due to)\b", re.IGNORECASE)


def diagnosis_of(text: str) -> str:
    """The usual diagnosis that each part names, as in "Cirrhosis (NASH)"; else `text`."""
    parts = [part for part in re.split(r"[/(),:;]", text) if key(_ADDS_NOTHING.sub("", part))]
    named = {
        _DIAGNOSES.get(key(part)) or _DIAGNOSES.get(key(_ADDS_NOTHING.sub("", part)))
        for part in parts
    }
    return (len(named) == 1 and named.pop()) or text


_REMOVALS = _meanings(
    {
        "death": "died, dead, deceased, expired",
        "too_sick": "too ill, deteriorated, deterioration, condition deteriorated",
        "transplant": "transplanted, transplantation, tx, ltx, olt, ddlt, liver transplant, "
        "liver transplantation, deceased donor",
        "living_donor": "ldlt, live donor",
        "improved": "condition improved, improvement, recovered, too well",
        "other": "other removal, other reason, withdrew, withdrawn, refused, declined, "
        "patient choice, lost to follow-up",
        "transferred": "transfer, transferred to another centre, transferred to another center",
    },
    Outcome,
)
_ON_THE_LIST = "waiting, while waiting, on list, on the list, on waitlist, on the waitlist, "
_ON_THE_LIST += "on waiting list, on the waiting list"
_TRANSPLANT = "transplant, transplantation, tx, liver transplant, liver transplantation"
#: Any of the first words, followed by any of the second.
_PHRASES = {
    "death": ("died, death", _ON_THE_LIST),
    "too_sick": ("too sick to, too sick for, too ill for", _TRANSPLANT),
    "transplant": ("deceased donor", _TRANSPLANT),
    "living_donor": ("living donor, live donor", _TRANSPLANT),
    None: (", still, alive", _ON_THE_LIST + ", listed, waitlisted"),
}
_REMOVALS |= _meanings(
    {
        to: ",".join(map("".join, product(starts.split(","), ends.split(","))))
        for to, (starts, ends) in _PHRASES.items()
    }
)

_RHESUS = ["", "pos", "neg", "positive", "negative", "rh", "rhpos", "rhneg", "ve"]
_RHESUS += ["rhpositive", "rhnegative", "rhd", "rhdpos", "rhdneg", "rhdpositive", "rhdnegative"]
_BLOOD_GROUPS = _meanings({"O": "o, 0", "A": "a, a1, a2", "B": "b", "AB": "ab, a1b, a2b"})

#: The words of each field that takes only certain values. None means that nothing is recorded.
WORDS: dict[str, dict[str, Any]] = {
    "sex": _meanings({"F": "f, female, woman, w", "M": "m, male, man", None: "u"}),
    "blood_type": {word + rh: group for word, group in _BLOOD_GROUPS.items() for rh in _RHESUS},
    "outcome": _meanings({None: "active, inactive, on hold"})
    | _REMOVALS
    | {how + why: to for how in ("removed", "delisted") for why, to in _REMOVALS.items() if to},
    "multi_organ": _meanings(
        {"none": "none, no, liver only", "kidney": "kidney, liver-kidney, slk", "other": "other"}
    ),
    "medical_condition": _meanings(
        {
            "icu": "icu, intensive care",
            "hospital": "hospital, hospitalised, hospitalized, inpatient",
            "home": "home, outpatient, not hospitalised, not hospitalized",
        }
    ),
    "ascites": _meanings(
        {
            0.0: "0, absent, none, no, n, false",
            1.0: "1, slight, mild, controlled, present, yes, y, true",
            2.0: "2, moderate, severe, moderate to severe, refractory, tense",
        }
    ),
    "encephalopathy": _meanings(
        {
            0.0: "0, absent, none, no, n, false, grade 0",
            1.0: "1, grade 1, grade 2, grade 1-2, 1-2, i, ii, i-ii, grade i, grade ii, "
            "grade i-ii, mild, controlled, present, yes, y, true",
            2.0: "2, grade 3, grade 4, grade 3-4, 3-4, iii, iv, iii-iv, grade iii, grade iv, "
            "grade iii-iv, severe, refractory",
        }
    ),
    "dialysis": _yes_no("hd, haemodialysis, hemodialysis, crrt, cvvh, cvvhd", "no dialysis"),
    "diabetes": _yes_no("type 1, type 2, type i, type ii, t1dm, t2dm, insulin", "no diabetes"),
    "active": _yes_no("active", "inactive, on hold, suspended"),
    "hbv": _yes_no("positive, pos", "negative, neg"),
    "hcv": _yes_no("positive, pos", "negative, neg"),
}
