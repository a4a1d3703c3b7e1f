"""The phrases for a listing's status or end, an organ, a treatment and a decision.

A phrase is known only in whole. One that has several parts, as "Removed - too sick" has, is known
if each part is, and if they agree.
"""

import re
from collections.abc import Mapping
from functools import cache

from waitlist.domain.outcomes import ELSEWHERE, Outcome
from waitlist.domain.vocabulary.spelling import expanded, phrase

#: The listing has ended, for a reason that is not given.
REMOVED = "removed"
#: The statuses of someone who is on the list. "waiting" does not say whether they are active.
OPEN_STATUSES = ("waiting", "active", "exception", "status_1", "inactive")

#: Each word, and the others that stand for it. Phrases are compared in these words.
_SAME_WORDS = {
    "transplant": "transplanted transplantation retransplant retransplanted tx txp ltx olt graft "
    "grafted",
    "list": "waitlist waitlisted listed listing",
    "removed": "removal delisted",
    "centre": "center program programme",
    "another": "other",
    "while": "whilst",
    "died": "death dead",
    "living": "live",
    "sick": "ill unwell",
    "tumour": "tumor",
    "transferred": "transfer xfer",
    "inactive": "inactivated inactivation deactivated suspended suspension",
    "active": "activated activation reactivated reactivation reinstated",
    "meld": "peld",
    "temporarily": "temp temporary",
    "hemodialysis": "haemodialysis hemo haemo hd ihd",
    "cancelled": "canceled cancel canc",
}
_USUAL = {word: usual for usual, words in _SAME_WORDS.items() for word in words.split()}

#: The words that add nothing to a phrase of each field.
_FILLERS = {
    "status": "patient candidate pt the a an due to liver condition is has currently",
    "organ": "adult pediatric paediatric split whole double single only alone transplant list "
    "recipient candidate and",
    "modality": "treatment session therapy procedure inpatient outpatient acute chronic routine",
}

