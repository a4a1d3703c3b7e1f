"""What pages call the built-in scores."""

SCORE_NAMES = {
    "meld": "MELD",
    "meld_na": "MELD-Na",
    "meld3": "MELD 3.0",
    "meld3_no_albumin": "MELD 3.0, no albumin",
}
