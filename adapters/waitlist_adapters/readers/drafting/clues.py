"""What makes an unread column worth a question, for each role that could change a forecast."""

import re
from collections.abc import Callable, Collection

import attrs

from waitlist.domain.contract import TableKind
from waitlist.domain.fields import DIAGNOSES
from waitlist.domain.result import OTHER_SPECIMEN
from waitlist.domain.vocabulary import bound_of, is_unit
from waitlist.domain.vocabulary.phrases import OPEN_STATUSES
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.headers import words_of
from waitlist_adapters.readers.centre.kinds import END_DATES
from waitlist_adapters.readers.centre.samples import Sample, has_word
from waitlist_adapters.readers.centre.statuses import OUTCOMES

#: Words of a header that name no subject of their own. "Current state" may be a listing's status,
#: and "Smoking status" is not.
_PLAIN = (
    r"patient|candidate|liver|transplant|listing|episode|current|new|latest|date|datetime|time|"
    r"when|type|source|value|string|as|name|description|code|category|text|label|item|events?|flag|"
    r"yn|ind|is|has|had|was|of|on|to|in|at|by|for|the|from|with|state|status|history|hx|log|"
    r"change[ds]?|actions?|observation|report|extract|data|labs?|results?|test|disp|id|ref|key|ep|"
    r"chart|procedure|registration|[a-z]?\d*"
)
_OTHER_PEOPLE = r"donors?|spouse|family|father|mother|caregivers?|relatives?|kin|partner|siblings?"
#: Words that show a column or a table to be about something else than the wait for a liver.
OTHER_SUBJECTS = (
    r"account|legal|class|insur\w+|payer|billing|billed|coverage|financ\w+|authori[sz]ation|consent|"
    r"research|study|portal|my|mychart|smok\w+|tobacco|alcohol|marital|employ\w+|educat\w+|vaccin\w+|"
    r"medications?|drugs?|anticoag\w+|infusions?|diet|stent|drain|appointments?|phone|address|"
    r"index|risk|screen\w*|target|goal|referr\w+|eval\w*|committee|surgeon|physician|provider|"
    r"letter|ever|offers?|discharge|admi[st]\w*|recert\w*|range|low|high|dose|trend|delta|"
    r"priority|abnormal|problems?"
)
#: Words that make a date that of a plan or of the paperwork. An "Updated status" is still a status.
PAPERWORK = (
    r"checked|check|reviewed|review|planned|expected|next|due|entered|updated|updt|created|"
    r"modified|loaded|submitted|requested"
)
DIALYSIS = r"dialy[sz]\w*|hd|i?hdf?|c?[rk]rt|cvvh\w*|ha?emodialy\w+"
EXCEPTION = r"exceptions?|nlrb|mmat"
DRAW = r"taken|draw|collection|specimen|sample|obtained"
DEATH = r"death|died|dead|deceased|dod|expired|mortality"
HOLD = r"holds?|inactiv\w+|suspen\w+"
ENDING = r"outcome|removal|left|transplant"
BEGINS = r"start\w*|add(ed)?|activat\w+|listing|registration"
_VOID = r"cancel\w*|delet\w+|void\w*|exclu\w+|retract\w+|invalid\w*|unmerg\w+"
_FLUIDS = r"\b(urin\w*|fluid|csf|ascitic|peritoneal|pleural|dialysate|stool)\b"
_TAKEN_BACK = r"\b(cancell?ed|in error|wrong patient|retracted|superseded|disregard|mislabell?ed)\b"
_TAKEN_BACK += rf"|^(living )?({_OTHER_PEOPLE})$"  # the row is somebody else's

#: What reading a column for a role would do.
_EFFECTS = {
    "says whose each row is": "patient_id listing_id other_id",
    "the scores read": "test code value unit bound sex birth_date dialysis modality",
    "leaves out results that are not of blood": "specimen",
    "takes back the rows that it marks": "result_status valid_until stands cancelled decision",
    "leaves out treatments that lasted no time": "hours minutes",
    "says who is active": "status inactive",
    "ends listings": "outcome removed_on transplant_date death_date vital_status",
    "leaves out other organs' candidates": "organ",
    "says who has an exception": "exception exception_score",
    "dates each row": "listed_on date",
    "ends each period": "ends_on days",
}
EFFECTS = {role: effect for effect, roles in _EFFECTS.items() for role in roles.split()}

Test = Callable[[Sample], object]


@attrs.frozen
class Clue:
    """What suggests that a column of some kinds of table has a role."""

    role: str
    kinds: Collection[TableKind]
    #: A pattern for one word of a header, and the shapes that values must have under such a word.
    words: str = ""
    shapes: str = ""
    #: Values that suggest the role under any header.
    like: Test = lambda sample: False
    #: Whether to propose it under a header that names no other subject.
    sure: bool = False
    #: Other roles that make this one needless.
    unless: Collection[str] = ()


