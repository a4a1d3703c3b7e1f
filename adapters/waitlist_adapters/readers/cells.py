"""One column of an input, read by looking once at each distinct value."""

import re
from collections.abc import Callable, Mapping, Set
from functools import partial
from typing import Any, Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.questions import Question
from waitlist.domain.table import NUMBER, TEXT, Bools, Column, Ints, Texts
from waitlist.domain.vocabulary import MISSING, Unreadable, is_unknown, meaning, tidy, word_key
from waitlist_adapters.readers.source_rows import SourceRows

LONGEST_TEXT = 200
_LONGEST_SHOWN = 40
_WHOLE_AS_FLOAT = re.compile(r"(0|[1-9]\d*)\.0+|\d(\.\d+)?e\+\d+", re.IGNORECASE)


def shown(text: object) -> str:
    """A cell as messages quote it."""
    whole = str(text)
    return repr(whole if len(whole) <= _LONGEST_SHOWN else whole[:_LONGEST_SHOWN] + "...")


def coded_text() -> pl.Categorical:
    """A type that holds a column of text in a quarter of the space, each distinct cell once."""
    return pl.Categorical(pl.Categories.random())


def is_text(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.String | pl.Categorical)


def texts_in(cells: pl.Series) -> pl.Series:
    """The distinct cells as text, without null."""
    return cells.unique().drop_nulls().cast(pl.String)


def distinct(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """A code for each cell and the texts that codes stand for. The code of null is -1."""
    if not isinstance(cells.dtype, pl.Categorical):
        cells = cells.cast(pl.String).cast(coded_text())
    texts = cells.unique(maintain_order=True).drop_nulls()
    numbers = cells.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    code_of = np.full(numbers.max(initial=-1) + 2, -1)  # the last is that of null
    code_of[texts.to_physical()] = np.arange(len(texts))
    return code_of[numbers], texts.cast(pl.String)


def each(cells: pl.Series, function: Callable[[pl.Series], pl.Series]) -> Column:
    """Apply a function of polars to the distinct cells as text. Null gives NaN, NaT or False."""
    codes, texts = distinct(cells)
    found = function(texts).extend_constant(None, 1)
    return (found.fill_null(False) if found.dtype == pl.Boolean else found).to_numpy()[codes]


@attrs.frozen(eq=False)
class CellColumn:
    """The cells under one header, as text or as the numbers or dates that the source holds."""

    header: str
    cells: pl.Series
    rows: SourceRows
    #: The name under which a mapping translates its values.
    role: str = ""

    def take(self, rows: Bools) -> Self:
        return attrs.evolve(self, cells=self.cells.filter(rows), rows=self.rows.take(rows))

    def holding(self, cells: pl.Series) -> Self:
        return attrs.evolve(self, cells=cells)

    def quietly(self) -> Self:
        return attrs.evolve(self, rows=self.rows.quietly())

    def flag(self, wrong: Bools, why: str, question: Question | None = None) -> None:
        """Report cells, each quoted before `why`, or ask a `question` about them."""
        self.rows.flag(self.header, wrong, lambda row: f"{shown(self.cells[row])} {why}", question)

    def refuse(self, why: str) -> None:
        self.rows.refuse(self.header, why)

    def parse(
        self,
        function: Callable[[str], Any],
        dtype: np.dtype[Any],
        *,
        missing: Set[str] = MISSING,
        blank: Any = None,
        is_word: Callable[[str], bool] = lambda text: False,
    ) -> Column:
        """Apply `function` to each tidied cell. Missing and bad cells become `blank`.

        A bad cell that `is_word` is an unknown word, for a mapping to translate.
        """
        codes, texts = distinct(self.cells)
        values, faults = [], dict[int, tuple[str, str]]()
        for code, text in enumerate(map(tidy, texts.to_list())):
            try:
                if len(text) > LONGEST_TEXT:
                    raise Unreadable(f"is longer than {LONGEST_TEXT} characters.")
                values.append(blank if text.lower() in missing else function(text))
            except Unreadable as fault:
                values.append(blank)
                faults[code] = text, f"{shown(text)} {fault}"
        self.rows.flag_words(self.header, self.role, codes, faults, is_word)
        return np.array([*values, blank], dtype=dtype).take(codes, axis=0)

    def translated(self, words: Mapping[str, str]) -> Self:
        """The column with its cells replaced by `words`, which are by `word_key`."""
        if not words:
            return self
        codes, texts = distinct(self.cells)
        meant = [words.get(word_key(tidy(text)), text) or None for text in texts]
        return self.holding(pl.Series([*meant, None], dtype=pl.String).gather(codes))

    @property
    def filled(self) -> Bools:
        return self.cells.is_not_null().to_numpy()

    def matches(self, pattern: str) -> Bools:
        return each(self.cells, lambda texts: texts.str.contains(pattern))

    def text(self) -> Texts:
        return self.parse(str, TEXT)

    def identifiers(self) -> Texts:
        """Text as written, except that whole numbers lose the ".0" of having been floats."""
        codes, texts = distinct(self.cells)
        values = np.array([*texts.to_list(), None], dtype=TEXT)[codes]
        plain = texts.str.contains(r"^[A-Za-z_-]{0,30}[0-9][A-Za-z0-9_-]{0,60}$").to_numpy()
        if not plain.all():
            odd = np.append(~plain, False)[codes]
            values[odd] = self.take(odd).parse(_identifier, TEXT)
        return values

    def words(self, meaning_of: Callable[[str], str | None], expected: str) -> Texts:
        """Translate cells by a closed list. `expected` tells the user what would do."""

        def meant(text: str) -> str | None:
            if (known := meaning_of(text)) is None and not is_unknown(text):
                raise Unreadable(f"is not {expected}.")
            return known

        return self.translate(meant)

    def meanings(self, field: str, dtype: np.dtype[Any] = TEXT) -> Column:
        """What the cells mean for a field of the vocabulary."""
        return self.translate(partial(meaning, field), dtype)

    def translate(self, function: Callable[[str], Any], dtype: np.dtype[Any] = TEXT) -> Column:
        """Like `parse`, for words. Each unknown one is noted, to be asked about."""
        return self.parse(function, dtype, missing=frozenset(), is_word=bool)

    def yes_no(self) -> Column:
        return self.meanings("yes_no", NUMBER)


def _identifier(text: str) -> str:
    if guarded := re.fullmatch(r'="(.+)"', text):  # how exports keep zeros in front from Excel
        return guarded[1]
    if re.match("'[=+@-]", text):  # how `export` keeps text from running as a formula
        return text[1:]
    if not _WHOLE_AS_FLOAT.fullmatch(text):
        return text
    if "e" not in text.lower():
        return text.partition(".")[0]
    number = float(text)
    if number >= 1e11 or not number.is_integer():  # spreadsheets round from twelve digits on
        raise Unreadable("has lost digits in a spreadsheet. Export the column as text.")
    return str(int(number))
