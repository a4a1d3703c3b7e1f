"""The columns that each hash covers. Stored databases depend on these lists, so they never change.

A new field, score or kind of event goes into a column of JSON that is hashed already.
"""

from typing import NamedTuple


class Columns(NamedTuple):
    numbers: tuple[str, ...]
    texts: tuple[str, ...]


def _columns(numbers: str, texts: str) -> Columns:
    return Columns(tuple(numbers.split()), tuple(texts.split()))


_LABS = "bilirubin inr creatinine sodium albumin"

#: The rows of runs and erasures, and of batches before format 0003, are hashed value by value.
BY_VALUE = {
    "waitlist_listings": _columns("key batch", "source listing_id salt"),
    "waitlist_listing_facts": _columns(
        "key batch listed_on age birth_date height_cm weight_kg bmi diabetes hypertension "
        "bacterial_peritonitis variceal_bleed hbv hcv hcc previous_transplant karnofsky removed_on",
        "patient_id sex race blood_type diagnosis secondary_diagnosis diagnosis_code "
        "secondary_diagnosis_code multi_organ medical_condition centre region outcome "
        "removal_code extra",
    ),
    "waitlist_updates": _columns(
        f"key date second draw batch {_LABS} dialysis ascites encephalopathy karnofsky active "
        "exception status_1 allocation_score",
        "extra",
    ),
    "waitlist_notes": _columns("key batch line", "topic extra"),
    "waitlist_results": _columns(
        "key batch row date stated_on second value bound version changed issued turn",
        "test status specimen reference",
    ),
    "waitlist_forecasts": _columns(
        f"run key {_LABS} dialysis active lab_age meld meld_na meld3 meld3_no_albumin",
        "flags input_texts input_numbers",
    ),
    "waitlist_chances": _columns(
        "run key day death transplant deceased_donor other waiting death_without_transplant", ""
    ),
    "waitlist_erased": _columns("key part entry erasure", "digest"),
    "waitlist_redacted": _columns("key part entry erasure", "digest remainder"),
}

#: Since format 0003, the rows of a batch are hashed as they are stored.
AS_STORED = {
    "waitlist_listings": BY_VALUE["waitlist_listings"],
    "waitlist_listing_facts": _columns(
        "key batch listed_on removed_on", "patient_id extra numbers texts"
    ),
    "waitlist_updates": _columns("key batch", "numbers extra"),
    "waitlist_notes": BY_VALUE["waitlist_notes"],
    "waitlist_results": BY_VALUE["waitlist_results"],
    "waitlist_statements": _columns("key batch kind", "numbers texts"),
    "waitlist_links": _columns("key batch line", "link"),
    "waitlist_events": _columns(
        "key batch line date second ends_on ends_second value said_in stands", "kind text"
    ),
}

#: Format 0001's columns of headers that may be empty. Any later one is hashed only if it is filled.
EVEN_IF_EMPTY = frozenset(["kept", "listed", "updated", "first_update", "last_update", "model"])
