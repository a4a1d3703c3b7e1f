"""What words, units and test names mean, whether they come in a file, a feed or a command."""

from waitlist.domain.vocabulary.labs import (
    OTHER_TEST,
    Test,
    is_other_test,
    resembles_lab,
    result_status,
    specimen_of,
    test_coded,
    test_named,
)
from waitlist.domain.vocabulary.quantities import (
    DIVISORS,
    OTHER_UNIT,
    bound_of,
    divisor,
    is_no_value,
    is_unit,
    measurement,
    unit_key,
)
from waitlist.domain.vocabulary.spelling import (
    MISSING,
    Unreadable,
    is_unknown,
    key,
    tidy,
    word_key,
)
from waitlist.domain.vocabulary.words import (
    GRADES,
    WORDS,
    YES_NO,
    diagnosis_of,
    meaning,
    takes_words,
)

__all__ = [
    "DIVISORS",
    "GRADES",
    "MISSING",
    "OTHER_TEST",
    "OTHER_UNIT",
    "WORDS",
    "YES_NO",
    "Test",
    "Unreadable",
    "bound_of",
    "diagnosis_of",
    "divisor",
    "is_no_value",
    "is_other_test",
    "is_unit",
    "is_unknown",
    "key",
    "meaning",
    "measurement",
    "resembles_lab",
    "result_status",
    "specimen_of",
    "takes_words",
    "test_coded",
    "test_named",
    "tidy",
    "unit_key",
    "word_key",
]
