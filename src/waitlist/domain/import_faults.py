"""What is wrong with an import, gathered so that the user hears of everything at once."""

from collections import Counter
from collections.abc import Callable

import attrs

from waitlist.domain.errors import BadInput
from waitlist.domain.extract import ReadNotes
from waitlist.domain.table import Ints

#: One faulty column must not crowd the others out of the message.
_SHOWN_PER_FAULT = 5


@attrs.define
class ImportFaults:
    """The faults that refuse an import, and the counts of what it passed over."""

    skip_bad: bool = False
    #: How many of the rows that are skipped for one fault to list; None for all.
    most_skipped: int | None = None
    refusals: list[str] = attrs.field(factory=list)
    skipped: list[str] = attrs.field(factory=list)
    left_out: Counter[str] = attrs.field(factory=Counter)

    def bad_rows(self, rows: Ints, describe: Callable[[int], str], where: str) -> None:
        """Refuse rows that share a fault, or list them if bad rows are being skipped."""
        told = self.skipped if self.skip_bad else self.refusals
        shown = rows[: self.most_skipped if self.skip_bad else _SHOWN_PER_FAULT]
        told += map(describe, shown.tolist())
        if len(rows) > len(shown):
            told.append(f"{where}: and {len(rows) - len(shown):,} more like these.")

    def raise_any(self) -> None:
        if self.refusals:
            raise self.refusal(list(dict.fromkeys(self.refusals)))

    def refusal(self, faults: list[str]) -> BadInput:
        return BadInput(faults)

    def added_to(self, notes: ReadNotes) -> ReadNotes:
        left_out = dict(Counter(notes.left_out) + self.left_out)
        return attrs.evolve(notes, left_out=left_out, skipped=(*notes.skipped, *self.skipped))
