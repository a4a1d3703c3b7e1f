"""What a specimen is: serum or plasma, whole blood, or something that no score uses."""

from functools import lru_cache

from waitlist.domain.result import OTHER_SPECIMEN, SERUM, WHOLE_BLOOD
from waitlist.domain.vocabulary.spelling import phrase, tidy
from waitlist_adapters.readers.terminology.terms import by_term, split, terms

#: The codes of HL7's tables 0070 and 0487 for all that is not the patient's circulating blood.
#: Those that do not say what the specimen is, such as OTH, USPEC and LN (a line), are left unknown.
_HL7_NOT_BLOOD = (
    "ABS ACNE ACNFLD AIRS AMN AMP ANGI ARTC ASP ATTE AUTOA AUTOC AUTP BBL BCYST BIFL BITE BLDCO "
    "BLEB BLIST BOIL BON BONE BOWL BPH BPU BRN BRO BRSH BRTH BRUS BUB BULLA BX CALC CARBU CBITE "
    "CBLD CDM CLIPP CNJT COL CONE CSCR CSF CSITE CSMY CST CSVR CTP CUR CVM CVPS CVPT CVX CYN CYST "
    "DBITE DCS DEC DEION DIA DIAF DISCHG DIV DOSE DRN DRNG DRNGP DUFL EAR EARW EBRUSH EEYE EFF "
    "EFFUS EFOD EISO ELT ENDC ENDM ENVIR EOS EOTH ESOI ESOS ETA ETTP ETTUB EWHI EXG EXHLD EXS "
    "EXUDTE EYE FAW FBLOOD FGA FIB FIST FLD FLT FLU FLUID FOLEY FRS FSCLP FUR GASA GASAN GASBR "
    "GASD GAST GEN GENC GENL GENV GRAFT GRAFTS GRANU GSOL GSPEC GT GTUBE HAR HBITE HBLUD HEMAQ "
    "HEMO HERNI HEV HYDC IBITE ICYST IDC IHG ILEO IMP INCI INFIL INS INTRD ISLT IT IUD IVCAT "
    "IVFLD IVTIP JEJU JNTFLD JP KELOI KIDFLD LAM LAVG LAVGG LAVGP LAVPG LENS1 LENS2 LESN LIQ LIQO "
    "LSAC LYM MAC MAHUR MAR MASS MBLD MEC MILK MLK MN MUCOS MUCUS NAIL NASDR NEPH NGASP NGAST NGS "
    "NODUL NOS NSECR ORL PACEM PAFL PCFL PDSIT PDTS PELVA PENIL PER PERIA PILOC PINS PIS PLAN PLB "
    "PLC PLR PMN PND POL POPGS POPLG POPLV PROST PRT PSC PUNCT PUS PUSFR PUST QC3 RANDU RBC RBITE "
    "RECT RECTA RENALC RENC RES RT SAL SCAR SCLV SCROA SECRE SEM SHU SHUNF SHUNT SKBP SKM SKN SMM "
    "SMN SNV SPRM SPRP SPRPB SPS SPT SPTC SPTT SPUT1 SPUTIN SPUTSP STER STL STON STONE SUBMA "
    "SUBMX SUMP SUP SUTUR SWGZ SWT TASP TEAR THRB THRT TIS TISB TISC TISG TISL TISP TISPL TISS "
    "TISU TLC TLGI TLNG TRAC TRANS TSMI TSTES TTRA TUMOR TZANC ULC UMB UMED UR URC URINB URINC "
    "URINM URINN URINP URNS URT URTH USCOP VASTIP VENT VITF VOM WASH WASI WAT WBC WEN WICK WND "
    "WNDA WNDD WNDE WORM WRT WWA WWO WWT"
)
_SNOMED_NOT_BLOOD = (
    "122575003 278020009 276833005 258574006 446846006 122880004 122565001 "  # urine
    "309201001 168139001 418564007 122571007 119332005 258450006 119373006 309051001 "  # fluids
    "119360007 258454002 258455001 119306004 119341000 168137004 "  # dialysate, drains and bile
    "119339001 119342007 119334006 119376003 "  # stool, saliva, sputum and tissue
    "122556008 737357006 122560006 119300005 119304001 119305000"  # blood of a cord, donor or bag
)
_CODES = {
    code: specimen
    for specimen, codes in (
        (SERUM, "SER PLAS PPP PRP ASERU CSERU PLEVS TSERU BLDV LNV S P B"),
        (SERUM, "119364003 119361006 119362004 119363009 119297000 122555007"),
        (WHOLE_BLOOD, "BLD WB BLDA ABLD BLDC LNA 258580003 420135007 122552005 122554006"),
        (OTHER_SPECIMEN, f"{_HL7_NOT_BLOOD} {_SNOMED_NOT_BLOOD}"),
    )
    for code in codes.split()
}

