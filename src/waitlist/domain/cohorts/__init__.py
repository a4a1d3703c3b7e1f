"""Cohorts: which listings a study or a model uses, and how their follow-up is counted."""

from waitlist.domain.cohorts.cohort import Cohort, Selection
from waitlist.domain.cohorts.published import BUILT_IN, MASH, MELD3
from waitlist.domain.cohorts.rules import Condition, Rule

__all__ = ["BUILT_IN", "MASH", "MELD3", "Cohort", "Condition", "Rule", "Selection"]
