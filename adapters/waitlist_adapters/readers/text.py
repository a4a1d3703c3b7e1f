"""Files as bytes, and bytes as UTF-8 text."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

import charset_normalizer

from waitlist.domain.errors import BadInput, InvalidValue
from waitlist_adapters.readers import limits

_USUAL_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1"]


def read_bytes(path: Path, most: int = limits.TEXT_BYTES) -> bytes:
    """The content of a file or pipe of at most `most` bytes."""
    if path.stat().st_size <= most:
        blocks, size = [], 0
        with path.open("rb") as file:
            while size <= most and (block := file.read(path.stat().st_size or limits.MIB)):
                blocks.append(block)
                size += len(block)
        if size <= most:
            return b"".join(blocks)
    raise BadInput([limits.too_large(path.name, f"{most // limits.MIB:,} MiB")])


def read_settings(path: Path) -> str:
    """A small text file that describes other input."""
    return as_text(read_bytes(path, limits.SETTINGS_BYTES), None, path.name).decode()


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_settings(path))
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
    text = decoded.output()
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _codec_name(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except LookupError:
        raise InvalidValue(f"{encoding!r} is not an encoding; try one such as cp1250") from None
