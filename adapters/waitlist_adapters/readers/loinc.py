"""The LOINC codes of the labs. A code says what was measured, never in which unit."""

LAB_OF_CODE = {
    code: lab
    for lab, codes in {
        "bilirubin": "1975-2 14631-6 42719-5",
        "creatinine": "2160-0 14682-9 38483-4 59826-8",
        "inr": "6301-6 34714-6 38875-1",
        "sodium": "2951-2 2947-0",
        "albumin": "1751-7 61151-7 61152-5 2862-1",
    }.items()
    for code in codes.split()
}
