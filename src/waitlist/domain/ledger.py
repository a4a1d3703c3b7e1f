"""The entries of the record: batches of facts, models, scoring runs and meetings."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import attrs

from waitlist.domain.extract import NOT_IMPORTS
from waitlist.domain.model_card import ModelCard


@attrs.frozen
class Stamp:
    """Who made an entry, when, and with which version of the package."""

    by: str
    at: datetime
    version: str


@attrs.frozen(kw_only=True)
class Batch:
    """One import, correction or withdrawal."""

    id: int
    source: str
    format: str
    extracted_on: date
    simulated: bool
    stamp: Stamp

    @property
    def is_import(self) -> bool:
        return self.format not in NOT_IMPORTS


@attrs.frozen(kw_only=True)
class Erasure:
    """What erasing a patient removed."""

    id: int
    listings: int
    #: Other patients' forecasts that rested on a result of this one, misfiled under them.
    forecasts_of_others: int = 0


@attrs.frozen(kw_only=True)
class ModelEntry:
    """A stored model."""

    id: int
    card: ModelCard
    current: bool
    stamp: Stamp


@attrs.frozen
class Activation:
    """A model becoming the one that scoring uses."""

    model_id: int
    stamp: Stamp


@attrs.frozen(kw_only=True)
class RunEntry:
    """A stored scoring run."""

    id: int
    on: date
    #: The last batch of facts that the run saw.
    batch: int
    model_id: int | None
    days: tuple[int, ...]
    #: Whether it is dated before the end of its model's training data, and so is no test of it.
    in_sample: bool
    #: Whether it is of everyone waiting, and not only of some named listings.
    whole_list: bool
    #: Whether it was made after its day. It then never counts as what was forecast at the time.
    look_back: bool
    listings: int
    stamp: Stamp


@attrs.frozen(kw_only=True)
class Meeting:
    """A selection meeting that was closed. It fixes the list that the team saw."""

    id: int
    on: date
    run_id: int
    #: The fields of the `ReviewRules` that its worklists were cut by.
    rules: Mapping[str, Any]
    stamp: Stamp


@attrs.frozen
class Verification:
    """The result of checking the whole record. `head` is the hash of its last entry."""

    entries: int
    head: str
    problems: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok
