"""Which lab a test's name or code means, from what specimen, and how far a result stands."""

import re
from functools import lru_cache

import attrs

from waitlist.domain.vocabulary.quantities import DIVISORS, unit_key
from waitlist.domain.vocabulary.spelling import by_word, key, phrase, tidy

#: The name of a test that is known to be none of the labs, such as direct bilirubin.
OTHER_TEST = "other"


@attrs.frozen
class Test:
    """A lab or `OTHER_TEST`, with the specimen and unit that its name or code states, if any."""

    name: str
    specimen: str | None = None
    unit: str | None = None


def _coded(*groups: tuple[str, str | None, str]) -> dict[str, Test]:
    return {
        code: Test(name, specimen) for name, specimen, codes in groups for code in codes.split()
    }


#: Codes by their system. A code says what was measured, never in which unit.
_CODES = {
    "loinc": _coded(
        ("bilirubin", "serum", "1975-2 14631-6 35194-0 77137-8"),
        ("bilirubin", "blood", "42719-5 54363-7 59827-6 59828-4 89871-8 89872-6 97770-2"),
        ("creatinine", "serum", "2160-0 14682-9 35203-9 77140-2"),
        ("creatinine", "blood", "38483-4 59826-8 21232-4"),
        ("inr", "serum", "6301-6 38875-1"),
        ("inr", "blood", "34714-6 46418-0"),
        ("sodium", "serum", "2951-2 77139-4"),
        ("sodium", "blood", "2947-0 32717-1 39791-9 39792-7"),
        ("albumin", "serum", "1751-7 61151-7 61152-5 2862-1 77148-5 54347-0 62234-0 62235-7"),
        (OTHER_TEST, None, "1968-7 1971-1 14629-0 14630-8 15152-2 15153-0 14338-8 5902-2 1759-0"),
        (OTHER_TEST, "other", "2161-8 14683-7 2162-6 2955-3 1754-1 14957-5 1747-5 1749-1 12190-5"),
        (OTHER_TEST, "other", "1977-8 1978-6 5770-3 1974-5 2950-4 9318-7 14959-1 2164-2"),
    ),
    "omop": _coded(
        ("bilirubin", "serum", "3024128 3006140 46235782"),
        ("bilirubin", "blood", "3028833 40757494 40762888 40762889"),
        ("creatinine", "serum", "3016723 3020564"),
        ("creatinine", "blood", "3051825"),
        ("inr", "serum", "3022217"),
        ("inr", "blood", "3032080"),
        ("sodium", "serum", "3019550"),
        ("sodium", "blood", "3000285"),
        ("albumin", "serum", "3024561"),
        (OTHER_TEST, None, "3027597 3007359 3017250 3002079"),
    ),
    "mimic": _coded(
        ("bilirubin", "serum", "50885 53089"),
        ("creatinine", "serum", "50912 52546"),
        ("creatinine", "blood", "52024"),
        ("inr", "serum", "51237 51675"),
        ("sodium", "serum", "50983 52623"),
        ("sodium", "blood", "50824"),
        ("albumin", "serum", "50862 53085"),
        (OTHER_TEST, None, "50883 50884 51082 51100 51069"),
    ),
}

_ANALYTES = by_word(
    {
        "bilirubin": "bilirubin, bili, bil, tbil, tbili, tbilirubin, bilit, bilt, bilitot, "
        "totbili, "
        "bilirub, tbilirub, bilirubine, bilirubina, bilirrubina",
        "creatinine": "creatinine, creatinin, creat, crea, cre, cr, scr, screat, creatnine, "
        "créatinine, creatinina, kreatinin, kreatinine",
        "inr": "inr, ptinr, inrpt",
        "sodium": "sodium, na, sod, sna, natrium, sodio",
        "albumin": "albumin, alb, salb, albumine, albumina, albúmina",
    }
)
_INR_IN_FULL = re.compile(r"\bint(ernationa)?l? norm(ali[sz]ed)? ratio\b|\bi n r\b")
_RUN_TOGETHER = re.compile(
    r"\b(serum|plasma|total|tot|poc|lab|)(bilirubin|bili|creatinine|creat|sodium|albumin)"
    r"(total|serum|level|value|result|)\b"
)
#: Common tests whose values could pass for a lab's.
_OTHER_ANALYTES = re.compile(
    r"\b(potassium|k|magnesium|mg|phos\w*|calcium|ca|chloride|cl|glucose|glu|lactate|lactic|urea|"
    r"bun|uric|urate|(pre|micro) ?alb\w*|protein|globulin|ha?emoglobin|hg?b|platelets?|plt|wbc|"
    r"rbc|white|red|alt|ast|alp|alk\w*|ggt|afp|\w*fetoprotein|crp|tsh|tacro\w*|ammonia|fibrinogen|"
    r"a?ptt|pt|protime|prothrombin|e?gfr|cystatin|bicarb\w*|co2|anion|cholesterol|ferritin|"
    r"\w+phils?|\w+cytes?|ph|hba1c|height|weight|bmi|pressure|pulse|temp\w*)\b"
)

