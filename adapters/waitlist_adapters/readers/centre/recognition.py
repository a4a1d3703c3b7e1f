"""Working out what kind of table a file is, and what each of its columns holds.

The user's mapping comes first, then what was settled for the same table before, then headers that
are known by name, and last the values themselves, guided by any clue in the header.
"""

from collections.abc import Sequence

from waitlist.domain.fields import (
    AT_LISTING_FIELDS,
    LABS,
    LISTING_FIELDS,
    PERSONAL_FIELDS,
    UPDATE_FIELDS,
)
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.centre import signs
from waitlist_adapters.readers.centre.contents import UNKNOWN, ColumnSample
from waitlist_adapters.readers.centre.headers import (
    COLUMNS,
    LAB_PARTS,
    TIMED_LABS,
    Match,
    Rank,
    match_header,
    unit_in,
)
from waitlist_adapters.readers.centre.survey import (
    ENDINGS,
    KEPT,
    OWNERS,
    QUALIFIERS,
    VALUES,
    Found,
    Survey,
    TableKind,
)
from waitlist_adapters.readers.centre.synonyms import words_of

_WHEN = ("date", "time")
_PERSON = (
    *AT_LISTING_FIELDS,
    "female",
    "birth_year",
    "vital_status",
    "donor_type",
    *PERSONAL_FIELDS,
)
_WIDE = (*_WHEN, *VALUES, *LAB_PARTS, "unit", "bound", "status", "ends_on", *QUALIFIERS)
_LONG = (*_WHEN, "test", "code", "value", "number", "unit", "bound", "issued", *QUALIFIERS)
_REPORT = ("status_date", "extracted_on", "phase")
_EVENT = (*_WHEN, "ends_on", "cancelled")
_ALWAYS = (*OWNERS, "simulated", "birth_date", "sex")
#: What else is read from each kind of table.
_READ = {
    TableKind.LISTINGS: (*LISTING_FIELDS, *_PERSON, *ENDINGS, *_WIDE, *_LONG, "organ", *_REPORT),
    TableKind.UPDATES: (*_WIDE, "death_date"),
    TableKind.RESULTS: (*_LONG, "death_date"),
    TableKind.STATUSES: (*_EVENT, *UPDATE_FIELDS, "status", "inactive", "organ", "outcome"),
    TableKind.DIALYSIS: (*_EVENT, "modality", "hours", "minutes", "decision"),
    TableKind.EXCEPTIONS: (*_EVENT, "exception_score", "decision", "organ"),
    TableKind.PATIENTS: (*_PERSON, *ENDINGS, "organ", "status"),
    TableKind.MERGES: ("old_patient_id", "new_patient_id"),
}

#: Roles that a header may mean in another sense, depending on the kind of table.
_RECAST = {"status", "status_date", "allocation_score"}

DIALYSIS = r".*(dialy[sz]|cvvh).*|c?[rk]rt|hd"
EXCEPTION = r"exceptions?|exc|excep|nlrb"
HOLD = r"inactiv\w+|suspen\w+|holds?"
_START = r"start\w*|begin|began|from|effective|eff|onset"
_END = r"end(ed|s)?|stop\w*|to|until|till|thru|through|expir\w+|exp|laps\w+|finish\w*|"
_END += r"reactivat\w+|reinstat\w+|resum\w+|lifted|back|return\w*"
#: Other things that are active or inactive.
_NOT_THE_LIST = r"insur\w+|cover\w+|pay[eo]r|account|(my)?chart|portal|record|episode|eligib\w+|"
_NOT_THE_LIST += r"smok\w+|tobacco|alcohol|employ\w+|hcc|hbv|hcv|infection|tumou?r|order|kidney"
_CLERICAL = r"updt|updated?|creat(e|ed|ion)|modif\w+|entered|load\w*|extract\w*|valid|due|next"
_PAST = "past|old|from|before|former|init|initial|original"
_ASIDE = rf"{_CLERICAL}|{HOLD}|{EXCEPTION}|status|lab|meld|past|referral|eval\w*|back|return\w*"
_REPORTED = r"result\w*|verif\w+|report\w*|issued|authori[sz]\w+|store"
_ORDER = r"order\w*|proc\w*|panel|battery|set|group|request\w*"
VOIDED = r"cancel\w*|canc|delet\w+|void\w*|error|retract\w+|invalid\w*|rejected|exclude"
_LISTING_ID = r"listing|episode|candidacy|registrations?|pathway|enrol\w* id|key|ref|reference"

