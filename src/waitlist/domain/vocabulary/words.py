"""The words that centres use for sex, diagnoses, statuses, outcomes and grades."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from waitlist.domain.fields import DIAGNOSES, FIELDS, Kind
from waitlist.domain.outcomes import Outcome
from waitlist.domain.vocabulary.spelling import (
    Unreadable,
    by_word,
    is_unknown,
    key,
    phrase,
    tidy,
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


#: The codes among these are ICD-10's.
_DIAGNOSES = _themselves(DIAGNOSES) | by_word(
    {
        "MASH": "nash, nafld, masld, mafld, k75.81, k76.0, "
        "nonalcoholic steatohepatitis, metabolic dysfunction-associated steatohepatitis, "
        "nonalcoholic fatty liver disease, fatty liver, fatty liver disease, "
        "non-alcohol related steatohepatitis, "
        "non-alcohol related fatty liver disease, metabolic-associated steatohepatitis, "
        "metabolic dysfunction-associated steatotic liver disease",
        "cryptogenic": "idiopathic, crypto",
        "alcohol": "alcoholic, etoh, ald, arld, alcoholic liver disease, laennec's, "
        "alcohol-related liver disease, alcohol-associated liver disease, alcoholic hepatitis, "
        "acute alcoholic hepatitis, alcohol-associated, alcohol-associated hepatitis, "
        "acute alcohol-associated hepatitis, alcohol-induced, ethanol, laennec, k70.3, k70.30, "
        "k70.31, k70.1, k70.10, k70.11, k70.4, k70.40, k70.9",
        "HBV": "hepatitis b, hep b, type b, viral hepatitis b, hbsag+, b18.0, b18.1, "
        "hepatitis b virus",
        "HCV": "hepatitis c, hep c, type c, viral hepatitis c, hepatitis c virus, b18.2",
        "HCC": "hepatocellular carcinoma, hepatoma, liver cell carcinoma, c22.0, "
        "hepatocellular cancer, hepatocellular ca",
        "other_malignancy": "cholangiocarcinoma, ch-ca, hepatoblastoma, c22.1",
        "acute_liver_failure": "alf, fulminant hepatic failure, acute hepatic necrosis, "
        "acute hepatic failure, fulminant liver failure, fhf, k72.0, k72.00",
        "biliary_atresia": "biliary atresia, extrahepatic biliary atresia, q44.2",
        "autoimmune": "aih, autoimmune hepatitis, autoimmune hep, k75.4",
        "PBC": "primary biliary cholangitis, primary biliary cirrhosis, k74.3, "
        "prim biliary cirrhosis",
        "PSC": "primary sclerosing cholangitis, sclerosing cholangitis, k83.01",
    }
)
#: OPTN's headings, which settle a diagnosis whatever follows them.
_HEADINGS = by_word({"acute_liver_failure": "ahn", "metabolic": "metdis", "PSC": "psc"})
_ADDS_NOTHING = re.compile(
    r"\b(((and|with|liver) )?cirrhosis( of( the)? liver)?|chronic|related|due to|secondary to|plm|"
    r"primary liver malignancy|(de)?compensated|(end[- ]stage )?liver disease|esld|unspecified|"
    r"with(out)? ascites|"
    r"without (hepatic coma|acute alcohol[- ]associated hepatitis))\b",
    re.IGNORECASE,
)

_DIAGNOSES |= {word.removesuffix("liverdisease"): name for word, name in _DIAGNOSES.items()}
#: A code before its label, as in "1 - Yes" or "K70.30 Alcoholic cirrhosis".
_CODE_FIRST = re.compile(r"^(\d{1,4} ?[-=:.,)] ?|[A-Z]\d\d\.\d+[ :-]+)(?=[A-Za-z]{2})")

_TRANSPLANT = r"(re)?(transplant(ed|ation)?|txp?|ltx|olt|graft(ed)?)"
#: Reasons for removal, of which the first that is found counts. A death during the operation is a
#: transplant, and "medically unsuitable" is other, both as in the registries.
_REMOVALS = {
    Outcome.REMOVED_IN_ERROR: r"in error|duplicate (listing|registration)",
    Outcome.TOO_SICK: r"too (sick|ill|unwell|frail)|deteriorat|worsen|(tumou?r|hcc|cancer|"
    r"disease) progression|"
    r"progression of|(outside|beyond|exceed\w+) (of )?(milan|(transplant )?criteria)",
    Outcome.IMPROVED: r"\bimprove|\brecover(ed|y)|too (well|healthy)|recompensat|"
    rf"{_TRANSPLANT} (is )?(not|no longer) (needed|required)|no longer (needs|requires)",
    Outcome.OTHER: r"refus|declin(ed|es)|withdr[ae]w|\b(choice|request|preference|wish(es)?)$|"
    r"^decision$|\bsocial\b|personal reason|lack of support|alcohol use|administrative|"
    r"program inactive|changed to kp|"
    r"lost to follow|unable to contact|non ?(complian|adheren)|medically unsuitable|psychosocial|"
    r"\bltfu\b|insurance|financial|relapse|substance|^other( (removal|reasons?|specify))?$",
    Outcome.TRANSFERRED: r"\b(trans|x)fer|\b(moved|relocated) to (an)?other (cent|program|unit)|"
    r"changed cent",
    Outcome.LIVING_DONOR: rf"\b(liv(ing|e)( related)? (donor|{_TRANSPLANT})|ldlt|lu?rd)\b|"
    rf"^{_TRANSPLANT} (living|live|ld)( related)?$|^ld {_TRANSPLANT}$",
    Outcome.TRANSPLANT: rf"\b(deceased donor|cadaver\w*|ddlt|dbd|dcd|during {_TRANSPLANT})\b|"
    rf"^((received|underwent|had|for) (a )?)?(liver |dd |slk )?{_TRANSPLANT}"
    r"( (done|performed|received|completed?|liver|deceased|dd|whole|split|here|elsewhere|at .*|"
    r"(in )?(an)?other (cent\w+|country)))?$",
    Outcome.DEATH: r"^(wait ?list )?(died|death|dead|deceased|expired|passed away|rip|mortality)"
    r"( (while|whilst|on|waiting|awaiting|before|prior|pre|wait ?list|without|of|from)\b.*| ?$)",
}
_STILL_WAITING = re.compile(
    r"((still|alive) )?(waiting|(wait ?)?listed|(on )?(the )?(wait(ing)? ?)?list)|"
    r"alive|not removed|registered"
)
#: What makes a reason mean something else: a denial, a plan, or a death beside another reason.
_UNCLEAR = re.compile(
    r"\b(not?|never|non|without) (\w+ )?(improv|recover|deteriorat|transfer|too|liv|deceased)|"
    r"\b(evaluation|work ?up|scheduled|planned|pending|temporar\w+|awaiting (a )?(liv|dec))|"
    r"^(?=.*\b(died|death)\b(?! during)).*(sick|deteriorat|refus|transfer|donor)"
)
_WHO_OR_HOW = re.compile(r"^((removed|delisted|removal|patient|candidate|pt|due to|from list) )+")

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
    "outcome": _themselves(Outcome),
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
    "hbv": _yes_no("positive, pos", "negative, neg"),
    "hcv": _yes_no("positive, pos", "negative, neg"),
    # The rest say what a row of a hospital's table is, and are not stored under these names.
    "status": by_word(
        {
            "removed": "removed, r, delisted, off list, closed, removed from list, "
            "removed from waitlist, removed from waiting list, off waitlist"
        }
    )
    | by_word({"active": "a, act, transplantable, currently active"})
    | by_word({"inactive": "i, inact, susp, deactivated, paused, non-active, in-active, 6999"})
    | by_word(
        {"unlisted": "referred, referral, evaluation, in evaluation, assessment, not listed"}
    ),
    "organ": by_word({"liver": "li, liv", "other": "ki, kid, kp, pa, hr, lu, hl, in"})
    | by_word({"liver_kidney": "slk, lk, li-ki, ki-li, clkt"}),
    "donor_type": by_word({"living": "ld, lrd, lurd", "deceased": "dd, d"}),
    # The codes are those of CPT, ICD-10-PCS and OMOP.
    "modality": by_word({"none": "none, no dialysis", "continuous": "5a1d90z"})
    | by_word({"intermittent": "90935, 90937, 5a1d70z, 5a1d80z, 4120120"}),
    "decision": by_word({"granted": "yes, y, true, 1", "refused": "no, n, false, 0"}),
}

_ANY_ORGAN = (
    r"(adult|pa?ediatric|split|whole|double|single|only|alone|transplant|txp?|wait ?list|"
    r"recipient|candidate)"
)
#: Patterns for the words that `WORDS` lacks. The first that is found counts.
_PATTERNS: Mapping[str, Mapping[str, str]] = {
    "status": {
        "inactive": r"^(temp\w* |status 7 |7 |made |placed |put |medical |internal |(on )?(wait ?)?"
        r"list(ed)? )?(inactiv\w+|suspen\w+|(on )?hold|not active)\b(?!.*\b(lifted|ended))|"
        r"^(unos )?(status )?7( temp\w+ inactive)?$|^active .*\b(?<!off )(?<!no )hold$|"
        r"^temporarily (unsuitable|not transplantable|off list)",
        "status_1": r"^(active |adult )?(status 1 ?[ab]?|1[ab]|super ?urgent)$",
        "active": r"^(made |(on )?(wait ?)?list(ed)? )?(re ?)?(activ(e|ated|ation)|instated)\b|"
        r"^[mp]eld( peld)?( score| exception)?( \d+)?( exception)?$|"
        r"^(hold|suspension) (lifted|ended)$",
    },
    "organ": {
        "liver_kidney": r"^(?=.*\bliver\b).*\b(kidney|renal)\b",
        "liver_other": r"^(?=.*\bliver\b).*\b(heart|lungs?|intestine|pancreas|bowel)\b",
        "liver": rf"^({_ANY_ORGAN} )*(liver|hepatic)( {_ANY_ORGAN})*$",
        "other": rf"^({_ANY_ORGAN} )*((kidney|renal|heart|lungs?|intestine|pancreas|islets?|"
        rf"small bowel|and) ?)+( {_ANY_ORGAN})*$",
    },
    "donor_type": {
        "living": r"\b(liv(ing|e)|ldlt)\b",
        "deceased": r"\b(deceased|cadaver\w*|ddlt|dbd|dcd)\b",
    },
    "modality": {
        "none": r"^(isolated |dialysis )?(ultrafiltration|scuf|plasmapheresis|plasma exchange|"
        r"apheresis)( only)?$|\b(insertion|placement|removal|education|consult\w*|paracentesis)\b|"
        r"^(?!.*\b(via|through|using|by)\b).*\b(catheter|cath|access|fistula \w+)\b",
        "continuous": r"\b(c[av]vh\w*|c[rk]rt|continuous (?!ambul|cycl)|ha?emofiltration)",
        "intermittent": r"\b(i?hdf?|(ha?emo)?dialysis|ha?emodiafiltration|ha?emo|sledd?|pirrt|"
        r"^rrt$|intermittent|peritoneal|c?[ac]?pd)\b",
    },
    "decision": {
        "refused": r"\b(denied|declined|rejected|not|pending|submitted|cancell?ed|"
        r"(under|in) review|requested|missed|refused|no show|scheduled|planned|in error|held|"
        r"dna|appeal\w*|draft|deferred|rescheduled|void(ed)?|deleted)\b",
        "ended": r"^(expired|lapsed|withdrawn|revoked|ended|inactive)$",
        "granted": r"\b(approved|granted|active|extended|current|completed?|done|given|performed|"
        r"delivered|attended|(finished)?running|finished|final|stopped)\b",
    },
}
_NAMED_FREELY = ("diagnosis", "secondary_diagnosis")
_EXPECTED = GRADES | {
    "status": f"one of {', '.join(Outcome)}, active, inactive, status_1, removed",
    "organ": "liver, liver_kidney, liver_other or other",
    "modality": "intermittent, continuous or none",
    "decision": "granted, refused or ended",
}


def meaning(field: str, text: str) -> Any:
    """The stored value that a word means for a field; None if it says that nothing is known."""
    text = tidy(text)
    if field in _NAMED_FREELY:
        return None if is_unknown(text) else diagnosis_of(text)
    levels = FIELDS[field].levels if field in FIELDS else tuple(_PATTERNS.get(field, ()))
    words = _words_for(field, levels)
    if word_key(text) in words:
        return words[word_key(text)]
    if is_unknown(text):
        return None
    said = phrase(text)
    for value, pattern in _PATTERNS.get(field, {}).items():
        if re.search(pattern, said):
            return value
    if field in ("outcome", "status"):
        if _STILL_WAITING.fullmatch(said):
            return None if field == "outcome" else "waiting"
        if field == "outcome" and any(re.search(p, said) for p in _PATTERNS["status"].values()):
            return None
        if outcome := _removal(_WHO_OR_HOW.sub("", said)):
            return outcome
    if _CODE_FIRST.match(text):
        return meaning(field, _CODE_FIRST.sub("", text))
    expected = _EXPECTED.get(field) or (f"one of {', '.join(levels)}" if levels else "yes or no")
    raise Unreadable(f"is not {expected}.")


def takes_words(field: str) -> bool:
    """Whether `meaning` reads a stored field."""
    known = FIELDS.get(field)
    worded = known is not None and (known.kind is Kind.YES_NO or bool(known.levels))
    return worded or field in (*WORDS, *_NAMED_FREELY)


def diagnosis_of(text: str) -> str:
    """The usual diagnosis that each part names, as in "Cirrhosis (NASH)"; else `text`."""
    parts = re.split(r"[/(),:;]| - ", _CODE_FIRST.sub("", text))
    parts = [part for part in parts if key(_ADDS_NOTHING.sub("", part))]
    if ":" in text and parts and key(parts[0]) in _HEADINGS:
        return _HEADINGS[key(parts[0])]
    named = {
        _DIAGNOSES.get(key(part)) or _DIAGNOSES.get(key(_ADDS_NOTHING.sub("", part)))
        for part in parts
    }
    return (len(named) == 1 and named.pop()) or text


@cache
def _words_for(field: str, levels: tuple[str, ...]) -> dict[str, Any]:
    return {**_themselves(levels), **WORDS.get(field, {} if levels else _yes_no())}


def _removal(said: str) -> str | None:
    own = WORDS["outcome"].get(key(said))
    if own or _UNCLEAR.search(said):
        return own
    found = (outcome for outcome, pattern in _REMOVALS.items() if re.search(pattern, said))
    return next(map(str, found), None)
