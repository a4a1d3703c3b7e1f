"""The closed list of headers, by the role that each gives its column, and of names of tables.

"a|b c|" stands for "a c", "a", "b c" and "b". Headers after a semicolon give way to those before
it. A role's own name is known too, unless it is in `ONLY_BY_MAPPING`. The names of the labs are in
`terminology`.

A header belongs here only if it can mean nothing else in a table of that kind. The rest are asked
about, which costs a user one `--accept`.
"""

from collections.abc import Mapping

from waitlist.domain import fields
from waitlist.domain.contract import TableKind
from waitlist.domain.fields import LABS

#: Each word, and the abbreviations and spellings that stand for it.
SAME_WORDS = {
    "id": "no num nbr number identifier",
    "date": "dt",
    "datetime": "dttm dtm dts dtc instant timestamp",
    "time": "tm",
    "listing": "list listed waitlist waitlisted wl",
    "registration": "registered reg",
    "removal": "removed delisted delisting delist rem",
    "collection": "collected collect coll",
    "draw": "drawn",
    "specimen": "specimn spec",
    "patient": "pt pat",
    "centre": "center ctr",
    "transplant": "transplanted transplantation tx txp ltx olt",
    "diagnosis": "dx diag dgn",
    "aetiology": "etiology",
    "group": "grp",
    "status": "stat sts",
    "current": "curr cur",
    "reason": "rsn",
    "value": "val",
    "unit": "units",
    "exception": "exc excep",
    "effective": "eff",
    "encephalopathy": "enceph",
    "dialysis": "dialysed dialyzed",
    "previous": "past prior prev",
}
SAME_PHRASES = {
    **dict.fromkeys(["dt tm", "date time", "date and time"], "datetime"),
    **dict.fromkeys(["wait list", "wait listing", "waiting list", "wait listed"], "listing"),
    **dict.fromkeys(["x2", "x 2", "2x", "2 times"], "twice"),
    **dict.fromkeys(["7 days", "seven days"], "week"),
}

#: Roles whose own names are the headers of ordinary columns that mean something else.
ONLY_BY_MAPPING = {"other_id", "order_id", "valid_until", "urgency"}

_START = "start|started|begin|beg|from|effective"
_DRAW = "lab|labs|collection|draw|specimen|sample|measurement"

_OWNER = {
    "patient_id": "patient id; patient| mrn id|, medical record id, med rec id, pat mrn id; "
    "hospital|chart|unit id, centre patient id, urn, usubjid; pat|pt id, patient number|no, patid, "
    "person|subject|recipient|participant id, pt code, pid, ptid, unique patient id, patient icn; "
    "nhs|chi id, empi, person source value, subjid",
    "listing_id": "listing|registration id|ref|key, wl id code; "
    "transplant| episode id, summary block id; "
    "candidate|case|record|study id, listing, id",
    "other_id": "",
    "simulated": "",
    "birth_date": "patient| birth date, patient| dob, born on|, birthday, brthdtc",
    "sex": "patient|birth| sex, sex assigned| at birth; patient| gender, legal sex, m/f, "
    "person stated gender, sex category; gender concept id",
}
_DEATH = {"death_date": "patient| death|deceased|died date, dod, dthdtc"}
_ORGAN = {"organ": "organ type|listing|needed, organs, listing|transplant organ"}
_STATUS = {
    "status": "current|new|unos| listing status, candidate|new|to status, status after change|; "
    "current|transplant| status",
    "urgency": "unos|optn status code|, medical| urgency status, medical urgency",
    "outcome": "listing| removal reason, reason for removal, reason off listing, "
    "listing|removal outcome, outcome type, removal code description; removal status",
    "reason": "status|transplant reason; reason",
}
_OWN_NAMES = [name for name in fields.LISTING_FIELDS if name not in ("died_on", "transplanted_on")]
_PERSON = dict.fromkeys(_OWN_NAMES, "") | {
    "name": "patient|full|candidate|recipient name, name full formatted",
    "coordinator": "transplant|primary coordinator, coordinator name",
    "listed_on": "centre|unos|transplant|liver| listing date, added|placed to| listing date, "
    "date placed on listing, listdate; registration date, date added, add date; listed, on list, "
    "listing activation|start date",
    "age": "patient age, age in years",
    "birth_year": "year of birth, yob",
    "female": "",
    "meld_sex": "sex for purposes of adult meld calculation, sex for meld calculation|",
    "race": "race ethnicity",
    "blood_type": "blood group|gp, abo group|type|rh|, abo blood group|type",
    "height_cm": "height, body height; ht, hgt",
    "weight_kg": "weight, body weight; wt, wgt",
    "bmi": "body mass index",
    "diagnosis": "primary diagnosis, diagnosis 1, primary| liver disease|diagnosis, aetiology, "
    "cause|aetiology of cirrhosis, cause of liver disease; dx, transplant indication",
    "secondary_diagnosis": "second diagnosis, diagnosis 2",
    "diabetes": "diabetes mellitus, diabetic; dm, t2dm",
    "hypertension": "htn",
    "bacterial_peritonitis": "spontaneous bacterial peritonitis",
    "variceal_bleed": "variceal bleeding",
    "hbv": "hepatitis b",
    "hcv": "hepatitis c",
    "hcc": "hepatocellular carcinoma",
    "previous_transplant": "retransplant",
    "karnofsky": "karnofsky score, karnofsky performance status, kps",
    "centre": "centre id|code, listing|transplant centre",
    "vital_status": "living status",
    "removed_on": "listing| removal date, outcome date, date came| off listing, "
    "listing end date; removed, off list",
    "transplant_date": "liver transplant date",
    "donor_type": "type of donor",
    "donor_age": "age of donor, donor age in years",
    "dcd": "dcd donor, donor dcd, donation after circulatory|cardiac death",
    "last_seen_on": "last seen|known alive date|",
    "graft_failed_on": "graft failure|loss date, date of graft failure|loss",
}
_REPORT = {
    "status_date": "status change|effective date, status since",
    "phase": "transplant phase",
    "extracted_on": "extract|snapshot|report date, as of date|, as at",
    "source": "",
    "followed_until": "",
}
_LAB_PARTS = [f"{lab}_{part}" for lab in LABS for part in ("unit", "bound", "date", "status")]
TIMED_LABS = [f"{when}_{lab}" for when in ("listing", "current") for lab in LABS]
_VALUES = dict.fromkeys([*fields.UPDATE_FIELDS, *_LAB_PARTS, *TIMED_LABS], "") | {
    fields.ANNOUNCES_OUTCOME: "",
    "dialysis": "dialysis twice| previous|last| week, dialysis twice a| week|, dialysis status, "
    "recent|current dialysis, rrt, renal support, renal replacement therapy|, hemodialysis, "
    "haemodialysis, on dialysis|hd",
    "cvvhd": "cvvh, cvvhdf, crrt, continuous dialysis",
    "ascites": "ascites grade",
    "encephalopathy": "hepatic encephalopathy, encephalopathy|he grade; he",
    "karnofsky": _PERSON["karnofsky"],
    "active": "is|currently active, active status|listing, available for offers, receiving offers",
    "inactive": "is inactive, suspended, on hold, status 7",
    "status_1": "status 1a, status 1a/1b, super urgent",
    "exception": "meld|has exception, exception status",
    "exception_score": "meld| exception score|points, exception meld",
    "ends_on": "exception end|expiry|expiration|expires|until date|",
    "allocation_score": "allocation|match meld",
    "growth_z": "growth z score",
}
_VOID = {
    "cancelled": "cancelled|canceled|deleted|voided|void date|, cancel|cancellation date|reason, "
    "void|delete reason, entered| in error",
}
#: What says whether a result counts, and which of its versions it is.
QUALIFIERS = _VOID | {
    "specimen": "specimen|sample type, specimen source, lbspec, lab specimen name|category; "
    "fluid, sample, material",
    "order": "order|panel|battery|procedure|proc name|, lab order name, order description",
    "result_status": "lab| result status; lab|test|observation|report status, lbstat; status",
    "order_status": "",
    "corrected": "amended",
    "superseded": "obsolete, is history",
    "stands": "",
    "valid_until": "",
    "result_id": "lab result id, lab result cm id, labevent id",
    "order_id": "order proc id",
    "version": "result version, version id, revision, updt cnt",
}
_DRAWN = {
    "date": f"{_DRAW}|test|meld date, lab|specimen|sample collection date, blood draw date, "
    "specimen|sample taken date|, lbdtc; date, datetime, charttime, event end date, "
    "collected, drawn",
    "time": "collection|draw|sample|specimen time; time",
}
#: Dates that stand in for the draw's in a table that is all of dated rows.
_DATED = {
    "date": f"{_DRAWN['date']}; observation|update|visit|event|status date, timestamp, "
    "as of date|; lab| result date",
    "time": _DRAWN["time"],
}
_RESULT = {
    "test": "test|component|result|analyte name, lab test name|, analyte, component, lbtest, "
    "investigation; raw| lab name, event cd disp, measurement source value, label; test code, "
    "lbtestcd, lab, lab category, parameter, assay, measure, measurement, observation",
    "code": "lab| loinc code|num|, lbloinc, itemid, measurement concept id; component id, code",
    "value": "result|lab|ord|test value, test|lab result, lborres; result, raw result, "
    "text result, result text, value source value; lbstresc; lbstresn",
    "number": "numeric value|result, ord num value, valuenum, value as number, result num, "
    "lab value numeric",
    "unit": "result|reference|lab unit, uom, unit of measure, valueuom, lborresu, "
    "unit source value; units; unit, raw unit, lbstresu",
    "unit_code": "unit concept id",
    "bound": "comparator, operator concept id, result modifier",
    "issued": "lab| result date, reported|verified|authorised|authorized|issued date, storetime",
}
#: What says that the treatment, death or merge of a row did not happen.
_UNDONE = _VOID | {"stands": "", "decision": ""}
_PERIOD = _UNDONE | {
    "date": f"{_START} date|, effective from, with effect from, beg effective date; date, "
    "datetime, charttime, event|change|action date",
    "time": "start time; time",
    "ends_on": "end|stop|expiry|expiration|expires|until|to date|, effective to, "
    "end effective date, good|valid through|until",
}