#: The clue to a column whose statuses may be those of a listing from now on.
OF_THE_LIST = f"-{_PAST}|{_NOT_THE_LIST}|{EXCEPTION}|{DIALYSIS}"

#: Only births lie so long before most listings.
_YEARS_TO_LISTING = 25

#: Clues to the dates in a table of listings or of patients, the surest first.
_DATES = {
    "birth_date": ["birth|dob|born"],
    "death_date": ["death|died|deceased|dod -donor"],
    "removed_on": [
        f"removal|off|out|outcome|exit|left|closed -{_CLERICAL}|{HOLD}|{EXCEPTION}",
        rf"listing|wait\w* end\w*|stop\w* -{_ASIDE}",
    ],
    "listed_on": [
        rf"listing|wait\w* -{_ASIDE}|removal|off|end\w*|stop\w*|report|snapshot",
        rf"activat\w+|enrol\w*|add(ed)? -{_ASIDE}",
    ],
    "transplant_date": [
        rf"transplant\w*|tx|txp|olt|ltx|graft -{_ASIDE}|{_START}|{_END}|listing|committee|review|"
        "episode|clinic|visit|consent|decision|phase|ready|kidney"
    ],
    "status_date": [f"status -{_PAST}|{EXCEPTION}|lab|result"],
}
#: When blood was drawn; failing that, when it was tested, received, reported or ordered.
_DRAWN = [
    rf"lab|taken|obtained|chart|clinical\w*|effective -{_CLERICAL}|{_REPORTED}|receiv\w+|{_ORDER}",
    "event end",
    rf"event|perform\w*|visit|test|service|obs|timestamp|assessment|clinic -{_CLERICAL}",
    r"receiv\w+",
    _REPORTED,
    _ORDER,
    f"-{_CLERICAL}",
]


def recognise(survey: Survey, *, keep: Sequence[str], alone: bool) -> Survey:
    """Fill in a survey. A table that is read `alone` holds candidates, whatever it lacks."""
    _by_name(survey, keep)
    survey.pick("listing_id", _LISTING_ID, where=signs.no_dates)
    if offered := survey.identifiers():
        survey.found["patient_id"] = offered[0]
        twin = survey.ties.get("patient_id")
        if twin and key(twin.header) != key(offered[0].column.header):
            del survey.ties["patient_id"]
    if not survey.has_any(*OWNERS):
        survey.pick("patient_id", "patient|subject|person|candidate", where=signs.bare_identifiers)
    _find_tests(survey)
    survey.kind = TableKind(survey.mapping.kind) if survey.mapping.kind else _kind(survey, alone)
    if survey.kind and survey.kind is not TableKind.SKIP:
        wanted = {*_ALWAYS, *_READ[survey.kind], *(KEPT + name for name in keep)}
        wanted -= PERSONAL_FIELDS.keys() - set(keep)
        if survey.has_all("listed_on", "source", "followed_until") and not alone:
            wanted |= {"source", "followed_until"}  # what `export` adds to listings
        if not survey.has_results:
            wanted -= {"test", "code", "value", "number"}
        survey.release(*(survey.found.keys() - wanted - _RECAST))
        _by_values(survey)
        survey.found = {role: found for role, found in survey.found.items() if role in wanted}
    return survey


def _by_name(survey: Survey, keep: Sequence[str]) -> None:
    mapping, before = survey.mapping, survey.before
    mapped = {role: key(own) for role in COLUMNS if (own := mapping.columns.get(key(role)))}
    earlier = {key(header): role for role, header in before.columns.items()} if before else {}
    built_in = {*UPDATE_FIELDS, *LISTING_FIELDS, *PERSONAL_FIELDS}
    kept = {key(mapping.header_for(name)): name for name in keep if name not in built_in}
    offers: dict[str, list[Found]] = {}
    for column in survey.unread:
        header, match = key(column.header), match_header(column.header)
        roles = [(role, Rank.MAPPED) for role, own in mapped.items() if own == header]
        if not roles and header in earlier:
            roles = [(earlier[header], Rank.REMEMBERED)]
        for role, rank in roles:
            offers.setdefault(role, []).append(Found(column, rank, unit_in(column.header)))
        if match and _is_misnamed(column, match):
            match = None
        if match and not roles:
            offers.setdefault(match.field, []).append(Found(column, match.rank, match.unit))
        if header in kept:
            offers.setdefault(KEPT + kept[header], []).append(Found(column, Rank.MAPPED))
    for role, offered in offers.items():
        best, *others = sorted(
            offered,
            key=lambda found: (-found.rank, found.column.has_times, found.column.has_numbers),
        )
        if not survey.declines(role):
            survey.found[role] = best
            for other in (found.column for found in others if found.rank == best.rank):
                with_time = other.has_times and words_of(other.header) == words_of(
                    best.column.header
                )
                as_code = (
                    other.has_numbers and best.column.has_words and not best.column.has_numbers
                )
                if not (with_time or as_code or other.repeats(best.column)):
                    survey.ties[role] = other


