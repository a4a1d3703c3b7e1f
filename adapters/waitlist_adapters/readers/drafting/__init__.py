"""The drafter, which looks at unknown headers and at values, and asks about what may matter.

It is the only part of the readers that guesses, and a guess only ever becomes a question.
"""

from waitlist_adapters.readers.drafting.drafter import settle

__all__ = ["settle"]
