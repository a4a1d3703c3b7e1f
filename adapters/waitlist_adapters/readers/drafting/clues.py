"""What makes an unread column worth a question, for each role that could change a forecast."""

import re
from collections.abc import Callable

import attrs

from waitlist.domain.contract import TableKind
from waitlist.domain.fields import DIAGNOSES
from waitlist.domain.vocabulary import bound_of, is_unit
from waitlist.domain.vocabulary.phrases import OPEN_STATUSES
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.centre.headers import words_of
from waitlist_adapters.readers.centre.statuses import OUTCOMES
from waitlist_adapters.readers.drafting.samples import Sample, has_word

#: Words that show a column or a table to be about somebody else.
OTHER_PEOPLE = r"donors?|spouse|family|father|mother|caregivers?|relatives?|kin|partner|siblings?"
#: Words that show it to be about something else: another subject, a plan, or the paperwork.
OTHER_SUBJECTS = (
    r"account|legal|class|insur\w+|payer|billing|billed|coverage|financ\w+|authori[sz]ation|consent|"
    r"research|study|portal|my|mychart|smok\w+|tobacco|alcohol|marital|employ\w+|educat\w+|vaccin\w+|"
    r"medications?|drugs?|anticoag\w+|infusions?|diet|stent|drain|appointments?|phone|address|"
    r"checked|check|index|risk|reviewed|review|screen\w*|planned|expected|next|due|target|goal|"
    r"entered|updated|updt|created|modified|loaded|submitted|requested|referr\w+|eval\w*|committee|"
    r"surgeon|physician|provider|letter|ever|offers?|discharge|"
    r"admi[st]\w*|recert\w*|range|low|high|dose|trend|delta|priority|abnormal|problems?"
)
DIALYSIS = r"dialy[sz]\w*|hd|i?hdf?|c?[rk]rt|cvvh\w*|ha?emodialy\w+"
EXCEPTION = r"exceptions?|nlrb|mmat"
DRAW = r"taken|draw|collection|specimen|sample|obtained"
DEATH = r"death|died|dead|deceased|dod|expired|mortality"
HOLD = r"holds?|inactiv\w+|suspen\w+"

_FLUIDS = r"\b(urin\w*|fluid|csf|ascitic|peritoneal|pleural|dialysate|stool)\b"
_TAKEN_BACK = r"\b(cancell?ed|in error|wrong patient|retracted|superseded|disregard|mislabell?ed)\b"

_LISTED = (TableKind.LISTINGS, TableKind.PATIENTS)
_WIDE = (TableKind.LISTINGS, TableKind.UPDATES)
_OF_LABS = (TableKind.RESULTS, TableKind.UPDATES)
_PERIODS = (TableKind.STATUSES, TableKind.EXCEPTIONS, TableKind.DIALYSIS)

Test = Callable[[Sample], object]


@attrs.frozen
class Clue:
    """A column may have the role if its values `fit`, and either its header or its values tell."""

    role: str
    #: The role in words, with what reading the column would do.
    meaning: str
    kinds: tuple[TableKind, ...]
    #: A pattern for one word of a header.
    words: str
    fit: Test
    #: Values that suggest the role under any header.
    tell: Test = lambda sample: False
    #: Values that leave little doubt, under a header that names no other subject.
    sure: Test = lambda sample: False
    #: Other roles that make this one needless.
    unless: tuple[str, ...] = ()


def is_of_somebody_else(name: str) -> bool:
    """A "Donor blood type" is not the candidate's, but a "Living donor transplant date" is."""
    return has_word(name, OTHER_PEOPLE) and not has_word(name, "transplants?|listing|candidates?")


def dates(sample: Sample) -> bool:
    return sample.has_dates


def _anything(sample: Sample) -> bool:
    return True


def _words(sample: Sample) -> bool:
    return sample.has_words and not sample.has_flags


def _flags(sample: Sample) -> bool:
    return sample.has_flags


def _numbers(sample: Sample) -> bool:
    return sample.has_numbers


def statuses(sample: Sample) -> bool:
    return sample.has_words and bool(sample.meanings("status").intersection(OPEN_STATUSES))


def _outcomes(sample: Sample) -> bool:
    return sample.has_words and bool(sample.meanings("status") & set(OUTCOMES) - {"other"})


def modalities(sample: Sample) -> bool:
    return bool(sample.meanings("modality") - {"none"})


def _organs(sample: Sample) -> bool:
    return bool(sample.has_words and sample.meanings("organ") and sample.mentions("liver|kidney"))