def _periods(what: str, also: str, **more: str) -> dict[str, str]:
    """The columns of a table of periods, whose dates may be named after `what` it holds."""
    began = f"{what} {_START} date|, {what} date, {also}; {_PERIOD['date']}"
    ended = f"{what} end|stop|to|until|expiry|expiration date|; {_PERIOD['ends_on']}"
    return _PERIOD | {"date": began, "ends_on": ended} | more


_HOLD = "hold|inactive|suspended|suspension"
_DIALYSIS = "dialysis|hd|rrt|crrt"
_STATUSES = _periods(_HOLD, f"status {_START}|change| date, status effective, as of date|", days="")
_STATUSES["ends_on"] = f"status end|stop|to|until|expiry|expiration date, {_STATUSES['ends_on']}"
_TREATMENTS = _periods(
    f"{_DIALYSIS}|treatment|session",
    "procedure|proc|service date, px date, recorded dttm",
    modality=f"{_DIALYSIS}|treatment type|modality; therapy, procedure source value|, px; type",
    hours="duration|treatment hours|hrs|h",
    minutes="duration|treatment minutes|min|mins",
    decision="treatment|session status, status description; status",
)
_EXCEPTIONS = _periods(
    "exception",
    "",
    exception_score="meld| exception score|points, exception meld, approved|granted score|points; "
    "score, points, allocation score",
    days="duration|length|valid|exception days",
    decision="exception|case|approval status, board decision; status",
)
_EXCEPTIONS["date"] += "; approval|approved|granted date, granted"

_OF_ONE_LAB = {role: _RESULT[role] for role in ("unit", "bound")}
_PATIENTS = {**_OWNER, **_STATUS, **_PERSON, **_OWNER, **_STATUS, **_DEATH, **_ORGAN}
_WHOSE = "patient_id|listing_id|other_id"

