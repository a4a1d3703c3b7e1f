"""The Standard Analysis Files of the Scientific Registry of Transplant Recipients."""

import re

from waitlist_adapters.readers.registries import codes
from waitlist_adapters.readers.registries.columns import Clipped, Coded, Counted, Measured, Named
from waitlist_adapters.readers.registries.schema import (
    ExceptionColumns,
    HistoryColumns,
    ListingColumns,
    Registry,
    StatusColumns,
)

_CANDIDATES = ListingColumns(
    file="cand_liin.csv",
    listed_on="CAN_LISTING_DT",
    fields={
        "patient_id": (Named("PERS_ID"),),
        "age": (Measured("CAN_AGE_IN_MONTHS_AT_LISTING", "months"),),
        "sex": (Coded("CAN_GENDER", codes.SEXES),),
        "race": (Named("CAN_RACE_SRTR"),),
        "blood_type": (Coded("CAN_ABO", codes.BLOOD_TYPES),),
        "height_cm": (Measured("CAN_HGT_CM"),),
        "weight_kg": (Measured("CAN_WGT_KG"),),
        "bmi": (Measured("CAN_BMI"),),
        "diabetes": (Coded("CAN_DIAB_TY", codes.DIABETES), Coded("CAN_DIAB", codes.DIABETES)),
        "hypertension": (Coded("CAN_DRUG_TREAT_HYPERTEN"),),
        "bacterial_peritonitis": (Coded("CAN_BACTERIA_PERIT"),),
        "variceal_bleed": (Coded("CAN_VARICEAL_BLEEDING"),),
        "previous_transplant": (Counted("CAN_PREV_LI"), Coded("CAN_PREV_TX")),
        "medical_condition": (Coded("CAN_MED_COND", codes.MEDICAL_CONDITIONS),),
        "karnofsky": (Coded("CAN_FUNCTN_STAT", codes.FUNCTIONAL_STATUSES),),
        "centre": (Named("CAN_LISTING_CTR_CD"), Named("CAN_LISTING_CTR_ID")),
    },
    first_status=StatusColumns(fields={}, status="CAN_INIT_STAT"),
    ungraded={"ascites": (Coded("CAN_ASCITES"),), "encephalopathy": (Coded("CAN_ENCEPH"),)},
    diagnoses=("CAN_DGN", "CAN_DGN2"),
    centre_type="CAN_LISTING_CTR_TY",
    origin="CAN_SOURCE",
    removal_code="CAN_REM_CD",
    removed_on="CAN_REM_DT",
    followed_until="CAN_ENDWLFU",
    transplanted_on="REC_TX_DT",
    died_on=("CAN_DEATH_DT", "PERS_OPTN_DEATH_DT", "PERS_SSA_DEATH_DT"),
    keepable=re.compile(r"CAN_(?!LAST_|MOST_RECENT_|REM_|DEATH|END|SOURCE|INIT_ACT_|ACTIVATE).+"),
)

_STATUS_HISTORY = HistoryColumns(
    file="stathist_liin.csv",
    date="CANHX_BEGIN_DT",
    moment="CANHX_BEGIN_DT_TM",
    ended_on="CANHX_END_DT",
    status=StatusColumns(
        fields={
            "bilirubin": (Measured("CANHX_BILI"), Clipped("CANHX_BILI_BOUND")),
            "inr": (Measured("CANHX_INR"), Clipped("CANHX_INR_BOUND")),
            "creatinine": (Measured("CANHX_SERUM_CREAT"), Clipped("CANHX_CREAT_BOUND", most=4)),
            "sodium": (Measured("CANHX_SERUM_SODIUM"),),
            "albumin": (Measured("CANHX_ALBUMIN"), Clipped("CANHX_ALBUMIN_BOUND")),
            "dialysis": (Coded("CANHX_DIAL_PRIOR_WEEK"),),
            "ascites": (Coded("CANHX_ASCITES", codes.GRADES),),
            "encephalopathy": (Coded("CANHX_ENCEPH", codes.GRADES),),
            "exception": (Coded("CANHX_EXC_FLG", codes.FLAG),),
        },
        status="CANHX_STAT_CD",
        inactive_reason="CANHX_REASON_STAT_INACT",
        hcc_exceptions=(
            "CANHX_EXC_DIAG_HCC1",
            "CANHX_EXC_DIAG_HCC2",
            "CANHX_EXC_DIAG_HCC_NOPOLICY",
        ),
    ),
    keepable=re.compile(r"CANHX_(?!END_).+"),
)

SRTR = Registry(
    name="srtr",
    listing_id="PX_ID",
    listings=_CANDIDATES,
    history=_STATUS_HISTORY,
    exceptions=ExceptionColumns(
        began_on="CANHX_MPXCPT_BEGIN_DT",
        ended_on="CANHX_MPXCPT_END_DT",
        diagnosis="CANHX_MPXCPT_DGN",
        decision="CANHX_MPXCPT_STAT",
    ),
)