#: These name a fluid wherever they stand, as in the order "Urine electrolytes".
_FLUIDS = (
    "urine, urines, urinary, urinalysis, ascitic, ascites fluid, peritoneal fluid, pleural fluid, "
    "pericardial fluid, synovial fluid, joint fluid, amniotic fluid, abdominal fluid, body fluid, "
    "body fluids, drain fluid, drainage fluid, cyst fluid, gastric fluid, dialysis fluid, "
    "pd fluid, dialysate, effluent, csf, cerebrospinal, spinal fluid, stool, faeces, feces, "
    "faecal, fecal, sweat, saliva, sputum, cord blood, urin, orina"
)
#: These name one only as a specimen. An order may be for "Bile acids" or an "Ascites work-up".
_FLUIDS_AS_SPECIMENS = (
    "fluid, fluids, fld, flu, fl, bf, u, ur, urn, uri, ua, msu, csu, ascites, asc, paracentesis, "
    "peritoneal, periton, pleural, plr, pericardial, synovial, joint, drain, drainage, jp, bile, "
    "amniotic, gastric, tissue, swab, other"
)
#: The specimen that each term stands for, in the name of a test.
SPECIMEN_TERMS = by_term(
    {
        SERUM: "serum, ser, plasma, plas, plsm, serpl, serplas, ppp, sst, platelet poor plasma, "
        "s, p, serum or plasma, serum plasma or blood, plasma or blood, suero, sérum",
        WHOLE_BLOOD: "blood, bld, b, whole blood, wb, venous, ven, bldv, mixed venous, arterial, "
        "art, blda, capillary, bldc, fingerstick, finger stick, blood gas, gas, abg, vbg, bg, poc, "
        "poct, point of care, bedside, istat, i stat, epoc, piccolo",
        OTHER_SPECIMEN: f"{_FLUIDS}, {_FLUIDS_AS_SPECIMENS}",
    }
)
#: Laboratories give this name to the tube from which serum is spun.
_BLOOD_TUBE = terms("blood, venous, ven")
#: How a specimen was collected or kept, which does not change what it is.
COLLECTION_TERMS = terms(
    "specimen, sample, random, spot, timed, 24, 24h, 24hr, 24 h, 24 hr, 24 hour, 24 hours, "
    "midstream, mid stream, clean catch, voided, catheter, peripheral, line, central line, edta, "
    "citrate, citrated, heparin, heparinised, heparinized, lithium heparin, li hep, clotted"
)
_OF_A_SPECIMEN = frozenset(SPECIMEN_TERMS) | COLLECTION_TERMS

_NAMES_A_FLUID = terms(_FLUIDS)
_NAMES_BLOOD = terms("serum, ser, plasma, plas, serpl, blood, bloods")
#: Tests that compare a fluid with serum, and so have results of both.
_PAIRED = terms("clearance, gradient, saag, fractional excretion, fena, paired")
_OF_AN_ORDER = (
    _NAMES_A_FLUID
    | _NAMES_BLOOD
    | _PAIRED
    | terms("fluid, fluids, fld, ur, ua, ascites, paracentesis, peritoneal, pleural, drain")
)


@lru_cache(maxsize=4096)
def specimen_of(text: str) -> str | None:
    """What a specimen's code or description means, if all of it is known and agrees."""
    if coded := _CODES.get(tidy(text).upper()):
        return coded
    found, unknown = split(phrase(text[:200]).split(), _OF_A_SPECIMEN)
    meant = {SPECIMEN_TERMS[term] for term in found if term in SPECIMEN_TERMS}
    if unknown or not meant or (OTHER_SPECIMEN in meant and len(meant) > 1):
        return OTHER_SPECIMEN if names_fluid(text) else None
    if SERUM in meant or set(found) - COLLECTION_TERMS <= _BLOOD_TUBE:
        return SERUM
    return meant.pop()


def names_fluid(text: str) -> bool:
    """Whether the name of an order, a report or a test is that of a fluid, and not of blood too."""
    found = _terms_of_order(text)
    return bool(found & _NAMES_A_FLUID) and not found & (_NAMES_BLOOD | _PAIRED)


def may_name_fluid(text: str) -> bool:
    """Whether an order or a report of this name may hold results of a fluid."""
    return bool(_terms_of_order(text) - _NAMES_BLOOD)


def fluids_in(note: str) -> str:
    """The terms of a free text that may name a fluid. They say nothing of the patient."""
    return " ".join(sorted(_terms_of_order(note) - _NAMES_BLOOD - _PAIRED))


@lru_cache(maxsize=4096)
def _terms_of_order(text: str) -> frozenset[str]:
    return frozenset(split(phrase(text[:200]).split(), _OF_AN_ORDER)[0])
