"""What the codes of SRTR and OPTN mean. Where several mean the same, the usual one comes first."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

import numpy as np

from waitlist.domain import vocabulary
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import Floats

_Meaning = TypeVar("_Meaning", bound=Hashable)

#: A code table, in upper case. The meaning None says "unknown" or "not applicable".
Codes = Mapping[str, object]


def _table(codes_by_meaning: Mapping[_Meaning, Iterable[int | str]]) -> dict[str, _Meaning]:
    return {str(code): meaning for meaning, codes in codes_by_meaning.items() for code in codes}


def _in_capitals(words: Codes) -> dict[str, object]:
    return {word.upper(): meaning for word, meaning in words.items()}


LISTED_IN_ERROR = "10"
#: At another centre, or in another country.
TRANSPLANTED_ELSEWHERE = ("14", "3", "22")

#: A death during the operation (21, 23) is a transplant: the candidate's wait ended with an organ.
REMOVALS = _table(
    {
        Outcome.TRANSPLANT: [4, 18, 19, 21, 22, 2, 14, 3],
        Outcome.LIVING_DONOR: [15, 23],
        Outcome.DEATH: [8],
        Outcome.TOO_SICK: [13],
        Outcome.IMPROVED: [12],
        Outcome.TRANSFERRED: [7],
        Outcome.REMOVED_IN_ERROR: [16, 10],
        Outcome.OTHER: [9, 5, 6, 11, 17, 20, 24, *range(40, 46)],
    }
)

DIAGNOSES = _table(
    {
        "MASH": [4214, 4221],
        "MetALD": [4222],
        "cryptogenic": [4213, 4208],
        "alcohol": [4215, 4216, 4217, 4218, 4219],
        "HBV": [4202, 4207, 4592],
        "HCV": [4204, 4206, 4593],
        "HCC": [4401, 4400, 4402],
        "other_malignancy": [4403, 4404, 4405, 4410, 4420, 4430],
        "acute_liver_failure": [*range(4100, 4109), 4110],
        "autoimmune": [4212],
        "PBC": [4220],
        "PSC": [4242, 4240, 4241, 4245],
        "metabolic": [*range(4300, 4309), 4315],
        "graft_failure": [4598],
        "biliary_atresia": [4270, 4271, 4272, 4275],
        "other": [
            *(999, 4200, 4201, 4203, 4205, 4209, 4210, 4230, 4231, 4235, 4250, 4255, 4260, 4264),
            *(4265, 4280, 4285, 4290, 4450, 4451, 4455, 4500, 4510, 4520, 4597),
        ],
    }
)

#: The diagnosis codes that imply each of these fields.
IMPLIED_BY_DIAGNOSIS = {
    "hbv": ["4102", "4106", "4107", "4202", "4206", "4207", "4592"],
    "hcv": ["4104", "4106", "4204", "4206", "4216", "4593"],
    "hcc": ["4400", "4401", "4402"],
}

MELD_BEGAN = np.datetime64("2002-02-27")

#: Status codes are the MELD or PELD plus this.
SCORE_OFFSET = 6200
SCORED_STATUSES = range(6101, 6300)
STATUS_1 = (6011, 6010, 6012)
INACTIVE = 6999
UNSCORED_STATUSES = (6050, 6002, 6004, 6020, 6025, 6029, 6030, 6040)
STATUSES = {str(code): code for code in (*SCORED_STATUSES, *STATUS_1, *UNSCORED_STATUSES, INACTIVE)}
#: The reasons for being inactive that give a transplant away: pending, and done but not removed.
TRANSPLANT_AT_HAND = (12, 10)

#: Approvals, and from 32 overrides, by which a candidate has the points without an approval.
APPROVED_EXCEPTIONS = (5, 10, 14, 16, 18, 30, *range(32, 38))
HCC_EXCEPTIONS = (1, 3, 10)

_UNKNOWN = [998, 996]

YES_NO = {"Y": 1.0, "N": 0.0, "U": None, "A": None} | _in_capitals(vocabulary.YES_NO)
FLAG = {"1": 1.0, "0": 0.0} | YES_NO
WHOLE_NUMBERS = {str(number): number for number in range(-99, 1000)}
#: A count, of which any above 0 is a yes.
COUNTS = _table({0.0: [0], 1.0: range(1, 100)})
SEXES = _in_capitals(vocabulary.WORDS["sex"])
BLOOD_TYPES = {"Z": None, "UNK": None} | _in_capitals(vocabulary.WORDS["blood_type"])
GRADES = _table({0.0: [1], 1.0: [2], 2.0: [3], None: [4]})
DIABETES = _table({0.0: [1], 1.0: [5, 2, 3, 4], None: _UNKNOWN})
MEDICAL_CONDITIONS = _table({"icu": [1], "hospital": [2], "home": [3], None: _UNKNOWN})

#: The three levels of assistance that preceded Karnofsky's scale, as a value in each one's band.
ASSISTANCE = {1: 90.0, 2: 70.0, 3: 30.0}
FUNCTIONAL_STATUSES = {
    **{str(scale + tens): float(tens) for scale in (2000, 4000) for tens in range(10, 101, 10)},
    **{str(level): karnofsky for level, karnofsky in ASSISTANCE.items()},
    **dict.fromkeys(map(str, _UNKNOWN)),
}

ETHNIC_CATEGORIES = _table(
    {"White": [1], "Black": [2], "Hispanic": [4], "Asian": [5], "Other": [9, 6, 7], None: _UNKNOWN}
)


def score_of(status: Floats) -> Floats:
    """The score that each status code stands for, if it stands for one."""
    return np.where(np.isin(status, SCORED_STATUSES), status - SCORE_OFFSET, np.nan)