#: Words that leave a lab what it is: its method, its place, and filler.
_HARMLESS = re.compile(
    r"total|tot|t|level|levels|lvl|lev|value|val|result|results|test|lab|labs|measurement|conc|"
    r"concentration|mass|moles?|volume|vol|substance|[ms]cnc|qn|quant|quantitative|in|or|by|of|and|"
    r"external|ext|outside|osh|transcribed|manual|entry|entered|reference|ref|sendout|send|out|"
    r"quest|labcorp|arup|mayo|gp|community|hist|historical|stat|routine|repeat|rpt|"
    r"enzymatic|enz|jaffe|idms|traceable|standardi[sz]ed|bcg|bcp|bromo?cresol|green|purple|dye|"
    r"binding|method|ise|assay|coagulation|coag|platelet|poor|ppp|pt|protime|prothrombin|time|"
    r"bmp|cmp|lft|lfts|chem|chemistry|panel|calc|calculated|s|p|b|meld|hfp|rfp|profile|adult|"
    r"core|central|main|local|extern\w*|other|facility|outreach|osl|ol|man|scanned|reported|auto|"
    r"automated|picrate|kinetic|colou?rimetric|diazo|vanadate|patient|pat|totale?|gesamt|"
    r"beaker|bkr|lc|care|everywhere|epoc|piccolo|coaguchek|hemochron|home|clinic|anticoag\w*|"
    r"relative|ion"
)
#: Words that make it another test.
_ANOTHER_TEST = re.compile(
    r"direct|dir|d|indirect|ind|indir|(un|non)?conj(ugated)?|delta|neonat\w*|cord|transcutaneous|"
    r"glucuronidated|free|glycated|ischa?emia|modified|globulin|glob|gradient|saag|"
    r"clearance|clear|clr|cl|ratio|e?gfr\w*|glomerular|kinase|excretion|fractional|fraction|"
    r"bun|urea|protein|calcium|score|goal|target|range|24|24h|24hr|"
    r"timed|dipstick|ua|u|crystals?|infusion|dose|intake|bicarbonate|chloride|valproate|percent|"
    r"comments?|interpretation"
)
#: Words that do so for one lab only.
_ANOTHER_FORM = {"albumin": {"pre", "micro"}, "sodium": {"corrected", "adjusted", "meld"}}
_SPECIMENS = {
    "other": re.compile(
        r"\b(urin\w*|ur|urn|uri|fluid|fld|flu|fl|bf|csf|ascit\w+|asc|periton\w+|pleur\w+|plr|"
        r"pericard\w+|synov\w+|joint|drain\w*|jp|dialysate|effluent|stool|fa?ec\w+|sweat|"
        r"saliva|bile|amnio\w*|tissue|swab|sputum|cerebrospinal|gastric|paracentesis|msu|csu)\b"
    ),
    "serum": re.compile(r"\b(serum|ser|plasma|plas|plsm|serpl|serplas|ppp|sst|s p)\b"),
    "blood": re.compile(
        r"\b(whole|blood|bld[vac]?|wb|poct?|point of care|i ?stat|bedside|finger ?stick|"
        r"capillary|arterial|art|venous|ven|gas|[av]bg|bg)\b"
    ),
}

