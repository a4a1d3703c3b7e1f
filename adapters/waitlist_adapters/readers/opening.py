"""What the user gave, as tables and messages. Content says what a file is, not its name."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeGuard

from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.questions import Question
from waitlist_adapters.readers import limits, sources
from waitlist_adapters.readers.centre.loading import known_header
from waitlist_adapters.readers.datasets import open_data_set
from waitlist_adapters.readers.delimited import open_delimited
from waitlist_adapters.readers.files import File, as_text, is_hidden, refusing, unpacked
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries.headerless import PAGES, neighbours, open_headerless
from waitlist_adapters.readers.sources import Message, Source

_JSON = re.compile(rb'(\xef\xbb\xbf)?[\s[]*+(\{\s*["}]|(?<=\[)(\]|$))')
_CONTENT = re.compile(r'[\r\n\0]|^\[?\{"')
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": "is an old xls workbook, or has a password. Save it as xlsx or CSV.",
    rb"%PDF": "is a PDF. Export the table as CSV or xlsx.",
    rb"SQLite format": "is a database, not a table. Name a database with --db.",
    rb"7z\xbc\xaf": "is a 7-Zip archive. Unpack it first.",
    rb"Rar!\x1a": "is a RAR archive. Unpack it first.",
    rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|[\w:]+\s[^<>]*xmlns)": "is XML. Export a table as CSV or "
    "xlsx, or FHIR as JSON.",
}

#: What lies beside a delivery and holds no results: documents, code, checksums and the store.
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|changelog|sha\d+sums|md5sums|checksums?)(\.\w+)?|_success|thumbs\.db|"
    r"manifest\.json|.*\.(md|rst|pdf|docx?|pptx?|html?|png|jpe?g|gif|svg|toml|ya?ml|ini|cfg|log|"
    r"py|ipynb|r|do|sas|sql|sh|bat|ps1|md5|sha\d+|sig|done|ok|lock|safetensors|sas7bcat|"
    r"(db|sqlite3?)(-wal|-shm|-journal)?)",
    re.IGNORECASE,
)
_NIGHTLY_LOCK = ".nightly.lock"
_MAY_BE_EMPTY = (".ndjson", ".jsonl", ".hl7")  # a feed may have no news


def open_inputs(inputs: Sequence[object], reading: Reading) -> Iterator[list[Source | Message]]:
    """What each input holds: a folder, an archive or a workbook may hold several tables."""
    if any(isinstance(given, str) and _CONTENT.search(given) for given in inputs):
        raise InvalidValue("Text is taken for a path. Give content as bytes or in io.StringIO.")
    named = {Path(os.path.realpath(given)) for given in inputs if _is_path(given)}
    for number, given in enumerate(inputs, start=1):
        suffix = f" {number}" if len(inputs) > 1 else ""
        with refusing(f"input{suffix}"):
            if frame := sources.open_frame(given, f"frame{suffix}"):
                yield [frame]
            elif _is_path(given) and Path(given).is_dir():
                yield list(_open_folder(Path(given), named, reading))
            else:
                file = _as_file(given, f"input{suffix}")
                yield list(_opened(file, neighbours(file), reading))


def _is_path(given: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(given, str | os.PathLike) and str(given) != "-"


def _as_file(given: Any, name: str) -> File:
    if _is_path(given):
        return File.at(Path(given))
    if isinstance(given, str | os.PathLike):
        given, name = getattr(sys.stdin, "buffer", sys.stdin), "standard input"
    if isinstance(given, Mapping) or (
        isinstance(given, list) and all(isinstance(item, Mapping) for item in given)
    ):
        try:
            given = json.dumps(given, default=str).encode()
        except (TypeError, ValueError, RecursionError):
            raise BadInput([f"{name}: cannot be written as JSON."]) from None
    if isinstance(given, bytes | bytearray | memoryview):
        return File(name, partial(io.BytesIO, given))
    if callable(getattr(given, "read", None)):
        return File.drained(given, name)
    kinds = "a path, a pandas or polars frame, bytes, a stream or parsed JSON"
    raise InvalidValue(f"Give {kinds}, not a {type(given).__name__}.")


def _open_folder(folder: Path, named: set[Path], reading: Reading) -> Iterator[Source | Message]:
    paths = [path for path in sorted(folder.iterdir()) if not is_hidden(path.name)]
    for subfolder in filter(Path.is_dir, paths):
        expected = subfolder.resolve() in named or (subfolder / _NIGHTLY_LOCK).exists()
        if not expected and _holds_data(subfolder):
            reading.problems.refusals.append(
                f"{subfolder}: is a folder of files, which would not be read. "
                "Name it too, move it, or name only the files to read."
            )
    # A broken link is opened too, so that it is refused.
    files = [File.on_disk(path) for path in paths if path.is_file() or not path.exists()]
    return _open_together(files, str(folder), reading)


def _holds_data(folder: Path) -> bool:
    files = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    return any(not (_NOT_DATA.fullmatch(f.name) or any(map(is_hidden, f.parts))) for f in files)


def _open_together(
    files: Sequence[File], name: str, reading: Reading, depth: int = 0
) -> Iterator[Source | Message]:
    """Every file of a folder or an archive is read, refused, or named as holding no data."""
    beside = {file.name.lower(): file for file in files}
    data = [file for file in files if not _NOT_DATA.fullmatch(Path(file.name).name)]
    column_lists = {file.stem + end for file in data for end in PAGES}
    reading.problems.ignored_columns += [
        f"all of {file.name}"
        for file in files
        if file not in data and file.name.lower() not in column_lists
    ]
    if not data:
        reading.problems.refusals.append(f"{name}: holds no file of a kind that can be read.")
    for file in data:
        yield from _opened(file, beside, reading, depth)


def _opened(
    file: File, beside: Mapping[str, File], reading: Reading, depth: int = 0
) -> Iterator[Source | Message]:
    try:
        with refusing(file.name):
            if (inner := unpacked(file)) is None:
                yield from _open_file(file, beside, reading)
            elif depth >= limits.PACKING_DEPTH:
                layers = f"{limits.PACKING_DEPTH} layers of packing"
                raise limits.exceeded(file.name, layers, "Unpack it first.")
            elif isinstance(inner, File):
                yield from _opened(inner, beside, reading, depth + 1)
            else:
                yield from _open_together(inner, file.name, reading, depth + 1)
    except BadInput as refusal:
        reading.problems.refusals += refusal.problems


def _open_file(
    file: File, beside: Mapping[str, File], reading: Reading
) -> Sequence[Source | Message]:
    encoding = reading.options.encoding
    if large := open_data_set(file, encoding) or open_headerless(file, beside, encoding):
        return [large]
    name, data, vocabulary = file.name, file.read(), partial(known_header, reading=reading)
    if data.startswith(b"PK\x03\x04"):
        from waitlist_adapters.readers.workbook import open_workbook

        sheets, hidden = open_workbook(data, name, reading.options.sheet, vocabulary)
        reading.problems.ignored_columns += [f"all of {name}, hidden sheet {t}" for t in hidden]
        return sheets
    if data.startswith(b"PAR1") and (table := sources.open_parquet(data, name)):
        return [table]
    for signature, fault in _NOT_READ.items():
        if re.match(signature, data):
            raise BadInput([f"{name}: {fault}"])
    message = Message(name, data)  # HL7 stays undecoded, as each message names its character set
    if message.is_hl7 or (not data and file.suffix in _MAY_BE_EMPTY):
        return [message]
    if not data:  # a night loses nothing by going on, and its summary tells of it
        reading.ask(Question(f"{name}: is empty. Export it again."), postpone=reading.options.hold)
        return []
    # Decoding takes several times the memory of the file, so limits are checked first.
    if not _JSON.match(data) or message.one_per_line:
        limits.check_lines(data, name, 1)
    elif len(data) > limits.BUNDLE_BYTES:
        size = f"{limits.BUNDLE_BYTES // limits.MIB} MiB for one JSON document"
        raise limits.exceeded(name, size, "Export NDJSON, or smaller Bundles.")
    message = Message(name, as_text(data, encoding, name))
    if not message.is_hl7 and not _JSON.match(message.text):
        return [open_delimited(message.text, name, vocabulary)]
    if message.is_hl7 or message.is_fhir or message.text.strip() == b"[]":
        return [message]
    return [sources.open_records([item for _, item in message.documents()], name)]
