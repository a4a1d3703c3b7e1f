"""How HL7 version 2 is written: batches, character sets, segments and escapes."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import attrs
import hl7

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.cells import shown
from waitlist_adapters.readers.feeds.reports import Fault

#: The other segments are not parsed.
_READ = (b"MSH", b"PID", b"PV1", b"MRG", b"ORC", b"OBR", b"OBX", b"SPM")
_SEGMENT = re.compile(rb"[A-Z][A-Z0-9]{2}([^\w\s]|$)")
#: A report in words or an attached file, of which the start is enough.
_DOCUMENT = re.compile(r"OBX(.)\d*\1(ED|FT|TX)\1")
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
    #: By the number of each field, the components of each of its repeats. "&" joins subcomponents.
    fields: Mapping[int, Sequence[Mapping[int, str]]] = attrs.field(factory=dict)

    def __call__(self, field: int, component: int = 1) -> str:
        return self.fields[field][0].get(component, "") if field in self.fields else ""

    def moment(self, field: int) -> str:
        """A time in ISO 8601."""
        text = self(field).partition("&")[0]  # the start of a range
        if not (found := _MOMENT.fullmatch(text)):
            return text
        day = "-".join(filter(None, found.groups()[:3]))
        return f"{day}T{found[4]}{found[5] or ''}" if found[4] else day


def messages_in(content: bytes, name: str) -> Iterator[list[bytes]]:
    """The segments of each message, with a batch's envelope checked and removed."""
    segments: list[bytes] = []
    in_batch: int | None = None
    for number, line in enumerate(content.splitlines(), start=1):
        line = line.strip(b" \t\x0b\x1c\x1a").removeprefix(codecs.BOM_UTF8)  # MLLP adds two of them
        kind, is_segment = line[:3], _SEGMENT.match(line)
        if line and not is_segment and (not segments or segments[-1][:3] in _READ):
            fix = "Export it again, with no line break inside a field."
            raise BadInput([f"{name}, line {number}: is not an HL7 segment. {fix}"])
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
        elif segments and is_segment:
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

    texts = _decoded(b"\r".join(line for line in lines if line[:3] in _READ), codec).split("\r")
    texts = [text[: limits.SEGMENT_CHARACTERS] if _DOCUMENT.match(text) else text for text in texts]
    if max(map(len, texts)) > limits.SEGMENT_CHARACTERS:
        raise Fault("segment", f"is over the limit of {limits.SEGMENT_CHARACTERS:,} characters.")
    return [_segment(segment, codec) for segment in hl7.parse("\r".join(texts))]


def _segment(given: Any, codec: str) -> Segment:
    """Escapes are undone here, as the library would log those that it does not know."""
    marks = dict(zip("FRSTE", given.separators[1:] + given.esc, strict=True))

    def unescaped(escape: re.Match[str]) -> str:
        code = escape[1]
        if re.fullmatch(r"X([0-9A-Fa-f]{2})+", code):
            return _decoded(bytes.fromhex(code[1:]), codec)
        if code in ("H", "N"):  # highlighting, on and off
            return ""
        return " " if code.startswith(".") else marks.get(code, escape[0])

    def plain(component: Any) -> str:
        text = component if isinstance(component, str) else "&".join(component)
        if given.esc in text:
            text = re.sub("{0}([^{0}]*){0}".format(re.escape(given.esc)), unescaped, text)
        return "" if text == '""' else text.strip()

    def components(repeat: Any) -> dict[int, str]:
        return dict(enumerate(map(plain, [repeat] if isinstance(repeat, str) else repeat), start=1))

    fields = {at: list(map(components, field)) for at, field in enumerate(given) if any(field)}
    return Segment(fields[0][0][1], fields)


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
