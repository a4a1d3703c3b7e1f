"""What centres call their columns."""

import re

from waitlist_adapters.readers.cells import tidy

#: Other names of each column. Those after a semicolon yield to any better header in the table.
SYNONYMS = {
    "listing_id": "listing no, listing number, registration id, waitlist id, wl id; "
    "candidate id, case id, record id, study id, listing, id",
    "patient_id": "mrn, medical record number, patient no, patient number, person id, pat id; "
    "subject id, hospital number, nhs number",
    "listed_on": "listing date, date listed, date of listing, list date, listed date, "
    "registration date, date of registration, waitlist date, date added; listed, activation date",
    "age": "age at listing, listing age, age in years, patient age",
    "birth_date": "date of birth, dob, born on; born, birthday",
    "sex": "sex at birth, birth sex, sex assigned at birth, patient sex; gender, legal sex, m/f",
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
    "removed_on": "removal date, date removed, date of removal, removed date, outcome date, "
    "date of outcome, delisting date, date delisted, date off list; end date, event date, removed",
    "outcome": "removal reason, reason for removal, reason removed, waitlist outcome, "
    "removal outcome, outcome type; status, event, waitlist status, removal status, disposition",
    "death_date": "date of death, died on",
    "transplant_date": "date of transplant, transplanted on, tx date",
    "date": "lab date, labs date, date of labs, collection date, date collected, collected on, "
    "collected at, draw date, date drawn, sample date, specimen date, test date, update date, "
    "visit date, date time, blood draw date, collection date time, collection datetime; "
    "collected, drawn, result date, timestamp",
    "time": "collection time, time collected, draw time, sample time",
    "bilirubin": "total bilirubin, bilirubin total, bili, total bili, bili total, t bili, tbil, "
    "t bilirubin",
    "inr": "pt inr, inr pt, international normalized ratio, international normalised ratio, "
    "prothrombin time inr, prothrombin inr",
    "creatinine": "creat, crea, cre, cr",
    "sodium": "na",
    "albumin": "alb",
    "dialysis": "on dialysis, dialysis prior week, dialysis in prior week, dialysis past week, "
    "dialysis in past week, dialysis last week, dialysis twice, dialysis twice a week, "
    "dialysis twice week, dialysis twice in past week, recent dialysis, dialysis status, rrt, "
    "renal replacement, renal replacement therapy, hemodialysis, haemodialysis; hd",
    "cvvhd": "cvvh, cvvhdf, crrt, continuous dialysis",
    "ascites": "ascites grade",
    "encephalopathy": "hepatic encephalopathy, encephalopathy grade, enceph, he grade; he",
    "active": "is active, active status, active on list",
    "exception": "meld exception",
    "test": "test name, lab name, lab test, analyte, component, component name, result name; "
    "lab, parameter, assay, measure, measurement, observation, loinc, loinc code, test code",
    "value": "result value, lab value, test result, lab result, numeric value, "
    "numeric result; result",
    "result_status": "lab status, test status",
    "unit": "units, result unit, result units, uom, unit of measure; reference unit",
}

#: Words of a header that mean the same as another.
_SAME_AS = {
    word: usual
    for usual, words in {
        "id": "no num nbr number identifier",
        "date": "dt",
        "listing": "list listed waitlist waitlisted registered registration reg",
        "removal": "removed delisted delisting",
        "lab": "labs collected collection draw drawn sample specimen measured measurement "
        "observation",
        "patient": "pt pat",
        "centre": "center ctr",
        "diagnosis": "dx",
        "aetiology": "etiology",
        "group": "grp",
        "total": "tot",
        "bilirubin": "bili",
        "encephalopathy": "enceph",
        "dialysis": "dialysed dialyzed",
        "past": "last prior previous",
    }.items()
    for word in words.split()
}
_PHRASES = {
    r"\b(on|at)$": "date",
    r"\b(x ?2|2 ?x|2 times)\b": "twice",
    r"\b(7|seven) days\b": "week",
    r"\bwait(ing)? list": "list",
    r"\b(of|the|in|at|on|for|is|has) (?=\w)": "",  # not at the end, where "in" is inches
}


def words_of(header: str) -> frozenset[str]:
    """What is left of a header without word order, small words and choice among like words."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", tidy(header).replace("%", " percent"))
    text = text.lower().strip()
    for phrase, word in _PHRASES.items():
        text = re.sub(phrase, word, text)
    return frozenset(_SAME_AS.get(word, word) for word in text.split())
