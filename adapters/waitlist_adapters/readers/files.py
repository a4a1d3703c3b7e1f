"""Named bytes: on disk, in memory, compressed or in an archive. None is unpacked to disk."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tomllib
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tarfile import TarError, TarFile
from typing import IO, Any, Self
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, BadZipFile, ZipFile

import attrs
import charset_normalizer
from polars.exceptions import PolarsError

from waitlist.domain.errors import BadInput, InvalidValue
from waitlist_adapters.readers import limits

_UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile, TarError, PolarsError)
_PACKED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst)$", re.IGNORECASE)
_ZIP_METHODS = (ZIP_STORED, ZIP_DEFLATED, ZIP_BZIP2, ZIP_LZMA)
_HEAD_BYTES = 512
#: Text is in the first of these that can decode it.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1"]


@attrs.frozen(eq=False)
class File:
    name: str
    #: Gives a fresh stream of the content, as a context manager.
    open: Callable[[], Any]
    #: Where the content lies as it is, if it does.
    path: Path | None = None
    #: The size of each file read from the same archive. They share one limit.
    sizes: dict[str, int] = attrs.field(factory=dict)

    @classmethod
    def on_disk(cls, path: Path) -> Self:
        return cls(path.name, partial(path.open, "rb"), path)

    @classmethod
    def at(cls, path: Path) -> Self:
        if path.is_fifo() or path.is_char_device():  # it can be read only once
            with path.open("rb") as pipe:
                return cls.drained(pipe, path.name)
        return cls.on_disk(path)

    @classmethod
    def drained(cls, stream: IO[Any], name: str) -> Self:
        """The rest of a caller's stream of bytes or text, which stays open."""
        try:
            blocks = _blocks(stream, limits.TEXT_BYTES)
            content = b"".join(b.encode() if isinstance(b, str) else b for b in blocks)
        except ValueError:  # it is closed, or its text cannot be decoded
            raise BadInput([f"{name}: cannot be read. Open it again, in binary mode."]) from None
        _check_size(name, len(content), limits.TEXT_BYTES)
        return cls(name, partial(io.BytesIO, content))

    @property
    def stem(self) -> str:
        """The name in lower case, without the endings that say its kind and its packing."""
        return _PACKED_SUFFIX.sub("", self.name).lower().removesuffix(self.suffix)

    @property
    def suffix(self) -> str:
        return PurePosixPath(_PACKED_SUFFIX.sub("", self.name)).suffix.lower()

    def head(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(_HEAD_BYTES))

    def read(self, most: int | None = None) -> bytes:
        """Packed content is measured before it is held in memory."""
        with self.open() as stream:
            blocks = map(len, _blocks(stream, limits.TEXT_BYTES))
            self.sizes[self.name] = size = self.path.stat().st_size if self.path else sum(blocks)
        _check_size(self.name, size, most or limits.TEXT_BYTES)
        _check_size(self.name.partition("/")[0], sum(self.sizes.values()), limits.TEXT_BYTES)
        with self.open() as stream:
            return stream.read(size)


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turns what opening or unpacking a file may raise into a refusal."""
    try:
        yield
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or "is damaged or cut short. Copy it again"
        raise BadInput([f"{str(getattr(error, 'filename', 0) or name)[:200]}: {reason}."]) from None


def is_hidden(name: str) -> bool:
    """Such as Excel's lock files, and what macOS adds to an archive."""
    return name.startswith((".", "~$", "__MACOSX", "__pycache__")) and name != ".."


def unpacked(file: File) -> File | list[File] | None:
    """What a compressed file holds, or the members of an archive; None for any other file."""
    head = file.head()
    for signature, decompress in _COMPRESSIONS.items():
        if re.match(signature, head):
            return File(file.name, partial(_decompressed, file, decompress), sizes=file.sizes)
    if head[257:262] == b"ustar":
        return _tar_members(file)
    return _zip_members(file) if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) else None


