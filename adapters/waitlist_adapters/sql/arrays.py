"""Runs of rows as JSON arrays. A driver charges for each value that it moves, and SQL opens JSON.

`edges` give the first row of each run, and then the number of rows.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np
import orjson
import simdjson

from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import NUMBER, TEXT, Column, Floats, Ints, Texts, blank, run_starts

_RUNS_IN_CACHE = 1_000
#: While reading, this stands for null. It is never written, and is as long as the word.
_NO_NUMBER = b"-0.0"
_BITS_OF_NO_NUMBER = np.float64(_NO_NUMBER).view(np.int64)


def edges_of(*keys: Column) -> Ints:
    """Of the runs of rows that are equal in all of `keys`."""
    return np.concatenate([run_starts(*keys).nonzero()[0], [len(keys[0])]])


def write_numbers(columns: Sequence[Column], edges: Ints) -> Texts:
    """For each run, an array that holds an array for each row, such as `[[1,2.5],[2,null]]`."""
    return np.fromiter(_number_arrays(columns, edges), TEXT, len(edges) - 1)


def _number_arrays(columns: Sequence[Column], edges: Ints) -> Iterator[str]:
    for first in range(0, len(edges) - 1, _RUNS_IN_CACHE):
        some = edges[first : first + _RUNS_IN_CACHE + 1]
        cells = np.array([column[some[0] : some[-1]] for column in columns], NUMBER).T.copy()
        if np.isinf(cells).any():
            raise InvalidValue("an infinite number cannot be stored; correct it or leave it empty")
        cells += 0.0  # which makes -0.0 plain zero
        text = orjson.dumps(cells, option=orjson.OPT_SERIALIZE_NUMPY)
        text = text.replace(b".0,", b",")  # a quarter shorter
        row_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("]"))
        rows, run_ends = text.decode(), row_ends[some[1:] - some[0] - 1].tolist()
        yield from (f"[{rows[last + 2 : end + 1]}]" for last, end in pairwise([-1, *run_ends]))


def read_numbers(arrays: Texts, width: int) -> tuple[Floats, Ints]:
    """All the rows of some `arrays` as one matrix, and how many each array has."""
    if not len(arrays):
        return np.empty((0, width)), np.empty(0, np.int64)
    text = f"[{','.join(arrays.tolist())}]".encode().replace(b"null", _NO_NUMBER)
    parsed = simdjson.Parser().parse(text)
    counts = np.fromiter(map(len, parsed), np.int64, len(arrays))  # type: ignore[arg-type]
    cells = np.frombuffer(parsed.as_buffer(of_type="d"), NUMBER)  # type: ignore[union-attr]
    np.putmask(cells, cells.view(np.int64) == _BITS_OF_NO_NUMBER, np.nan)
    return cells.reshape(counts.sum(), width), counts


def read_regular(arrays: Texts, width: int) -> tuple[Floats, Ints]:
    """The same, but raising `ValueError` if SQL would find other values in the arrays."""
    cells, counts = read_numbers(arrays, width)
    text, row = "".join(arrays.tolist()).encode(), b"[%b]" % (b"," * (width - 1))
    outline = b"".join([b"[%b]" % b",".join([row] * count) for count in counts.tolist()])
    has_shape = text.translate(None, b"0123456789.+-eEnul") == outline
    if not has_shape or text.count(b"null") != np.isnan(cells).sum():
        raise ValueError("not as it would have been written")
    return cells, counts


def write_texts(columns: Sequence[Column], edges: Ints) -> Texts:
    """For each run, an array with an element for each column, such as `["L1",["inr","sodium"]]`.

    An element is the text that all rows of the run share, or else an array of their texts.
    """
    if not columns:
        return blank(len(edges) - 1, TEXT)
    runs = zip(*(_shared_or_each(column, edges) for column in columns), strict=True)
    try:
        return np.fromiter(map(bytes.decode, map(orjson.dumps, runs)), TEXT, len(edges) - 1)
    except orjson.JSONEncodeError:
        raise InvalidValue("a text holds a character that is not valid Unicode") from None


def _shared_or_each(column: Column, edges: Ints) -> list[object]:
    firsts = column[edges[:-1]]
    elements: list[object] = firsts.tolist()
    if len(firsts) < len(column):
        varies = np.logical_or.reduceat(column != firsts.repeat(np.diff(edges)), edges[:-1])
        bounds = edges.tolist()
        for run in np.flatnonzero(varies).tolist():
            elements[run] = column[bounds[run] : bounds[run + 1]].tolist()
    return elements


def read_texts(arrays: Texts, counts: Ints, width: int) -> list[Texts]:
    """The columns again, given the number of rows in each run. A missing array has no texts."""
    if not width:
        return []
    nothing = ",".join(["null"] * width)
    elements = orjson.loads(f"[{','.join([a[1:-1] if a else nothing for a in arrays.tolist()])}]")
    if len(elements) != width * len(arrays):
        raise ValueError("an array of texts has the wrong length")
    return [_texts_of(elements[place::width], counts) for place in range(width)]


def _texts_of(elements: list[object], counts: Ints) -> Texts:
    once: dict[object, object] = {}  # equal texts share one object, which saves memory
    with suppress(TypeError):  # which the first list raises, as it can be no key
        shared = np.fromiter(map(once.setdefault, elements, elements), TEXT, len(elements))
        return shared.repeat(counts)
    runs = zip(elements, counts.tolist(), strict=True)
    texts = list(chain.from_iterable([e if type(e) is list else [e] * n for e, n in runs]))
    return np.fromiter(map(once.setdefault, texts, texts), TEXT, counts.sum())
