"""Splits a name into the terms of a closed list."""

from collections.abc import Mapping, Sequence

from waitlist.domain.vocabulary.spelling import phrase

_MOST_WORDS = 4


def terms(listed: str) -> frozenset[str]:
    """The terms of a list that is separated by commas. A term has up to four words."""
    return frozenset(map(phrase, listed.split(",")))


def by_term(lists: Mapping[str, str]) -> dict[str, str]:
    """The meaning of each term, from the list of terms for each meaning."""
    return {term: meaning for meaning, listed in lists.items() for term in terms(listed)}


def split(words: Sequence[str], known: frozenset[str]) -> tuple[list[str], list[str]]:
    """The known terms among some words, taking the longest first, and the words left over."""
    found, left, at = [], [], 0
    while at < len(words):
        longest_first = (" ".join(words[at : at + n]) for n in range(_MOST_WORDS, 0, -1))
        if term := next((term for term in longest_first if term in known), None):
            found.append(term)
            at += len(term.split())
        else:
            left.append(words[at])
            at += 1
    return found, left
