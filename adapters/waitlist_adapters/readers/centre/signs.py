"""What a column's values show it to be, under any header."""

import re

from waitlist.domain import vocabulary
from waitlist.domain.fields import DIAGNOSES
from waitlist.domain.outcomes import Outcome
from waitlist.domain.vocabulary.spelling import by_word
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.centre.contents import UNKNOWN, ColumnSample
from waitlist_adapters.readers.centre.synonyms import words_of

#: Words that no name of a blood test has.
OTHER_SPECIMENS = r"\b(urin\w*|fluid|csf|ascitic|peritoneal|pleural|drain|dialysate|stool)\b"
#: Whether each operation deletes its row.
OPERATIONS = by_word({0.0: "i, u, insert, update, inserted, upsert", 1.0: "d, delete"})


def dates(column: ColumnSample) -> bool:
    return column.has_dates


def dates_or_nothing(column: ColumnSample) -> bool:
    return column.has_dates or not column.counts


def no_dates(column: ColumnSample) -> bool:
    return not column.has_dates


def numbers(column: ColumnSample) -> bool:
    return column.has_numbers and not column.has_dates


def measurements(column: ColumnSample) -> bool:
    """Numbers that are no identifiers, as some have decimals."""
    return numbers(column) and column.share(lambda text: re.search(r"[.,]\d*[1-9]", text)) > 0


def scores(column: ColumnSample) -> bool:
    return numbers(column) and not column.mostly("yes_no") and not column.says("id|code")


def bare_identifiers(column: ColumnSample) -> bool:
    """Codes, and not names, under a header of one word such as "Patient"."""
    coded = column.share(lambda text: re.fullmatch(r"[\w-]*\d[\w-]*", text))
    return len(words_of(column.header)) == 1 and coded > 0.9 and not column.has_dates


def flags(column: ColumnSample) -> bool:
    return bool(column.counts) and UNKNOWN not in column.meanings("yes_no")


def marks(column: ColumnSample) -> bool:
    """Yes and no, or a date or a reason that only some rows have."""
    some = 2 * column.share_filled < 1 and not column.has_numbers
    return flags(column) or not column.counts or some


def operations(column: ColumnSample) -> bool:
    """What a database's log of changes did with each row."""
    said = set(map(vocabulary.key, column.counts))
    return said <= OPERATIONS.keys() and bool(said - {"i", "u"}) and said != {"d"}


def standing_rows(column: ColumnSample) -> bool:
    """Yes for most, under a header that speaks of the row and not of its patient."""
    said = column.meanings("yes_no")
    of_row = len(words_of(column.header) - {"result", "row", "record", "version"}) == 1
    return of_row and flags(column) and 2 * said[1] > said.total()


def loinc_codes(column: ColumnSample) -> bool:
    coded = column.share(lambda text: re.fullmatch(r"\d{1,6}-\d", text))
    return coded > 0.5 and column.share(terminology.test_coded) > 0


def listing_statuses(column: ColumnSample) -> bool:
    return bool(_said(column, "status") & {"active", "inactive", "status_1"})


def vital_statuses(column: ColumnSample) -> bool:
    said = set(map(vocabulary.key, column.counts))
    is_other = column.says("reason|outcome|removal|donor|type")
    return bool(said) and said <= {"alive", "living", "dead", "deceased"} and not is_other


def outcomes(column: ColumnSample) -> bool:
    ended = _said(column, "status") & (set(Outcome) - {Outcome.OTHER})
    return bool(ended) and not listing_statuses(column)


def organs(column: ColumnSample) -> bool:
    meant = column.mostly("organ") if column.has_words else set()
    return bool(meant - {"other"}) or (bool(meant) and column.mentions("kidney|heart|lung"))


def diagnoses(column: ColumnSample) -> bool:
    return column.has_words and len(column.meanings("diagnosis").keys() & set(DIAGNOSES)) > 2


def modalities(column: ColumnSample) -> bool:
    return bool(column.meanings("modality").keys() - {"none", UNKNOWN})


def decisions(column: ColumnSample) -> bool:
    return bool(_said(column, "decision")) and not flags(column)


def result_statuses(column: ColumnSample) -> bool:
    """Letters may as well be flags (N, A) or a sex (F, M), so all must be HL7's, with its F."""
    if column.says(r"complete|flag|abn\w*|interp\w*|sex|gender|priority|comments?|notes?"):
        return False
    meant = column.meanings(terminology.result_status)
    if column.has_words:
        return 2 * meant[UNKNOWN] < meant.total()
    return bool(meant) and UNKNOWN not in meant and ("F" in column.counts or column.says("status"))


def specimens(column: ColumnSample) -> bool:
    elsewhere = "comments?|notes?|diagnosis|ascites|department|dept|location|category|performing"
    if not column.has_words or column.labs_named or column.says(elsewhere):
        return False
    named = rf"\b(blood|serum|plasma|ser|bld|ascites)\b|{OTHER_SPECIMENS}"
    return bool(column.mostly(terminology.specimen_of)) and column.mentions(named)


def other_specimens(column: ColumnSample) -> bool:
    return column.mentions(OTHER_SPECIMENS)


def units(column: ColumnSample) -> bool:
    if not column.has_words or column.has_numbers:
        return column.says("unit concept")
    return column.share(lambda text: re.search("/| per ", text) and vocabulary.is_unit(text)) > 0


def bounds(column: ColumnSample) -> bool:
    signs = column.share(lambda text: re.fullmatch(r"[<>≤≥]=?|(?i:[lg][te]|\w+ than.*)", text))
    return signs > 0 and UNKNOWN not in column.meanings(vocabulary.bound_of)


def _said(column: ColumnSample, field: str) -> set[str]:
    return column.mostly(field) if column.has_words else set()
