"""A model as safetensors bytes: numeric arrays and a JSON header, with nothing that can run."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import cattrs
import numpy as np
import safetensors.numpy

from waitlist.domain.errors import InvalidValue
from waitlist_adapters.models.backend import Arrays
from waitlist_adapters.models.encoding import Encoding
from waitlist_adapters.private_file import private_file

#: Raise this when a saved model would be read, or its features computed, differently.
FORMAT = 2

LARGEST_FILE = 2**30
DAMAGED = "this is not a waitlist model, or it is damaged or cut short; export or save it again"

_HEADER, _DIGEST = "waitlist.header", "waitlist.sha256"


@attrs.frozen(kw_only=True)
class Header:
    """What is stored of a model besides its arrays."""

    format: int = FORMAT
    backend: str
    causes: int
    #: The causes that training never saw. Their chance is 0.
    unseen: tuple[int, ...] = ()
    horizon: int
    encoding: Encoding = attrs.field(repr=False)


def to_bytes(header: Header, arrays: Arrays) -> bytes:
    return pack(cattrs.unstructure(header), arrays)


def from_bytes(content: bytes) -> tuple[Header, Arrays]:
    header, arrays = unpack(content)
    try:
        return cattrs.structure(header, Header), arrays
    except cattrs.BaseValidationError:
        raise InvalidValue(DAMAGED) from None


def pack(header: Mapping[str, Any], arrays: Arrays) -> bytes:
    """The header and the arrays, with a digest that shows any damage to either."""
    text = json.dumps({"format": FORMAT, **header}, sort_keys=True)
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    tensors[_HEADER] = np.frombuffer(text.encode(), dtype=np.uint8)
    return safetensors.numpy.save({**tensors, _DIGEST: np.frombuffer(_digest(tensors), np.uint8)})


def unpack(content: bytes) -> tuple[dict[str, Any], Arrays]:
    """What was given to `pack`."""
    try:
        arrays = safetensors.numpy.load(content)
        intact = arrays.pop(_DIGEST).tobytes() == _digest(arrays)
        header = json.loads(arrays.pop(_HEADER).tobytes())
        found = int(header["format"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        intact = False
    if not intact:
        raise InvalidValue(DAMAGED)
    if found > FORMAT:
        raise InvalidValue(
            f"this model is in format {found}, and this version of waitlist reads formats up to "
            f"{FORMAT}; upgrade waitlist"
        )
    return header, arrays


def write(path: Path, weights: bytes, notes: Mapping[str, Any]) -> None:
    """One safetensors file, with the notes in its header. It replaces only another model."""
    if path.exists() and path.stat().st_size:
        try:
            read(path)
        except InvalidValue:
            raise InvalidValue(f"{path} exists and is not a model; choose another name") from None
    header, arrays = unpack(weights)
    with private_file(path, claimed=True) as file:
        file.write(pack({**header, "notes": notes}, arrays))


def read(path: Path) -> tuple[bytes, dict[str, Any]]:
    if path.stat().st_size > LARGEST_FILE:
        raise InvalidValue(f"{path} is over 1 GiB, which is too large to be a waitlist model")
    try:
        header, arrays = unpack(path.read_bytes())
    except InvalidValue as error:
        raise InvalidValue(f"{path}: {error}") from None
    notes = header.pop("notes", {})
    return pack(header, arrays), notes


def _digest(arrays: Arrays) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.digest()
