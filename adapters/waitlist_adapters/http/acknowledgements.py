"""HL7 acknowledgements in the original mode. They echo bytes, and so suit any character set."""

import re
import secrets
from collections.abc import Sequence
from datetime import datetime

#: It may follow a line end, MLLP's frame or a byte order mark.
_HEADER = re.compile(rb"(?:^|[\r\n\x0b\xbf])(MSH([^\w\s])(?:(?!\2)[^\w\s]){4,5}\2[^\r\n]*)")
_MOST_ERRORS = 10
#: The longest texts that MSA-3 and ERR-8 take.
_BRIEF, _FULL = 80, 250


def headers_in(body: bytes) -> list[bytes]:
    """The MSH segment of each message."""
    return [header for header, _ in _HEADER.findall(body)]


def acknowledged(headers: Sequence[bytes], problems: Sequence[str], now: datetime) -> bytes:
    """AA for each message, or AE for each if there are `problems`. Several make a batch."""
    segments = [segment for header in headers for segment in _ack(header, problems, now)]
    if len(headers) > 1:
        bar = headers[0][3:4]
        opening = bar.join([b"BHS", headers[0].split(bar)[1]])
        segments = [opening, *segments, b"BTS%b%d" % (bar, len(headers))]
    return b"".join(segment + b"\r" for segment in segments)


def _ack(header: bytes, problems: Sequence[str], now: datetime) -> list[bytes]:
    bar = header[3:4]
    msh = dict(enumerate([b"", b"", *header.split(bar)[1:], *[b""] * 18]))  # by field number
    marks, hat = bar + msh[2], msh[2][:1]
    event = b"".join(msh[9].split(hat)[1:2])
    made, control_id = f"{now:%Y%m%d%H%M%S%z}".encode(), secrets.token_hex(10).encode()
    segments = [
        [
            *(b"MSH", msh[2], msh[5], msh[6], msh[3], msh[4], made, b""),
            *(hat.join([b"ACK", event, b"ACK"]), control_id, msh[11], msh[12]),
            *([b""] * 5 + [msh[18]]),
        ],
        [b"MSA", b"AE" if problems else b"AA", msh[10]],
    ]
    for problem in problems[:_MOST_ERRORS]:
        code = hat.join([b"207", b"Application error", b"HL70357"])
        segments.append([b"ERR", b"", b"", code, b"E", *[b""] * 3, _text(problem, _FULL, marks)])
    segments[1] += [_text(problem, _BRIEF, marks) for problem in problems[:1]]
    return [bar.join(fields).rstrip(bar) for fields in segments]


def _text(text: str, most: int, marks: bytes) -> bytes:
    """One line of ASCII, with the message's separators escaped."""
    escape = marks[3:4]
    escapes = {
        mark: b"%b%c%b" % (escape, code, escape)
        for mark, code in zip(marks, b"FSRET", strict=False)
    }
    plain = " ".join(text.split())[:most].encode("ascii", "replace")
    return b"".join(escapes.get(byte, bytes([byte])) for byte in plain)