def _decisions(sample: Sample) -> bool:
    return _words(sample) and bool(sample.meanings("decision"))


def _diagnoses(sample: Sample) -> bool:
    return sample.has_words and len(sample.meanings("diagnosis") & set(DIAGNOSES)) > 2


def _specimens(sample: Sample) -> bool:
    named = sample.mentions(r"\b(blood|serum|plasma)\b") or _fluid(sample)
    return named and bool(sample.meanings(terminology.specimen_of))


def result_statuses(sample: Sample) -> bool:
    """Single letters may as well be flags or a sex, so all must be HL7's, with its F."""
    if _words(sample) or sample.says("status|state"):
        return bool(sample.meanings(terminology.result_status))
    return "F" in sample.counts and sample.share(terminology.result_status) == 1


def _units(sample: Sample) -> bool:
    return sample.share(lambda text: re.search("/| per ", text) and is_unit(text)) > 0


def _bounds(sample: Sample) -> bool:
    return bool(sample.meanings(bound_of) and sample.share(re.compile("[<>≤≥]=?").fullmatch))


def _loinc_codes(sample: Sample) -> bool:
    return sample.share(terminology.test_coded) > 0


def _labs(sample: Sample) -> bool:
    return bool(sample.labs_named)


def _fluid(sample: Sample) -> bool:
    return sample.mentions(_FLUIDS) and not sample.says("reason|diagnosis|indication")


def _specimens_or_fluid(sample: Sample) -> bool:
    return _specimens(sample) or _fluid(sample)


def _never_ending(sample: Sample) -> bool:
    """A database gives a row's current version an end that will never come."""
    return sample.has_dates and sample.share(re.compile(r"\b(2100|2099|9999)\b").search) > 0


def _operations(sample: Sample) -> bool:
    """What a database's log of changes did with each row."""
    said = set(map(str.lower, sample.counts))
    lettered = said <= {"i", "u", "d"} and sample.says("op|operation")
    return lettered or said <= {"insert", "update", "upsert", "delete"}


def _void(sample: Sample) -> bool:
    return sample.mentions(_TAKEN_BACK) or _operations(sample)


def _marks_void(sample: Sample) -> bool:
    return _operations(sample) or (sample.has_flags and not sample.says("op|operation|error"))


def _some_cancelled(sample: Sample) -> bool:
    return result_statuses(sample) and "cancelled" in sample.meanings(terminology.result_status)


def _sexes(sample: Sample) -> bool:
    return bool(sample.meanings("sex"))


def _blood_types(sample: Sample) -> bool:
    return bool(sample.meanings("blood_type")) and not sample.has_numbers


def _vital(sample: Sample) -> bool:
    return _words(sample) and 1 in sample.meanings("vital_status")


_DATED = (*_OF_LABS, *_PERIODS, TableKind.EVENTS)
_ENDINGS = ("status", "removed_on", "outcome")

#: The roles that a column is asked about for the shape of its values alone, in words.
BY_SHAPE = {
    "removed_on": "the date of removal, which ends listings",
    "transplant_date": "the date of transplant, which ends listings",
    "death_date": "the date of death, which ends listings",
    "ends_on": "the day on which each period ends",
    "stands": "whether the event took place, so that no takes it back",
    "cancelled": "what marks a row as cancelled, which takes it back",
}

