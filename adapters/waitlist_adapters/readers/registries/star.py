"""The Standard Transplant Analysis and Research files of the OPTN.

`DIAG`, `AGE`, `MULTIORG` and the serologies are filled in at transplant, and `EXC_HCC`,
`EXC_CASE` and `HCC_EVER_APPR` tell of exceptions granted at any time, so none of them is read.
"""

from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.schema import FieldColumn, Layout, Registry


def _panel(prefix: str) -> tuple[FieldColumn, ...]:
    return (
        FieldColumn("bilirubin", f"{prefix}BILIRUBIN"),
        FieldColumn("inr", f"{prefix}INR"),
        FieldColumn("creatinine", f"{prefix}SERUM_CREAT"),
        FieldColumn("sodium", f"{prefix}SERUM_SODIUM"),
        FieldColumn("albumin", f"{prefix}ALBUMIN"),
        FieldColumn("dialysis", f"{prefix}DIALYSIS_PRIOR_WEEK", codes.YES_NO),
        FieldColumn("ascites", f"{prefix}ASCITES", codes.GRADES),
        FieldColumn("encephalopathy", f"{prefix}ENCEPH", codes.GRADES),
    )


_LIVER_DATA = Layout(
    "LIVER_DATA.DAT",
    roles={
        "listing_id": "WL_ID_CODE",
        "organ": "WL_ORG",
        "listed_on": "INIT_DATE",
        "diagnosis": "DGN_TCR",
        "secondary_diagnosis": "DGN2_TCR",
        "status": "INIT_STAT",
        "lab_score": "INIT_MELD_PELD_LAB_SCORE",
        "awaits_kidney": "WLKI",
        "awaits_other_organ": "WLHR WLLU WLIN WLPA WLKP WLHL",
        "removal_code": "REM_CD",
        "followed_until": "END_DATE",
        "transplanted_on": "TX_DATE",
        "donor_type": "DON_TY",
        "died_on": "DEATH_DATE COMPOSITE_DEATH_DATE",
        "donor_age": "AGE_DON",
        "dcd": "NON_HRT_DON",
        "last_seen_on": "PX_STAT_DATE",
        "graft_failed_on": "GRF_FAIL_DATE",
        "days_survived": "PTIME",
        "died": "PSTATUS",
        "graft_days": "GTIME",
        "graft_failed": "GSTATUS",
    },
    fields=(
        FieldColumn("patient_id", "PT_CODE"),
        FieldColumn("age", "INIT_AGE"),
        FieldColumn("sex", "GENDER", codes.SEXES),
        FieldColumn("race", "ETHCAT", codes.ETHNIC_CATEGORIES),
        FieldColumn("blood_type", "ABO", codes.BLOOD_TYPES),
        FieldColumn("height_cm", "INIT_HGT_CM"),
        FieldColumn("height_cm", "HGT_CM_TCR"),
        FieldColumn("weight_kg", "INIT_WGT_KG"),
        FieldColumn("weight_kg", "WGT_KG_TCR"),
        FieldColumn("bmi", "INIT_BMI_CALC"),
        FieldColumn("bmi", "BMI_TCR"),
        FieldColumn("diabetes", "DIAB", codes.DIABETES),
        FieldColumn("bacterial_peritonitis", "BACT_PERIT_TCR", codes.YES_NO),
        FieldColumn("hcc", "HCC_DIAGNOSIS_TCR", codes.YES_NO),
        FieldColumn("previous_transplant", "NUM_PREV_TX", codes.COUNTS),
        FieldColumn("karnofsky", "FUNC_STAT_TCR", codes.FUNCTIONAL_STATUSES),
        FieldColumn("centre", "LISTING_CTR_CODE"),
        FieldColumn("region", "REGION"),
        *_panel("INIT_"),
    ),
    keepable=r"INIT_.+|.+_TCR",
)

_HISTORY = Layout(
    "LIVER_WLHISTORY_DATA.DAT",
    roles={
        "listing_id": "WL_ID_CODE",
        "date": "CHG_DATE",
        "time": "CHG_TIME",
        "serial": "WLREG_AUDIT_ID_CODE",
        "kind_of_change": "CHG_TY",
        "status": "UNOS_CAND_STAT_CD",
        "lab_score": "MELD_PELD_LAB_SCORE",
        "inactive_reason": "INACT_REASON_CD",
    },
    fields=_panel(""),
    keepable=r"(?!REM_|END_|FINAL_|TX_|DEATH).+",
)

#: No public source names the columns of this file, so a mapping must.
_EXCEPTIONS = Layout(
    "LIVER_EXCEPTION_DATA.DAT",
    roles={
        "listing_id": "WL_ID_CODE",
        "date": "EXC_BEGIN_DATE",
        "ends_on": "EXC_END_DATE",
        "diagnosis": "EXC_DIAGNOSIS",
        "decision": "EXC_STATUS",
    },
)

STAR = Registry("star", _LIVER_DATA, _HISTORY, _EXCEPTIONS)
