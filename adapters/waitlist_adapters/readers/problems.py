"""The faults of tables and their rows, and the mapping that would mend them."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

import attrs
import numpy as np

from waitlist.domain import problems
from waitlist.domain.errors import BadInput
from waitlist.domain.table import Bools, Column, Ints
from waitlist_adapters.readers.mapping import UNDECIDED

_MOST_WORDS = 60

BAD_ROWS = "bad values"
REPEATED_ROWS = "exact repeat of another row"


class NotUnderstood(BadInput):
    """Tables that a mapping could explain. `draft` is one to edit, as the text of a TOML file."""

    def __init__(self, problems: Sequence[str], draft: str = "") -> None:
        super().__init__(problems)
        self.draft = draft

    def __str__(self) -> str:
        advice = f"To go on, save this as mapping.toml, replace each {UNDECIDED}, and pass "
        return f"{super().__str__()}\n\n{advice}--mapping mapping.toml:\n\n{self.draft}"


@attrs.define
class MappingDraft:
    """What was made of one table, and what its user has yet to say."""

    kind: str | None = None
    #: The header of each column that was recognised, by what it holds.
    columns: Mapping[str, str] = attrs.field(factory=dict)
    unrecognised: Sequence[str] = ()
    #: What the table needs and lacks; "kind" if it is of no known kind.
    lacking: list[str] = attrs.field(factory=list)
    #: Headers that may matter, with what each may hold.
    doubtful: dict[str, str] = attrs.field(factory=dict)
    #: By field, the number of rows that have each unknown word.
    words: dict[str, dict[str, int]] = attrs.field(factory=dict)

    def lines(self, file: str) -> Iterator[str]:
        """Its part of a mapping, if it needs one."""
        if not (self.lacking or self.doubtful or self.words):
            return
        title = f"files.{_quoted(file)}"
        yield f"[{title}]"
        if self.kind is None and self.lacking:
            kinds = "listings, updates, results, statuses, dialysis, exceptions, patients or skip"
            yield f'kind = "{UNDECIDED}"  # {kinds}'
        yield f"# Not recognised: {', '.join(self.unrecognised) or 'nothing'}"
        if self.doubtful:
            yield f"# ignore = [{', '.join(map(_quoted, self.doubtful))}]  # if harmless"
        yield f"[{title}.columns]"
        open_roles = dict.fromkeys(role for role in self.lacking if role != "kind")
        for role, header in self.columns.items():
            if role not in open_roles:
                yield f"{role} = {_quoted(header)}"
        yield from (f'{role} = "{UNDECIDED}"' for role in open_roles)
        yield from (f"# {role} = {_quoted(header)}" for header, role in self.doubtful.items())
        for field, counts in self.words.items():
            yield f"[{title}.values.{field}]"
            yield from (
                f'{_quoted(word)} = "{UNDECIDED}"  # {_rows(n)}' for word, n in counts.items()
            )
        yield ""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


@attrs.define(kw_only=True)
class Problems(problems.Problems):
    """With the drafts of the centre's reader."""

    drafts: dict[str, MappingDraft] = attrs.field(factory=dict)

    def raise_any(self) -> None:
        lines = [line for file, draft in self.drafts.items() for line in draft.lines(file)]
        if lines and self.refusals:
            raise NotUnderstood(list(dict.fromkeys(self.refusals)), "\n".join(lines))
        super().raise_any()


@attrs.frozen(eq=False)
class Faults:
    """Reports faults in the rows of one table, and remembers which rows have any."""

    problems: Problems
    file: str
    lines: Ints
    #: What `lines` counts, such as "line" or "row".
    counted_in: str = "line"
    #: The user cannot mend the table, so a bad cell is counted as missing and its row stays.
    lenient: bool = False
    _marks: Bools = attrs.field()
    _rows: Ints | None = None

    @_marks.default
    def _unmarked(self) -> Bools:
        return np.zeros(len(self.lines), dtype=bool)

    @property
    def bad(self) -> Bools:
        return self._marks if self._rows is None else self._marks[self._rows]

    def take(self, rows: Column) -> Self:
        """The same record, addressed by position among some of the rows."""
        own = np.arange(len(self.lines)) if self._rows is None else self._rows
        return attrs.evolve(self, lines=self.lines[rows], rows=own[rows])

    def flag(self, header: str, wrong: Bools, why: str | Callable[[int], str]) -> None:
        """Report the cells of a column that are `wrong`. `why` may depend on the row."""
        rows = np.flatnonzero(wrong)
        if not len(rows):
            return
        if self.lenient:
            self.problems.made_missing[header] += len(rows)
            return

        def describe(row: int) -> str:
            fault = why if isinstance(why, str) else why(row)
            return f"{self.file}, {self.counted_in} {self.lines[row]}, {header}: {fault}"

        self.problems.bad_rows(rows, describe, f"{self.file}, {header}")
        self.problems.left_out[BAD_ROWS] += int((~self.bad[rows]).sum())
        self._marks[rows if self._rows is None else self._rows[rows]] = True

    def flag_words(
        self, header: str, field: str, codes: Ints, faults: Mapping[int, tuple[str, str]]
    ) -> None:
        """Report each unknown word once. `faults` has the word and its fault for some `codes`."""
        if not faults:
            return
        wrong = np.isin(codes, list(faults))
        if self.lenient or self.problems.skip_bad:
            self.flag(header, wrong, lambda row: faults[codes[row]][1])
            return
        found = zip(*np.unique(codes[wrong], return_index=True, return_counts=True), strict=True)
        common = sorted(found, key=lambda word: (-word[2], word[1]))
        draft, lines = self.problems.drafts.get(self.file, MappingDraft()), self.lines[wrong]
        for code, first, count in common[:_MOST_WORDS]:
            word, fault = faults[code]
            more = f" ({_rows(int(count))})" if count > 1 else ""
            place = f"{self.file}, {self.counted_in} {lines[first]}, {header}"
            self.problems.refusals.append(f"{place}: {fault}{more}")
            draft.words.setdefault(field, {})[word[:200]] = int(count)
        if len(common) > _MOST_WORDS:
            more = f"and {len(common) - _MOST_WORDS:,} more values."
            self.problems.refusals.append(f"{self.file}, {header}: {more}")
        self._marks[wrong if self._rows is None else self._rows[wrong]] = True

    def refuse(self, header: str, why: str) -> None:
        """Report a fault of a whole column, which leaving out rows would not cure."""
        self.problems.refusals.append(f"{self.file}, {header}: {why}")
        self._marks[slice(None) if self._rows is None else self._rows] = True
