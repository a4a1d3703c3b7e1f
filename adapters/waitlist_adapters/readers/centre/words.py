from waitlist.domain.vocabulary import WORDS

__all__ = ["WORDS"]
