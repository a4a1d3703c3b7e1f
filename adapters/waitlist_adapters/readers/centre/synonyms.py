"""What hospitals call their columns."""

import re
from functools import lru_cache

from waitlist.domain.vocabulary import tidy

#: Other names of each column. Those after a semicolon yield to any better header in the table.
#: The names of the labs are in the vocabulary.
SYNONYMS = {
    "listing_id": "listing no, listing number, registration id, waitlist id, wl id, wl id code; "
    "candidate id, case id, record id, study id, episode id, summary block id, listing, id",
    "patient_id": "mrn, medical record number, patient no, patient number, person id, pat id, "
    "pat mrn id, patient mrn; subject id, hospital number, nhs number, chi number, pt code, "
    "recipient id, participant id, person source value, pid, ptid, empi, chart number, "
    "urn, unit number, unique patient id, patient icn",
    "name": "patient name, full name, candidate name, name full formatted, recipient name",
    "coordinator": "transplant coordinator, coordinator name, primary coordinator",
    "listed_on": "listing date, date listed, date of listing, list date, listed date, "
    "registration date, date of registration, waitlist date, date added, add date; "
    " listed, activation date",
    "age": "age at listing, listing age, age in years, patient age, age at registration",
    "birth_date": "date of birth, dob, born on; born, birthday",
    "sex": "sex at birth, birth sex, sex assigned at birth, patient sex; gender, legal sex, m/f, "
    "gender concept id",
    "female": "is female",
    "race": "race ethnicity; ethnicity",
    "blood_type": "blood group, abo, abo group, abo type, abo blood group, abo blood type, abo rh",
    "height_cm": "height, body height; ht, hgt",
    "weight_kg": "weight, body weight; wt, wgt",
    "bmi": "body mass index",
    "diagnosis": "primary diagnosis, diagnosis 1, liver disease, aetiology, etiology, "
    "primary liver disease, liver diagnosis, cause of liver disease, aetiology of cirrhosis; "
    "dx, indication, disease",
    "secondary_diagnosis": "second diagnosis, diagnosis 2",
    "diabetes": "diabetes mellitus, diabetic; dm, t2dm",
    "hypertension": "htn",
    "bacterial_peritonitis": "spontaneous bacterial peritonitis",
    "variceal_bleed": "variceal bleeding",
    "hbv": "hepatitis b",
    "hcv": "hepatitis c",
    "hcc": "hepatocellular carcinoma",
    "previous_transplant": "prior transplant, retransplant",
    "karnofsky": "karnofsky score, karnofsky performance status, kps",
    "centre": "center, centre id, center id, centre code, listing centre, transplant centre, "
    "transplant center; hospital, site",
    "organ": "organ type, organ listed, organs, organ needed, waitlist organ",
    "status": "waitlist status, current status, listing status, candidate status, new status, "
    "current waitlist status, medical urgency status",
    "status_date": "date of status, status change date, status effective date, status since",
    "vital_status": "living status",
    "removed_on": "removal date, date removed, date of removal, removed date, outcome date, "
    "date of outcome, delisting date, date delisted, date off list; end date, event date, removed",
    "outcome": "removal reason, reason for removal, reason removed, waitlist outcome, "
    "removal outcome, outcome type; event, removal status, disposition",
    "death_date": "date of death, died on, dod",
    "transplant_date": "date of transplant, transplanted on, tx date",
    "date": "lab date, labs date, date of labs, collection date, date collected, collected on, "
    "collected at, draw date, date drawn, sample date, specimen date, test date, update date, "
    "visit date, date time, blood draw date, collection date time, collection datetime; "
    "collected, drawn, result date, timestamp",
    "time": "collection time, time collected, draw time, sample time",
    "ends_on": "",
    "issued": "",
    "order_status": "",
    "donor_type": "",
    "phase": "",
    "status_1": "status 1a, status 1a/1b, super urgent",
    "extracted_on": "extract date, snapshot date, as of, as of date, as at",
    "birth_year": "year of birth",
    "valid_until": "",
    "dialysis": "on dialysis, dialysis prior week, dialysis in prior week, dialysis past week, "
    "dialysis in past week, dialysis last week, dialysis twice, dialysis twice a week, "
    "dialysis twice week, dialysis twice in past week, recent dialysis, dialysis status, rrt, "
    "renal support, renal replacement, renal replacement therapy, hemodialysis, haemodialysis, "
    "on hd; hd",
    "cvvhd": "cvvh, cvvhdf, crrt, continuous dialysis",
    "modality": "dialysis type, dialysis modality, rrt type, rrt modality, treatment type",
    "hours": "duration hours, duration hrs, duration h, treatment hours",
    "minutes": "duration minutes, duration min, duration mins, treatment minutes",
    "decision": "",
    "ascites": "ascites grade",
    "encephalopathy": "hepatic encephalopathy, encephalopathy grade, enceph, he grade; he",
    "active": "is active, active status, active on list, currently active, "
    "available for offers, receiving offers",
    "inactive": "is inactive, suspended, on hold, status 7",
    "exception": "meld exception, has exception, exception status",
    "exception_score": "exception points, exception meld, meld exception score",
    "allocation_score": "allocation meld, match meld",
    "test": "test name, lab name, lab test, analyte, component, component name, result name; "
    "lab, parameter, assay, measure, measurement, observation, test code",
    "code": "loinc, loinc code, loinc num, itemid, measurement concept id",
    "value": "result value, lab value, test result, lab result, ord value, result val; result",
    "number": "numeric value, numeric result, ord num value, valuenum, value as number",
    "result_status": "lab status, test status, observation status",
    "unit": "units, result unit, result units, uom, unit of measure, valueuom; reference unit",
    "specimen": "specimen type, sample type, specimen source, fluid, sample",
    "order": "",
    "bound": "comparator, operator, operator concept id",
    "result_id": "lab result id; labevent id, event id, observation id",
    "version": "result version, version id, revision, updt cnt",
    "cancelled": "canceled, deleted, voided, void, in error, entered in error",
    "corrected": "amended",
    "superseded": "obsolete, is history, replaced",
    "stands": "",
    "old_patient_id": "old mrn, prior mrn, merged mrn, retired mrn, from mrn, old id",
    "new_patient_id": "new mrn, surviving mrn, to mrn, merged into, merged into mrn, new id",
}

