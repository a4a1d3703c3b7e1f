"""What makes an unread column worth a question, for each role that could change a forecast."""

import re
from collections.abc import Callable, Collection

import attrs

from waitlist.domain.contract import TableKind
from waitlist.domain.fields import DIAGNOSES
from waitlist.domain.vocabulary import bound_of, is_unit
from waitlist.domain.vocabulary.phrases import OPEN_STATUSES
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.centre.headers import words_of
from waitlist_adapters.readers.centre.statuses import OUTCOMES
from waitlist_adapters.readers.drafting.samples import Sample, has_word

#: Words of a header that name no subject of their own. "Current state" may be a listing's status,
#: and "Smoking status" is not.
_PLAIN = (
    r"patient|candidate|liver|transplant|listing|episode|current|new|latest|date|datetime|time|"
    r"when|type|source|value|string|as|name|description|code|category|text|label|item|events?|flag|"
    r"yn|ind|is|has|had|was|of|on|to|in|at|by|for|the|from|with|state|status|history|hx|log|"
    r"change[ds]?|actions?|observation|report|extract|data|labs?|results?|test|disp|id|ref|key|ep|"
    r"chart|procedure|[a-z]?\d*"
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
_PAPERWORK = (
    r"checked|check|reviewed|review|planned|expected|next|due|entered|updated|updt|created|"
    r"modified|loaded|submitted|requested"
)
DIALYSIS = r"dialy[sz]\w*|hd|i?hdf?|c?[rk]rt|cvvh\w*|ha?emodialy\w+"
EXCEPTION = r"exceptions?|nlrb|mmat"
DRAW = r"taken|draw|collection|specimen|sample|obtained"
DEATH = r"death|died|dead|deceased|dod|expired|mortality"
HOLD = r"holds?|inactiv\w+|suspen\w+"
LIST = r"status\w*|listing|waiting|candidates?"
BEGINS = r"start\w*|add(ed)?|activat\w+|listing|registration"
_VOID = r"cancel\w*|delet\w+|void\w*|exclu\w+|retract\w+|invalid\w*"
_FLUIDS = r"\b(urin\w*|fluid|csf|ascitic|peritoneal|pleural|dialysate|stool)\b"
_TAKEN_BACK = r"\b(cancell?ed|in error|wrong patient|retracted|superseded|disregard|mislabell?ed)\b"

#: Each role in words, with what reading a column for it would do.
MEANINGS = {
    "patient_id": "the patient whose row it is",
    "listing_id": "the listing whose row it is",
    "other_id": "another identifier of the patient, which the listings also give",
    "listed_on": "the date of listing",
    "date": "the day of each row, or of its draw",
    "test": "the name of each test",
    "code": "the LOINC code of each test",
    "value": "each result's value",
    "unit": "each result's unit",
    "bound": "the < or > of each result",
    "specimen": "the specimen, which leaves out results that are not of blood",
    "result_status": "each result's status, which leaves out cancelled ones",
    "valid_until": "when a result was replaced, which leaves out those that have a past date",
    "stands": "whether a row stands, so that no takes it back",
    "cancelled": "what marks a row as cancelled, which takes it back",
    "status": "the listing's status, which says who is active",
    "inactive": "filled in only for those who are inactive",
    "outcome": "how listings ended",
    "removed_on": "the date of removal, which ends listings",
    "transplant_date": "the date of transplant, which ends listings",
    "death_date": "the date of death, which ends listings",
    "vital_status": "whether the patient has died",
    "organ": "the organ waited for, which leaves out other organs' candidates",
    "birth_date": "the date of birth",
    "sex": "the sex, which MELD 3.0 reads",
    "dialysis": "whether there was dialysis in the week before the labs",
    "modality": "the kind of treatment",
    "exception": "whether an exception holds",
    "exception_score": "the score that was granted",
    "decision": "whether it was given or granted, which leaves out the other rows",
    "ends_on": "the day on which each period or exception ends",
    "days": "the length of each period in days",
}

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

    def suits(self, sample: Sample) -> bool:
        return bool((sample.says(self.words) and sample.shape in self.shapes) or self.like(sample))


def is_plain(text: str, also: str = "") -> bool:
    """Whether a header has only plain words, letters such as "x2", or words of `also`."""
    return all(re.fullmatch(f"{_PLAIN}|{also}", word) for word in words_of(text))


def is_of_somebody_else(name: str) -> bool:
    """A "Donor blood type" is not the candidate's, but a "Living donor transplant date" is."""
    return has_word(name, _OTHER_PEOPLE) and not has_word(name, "transplants?|listing|candidates?")


def is_of_something_else(sample: Sample) -> bool:
    return sample.says(OTHER_SUBJECTS) or (sample.says(_PAPERWORK) and sample.shape == "dates")


def _meaning(field: str, *some: object, under: str = "") -> Test:
    """Most values are known words of a field, and they include one of `some` if any are given.

    Lone letters may be anybody's codes, so they count only `under` some word of a header.
    """

    def test(sample: Sample) -> object:
        meant = sample.meanings(field) if sample.shape == "words" or sample.says(under) else set()
        return meant.intersection(some or meant)

    return test


statuses = _meaning("status", *OPEN_STATUSES)
modalities = _meaning("modality", "intermittent", "continuous", under="code|px|cpt|id")
_outcomes = _meaning("status", *(outcome for outcome in OUTCOMES if outcome != "other"))


def result_statuses(sample: Sample) -> object:
    """Single letters may as well be flags or a sex, so all must be HL7's, with its F."""
    meant = sample.meanings(terminology.result_status)
    lettered = "F" in sample.counts and sample.share(terminology.result_status) == 1
    told = "cancelled" in meant and (sample.shape == "words" or lettered)
    return meant and (told or sample.says("status|state"))


def _never_ending(sample: Sample) -> object:
    """A database gives a row's current version an end that will never come."""
    return sample.says("valid|until") and sample.share(re.compile(r"\b(2100|2099|9999)\b").search)


def _fluids(sample: Sample) -> bool:
    return sample.mentions(_FLUIDS) and not sample.says("reason|diagnosis|indication")


def _specimens(sample: Sample) -> object:
    named = sample.mentions(r"\b(blood|serum|plasma)\b") or _fluids(sample)
    return named and sample.meanings(terminology.specimen_of)


def _operations(sample: Sample) -> bool:
    """What a database's log of changes did with each row."""
    letters = {"i", "u", "d"} if sample.says("op|operation") else set()
    return set(map(str.lower, sample.counts)) <= {"insert", "update", "upsert", "delete", *letters}


_LISTINGS, _RESULTS, _EXCEPTIONS = [TableKind.LISTINGS], [TableKind.RESULTS], [TableKind.EXCEPTIONS]
_LISTED, _WIDE = [*_LISTINGS, TableKind.PATIENTS], [*_LISTINGS, TableKind.UPDATES]
OF_LABS = [*_RESULTS, TableKind.UPDATES]
OF_EVENTS = [TableKind.STATUSES, *_EXCEPTIONS, TableKind.DIALYSIS, TableKind.EVENTS]
_DATED, _ENDINGS = [*OF_LABS, *OF_EVENTS], ["status", "removed_on", "outcome"]
_OF_STATUS, _URGENCY = [*_LISTED, TableKind.STATUSES], "unos|optn|urgency|disposition"
_TEXT, _ANY = "flags words letters", "dates numbers flags words letters"

#: A column is asked about for the first of these that it suits.
CLUES = (
    Clue("listed_on", _LISTINGS, BEGINS, "dates", sure=True),
    Clue("test", _RESULTS, "component|analyte", like=lambda s: s.labs_named, sure=True),
    Clue("code", _RESULTS, "loinc", like=lambda s: s.share(terminology.test_coded), sure=True),
    Clue("value", _RESULTS, "reading|numeric", "numbers", sure=True, unless=["number"]),
    Clue("date", _DATED, rf"day|start\w*|from|agreed|service|appt|{DRAW}", "dates", sure=True),
    Clue("status", _OF_STATUS, _URGENCY, like=statuses, sure=True, unless=["urgency", "active"]),
    Clue("outcome", _LISTED, "outcome|disposition|removal|why|left|off|end|reason", like=_outcomes,
         sure=True),
    Clue("status", _OF_STATUS, _URGENCY, "words", unless=["urgency", "active"]),
    Clue("death_date", _LISTED, DEATH, "dates"),
    Clue("removed_on", _LISTED, r"removal|off|end|closed|left|out\w*|exit", "dates"),
    Clue("vital_status", _LISTED, f"{DEATH}|vital", _TEXT, _meaning("vital_status", 1),
         unless=["death_date"]),
    Clue("transplant_date", _LISTED, "transplant|surgery", "dates", unless=_ENDINGS),
    Clue("outcome", _LISTED, unless=_ENDINGS,
         like=lambda s: len(words_of(s.header)) == 1 and s.says("outcome|removal|left|transplant")),
    Clue("organ", _LISTINGS, r"organs?|program\w*", sure=True,
         like=lambda s: s.meanings("organ") and s.mentions("liver|kidney")),
    Clue("birth_date", _LISTED, r"birth\w*|born|dob|bdate", "dates", sure=True, unless=["age"]),
    Clue("sex", _LISTED, "sex|gender", like=_meaning("sex", under="sex|gender"), sure=True,
         unless=["female"]),
    Clue("blood_type", _LISTED, "blood|abo|rh", sure=True,
         like=lambda s: s.says("blood|abo|rh") and s.meanings("blood_type") and s.shape != "flags"),
    Clue("diagnosis", _LISTED, "primary|indication", sure=True,
         like=lambda s: len(s.meanings("diagnosis").intersection(DIAGNOSES)) > 2),
    Clue("dialysis", _WIDE, DIALYSIS, _ANY, modalities, unless=["cvvhd"]),
    Clue("exception_score", _WIDE, EXCEPTION, "numbers", unless=["urgency"]),
    Clue("ends_on", _WIDE, EXCEPTION, "dates"),
    Clue("exception", _WIDE, EXCEPTION, "flags words", unless=["exception_score", "urgency"]),
    Clue("inactive", _LISTINGS, HOLD, f"dates {_TEXT}", unless=["active"],
         like=lambda s: s.says("sub|substatus") and "inactive" in s.meanings("status")),
    Clue("specimen", OF_LABS, "specimen|sample|fluid|material", like=_specimens, sure=True),
    Clue("specimen", OF_LABS, like=_fluids),
    Clue("result_status", OF_LABS, "status|state", like=result_statuses, sure=True),
    Clue("result_status", OF_LABS, like=lambda s: s.says("status|state") and s.says("result|lab")),
    Clue("unit", _RESULTS, "unit|uom", sure=True,
         like=lambda s: s.share(lambda text: re.search("/| per ", text) and is_unit(text))),
    Clue("bound", _RESULTS, "sign|operator", sure=True,
         like=lambda s: s.meanings(bound_of) and s.share(re.compile("[<>≤≥]=?").fullmatch)),
    Clue("valid_until", _RESULTS, "valid|until", like=_never_ending, sure=True),
    Clue("valid_until", _RESULTS,
         like=lambda s: s.says("valid|until") and s.shape == "dates" and not s.column.filled.all()),
    Clue("stands", OF_LABS, "valid", "flags", sure=True),
    Clue("stands", OF_LABS, r"valid\w*|current|active|verified|final", "flags"),
    Clue("cancelled", _DATED, _VOID, "flags", sure=True, unless=["decision"]),
    Clue("cancelled", _DATED, "op|operation", like=_operations, sure=True, unless=["decision"]),
    Clue("cancelled", _DATED, f"{_VOID}|error|op|operation", _ANY,
         lambda s: s.mentions(_TAKEN_BACK), unless=["decision"]),
    Clue("modality", [TableKind.DIALYSIS], "modality|therapy", like=modalities, sure=True),
    Clue("decision", OF_EVENTS[1:3], "decision|appt|outcome", like=_meaning("decision"), sure=True),
    Clue("exception_score", _EXCEPTIONS, "score|points|meld|number", "numbers", sure=True),
    Clue("days", OF_EVENTS[:2], "days|duration|length", "numbers",
         unless=["ends_on", "status", "active"]),
)  # fmt: skip