def is_plain(text: str, also: str = "") -> bool:
    """Whether a header has only plain words, letters such as "x2", or words of `also`."""
    return all(re.fullmatch(f"{_PLAIN}|{also}", word) for word in words_of(text))


def is_of_somebody_else(name: str) -> bool:
    """A "Donor blood type" is not the candidate's, but a "Living donor transplant date" is."""
    return has_word(name, _OTHER_PEOPLE) and not has_word(name, "transplants?|listing|candidates?")


def is_an_act(binding: Binding) -> bool:
    """Whether a row acts by merely being there. One of demographics does not."""
    if binding.kind is TableKind.PATIENTS:
        describes = binding.has_any("birth_date", "birth_year", "sex")
        return binding.has_any(*END_DATES) and not describes
    return binding.kind in ACTS


def is_of_something_else(sample: Sample) -> bool:
    return sample.says(OTHER_SUBJECTS) or (sample.says(PAPERWORK) and sample.shape == "dates")


def _meaning(field: str, *some: object, under: str = "") -> Test:
    """Most values are known words of a field, and they include one of `some` if any are given.

    Lone letters may be anybody's codes, so they count only `under` some word of a header.
    """

    def test(sample: Sample) -> object:
        meant = sample.most_mean(field) if sample.shape == "words" or sample.says(under) else set()
        return meant.intersection(some or meant)

    return test


def _some(field: str, *meant: str) -> Test:
    """Any value at all is a word with one of some meanings."""
    return lambda sample: sample.shape == "words" and sample.means(meant, field).any()


statuses = _meaning("status", *OPEN_STATUSES)
modalities = _meaning("modality", "intermittent", "continuous", under="code|px|cpt|id")
_blood_types = _meaning("blood_type", under="blood|abo|rh")
_outcomes = _meaning("status", *(outcome for outcome in OUTCOMES if outcome != "other"))


def result_statuses(sample: Sample) -> object:
    """Single letters may as well be flags or a sex, so all must be HL7's, with its F."""
    meant = sample.most_mean(terminology.result_status)
    lettered = "F" in sample.counts and sample.share(terminology.result_status) == 1
    told = "cancelled" in meant and (sample.shape == "words" or lettered)
    return meant and (told or sample.says("status|state"))


def _never_ending(sample: Sample) -> object:
    """A database gives a row's current version an end that will never come."""
    return sample.says("valid|until") and sample.share(re.compile(r"\b(2100|2099|9999)\b").search)


def _fluids(sample: Sample) -> bool:
    """Most values are specimens, or any one is a fluid. "Other" and "U" may be anything."""
    meant = [terminology.specimen_of(t) for t in sample.counts if t.lower() not in ("other", "u")]
    coded = OTHER_SPECIMEN in meant or sample.most_mean(terminology.specimen_of)
    named = (coded and sample.shape == "words") or sample.mentions(_FLUIDS)
    return named and not sample.says("reason|diagnosis|indication")


def _specimens(sample: Sample) -> object:
    named = sample.mentions(r"\b(blood|serum|plasma)\b") or _fluids(sample)
    return named and sample.most_mean(terminology.specimen_of)


def _operations(sample: Sample) -> bool:
    """What a database's log of changes did with each row."""
    letters = {"i", "u", "d"} if sample.says("op|operation") else set()
    return set(map(str.lower, sample.counts)) <= {"insert", "update", "upsert", "delete", *letters}


_LISTINGS, _RESULTS, _EXCEPTIONS = [TableKind.LISTINGS], [TableKind.RESULTS], [TableKind.EXCEPTIONS]
_LISTED, _WIDE = [*_LISTINGS, TableKind.PATIENTS], [*_LISTINGS, TableKind.UPDATES]
OF_LABS = [*_RESULTS, TableKind.UPDATES]
OF_EVENTS = [TableKind.STATUSES, *_EXCEPTIONS, TableKind.DIALYSIS, TableKind.EVENTS]
#: The kinds of table whose every row may be an act, such as a treatment, a death or a merge.
ACTS = [*OF_EVENTS, TableKind.PATIENTS, TableKind.MERGES]
_VOIDED = [*OF_LABS, *ACTS]
_OF_STATUS, _URGENCY = [*_LISTED, TableKind.STATUSES], "unos|optn|urgency|disposition"
_TEXT, _ANY = "flags words letters", "dates numbers flags words letters"

