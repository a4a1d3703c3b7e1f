"""How much input is taken. Anything larger is refused before it is parsed."""

MIB = 2**20

#: Text and workbooks are held whole, so these bound the memory that reading takes.
TEXT_BYTES = 1024 * MIB
WORKBOOK_BYTES = 256 * MIB  # once unpacked
BUNDLE_BYTES = 64 * MIB  # one JSON document; NDJSON is read by the line, as text
SETTINGS_BYTES = MIB

LINE_BYTES = MIB
COLUMNS = 2_000
ROWS = 20_000_000
WORKBOOK_CELLS = 20_000_000
JSON_DEPTH = 64

#: The header must be among the first lines of a table.
HEADER_LINES = 30


def too_large(name: str, what: str, fix: str = "Split it, or save fewer columns.") -> str:
    return f"{name}: is over the limit of {what}. {fix}"