class _Zstandard(io.RawIOBase):
    """The library's own reader does not notice a file that was cut short."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._blocks, self._rest = self._unpacked(packed), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._blocks), b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count

    @staticmethod
    def _unpacked(packed: IO[bytes]) -> Iterator[bytes]:
        import zstandard

        frame, rest = zstandard.ZstdDecompressor().decompressobj(), b""
        try:
            while block := rest or packed.read(_HEAD_BYTES):
                frame = zstandard.ZstdDecompressor().decompressobj() if frame.eof else frame
                yield frame.decompress(block)
                rest = frame.unused_data
        except zstandard.ZstdError as error:
            raise EOFError from error
        if not frame.eof:
            raise EOFError


_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda packed: io.BufferedReader(_Zstandard(packed)),
}


@contextmanager
def _decompressed(file: File, decompress: Callable[[IO[bytes]], Any]) -> Iterator[IO[bytes]]:
    with file.open() as packed, decompress(packed) as stream:
        yield stream


def _zip_members(file: File) -> list[File] | None:
    """None for a workbook or another document that is saved as a zip."""
    archive = ZipFile(file.path or io.BytesIO(file.read()))
    if any(re.match(r"\[Content_Types].xml$|content.xml$|xl/", n) for n in archive.namelist()):
        return None
    members = [member for member in archive.infolist() if not member.is_dir()]
    if any(m.flag_bits & 1 or m.compress_type not in _ZIP_METHODS for m in members):
        raise BadInput([f"{file.name}: has a password, or a rare compression. Unpack it first."])
    return _members(file, [(m.filename, m.file_size, partial(archive.open, m)) for m in members])


def _tar_members(file: File) -> list[File]:
    archive = TarFile(fileobj=io.BytesIO(content := file.read()))
    members = [(m.name, m.size, partial(archive.extractfile, m)) for m in archive if m.isfile()]
    if not content.endswith(bytes(512)):  # the block that closes it
        raise EOFError
    return _members(file, members)


def _members(archive: File, members: Sequence[tuple[str, int, Callable[[], Any]]]) -> list[File]:
    if len(members) > limits.ARCHIVE_FILES:
        raise limits.exceeded(archive.name, f"{limits.ARCHIVE_FILES:,} files")
    _check_size(archive.name, sum(size for _, size, _ in members), limits.TEXT_BYTES)
    archive.sizes.pop(archive.name, None)  # its members are counted in its place
    return [
        File(f"{archive.name}/{name}", opened, sizes=archive.sizes)
        for name, _, opened in sorted(members, key=lambda member: member[0])
        if not any(map(is_hidden, PurePosixPath(name).parts))
    ]


def _blocks(stream: IO[Any], most: int) -> Iterator[Any]:
    """What is left in a stream, stopping just past `most`."""
    while most >= 0 and (block := stream.read(limits.MIB)):
        most -= len(block)
        yield block


def _check_size(name: str, size: int, most: int) -> None:
    if size > most:
        raise limits.exceeded(name, f"{most // limits.MIB:,} MiB")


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
    try:
        tried = [codecs.lookup(encoding).name.removesuffix("-sig")] if encoding else _ENCODINGS
    except LookupError:
        raise InvalidValue(f"{encoding!r} is not an encoding; try one such as cp1250") from None
    # Tables are not prose, so none is too untidy to be text, and the tidiest is no likelier.
    found = charset_normalizer.from_bytes(
        data, cp_isolation=tried, threshold=float("inf"), preemptive_behaviour=False
    )
    if not found:
        fix = "Name its encoding with --encoding."
        raise BadInput([f"{name}: is not {encoding or 'plain'} text. {fix}"])
    decoded = min(found, key=lambda one: 0 if encoding else tried.index(one.encoding))
    text = data if decoded.encoding in ("ascii", "utf_8") and not decoded.bom else decoded.output()
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
