"""The Standard Transplant Analysis and Research files of the OPTN.

`DIAG`, `AGE`, `MULTIORG` and the serologies are filled in at transplant, and `EXC_HCC`,
`EXC_CASE` and `HCC_EVER_APPR` tell of exceptions granted at any time, so none of them is read.
"""

import re

from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.columns import Coded, Columns, Counted, Measured, Named
from waitlist_adapters.readers.registries.schema import (
    ExceptionColumns,
    HistoryColumns,
    ListingColumns,
    Registry,
    StatusColumns,
)


def _panel(prefix: str) -> Columns:
    return {
        "bilirubin": (Measured(f"{prefix}BILIRUBIN"),),
        "inr": (Measured(f"{prefix}INR"),),
        "creatinine": (Measured(f"{prefix}SERUM_CREAT"),),
        "sodium": (Measured(f"{prefix}SERUM_SODIUM"),),
        "albumin": (Measured(f"{prefix}ALBUMIN"),),
        "dialysis": (Coded(f"{prefix}DIALYSIS_PRIOR_WEEK"),),
        "ascites": (Coded(f"{prefix}ASCITES", codes.GRADES),),
        "encephalopathy": (Coded(f"{prefix}ENCEPH", codes.GRADES),),
    }


_LIVER_DATA = ListingColumns(
    file="LIVER_DATA.DAT",
    listed_on="INIT_DATE",
    fields={
        "patient_id": (Named("PT_CODE"),),
        "age": (Measured("INIT_AGE"),),
        "sex": (Coded("GENDER", codes.SEXES),),
        "race": (Coded("ETHCAT", codes.ETHNIC_CATEGORIES),),
        "blood_type": (Coded("ABO", codes.BLOOD_TYPES),),
        "height_cm": (Measured("INIT_HGT_CM"), Measured("HGT_CM_TCR")),
        "weight_kg": (Measured("INIT_WGT_KG"), Measured("WGT_KG_TCR")),
        "bmi": (Measured("INIT_BMI_CALC"), Measured("BMI_TCR")),
        "diabetes": (Coded("DIAB", codes.DIABETES),),
        "bacterial_peritonitis": (Coded("BACT_PERIT_TCR"),),
        "hcc": (Coded("HCC_DIAGNOSIS_TCR"),),
        "previous_transplant": (Counted("NUM_PREV_TX"),),
        "karnofsky": (Coded("FUNC_STAT_TCR", codes.FUNCTIONAL_STATUSES),),
        "centre": (Named("LISTING_CTR_CODE"),),
        "region": (Named("REGION"),),
    },
    first_status=StatusColumns(
        fields=_panel("INIT_"), status="INIT_STAT", lab_score="INIT_MELD_PELD_LAB_SCORE"
    ),
    diagnoses=("DGN_TCR", "DGN2_TCR"),
    kidney_flags=("WLKI",),
    other_organ_flags=("WLHR", "WLLU", "WLIN", "WLPA", "WLKP", "WLHL"),
    removal_code="REM_CD",
    removed_on="END_DATE",
    followed_until="END_DATE",
    transplanted_on="TX_DATE",
    died_on=("DEATH_DATE", "COMPOSITE_DEATH_DATE"),
    keepable=re.compile(r"INIT_.+|.+_TCR"),
)

_HISTORY = HistoryColumns(
    file="LIVER_WLHISTORY_DATA.DAT",
    date="CHG_DATE",
    time="CHG_TIME",
    serial="WLREG_AUDIT_ID_CODE",
    status=StatusColumns(
        fields=_panel(""),
        status="UNOS_CAND_STAT_CD",
        lab_score="MELD_PELD_LAB_SCORE",
        inactive_reason="INACT_REASON_CD",
        change="CHG_TY",
    ),
    keepable=re.compile(r"(?!REM_|END_|FINAL_|TX_|DEATH).+"),
)

#: No public source names the columns of `LIVER_EXCEPTION_DATA`, so a mapping must.
_EXCEPTIONS = ExceptionColumns(
    began_on="EXC_BEGIN_DATE",
    ended_on="EXC_END_DATE",
    diagnosis="EXC_DIAGNOSIS",
    decision="EXC_STATUS",
)

STAR = Registry(
    name="star",
    listing_id="WL_ID_CODE",
    listings=_LIVER_DATA,
    history=_HISTORY,
    exceptions=_EXCEPTIONS,
)
