"""Text reduced to what matters, so that spellings of one word compare equal."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import TypeVar

from waitlist.domain.errors import InvalidValue

_Meaning = TypeVar("_Meaning")

#: The spellings of "not known", in lower case.
MISSING = frozenset(
    {"", ".", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat"}
    | {"null", "(null)", "<null>", "[null]", "\\n", "none", "missing", "null or missing", "nd"}
    | {"unknown", "unk", "not known", "not done", "not available", "not recorded", "not stated"}
    | {"not reported", "not specified", "unspecified", "not applicable", "(blank)", "___"}
    | {"*unspecified", "*unknown", "*not applicable", "no matching concept", "no information"}
    | {"ni", "nask", "asku", "navu"}  # HL7's null flavours, which REDCap offers as missing codes
)

_NOT_A_LETTER_OR_DIGIT = re.compile(r"[\W_]+")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\u2060\ufeff]")
_RAISED = re.compile("[⁰¹²³⁴-⁹]+")  # a footnote mark must not become one more digit
_DECIMAL = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_CODE_FIRST = re.compile(r"^(\d{1,4} ?[-=:.,)] ?|[A-Z]\d\d\.\d+[ :-]+)(?=[A-Za-z]{2})")


class Unreadable(InvalidValue):
    """Text has no known meaning. The message follows the text, as in "is not a date"."""


def tidy(text: str) -> str:
    """Text without invisible characters, stray spaces or variant forms of letters and digits."""
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", _RAISED.sub(r"^\g<0>", text)))
    return " ".join(text.split())


@lru_cache(maxsize=4096)
def key(text: str) -> str:
    """A name or word reduced to what matters: "Listed On" and "listed_on" have one key."""
    return _NOT_A_LETTER_OR_DIGIT.sub("", tidy(text).casefold().replace("μ", "u"))


def word_key(text: str) -> str:
    """Like `key`, but numbers compare by value: "1.0" is "1", and "1.2" is not "12"."""
    if _DECIMAL.fullmatch(text):
        return f"{round(float(text.replace(',', '.')), 9):.15g}"
    return text if "<" in text or ">" in text else key(text) or text


def phrase(text: str) -> str:
    """Text as lower-case words with one space between them."""
    return _NOT_A_LETTER_OR_DIGIT.sub(" ", tidy(text).casefold().replace("μ", "u")).strip()


def without_code(text: str) -> str:
    """A label without the code before it, as in "1 - Yes" or "K70.30 Alcoholic cirrhosis"."""
    return _CODE_FIRST.sub("", text)


def is_unknown(text: str) -> bool:
    """Whether text says that a value is not known."""
    return tidy(text).lower() in MISSING


def expanded(phrases: str) -> Iterator[str]:
    """Each of the phrases between commas. "a|b c|" stands for "a c", "a", "b c" and "b"."""
    for written in filter(str.strip, phrases.split(",")):
        for words in product(*(word.split("|") for word in written.split())):
            yield " ".join(filter(None, words))


def by_word(synonyms: Mapping[_Meaning, str]) -> dict[str, _Meaning]:
    """Each meaning by the `word_key` of its synonyms, which are written as for `expanded`."""
    return {word_key(word): to for to, words in synonyms.items() for word in expanded(words)}