#: A column is asked about for the first of these that it suits.
CLUES = (
    Clue("listed_on", "the date of listing", (TableKind.LISTINGS,),
         r"start\w*|add(ed)?|activat\w+|listing|registration", dates, sure=dates),
    Clue("test", "the name of each test", (TableKind.RESULTS,), "component|analyte", _labs,
         _labs, _labs),
    Clue("code", "the LOINC code of each test", (TableKind.RESULTS,), "loinc", _loinc_codes,
         _loinc_codes, _loinc_codes),
    Clue("value", "each result's value", (TableKind.RESULTS,), "reading|numeric", _numbers,
         sure=_numbers, unless=("number",)),
    Clue("date", "the day on which each row holds", _DATED,
         r"day|start\w*|from|taken|draw|collection|agreed|service|appt", dates, sure=dates),
    Clue("date", "the day of the draw", _OF_LABS, DRAW, dates, sure=dates),
    Clue("status", "the listing's status, which says who is active", (*_LISTED, TableKind.STATUSES),
         r"unos|optn|urgency|disposition", _words, statuses, statuses, ("urgency", "active")),
    Clue("outcome", "how listings ended", _LISTED,
         r"outcome|disposition|removal|why|left|off|end|reason", _outcomes, _outcomes, _outcomes),
    Clue("death_date", BY_SHAPE["death_date"], _LISTED, DEATH, dates, sure=dates),
    Clue("removed_on", BY_SHAPE["removed_on"], _LISTED,
         r"removal|off|end|closed|left|out\w*|exit", dates, sure=dates),
    Clue("vital_status", "whether the patient has died", _LISTED, f"{DEATH}|vital",
         lambda sample: not sample.has_dates and (sample.has_flags or not sample.has_numbers),
         _vital, unless=("death_date",)),
    Clue("transplant_date", BY_SHAPE["transplant_date"], _LISTED,
         "transplant|surgery", dates, unless=_ENDINGS),
    Clue("outcome", "how listings ended", _LISTED, r"outcome|removal|left|transplant",
         lambda sample: len(words_of(sample.header)) == 1, unless=_ENDINGS),
    Clue("organ", "the organ waited for, which leaves out other organs' candidates",
         (TableKind.LISTINGS,), r"organs?|program\w*", _organs, _organs, _organs),
    Clue("birth_date", "the date of birth", _LISTED, r"birth\w*|born|dob|bdate", dates, sure=dates,
         unless=("age",)),
    Clue("sex", "the sex, which MELD 3.0 reads", _LISTED, "sex|gender", _sexes,
         lambda sample: sample.has_words, _sexes, ("female",)),
    Clue("blood_type", "the blood type", _LISTED, "blood|abo|rh", _blood_types, sure=_blood_types),
    Clue("diagnosis", "the primary diagnosis", _LISTED, "primary|indication", _diagnoses,
         _diagnoses, _diagnoses),
    Clue("dialysis", "whether there was dialysis in the week before the labs", _WIDE, DIALYSIS,
         _anything, modalities, unless=("cvvhd",)),
    Clue("exception_score", "the score that was granted", _WIDE, EXCEPTION,
         lambda sample: _numbers(sample) and not _flags(sample), unless=("urgency",)),
    Clue("ends_on", "the last day of the exception", _WIDE, EXCEPTION, dates),
    Clue("exception", "whether an exception holds", _WIDE, EXCEPTION,
         lambda sample: _flags(sample) or _words(sample), unless=("exception_score", "urgency")),
    Clue("inactive", "filled in only for those who are inactive", (TableKind.LISTINGS,), HOLD,
         lambda sample: _flags(sample) or not _numbers(sample),
         lambda sample: sample.says("sub|substatus") and "inactive" in sample.meanings("status"),
         unless=("active",)),
    Clue("specimen", "the specimen, which leaves out results that are not of blood", _OF_LABS,
         "specimen|sample|fluid|material", _specimens_or_fluid, _specimens_or_fluid, _specimens),
    Clue("result_status", "each result's status, which leaves out cancelled ones", _OF_LABS,
         "status|state", lambda sample: result_statuses(sample) or sample.says("result|lab"),
         _some_cancelled, result_statuses),
    Clue("unit", "each result's unit", (TableKind.RESULTS,), "unit|uom", _units, _units, _units),
    Clue("bound", "the < or > of each result", (TableKind.RESULTS,), "sign|operator", _bounds,
         _bounds, _bounds),
    Clue("valid_until", "when a result was replaced, which leaves out those that have a past date",
         (TableKind.RESULTS,), "valid|until",
         lambda sample: _never_ending(sample) or (dates(sample) and not sample.column.filled.all()),
         sure=_never_ending),
    Clue("stands", "whether a result stands, which leaves out the others", _OF_LABS,
         r"valid\w*|current|active|verified|final", _flags,
         sure=lambda sample: sample.says("valid")),
    Clue("cancelled", BY_SHAPE["cancelled"], _DATED,
         r"cancel\w*|delet\w+|void\w*|exclu\w+|error|retract\w+|invalid\w*|op|operation", _anything,
         _void, _marks_void, ("decision",)),
    Clue("modality", "the kind of treatment", (TableKind.DIALYSIS,), "modality|therapy",
         modalities, modalities, modalities),
    Clue("decision", "whether it was given or granted, which leaves out the other rows",
         (TableKind.DIALYSIS, TableKind.EXCEPTIONS), "decision|appt|outcome", _decisions,
         _decisions, _decisions),
    Clue("exception_score", "the score that was granted", (TableKind.EXCEPTIONS,),
         "score|points|meld|number", _numbers, sure=_numbers),
    Clue("days", "the length of each period in days", _PERIODS[:2], "days|duration|length",
         _numbers, unless=("ends_on", "status", "active")),
)  # fmt: skip
