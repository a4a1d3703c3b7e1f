"""How HL7 version 2 is written: batches, character sets, segments and escapes."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import attrs
import hl7

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.cells import shown
from waitlist_adapters.readers.feeds.reports import Fault

#: Of the other segments, only notes are parsed.
_READ = (b"MSH", b"EVN", b"PID", b"PV1", b"MRG", b"ORC", b"OBR", b"OBX", b"SPM")
_SEGMENT = re.compile(rb"[A-Z][A-Z0-9]{2}([^\w\s]|$)")
#: A note, a report in words or an attached file, of which the start is enough.
_DOCUMENT = re.compile(r"NTE|OBX(.)\d*\1(ED|FT|TX)\1")
_MOMENT = re.compile(r"(\d{4})(\d\d)?(\d\d)?(\d\d(?:\d\d){0,2}(?:\.\d+)?)?([-+]\d{4})?")

#: Table 0211. Senders that declare ASCII or nothing write accents as Windows does.
_CHARACTER_SETS = {
    **dict.fromkeys(["", "ASCII", "ISO IR6"], "cp1252"),
    **{f"8859/{part}": f"iso8859_{part}" for part in (*range(1, 10), 15)},
    **dict.fromkeys(["UNICODE", "UNICODE UTF-8"], "utf_8"),
    "GB 18030-2000": "gb18030",
    "BIG-5": "big5",
    "KS X 1001": "euc_kr",
    "ISO IR14": "shift_jis",
}


@attrs.frozen
class Segment:
    """A segment's text. What it lacks, and HL7's null, read as empty."""

    kind: str = ""
    #: The library's segment.
    _fields: Any = ()
    _codec: str = ""

    def __call__(self, field: int, component: int = 1) -> str:
        """A component of the field's first repeat. "&" joins its subcomponents."""
        repeat = self._fields[field][0] if field < len(self._fields) else ""
        components = [repeat] if isinstance(repeat, str) else repeat
        return self._plain(list(components)[component - 1]) if component <= len(components) else ""

    def repeats(self, field: int) -> list[dict[int, str]]:
        """The components of each of a field's repeats, by number."""
        repeats = self._fields[field] if field < len(self._fields) else ()
        each = ([repeat] if isinstance(repeat, str) else repeat for repeat in repeats)
        return [dict(enumerate(map(self._plain, components), start=1)) for components in each]

    def moment(self, field: int) -> str:
        """A time in ISO 8601."""
        text = self(field).partition("&")[0]  # the start of a range
        if not (found := _MOMENT.fullmatch(text)):
            return text
        day = "-".join(filter(None, found.groups()[:3]))
        return f"{day}T{found[4]}{found[5] or ''}" if found[4] else day

    def _plain(self, component: Any) -> str:
        """Escapes are undone here, as the library would log those that it does not know."""
        text = component if isinstance(component, str) else "&".join(component)
        if text and (escape := self._fields.esc) in text:
            text = re.sub("{0}([^{0}]*){0}".format(re.escape(escape)), self._unescaped, text)
        return "" if text == '""' else text.strip()

    def _unescaped(self, escape: re.Match[str]) -> str:
        marks = dict(zip("FRSTE", self._fields.separators[1:] + self._fields.esc, strict=True))
        marks |= {"H": "", "N": ""}  # highlighting, on and off
        if re.fullmatch(r"X([0-9A-Fa-f]{2})+", code := escape[1]):
            return _decoded(bytes.fromhex(code[1:]), self._codec)
        return " " if code.startswith(".") else marks.get(code, escape[0])


def messages_in(content: bytes, name: str) -> Iterator[list[bytes]]:
    """The segments of each message, with a batch's envelope checked and removed."""
    segments: list[bytes] = []
    in_batch: int | None = None
    for line in content.splitlines():
        line = line.strip(b" \t\x0b\x1c\x1a").removeprefix(codecs.BOM_UTF8)  # MLLP adds two of them
        kind = line[:3]
        if kind == b"MSH" and segments:
            yield segments
        if kind == b"MSH":
            segments, in_batch = [line], None if in_batch is None else in_batch + 1
        elif kind == b"BHS":
            in_batch = 0
        elif kind == b"BTS":
            stated = re.match(rb"\d{1,9}", line[4:])
            _check_batch_ended(in_batch if stated and int(stated[0]) != in_batch else None, name)
            in_batch = None
        elif segments and line and kind not in (b"FHS", b"FTS"):
            segments.append(line)
    _check_batch_ended(in_batch, name)
    if segments:
        yield segments


def parsed(lines: list[bytes], encoding: str | None = None) -> list[Segment]:
    """The segments of one message that are read. The user's `encoding` overrules its MSH-18."""
    header = lines[0].decode("latin_1")
    marks = header[3 : header.find(header[3:4], 4)]
    marks += "&" * (len(marks) == 4)  # the last may be left to its default
    if len(set(marks)) != len(marks) or not re.fullmatch(r"[^\w\s]{5,6}", marks):
        raise Fault("MSH", "does not declare its separators. Export it again.")
    declared = "".join(header.split(marks[0])[17:18]).partition(marks[2])[0].strip().upper()
    codec = encoding or _CHARACTER_SETS.get(declared, declared)

    read = []
    for before, line in pairwise([b"", *lines]):
        if not _SEGMENT.match(line) and before[:3] in _READ:
            why = "is followed by a line that is not an HL7 segment. Export it with no line break."
            raise Fault(before[:3].decode(), why)
        if _SEGMENT.match(line) and line[:3] in (*_READ, b"NTE"):
            # Only the words for fluids are looked for in a note, so its accents need not be right.
            read.append(line if line[:3] in _READ else line.decode("ascii", "ignore").encode())
    texts = _decoded(b"\r".join(read), codec).split("\r")
    texts = [text[: limits.SEGMENT_CHARACTERS] if _DOCUMENT.match(text) else text for text in texts]
    if max(map(len, texts)) > limits.SEGMENT_CHARACTERS:
        raise Fault("segment", f"is over the limit of {limits.SEGMENT_CHARACTERS:,} characters.")
    return [Segment(str(one[0]), one, codec) for one in hl7.parse("\r".join(texts))]


def _decoded(content: bytes, codec: str) -> str:
    """Valid UTF-8 is read as such, as an engine that converts a message may leave its MSH-18."""
    for tried in ("utf_8", codec):
        with suppress(LookupError, ValueError):
            return content.decode(tried, "replace" if tried == "cp1252" else "strict")
    raise Fault("MSH-18", f"the message is not {shown(codec)} text. Name it with --encoding.")


def _check_batch_ended(in_batch: int | None, name: str) -> None:
    if in_batch is not None:
        fault = f"is incomplete, as no BTS segment closes a batch of {in_batch:,} messages"
        raise BadInput([f"{name}: {fault}. Copy it again."])
