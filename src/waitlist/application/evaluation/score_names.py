"""What score files are called in a result."""

from collections.abc import Iterable
from pathlib import Path


def file_names(files: Iterable[str | Path]) -> dict[str | Path, str]:
    """Each file's stem or, where stems clash, as much of the end of its path as tells it apart.

    So a/derived.toml and b/derived.toml keep their folders, and either alone is "derived".
    """
    paths = {given: Path(given).absolute() for given in files}
    names = {}
    for given, path in paths.items():
        namesakes = {other for other in paths.values() if other.stem == path.stem} - {path}
        length = 2
        while any(other.parts[-length:] == path.parts[-length:] for other in namesakes):
            length += 1
        names[given] = Path(*path.parts[-length:]).as_posix() if namesakes else Path(given).stem
    return names
