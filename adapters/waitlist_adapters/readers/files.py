"""Named bytes: on disk, in memory, compressed or in an archive. None is unpacked to disk."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self

import attrs
import charset_normalizer

from waitlist.domain.errors import BadInput, InvalidValue
from waitlist_adapters.readers import limits

#: What opening or reading a file may raise.
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)

_PACKED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst)$", re.IGNORECASE)
_HEAD_BYTES = 512
#: Content that unpacks to more than this is measured before it is held in memory.
_HELD_UNMEASURED = 128 * limits.MIB

_USUAL_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1"]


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
    def at(cls, path: Path) -> Self:
        if path.is_fifo() or path.is_char_device():  # it can be read only once
            with path.open("rb") as pipe:
                return cls.drained(pipe, path.name)
        return cls(path.name, partial(path.open, "rb"), path)

    @classmethod
    def drained(cls, stream: IO[Any], name: str) -> Self:
        """The rest of a caller's stream of bytes or text, which stays open."""
        try:
            return cls(name, partial(io.BytesIO, _read_up_to(stream, limits.TEXT_BYTES, name)))
        except BadInput:
            raise
        except (*UNREADABLE, ValueError) as error:
            raise BadInput([unreadable(name, error)]) from None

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
        most = most or limits.TEXT_BYTES
        size = self.path.stat().st_size if self.path else 0
        if size > most or sum(self.sizes.values()) > limits.TEXT_BYTES:
            raise _too_large(self.name, most)
        with self.open() as stream:
            content = stream.read(size + 1 if self.path else _HELD_UNMEASURED)
            if rest := _measured(stream, most - len(content)):
                size, content = len(content) + rest, b""
        if max(size, len(content)) > most:
            raise _too_large(self.name, most)
        if rest:
            with self.open() as stream:
                content = stream.read(size)
        self.sizes[self.name] = len(content)
        if sum(self.sizes.values()) > limits.TEXT_BYTES:
            raise _too_large(self.name.partition("/")[0], limits.TEXT_BYTES)
        return content

    def neighbours(self) -> dict[str, "File"]:
        """By name in lower case, the files beside it that may be a table and its column list."""
        if not self.path or self.suffix not in (".dat", ".htm", ".html"):
            return {}
        return {file.name.lower(): file for file in files_in(self.path.parent)[0]}


def files_in(folder: Path) -> tuple[list[File], list[Path]]:
    """A folder's files and its subfolders, less those that are hidden."""
    paths = [path for path in sorted(folder.iterdir()) if not _is_hidden(path.name)]
    files = [p for p in paths if p.is_file() or not p.exists()]  # a broken link is to be refused
    return list(map(File.at, files)), [path for path in paths if path.is_dir()]


def unpacked(file: File) -> File | list[File] | None:
    """What a compressed file holds, or the members of an archive; None for any other file."""
    head = file.head()
    for signature, decompress in _COMPRESSIONS.items():
        if re.match(signature, head):
            return File(file.name, partial(_decompressed, file, decompress), sizes=file.sizes)
    if head[257:262] == b"ustar":
        return _tar_members(file)
    return _zip_members(file) if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) else None


def unreadable(name: str, error: Exception) -> str:
    reason = getattr(error, "strerror", None)
    return f"{name}: {reason}." if reason else f"{name}: is damaged or cut short. Copy it again."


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
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        members = [m for m in archive.infolist() if not m.is_dir()]
    names = {member.filename for member in members}
    if names & {"[Content_Types].xml", "content.xml"} or any(n.startswith("xl/") for n in names):
        return None
    if any(member.flag_bits & 1 for member in members):
        raise BadInput([f"{file.name}: has a password. Unpack it first."])

    @contextmanager
    def opened(member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            try:
                content = archive.open(member)
            except NotImplementedError:
                raise BadInput([f"{file.name}: is packed in a rare way. Unpack it."]) from None
            with content:
                yield content

    return _members(file, [(m.filename, m.file_size, partial(opened, m)) for m in members])


def _tar_members(file: File) -> list[File]:
    content = file.read()
    del file.sizes[file.name]  # its members are counted in its place

    def opened(member: tarfile.TarInfo) -> IO[bytes]:
        return io.BytesIO(content[member.offset_data : member.offset_data + member.size])

    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        members = [member for member in archive if member.isfile()]
    if not content.endswith(bytes(tarfile.BLOCKSIZE)):
        raise EOFError
    return _members(file, [(m.name, m.size, partial(opened, m)) for m in members])


def _members(archive: File, members: list[tuple[str, int, Callable[[], Any]]]) -> list[File]:
    if len(members) > limits.ARCHIVE_FILES:
        raise BadInput([limits.too_large(archive.name, f"{limits.ARCHIVE_FILES:,} files")])
    if sum(size for _, size, _ in members) > limits.TEXT_BYTES:
        raise _too_large(archive.name, limits.TEXT_BYTES)
    return [
        File(f"{archive.name}/{name}", opened, sizes=archive.sizes)
        for name, _, opened in sorted(members, key=lambda member: member[0])
        if not any(map(_is_hidden, PurePosixPath(name).parts))
    ]


def _is_hidden(name: str) -> bool:
    """Such as Excel's lock files, and what macOS adds to an archive."""
    return name.startswith((".", "~$", "__MACOSX", "__pycache__")) and name != ".."


def _measured(stream: IO[bytes], most: int) -> int:
    """How many bytes are left in a stream, counting no further than just past `most`."""
    total = 0
    while total <= most and (block := stream.read(limits.MIB)):
        total += len(block)
    return total


def _read_up_to(stream: IO[Any], most: int, name: str) -> bytes:
    blocks, total = [], 0
    while block := stream.read(limits.MIB):
        blocks.append(block.encode() if isinstance(block, str) else block)
        if (total := total + len(block)) > most:
            raise _too_large(name, most)
    return b"".join(blocks)


def _too_large(name: str, most: int) -> BadInput:
    return BadInput([limits.too_large(name, f"{most // limits.MIB:,} MiB")])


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
    if not encoding and not data.isascii() and b"\0" not in data[:_HEAD_BYTES]:
        with suppress(UnicodeDecodeError):  # text in another encoding is hardly ever valid UTF-8
            encoding = data.decode() and "utf-8"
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