def _is_misnamed(column: ColumnSample, match: Match) -> bool:
    """Whether a header means something else, as "Sampled" over dates or "referral" over "GP"."""
    if match.field == "referral":
        return match.rank < Rank.OWN or column.meanings("referral").keys() == {UNKNOWN}
    dated = match.field in ("specimen", "test", "value") and column.has_dates
    return dated and match.rank < Rank.OWN


def _kind(survey: Survey, alone: bool) -> TableKind | None:
    columns = survey.contents.columns
    for role in ("birth_date", "death_date", "listed_on"):
        if not survey.before or role in survey.before.columns:
            survey.pick(role, *_DATES[role], where=signs.dates)
    if "listed_on" in survey and not survey.has_any("sex", "age", "birth_date", *LABS, *ENDINGS):
        events = survey.is_titled(f"{DIALYSIS}|{EXCEPTION}|{HOLD}") and any(
            map(signs.dates, survey.unread)
        )
        survey.release(*["listed_on"] * events)
    if "listed_on" in survey or alone:
        return TableKind.LISTINGS
    if survey.has_results or survey.has_any(*LABS, *TIMED_LABS):
        return TableKind.RESULTS if survey.has_results else TableKind.UPDATES
    if "new_patient_id" in survey and survey.has_any("old_patient_id", "patient_id"):
        return TableKind.MERGES
    if survey.before:
        return TableKind(survey.before.kind)

    if _tells_whole_stays(survey):
        return TableKind.LISTINGS
    survey.release("dialysis", below=Rank.OWN, unless=lambda column: column.mostly("yes_no"))
    survey.release("exception", unless=lambda column: column.mostly("yes_no") or not column.counts)
    survey.recast("extracted_on", "date")
    dated = "date" in survey or any(map(signs.dates, columns))
    if survey.has_any("dialysis", "cvvhd", "exception", "ascites", "encephalopathy"):
        return TableKind.UPDATES
    if dated and survey.mentions(EXCEPTION):
        return TableKind.EXCEPTIONS
    treated = "modality" in survey or any(
        signs.modalities(c) and c.mostly("modality") for c in columns
    )
    if dated and (survey.mentions(DIALYSIS) or treated):
        return TableKind.DIALYSIS
    if survey.has_all("date", "active") and "status" not in survey:
        return TableKind.UPDATES
    stated = "active" in survey or ("status" in survey and not survey["status"].counts)
    if dated and (stated or any(map(signs.listing_statuses, columns)) or survey.mentions(HOLD)):
        return TableKind.STATUSES
    if "date" in survey and any(r in VALUES or r.startswith(KEPT) for r in survey.found):
        return TableKind.UPDATES
    if survey.is_titled("deaths?"):
        survey.recast("date", "death_date")
    if dated and survey.mentions("status") and ("status" in survey or "status_date" in survey):
        ended = any(map(signs.outcomes, columns)) and not survey.has_any(*ENDINGS)
        if ended or survey.is_titled(r"status(es)? histo\w+|hx|changes?|log"):
            return TableKind.STATUSES
    _find_person(survey)
    if "listed_on" in survey:
        return TableKind.LISTINGS
    survey.release(
        "removed_on",
        "outcome",
        below=Rank.REWORDED,
        unless=lambda _: "outcome" in survey and signs.outcomes(survey["outcome"]),
    )
    person = ("birth_date", "birth_year", "sex", "blood_type", *ENDINGS)
    other_dates = "date" in survey or any(
        c.counts and c.has_dates and not c.says(_CLERICAL) for c in survey.unread
    )
    return (
        TableKind.PATIENTS
        if survey.has_any(*person) and not (other_dates and "death_date" not in survey)
        else None
    )


