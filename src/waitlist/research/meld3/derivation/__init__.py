"""Deriving a score from a cohort, by the method of MELD 3.0."""