#: The roles of each kind of table, with their headers. A column takes the first role that it can.
HEADERS: Mapping[TableKind, Mapping[str, str]] = {
    TableKind.LISTINGS: {**_PATIENTS, **_REPORT, **_VALUES, **_DRAWN, **_RESULT, **QUALIFIERS},
    TableKind.UPDATES: {**_OWNER, **_DATED, **_VALUES, **_OF_ONE_LAB, **_DEATH}
    | {"status": _STATUS["status"], **QUALIFIERS, **dict.fromkeys(fields.EVENT_FIELDS, "")},
    TableKind.RESULTS: {**_OWNER, **_DATED, **_RESULT, **QUALIFIERS, **_DEATH},
    TableKind.STATUSES: {**_OWNER, **_VALUES, **_STATUSES, **_STATUS, **_ORGAN},
    TableKind.DIALYSIS: {**_OWNER, **_TREATMENTS},
    TableKind.EXCEPTIONS: {**_OWNER, **_EXCEPTIONS, **_ORGAN},
    TableKind.EVENTS: {**_OWNER, **_PERIOD, "event": "kind, event kind|type"}
    | {"days": "", "value": "", "text": "", "event_id": ""},
    TableKind.PATIENTS: {**_PATIENTS, **_UNDONE},
    TableKind.MERGES: {
        "old_patient_id": "old|previous|merged|retired|from mrn, old id; mrn, patient id",
        "new_patient_id": "new|surviving|to mrn, merged into mrn|, new id",
        **_UNDONE,
    },
    TableKind.DICTIONARY: {
        "code": "itemid, concept id, component id, test code",
        "test": "label, concept|component|test name; name",
        "specimen": "fluid, specimen type",
    },
    TableKind.SKIP: {},
}

#: The roles that a kind of table cannot be read without. Any one of a group will do.
NEEDS: Mapping[TableKind | None, str] = {
    TableKind.LISTINGS: f"{_WHOSE} listed_on",
    TableKind.UPDATES: f"{_WHOSE} date|{'|'.join(f'{lab}_date' for lab in LABS)}",
    TableKind.RESULTS: f"{_WHOSE} test|code value|number date",
    TableKind.STATUSES: f"{_WHOSE} date status|urgency|active|inactive|ends_on|days",
    TableKind.DIALYSIS: f"{_WHOSE} date",
    TableKind.EXCEPTIONS: f"{_WHOSE} date",
    TableKind.EVENTS: f"{_WHOSE} date event",
    TableKind.PATIENTS: _WHOSE,
    TableKind.MERGES: "old_patient_id new_patient_id",
}

#: Headers that only one kind of table has.
KIND_BY_HEADER = {
    TableKind.EXCEPTIONS: "exception score|points|type|status, "
    "exception start|end|approval|expiry|expiration| date",
    TableKind.DIALYSIS: f"{_DIALYSIS} date|type|modality, {_DIALYSIS} treatment|session|start date",
    TableKind.STATUSES: f"current|new| listing status, unos status, {_HOLD} start|from date|, "
    "new status, status after change",
}
#: Names of files, sheets and forms, less their digits.
KIND_BY_NAME = {
    TableKind.EXCEPTIONS: "meld| exception|exceptions, nlrb",
    TableKind.DIALYSIS: "dialysis treatments|sessions|log|history|, crrt therapy",
    TableKind.STATUSES: "listing| status|statuses history|change|changes|log|hx|",
    TableKind.PATIENTS: "patient|patients|person|demographic|demographics|dm",
}
#: The words by which a name says what a table is about, without giving its kind for sure.
_ON_THE_LIST = "candidate candidates listing listings list listed wait waiting waitlist wl "
_ON_THE_LIST += "registration registrations"
_OF_ENDINGS = "transplant transplants removal removals removed outcome outcomes death deaths"
_OF_LABS = (
    "update updates lab labs laboratory result results test tests meld bloods chemistry pathology "
    "measurement measurements labevents lb"
)
SUBJECTS: Mapping[TableKind | None, str] = {
    TableKind.LISTINGS: f"{_ON_THE_LIST} patient patients cohort episode",
    TableKind.UPDATES: _OF_LABS,
    TableKind.RESULTS: _OF_LABS,
    TableKind.STATUSES: f"{_ON_THE_LIST} status statusevents",
    TableKind.PATIENTS: f"{_OF_ENDINGS} patient patients people",
    TableKind.EVENTS: "event events",
    TableKind.MERGES: "merge merges mrn",
}
#: The words of names that name no other subject.
PLAIN_NAME_WORDS = " ".join(SUBJECTS.values()) + (
    " liver txp state history hx log change changes action actions observation cm omop mimic "
    "pcornet clif cdm report extract export data file table sheet frame input standard dump "
    "delivery feed batch part copy all full more old new current latest first second next later "
    "final date today tonight night nightly day daily week weekly month monthly of and to from for "
    "the"
)
MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    "nov(ember)?|dec(ember)?"
)
#: Names of tables whose every row has one status.
STATUS_BY_NAME = {"inactive": "holds, suspensions, inactive periods", "death": "death, deaths"}