def _tells_whole_stays(survey: Survey) -> bool:
    """Whether rows have outcomes, and describe a person or run from a start to that outcome."""
    columns = survey.contents.columns
    reasons = [c for c in columns if signs.outcomes(c) and not signs.vital_statuses(c)]
    if not reasons:
        return False
    ended = reasons[0].cells.is_not_null()
    states = [ColumnSample("", c.cells.filter(ended)) for c in columns if signs.listing_statuses(c)]
    if any(map(signs.listing_statuses, states)):
        return False  # they are reasons for a change of status
    spans = all(any(c.says(clue) and c.has_dates for c in columns) for clue in (_START, _END))
    return spans or any(column.says("birth|dob|age|sex|gender") for column in columns)


def _by_values(survey: Survey) -> None:
    kind = survey.kind
    if kind is TableKind.MERGES:
        survey.recast("patient_id", "old_patient_id")
    elif kind in (TableKind.LISTINGS, TableKind.PATIENTS):
        _find_person(survey)
    else:
        survey.release("removed_on", "outcome", below=Rank.REWORDED)
    if kind in (TableKind.LISTINGS, TableKind.UPDATES):
        if "exception" in survey and signs.scores(survey["exception"]):
            survey.recast("exception", "exception_score")
        lately = r"week|twice|24|current\w*|recent\w*|requir\w+"
        lately += r" -ever|history|hx|declin\w+|refus\w+|not|id"
        survey.pick("dialysis", f"{DIALYSIS} {lately}", where=signs.flags)
        survey.pick("exception_score", EXCEPTION, where=signs.scores)
        survey.pick("exception", EXCEPTION, where=lambda column: column.mostly("exception"))
        survey.pick("ends_on", f"{EXCEPTION} {_END}", where=signs.dates)
    if kind not in (TableKind.LISTINGS, TableKind.PATIENTS):
        voided = f"{VOIDED}|missed|dna" if kind is TableKind.DIALYSIS else VOIDED
        survey.pick("cancelled", voided, where=signs.flags)
        survey.pick("cancelled", f"{voided} -by|user|id", where=signs.marks)
        survey.pick("cancelled", "", where=signs.operations)
    if survey.has_results or survey.has_any(*LABS, *TIMED_LABS):
        _find_draws(survey)
        _find_qualifiers(survey)
    elif kind is TableKind.UPDATES:
        survey.recast("status_date", "date")
        survey.pick("date", *_DRAWN, where=signs.dates)
    elif kind in (TableKind.STATUSES, TableKind.DIALYSIS, TableKind.EXCEPTIONS):
        _find_events(survey)
    if kind in (TableKind.LISTINGS, TableKind.UPDATES, TableKind.STATUSES):
        clues = ["status listing|unos|optn|new|after {}", "status {}", "{}|reason"]
        survey.pick(
            "status", *(clue.format(OF_THE_LIST) for clue in clues), where=signs.listing_statuses
        )
    survey.pick("organ", r"organs?|program\w*|listing|type", "-donor", where=signs.organs)
    if "listed_on" in survey:
        survey.pick(
            "extracted_on",
            r"extract\w*|snapshot|report|run|census|export\w* -lab|result",
            where=signs.dates,
        )
        if "extracted_on" in survey and len(survey["extracted_on"].counts) > 1:
            survey.recast("extracted_on", "date")  # snapshots of several days in one table
            survey.release("extracted_on", below=Rank.MAPPED)
    if "date" in survey and not survey["date"].has_times:
        _find_time(survey)


def _find_tests(survey: Survey) -> None:
    """Of the columns that name tests, the finest names the result and the others its order."""
    survey.release("name", "order", unless=lambda column: not column.labs_named)
    if "code" in survey and not survey["code"].says("loinc|itemid|concept"):
        survey.release("code", unless=signs.loinc_codes)
    survey.pick("code", "", where=signs.loinc_codes)
    held = survey.found["test"].column if "test" in survey else None
    named = [c for c in (*survey.unread, held) if c and c.labs_named and not c.says("comments?")]

    def fitness(column: ColumnSample) -> tuple[object, ...]:
        detail = len(column.counts), max(map(len, column.counts))
        return not column.says(_ORDER), len(column.labs_named), column is held, detail

    if named and not survey.is_settled("test"):
        best = max(named, key=fitness)
        if best is not held and not (held and best.says(_ORDER)):
            survey.found["test"] = Found(best, Rank.BY_VALUES)
        survey.ties.pop("test", None)
    if not survey.has_any("test", "code"):
        return
    other = r"-units?|status|date|id|name|code|range|low|high|ref\w*|normal|concept|past|type"
    clue = f"values?|val|result|rslt|reading|numeric|nval|answer|quantity {other}"
    survey.release("value", unless=lambda c: not c.labs_named and not signs.result_statuses(c))
    survey.pick("value", f"{clue}|numeric|nval", where=signs.numbers)
    survey.pick("number", clue, where=signs.numbers)
    for role in ("value", "number"):
        survey.pick(role, rf"text\w*|txt|string|char|alpha|source {clue}", where=signs.no_dates)
    if not survey.has_any("value", "number", *LABS):
        survey.pick("value", f"{other}|key|lower|upper|age", where=signs.measurements)
    if not survey.has_results:
        survey.release("test", "code", "value", "number")