#: Words of a header that mean the same as another.
_SAME_AS = {
    word: usual
    for usual, words in {
        "id": "no num nbr number identifier",
        "date": "dt dttm dtm dts datetime instant",
        "listing": "list listed waitlist waitlisted registered registration reg wl",
        "removal": "removed delisted delisting delist rem",
        "lab": "labs collected collection draw drawn sample specimen measured measurement "
        "observation coll collect specimn spec sampled",
        "patient": "pt pat",
        "centre": "center ctr",
        "diagnosis": "dx diag",
        "aetiology": "etiology",
        "group": "grp",
        "status": "stat sts",
        "current": "curr cur",
        "reason": "rsn",
        "encephalopathy": "enceph",
        "dialysis": "dialysed dialyzed",
        "past": "last prior previous prev",
    }.items()
    for word in words.split()
}
_PHRASES = {
    r"\b(on|at)$|\b(dt tm|date time)\b": "date",
    r"\b(x ?2|2 ?x|2 times)\b": "twice",
    r"\b(7|seven) days\b": "week",
    r"\bwait(ing)? list": "list",
    r"(?<=[a-z]{3})(?<!up)(?<!candi)(?<!vali)(?=(date|time)\b)(?<!date)(?<!life)": " ",
    r"\b(of|the|in|at|on|for|is|has) (?=\w)": "",  # not at the end, where "in" is inches
    # What databases add to the name of a coded or a yes/no column
    r"(?<=\w) (c name|c|cd|disp|display|cd disp|desc|description|label|yn|ind|flag)$": "",
}


@lru_cache(maxsize=4096)
def words_of(header: str) -> frozenset[str]:
    """What is left of a header without word order, small words and choice among like words."""
    text = tidy(header)[:200].replace("%", " percent").replace("#", " id ")
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|[\W_]+", " ", text)
    text = text.lower().strip()
    for phrase, word in _PHRASES.items():
        text = re.sub(phrase, word, text)
    return frozenset(_SAME_AS.get(word, word) for word in text.split())


@lru_cache(maxsize=16384)
def says(header: str, clue: str) -> bool:
    """Whether a header has a word for each pattern of a clue, and none for one marked "-"."""
    words = words_of(header)
    return all(
        any(re.fullmatch(term.lstrip("-"), word) for word in words) != term.startswith("-")
        for term in clue.split()
    )
