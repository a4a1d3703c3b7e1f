"""Bytes as UTF-8 text, and files of settings."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

import charset_normalizer

from waitlist.domain.errors import BadInput, InvalidValue
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.files import File

_USUAL_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1"]


def read_toml(path: Path) -> dict[str, Any]:
    text = as_text(File.at(path).read(limits.SETTINGS_BYTES), None, path.name)
    try:
        return tomllib.loads(text.decode())
    except tomllib.TOMLDecodeError as error:
        raise BadInput([f"{path.name}: is not valid TOML: {error}."]) from None
    except RecursionError:
        raise BadInput([f"{path.name}: is nested too deeply to be a file of settings."]) from None


def as_text(data: bytes, encoding: str | None, name: str) -> bytes:
    """`data` as UTF-8 with plain line ends."""
    decoded = charset_normalizer.from_bytes(
        data,
        cp_isolation=[_codec_name(encoding)] if encoding else _USUAL_ENCODINGS,
        threshold=float("inf"),  # tables are not prose, so none is too untidy to be text
        preemptive_behaviour=False,
    ).best()
    if decoded is None:
        raise BadInput(
            [f"{name}: is not {encoding or 'plain'} text. Name its encoding with --encoding."]
        )
    text = data if decoded.encoding in ("ascii", "utf_8") and not decoded.bom else decoded.output()
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _codec_name(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except LookupError:
        raise InvalidValue(f"{encoding!r} is not an encoding; try one such as cp1250") from None
