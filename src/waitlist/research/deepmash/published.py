"""What the paper reports. None of this is a result of ours."""

from waitlist.research.deepmash.population import Outline
from waitlist.research.deepmash.protocol import DEEPHIT, FOREST

SOURCE = "Punchhi et al., J Med Internet Res 2026;28:e68247"

SRTR = Outline(
    listings=17_551,
    women=0.502,
    meld_mean=19.4,
    meld_sd=8.1,
    transplanted=0.546,
    died=0.256,
    censored=0.198,
    deceased_donor=0.938,
    in_first_month=0.25,
)
TORONTO = Outline(
    listings=167, women=0.461, meld_mean=22.1, meld_sd=6.6, transplanted=0.629, died=0.234
)

TRANSPLANT_BRIER_AT_12_MONTHS = {DEEPHIT: 0.206, FOREST: 0.228}

FINDINGS = {
    "against_meld": "All three models beat both MELD scores on the C-index for death.",
    "c_and_brier": "The forest led on most C-index and Brier results.",
    "coherence": "DeepHit led on CEC at every horizon.",
    "importance": "MELD, bilirubin and INR mattered most; blood type mattered for transplant.",
}

RESULTS = {
    "source": SOURCE,
    "srtr": SRTR,
    "toronto": TORONTO,
    "transplant_brier_at_12_months": TRANSPLANT_BRIER_AT_12_MONTHS,
    "findings": FINDINGS,
}