#: A death during the operation is a transplant, and "medically unsuitable" is other, both as in
#: the registries. The numbers of four digits are OPTN's status codes.
_STATUSES = {
    "waiting": "still|alive| waiting|list, still|alive| on waiting|wait| list, alive, registered, "
    "not removed, wait list",
    "active": "act, transplantable, made|list| active, active on waiting|wait| list, re active, "
    "meld score|, meld meld, active meld, hold|inactive lifted|ended, 6050",
    "exception": "active| with| hcc|meld| exception, meld meld exception",
    "status_1": "active|adult| status 1|1a|1b, active| 1a|1b, status 1 a|b, super urgent, "
    "superurgent, 6010, 6011, 6012",
    "inactive": "i, inact, susp, paused, non|not|in active, 6999, unos| status| 7 inactive|, "
    "temporarily|made|medical|internal|list| inactive|hold, temporarily|placed|put|list| on hold, "
    "status| 7 temporarily inactive, temporarily unsuitable, temporarily not transplantable, "
    "temporarily off list, temporarily too sick|well, inactive on waiting|wait| list",
    "unlisted": "referred, referral, in| evaluation|assessment, not list",
    REMOVED: "r, closed, off waiting|wait| list, removed, removed from waiting|wait| list, "
    "removed by transplant centre",
    Outcome.DEATH: "list| died|deceased|expired|mortality, passed away, rip, "
    "died|deceased|expired while| waiting|inactive|list, "
    "died|deceased while| on waiting|wait| list, "
    "died before|prior|pre|awaiting|without transplant, died waiting for transplant",
    Outcome.TOO_SICK: "too sick|frail, too sick|frail for| transplant, clinical|medical| "
    "deteriorated|deterioration|worsened, tumour|hcc|cancer|disease progression, "
    "progression of tumour|hcc|cancer|disease, outside|beyond|exceeded|exceeds of| milan, "
    "outside|beyond|exceeded|exceeds of| milan|transplant| criteria",
    Outcome.IMPROVED: "clinically|clinical| improved|improvement|recovered|recovery, "
    "recompensated, recompensation, too well|healthy, too well|healthy for| transplant, "
    "transplant not needed|required, transplant no longer needed|required, "
    "no longer needs|requires transplant",
    Outcome.TRANSPLANT: "received|underwent|had|dd|slk| transplant, ddlt, dbd, dcd, "
    "transplant done|performed|received|completed|deceased|dd|whole|split|here, "
    "deceased donor transplant|, cadaveric|cadaver|dbd|dcd donor| transplant|, "
    "transplant deceased donor, deceased donor emergency|multi-organ transplant, "
    "removed for transplant, transplant at this centre, died during transplant procedure|",
    ELSEWHERE: "transplant elsewhere|abroad, transplant at|in| another centre|country|hospital, "
    "deceased donor transplant at another centre, transplant at another centre multi list",
    Outcome.LIVING_DONOR: "living related|unrelated| donor transplant|, ldlt, "
    "lrd|lurd transplant|, living|ld related| transplant, transplant living|ld related|donor|, "
    "died during living donor transplant procedure|",
    Outcome.TRANSFERRED: "transferred out|care|, transferred|moved|relocated another centre|unit, "
    "transferred another hospital, changed centre",
    Outcome.REMOVED_IN_ERROR: "list|entered|registered| in error, duplicate list|registration",
    Outcome.OTHER: "another removed|reason|reasons|specify|, "
    "refused|declined|declines transplant|, "
    "refusal, withdrew consent|, withdrawn, own| choice|request|preference|wish|decision, "
    "social|personal|psychosocial|administrative|financial|insurance reason|reasons|issues|, "
    "lack of social| support, alcohol|substance use|abuse|relapse, relapse, centre inactive, "
    "changed kp, lost follow up, lost followup, ltfu, unable contact, medically unsuitable, "
    "non compliance|compliant|adherence|adherent, noncompliance, noncompliant, nonadherence",
    Outcome.CENSORED: "",
}
#: Of two meanings in one phrase, the first gives way to any of the others, which say more.
_GIVES_WAY: Mapping[str, set[str]] = {
    REMOVED: {*Outcome, ELSEWHERE},
    "waiting": set(OPEN_STATUSES[1:]),
    "active": set(OPEN_STATUSES[2:]),
    Outcome.TRANSPLANT: {Outcome.LIVING_DONOR, ELSEWHERE},
    # These are also reasons for being inactive.
    **{reason: {"inactive"} for reason in (Outcome.TOO_SICK, Outcome.IMPROVED, Outcome.OTHER)},
    "intermittent": {"continuous", "none"},
}
_OTHER_ORGANS = "heart|lung|lungs|intestine|pancreas|bowel"

