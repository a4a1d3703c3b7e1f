"""Which lab the name of a test means.

A name is known if it is made of one analyte and of terms that are listed here, in any order, with
at most a unit besides. Each listed term leaves the test what it is, even when it stands alone:
"reference lab" is listed and "reference" is not, as "Sodium reference" is a range.
"""

import re
from functools import lru_cache

from waitlist.domain.result import OTHER_SPECIMEN, SERUM, WHOLE_BLOOD
from waitlist.domain.vocabulary import DIVISORS, OTHER_TEST, key, tidy, unit_key
from waitlist.domain.vocabulary.spelling import phrase
from waitlist_adapters.readers.terminology.codes import Test, test_coded
from waitlist_adapters.readers.terminology.specimens import (
    COLLECTION_TERMS,
    SPECIMEN_TERMS,
    names_fluid,
)
from waitlist_adapters.readers.terminology.terms import by_term, split, terms

_ANALYTES = by_term(
    {
        "bilirubin": "bilirubin, bili, bil, tbil, tbili, tbilirubin, bilit, bilt, bilitot, "
        "totbili, bilirub, tbilirub, bilirubine, bilirubina, bilirrubina",
        "creatinine": "creatinine, creatinin, creat, crea, cre, cr, scr, screat, creatnine, "
        "créatinine, creatinina, kreatinin, kreatinine",
        "inr": "inr, i n r, ptinr, inrpt, international normalized ratio, "
        "international normalised ratio, intl normalized ratio, int norm ratio",
        "sodium": "sodium, na, sod, sna, natrium, sodio",
        "albumin": "albumin, alb, salb, albumine, albumina, albúmina",
    }
)
#: Where, when and in what panel a lab was measured, and the words of LOINC's names.
_OF_ANY_LAB = terms(
    "total, tot, level, levels, lvl, lev, value, val, result, results, test, lab, labs, "
    "measurement, conc, concentration, mass volume, moles volume, mass or moles volume, mass vol, "
    "moles vol, mass concentration, substance concentration, mcnc, scnc, qn, quant, quantitative, "
    "in, by, or, external, extern, ext, external lab, outside, osh, osl, ol, outreach, sendout, "
    "send out, reference lab, ref lab, core lab, central lab, main lab, local lab, other lab, "
    "outside facility, care everywhere, transcribed, manual, manual entry, manually entered, "
    "scanned, quest, labcorp, lc, arup, mayo, beaker, bkr, gp, community, historical, hist, stat, "
    "routine, repeat, rpt, auto, automated, bmp, cmp, hfp, rfp, lft, lfts, chem, chemistry, adult"
)
#: Methods and other terms that suit one lab only.
_OF_ONE_LAB = {
    "bilirubin": terms("t, totale, gesamt, diazo, vanadate, colorimetric, meld"),
    "creatinine": terms(
        "enzymatic, enz, enzymatic method, jaffe, jaffe method, picrate, kinetic, idms, "
        "idms traceable, standardised, standardized, lc ms ms, pre dialysis, post dialysis, meld"
    ),
    "inr": terms(
        "pt, protime, prothrombin, prothrombin time, ratio, coag, coagulation, coagulation assay, "
        "calc, calculated, coaguchek, hemochron, home, patient, meld"
    ),
    "sodium": terms("ise, direct, indirect, ion"),  # both are kinds of electrode
    "albumin": terms(
        "bcg, bcp, bromocresol green, bromocresol purple, bromcresol green, bromcresol purple, "
        "dye binding, dye binding method, colorimetric, meld"
    ),
}
#: Terms that make it another test, unless they are listed above for its lab.
_OF_ANOTHER_TEST = terms(
    "direct, dir, d, indirect, ind, indir, conjugated, conj, unconjugated, unconj, nonconjugated, "
    "glucuronidated, non glucuronidated, delta, neonatal, neonate, cord, transcutaneous, free, "
    "pre, micro, glycated, ischemia modified, ischaemia modified, globulin, glob, gradient, saag, "
    "clearance, clear, clr, cl, ratio, gfr, egfr, glomerular, kinase, excretion, fractional, "
    "fraction, bun, urea, urea nitrogen, protein, calcium, score, goal, target, range, dipstick, "
    "crystals, infusion, dose, intake, bicarbonate, chloride, valproate, percent, comment, "
    "comments, interpretation, 24, 24h, 24hr, 24 h, 24 hr, 24 hour, 24 hours, timed"
)
_OF_ANOTHER_SODIUM = terms("corrected, adjusted")
_WHOLE_NAMES = {"meldna": Test(OTHER_TEST), "nameld": Test(OTHER_TEST)}
_TERMS = _OF_ANY_LAB.union(
    _ANALYTES,
    SPECIMEN_TERMS,
    COLLECTION_TERMS,
    _OF_ANOTHER_TEST,
    _OF_ANOTHER_SODIUM,
    *_OF_ONE_LAB.values(),
)