def _find_draws(survey: Survey) -> None:
    """Find when labs were drawn: a column that says so beats one that is merely called a date."""
    held = survey.found.get("date")
    if held and not held.column.says(_DRAWN[0]):
        survey.release("date", below=Rank.OWN)
    among_listings = "listed_on" in survey and not survey.has_results
    clues = [_DRAWN[0], r"meld|result\w* -due|next|expir\w+"] if among_listings else _DRAWN
    if not survey.pick("date", *clues, where=signs.dates) and held:
        survey.found["date"] = held
    if "date" in survey or not among_listings:
        survey.pick("issued", _REPORTED, where=signs.dates)
    survey.pick("valid_until", "valid until|to", where=signs.dates)


def _find_time(survey: Survey) -> None:
    """The time of day, in a column of its own or in a copy of the date that has it."""
    words = words_of(survey["date"].header)
    own = "|".join(words - {"date"}) or "time"
    survey.pick("time", f"time|tm {own}", where=lambda c: not c.has_dates or c.has_times)
    survey.pick("time", "date", where=lambda c: c.has_times and words_of(c.header) == words)


def _find_qualifiers(survey: Survey) -> None:
    """Find whatever says that a result counts, and what its number means."""
    if (
        "status" in survey
        and "listed_on" not in survey
        and not signs.listing_statuses(survey["status"])
    ):
        if survey.has_results or signs.result_statuses(survey["status"]):
            survey.recast("status", "result_status")
        survey.release("status")
    survey.pick("result_status", "result|obx", f"-{_ORDER}", "", where=signs.result_statuses)
    survey.pick("order_status", "", where=signs.result_statuses)
    if not survey.has_results:
        survey.release("superseded", below=Rank.OWN)
    elif "listed_on" not in survey:
        survey.pick("superseded", "super[sc]eded|obsolete", where=signs.flags)
        survey.pick("stands", "valid|current|latest", where=signs.standing_rows)
    survey.pick("corrected", r"correct\w+|amend\w+", where=signs.flags)

    def may_be_specimens(column: ColumnSample) -> bool:
        known = not column.counts or column.share(terminology.specimen_of)
        return bool(known or column.says("type|source|fluid"))

    survey.release("specimen", unless=may_be_specimens)
    survey.pick("specimen", "lab|source|fluid|material -method|site", "", where=signs.specimens)
    survey.pick(
        "order", f"{_ORDER}|test|lab|source|name -comments?|notes?", where=signs.other_specimens
    )
    survey.pick(
        "order",
        "",
        where=lambda c: signs.other_specimens(c) and (c.labs_named or signs.specimens(c)),
    )
    if survey.has_results or sum(lab in survey for lab in LABS) == 1:
        if any(map(signs.units, survey.unread)):
            survey.release("unit", unless=lambda c: signs.units(c) or not c.has_words)  # a ward
        survey.pick("unit", "-concept", "", where=signs.units)
        survey.release("bound", unless=lambda column: not column.has_words)
        survey.pick("bound", "", where=signs.bounds)
    else:
        survey.release("unit", "bound", below=Rank.MAPPED)


