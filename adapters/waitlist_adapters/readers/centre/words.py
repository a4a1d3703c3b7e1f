"""The words that centres use for sex, outcomes, diagnoses and grades."""

from collections.abc import Iterable, Mapping
from typing import Any

from waitlist.domain.fields import DIAGNOSES
from waitlist.domain.outcomes import Outcome
from waitlist_adapters.readers.cells import YES_NO, word_key


def _meanings(synonyms: Mapping[Any, str], own: Iterable[str] = ()) -> dict[str, Any]:
    """Each meaning by the `word_key` of its synonyms; `own` words mean themselves."""
    listed = {word_key(w.strip()): to for to, words in synonyms.items() for w in words.split(",")}
    return {word_key(word): str(word) for word in own} | listed


def _yes_no(yes: str, no: str) -> dict[str, Any]:
    return YES_NO | _meanings({1.0: yes, 0.0: no, None: "u"})


DIAGNOSIS = _meanings(
    {
        "MASH": "nash, mash cirrhosis, nash cirrhosis, nash/mash, mash/nash, nafld, masld, mafld, "
        "nonalcoholic steatohepatitis, metabolic dysfunction-associated steatohepatitis",
        "cryptogenic": "cryptogenic cirrhosis",
        "alcohol": "alcoholic, etoh, ald, arld, alcoholic cirrhosis, alcoholic liver disease, "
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

_RHESUS = ["", "pos", "neg", "positive", "negative", "rh", "rhpos", "rhneg", "ve"]
_RHESUS += ["rhpositive", "rhnegative", "rhd", "rhdpositive", "rhdnegative"]
_BLOOD_GROUPS = _meanings({"O": "o, 0", "A": "a, a1, a2", "B": "b", "AB": "ab, a1b, a2b"})

#: The words of each field that takes only certain values. None means that nothing is recorded.
WORDS: dict[str, dict[str, Any]] = {
    "sex": _meanings({"F": "f, female, woman, w", "M": "m, male, man", None: "u"}),
    "blood_type": {word + rh: group for word, group in _BLOOD_GROUPS.items() for rh in _RHESUS},
    "outcome": _meanings(
        {
            "death": "died, dead, deceased, died waiting, died on list, death on waitlist",
            "too_sick": "too ill, deteriorated, deterioration, too sick to transplant, "
            "condition deteriorated, too sick for transplant",
            "transplant": "transplanted, tx, ltx, olt, ddlt, liver transplant, deceased donor, "
            "deceased donor transplant",
            "living_donor": "ldlt, living donor transplant, live donor",
            "improved": "condition improved, recovered, too well",
            "other": "other removal, withdrew, withdrawn, refused, declined, lost to follow-up",
            "transferred": "transfer, transferred to another centre, transferred to another center",
            None: "waiting, still waiting, listed, on list, waitlisted, active, inactive, on hold",
        },
        Outcome,
    ),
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
