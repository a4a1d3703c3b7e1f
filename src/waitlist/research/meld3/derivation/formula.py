"""Moved to `waitlist.research.meld3.formula`."""

from waitlist.research.meld3.formula import DerivedScore

__all__ = ["DerivedScore"]
