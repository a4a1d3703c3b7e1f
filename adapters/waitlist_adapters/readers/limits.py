"""How much input is taken. Anything larger is refused before it is parsed."""

from waitlist.domain.errors import BadInput

MIB = 2**20

#: Text and workbooks are held whole, so these bound the memory that reading takes.
TEXT_BYTES = 1024 * MIB  # of a file, or of a whole archive once unpacked
WORKBOOK_BYTES = 256 * MIB  # once unpacked
BUNDLE_BYTES = 64 * MIB  # one JSON document; NDJSON is read by the line, as text
SETTINGS_BYTES = MIB
ARCHIVE_FILES = 10_000
PACKING_DEPTH = 3

LINE_BYTES = MIB
SEGMENT_CHARACTERS = 65_536  # of HL7
COLUMNS = 2_000
ROWS = 20_000_000
WORKBOOK_CELLS = 20_000_000

#: The header must be among the first lines of a table.
HEADER_LINES = 30


def exceeded(name: str, what: str, fix: str = "Split it, or save fewer columns.") -> BadInput:
    return BadInput([f"{name}: is over the limit of {what}. {fix}"])


def check_shape(name: str, *, rows: int = 0, columns: int = 0) -> None:
    if rows > ROWS or columns > COLUMNS:
        raise exceeded(name, f"{ROWS:,} rows" if rows > ROWS else f"{COLUMNS:,} columns")


def check_lines(text: bytes, name: str, first_line: int) -> None:
    """Refuse text with too long a line, or with too many."""
    start = 0
    while start + LINE_BYTES < len(text):
        end = max(text.rfind(mark, start, start + LINE_BYTES + 1) for mark in (b"\n", b"\r"))
        if end < 0:
            place = f"{name}, line " + str(first_line + text.count(b"\n", 0, start))
            raise exceeded(place, f"{LINE_BYTES // MIB} MiB a line", "Shorten it.")
        start = end + 1
    if first_line + len(text) > ROWS:
        check_shape(name, rows=first_line - 1 + text.count(b"\n"))