def _find_person(survey: Survey) -> None:
    for role, clues in _DATES.items():
        survey.pick(role, *clues, where=signs.dates)
    if "listed_on" in survey and (listed := survey["listed_on"].year):
        survey.release(
            "date", unless=lambda column: not 0 < column.year < listed - _YEARS_TO_LISTING
        )
        survey.pick(
            "birth_date",
            "-diagnosis|donor",
            where=lambda c: 0 < c.year < listed - _YEARS_TO_LISTING,
        )
    survey.release("status", unless=lambda column: column.mostly("sex") != {"F", "M"})
    survey.pick("sex", "sex|gender -donor|identity", where=lambda column: column.mostly("sex"))
    survey.pick("sex", "-donor|identity", where=lambda column: column.mostly("sex") == {"F", "M"})
    survey.pick("blood_type", r"abo\w*|blood -donor", where=lambda c: c.mostly("blood_type"))
    survey.pick("blood_type", "-donor", where=lambda c: c.mostly("blood_type") >= {"O", "A"})
    if "birth_date" not in survey:
        survey.pick(
            "age", "age -donor|death|removal|transplant|lab|group|band", where=signs.numbers
        )
    survey.pick(
        "donor_type", "donor|graft|transplant|tx type", where=lambda c: c.mostly("donor_type")
    )
    survey.pick("birth_year", "birth|yob year|yob", where=signs.numbers)
    first = rf"-second\w*|other|2|donor|death|{EXCEPTION}"
    clue = f"diagnosis|disease|aetiology|indication|dgn {first}|date"
    survey.pick("diagnosis", f"{clue}|code", clue, where=lambda c: c.counts and not c.has_numbers)
    survey.pick("diagnosis", first, where=signs.diagnoses)

    if "status" in survey and "outcome" in survey and signs.vital_statuses(survey["status"]):
        survey.recast("status", "vital_status")
    survey.pick("vital_status", "", where=signs.vital_statuses)
    survey.pick("vital_status", "deceased|dead|died|death -cause|donor", where=signs.flags)
    survey.pick("phase", "phase|stage", where=lambda c: "unlisted" in c.meanings("status"))
    survey.release("removal_code", unless=lambda c: "outcome" in survey or not signs.outcomes(c))
    reason = f"-{HOLD}|{_PAST}|{EXCEPTION}|death|donor"
    survey.pick("outcome", f"removal|outcome {reason}", reason, where=signs.outcomes)
    survey.pick("outcome", "removal|off reason|code|cause|type|cod", where=signs.no_dates)
    if "outcome" in survey and signs.outcomes(survey["outcome"]):
        survey.pick("removed_on", f"{_END} -{_ASIDE}", where=signs.dates)
        survey.pick("listed_on", f"{_START} -{_ASIDE}", where=signs.dates)
        if "listed_on" not in survey:
            survey.recast("date", "removed_on")


def _find_events(survey: Survey) -> None:
    survey.release("status_date", below=Rank.MAPPED)
    survey.release("date", unless=lambda column: not column.says("update|visit|result"))
    ends = f"{_END} -from|updt|updated?"
    survey.pick("ends_on", f"{ends}|status|reason", where=signs.dates_or_nothing)
    survey.pick("ends_on", ends, where=signs.dates)
    what = rf"status|change\w*|treatment|session|perform\w*|service|{DIALYSIS}|{HOLD}|{EXCEPTION}"
    what += rf" -{_CLERICAL}|order\w*|schedul\w+|submi\w+|request\w*"
    clues = [f"{_START} -past|initial|original", r"approv\w+|grant\w*|decision", what]
    survey.pick("date", *clues, f"-{_CLERICAL}|listing", "-listing", where=signs.dates)
    if survey.kind is TableKind.STATUSES:
        survey.pick("outcome", "reason", where=lambda c: signs.outcomes(c) and not c.says(HOLD))
        return
    survey.recast("status", "decision")
    survey.recast("allocation_score", "exception_score")
    survey.release("outcome", "exception", "dialysis", "result_status", below=Rank.MAPPED)
    clue = r"status|decision|outcome|approved|granted|given|completed|done|attend\w+"
    survey.pick("decision", clue, where=lambda column: column.mostly("decision"))
    survey.pick("decision", "-comments?|notes?|complete", where=signs.decisions)
    if survey.kind is TableKind.DIALYSIS:
        clues = [r"modality|type|proc\w*|therapy", r"-location|unit|site|dep\w*|comments?|notes?"]
        survey.pick("modality", *clues, where=signs.modalities)
        survey.pick("hours", "hours|hrs", where=signs.numbers)
        survey.pick("minutes", "minutes|mins?", where=signs.numbers)
    else:
        score = r"score|points|meld|peld|mmat|value -lab|calc\w*|native"
        clues = [f"{score} approved|granted|awarded", rf"{score}|request\w*", score]
        survey.pick("exception_score", *clues, where=signs.scores)
