"""Turning what the user gave into sources. A file's content says what it is, not its name."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from waitlist.domain.errors import BadInput, InvalidValue
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.centre.headers import field_of
from waitlist_adapters.readers.delimited import open_delimited
from waitlist_adapters.readers.frames import open_frame, open_parquet
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries.containers import open_registry_file
from waitlist_adapters.readers.sources import JsonText, Source
from waitlist_adapters.readers.text import as_text, read_bytes

#: The files of a folder that are looked at.
_SUFFIXES = {
    *(".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet"),
    *(".json", ".ndjson", ".jsonl", ".dat", ".sas7bdat", ".dta"),
}
_JSON = re.compile(rb'(\xef\xbb\xbf)?[\s[]*+(\{\s*["}]|(?<=\[)(\]|$))')
_OTHER_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "is an old xls workbook, or has a password. Save it as xlsx or CSV.",
    b"\x1f\x8b": "is compressed. Unpack it first.",
    b"%PDF": "is a PDF. Export the table as CSV or xlsx.",
    b"SQLite format": "is a database, not a table. Name a database with --db.",
}


def open_inputs(inputs: Sequence[object], reading: Reading) -> Iterator[list[Source | JsonText]]:
    """What each input holds: a folder or a workbook may hold several tables."""
    for number, given in enumerate(inputs, start=1):
        if isinstance(given, str | os.PathLike):
            yield list(_open_path(Path(given), reading))
        elif frame := open_frame(given, f"frame {number}" if len(inputs) > 1 else "frame"):
            yield [frame]
        else:
            kind = type(given).__name__
            raise InvalidValue(f"Give a path, a pandas frame or a polars frame, not a {kind}.")


def _open_path(path: Path, reading: Reading) -> Iterator[Source | JsonText]:
    files = _files_in(path) if path.is_dir() else [path]
    if not files:
        reading.problems.refusals.append(f"{path}: holds no file of a kind that can be read.")
    for file in files:
        try:
            yield from _open_file(file, reading)
        except BadInput as refusal:
            reading.problems.refusals += refusal.problems
        except OSError as error:
            reading.problems.refusals.append(f"{file}: {error.strerror or error}.")


def _files_in(folder: Path) -> list[Path]:
    """Hidden files and Excel's lock files are passed over."""
    return [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in _SUFFIXES and file.is_file() and file.name[0] not in ".~"
    ]


def _open_file(path: Path, reading: Reading) -> Sequence[Source | JsonText]:
    if registry_file := open_registry_file(path, reading):
        return [registry_file]
    name, data, vocabulary = path.name, read_bytes(path), partial(field_of, reading=reading)
    if data.startswith(b"PK\x03\x04"):
        from waitlist_adapters.readers.workbook import open_workbook

        return open_workbook(data, name, reading.options.sheet, vocabulary)
    if data.startswith(b"PAR1"):
        return [open_parquet(data, name)]
    for signature, fault in _OTHER_SIGNATURES.items():
        if data.startswith(signature):
            raise BadInput([f"{name}: {fault}"])
    if not data and path.suffix.lower() not in (".ndjson", ".jsonl"):  # a feed may have no news
        raise BadInput([f"{name}: is empty. Export it again."])
    _check_size(data, name)
    data = as_text(data, reading.options.encoding, name)
    return [JsonText(name, data) if _JSON.match(data) else open_delimited(data, name, vocabulary)]


def _check_size(data: bytes, name: str) -> None:
    """Decoding takes several times the memory of the file, so limits are checked first."""
    if not _JSON.match(data) or JsonText(name, data).one_per_line:
        limits.check_lines(data, name, 1)
    elif len(data) > limits.BUNDLE_BYTES:
        size = f"{limits.BUNDLE_BYTES // limits.MIB} MiB for one JSON document"
        raise BadInput([limits.too_large(name, size, "Export NDJSON, or smaller Bundles.")])