#: Common tests whose values could pass for a lab's.
_OTHER_ANALYTES = re.compile(
    r"\b(potassium|k|magnesium|mg|phos\w*|calcium|ca|chloride|cl|glucose|glu|lactate|lactic|urea|"
    r"bun|uric|urate|(pre|micro) ?alb\w*|protein|globulin|ha?emoglobin|hg?b|platelets?|plt|wbc|"
    r"rbc|white|red|alt|ast|alp|alk\w*|ggt|afp|\w*fetoprotein|crp|tsh|tacro\w*|ammonia|fibrinogen|"
    r"a?ptt|pt|protime|prothrombin|e?gfr|cystatin|bicarb\w*|co2|anion|cholesterol|ferritin|"
    r"\w+phils?|\w+cytes?|ph|hba1c|height|weight|bmi|pressure|pulse|temp\w*)\b"
)
#: With one of these, a name may be the lab's own though it mentions another test.
_JOINING = terms("with, w, and, incl, including, not, total")
_RUN_TOGETHER = re.compile(
    r"\b(serum|plasma|total|tot|poc|lab|)(bilirubin|bili|creatinine|creat|sodium|albumin)"
    r"(total|serum|level|value|result|)\b"
)


@lru_cache(maxsize=4096)
def test_named(name: str) -> Test | None:
    """The test that a name or a LOINC code means, provided that all of it is known."""
    if whole := test_coded(name) or _WHOLE_NAMES.get(key(name)):
        return whole
    found, unknown = split(_words(name), _TERMS)
    labs = {_ANALYTES[term] for term in found if term in _ANALYTES}
    if not labs:
        return None
    if names_fluid(name):
        return Test(OTHER_TEST, OTHER_SPECIMEN)
    lab, unit = min(labs), "".join(unknown) + "%" * ("%" in name)
    if unit and (unit_key(unit) not in DIVISORS[lab] or unit.isdigit()):
        return None

    specimens = {SPECIMEN_TERMS[term] for term in found if term in SPECIMEN_TERMS}
    rest = set(found).difference(_ANALYTES, SPECIMEN_TERMS, _OF_ANY_LAB, _OF_ONE_LAB[lab])
    another = _OF_ANOTHER_TEST | (_OF_ANOTHER_SODIUM if lab == "sodium" else frozenset())
    if len(labs) > 1 or rest & another or specimens == {OTHER_SPECIMEN}:
        return Test(OTHER_TEST, OTHER_SPECIMEN if OTHER_SPECIMEN in specimens else None)
    if rest - COLLECTION_TERMS or OTHER_SPECIMEN in specimens:
        return None
    specimen = next((each for each in (SERUM, WHOLE_BLOOD) if each in specimens), None)
    return Test(lab, specimen, unit or None)


def resembles_lab(name: str) -> str | None:
    """The lab that an unknown name may mean, which makes it worth a question."""
    found, unknown = split(_words(name), _TERMS)
    inside = re.search(r"(?<!uro)bilirubin|creatinine|sodium|(?<!pre)(?<!micro)albumin", key(name))
    lab = next((_ANALYTES[term] for term in found if term in _ANALYTES), inside and inside[0])
    if not lab or _JOINING.intersection(found + unknown):
        return lab
    return None if _OF_ANOTHER_TEST.intersection(found) - _OF_ONE_LAB[lab] else lab


def is_other_test(name: str) -> bool:
    """Whether a name is that of a common test which is none of the labs, and is like none."""
    if test := test_named(name):
        return test.name == OTHER_TEST
    return bool(_OTHER_ANALYTES.search(phrase(name))) and not resembles_lab(name)


def _words(name: str) -> list[str]:
    text = tidy(name)[:200].replace("SerPl", "serpl")  # one word in LOINC's short names
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)
    return _RUN_TOGETHER.sub(r"\1 \2 \3", phrase(text)).split()