_PHRASES: Mapping[str, Mapping[str, str]] = {
    "status": _STATUSES,
    "organ": {
        "liver": "li, liv, hepatic",
        "liver_kidney": "slk, lk, li ki, ki li, clkt, simultaneous|combined| liver kidney|renal, "
        "simultaneous|combined| kidney|renal liver",
        "liver_other": f"liver {_OTHER_ORGANS} {_OTHER_ORGANS}|, {_OTHER_ORGANS} liver",
        "other": f"ki, kid, kp, pa, hr, lu, hl, in, kidney|renal|{_OTHER_ORGANS} {_OTHER_ORGANS}|, "
        f"{_OTHER_ORGANS} kidney, pancreas| islet|islets, small bowel",
    },
    "donor_type": {
        "living": "ld, lrd, lurd, ldlt, living related|unrelated|altruistic|directed| donor|",
        "deceased": "dd, d, ddlt, deceased|cadaver|cadaveric|dbd|dcd donor|",
    },
    # The codes are those of CPT, ICD-10-PCS, ICD-9-CM and OMOP. A row counts as one treatment where
    # its code covers several kinds (90945, 90947) or several sessions (5A1D60Z).
    "modality": {
        "none": "no dialysis, isolated| ultrafiltration|scuf only|, plasmapheresis, "
        "plasma exchange, apheresis, paracentesis, dialysis education|consult|access|catheter, "
        "dialysis|hemodialysis| catheter|line insertion|placement|removed",
        "continuous": "5a1d90z, crrt, ckrt, cvvh, cvvhd, cvvhdf, cavh, cavhd, cavhdf, "
        "hemofiltration, haemofiltration, continuous dialysis|rrt|hemodialysis, "
        "continuous renal|kidney replacement, continuous venovenous|veno-venous| "
        "hemofiltration|haemofiltration|hemodialysis|hemodiafiltration|haemodiafiltration",
        "intermittent": "90935, 90937, 90945, 90947, 5a1d00z, 5a1d60z, 5a1d70z, 5a1d80z, 3e1m39z, "
        "39.95, 54.98, 4120120, intermittent|peritoneal|home|in-centre| dialysis|hemodialysis, "
        "hemodialysis via|through catheter|fistula, hdf, hemodiafiltration, haemodiafiltration, "
        "sled, sledd, pirrt, rrt, peritoneal, pd, capd, ccpd, apd",
    },
    "decision": {
        "granted": "yes, y, true, 1, auto| approved, active, extended, current, complete, "
        "completed, done, given, performed, delivered, attended, finished| running, "
        "finishedrunning, finished, final, stopped, extension approved, approved on appeal",
        "refused": "no, n, false, 0, denied, declined, rejected, submitted, requested, cancelled, "
        "not approved|granted|done|given|performed|completed|attended, pending|under|in review, "
        "pending approval|decision|, pending nlrb|board review|, missed, no show, scheduled, "
        "planned, entered| in error, held, dna, did not attend, appealed, under| appeal, draft, "
        "deferred, rescheduled, void, voided, deleted, patient refused|declined",
        "ended": "expired, lapsed, withdrawn, revoked, inactive",
    },
    # What a laboratory writes in place of a value that it takes back
    "value": {
        "cancelled": "test|result|order|lab|specimen|sample| cancelled|void|voided|deleted|"
        "withdrawn|invalid, cancelled by lab|provider|physician, cancelled duplicate order|, "
        "entered| in error, please| disregard, wrong patient, inv",
    },
}

_PARTS = re.compile(r"[(),:;/]| [-–] ")
#: The words before a score, the score, and what follows, as in "Exception (27)".
_SCORED = re.compile(r"(?i)(.*\b(?:[mp]eld|score|exception))[ :=(]+([6-9]|[1-9]\d)((?:[ ,)].*)?)")


def meanings_of(field: str) -> tuple[str, ...]:
    return tuple(map(str, _PHRASES.get(field, ())))


def meaning_of(field: str, text: str) -> str | None:
    """What a phrase means, if all of it is known."""
    known = known_phrases(field)
    if field == "status" and phrase(text) == "a":  # which in any other phrase is a filler
        return "active"
    if field == "status":
        text, _ = split_score(text)
    if whole := known.get(plain_words(field, text)):
        return whole
    parts = [words for part in _PARTS.split(text) if (words := plain_words(field, part))]
    meant = {known.get(words) for words in parts}
    meant -= {one for one in meant if one and meant & _GIVES_WAY.get(one, set())}
    return meant.pop() if len(meant) == 1 else None


def split_score(status: str) -> tuple[str, str | None]:
    """A status without the one score that it plainly states, and that score.

    "Active, MELD 22" gives "Active, MELD" and "22". Any other number stays among the words, as in
    "MELD >25" or "MELD 18, exception 28", so such a status is not known and is asked about.
    """
    found = _SCORED.fullmatch(status)
    return (found[1] + found[3], found[2]) if found else (status, None)


def plain_words(field: str, text: str) -> tuple[str, ...]:
    """A phrase in its usual words, without those that add nothing."""
    usual = " ".join(_USUAL.get(word, word) for word in phrase(text).split())
    fillers = _FILLERS.get(field, "").split()
    return tuple(word for word in usual.split() if word not in fillers)


@cache
def known_phrases(field: str) -> Mapping[tuple[str, ...], str]:
    """The meaning of each phrase of a field, by its `plain_words`."""
    known = {
        plain_words(field, written): str(meant)
        for meant, phrases in _PHRASES.get(field, {}).items()
        for written in (meant, *expanded(phrases))
    }
    ends = {words: meant for words, meant in known.items() if meant in _GIVES_WAY[REMOVED]}
    return {(REMOVED, *words): meant for words, meant in ends.items()} | known
