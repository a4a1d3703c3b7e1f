"""The Standard Analysis Files of the Scientific Registry of Transplant Recipients."""

from math import inf

from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.schema import FieldColumn, Layout, Registry

_CANDIDATES = Layout(
    "cand_liin.csv",
    roles={
        "listing_id": "PX_ID",
        "organ": "WL_ORG",
        "origin": "CAN_SOURCE",
        "listed_on": "CAN_LISTING_DT",
        "centre_type": "CAN_LISTING_CTR_TY",
        "diagnosis": "CAN_DGN",
        "secondary_diagnosis": "CAN_DGN2",
        "status": "CAN_INIT_STAT",
        "ungraded_ascites": "CAN_ASCITES",
        "ungraded_encephalopathy": "CAN_ENCEPH",
        "removal_code": "CAN_REM_CD",
        "removed_on": "CAN_REM_DT",
        "followed_until": "CAN_ENDWLFU",
        "transplanted_on": "REC_TX_DT",
        "donor_type": "DON_TY",
        "died_on": "CAN_DEATH_DT PERS_OPTN_DEATH_DT PERS_SSA_DEATH_DT",  # in order of trust
    },
    fields=(
        FieldColumn("patient_id", "PERS_ID"),
        FieldColumn("age", "CAN_AGE_IN_MONTHS_AT_LISTING", unit="months"),
        FieldColumn("sex", "CAN_GENDER", codes.SEXES),
        FieldColumn("race", "CAN_RACE_SRTR"),
        FieldColumn("blood_type", "CAN_ABO", codes.BLOOD_TYPES),
        FieldColumn("height_cm", "CAN_HGT_CM"),
        FieldColumn("weight_kg", "CAN_WGT_KG"),
        FieldColumn("bmi", "CAN_BMI"),
        FieldColumn("diabetes", "CAN_DIAB_TY", codes.DIABETES),
        FieldColumn("diabetes", "CAN_DIAB", codes.DIABETES),
        FieldColumn("hypertension", "CAN_DRUG_TREAT_HYPERTEN", codes.YES_NO),
        FieldColumn("bacterial_peritonitis", "CAN_BACTERIA_PERIT", codes.YES_NO),
        FieldColumn("variceal_bleed", "CAN_VARICEAL_BLEEDING", codes.YES_NO),
        FieldColumn("previous_transplant", "CAN_PREV_LI", codes.COUNTS),
        FieldColumn("previous_transplant", "CAN_PREV_TX", codes.YES_NO),
        FieldColumn("medical_condition", "CAN_MED_COND", codes.MEDICAL_CONDITIONS),
        FieldColumn("karnofsky", "CAN_FUNCTN_STAT", codes.FUNCTIONAL_STATUSES),
        FieldColumn("centre", "CAN_LISTING_CTR_CD"),
        FieldColumn("centre", "CAN_LISTING_CTR_ID"),
    ),
    keepable=r"CAN_(?!LAST_|MOST_RECENT_|REM_|DEATH|END|SOURCE|INIT_ACT_|ACTIVATE).+",
)

_STATUS_HISTORY = Layout(
    "stathist_liin.csv",
    roles={
        "listing_id": "PX_ID",
        "date": "CANHX_BEGIN_DT",
        "date_and_time": "CANHX_BEGIN_DT_TM",
        "ends_on": "CANHX_END_DT",
        "status": "CANHX_STAT_CD",
        "inactive_reason": "CANHX_REASON_STAT_INACT",
        "hcc_exception": "CANHX_EXC_DIAG_HCC1 CANHX_EXC_DIAG_HCC2 CANHX_EXC_DIAG_HCC_NOPOLICY",
    },
    fields=(
        FieldColumn("bilirubin", "CANHX_BILI"),
        FieldColumn("bilirubin", "CANHX_BILI_BOUND", clipped=(1, inf)),
        FieldColumn("inr", "CANHX_INR"),
        FieldColumn("inr", "CANHX_INR_BOUND", clipped=(1, inf)),
        FieldColumn("creatinine", "CANHX_SERUM_CREAT"),
        FieldColumn("creatinine", "CANHX_CREAT_BOUND", clipped=(1, 4)),
        FieldColumn("sodium", "CANHX_SERUM_SODIUM"),
        FieldColumn("albumin", "CANHX_ALBUMIN"),
        FieldColumn("albumin", "CANHX_ALBUMIN_BOUND", clipped=(1, inf)),
        FieldColumn("dialysis", "CANHX_DIAL_PRIOR_WEEK", codes.YES_NO),
        FieldColumn("ascites", "CANHX_ASCITES", codes.GRADES),
        FieldColumn("encephalopathy", "CANHX_ENCEPH", codes.GRADES),
        FieldColumn("exception", "CANHX_EXC_FLG", codes.FLAG),
    ),
    keepable=r"CANHX_(?!END_).+",
)

_EXCEPTIONS = Layout(
    "mpexcept.csv",
    roles={
        "listing_id": "PX_ID",
        "date": "CANHX_MPXCPT_BEGIN_DT",
        "ends_on": "CANHX_MPXCPT_END_DT",
        "diagnosis": "CANHX_MPXCPT_DGN",
        "decision": "CANHX_MPXCPT_STAT",
    },
)

_TRANSPLANTS = Layout(
    "tx_li.csv",
    roles={
        "listing_id": "PX_ID",
        "transplanted_on": "REC_TX_DT",
        "donor_type": "DON_TY",
        "donor_age": "DON_AGE",
        "dcd": "DON_NON_HR_BEAT",
        "died_on": "TFL_DEATH_DT PERS_OPTN_DEATH_DT PERS_SSA_DEATH_DT",
        "last_seen_on": "TFL_LAFUDATE",
        "graft_failed_on": "TFL_GRAFT_DT REC_FAIL_DT PERS_RETX",
    },
)

SRTR = Registry("srtr", _CANDIDATES, _STATUS_HISTORY, _EXCEPTIONS, _TRANSPLANTS)
