"""What words and units mean, whether they come in a file, a feed or a command."""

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
    meaning,
    takes_words,
)

#: The name of a test that is known to be none of the labs, such as direct bilirubin.
OTHER_TEST = "other"

__all__ = [
    "DIVISORS",
    "GRADES",
    "MISSING",
    "OTHER_TEST",
    "OTHER_UNIT",
    "WORDS",
    "YES_NO",
    "Unreadable",
    "bound_of",
    "divisor",
    "is_no_value",
    "is_unit",
    "is_unknown",
    "key",
    "meaning",
    "measurement",
    "takes_words",
    "tidy",
    "unit_key",
    "word_key",
]