#: A column is asked about for the first of these that it suits.
CLUES = (
    Clue("listed_on", _LISTINGS, BEGINS, "dates", sure=True),
    Clue("test", _RESULTS, "component|analyte", like=lambda s: s.labs_named, sure=True),
    Clue("code", _RESULTS, "loinc", like=lambda s: s.share(terminology.test_coded), sure=True),
    Clue("value", _RESULTS, "reading|numeric", "numbers", sure=True, unless=["number"]),
    Clue("date", [*OF_LABS, *OF_EVENTS], rf"day|start\w*|from|agreed|service|appt|{DRAW}", "dates",
         sure=True),
    Clue("status", _OF_STATUS, _URGENCY, like=statuses, sure=True, unless=["urgency", "active"]),
    Clue("outcome", _LISTED, "outcome|disposition|removal|why|left|off|end|reason", like=_outcomes,
         sure=True),
    Clue("status", _OF_STATUS, _URGENCY, "words", unless=["urgency", "active"]),
    Clue("death_date", _LISTED, DEATH, "dates"),
    Clue("removed_on", _LISTED, r"removal|off|end|closed|left|out\w*|exit", "dates"),
    Clue("vital_status", _LISTED, f"{DEATH}|vital", _TEXT, _meaning("vital_status", 1),
         unless=["death_date"]),
    Clue("transplant_date", _LISTED, "transplant|surgery", "dates",
         unless=["status", "removed_on", "outcome"]),
    Clue("organ", [*_OF_STATUS, *_EXCEPTIONS], r"organs?|program\w*", sure=True,
         like=lambda s: s.most_mean("organ") and s.mentions("liver|kidney|^li$")),
    Clue("birth_date", _LISTED, r"birth\w*|born|dob|bdate", "dates", sure=True, unless=["age"]),
    Clue("sex", _LISTED, "sex|gender", like=_meaning("sex", under="sex|gender"), sure=True,
         unless=["female"]),
    Clue("blood_type", _LISTED, "blood|abo|rh", sure=True,
         like=lambda s: s.says("blood|abo|rh") and s.shape != "flags" and _blood_types(s)),
    Clue("diagnosis", _LISTED, "primary|indication", sure=True,
         like=lambda s: len(s.most_mean("diagnosis").intersection(DIAGNOSES)) > 2),
    Clue("dialysis", _WIDE, DIALYSIS, _ANY, modalities, unless=["cvvhd"]),
    Clue("exception_score", _WIDE, EXCEPTION, "numbers", unless=["urgency"]),
    Clue("ends_on", _WIDE, EXCEPTION, "dates"),
    Clue("exception", _WIDE, EXCEPTION, "flags words", unless=["exception_score", "urgency"]),
    Clue("inactive", _LISTINGS, HOLD, f"dates {_TEXT}", unless=["active"],
         like=lambda s: s.says("sub|substatus") and "inactive" in s.most_mean("status")),
    Clue("specimen", OF_LABS, "specimen|sample|fluid|material", like=_specimens, sure=True),
    Clue("specimen", OF_LABS, like=_fluids),
    Clue("result_status", OF_LABS, "status|state", like=result_statuses, sure=True),
    Clue("result_status", OF_LABS, like=lambda s: s.says("status|state") and s.says("result|lab")),
    Clue("unit", _RESULTS, "unit|uom", sure=True,
         like=lambda s: s.share(lambda text: re.search("/| per ", text) and is_unit(text))),
    Clue("bound", _RESULTS, "sign|operator", sure=True,
         like=lambda s: s.most_mean(bound_of) and s.share(re.compile("[<>≤≥]=?").fullmatch)),
    Clue("valid_until", _RESULTS, "valid|until", like=_never_ending, sure=True),
    Clue("valid_until", _RESULTS,
         like=lambda s: s.says("valid|until") and s.shape == "dates" and not s.filled.all()),
    Clue("stands", OF_LABS, "valid", "flags", sure=True),
    Clue("stands", OF_LABS, r"valid\w*|current|active|verified|final", "flags"),
    Clue("cancelled", _VOIDED, _VOID, "flags", sure=True, unless=["decision"]),
    Clue("cancelled", _VOIDED, "op|operation", like=_operations, sure=True, unless=["decision"]),
    Clue("cancelled", _VOIDED, f"{_VOID}|error|rejected|op|operation", _ANY,
         lambda s: s.mentions(_TAKEN_BACK), unless=["decision"]),
    Clue("modality", [TableKind.DIALYSIS], "modality|therapy", like=modalities, sure=True),
    Clue("modality", [TableKind.DIALYSIS], like=_some("modality", "none")),
    Clue("decision", OF_EVENTS[1:3], "decision|appt|outcome", like=_meaning("decision"), sure=True),
    Clue("decision", ACTS[1:], like=_some("decision", "granted")),
    Clue("decision", ACTS, like=_some("decision", "refused")),
    Clue("hours", [TableKind.DIALYSIS], unless=["minutes"],
         like=lambda s: s.says("duration|time|length") and "0" in s.counts),
    Clue("exception_score", _EXCEPTIONS, "score|points|meld|number", "numbers", sure=True),
    Clue("days", OF_EVENTS[:2], "days|duration|length", "numbers",
         unless=["ends_on", "status", "active"]),
)  # fmt: skip
