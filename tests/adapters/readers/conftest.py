import pytest

from waitlist.domain.errors import BadInput
from waitlist.domain.ports.reader import ReadOptions
from waitlist_adapters.readers import FileReader


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file and give its path."""

    def save(content, name="a.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    """Read inputs. Text and bytes are first saved as a.csv, b.csv and so on."""

    def read(*inputs, method="read", **options):
        inputs = [
            save(given, f"{name}.csv") if isinstance(given, str | bytes) else given
            for name, given in zip("abcdef", inputs, strict=False)
        ]
        given = inputs[0] if method in ("lab_rows", "donors") else inputs
        return getattr(FileReader(), method)(given, ReadOptions(**options))

    return read


@pytest.fixture
def refusal(read):
    """The problems, one to a line, for which inputs are refused."""

    def refusal(*inputs, **options):
        with pytest.raises(BadInput) as refused:
            read(*inputs, **options)
        return "\n".join(refused.value.problems)

    return refusal
