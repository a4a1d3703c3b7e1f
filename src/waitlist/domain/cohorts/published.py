"""The cohorts of the two papers, without their calendar periods so that they fit any list."""

from waitlist.domain.cohorts.cohort import Cohort
from waitlist.domain.cohorts.rules import Condition, Rule
from waitlist.domain.outcomes import Cause, Outcome, any_donor
from waitlist.domain.scores import ADULT_FROM

_YES = Condition(one_of=(1,))


def _diagnosis(*groups: str) -> dict[str, Condition]:
    return {"diagnosis": Condition(one_of=groups)}


_CHILDREN = Rule("Under 18", ({"age": Condition(below=ADULT_FROM)},))
_RETRANSPLANTS = Rule(
    "Previous transplant", ({"previous_transplant": _YES}, _diagnosis("graft_failure"))
)
_EXCEPTIONS = Rule("Exception points at listing", ({"exception": _YES},))

#: Punchhi et al., J Med Internet Res 2026;28:e68247. Its exclusions by diagnosis (alcohol, acute
#: liver failure, viral hepatitis, malignancy) follow from the two rules on diagnoses.
MASH = Cohort(
    name="mash",
    rules=(
        _CHILDREN,
        Rule(
            "Neither MASH nor cryptogenic with a BMI of 30 or more",
            (_diagnosis("MASH"), _diagnosis("cryptogenic") | {"bmi": Condition(at_least=30)}),
            keep=True,
        ),
        Rule(
            "Another secondary diagnosis",
            ({"secondary_diagnosis": Condition(none_of=("none", "MASH", "cryptogenic"))},),
        ),
        _RETRANSPLANTS,
        Rule("Multi-organ", ({"multi_organ": Condition(none_of=("none",))},)),
        Rule("Status 1", ({"status_1": _YES},)),
        Rule("Hepatitis B or C", ({"hbv": _YES}, {"hcv": _YES})),
        Rule("Hepatocellular carcinoma", ({"hcc": _YES},)),
        _EXCEPTIONS,
    ),
    follow_up_days=3652,
    once_per_patient=True,
    grouping={**any_donor(), Outcome.IMPROVED: Cause.CENSORED, Outcome.OTHER: Cause.CENSORED},
)

#: Kim et al., Gastroenterology 2021;161:1887. Transplants and other removals stay causes of their
#: own: an analysis of death alone censors them, and a forecast needs them as competing risks.
MELD3 = Cohort(
    name="meld3",
    rules=(
        _CHILDREN,
        Rule(
            "Multi-organ other than liver-kidney", ({"multi_organ": Condition(one_of=("other",))},)
        ),
        _RETRANSPLANTS,
        Rule(
            "Not end-stage disease: status 1 or acute liver failure",
            ({"status_1": _YES}, _diagnosis("acute_liver_failure")),
        ),
        _EXCEPTIONS,
    ),
    follow_up_days=90,
    censor_at_exception=True,
)

BUILT_IN = {cohort.name: cohort for cohort in (MASH, MELD3)}
