"""A form as it was sent, with whatever is wrong with each of its fields."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path, PureWindowsPath
from typing import Any

import attrs

from waitlist.domain.errors import InvalidValue


class Refused(InvalidValue):
    """A form that has `faults`."""


@attrs.define
class Form:
    #: Its field `form` says which of a page's forms it is.
    typed: Mapping[str, str] = attrs.field(factory=dict)
    files: list[tuple[str, bytes]] = attrs.field(factory=list)
    #: By the name of its field, each fault. One that is of no single field is under "".
    faults: dict[str, str] = attrs.field(factory=dict)

    def __getitem__(self, field: str) -> str:
        return self.typed.get(field, "").strip()

    @property
    def name(self) -> str:
        return self["form"]

    @property
    def fingerprint(self) -> str:
        """It is the same only if one page sends the same thing again."""
        files = [(name, sha256(content).digest()) for name, content in self.files]
        return sha256(repr((sorted(self.typed.items()), files)).encode()).hexdigest()[:20]

    @contextmanager
    def blaming(self, field: str) -> Iterator[None]:
        """Note a refusal within the block as the fault of one field, and go on."""
        try:
            yield
        except InvalidValue as fault:
            self.faults[field] = str(fault)

    def read(self, field: str, reader: Callable[[str], Any] = str, *, needed: str = "") -> Any:
        """A field's value, or None if it is blank or faulty. `needed` is the fault of a blank."""
        with self.blaming(field):
            if self[field]:
                return reader(self[field])
            if needed:
                raise InvalidValue(needed)
        return None

    def saved_in(self, folder: Path) -> list[Path]:
        """Write its files under their own names, which say what they are and of which day."""
        paths = [folder / PureWindowsPath(name).name for name, _ in self.files]
        try:
            for path, (_, content) in zip(paths, self.files, strict=True):
                with path.open("xb") as file:
                    file.write(content)
        except (FileExistsError, ValueError):
            raise InvalidValue("Each file needs a name of its own.") from None
        except OSError as error:
            raise InvalidValue(f"The files could not be read: {error.strerror}.") from None
        return paths

    def check(self) -> None:
        if self.faults:
            raise Refused("The form has faults.")


def whole_number(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise InvalidValue("That is not a whole number.")
    return int(text)