#: The single letters are HL7's.
_STATUSES = by_word(
    {
        "final": "f, u, final, final result, final report, finalized, finalised, verified, auth, "
        "auth (verified), authorised, authorized, authenticated, validated, complete, completed, "
        "resulted, reported, released, signed, approved, confirmed, valid, ok, comp, fin, ver, "
        "final - verified, reviewed, filed",
        "corrected": "c, a, corrected, corrected result, correction, amended, amendment, appended, "
        "addendum, modified, modified/amended/corrected, edited, edited result, revised, changed, "
        "edited result - final, final - corrected, final - amended, corrected final, updated, "
        "cor, corr, addended, auth (modified), c - corrected",
        "preliminary": "p, r, i, s, o, registered, unknown, partial, interim, provisional, "
        "in progress, in process, in lab, incomplete, ordered, collected, received, unauth, "
        "unauthorised, unauthorized, not verified, anticipated, transcribed, sent",
        "cancelled": "x, d, w, n, not done, not performed, discontinued, wrong patient, "
        "removed, credited, duplicate, can, canc, cx, del",
        "superseded": "superseded, superceded, replaced, obsolete, overwritten",
    }
)
_STATUS_STEMS = {
    "cancelled": re.compile(
        r"cancel|error|delet|withdr|retract|reject|invalid|void|erroneous|rescind|discard|incorrect"
    ),
    "preliminary": re.compile(
        r"prelim|pending|^awaiting|^(un|not(yet)?)(verif|confirm|auth|validat|final)"
    ),
    "corrected": re.compile(r"^(final|result|report)?(corrected|amended|edited|modified|revised)"),
    "final": re.compile(
        r"^(result|report|auto|clinically)(final|verified|authori[sz]ed|validated)$"
    ),
}


def test_coded(code: str, system: str = "loinc") -> Test | None:
    """The test that a code of "loinc", "omop" or "mimic" stands for, if it is a known one."""
    return _CODES[system].get(code.strip().removesuffix(".0"))


@lru_cache(maxsize=4096)
def test_named(name: str) -> Test | None:
    """The test that a name means, provided that every word of the name is understood."""
    if coded := test_coded(name):
        return coded
    words = _words(name)
    labs = {_ANALYTES[word] for word in words if word in _ANALYTES}
    if not labs:
        return None
    specimen, lab = specimen_of(" ".join(words)), min(labs)
    rest = [word for word in words if word not in _ANALYTES and (lab, word) != ("inr", "ratio")]
    rest = [word for word in rest if (lab, word) != ("sodium", "direct")]  # a kind of electrode
    if specimen != "other" and ({"with", "w"} & set(rest) or {"meld", "sodium"} <= set(words)):
        return None  # "Creatinine with eGFR" and "MELD sodium" may be either
    another = any(map(_ANOTHER_TEST.fullmatch, rest)) or _ANOTHER_FORM.get(lab, set()) & set(rest)
    if another or len(labs) > 1 or specimen == "other":
        return Test(OTHER_TEST, specimen)
    unspecific = _SPECIMENS["blood"].sub("", _SPECIMENS["serum"].sub("", " ".join(rest)))
    unit = "".join(word for word in unspecific.split() if not _HARMLESS.fullmatch(word))
    unit += "%" * ("%" in name)
    if unit and (unit_key(unit) not in DIVISORS[lab] or unit.isdigit()):
        return None
    return Test(lab, specimen, unit or None)


def resembles_lab(name: str) -> str | None:
    """The lab that a name mentions, though `test_named` may not understand the rest of it."""
    mentioned = [_ANALYTES[word] for word in _words(name) if word in _ANALYTES]
    inside = re.search(r"(?<!uro)bilirubin|creatinine|sodium|(?<!pre)(?<!micro)albumin", key(name))
    return mentioned[0] if mentioned else inside[0] if inside else None


def is_other_test(name: str) -> bool:
    """Whether a name is that of a common test which is none of the labs."""
    test = test_named(name)
    return test.name == OTHER_TEST if test else bool(_OTHER_ANALYTES.search(phrase(name)))


def specimen_of(text: str) -> str | None:
    """One of "serum" (or plasma), "blood" (whole, or tested at the bedside) and "other"."""
    words = phrase(text)
    letter = {"s": "serum", "p": "serum", "b": "blood", "u": "other"}.get(words)
    return letter or next((name for name, said in _SPECIMENS.items() if said.search(words)), None)


def result_status(text: str) -> str | None:
    """One of "final", "corrected", "preliminary", "cancelled" and "superseded"."""
    word = key(text)
    stems = (status for status, stem in _STATUS_STEMS.items() if stem.search(word))
    return _STATUSES.get(word) or next(stems, None)


def _words(name: str) -> list[str]:
    text = tidy(name)[:200].replace("SerPl", "serpl")  # one word in LOINC's short names
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)
    text = _RUN_TOGETHER.sub(r"\1 \2 \3", phrase(text))
    return _INR_IN_FULL.sub("inr", text).split()
